//! Rows as text: the input's cells, then the results.

use tweedie::ndarray::ArrayView1;

use super::dialect::Dialect;
use super::number::{Decimal, swap_marks};
use super::parse::TextBlock;
use super::quotes::{has_escaped_quote, inside_quotes};
use super::split::Separator;

/// Rows whose results are formatted together. A copy of digits that were only just written would have to wait for them.
const RUN_ROWS: usize = 32;

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub separator: Separator,
    pub decimal: Decimal,
}

impl TextStyle {
    /// Rows that are copied from an `input` without quoting get a header without it.
    pub fn header<'a>(
        self,
        names: impl Iterator<Item = &'a [u8]>,
        input: Option<&Dialect>,
        out: &mut Vec<u8>,
    ) {
        let is_unquoted = input.is_some_and(|input| self.keeps(input) && !input.syntax.has_quotes());
        for name in names {
            if is_unquoted && !name.is_empty() && !name.iter().any(|&byte| self.separator.ends_cell(byte)) {
                out.extend_from_slice(name);
            } else {
                self.push_text(name, out);
            }
            out.push(self.separator.byte());
        }
        end_line(out);
    }

    fn keeps(self, input: &Dialect) -> bool {
        self.separator == input.syntax.separator && self.decimal == input.decimal
    }

    /// `numbers` are the columns that are known to hold numbers, whose decimal mark follows the output's.
    pub fn rows(
        self,
        block: &TextBlock,
        dialect: &Dialect,
        numbers: &[usize],
        results: &[ArrayView1<f64>],
        out: &mut Vec<u8>,
    ) {
        let is_unchanged = self.keeps(dialect);
        // Other readers know only doubled quotes. So does R, but between spaces.
        let has_escapes = dialect.syntax.has_quotes()
            && self.separator != Separator::Space
            && has_escaped_quote(&block.bytes);
        let mut scratch = Vec::new();
        self.with_results(results, out, |row, out| {
            let typed = &block.rows[row];
            if is_unchanged
                && !(has_escapes && has_escaped_quote(&block.bytes[typed.clone()]))
                && !(self.separator == Separator::Space && block.bytes[typed.clone()].trim_ascii().is_empty())
            {
                out.extend_from_slice(&block.bytes[typed.clone()]);
                out.push(self.separator.byte());
            } else {
                for (column, cell) in block.cells(row, dialect, &mut scratch).enumerate() {
                    let start = out.len();
                    let is_number = self.decimal != dialect.decimal && numbers.contains(&column);
                    match inside_quotes(cell).filter(|_| dialect.syntax.has_quotes()) {
                        Some(_) => out.extend_from_slice(cell.trim_ascii()),
                        None if is_number => out.extend_from_slice(cell.trim_ascii()),
                        None => self.push_text(&dialect.text(cell), out),
                    }
                    if is_number && out[start..].contains(&b',') {
                        swap_marks(&mut out[start..]);
                    }
                    out.push(self.separator.byte());
                }
            }
        });
    }

    /// Writes each row's `cells`, which all end with a separator, and then its results and the line end.
    #[inline]
    pub fn with_results(
        self,
        results: &[ArrayView1<f64>],
        out: &mut Vec<u8>,
        mut cells: impl FnMut(usize, &mut Vec<u8>),
    ) {
        let (rows, width) = (results.first().map_or(0, ArrayView1::len), results.len());
        // Aligned text has no empty cell.
        let missing = if self.separator == Separator::Space { "NA" } else { "" };
        let mut buffers = Vec::from_iter((0..RUN_ROWS * width).map(|_| zmij::Buffer::new()));
        for first in (0..rows).step_by(RUN_ROWS) {
            let (run, mut texts) = (first..rows.min(first + RUN_ROWS), Vec::with_capacity(buffers.len()));
            for (row, buffers) in run.clone().zip(buffers.chunks_exact_mut(width)) {
                texts.extend(buffers.iter_mut().zip(results).map(|(buffer, column)| match column[row] {
                    number if number.is_nan() => missing,
                    number => buffer.format(number),
                }));
            }
            for (row, texts) in run.zip(texts.chunks_exact(width)) {
                cells(row, out);
                texts.iter().for_each(|text| self.push_result(text.as_bytes(), out));
                end_line(out);
            }
        }
    }

    #[inline(always)]
    fn push_result(self, text: &[u8], out: &mut Vec<u8>) {
        let (start, is_quoted) =
            (out.len(), self.decimal.byte() == self.separator.byte() && !text.is_empty());
        out.extend(is_quoted.then_some(b'"'));
        out.extend_from_slice(text);
        out.extend(is_quoted.then_some(b'"'));
        if self.decimal == Decimal::Comma {
            swap_marks(&mut out[start..]);
        }
        out.push(self.separator.byte());
    }

    #[inline]
    pub fn push_text(self, text: &[u8], out: &mut Vec<u8>) {
        let is_special = |found, &byte: &u8| found | (byte == b'"') | self.separator.ends_cell(byte);
        if !text.iter().fold(text.is_empty() && self.separator == Separator::Space, is_special) {
            return out.extend_from_slice(text);
        }
        out.push(b'"');
        for &byte in text {
            if byte == b'"' {
                out.push(b'"');
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}

/// Turns the separator after the last cell into the line end.
#[inline]
fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}
