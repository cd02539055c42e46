# The law of the true values over all the fitted rows.

population <- function(model) {
  if (inherits(model, "tweedie_posterior") && !is.null(model$contrast)) {
    refuse("a contrast has no population: `percentile()` places each row among the others")
  }
  model <- as_model(model)
  moments <- engine("population", model_argument(model))[c("mean", "sd")]
  if (length(moments$mean) > 1L) moments <- lapply(moments, stats::setNames, model$columns)
  structure(c(moments, list(model = model)), class = "tweedie_population")
}

ask_population <- function(population, answer, question, labels) {
  numbers <- engine("population", model_argument(population$model), question)[[answer]]
  d <- length(population$mean)
  if (d == 1L) {
    return(stats::setNames(numbers, labels))
  }
  matrix(numbers, ncol = d, dimnames = list(labels, names(population$mean)))
}

cdf <- function(population, x) {
  if (!inherits(population, "tweedie_population")) refuse("`population` must come from population()")
  ask_population(population, "cdf", list(x = as_numbers(x, "x")), names(x))
}

quantile.tweedie_population <- function(x, probs = c(0.05, 0.25, 0.5, 0.75, 0.95), ...) {
  no_other_arguments(...)
  ask_population(x, "quantile", list(probs = as_numbers(probs, "probs")), as_percent(probs))
}

print.tweedie_population <- function(x, ...) {
  cat("The population of true values\n")
  table <- cbind(mean = x$mean, sd = x$sd, t(as.matrix(stats::quantile(x))))
  print(drop(table), ...)
  invisible(x)
}
