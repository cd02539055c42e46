//! The ways in which a table may be written as text.

use std::borrow::Cow;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::number::Decimal;
use super::split::{Separator, Syntax, unquoted};

/// What the user says of a file's form, in place of what would be detected.
#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Text input")]
pub struct TextHints {
    /// What separates the cells [default: detected]
    #[arg(long, value_name = "SEP")]
    pub separator: Option<Separator>,
    /// The decimal mark [default: detected]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// Whether a " that starts a cell quotes it [default: on, but refused where it would swallow rows]
    #[arg(long, value_name = "WHEN", value_parser = PossibleValuesParser::new(["on", "off"]).map(|word| word == "on"))]
    pub quotes: Option<bool>,
    #[arg(skip)]
    pub no_header: bool,
}

/// How the rows of one file are written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub syntax: Syntax,
    /// Whether the user has said what quotes mean.
    pub are_quotes_certain: bool,
    pub decimal: Decimal,
    pub has_byte_order_mark: bool,
    /// Cells in a row.
    pub width: usize,
}

impl Dialect {
    /// A cell without its quoting.
    #[inline]
    pub fn text<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        if self.syntax.has_quotes { unquoted(cell) } else { cell.into() }
    }
}
