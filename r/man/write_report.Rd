\name{write_report}
\alias{write_report}
\title{Write the report}
\description{
One HTML page that shows whether to trust a result: the fit, the shrinkage, a check of the model and the most extreme
rows. It is the page of the command's \option{--report}. It has no script and fetches nothing, but shows some rows'
names and values.
}
\usage{
write_report(posterior, path, level = 0.95)
}
\arguments{
  \item{posterior}{A \link{posterior}.}
  \item{path}{The file to write.}
  \item{level}{That of the intervals.}
}
\value{\code{path}, invisibly.}
\examples{
set.seed(1)
page <- write_report(denoise(rnorm(1000, sd = 2), se = 1), tempfile(fileext = ".html"))
if (interactive()) utils::browseURL(page)
}
