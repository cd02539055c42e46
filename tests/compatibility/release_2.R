# A script written against release 2 of the R package. It is never edited: see docs/architecture.md.
# It holds results only to closed forms, since a new fit may give other numbers. Run it in an empty folder.

library(tweedieeb)
set.seed(1)
close <- function(got, expected) stopifnot(length(got) == length(expected), abs(got - expected) < 1e-6)

# Under one normal prior, the posterior is normal.
y <- cbind(a = rnorm(300, 1, 2), b = rnorm(300, -1, 2))
post <- denoise(y[, "a"], se = 1, method = "gaussian")
close(fitted(post) + residuals(post), y[, "a"])
close(exceedance(post, 1), pnorm(1, post$mean, post$sd, lower.tail = FALSE))
close(confint(post, level = 0.9)[, 1], qnorm(0.05, post$mean, post$sd))
close(lfsr(post), pnorm(-abs(post$mean) / post$sd))
close(cdf(population(post$model), quantile(population(post$model), 0.3)), 0.3)
stopifnot(
  svalue(post) <= lfsr(post) + 1e-9, loss(post, "90%") >= 0, percentile(post) < 100,
  dim(draw(post, 2)) == c(300, 2), summary(post)$rows == 300,
  names(as.data.frame(post, emit = c("mean", "interval"), level = 0.9)) == c("y_post_mean", "y_lower", "y_upper")
)
write_report(post, "report.html")
close(se_from_p(2, 0.5, df = 1), 2)

# Arguments may be given by position.
both <- denoise(y, NULL, diag(2), NULL, NULL, NULL, NULL, NULL, "gaussian", NULL, TRUE, 1, 1)
close(contrast(both, c(b = -1, a = 1))$mean, both$mean[, "a"] - both$mean[, "b"])
close(predict(both$model, y, c(1, 1))$mean, both$mean)

table <- data.frame(age = runif(300, 0, 10), site = c("x", "y"))
k <- rbinom(300, 12, rbeta(300, 4, 6))
for (rows in list(
  list(y[, 1], se = sqrt(rchisq(300, 8) / 8), df = 8), list(k, exposure = 2),
  list(k, trials = 12, by = table$site), list(y[, 1] + table$age, se = 1, covariates = table)
)) {
  model <- do.call(fit_prior, c(rows, seed = 1, noise_trend = FALSE, threads = 1))
  write_model(model, "model.json")
  close(do.call(predict, c(list(read_model("model.json")), rows))$mean, do.call(predict, c(list(model), rows))$mean)
}
stopifnot(summary(model)$covariates$name == c("age", "site"), summary(model)$covariates$shift[1] > 2)

stopifnot(
  inherits(tryCatch(denoise(1:3, se = -1), error = identity), "tweedie_error"),
  inherits(tryCatch(denoise(c(1, 5, -3), se = 1), warning = identity), "tweedie_warning")
)
