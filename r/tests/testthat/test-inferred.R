quietly <- function(call) suppressWarnings(call, classes = "tweedie_warning")
refuses <- function(call, message) expect_error(call, message, class = "tweedie_error")

test_that("a weight stands for repeated rows", {
  y <- rnorm(400, sd = 2)
  weights <- sample(0:3, 400, replace = TRUE)
  weighted <- denoise(y, se = 1, weights = weights, method = "gaussian")
  repeated <- fit_prior(rep(y, weights), se = 1, method = "gaussian")
  expect_equal(weighted$mean, predict(repeated, y)$mean, tolerance = 1e-3)
  refuses(denoise(y, se = 1, weights = c(1, -1, weights[-(1:2)])), "`weights`, row 2")
  refuses(denoise(y, se = 1, weights = 1:2), "one for each of the 400 rows")
})

test_that("a row with no value can be filled with its prior", {
  filled <- predict(iq, c(150, NA), se = 5, fill = TRUE)
  expect_equal(c(filled$mean, filled$sd[2], exceedance(filled, 100)[2]), c(145, 100, 15, 0.5))
  refuses(predict(iq, 1, se = 1, fill = NA), "`fill` must be TRUE or FALSE")
})

test_that("the summary says what was inferred, and lfdr finds the zeros", {
  truth <- ifelse(runif(4000) < 0.1, rnorm(4000, sd = 8), 0)
  biased <- rnorm(4000, truth + 0.4, 1.3)
  expect_warning(post <- denoise(biased, se = 1, empirical_null = TRUE), class = "tweedie_warning")
  facts <- summary(post)
  expect_equal(facts$inferred_noise$empirical_null, list(bias = 0.4, scale = 1.3), tolerance = 0.2)
  expect_true(facts$share_of_zeros > 0.7 && facts$share_of_zeros < 0.95)
  expect_true(all(lfdr(post) <= lfsr(post) + 1e-9) && mean(lfdr(post)[truth == 0]) > 0.8)
})

test_that("the noise's correlation is learned, denied or stated", {
  corr <- matrix(c(1, 0.6, 0.6, 1), 2)
  y <- matrix(rnorm(4000), ncol = 2) %*% chol(corr) + rnorm(4000, sd = 5) * (runif(4000) < 0.05)
  expect_warning(model <- fit_prior(y, se = 1), "correlat", class = "tweedie_warning")
  expect_equal(summary(model)$inferred_noise$correlation, corr, tolerance = 0.1)
  expect_null(summary(quietly(fit_prior(y, se = 1, corr = "none")))$inferred_noise$correlation)

  se <- array(1, dim(y))
  quietly(expect_equal(predict(pair, y, se = se, corr = corr)$mean, predict(pair, y, cov = corr)$mean))
  stated <- denoise(y, se = se, corr = corr, method = "gaussian")
  expect_identical(predict(stated$model, y, se = se)$mean, stated$mean)
  refuses(denoise(y, se = 1, corr = 2 * corr), "is it a covariance")
  refuses(denoise(y, se = 1, corr = 0.6), "2 x 2 matrix")
  refuses(denoise(y, cov = corr, corr = "none"), "`corr` needs `se`")
})

test_that("a wide table shows its noise", {
  y <- matrix(rnorm(500 * 20, rnorm(500, sd = 2), 0.3), 500)
  post <- quietly(denoise(y, se = "auto"))
  expect_equal(summary(post)$inferred_noise$sd, 0.3, tolerance = 0.05)
  expect_identical(predict(post$model, y)$mean, post$mean)
  expect_identical(predict(post$model, y, se = "auto")$mean, post$mean)
  refuses(predict(iq, 1, se = "auto"), "is for a fit")
  refuses(denoise(y[, 1], se = "auto"), "cannot be told from the signal")
})

test_that("several columns of labels make a group of each combination", {
  by <- data.frame(site = rep(c("a", "b"), 100), year = rep(1:2, each = 100))
  y <- rnorm(200, 10 * by$year + 5 * (by$site == "a"), 2)
  expected <- denoise(y, se = 1, by = paste(by$site, by$year, sep = ", "), method = "gaussian")$mean
  for (columns in list(by, as.list(by), as.matrix(by))) {
    expect_identical(denoise(y, se = 1, by = columns, method = "gaussian")$mean, expected)
  }
  by <- list(rep(c("x, y", "x"), 100), rep(c("z", "y, z"), 100))
  commas <- fit_prior(y, se = 1, by = by, method = "gaussian")
  expect_true(all(vapply(c("x\\\\, y, z", "x, y\\\\, z"), grepl, NA, commas$json, fixed = TRUE)))
})

test_that("replicates are means with estimated errors", {
  cells <- matrix(rnorm(1200, rnorm(400, sd = 2)), 400, dimnames = list(paste0("gene", 1:400), NULL))
  post <- denoise(cells, replicates = TRUE)
  by_hand <- denoise(rowMeans(cells), se = apply(cells, 1, sd) / sqrt(3), df = 2)
  expect_equal(post$mean, by_hand$mean, tolerance = 1e-3)
  expect_named(as.data.frame(post), c("replicates_post_mean", "replicates_post_sd"))
  later <- predict(post$model, rbind(c(1, 2, 3), c(NA, 2, NA)), replicates = TRUE)
  expect_gt(later$sd[2], later$sd[1])
  refuses(denoise(cells, se = 1, replicates = TRUE), "not both")
  refuses(denoise(cells[, 1], replicates = TRUE), "two or more measurements")
})

test_that("a stated selection undoes the winner's curse", {
  truth <- rnorm(20000)
  y <- rnorm(20000, truth)
  post <- quietly(denoise(y[y > 1], se = 1, selected = "z>1"))
  expect_lt(abs(mean(post$mean - truth[y > 1])), 0.4 * mean((y - truth)[y > 1]))
  refuses(denoise(y, se = 1, selected = "p<0.05"), "not a rule of selection")
  refuses(denoise(y, se = 1, selected = y > 1), "`selected` must be a rule")
})
