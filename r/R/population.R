# The law of the true values over all the fitted rows.

population <- function(model) {
  model <- new_model(model_argument(model)$model)
  facts <- engine("population", model_argument(model))
  structure(list(mean = facts$mean, sd = facts$sd, model = model), class = "tweedie_population")
}

ask_population <- function(population, answer, question, labels) {
  numbers <- engine("population", model_argument(population$model), question)[[answer]]
  d <- length(population$mean)
  if (d == 1L) stats::setNames(numbers, labels) else matrix(numbers, ncol = d, dimnames = list(labels, NULL))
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
