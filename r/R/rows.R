# The observations with their noise and groups, as the Rust crate reads them.

# `given` holds the other arguments by name, and `fitted` the covariates of the model that the rows are for.
as_rows <- function(y, given, fitted = NULL) {
  y <- as_numbers(y, "y")
  if (length(dim(y)) > 2L || NCOL(y) == 0L) refuse("`y` must be a vector, or a matrix with a column at least")
  given <- Filter(Negate(is.null), given)
  if (identical(given[["corr"]], "auto")) given$corr <- NULL
  if (identical(given[["se"]], "auto")) names(given)[names(given) == "se"] <- "se = \"auto\""
  are_replicates <- flag(given$replicates, "replicates")
  if (!are_replicates) given$replicates <- NULL
  columns <- if (are_replicates) 1 else as.double(NCOL(y))
  engine("check_arguments", list(given = as.character(names(given)), d = columns))
  if (are_replicates) {
    summarised <- mean_of_replicates(y)
    y <- summarised$y
    given <- c(given[names(given) != "replicates"], summarised[c("se", "df")])
  }
  convert <- function(x, name) {
    switch(name,
      "se = \"auto\"" = list(is_se_unknown = TRUE),
      se = se_of_rows(as_numbers(x, name), y),
      cov = cov_of_rows(as_numbers(x, name), y),
      corr = corr_of_rows(x, y),
      covariates = list(covariates = covariates_of_rows(x, y, fitted)),
      by = list(by = groups_of_rows(x, y)),
      weights = list(weights = rep_len(amount_of_rows(x, name, y), NROW(y))),
      stats::setNames(list(amount_of_rows(x, name, y)), name)
    )
  }
  converted <- do.call(c, unname(Map(convert, given, names(given))))
  c(values_of_rows(y), converted, if (are_replicates) list(value_name = "replicates"))
}

values_of_rows <- function(y) {
  list(y = y, n = as.double(NROW(y)), d = as.double(NCOL(y)))
}

mean_of_replicates <- function(y) {
  if (NCOL(y) < 2L) refuse("`replicates` needs a `y` with a column for each of two or more measurements")
  found <- matrix(engine("replicates", values_of_rows(y)), ncol = 3L)
  list(y = stats::setNames(found[, 1L], rownames(y)), se = found[, 2L], df = found[, 3L])
}

# Doubles with the names and shape of x, which is not copied if it is that already.
as_numbers <- function(x, name) {
  if (is.data.frame(x)) {
    x[] <- lapply(x, as_numbers, name)
    x <- as.matrix(x)
  }
  if (inherits(x, "integer64")) {
    x <- `storage.mode<-`(integer64_text(x), "double")
  }
  if (!holds_numbers(x)) {
    refuse("`", name, "` must be numeric, not ", if (is.object(x)) class(x)[1L] else typeof(x))
  }
  if (is.double(x) && !is.object(x) && length(dim(x)) != 1L) {
    x
  } else if (length(dim(x)) > 1L) {
    array(as.double(x), dim(x), dimnames(x))
  } else {
    stats::setNames(as.double(x), names(x))
  }
}

# Without bit64's methods, R reads its integers as tiny doubles, and the negative ones as NaN.
integer64_text <- function(x) {
  text <- engine("integer64_text", list(x = unclass(x)))
  text[text == ""] <- NA
  `attributes<-`(text, attributes(x)[intersect(c("dim", "dimnames", "names"), names(attributes(x)))])
}

# A plain NA is logical.
holds_numbers <- function(x) {
  is.numeric(x) || (is.logical(x) && all(is.na(x)))
}

row_names <- function(x) {
  if (is.null(dim(x))) names(x) else rownames(x)
}

# Rows and columns pair by position, which is not what is meant if they have the same names in another order.
check_order <- function(x, name, y) {
  if (!identical(row_names(y), row_names(x)) && setequal(row_names(y), row_names(x))) {
    refuse("`", name, "` has the row names of `y` in another order: align them, or remove them")
  }
}

check_columns <- function(names, name, expected, of) {
  both <- lapply(list(first = expected, second = names), function(x) as_utf8(as.character(x)))
  if (engine("is_reordered", both)) {
    refuse("`", name, "` has the columns of ", of, " in another order: align them, or remove their names")
  }
}

se_of_rows <- function(se, y) {
  n <- NROW(y)
  d <- NCOL(y)
  is_by_row <- all(length(dim(se)) <= 2L, NROW(se) == n, NCOL(se) %in% c(1L, d))
  is_shared <- length(se) %in% c(1L, d) && (is.null(dim(se)) || NROW(se) == 1L)
  if (!any(is_by_row, is_shared)) {
    columns <- if (d > 1L) paste0(", one for each of its ", d, " columns, or the shape of `y`")
    refuse("`se` must be one number, or one for each of the ", n, " rows of `y`", columns)
  }
  if (all(is_by_row, is_shared, n > 1L)) {
    refuse("`se` is ambiguous, as `y` is square: give it as a matrix of one column, or of one row")
  }
  check_columns(if (is.null(dim(se)) && is_shared) names(se) else colnames(se), "se", colnames(y), "`y`")
  if (is_shared) {
    return(list(shared_se = se))
  }
  check_order(se, "se", y)
  list(se = se)
}

cov_of_rows <- function(cov, y) {
  d <- NCOL(y)
  check_columns(colnames(cov), "cov", colnames(y), "`y`")
  if (identical(dim(cov), c(d, d))) {
    check_columns(rownames(cov), "cov", colnames(y), "`y`")
    return(list(shared_cov = cov))
  }
  if (!identical(dim(cov), c(NROW(y), d, d))) {
    refuse("`cov` must be ", d, " x ", d, " for all rows, or ", NROW(y), " x ", d, " x ", d, " by row")
  }
  check_order(cov, "cov", y)
  list(cov = cov)
}

corr_of_rows <- function(corr, y) {
  if (identical(corr, "none")) {
    return(list(is_uncorrelated = TRUE))
  }
  d <- NCOL(y)
  if (!identical(dim(corr), c(d, d))) {
    refuse("`corr` must be \"auto\", \"none\" or a ", d, " x ", d, " matrix")
  }
  for (names in dimnames(corr)) check_columns(names, "corr", colnames(y), "`y`")
  list(corr = as_numbers(corr, "corr"))
}

amount_of_rows <- function(x, name, y) {
  x <- as_numbers(x, name)
  if (!length(x) %in% c(1L, NROW(y))) {
    refuse("`", name, "` must be one number, or one for each of the ", NROW(y), " rows of `y`")
  }
  check_order(x, name, y)
  x
}

# A named list of numbers and labels. A model says which each is to be; otherwise its type does.
covariates_of_rows <- function(covariates, y, fitted) {
  if (inherits(covariates, "formula")) refuse("`covariates` must be a data frame of them, not a formula")
  if (is.atomic(covariates)) {
    covariates <- if (is.matrix(covariates)) as.data.frame(covariates) else list(V1 = covariates)
  }
  names <- as.character(names(covariates))
  if (!is.list(covariates) || sum(nzchar(names)) != length(covariates)) {
    refuse("`covariates` must be a data frame, a matrix, a vector, or a list with a name for each column")
  }
  if (is.data.frame(covariates) && .row_names_info(covariates) > 0L) check_order(covariates, "covariates", y)
  names <- as_utf8(names)
  convert <- function(x, name) covariate_of_rows(x, name, y, fitted$is_label[fitted$name == name])
  stats::setNames(Map(convert, covariates, names), names)
}

covariate_of_rows <- function(x, name, y, is_label) {
  name <- paste0("covariates$", name)
  if (c(is_label, !holds_numbers(x))[1L]) {
    return(as_labels(x, name, y))
  }
  x <- as_numbers(x, name)
  if (length(x) != NROW(y)) refuse("`", name, "` must have a number for each of the ", NROW(y), " rows")
  check_order(x, name, y)
  x
}

# A group for each combination of the columns of `by`, labelled as the command labels it.
groups_of_rows <- function(by, y) {
  if (is.matrix(by)) by <- lapply(seq_len(ncol(by)), function(j) by[, j])
  if (!is.list(by) || inherits(by, "POSIXlt") || length(by) == 0L) by <- list(by)
  if (is.data.frame(by) && .row_names_info(by) > 0L) check_order(by, "by", y)
  columns <- lapply(unname(by), as_labels, "by", y)
  if (length(columns) == 1L) {
    return(columns[[1L]])
  }
  cells <- lapply(columns, function(codes) gsub("([\\,])", "\\\\\\1", trimws(levels(codes)))[codes])
  as_labels(do.call(paste, c(cells, sep = ", ")), "by", y)
}

# Integer codes with their levels, in UTF-8. Rows with no label have the empty one.
as_labels <- function(x, name, y) {
  if (is.data.frame(x) && length(x) == 1L) x <- x[[1L]]
  if (inherits(x, "integer64")) x <- integer64_text(x)
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x) || length(x) != NROW(y) || NCOL(x) != 1L) {
    refuse("`", name, "` must be a vector with a label for each of the ", NROW(y), " rows of `y`")
  }
  check_order(x, name, y)
  distinct <- unique(x)
  labels <- as_utf8(spelling(distinct))
  labels[is.na(distinct)] <- ""
  structure(match(labels, unique(labels))[match(x, distinct)], levels = unique(labels))
}

spelling <- function(x) {
  if (inherits(x, "POSIXct")) {
    return(format(x, "%Y-%m-%dT%H:%M:%OS6Z", tz = "UTC"))
  }
  text <- as.character(x)
  if (is.double(x) && !is.object(x)) {
    # Fifteen digits would merge long ids.
    for (digits in 16:17) {
      inexact <- which(as.double(text) != x)
      text[inexact] <- sprintf("%.*g", digits, x[inexact])
    }
  }
  text
}

# Bytes of no known encoding are escaped, since dropping them would merge labels.
as_utf8 <- function(text) {
  iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")
}

se_from_p <- function(y, p, df = NULL) {
  y <- as_numbers(y, "y")
  if (length(p) != length(y)) refuse("`y` and `p` must have one length")
  check_order(p, "p", y)
  check_columns(colnames(p), "p", colnames(y), "`y`")
  if (!is.null(df)) {
    if (!length(df) %in% c(1L, length(y))) refuse("`df` must be one number, or have the length of `y`")
    check_order(df, "df", y)
    df <- rep_len(as_numbers(df, "df"), length(y))
  }
  y[] <- engine("se_from_p", list(y = y, p = as_numbers(p, "p"), df = df))
  y
}
