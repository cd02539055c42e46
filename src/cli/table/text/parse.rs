//! From a block of text to its rows' numbers and labels.

use std::borrow::Cow;
use std::ops::Range;

use super::Dialect;
use super::blocks::too_long;
use super::split::{self, Separator, bare, is_blank, is_comment, unquoted};
use crate::cli::table::labels::Labels;
use crate::cli::table::parsed::{Fault, Parsed};
use crate::cli::table::{MAX_LINE_BYTES, Picks};

#[derive(Default)]
pub struct TextBlock {
    pub bytes: Vec<u8>,
    /// Each row, without its line end.
    pub rows: Vec<Range<usize>>,
}

impl TextBlock {
    pub fn parse(
        &mut self,
        dialect: &Dialect,
        picks: &Picks,
        labels: &[Labels],
        out: &mut Parsed,
    ) -> Result<(), Fault> {
        self.rows.clear();
        let bytes = &self.bytes[..];
        let mut cells = Vec::with_capacity(dialect.width);
        let (mut next, mut next_line) = (0, 0);
        while next < bytes.len() {
            let (start, line) = (next, next_line);
            let fault = |column, problem| Fault { line, column, problem };
            let record = split::record(bytes, start, dialect.separator, &mut cells).map_err(|error| {
                fault(None, if bytes.len() - start > MAX_LINE_BYTES { too_long() } else { error.to_string() })
            })?;
            (next, next_line) = (record.next, line + record.lines);
            if next - start > MAX_LINE_BYTES {
                return Err(fault(None, too_long()));
            }
            if dialect.width > 1 && is_blank(bytes, &cells) {
                continue;
            }
            // "#1" can be an id and "#DIV/0!" a value, so a line is a comment only if it cannot be a row.
            let is_prose = || {
                dialect.width == 1
                    && !bare(&bytes[cells[0].clone()]).get(1).is_some_and(u8::is_ascii_alphanumeric)
            };
            if (cells.len() != dialect.width || is_prose()) && is_comment(bytes, &cells) {
                continue;
            }
            if cells.len() != dialect.width {
                return Err(fault(None, wrong_width(cells.len(), dialect)));
            }
            for &column in &picks.numbers {
                let cell = &bytes[cells[column].clone()];
                match dialect.decimal.parse(cell) {
                    Some(number) => out.numbers.push(number),
                    None => return Err(fault(Some(column), dialect.decimal.complaint(cell))),
                }
            }
            if let Some(slot) = picks.logarithm {
                let (column, at) = (picks.numbers[slot], out.numbers.len() - picks.numbers.len() + slot);
                let log10 = dialect.decimal.log10(out.numbers[at], &bytes[cells[column].clone()]);
                out.numbers[at] = log10.map_err(|problem| fault(Some(column), problem))?;
            }
            for ((&column, labels), codes) in picks.labels.iter().zip(labels).zip(&mut out.labels) {
                codes.push(labels, &unquoted(&bytes[cells[column].clone()]));
            }
            out.lines.push(line);
            self.rows.push(start..cells[dialect.width - 1].end);
        }
        out.line_count = next_line;
        Ok(())
    }

    /// The raw cells of a row that `parse` accepted.
    pub fn cells<'a>(
        &'a self,
        row: usize,
        dialect: &Dialect,
        scratch: &'a mut Vec<Range<usize>>,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        split::record(&self.bytes, self.rows[row].start, dialect.separator, scratch)
            .expect("the row has been split");
        scratch.iter().map(|cell| &self.bytes[cell.clone()])
    }

    /// The unquoted cells of a row that `parse` accepted.
    pub fn texts<'a>(
        &'a self,
        row: usize,
        dialect: &Dialect,
        scratch: &'a mut Vec<Range<usize>>,
    ) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
        self.cells(row, dialect, scratch).map(unquoted)
    }
}

fn wrong_width(found: usize, dialect: &Dialect) -> String {
    let advice = match dialect.separator {
        _ if found < dialect.width => {
            "the file may be cut off, or this line may be a note, which must start with #"
        }
        Separator::Comma => {
            "a cell with a comma in it, such as 1,5, must be in quotes, and every column needs a name"
        }
        _ => "a cell with the separator in it must be in quotes (see also --separator)",
    };
    let cells = if found == 1 { "cell" } else { "cells" };
    format!("the line has {found} {cells} where the header has {}; {advice}", dialect.width)
}
