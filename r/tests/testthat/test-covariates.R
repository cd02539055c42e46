n <- 2000
known <- data.frame(age = runif(n, 0, 3), site = factor(sample(8, n, replace = TRUE)), idle = rnorm(n))
centre <- 3 * sin(2 * known$age) + (-3:4)[known$site]
y <- rnorm(n, centre, sqrt(2))
post <- denoise(y, se = 1, covariates = known)

test_that("numbers and labels give nearly the posterior of the true regression", {
  expect_lt(mean((post$mean - (centre + y) / 2)^2), 0.02)
  effects <- summary(post$model)$covariates
  expect_identical(effects$name, names(known))
  expect_identical(effects$is_label, c(FALSE, TRUE, FALSE))
  expect_equal(effects$shift[1:2], c(sd(3 * sin(2 * known$age)), sd((-3:4)[known$site])), tolerance = 0.1)
  expect_output(print(summary(post)), "Covariates that matter: age, site")
})

test_that("a model takes its covariates by name, and as the kinds that it was fitted with", {
  again <- list(idle = known$idle, site = as.integer(known$site), age = known$age)
  expect_identical(predict(post$model, y, covariates = again)$mean, post$mean)
  new <- list(age = NA, site = "elsewhere", idle = 0)
  expect_warning(later <- predict(post$model, 1, covariates = new), "unlike any", class = "tweedie_warning")
  expect_true(is.finite(later$mean))
})

test_that("a vector and a matrix are covariates too", {
  expected <- denoise(y, se = 1, covariates = known["age"])$mean
  expect_identical(denoise(y, se = 1, covariates = known$age)$mean, expected)
  expect_identical(denoise(y, se = 1, covariates = as.matrix(known["age"]))$mean, expected)
})

test_that("bad covariates are refused by name", {
  refuses <- function(call, message) expect_error(call, message, class = "tweedie_error")
  refuses(denoise(1:3, se = 1, covariates = ~age), "not a formula")
  refuses(denoise(1:3, se = 1, covariates = list(1:3)), "a name for each")
  refuses(denoise(1:3, se = 1, covariates = list(a = 1:2)), "`covariates.a` must have a number for each")
  refuses(denoise(1:3, se = 1, covariates = cbind(1:3, c(1, Inf, 3))), "`covariates`, row 2, column 2: inf")
  refuses(denoise(c(a = 1, b = 2), se = 1, covariates = data.frame(x = c(b = 1, a = 2))), "another order")
  refuses(predict(post$model, y), "needs the covariate .age.")
  refuses(predict(post$model, y, covariates = transform(known, age = "old")), "age` must be numeric")
})
