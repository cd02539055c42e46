//! Flags that name the table and say how to read it.

use std::path::PathBuf;

use clap::Args;

use super::columns::ColumnFlags;
use crate::cli::table::TextHints;

#[derive(Args)]
pub struct Input {
    /// Delimited text (plain or gzip), Parquet or .npy; - is standard input
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    #[command(flatten)]
    pub columns: ColumnFlags,
    #[command(flatten)]
    pub hints: TextHints,
}
