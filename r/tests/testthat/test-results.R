test_that("each result is the closed form of a normal prior", {
  y <- c(ann = 150, bob = 91, cy = NA)
  se <- c(5, 20, 1)
  mean <- 100 + (y - 100) * 225 / (225 + se^2)
  sd <- 0 * y + sqrt(225 * se^2 / (225 + se^2))
  z <- (110 - mean) / sd
  post <- predict(iq, y, se = se)
  expect_equal(fitted(post), mean)
  expect_equal(post$sd, sd)
  expect_equal(residuals(post), y - mean)
  ends <- cbind(`5 %` = qnorm(0.05, mean, sd), `95 %` = qnorm(0.95, mean, sd))
  expect_equal(confint(post, level = 0.9), ends)
  expect_equal(exceedance(post, 110), pnorm(-z), tolerance = 1e-6)
  expect_equal(exceedance(post, "90%"), exceedance(post, qnorm(0.9, 100, 15)), tolerance = 1e-6)
  expect_equal(loss(post, 110), sd * (z * pnorm(z) + dnorm(z)), tolerance = 1e-6)
  expect_equal(percentile(post), 100 * pnorm((mean - 100) / sqrt(225 + sd^2)), tolerance = 1e-4)
  expect_true(is.na(post$mean[["cy"]]) && !is.nan(post$mean[["cy"]]))
})

test_that("every form of noise reaches the engine in the right order", {
  y <- matrix(c(1, -2, 3, 0.5, 4, -1), 3)
  se <- matrix(c(1, 2, 3, 0.5, 0.7, 0.9), 3)
  covariances <- array(c(se[, 1]^2, 0.1, 0.2, 0.3, 0.1, 0.2, 0.3, se[, 2]^2), c(3, 2, 2))
  expect_posterior <- function(noise_of, ...) {
    exact <- t(sapply(1:3, function(i) spread %*% solve(spread + noise_of(i), y[i, ])))
    expect_equal(predict(pair, y, ...)$mean, exact)
  }
  expect_posterior(function(i) diag(4, 2), se = 2)
  expect_posterior(function(i) diag(c(1, 9)), se = c(1, 3))
  expect_posterior(function(i) diag(se[i, 1]^2, 2), se = se[, 1])
  expect_posterior(function(i) diag(se[i, ]^2), se = se)
  expect_posterior(function(i) covariances[2, , ], cov = covariances[2, , ])
  expect_posterior(function(i) covariances[i, , ], cov = covariances)
})

test_that("a contrast and draws come from the joint posterior", {
  post <- predict(pair, cbind(a = c(1, 5), b = c(2, -1)), se = 1)
  covariance <- spread - spread %*% solve(spread + diag(2), spread)
  difference <- contrast(post, c(b = 1, a = -1))
  expect_equal(difference$mean, post$mean[, "b"] - post$mean[, "a"])
  expect_equal(difference$sd^2, rep(sum(covariance * c(1, -1, -1, 1)), 2))
  expect_named(as.data.frame(difference), c("b_minus_a_post_mean", "b_minus_a_post_sd"))

  set.seed(3)
  draws <- draw(post, size = 20000)
  expect_equal(apply(draws, 1:2, mean), post$mean, tolerance = 0.02)
  expect_equal(unname(cov(t(draws[2, , ]))), covariance, tolerance = 0.05)
  expect_false(any(draw(post, size = 20000) == draws))
  set.seed(3)
  expect_identical(draw(post, size = 20000), draws)
})

test_that("an s-value is the mean false sign rate of the list that ends there", {
  post <- with(noisy(300), denoise(y, se = 2 * se, method = "gaussian"))
  rates <- sort(lfsr(post))
  expect_equal(svalue(post)[names(rates)], cumsum(rates) / seq_along(rates))
  expect_equal(summary(post)$discoveries, sum(svalue(post) <= 0.05))
})

test_that("the population is the prior's law", {
  expect_equal(population(iq)[c("mean", "sd")], list(mean = 100, sd = 15))
  expect_equal(quantile(population(iq), 0.975), c(`97.5%` = qnorm(0.975, 100, 15)))
  expect_equal(unname(cdf(population(pair), c(0, 1))), cbind(pnorm(0:1, sd = 2), pnorm(0:1, sd = sqrt(2))))
})

test_that("a data frame has the rows' names and the command's columns", {
  data <- noisy(200, 2)
  post <- denoise(as.data.frame(data$y), se = data$se, method = "gaussian")
  frame <- as.data.frame(post, emit = c("interval", "cov"), level = 0.5)
  pairs <- c("post_cov_a_a", "post_cov_a_b", "post_cov_b_b")
  expect_named(frame, c("a_lower", "a_upper", "b_lower", "b_upper", pairs))
  expect_identical(rownames(frame), rownames(data$y))
  expect_equal(frame$b_upper, unname(confint(post, level = 0.5)[, "b", "75 %"]))
  expect_equal(frame$post_cov_b_b, unname(post$sd[, "b"]^2))
  expect_identical(data.frame(post), as.data.frame(post))
  expect_identical(rownames(as.data.frame(predict(iq, c(a = 1, a = 2), se = 1))), c("a", "a.1"))
  expect_identical(dim(as.data.frame(predict(iq, numeric(), se = 1))), c(0L, 2L))
})

test_that("it prints, plots and reports", {
  data <- noisy(500)
  post <- denoise(data$y, se = data$se)
  expect_lt(mean((post$mean - data$truth)^2), 0.5 * mean(data$se^2))
  expect_output(print(post), "500 rows.*y_post_mean.*r6")
  expect_output(print(summary(post)), "Rows: 500.*Mean squared error.*Discoveries")
  expect_output(print(post$model), "deconv")
  expect_output(print(population(post)), "95%")

  pdf(NULL)
  on.exit(dev.off())
  plot(post)
  expect_true(par("usr")[1] < min(data$y) && par("usr")[2] > max(data$y))
  page <- readLines(write_report(post, tempfile()), encoding = "UTF-8")
  expect_match(page, paste0(">", names(which.max(data$y)), "<"), fixed = TRUE, all = FALSE)
})

test_that("p-values give standard errors", {
  expect_equal(se_from_p(c(a = -3, b = 1), c(2 * pnorm(-1.5), 1)), c(a = 2, b = NA))
  expect_equal(se_from_p(c(-3, 1), 2 * pt(-c(1.5, 4), 3:4), df = 3:4), c(2, 0.25), tolerance = 1e-6)
})

test_that("counts get nearly the conjugate posterior of their true prior", {
  size <- sample(5:30, 5000, replace = TRUE)
  events <- rpois(5000, size * rgamma(5000, 3, 10))
  rates <- denoise(events, exposure = size)
  expect_equal(rates$mean, (3 + events) / (10 + size), tolerance = 0.03)
  expect_equal(unname(quantile(population(rates), 0.9)), qgamma(0.9, 3, 10), tolerance = 0.05)
  expect_output(print(summary(rates)), "Mean squared error")
  expect_error(lfsr(rates), "count", class = "tweedie_error")

  model <- fit_prior(rbinom(5000, 20, rbeta(5000, 2, 5)), trials = 20)
  expect_equal(predict(model, c(0, 9), trials = c(0, 10))$mean, c(2 / 7, 11 / 17), tolerance = 0.05)
})

test_that("degrees of freedom stop false calls", {
  se <- sqrt(rchisq(3000, 3) / 3)
  expect_gt(min(lfsr(denoise(rnorm(3000), se = se, df = 3))), 0.05)
})
