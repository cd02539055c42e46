set.seed(1)

# Two clusters, with a standard error for each number.
noisy <- function(n, d = NULL) {
  count <- n * max(1, d)
  truth <- sample(c(-2, 3), n, replace = TRUE) + rnorm(count, sd = 0.5)
  se <- runif(count, 0.5, 1.5)
  shaped <- function(x) {
    rows <- paste0("r", seq_len(n))
    if (is.null(d)) setNames(x, rows) else matrix(x, n, d, dimnames = list(rows, letters[seq_len(d)]))
  }
  list(truth = shaped(truth), y = shaped(rnorm(count, truth, se)), se = shaped(se))
}

# Models of the first format, with known priors: N(100, 15^2), and a normal law in two dimensions.
iq <- read_model(test_path("iq.json"))
pair <- read_model(test_path("pair.json"))
spread <- matrix(c(4, 1, 1, 2), 2)
