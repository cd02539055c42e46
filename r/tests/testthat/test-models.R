data <- noisy(2000)
post <- denoise(data$y, se = data$se)

test_that("a model and a posterior survive saving", {
  path <- tempfile()
  saveRDS(post, path)
  expect_identical(lfsr(readRDS(path)), lfsr(post))
  write_model(post, path)
  expect_identical(predict(read_model(path), data$y, se = data$se, threads = 1)$mean, post$mean)
  expect_identical(summary(read_model(path))$rows_used, 2000)
})

test_that("forked children use the parent's model", {
  skip_on_os("windows")
  means <- parallel::mclapply(1:2, function(i) predict(post$model, data$y, se = data$se)$mean, mc.cores = 2)
  expect_identical(means, list(post$mean, post$mean))
})

test_that("a file that is no model, or cannot be written, is refused by name", {
  path <- tempfile("broken")
  for (content in list(raw(), charToRaw("{}"), as.raw(c(255, 254, 0)))) {
    writeBin(content, path)
    expect_error(read_model(path), "broken", class = "tweedie_error")
  }
  expect_error(write_model(iq, file.path(path, "m.json")), "cannot write", class = "tweedie_error")
})

test_that("an interrupt stops a long call, and leaves the model usable", {
  skip_on_os("windows")
  y <- matrix(rnorm(4e5, sd = 2), ncol = 4)
  model <- fit_prior(y, se = 1, method = "kde", bandwidth = 1.5)
  # Uninterrupted, this would sum 10^11 kernels.
  many <- matrix(y[1, ], 1e6, 4, byrow = TRUE)
  system(paste("(sleep 1; kill -INT", Sys.getpid(), ")"), wait = FALSE)
  expect_identical(tryCatch(predict(model, many, threads = 1), interrupt = function(e) "stopped"), "stopped")
  expect_identical(dim(predict(model, y[1:2, ])$mean), c(2L, 4L))
})
