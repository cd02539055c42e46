//! What all of a table's blocks share.

use std::sync::Arc;

use arrow_schema::DataType;

use super::columns::{Column, Picks};
use super::parquet::read::ParquetFile;
use super::text::dialect::Dialect;
use crate::cli::messages::quoting::shown;

/// A row's position is one number: its line in these low bits, and its file's index above them.
const LINE_BITS: u32 = 44;
pub const MAX_FILES: usize = 1 << (64 - LINE_BITS);

pub fn position(file: usize, line: u64) -> u64 {
    ((file as u64) << LINE_BITS) + line
}

pub enum Form {
    /// Its decimal mark is settled when the columns are picked.
    Text(Dialect),
    Parquet(Vec<Arc<ParquetFile>>),
    /// Columns of numbers, all of one type.
    Array(DataType),
}

pub struct Layout {
    /// The input, as messages name it.
    pub name: String,
    /// Each of its files, likewise.
    pub files: Vec<String>,
    pub form: Form,
    pub columns: Vec<Column>,
    pub picks: Picks,
    /// The first column that is not picked, which usually holds the rows' ids.
    pub id_column: Option<usize>,
}

impl Layout {
    pub fn dialect(&self) -> Option<&Dialect> {
        match &self.form {
            Form::Text(dialect) => Some(dialect),
            _ => None,
        }
    }

    /// The file, and such as "line 7". Text has lines and the other formats have rows; both count from 1.
    fn file_and_line(&self, position: u64) -> (&str, String) {
        let unit = if self.dialect().is_some() { "line" } else { "row" };
        (&self.files[(position >> LINE_BITS) as usize], format!("{unit} {}", position % (1 << LINE_BITS)))
    }

    /// Such as "line 7", with the file's name if there are several.
    pub fn line(&self, position: u64) -> String {
        let (file, line) = self.file_and_line(position);
        let name = file.rsplit(std::path::is_separator).next().unwrap_or(file);
        if self.files.len() > 1 { format!("{line} of {name}") } else { line }
    }

    /// The file, line and column, for a message.
    pub fn place(&self, position: u64, column: Option<usize>) -> String {
        let (file, line) = self.file_and_line(position);
        let column = column.map(|column| format!(", column {}", shown(&self.columns[column].name)));
        format!("{file}: {line}{}", column.unwrap_or_default())
    }
}
