\name{model}
\alias{model}
\alias{predict.tweedie_model}
\alias{summary.tweedie_model}
\alias{write_model}
\alias{read_model}
\title{Apply and keep a fitted model}
\description{
A model from \code{\link{fit_prior}} denoises any rows from the source that it was fitted to. It is a plain R value,
so it survives \code{\link{saveRDS}} and \code{parallel::mclapply}. \code{write_model} saves it as JSON, which the
command \command{tweedie apply} and the Python package also read; \code{read_model} opens theirs.
}
\usage{
\method{predict}{tweedie_model}(object, newdata, se = NULL, cov = NULL, df = NULL,
        exposure = NULL, trials = NULL, covariates = NULL, by = NULL,
        threads = getOption("tweedieeb.threads"), corr = "auto",
        replicates = FALSE, fill = FALSE, ...)

\method{summary}{tweedie_model}(object, ...)

write_model(model, path)
read_model(path)
}
\arguments{
  \item{object}{A model.}
  \item{model}{A model, or a posterior that has one.}
  \item{newdata}{The observations, as \code{y} of \code{\link{denoise}}. Columns are matched by position;
    those of the fit are refused in another order.}
  \item{se, cov, df, exposure, trials, by, threads, corr, replicates, fill}{As for \code{\link{denoise}}.
    If the fit had one noise for all rows, that is the default. So is a correlation that was given or learned.}
  \item{covariates}{Those of the fit, by name. Each is taken as numbers or as labels, as it was then.}
  \item{path}{A file's name. If writing fails, a file that was there stays whole.}
  \item{...}{Not used.}
}
\value{
\code{predict} returns a \link{posterior}, \code{summary} a list of the fit's facts and warnings, \code{read_model} a
model, and \code{write_model} its \code{path}, invisibly.
}
\examples{
set.seed(1)
model <- fit_prior(rnorm(5000, 100, sqrt(15^2 + 5^2)), se = 5)
path <- tempfile(fileext = ".json")
write_model(model, path)
predict(read_model(path), c(ann = 150, bob = 80))
}
