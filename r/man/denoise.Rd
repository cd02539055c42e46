\name{denoise}
\alias{denoise}
\alias{fit_prior}
\alias{tweedieeb}
\alias{tweedieeb-package}
\title{Denoise many measurements}
\description{
Each row is an unknown value plus noise of known size, or a count. The rows together show what values are common, and
Tweedie's formulas turn that into a posterior for each row. \code{fit_prior} fits the model; \code{denoise} also
applies it to the same rows.
}
\usage{
denoise(y, se = NULL, cov = NULL, df = NULL, exposure = NULL,
        trials = NULL, covariates = NULL, by = NULL,
        method = c("deconv", "kde", "npmle", "gaussian"),
        bandwidth = NULL, noise_trend = TRUE, seed = 0,
        threads = getOption("tweedieeb.threads"), corr = "auto",
        replicates = FALSE, weights = NULL, selected = "auto",
        empirical_null = FALSE, fill = FALSE)

fit_prior(y, se = NULL, cov = NULL, df = NULL, exposure = NULL,
          trials = NULL, covariates = NULL, by = NULL,
          method = c("deconv", "kde", "npmle", "gaussian"),
          bandwidth = NULL, noise_trend = TRUE, seed = 0,
          threads = getOption("tweedieeb.threads"), corr = "auto",
          replicates = FALSE, weights = NULL, selected = "auto",
          empirical_null = FALSE)
}
\arguments{
  \item{y}{The observations: a numeric vector, or a matrix or data frame with a row for each. \code{NA} is missing.}
  \item{se}{The noise's standard deviation: one number, one for each row, one for each column, or the shape of
    \code{y}. By row, 0 marks an exact value, \code{NA} a missing one, and \code{Inf} one that says nothing.
    For a wide table, \code{"auto"} learns one number for all its cells.}
  \item{cov}{Instead of \code{se}, the noise's covariance: a d by d matrix for all rows, or an n by d by d array.}
  \item{df}{With \code{se}, the degrees of freedom on which it was estimated. This and the next two are for a
    \code{y} of one column, and are one number or one for each row.}
  \item{exposure}{Instead of \code{se}: \code{y} holds Poisson counts, and results are rates for each unit of this.}
  \item{trials}{Instead of \code{se}: \code{y} holds successes out of so many, and results are probabilities.}
  \item{covariates}{For a \code{y} of one column, the columns on which the prior may depend: a data frame, a named
    list, a matrix or one vector. Numeric columns may have curved effects; any other holds labels. \code{NA} is a gap.}
  \item{by}{A label for each row, or a data frame, list or matrix of such columns. Each group, or each combination
    of the columns, gets a prior of its own. Rows whose label is \code{NA} form a group too.}
  \item{method}{\code{"deconv"} needs no tuning. \code{"kde"} needs complete rows and one noise for all.
    \code{"npmle"} is the nonparametric maximum likelihood prior, and \code{"gaussian"} is James-Stein shrinkage.}
  \item{bandwidth}{For \code{"kde"}, the kernels' standard deviation in the units of \code{y}. By default, automatic.}
  \item{noise_trend}{Whether a one-column \code{"deconv"} prior may depend on \code{se}, \code{exposure} or
    \code{trials}, if the data show that it does.}
  \item{seed}{For the fit's sampling and starting points. R's own random numbers are neither used nor changed.}
  \item{threads}{By default, all cores. The number changes no result.}
  \item{corr}{With \code{se} and several columns, the correlation of the noise between the columns: a d by d matrix
    for all rows, \code{"none"}, or \code{"auto"}, which learns a matrix if the data show one.}
  \item{replicates}{Instead of \code{se}: whether the columns of \code{y} are repeated measurements of one quantity. They may
    have gaps. Their spread gives the noise, and each result has one number for a row.}
  \item{selected}{How the rows were chosen from a larger table. \code{"auto"} looks for a rule, and \code{"none"} does not.
    Or state it, as \code{"|z|>C"}, \code{"z>C"}, \code{"z<C"}, \code{"value>C"} or \code{"value<C"}, with a number for C.}
  \item{weights}{The number of rows that each row stands for in the fit. It may be fractional. A row of weight 0 is
    still denoised.}
  \item{empirical_null}{Whether to take most true values for 0, and learn the noise's bias and scale from the central
    rows. The model then corrects every row that it is given.}
  \item{fill}{Whether a row with no value gets its prior, given its covariates and group, in place of \code{NA}.}
}
\details{
Rows and columns are matched by position. Arguments that have the names of \code{y} in another order are refused,
and so are columns such as \code{se_b, se_a} for \code{beta_a, beta_b}.

Whatever the fit infers about the noise is said in a warning, and is in \code{summary(model)$inferred_noise}.

Bad input is an error of class \code{tweedie_error}, which names the argument and the row. Doubts about a fit are
warnings of class \code{tweedie_warning}. A long call can be interrupted.
}
\value{
\code{denoise} returns a \link{posterior}, and \code{fit_prior} a \link{model}.
}
\references{
Efron, B. (2011). Tweedie's formula and selection bias. \emph{Journal of the American Statistical Association},
106, 1602--1614.
}
\seealso{\link{decisions}, \code{\link{population}}, \code{\link{write_report}}}
\examples{
set.seed(1)
truth <- ifelse(runif(2000) < 0.2, rnorm(2000, sd = 3), 0)
se <- runif(2000, 0.5, 2)
y <- rnorm(2000, truth, se)

post <- denoise(y, se = se)
summary(post)
c(raw = mean((y - truth)^2), denoised = mean((post$mean - truth)^2))

at_bats <- sample(5:200, 500, replace = TRUE)
hits <- rbinom(500, at_bats, rbeta(500, 80, 220))
head(confint(denoise(hits, trials = at_bats)))

pupils <- data.frame(age = runif(1000, 6, 16), school = sample(letters, 1000, replace = TRUE))
score <- rnorm(1000, 10 * log(pupils$age), 2.5)
summary(denoise(score, se = 2, covariates = pupils)$model)$covariates
}
