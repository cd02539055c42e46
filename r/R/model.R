# Fitting a model, applying it and keeping it. A model is its JSON text, so it survives saveRDS and forks.

# The arguments that describe the rows, beside `y`.
row_arguments <- c("se", "cov", "df", "exposure", "trials", "covariates", "by", "corr", "replicates")

fit_prior <- function(y, se = NULL, cov = NULL, df = NULL, exposure = NULL, trials = NULL, covariates = NULL,
                      by = NULL, method = c("deconv", "kde", "npmle", "gaussian"), bandwidth = NULL,
                      noise_trend = TRUE, seed = 0, threads = getOption("tweedieeb.threads"), corr = "auto",
                      replicates = FALSE, weights = NULL, selected = "auto", empirical_null = FALSE) {
  rows <- as_rows(y, mget(c(row_arguments, "weights")))
  fit_rows(rows, match.arg(method), bandwidth, noise_trend, selected, empirical_null, seed, threads)
}

denoise <- function(y, se = NULL, cov = NULL, df = NULL, exposure = NULL, trials = NULL, covariates = NULL,
                    by = NULL, method = c("deconv", "kde", "npmle", "gaussian"), bandwidth = NULL,
                    noise_trend = TRUE, seed = 0, threads = getOption("tweedieeb.threads"), corr = "auto",
                    replicates = FALSE, weights = NULL, selected = "auto", empirical_null = FALSE,
                    fill = FALSE) {
  rows <- c(as_rows(y, mget(c(row_arguments, "weights"))), fill = flag(fill, "fill"))
  model <- fit_rows(rows, match.arg(method), bandwidth, noise_trend, selected, empirical_null, seed, threads)
  new_posterior(model, rows, threads, fresh = FALSE)
}

fit_rows <- function(rows, method, bandwidth, noise_trend, selected, empirical_null, seed, threads) {
  if (!is.character(selected) || length(selected) != 1L) refuse("`selected` must be a rule, such as \"z>2\"")
  settings <- list(
    columns = as_utf8(as.character(colnames(rows$y))),
    method = method,
    bandwidth = if (!is.null(bandwidth)) one_number(bandwidth, "bandwidth"),
    noise_trend = flag(noise_trend, "noise_trend"),
    selected = selected,
    empirical_null = flag(empirical_null, "empirical_null"),
    seed = whole_number(seed, "seed", 0, 2^53),
    threads = thread_count(threads)
  )
  model <- new_model(engine("fit", rows, settings), colnames(rows$y))
  pass_on_warnings(describe(model)$warnings)
  model
}

new_model <- function(json, columns = NULL) {
  structure(list(json = json, columns = columns), class = "tweedie_model")
}

as_model <- function(model) {
  if (inherits(model, "tweedie_posterior")) model <- model$model
  if (!inherits(model, "tweedie_model")) {
    refuse("`model` must come from fit_prior(), denoise() or read_model()")
  }
  model
}

model_argument <- function(model) {
  list(model = as_model(model)$json)
}

describe <- function(model) {
  engine("describe", model_argument(model))
}

predict.tweedie_model <- function(object, newdata, se = NULL, cov = NULL, df = NULL, exposure = NULL,
                                  trials = NULL, covariates = NULL, by = NULL,
                                  threads = getOption("tweedieeb.threads"), corr = "auto",
                                  replicates = FALSE, fill = FALSE, ...) {
  no_other_arguments(...)
  if (missing(newdata)) refuse("`newdata` is missing: a model does not keep the rows that it was fitted to")
  newdata <- as_numbers(newdata, "y")
  check_columns(colnames(newdata), "newdata", object$columns, "the fit")
  fitted <- if (!is.null(covariates)) covariate_effects(describe(object)$info$covariates)
  rows <- c(as_rows(newdata, mget(row_arguments), fitted), fill = flag(fill, "fill"))
  new_posterior(object, rows, threads, fresh = TRUE)
}

# A data frame with a row for each covariate, or NULL if there is none.
covariate_effects <- function(effects) {
  columns <- c("name", "is_label", "shift", "stretch", "noise", "zero")
  do.call(rbind, lapply(effects, function(effect) list2DF(c(effect, zero = 0)[columns])))
}

print.tweedie_model <- function(x, ...) {
  writeLines(c("A Tweedie model", paste0("  ", strsplit(describe(x)$text, "\n", fixed = TRUE)[[1L]])))
  invisible(x)
}

summary.tweedie_model <- function(object, ...) {
  facts <- describe(object)
  facts$info$covariates <- covariate_effects(facts$info$covariates)
  facts$info$share_of_zeros <- unlist(facts$info$share_of_zeros)
  facts$info$inferred_noise <- lapply(Filter(Negate(is.null), facts$info$inferred_noise), simplified)
  c(facts[c("method", "dimensions")], facts$info, list(warnings = as.character(facts$warnings)))
}

# JSON's list of numbers as a vector, and its list of rows as a matrix.
simplified <- function(x) {
  if (!is.list(x) || !is.null(names(x))) {
    x
  } else if (is.list(x[[1L]])) {
    do.call(rbind, lapply(x, unlist))
  } else {
    unlist(x)
  }
}

write_model <- function(model, path) {
  write_text(model_argument(model)$model, path)
}

read_model <- function(path) {
  if (!is.character(path) || length(path) != 1L || !isFALSE(file.info(path)$isdir)) {
    refuse("`path` must name one file that exists")
  }
  if (file.size(path) > 2^30) refuse(path, ": a model is at most 1 GiB")
  bytes <- readBin(path, "raw", file.size(path))
  if (identical(bytes[1:3], as.raw(c(0xef, 0xbb, 0xbf)))) bytes <- bytes[-(1:3)]
  if (any(bytes == as.raw(0L)) || !validUTF8(rawToChar(bytes))) refuse(path, ": this is not a model")
  model <- new_model(`Encoding<-`(rawToChar(bytes), "UTF-8"))
  facts <- tryCatch(describe(model), tweedie_error = function(e) refuse(path, ": ", conditionMessage(e)))
  new_model(model$json, unlist(facts$columns))
}
