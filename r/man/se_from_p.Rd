\name{se_from_p}
\alias{se_from_p}
\title{Standard errors from p-values}
\description{The standard error of estimates that come with two-sided p-values from a z or t test.}
\usage{
se_from_p(y, p, df = NULL)
}
\arguments{
  \item{y}{The estimates.}
  \item{p}{A p-value for each.}
  \item{df}{For a t test, the degrees of freedom: one number, or one for each estimate.}
}
\value{Numbers shaped like \code{y}; \code{NA} where \code{p} is 1 or \code{y} is 0.}
\examples{
se_from_p(c(-3.92, 0.1), c(0.05, 1))
}
