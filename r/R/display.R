# A posterior, for people.

with_commas <- function(count) {
  format(count, big.mark = ",", scientific = FALSE)
}

print.tweedie_posterior <- function(x, ...) {
  n <- NROW(x$mean)
  d <- NCOL(x$mean)
  cat("The posterior of ", with_commas(n), " rows", if (d > 1L) paste(" and", d, "columns"), "\n", sep = "")
  columns <- seq_len(min(d, 3L))
  shown <- function(quantity) {
    first <- as.matrix(x[[quantity]])[seq_len(min(n, 6L)), columns, drop = FALSE]
    layout <- engine("expand_emit", list(emit = quantity, columns = value_names(x)[columns]))
    `colnames<-`(first, unlist(layout$name))
  }
  print(cbind(shown("mean"), shown("sd")), ...)
  if (n > 6L || d > 3L) cat("... as.data.frame() gives all\n")
  invisible(x)
}

summary.tweedie_posterior <- function(object, ...) {
  facts <- attr(compute(object, character(), list(assess = is.null(object$contrast))), "facts")
  signed <- tryCatch(svalue(object), tweedie_error = function(error) NULL)
  facts$discoveries <- if (!is.null(signed)) colSums(as.matrix(signed) <= 0.05, na.rm = TRUE)
  fit <- summary(object$model)
  for (fact in c("covariates", "share_of_zeros", "inferred_noise")) facts[[fact]] <- fit[[fact]]
  facts$warnings <- unique(c(fit$warnings, as.character(facts$warnings)))
  structure(c(list(method = fit$method), facts), class = "summary.tweedie_posterior")
}

print.summary.tweedie_posterior <- function(x, digits = 3L, ...) {
  error <- lapply(x$assessment, format, digits = digits)
  missing <- if (x$rows_missing > 0) paste0(" (", with_commas(x$rows_missing), " missing)")
  writeLines(c(
    paste0("Rows: ", with_commas(x$rows), missing),
    paste("Method:", x$method),
    if (!is.null(x$covariates)) paste("Covariates that matter:", covariates_that_matter(x$covariates)),
    sprintf("Mean squared error: %s raw, about %s denoised", error$error_before, error$posterior_variance),
    if (length(x$share_of_zeros)) paste("Share of zeros:", toString(round(x$share_of_zeros, digits), 60L)),
    if (length(x$discoveries)) paste("Discoveries at a 5% false sign rate:", toString(x$discoveries, 60L)),
    sprintf("Warning: %s", x$warnings)
  ))
  invisible(x)
}

covariates_that_matter <- function(effects) {
  names <- effects$name[effects$shift + effects$stretch + effects$noise + effects$zero > 0]
  if (length(names)) toString(names, 80L) else "none"
}

plot.tweedie_posterior <- function(x, column = 1L, level = 0.95, points = 5000L, xlab = NULL, ylab = NULL,
                                   ...) {
  names <- value_names(x)
  if (is.character(column)) {
    if (!isTRUE(column %in% names)) refuse("`column` must name one column of `y`")
    column <- match(column, names)
  }
  column <- whole_number(column, "column", 1, length(names))
  of_column <- function(numbers) numbers[(column - 1) * x$rows$n + seq_len(x$rows$n)]
  raw <- of_column(x$mean) + of_column(stats::residuals(x))
  # Evenly spaced in rank, so that both extremes are drawn and R's random numbers are left alone.
  ranked <- order(raw, na.last = NA)
  if (length(ranked) == 0L) refuse("the column has no values to plot")
  spread <- function(count) ranked[unique(round(seq(1, length(ranked), length.out = count)))]
  drawn <- spread(whole_number(points, "points", 2, 2^31))
  barred <- spread(40L)
  ends <- lapply(compute(x, c("lower", "upper"), level_setting(level)), of_column)
  graphics::plot(
    c(raw[drawn], rep(raw[barred], 2L)), c(of_column(x$mean)[drawn], ends$lower[barred], ends$upper[barred]),
    type = "n",
    xlab = if (is.null(xlab)) paste("raw", names[column]) else xlab,
    ylab = if (is.null(ylab)) paste("denoised", names[column]) else ylab, ...
  )
  graphics::abline(0, 1, lty = "dashed")
  graphics::segments(raw[barred], ends$lower[barred], y1 = ends$upper[barred], col = "#56b4e9")
  graphics::points(raw[drawn], of_column(x$mean)[drawn], pch = 20L, cex = 0.6, col = "#0072b2")
  invisible(x)
}
