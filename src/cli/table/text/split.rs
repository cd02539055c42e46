//! Cutting delimited text into records and cells, without copying it.
//!
//! A quote is special only at the start of a cell, so `5" disk` is plain text. Cells are kept as ranges of the
//! raw bytes, which is what lets them pass through as they were typed. The `csv` crate cannot do that, nor
//! split aligned columns, nor find where a block may be cut; the tests hold this file to it.

use std::fmt;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2_iter, memrchr2};

use super::quotes::{Quotes, bare, inside_escaped_quotes, inside_quotes, undoubled_quote, unescaped_quote};
use crate::cli::table::limits::MAX_COLUMNS;

/// In order of preference, where several would do.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[repr(u8)]
pub enum Separator {
    #[value(alias = ",")]
    Comma = b',',
    #[value(alias = ";")]
    Semicolon = b';',
    #[value(aliases = ["\t", "\\t"])]
    Tab = b'\t',
    #[value(alias = "|")]
    Pipe = b'|',
    // Any run of spaces and tabs.
    #[value(alias = " ")]
    Space = b' ',
}

impl Separator {
    pub fn byte(self) -> u8 {
        self as u8
    }

    #[inline]
    pub fn ends_cell(self, byte: u8) -> bool {
        byte == self.byte() || is_line_end(byte) || (self == Self::Space && byte == b'\t')
    }
}

/// All that it takes to find the cells.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub separator: Separator,
    pub quotes: Quotes,
    /// Whether the text stands for a workbook's sheet, in which a row counts as one line whatever it holds.
    pub is_sheet: bool,
}

impl Syntax {
    pub fn has_quotes(self) -> bool {
        self.quotes != Quotes::Off
    }
}

#[inline]
pub fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub struct Record {
    /// Where the next record starts.
    pub next: usize,
    /// The lines that it takes: more than one if a quoted cell holds a line break.
    pub lines: u64,
}

#[derive(Debug)]
pub enum Malformed {
    OpenQuote,
    /// Text follows the quote that closes a cell of several lines.
    StrayQuote,
    TooWide,
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OpenQuote | Self::StrayQuote => write!(
                f,
                "a quote opens here and is not closed; the file may be cut off or, if it does not quote its cells, give --quotes off"
            ),
            Self::TooWide => write!(f, "there are more columns than the limit of {MAX_COLUMNS}"),
        }
    }
}

/// Fills `cells` with those of the record that starts at `at`. There is always at least one.
#[inline]
pub fn record(
    bytes: &[u8],
    at: usize,
    syntax: Syntax,
    cells: &mut Vec<Range<usize>>,
) -> Result<Record, Malformed> {
    let mut may_be_escaped = false;
    let closing_quote = |open: usize| {
        let first = open + 1 + memchr(b'"', &bytes[open + 1..])?;
        may_be_escaped |= bytes[first - 1] == b'\\';
        undoubled_quote(bytes, first)
    };
    let record = cut(bytes, at, syntax, cells, closing_quote);
    if may_be_escaped && syntax.quotes != Quotes::Strict {
        return record_with_backslash(bytes, at, syntax, cells, true);
    }
    record
}

/// A record in which a backslash stands before a quote. It is read as CSV if it is valid CSV, and otherwise in R's way
/// if it is valid so. Unless `is_all` of the text is here, a quote that is still open leaves that undecided.
#[cold]
fn record_with_backslash(
    bytes: &[u8],
    at: usize,
    syntax: Syntax,
    cells: &mut Vec<Range<usize>>,
    is_all: bool,
) -> Result<Record, Malformed> {
    type Reading = (fn(&[u8], usize) -> Option<usize>, fn(&[u8]) -> bool);
    let readings: [Reading; 2] = [
        (undoubled_quote, |cell| !cell.contains(&b'"') || inside_quotes(cell).is_some()),
        (unescaped_quote, |cell| {
            !cell.trim_ascii().starts_with(b"\"") || inside_escaped_quotes(cell).is_some()
        }),
    ];
    for (closing_quote, is_valid) in readings {
        match cut(bytes, at, syntax, cells, |open| closing_quote(bytes, open + 1)) {
            Ok(record) if cells.iter().all(|cell| is_valid(&bytes[cell.clone()])) => return Ok(record),
            Err(Malformed::OpenQuote) if !is_all => return Err(Malformed::OpenQuote),
            _ => {}
        }
    }
    cut(bytes, at, syntax, cells, |open| undoubled_quote(bytes, open + 1))
}

/// `closing_quote` finds the quote that closes an opening one.
#[inline]
fn cut(
    bytes: &[u8],
    mut at: usize,
    syntax: Syntax,
    cells: &mut Vec<Range<usize>>,
    mut closing_quote: impl FnMut(usize) -> Option<usize>,
) -> Result<Record, Malformed> {
    let separator = syntax.separator;
    cells.clear();
    let aligned = separator == Separator::Space;
    let mut lines = 1;
    loop {
        let mut start = at;
        while bytes.get(at).is_some_and(|&byte| byte == b' ' || (aligned && byte == b'\t')) {
            at += 1;
        }
        if aligned {
            if !cells.is_empty() && bytes.get(at).is_none_or(|&byte| is_line_end(byte)) {
                break;
            }
            start = at;
        }
        if bytes.get(at) == Some(&b'"') && syntax.has_quotes() {
            let end = closing_quote(at).ok_or(Malformed::OpenQuote)? + 1;
            lines += line_breaks(bytes, at..end, syntax)?;
            at = end;
        }
        at = cell_end(bytes, at, separator);
        cells.push(start..at);
        if bytes.get(at).is_none_or(|&byte| is_line_end(byte)) {
            break;
        }
        if cells.len() > MAX_COLUMNS {
            return Err(Malformed::TooWide);
        }
        at += 1;
    }
    if cells.len() > MAX_COLUMNS {
        return Err(Malformed::TooWide);
    }
    Ok(Record { next: after_line_end(bytes, at), lines })
}

#[inline]
pub fn after_line_end(bytes: &[u8], at: usize) -> usize {
    match bytes[at..] {
        [] => at,
        [b'\r', b'\n', ..] => at + 2,
        _ => at + 1,
    }
}

/// Those within a cell's quotes.
fn line_breaks(bytes: &[u8], quoted: Range<usize>, syntax: Syntax) -> Result<u64, Malformed> {
    let (inside, after) = (&bytes[quoted.clone()], &bytes[quoted.end..]);
    let breaks = memchr2_iter(b'\n', b'\r', inside).filter(|&at| !inside[at..].starts_with(b"\r\n")).count();
    // Two stray quotes on different lines would otherwise swallow the rows between them.
    let mut rest_of_cell = after.iter().take_while(|&&byte| !syntax.separator.ends_cell(byte));
    if breaks > 0 && !rest_of_cell.all(u8::is_ascii_whitespace) {
        return Err(Malformed::StrayQuote);
    }
    Ok(if syntax.is_sheet { 0 } else { breaks as u64 })
}

/// Looks at eight bytes a step; cells are too short to repay a call to `memchr`.
#[inline]
pub fn cell_end(bytes: &[u8], mut at: usize, separator: Separator) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // The lowest bit set marks the first byte under `limit`.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    while let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes) {
        let suspects = under(word ^ (ONES * u64::from(separator.byte())), 1) | under(word, b'\r' + 1);
        if suspects == 0 {
            at += 8;
            continue;
        }
        at += suspects.trailing_zeros() as usize / 8;
        if separator.ends_cell(bytes[at]) {
            return at;
        }
        at += 1;
    }
    bytes[at..].iter().position(|&byte| separator.ends_cell(byte)).map_or(bytes.len(), |found| at + found)
}

/// The length of the longest start of `bytes` that holds whole records only, whatever follows it. With `is_all`, a
/// quote that does not close in `bytes` is taken never to close.
pub fn whole_records(bytes: &[u8], syntax: Syntax, is_all: bool) -> usize {
    // A line feed may be about to follow.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let bytes = &bytes[..memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1)];
    if !syntax.has_quotes() {
        return bytes.len();
    }
    let starts_cell = |at: usize| {
        let mut before = bytes[..at].iter().rev();
        before
            .find(|&&byte| byte != b' ' || syntax.separator == Separator::Space)
            .is_none_or(|&byte| syntax.separator.ends_cell(byte))
    };
    let (mut length, mut at, mut cells) = (0, 0, Vec::new());
    loop {
        let open = memchr_iter(b'"', &bytes[at..]).map(|found| at + found).find(|&quote| starts_cell(quote));
        let Some(open) = open else { return bytes.len() };
        if let Some(found) = memrchr2(b'\n', b'\r', &bytes[at..open]) {
            length = at + found + 1;
        }
        let Some(first) = memchr(b'"', &bytes[open + 1..]).map(|found| open + 1 + found) else {
            return length;
        };
        let end = if bytes[first - 1] == b'\\' && syntax.quotes != Quotes::Strict {
            // The record's line end is left for the next step to find.
            record_with_backslash(bytes, length, syntax, &mut cells, is_all)
                .ok()
                .map(|record| record.next - 1)
        } else {
            undoubled_quote(bytes, first).map(|close| close + 1)
        };
        let Some(end) = end else { return length };
        at = end;
    }
}

#[inline]
pub fn is_blank(bytes: &[u8], cells: &[Range<usize>]) -> bool {
    cells.iter().all(|cell| bare(&bytes[cell.clone()]).is_empty())
}

/// Whether the record is one line that starts with `#`. It is a comment only if it cannot be a row.
#[inline]
pub fn may_be_comment(bytes: &[u8], cells: &[Range<usize>], record: &Record) -> bool {
    record.lines == 1 && bytes[cells[0].clone()].trim_ascii_start().starts_with(b"#")
}

#[cfg(test)]
mod tests;
