# Runs one R peer: Rscript peers.R METHOD ROWS COLUMNS [NUMBER]
# It reads y and se as raw doubles, by row, and writes the seconds taken and then its results likewise.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[2])
columns <- as.integer(arguments[3])
number <- as.numeric(arguments[4])
input <- matrix(readBin("r-input.bin", "double", 2 * rows * columns), ncol = columns, byrow = TRUE)
y <- input[seq_len(rows), ]
se <- input[rows + seq_len(rows), ]

moments <- c("PosteriorMean", "PosteriorSD")

# The likelihood's integral up to `limit` under a mixture of uniform laws. ashr's own `cdf_post` falls
# back on the prior for a component that starts at 0.
poisson_mass <- function(prior, y, exposure, limit) {
  integral <- function(end) pgamma(min(end, limit), y + 1, exposure) / exposure
  part <- function(a, b) if (a < b) (integral(b) - integral(a)) / (b - a) else dpois(y, a * exposure) * (a <= limit)
  drop(mapply(part, prior$a, prior$b) %*% prior$pi)
}

# As in mashr's vignettes: canonical covariances, and ones learned from the strong rows.
mash_covariances <- function(data) {
  strong <- mashr::get_significant_results(mashr::mash_1by1(data), 0.05)
  c(mashr::cov_canonical(data), mashr::cov_ed(data, mashr::cov_pca(data, 5, subset = strong), subset = strong))
}

mash_results <- function(data, covariances = mash_covariances(data)) {
  lapply(mashr::mash(data, covariances, verbose = FALSE)$result[c(moments, "lfsr")], t)
}

# False calls are compared, so this keeps the penalty towards zero.
ash_with_signs <- function(y, se, also = NULL) {
  ashr::ash(y, se, mixcompdist = "normal", outputlevel = c(moments, "lfsr", also))
}

methods <- list(
  # Only the results that are compared, and no penalty towards zero, which serves testing and not estimation.
  ashr = function(y, se) {
    ashr::ash(y, se, mixcompdist = "normal", prior = "uniform", outputlevel = moments)$result[moments]
  },
  ashr_signs = function(y, se) ash_with_signs(y, se)$result[c(moments, "lfsr")],
  ashr_intervals = function(y, se) {
    fit <- ash_with_signs(y, se, also = c("NegativeProb", "PositiveProb", "lfdr", "fitted_g", "data"))
    c(fit$result[c(moments, "lfsr")], list(ashr::ashci(fit, level = 0.9, trace = FALSE)))
  },
  # NUMBER is the degrees of freedom. It gives the moderated se, and their degrees of freedom.
  limma = function(y, se) {
    squeezed <- limma::squeezeVar(se^2, number)
    list(sqrt(squeezed$var.post), rep(number + squeezed$df.prior, length(se)))
  },
  # False calls are compared, so this keeps the penalty.
  ashr_t = function(y, se) {
    ashr::ash(y, se, df = min(number, 1e6), outputlevel = c(moments, "lfsr"))$result[c(moments, "lfsr")]
  },
  # se holds the exposures. The last result is the chance that a rate is at most NUMBER.
  ashr_poisson = function(y, se) {
    fit <- ashr::ash_pois(y, scale = se, link = "identity")
    c(fit$result[moments], list(poisson_mass(fit$fitted_g, y, se, number) / poisson_mass(fit$fitted_g, y, se, Inf)))
  },
  mashr = function(y, se) mash_results(mashr::mash_set_data(y, se)),
  # Its two estimates of the noise's correlation: that of the rows that look null, and one by EM.
  mashr_simple = function(y, se) {
    data <- mashr::mash_set_data(y, se)
    mash_results(mashr::mash_update_data(data, V = mashr::estimate_null_correlation_simple(data)))
  },
  mashr_em = function(y, se) {
    data <- mashr::mash_set_data(y, se)
    fit <- mashr::mash_estimate_corr_em(data, mash_covariances(data), details = TRUE)$mash.model
    lapply(fit$result[c(moments, "lfsr")], t)
  }
)
method <- methods[[arguments[1]]]

# The first call loads code, which is not the method's cost.
invisible(if (columns == 1) method(head(y, 200), head(se, 200)) else loadNamespace("mashr"))
start <- Sys.time()
results <- method(y, se)
seconds <- as.numeric(Sys.time() - start, units = "secs")
writeBin(c(seconds, unlist(results, use.names = FALSE)), "r-output.bin")
