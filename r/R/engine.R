# The way into Rust, and the conditions that come back.

engine <- function(job, ...) {
  tryCatch(.Call(C_engine, job, c(...)), simpleError = function(error) refuse(conditionMessage(error)))
}

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "tweedie_error", call = users_call()))
}

pass_on_warnings <- function(messages) {
  for (message in messages) warning(warningCondition(message, class = "tweedie_warning", call = users_call()))
}

# The outermost call into this package.
users_call <- function() {
  is_ours <- function(frame) identical(environment(sys.function(frame)), topenv())
  sys.call(Position(is_ours, seq_len(sys.nframe())))
}

one_number <- function(x, name) {
  if (!is.numeric(x) || length(x) != 1L || is.na(x)) refuse("`", name, "` must be one number")
  as.double(x)
}

flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) refuse("`", name, "` must be TRUE or FALSE")
  isTRUE(x)
}

whole_number <- function(x, name, least, most) {
  x <- one_number(x, name)
  if (x != round(x) || x < least || x > most) {
    refuse("`", name, "` must be a whole number from ", least, " to ", format(most, scientific = FALSE))
  }
  x
}

# The upper limit is far above any machine's cores, and below the number at which starting them stalls it.
thread_count <- function(threads) {
  if (!is.null(threads)) whole_number(threads, "threads", 1, 4096)
}

# A misspelt argument of a method would otherwise vanish into its dots.
no_other_arguments <- function(...) {
  if (...length() > 0L) refuse("unused argument: ", toString(sQuote(c(...names(), "")[1L], FALSE)))
}

# Writes beside the file and then renames, so that a failure leaves the old file whole.
write_text <- function(text, path) {
  if (!is.character(path) || length(path) != 1L || is.na(path)) refuse("`path` must be one file name")
  target <- normalizePath(path, mustWork = FALSE)
  temporary <- tempfile(".tweedie-", dirname(target))
  on.exit(unlink(temporary))
  tryCatch(
    {
      writeLines(text, temporary, sep = "", useBytes = TRUE)
      if (file.exists(target)) Sys.chmod(temporary, file.mode(target), use_umask = FALSE)
      file.rename(temporary, target)
    },
    condition = function(problem) refuse("cannot write ", path, ": ", conditionMessage(problem))
  )
  invisible(path)
}
