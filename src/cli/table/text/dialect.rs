//! The ways in which a table may be written as text.

use std::borrow::Cow;

use super::number::Decimal;
use super::quotes::{Quotes, unquoted};
use super::split::{Separator, Syntax};

/// What the user says of a file's form, in place of what would be detected.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Text input")]
pub struct TextHints {
    /// What separates the cells [default: detected]
    #[arg(long, value_name = "SEP")]
    pub separator: Option<Separator>,
    /// The decimal mark [default: detected]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// Whether a " that starts a cell quotes it [default: auto]
    #[arg(long, value_name = "WHEN")]
    pub quotes: Option<Quotes>,
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    #[arg(skip)]
    pub no_header: bool,
}

/// How the rows of one file are written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub syntax: Syntax,
    pub decimal: Decimal,
    pub has_byte_order_mark: bool,
    /// Cells in a row.
    pub width: usize,
}

impl Dialect {
    /// A cell without its quoting.
    #[inline]
    pub fn text<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        if self.syntax.has_quotes() { unquoted(cell) } else { cell.into() }
    }
}
