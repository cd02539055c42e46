//! A table's columns, and which of them are read.

use super::text::number::{Decimal, Missing};
use crate::cli::messages::quoting::shown;

/// Astropy keeps the missing values of a column `y` in `y.mask`, and any number in `y` itself.
const MASK_SUFFIX: &str = ".mask";

pub struct Column {
    pub name: String,
    /// The name's bytes in the file.
    pub typed: Vec<u8>,
    /// By its type or, in text, by most of its first cells.
    pub is_numeric: bool,
    /// Likewise.
    pub is_boolean: bool,
    /// Whether those cells are all empty, or its type is that of nulls.
    pub is_blank: bool,
    /// By its type, in any of the table's files.
    pub is_integer: bool,
}

impl Column {
    pub fn new(name: &str, is_numeric: bool) -> Self {
        Self {
            name: name.into(),
            typed: name.into(),
            is_numeric,
            is_boolean: false,
            is_blank: false,
            is_integer: false,
        }
    }

    /// The name of the column whose missing values this one marks.
    pub fn mask_of(&self) -> Option<&str> {
        self.name.strip_suffix(MASK_SUFFIX).filter(|_| self.is_boolean)
    }
}

/// What a cell of a mask says.
pub fn is_masked(cell: &[u8]) -> Result<bool, String> {
    match cell {
        _ if cell.eq_ignore_ascii_case(b"true") => Ok(true),
        _ if cell.eq_ignore_ascii_case(b"false") || cell.is_empty() => Ok(false),
        _ => Err(format!(
            "{} is neither True nor False, as a mask must be",
            shown(&String::from_utf8_lossy(cell))
        )),
    }
}

/// The columns to read, by position.
#[derive(Default)]
pub struct Picks {
    pub numbers: Vec<usize>,
    /// The one of `numbers`, by its place there, that is read as its log₁₀, which keeps it from underflow.
    pub logarithm: Option<usize>,
    pub labels: Vec<usize>,
    /// The user's own spellings of a missing number.
    pub missing: Missing,
}

impl Picks {
    /// For each of a table's columns, the place among `numbers` that holds it as it was written.
    pub fn slots(&self, columns: usize) -> Vec<Option<usize>> {
        let mut slots = vec![None; columns];
        for (slot, &column) in
            self.numbers.iter().enumerate().filter(|(slot, _)| self.logarithm != Some(*slot))
        {
            slots[column] = Some(slot);
        }
        slots
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.numbers.iter().chain(&self.labels).copied()
    }

    /// What a cell of text gives for the column in this slot of `numbers`.
    #[inline]
    pub fn parse(&self, slot: usize, decimal: Decimal, cell: &[u8]) -> Result<f64, String> {
        match decimal.parse(cell) {
            Some(number) => self.convert(slot, number, decimal, cell),
            None if self.missing.has_word(cell) => Ok(f64::NAN),
            None => Err(decimal.complaint(cell)),
        }
    }

    /// Whether [`convert`](Self::convert) can change a number.
    pub fn converts(&self, slot: usize) -> bool {
        self.missing.has_numbers() || self.logarithm == Some(slot)
    }

    /// The same for a number, whose `cell` is empty unless it was text.
    #[inline]
    pub fn convert(&self, slot: usize, number: f64, decimal: Decimal, cell: &[u8]) -> Result<f64, String> {
        if self.missing.has_number(number) {
            Ok(f64::NAN)
        } else if self.logarithm == Some(slot) {
            decimal.log10(number, cell)
        } else {
            Ok(number)
        }
    }
}
