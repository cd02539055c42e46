//! The format that an output's name asks for.

use std::path::Path;

use super::compression::Compression;
use super::text::split::Separator;

/// Formats that we do not write, and that no reader would take for delimited text.
const FOREIGN: [&str; 34] = [
    "7z", "arrow", "avro", "br", "bz2", "db", "dta", "duckdb", "ecsv", "feather", "fits", "h5", "hdf5",
    "html", "json", "jsonl", "lz4", "npy", "npz", "ods", "orc", "parquet", "pkl", "rds", "sas7bdat", "sav",
    "sqlite", "tar", "tbl", "vot", "xls", "xlsx", "xz", "zip",
];

pub enum Named {
    Npy,
    Parquet,
    Text {
        /// `None` if the name leaves that open.
        separator: Option<Separator>,
        compression: Compression,
        /// The extension, if it promises another format.
        foreign: Option<String>,
    },
}

impl Named {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut extensions = name.split_once('.').into_iter().flat_map(|(_, rest)| rest.rsplit('.'));
        let (compression, extension) = match extensions.next() {
            Some("npy") => return Self::Npy,
            Some("parquet" | "parq" | "pq" | "pqt") => return Self::Parquet,
            Some("gz" | "bgz") => (Compression::Bgzf, extensions.next()),
            Some("zst" | "zstd") => (Compression::Zstd, extensions.next()),
            other => (Compression::None, other),
        };
        let separator = match extension {
            Some("csv") => Some(Separator::Comma),
            Some("tsv") => Some(Separator::Tab),
            _ => None,
        };
        let foreign = extension.filter(|extension| FOREIGN.contains(extension)).map(String::from);
        Self::Text { separator, compression, foreign }
    }
}

pub fn is_npy(path: &Path) -> bool {
    matches!(Named::of(path), Named::Npy)
}
