# What is known of each row's true value.

new_posterior <- function(model, rows, threads, fresh, contrast = NULL) {
  posterior <- structure(
    list(model = model, rows = rows, threads = thread_count(threads), fresh = fresh, contrast = contrast),
    class = "tweedie_posterior"
  )
  # Assessing fresh rows is what warns that the model harms them. A fit has judged its own.
  results <- compute(posterior, c("mean", "sd"), list(assess = fresh && is.null(contrast)))
  if (is.null(contrast)) pass_on_warnings(attr(results, "facts")$warnings)
  posterior[c("mean", "sd")] <- lapply(results, like_y, posterior)
  posterior
}

check_posterior <- function(posterior) {
  if (!inherits(posterior, "tweedie_posterior")) refuse("`posterior` must come from denoise() or predict()")
}

# A plain vector for each quantity, by columns, with the facts of the rows as an attribute.
compute <- function(posterior, quantities, settings = list()) {
  check_posterior(posterior)
  request <- c(list(quantities = quantities), posterior[c("threads", "contrast")], settings)
  results <- engine("compute", model_argument(posterior), posterior$rows, request)
  structure(results[seq_along(quantities)], names = quantities, facts = results[[length(results)]])
}

like_y <- function(numbers, posterior) {
  y <- posterior$rows$y
  if (is.matrix(y) && is.null(posterior$contrast)) {
    array(numbers, dim(y), dimnames(y))
  } else if (is.null(row_names(y))) {
    numbers
  } else {
    stats::setNames(numbers, row_names(y))
  }
}

result <- function(posterior, quantity, settings = list()) {
  like_y(compute(posterior, quantity, settings)[[1L]], posterior)
}

# Of the value columns, or of the contrast.
value_names <- function(posterior) {
  y <- posterior$rows$y
  names <- c(colnames(y), posterior$rows$value_name)
  if (is.null(names)) names <- paste0("y", if (NCOL(y) > 1L) seq_len(ncol(y)))
  names <- as_utf8(names)
  weights <- posterior$contrast
  if (is.null(weights)) names else engine("contrast_name", list(weights = weights, columns = names))
}

level_setting <- function(level) {
  list(level = one_number(level, "level"))
}

threshold_setting <- function(threshold) {
  if (!is.character(threshold)) {
    return(list(threshold = one_number(threshold, "threshold")))
  }
  if (!identical(grepl("^[0-9]+([.][0-9]+)?%$", threshold), TRUE)) {
    refuse("`threshold` must be one number, or a percentile such as \"90%\"")
  }
  list(threshold_probability = as.double(sub("%", "", threshold, fixed = TRUE)) / 100)
}

lfsr <- function(posterior) {
  result(posterior, "lfsr")
}

lfdr <- function(posterior) {
  result(posterior, "lfdr")
}

svalue <- function(posterior) {
  result(posterior, "svalue")
}

percentile <- function(posterior) {
  result(posterior, "percentile")
}

exceedance <- function(posterior, threshold = 0) {
  result(posterior, "exceedance", threshold_setting(threshold))
}

loss <- function(posterior, threshold = 0) {
  result(posterior, "loss", threshold_setting(threshold))
}

contrast <- function(posterior, weights) {
  check_posterior(posterior)
  if (!is.null(posterior$contrast)) refuse("`posterior` is a contrast already")
  weights <- as_numbers(weights, "weights")
  if (!is.null(names(weights))) {
    places <- match(names(weights), value_names(posterior))
    if (anyNA(places) || anyDuplicated(places)) refuse("`weights` must name distinct columns of `y`")
    weights <- replace(numeric(posterior$rows$d), places, weights)
  }
  new_posterior(posterior$model, posterior$rows, posterior$threads, posterior$fresh, as.vector(weights))
}

draw <- function(posterior, size = 1) {
  # From R's own generator, so that set.seed() works, and no two calls share their random numbers.
  settings <- list(size = whole_number(size, "size", 1, 1e6), seed = as.double(sample.int(2^50, 1L)))
  draws <- compute(posterior, "draw", settings)[[1L]]
  along_last_axis(draws, posterior, size)
}

along_last_axis <- function(numbers, posterior, size, labels = NULL) {
  like <- posterior$mean
  if (is.matrix(like)) {
    array(numbers, c(dim(like), size), list(rownames(like), colnames(like), labels))
  } else {
    array(numbers, c(length(like), size), list(names(like), labels))
  }
}

as_percent <- function(probabilities, gap = "") {
  paste0(formatC(100 * probabilities, format = "fg", width = 1L, digits = 7L), gap, "%")
}

fitted.tweedie_posterior <- function(object, ...) {
  object$mean
}

residuals.tweedie_posterior <- function(object, ...) {
  result(object, "noise")
}

confint.tweedie_posterior <- function(object, parm, level = 0.95, ...) {
  no_other_arguments(...)
  ends <- compute(object, c("lower", "upper"), level_setting(level))
  ends <- along_last_axis(c(ends$lower, ends$upper), object, 2L, as_percent((1 + c(-1, 1) * level) / 2, " "))
  if (missing(parm)) {
    return(ends)
  }
  if (is.matrix(ends)) ends[parm, , drop = FALSE] else ends[parm, , , drop = FALSE]
}

as.data.frame.tweedie_posterior <- function(x, row.names = NULL, optional = FALSE, ..., # nolint: object_name.
                                            emit = c("mean", "sd"), level = 0.95, threshold = 0) {
  # data.frame() passes this one to every method.
  if (!identical(...names(), "stringsAsFactors")) no_other_arguments(...)
  if (!is.character(emit) || length(emit) == 0L) refuse("`emit` must name results, such as \"lfsr\"")
  layout <- lapply(engine("expand_emit", list(emit = emit, columns = value_names(x))), unlist)
  results <- compute(x, layout$quantities, c(level_setting(level), threshold_setting(threshold)))
  n <- x$rows$n
  columns <- Map(function(at, j) results[[at]][(j - 1) * n + seq_len(n)], layout$array, layout$column)
  frame <- list2DF(stats::setNames(columns, layout$name), n)
  .rowNamesDF(frame, make.names = FALSE) <- if (is.null(row.names)) distinct_row_names(x) else row.names
  frame
}

# A data frame's row names must be distinct and present, which those of a vector need not be.
distinct_row_names <- function(posterior) {
  names <- row_names(posterior$rows$y)
  if (!is.null(names)) make.unique(replace(names, is.na(names), "NA"))
}

write_report <- function(posterior, path, level = 0.95) {
  check_posterior(posterior)
  if (!is.null(posterior$contrast)) {
    refuse("a contrast has no report: make that of the posterior that it came from")
  }
  columns <- value_names(posterior)
  description <- list(
    title = if (length(columns) == 1L) columns else paste(length(columns), "columns"),
    columns = columns,
    row_names = as_utf8(as.character(row_names(posterior$rows$y)))
  )
  settings <- c(level_setting(level), posterior[c("fresh", "threads")])
  write_text(engine("report", model_argument(posterior), posterior$rows, description, settings), path)
}
