//! From a block of text to its rows' numbers and labels.

use std::borrow::Cow;
use std::ops::Range;

use super::blocks::too_long;
use super::dialect::Dialect;
use super::faults::{self, is_second_header, swallowed_rows, wrong_width};
use super::plain_row::PlainRows;
use super::quotes::bare;
use super::split::{self, after_line_end, is_blank, may_be_comment};
use crate::cli::table::columns::is_masked;
use crate::cli::table::labels::Labels;
use crate::cli::table::layout::Layout;
use crate::cli::table::limits::MAX_LINE_BYTES;
use crate::cli::table::parsed::{Fault, Parsed};

#[derive(Default)]
pub struct TextBlock {
    pub bytes: Vec<u8>,
    /// Each row, without its line end.
    pub rows: Vec<Range<usize>>,
}

impl TextBlock {
    /// `starts_file` if the header stands directly above this block.
    pub fn parse(
        &mut self,
        dialect: &Dialect,
        layout: &Layout,
        starts_file: bool,
        labels: &[Labels],
        out: &mut Parsed,
    ) -> Result<(), Fault> {
        self.rows.clear();
        let (bytes, picks) = (&self.bytes[..], &layout.picks);
        let last_text = bytes.trim_ascii_end().len();
        let mut cells = Vec::with_capacity(dialect.width);
        let (mut next, mut next_line) = (0, 0);
        let plain = PlainRows::new(dialect, layout);
        let (mut plain_cells, width) = (vec![0..0; dialect.width], picks.numbers.len());
        let add_labels = |cells: &[Range<usize>], out: &mut Parsed| {
            for ((&column, labels), codes) in picks.labels.iter().zip(labels).zip(&mut out.labels) {
                codes.push(labels, &dialect.text(&bytes[cells[column].clone()]));
            }
        };
        while next < bytes.len() {
            let (start, line) = (next, next_line);
            let filled = self.rows.len() * width;
            if out.numbers.len() == filled {
                out.numbers.resize(2 * filled + width, 0.0);
            }
            let numbers = &mut out.numbers[filled..][..width];
            if let Some(end) =
                plain.as_ref().and_then(|plain| plain.read(bytes, start, &mut plain_cells, numbers))
                && end - start < MAX_LINE_BYTES
            {
                self.rows.push(start..end);
                if !labels.is_empty() {
                    add_labels(&plain_cells, out);
                }
                out.lines.push(line);
                (next, next_line) = (after_line_end(bytes, end), line + 1);
                continue;
            }
            let fault = |column, problem| Fault { line, column, problem };
            let record = split::record(bytes, start, dialect.syntax, &mut cells).map_err(|error| {
                fault(None, if bytes.len() - start > MAX_LINE_BYTES { too_long() } else { error.to_string() })
            })?;
            (next, next_line) = (record.next, line + record.lines);
            if next - start > MAX_LINE_BYTES {
                return Err(fault(None, too_long()));
            }
            if record.lines > 1
                && let Some(problem) = swallowed_rows(&bytes[start..next], dialect, picks)
            {
                return Err(fault(None, problem));
            }
            if (dialect.width > 1 || start >= last_text) && is_blank(bytes, &cells) {
                out.skipped.blank += record.lines;
                continue;
            }
            // "#1" can be an id and "#DIV/0!" a value, so a line is a comment only if it cannot be a row.
            let is_prose = || {
                dialect.width == 1
                    && !bare(&bytes[cells[0].clone()]).get(1).is_some_and(u8::is_ascii_alphanumeric)
            };
            if (cells.len() != dialect.width || is_prose()) && may_be_comment(bytes, &cells, &record) {
                out.skipped.comments += 1;
                out.skipped.first_comment.get_or_insert(line);
                continue;
            }
            if cells.len() != dialect.width {
                return Err(fault(None, wrong_width(&bytes[start..], cells.len(), dialect)));
            }
            let is_first = self.rows.is_empty() && starts_file && out.skipped.second_header == 0;
            if is_first && is_second_header(bytes, &cells, dialect, picks) {
                out.skipped.second_header = record.lines;
                continue;
            }
            self.rows.push(start..cells[dialect.width - 1].end);
            for &(column, mask) in &layout.masks {
                if is_masked(bare(&bytes[cells[mask].clone()]))
                    .map_err(|problem| fault(Some(mask), problem))?
                {
                    cells[column] = start..start;
                }
            }
            for (slot, &column) in picks.numbers.iter().enumerate() {
                match picks.parse(slot, dialect.decimal, &bytes[cells[column].clone()]) {
                    Ok(number) => numbers[slot] = number,
                    Err(problem) => {
                        return Err(fault(Some(column), faults::no_number(problem, bytes, &cells)));
                    }
                }
            }
            add_labels(&cells, out);
            out.lines.push(line);
        }
        out.numbers.truncate(self.rows.len() * width);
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
        split::record(&self.bytes, self.rows[row].start, dialect.syntax, scratch)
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
        let dialect = *dialect;
        self.cells(row, &dialect, scratch).map(move |cell| dialect.text(cell))
    }
}
