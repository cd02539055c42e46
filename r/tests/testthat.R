library(testthat)
library(tweedieeb)

test_check("tweedieeb")
