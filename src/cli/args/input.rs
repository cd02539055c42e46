//! Flags that name the table and say how to read it.

use std::path::PathBuf;

use clap::Args;

use super::columns::ColumnFlags;
use crate::cli::table::TextHints;

#[derive(Args)]
pub struct Input {
    /// Delimited text (plain, gzip or zstd), Parquet, Feather, an Excel workbook or .npy; - is standard input. Several files with the same
    /// columns, or a folder of them, are one table
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub columns: ColumnFlags,
    #[command(flatten)]
    pub hints: TextHints,
    /// The first line is a row, and the columns are named 0, 1, …
    #[arg(long, help_heading = "Text input")]
    pub no_header: bool,
    /// One more spelling of a missing value; a number matches by value. May be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = "Text input")]
    pub missing: Vec<String>,
}
