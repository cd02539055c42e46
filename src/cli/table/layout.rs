//! What all of a table's blocks share.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::DataType;

use super::columns::{Column, Picks};
use super::parquet::read::ParquetFile;
use super::text::dialect::Dialect;
use super::workbook::Sheet;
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
    /// Of the first file, if that is a workbook.
    pub sheet: Option<Sheet>,
    pub picks: Picks,
    /// Each picked column that has a mask, and that mask.
    pub masks: Vec<(usize, usize)>,
    /// The first column that is not picked, which usually holds the rows' ids.
    pub id_column: Option<usize>,
}

impl Layout {
    /// With no column picked yet.
    pub fn new(name: String, files: Vec<String>, form: Form, columns: Vec<Column>) -> Self {
        let (sheet, picks, masks, id_column) = Default::default();
        Self { name, files, form, columns, sheet, picks, masks, id_column }
    }

    pub fn pick(&mut self, picks: Picks) {
        let masks: HashMap<&str, usize> =
            self.columns.iter().zip(0..).filter_map(|(column, at)| Some((column.mask_of()?, at))).collect();
        let mask = |column: usize| Some((column, *masks.get(self.columns[column].name.as_str())?));
        self.masks = picks.columns().filter_map(mask).collect();
        self.picks = picks;
        self.id_column = self.needed_columns().iter().position(|is_needed| !is_needed);
    }

    /// Whether each column is picked, or is the mask of one that is.
    pub fn needed_columns(&self) -> Vec<bool> {
        let mut needed = vec![false; self.columns.len()];
        let masks = self.masks.iter().map(|&(_, mask)| mask);
        self.picks.columns().chain(masks).for_each(|column| needed[column] = true);
        needed
    }

    pub fn dialect(&self) -> Option<&Dialect> {
        match &self.form {
            Form::Text(dialect) => Some(dialect),
            _ => None,
        }
    }

    /// The file, and such as "line 7". Text has lines and the other formats have rows; both count from 1.
    fn file_and_line(&self, position: u64) -> (&str, String) {
        let unit = if self.dialect().is_some() && self.sheet.is_none() { "line" } else { "row" };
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
