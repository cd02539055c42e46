//! The likely cause of a line that cannot be a row.

use std::collections::HashSet;
use std::ops::Range;

use super::dialect::Dialect;
use super::number::parse_either;
use super::quotes::{Quotes, bare, has_escaped_quote};
use super::split::{self, Separator, Syntax, is_blank};
use crate::cli::table::columns::Picks;

/// The lines of title that may stand above a second table's header.
const TITLE_LINES: usize = 3;

const TWO_TABLES: &str = "a second table seems to start here; save each table in a file of its own";

/// The cells of each record, until one is malformed.
fn records(bytes: &[u8], syntax: Syntax) -> impl Iterator<Item = Vec<Range<usize>>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut cells = Vec::new();
        at = (at < bytes.len()).then(|| split::record(bytes, at, syntax, &mut cells).ok())??.next;
        Some(cells)
    })
}

fn has_number(bytes: &[u8], cells: &[Range<usize>]) -> bool {
    cells.iter().any(|cell| parse_either(&bytes[cell.clone()]).is_some_and(|number| !number.is_nan()))
}

fn is_header(bytes: &[u8], cells: &[Range<usize>]) -> bool {
    cells.iter().filter(|&cell| !bare(&bytes[cell.clone()]).is_empty()).count() > 1
        && !has_number(bytes, cells)
}

/// In a file that does not quote, two stray quotes make one cell of all between them. The sign is that the
/// record's first line, and another, are rows as they stand. A quote that a backslash was meant to escape does the same.
pub fn swallowed_rows(record: &[u8], dialect: &Dialect, picks: &Picks) -> Option<String> {
    let advice = match dialect.syntax.quotes {
        Quotes::Auto | Quotes::On if has_escaped_quote(record) => "strict",
        Quotes::Auto => "on",
        _ => return None,
    };
    // Whether a line that is a row has a number that is not missing.
    let as_row = |cells: Vec<Range<usize>>| {
        let mut numbers = (cells.len() == dialect.width).then(|| picks.numbers.iter().enumerate())?;
        numbers.try_fold(false, |any, (slot, &column)| {
            Some(any | !picks.parse(slot, dialect.decimal, &record[cells[column].clone()]).ok()?.is_nan())
        })
    };
    let mut lines = records(record, Syntax { quotes: Quotes::Off, ..dialect.syntax }).map(as_row);
    // Prose often ends a line with a comma, which leaves a row with an empty value.
    let may_be_prose = !lines.next()?? && dialect.syntax.separator == Separator::Comma;
    (lines.flatten().count() > usize::from(may_be_prose)).then(|| {
        format!(
            "a quote opens here and would swallow the rows below it; if this file does not quote its cells, give \
             --quotes off, and if the cell does span lines, --quotes {advice}"
        )
    })
}

/// `rest` starts with the line, which has `found` cells.
pub fn wrong_width(rest: &[u8], found: usize, dialect: &Dialect) -> String {
    let next: Vec<_> =
        records(rest, dialect.syntax).filter(|cells| !is_blank(rest, cells)).take(TITLE_LINES + 2).collect();
    let heads_rows = |pair: &[Vec<Range<usize>>]| {
        is_header(rest, &pair[0]) && pair[0].len() == pair[1].len() && has_number(rest, &pair[1])
    };
    let unquoted = Syntax { quotes: Quotes::Off, ..dialect.syntax };
    let advice = match dialect.syntax.separator {
        _ if next.windows(2).any(heads_rows) => TWO_TABLES,
        _ if next[0].iter().any(|cell| rest[cell.clone()].contains(&b'\n')) => {
            "a quote on it runs over several lines, so if this file does not quote its cells, give --quotes off"
        }
        _ if records(rest, unquoted).next().is_some_and(|cells| cells.len() == dialect.width) => {
            "it has enough if its quotes are plain text, so if this file does not quote its cells, give --quotes off"
        }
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

/// Whether the line under the header names the columns again, as in a census download. A row could have one word for a
/// missing value, but hardly a different word in each of several columns of numbers.
pub fn is_second_header(bytes: &[u8], cells: &[Range<usize>], dialect: &Dialect, picks: &Picks) -> bool {
    let picked = picks.numbers.iter().map(|&column| bare(&bytes[cells[column].clone()]));
    let is_word = |&(slot, cell): &(usize, &[u8])| {
        String::from_utf8_lossy(cell).starts_with(char::is_alphabetic)
            && picks.parse(slot, dialect.decimal, cell).is_err()
    };
    let words: HashSet<&[u8]> = picked.enumerate().filter(is_word).map(|(_, cell)| cell).collect();
    words.len() == picks.numbers.len().max(2) && !has_number(bytes, cells)
}

/// Adds to the `problem` of a cell that is not a number, if no other cell of its line is one.
pub fn no_number(problem: String, bytes: &[u8], cells: &[Range<usize>]) -> String {
    // A row of a census may hold nothing but codes, such as "-" and "**".
    let is_missing = |cell: &[u8]| !bare(cell).is_empty() && parse_either(cell).is_some();
    if !is_header(bytes, cells) || cells.iter().any(|cell| is_missing(&bytes[cell.clone()])) {
        return problem;
    }
    format!(
        "{problem}. The line has no number at all: if it gives units, remove it, and if it is the header of a second \
         table, give each table as a file of its own"
    )
}
