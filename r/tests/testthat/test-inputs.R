test_that("bad input is refused by argument and row, from the user's call", {
  y <- c(a = 3, b = 1, c = 4)
  refuses <- function(call, message) expect_error(call, message, class = "tweedie_error")
  refuses(denoise(y), "give the noise")
  refuses(denoise(y, se = c(1, -2, 1)), "`se`, row 2: -2.0 is negative")
  refuses(denoise(cbind(y, c(1, 2, Inf)), se = 1), "`y`, row 3, column 2: inf")
  refuses(denoise(y, se = 1:2), "one for each of the 3 rows")
  refuses(denoise(diag(2), se = 1:2), "ambiguous")
  refuses(denoise(y, se = rev(y)), "another order")
  refuses(denoise(y, se = 1, cov = diag(1)), "not both")
  refuses(denoise(y, cov = diag(2)), "`cov` must be 1 x 1")
  refuses(denoise(y, df = 3), "`df` needs `se`")
  refuses(denoise(y, se = 1, df = c(3, 0, 3)), "`df`, row 2: 0.0 is below 1")
  refuses(denoise(y, trials = 3), "`y`, row 3: 4.0 is more successes")
  refuses(denoise(y, exposure = 1:2), "`exposure` must be one number, or one for each")
  refuses(denoise(cbind(y, y), exposure = 1), "`exposure` is for one value column")
  refuses(denoise(factor(y), se = 1), "numeric, not factor")
  refuses(denoise(data.frame(y, "x"), se = 1), "numeric, not character")
  refuses(denoise(y, se = 1, by = "site"), "a label for each")
  refuses(denoise(y, se = 1, threads = 0), "`threads`")
  refuses(denoise(y, se = 1, bandwidth = 1), "bandwidth")
  refuses(predict(iq, y, sigma = 1), "unused argument: 'sigma'")
  refuses(predict(iq, y, se = 1, by = y), "fitted with `by`")
  refuses(predict(pair, y, se = 1), "2 value columns")
  refuses(confint(predict(iq, y, se = 1), level = 95), "level")
  refuses(as.data.frame(predict(iq, y, se = 1), emit = "best"), "no result named")
  refuses(lfsr(iq), "must come from denoise")
  refuses(se_from_p(1:2, c(0.5, 2)), "entry 2: the p-value")
  expect_identical(conditionCall(tryCatch(denoise(y, se = -1), error = identity)), quote(denoise(y, se = -1)))
})

test_that("columns in another order are refused", {
  refuses <- function(call) expect_error(call, "in another order", class = "tweedie_error")
  data <- noisy(200, 2)
  post <- denoise(data$y, se = data$se, method = "gaussian")
  refuses(denoise(data$y, se = data$se[, 2:1]))
  refuses(denoise(data$y, se = c(b = 1, a = 2)))
  refuses(denoise(data$y, cov = cov(data$y[, 2:1])))
  refuses(predict(post$model, data$y[, 2:1], se = 1))
  refuses(denoise(data$y, se = cbind(se_b = data$se[, "b"], se_a = data$se[, "a"])))
  refuses(predict(read_model(write_model(post, tempfile())), data$y[, 2:1], se = 1))
  expect_equal(predict(post$model, unname(data$y), se = unname(data$se))$mean, unname(post$mean))
  expect_identical(colnames(quantile(population(post))), c("a", "b"))
  expect_error(population(contrast(post, c(1, -1))), "a contrast has no", class = "tweedie_error")
})

test_that("doubts are warnings of their own class", {
  expect_warning(fit_prior(rnorm(2000), se = 3), "noise", class = "tweedie_warning")
  y <- rnorm(4000, sd = 2.5)
  expect_warning(fit_prior(y[abs(y) > 2], se = 1), "selected", class = "tweedie_warning")
  expect_warning(predict(iq, rnorm(1000, 200, 20), se = 15), "Stein", class = "tweedie_warning")
})

test_that("whole numbers, tables and logical NA are numbers", {
  expect_identical(predict(iq, c(a = 90L, b = NA), se = 5L)$mean, predict(iq, c(a = 90, b = NA), se = 5)$mean)
  expect_named(predict(iq, table(c("x", "y", "y")), se = 1)$mean, c("x", "y"))
  expect_identical(predict(iq, NA, se = 1)$mean, NA_real_)
})

test_that("each kind of label makes groups", {
  y <- rnorm(300, c(-20, 0, 20), 2)
  expected <- denoise(y, se = 1, by = rep(1:3, 100), method = "gaussian")$mean
  expect_lt(max(abs(expected - c(-20, 0, 20))), 7)
  day <- as.Date("2020-01-31") + 0:2
  latin1 <- iconv(c("Zo\u00e9", "Zo\u00e8", "Zoe"), "UTF-8", "latin1")
  kinds <- list(factor(c("b", NA, "a")), c(TRUE, FALSE, NA), 2^52 + 0:2, day, as.POSIXct(day), latin1)
  for (labels in kinds) {
    expect_equal(denoise(y, se = 1, by = rep(labels, 100), method = "gaussian")$mean, expected)
  }
})

test_that("64-bit integers are labels or numbers, without bit64's methods too", {
  integer64 <- function(low) {
    words <- writeBin(as.vector(rbind(low, -(low < 0L))), raw(), endian = "little")
    structure(readBin(words, "double", length(low), endian = "little"), class = "integer64")
  }
  ids <- rep(c(-1L, -2L, 3L), 100)
  y <- rnorm(300, c(-20, 0, 20), 2)
  post <- denoise(y, se = 1, by = integer64(ids), method = "gaussian")
  expect_identical(post$mean, denoise(y, se = 1, by = ids, method = "gaussian")$mean)
  expect_identical(predict(post$model, y, by = ids)$mean, post$mean)
  expect_identical(predict(iq, integer64(c(-5L, 90L)), se = 5)$mean, predict(iq, c(-5, 90), se = 5)$mean)
  expect_identical(predict(iq, structure(-0, class = "integer64"), se = 5)$mean, NA_real_)
})
