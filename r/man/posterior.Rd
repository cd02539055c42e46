\name{posterior}
\alias{posterior}
\alias{as.data.frame.tweedie_posterior}
\alias{confint.tweedie_posterior}
\alias{fitted.tweedie_posterior}
\alias{residuals.tweedie_posterior}
\alias{plot.tweedie_posterior}
\alias{summary.tweedie_posterior}
\title{The posterior of each row}
\description{
The result of \code{\link{denoise}}, or of \code{predict} on a \link{model}. Its elements \code{mean} and \code{sd}
have the shape and names of \code{y}, and \code{model} is the model behind them. Other results are computed when
asked for. A row with nothing observed gets \code{NA}.
}
\usage{
\method{as.data.frame}{tweedie_posterior}(x, row.names = NULL, optional = FALSE, ...,
              emit = c("mean", "sd"), level = 0.95, threshold = 0)

\method{confint}{tweedie_posterior}(object, parm, level = 0.95, ...)

\method{fitted}{tweedie_posterior}(object, ...)

\method{residuals}{tweedie_posterior}(object, ...)

\method{summary}{tweedie_posterior}(object, ...)

\method{plot}{tweedie_posterior}(x, column = 1L, level = 0.95, points = 5000L,
     xlab = NULL, ylab = NULL, ...)
}
\arguments{
  \item{x, object}{A posterior.}
  \item{row.names}{By default those of \code{y}, made unique.}
  \item{optional}{Ignored.}
  \item{emit}{The results, as for the command's \option{--emit}: \code{"mean"}, \code{"sd"}, \code{"interval"},
    \code{"lfsr"}, \code{"svalue"}, \code{"percentile"}, \code{"exceedance"}, \code{"loss"}, \code{"median"},
    \code{"mode"}, \code{"cov"}, \code{"mmse"}, \code{"noise"}, \code{"log_density"}, \code{"score"} or
    \code{"hessian"}.}
  \item{level}{The posterior probability of the equal-tailed intervals.}
  \item{threshold}{For \code{\link{exceedance}} and \code{\link{loss}}.}
  \item{parm}{The rows, by number or name. By default, all.}
  \item{column}{The column to draw, by number or name.}
  \item{points}{The most rows to draw. They are evenly spaced in rank.}
  \item{xlab, ylab}{The axes' titles.}
  \item{...}{For \code{plot}, graphical parameters.}
}
\value{
\code{as.data.frame} has the command's column names, such as \code{y_post_mean}. \code{confint} has a row for each
row of \code{y}, and the two ends along its last axis. \code{fitted} is the posterior mean, and \code{residuals} the
expected noise. \code{summary} is a list of the rows' counts, the estimated squared error (\code{assessment}), the
\code{discoveries} in each column at a false sign rate of 5\%, and the \code{warnings}. \code{plot} draws denoised
against raw values, with some of their intervals.
}
\examples{
set.seed(1)
y <- setNames(rnorm(500, rep(c(-2, 3), 250)), paste0("site", 1:500))
post <- denoise(y, se = 1)
head(as.data.frame(post, emit = c("mean", "interval", "lfsr")))
confint(post, "site7", level = 0.9)
plot(post)
}
