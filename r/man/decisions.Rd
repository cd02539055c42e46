\name{decisions}
\alias{decisions}
\alias{lfsr}
\alias{lfdr}
\alias{svalue}
\alias{percentile}
\alias{exceedance}
\alias{loss}
\alias{contrast}
\alias{draw}
\title{From a posterior to a decision}
\description{What the posterior says of each true value X: its sign, its rank, and the risk of acting on it.}
\usage{
lfsr(posterior)
lfdr(posterior)
svalue(posterior)
percentile(posterior)
exceedance(posterior, threshold = 0)
loss(posterior, threshold = 0)
contrast(posterior, weights)
draw(posterior, size = 1)
}
\arguments{
  \item{posterior}{A \link{posterior}.}
  \item{threshold}{One number t, or a quantile of the \code{\link{population}} such as \code{"90\%"}.}
  \item{weights}{A weight for each column of \code{y}. If they have names, the other columns get 0.}
  \item{size}{The number of draws for each row.}
}
\value{
The first six have the shape and names of \code{y}. Counts have no sign, so no \code{lfsr}, \code{lfdr} or \code{svalue}.
\item{lfsr}{The local false sign rate: the lesser of P(X <= 0) and P(X >= 0).}
\item{lfdr}{The local false discovery rate, P(X = 0). It is never above \code{lfsr}.}
\item{svalue}{The mean \code{lfsr} of the column's rows that are at least as sure as this one. Among the rows whose
  s-value is at most 0.05, 5\% of the signs are expected to be wrong.}
\item{percentile}{The expected percentile of X in the population, from 0 to 100.}
\item{exceedance}{P(X > t).}
\item{loss}{The mean of max(t - X, 0): the expected loss of acting as though X > t.}
\item{contrast}{The \link{posterior} of the weighted sum of each row's columns.}
\item{draw}{Joint draws, shaped like \code{y} with one more axis, the last. They follow \code{\link{set.seed}}. Do
  not set one seed before each of two tables that are to be compared: their draws would share their random numbers.}
}
\examples{
set.seed(1)
truth <- ifelse(runif(1000) < 0.3, rnorm(1000, sd = 3), 0)
y <- cbind(before = rnorm(1000, truth), after = rnorm(1000, 1.5 * truth))
post <- denoise(y, se = 1)
colSums(svalue(post) <= 0.05)
head(exceedance(post, "90\%"))

change <- contrast(post, c(after = 1, before = -1))
head(as.data.frame(change, emit = c("mean", "loss")))
dim(draw(change, size = 100))
}
