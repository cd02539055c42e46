\name{population}
\alias{population}
\alias{cdf}
\alias{quantile.tweedie_population}
\title{The population of true values}
\description{
How the true values are spread over all the fitted rows, once the noise is taken out. Measure spread on this: the
denoised values lie closer together than the true ones. A \code{"kde"} model has none.
}
\usage{
population(model)
cdf(population, x)
\method{quantile}{tweedie_population}(x, probs = c(0.05, 0.25, 0.5, 0.75, 0.95), ...)
}
\arguments{
  \item{model}{A \link{model}, or a posterior that has one.}
  \item{population}{The result of \code{population}.}
  \item{x}{For \code{cdf}, the values; for \code{quantile}, the population.}
  \item{probs}{Probabilities above 0 and below 1.}
  \item{...}{Not used.}
}
\value{
\code{population} returns an object with each column's \code{mean} and \code{sd}. \code{cdf} and \code{quantile}
return a vector or, for several columns, a matrix with each column's own answers.
}
\examples{
set.seed(1)
true_values <- population(fit_prior(rnorm(5000, 100, sqrt(15^2 + 10^2)), se = 10))
true_values
1 - cdf(true_values, 130)
}
