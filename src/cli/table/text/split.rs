//! Cutting delimited text into records and cells, without copying it.
//!
//! A quote is special only at the start of a cell, so `5" disk` is plain text. Cells are kept as ranges of the
//! raw bytes, which is what lets them pass through as they were typed. The `csv` crate cannot do that, nor
//! split aligned columns, nor find where a block may be cut; the tests hold this file to it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memrchr2};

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
    pub has_quotes: bool,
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
    TooWide,
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OpenQuote => write!(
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
    mut at: usize,
    Syntax { separator, has_quotes }: Syntax,
    cells: &mut Vec<Range<usize>>,
) -> Result<Record, Malformed> {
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
        if bytes.get(at) == Some(&b'"') && has_quotes {
            at = skip_quoted(bytes, at, separator, &mut lines)?;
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

fn skip_quoted(bytes: &[u8], open: usize, separator: Separator, lines: &mut u64) -> Result<usize, Malformed> {
    let end = closing_quote(bytes, open, separator).ok_or(Malformed::OpenQuote)? + 1;
    let inside = &bytes[open..end];
    let breaks = memchr2_iter(b'\n', b'\r', inside).filter(|&at| !inside[at..].starts_with(b"\r\n")).count();
    // Two stray quotes on different lines would otherwise swallow the rows between them.
    if breaks > 0 && !is_cell_over(bytes, end, separator) {
        return Err(Malformed::OpenQuote);
    }
    *lines += breaks as u64;
    Ok(end)
}

fn is_cell_over(bytes: &[u8], at: usize, separator: Separator) -> bool {
    bytes[at..].iter().take_while(|&&byte| !separator.ends_cell(byte)).all(u8::is_ascii_whitespace)
}

/// A quote within quotes is doubled. R writes `\"` instead, but a path may end with a backslash, so that is
/// believed only where it ends the cell on this line, and doubling does not.
#[inline]
fn closing_quote(bytes: &[u8], open: usize, separator: Separator) -> Option<usize> {
    let first = open + 1 + memchr(b'"', &bytes[open + 1..])?;
    let undoubled = undoubled_quote(bytes, first);
    if bytes[first - 1] != b'\\' {
        return undoubled;
    }
    let ends_cell = |&close: &usize| {
        memchr2(b'\n', b'\r', &bytes[open..close]).is_none() && is_cell_over(bytes, close + 1, separator)
    };
    undoubled.filter(ends_cell).or_else(|| unescaped_quote(bytes, first).filter(ends_cell)).or(undoubled)
}

/// The first quote from `at` on that has no backslash before it.
fn unescaped_quote(bytes: &[u8], at: usize) -> Option<usize> {
    memchr_iter(b'"', &bytes[at..]).map(|found| at + found).find(|&quote| bytes[quote - 1] != b'\\')
}

/// The first quote from `at` on that is not one of a pair.
fn undoubled_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        if *bytes.get(at)? != b'"' {
            at += memchr(b'"', &bytes[at..])?;
        }
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Looks at eight bytes a step; cells are too short to repay a call to `memchr`.
#[inline]
fn cell_end(bytes: &[u8], mut at: usize, separator: Separator) -> usize {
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

/// The length of the longest start of `bytes` that holds whole records only, whatever follows it.
pub fn whole_records(bytes: &[u8], Syntax { separator, has_quotes }: Syntax) -> usize {
    // A line feed may be about to follow.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    if !has_quotes {
        return memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1);
    }
    let starts_cell = |at: usize| {
        let mut before = bytes[..at].iter().rev();
        before
            .find(|&&byte| byte != b' ' || separator == Separator::Space)
            .is_none_or(|&b| separator.ends_cell(b))
    };
    let (mut length, mut at) = (0, 0);
    loop {
        let open = memchr_iter(b'"', &bytes[at..]).map(|found| at + found).find(|&quote| starts_cell(quote));
        if let Some(found) = memrchr2(b'\n', b'\r', &bytes[at..open.unwrap_or(bytes.len())]) {
            length = at + found + 1;
        }
        match open.and_then(|open| closing_quote(bytes, open, separator)) {
            Some(close) => at = close + 1,
            None => return length,
        }
    }
}

/// What lies between a cell's quotes, if it is quoted from end to end.
pub fn inside_quotes(cell: &[u8]) -> Option<&[u8]> {
    let cell = cell.trim_ascii();
    (cell.first() == Some(&b'"') && undoubled_quote(cell, 1) == Some(cell.len() - 1))
        .then(|| &cell[1..cell.len() - 1])
}

/// A cell's text, without its quoting.
pub fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    match inside_quotes(cell) {
        None => unescaped(cell.trim_ascii()).map_or(cell.into(), Cow::Owned),
        Some(inside) if !inside.contains(&b'"') => inside.into(),
        Some(inside) => {
            let mut keep = false;
            let undoubled = inside.iter().copied().filter(|&byte| {
                keep ^= byte == b'"';
                byte != b'"' || keep
            });
            undoubled.collect()
        }
    }
}

/// The text of a cell that is quoted from end to end in R's way.
fn unescaped(cell: &[u8]) -> Option<Vec<u8>> {
    let [b'"', inside @ .., b'"'] = cell else { return None };
    let kept = (0..inside.len()).filter(|&at| !inside[at..].starts_with(b"\\\""));
    (unescaped_quote(cell, 1) == Some(cell.len() - 1)).then(|| kept.map(|at| inside[at]).collect())
}

/// A cell without its quotes and the spaces around it: enough for a number, or to tell that it is empty.
#[inline]
pub fn bare(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] => inside.trim_ascii(),
        cell => cell,
    }
}

#[inline]
pub fn is_blank(bytes: &[u8], cells: &[Range<usize>]) -> bool {
    cells.iter().all(|cell| bare(&bytes[cell.clone()]).is_empty())
}

#[inline]
pub fn is_comment(bytes: &[u8], cells: &[Range<usize>]) -> bool {
    bare(&bytes[cells[0].clone()]).starts_with(b"#")
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn records(bytes: &[u8], separator: Separator) -> Vec<(usize, Vec<Vec<u8>>)> {
        let (mut found, mut cells, mut at) = (Vec::new(), Vec::new(), 0);
        while at < bytes.len() {
            at = record(bytes, at, Syntax { separator, has_quotes: true }, &mut cells).unwrap().next;
            found.push((at, cells.iter().map(|cell| unquoted(&bytes[cell.clone()]).into_owned()).collect()));
        }
        found
    }

    #[test]
    fn reads_what_the_csv_crate_writes_and_cuts_only_between_records() {
        let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
        for round in 0..300 {
            let separator = [Separator::Comma, Separator::Tab, Separator::Semicolon][round % 3];
            let mut cell = || -> Vec<u8> {
                let alphabet: &[u8] = if rng.random() { b"ab1.\x0b\x80\xff" } else { b"ab1 ,;\t\"\n\r" };
                (0..rng.random_range(0..20)).map(|_| *alphabet.choose(&mut rng).unwrap()).collect()
            };
            let table: Vec<Vec<Vec<u8>>> = (0..6).map(|_| vec![cell(), cell(), cell()]).collect();
            let ending = [csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][round % 2];
            let mut writer = csv::WriterBuilder::new()
                .delimiter(separator.byte())
                .terminator(ending)
                .from_writer(Vec::new());
            table.iter().for_each(|row| writer.write_record(row).unwrap());
            let bytes = writer.into_inner().unwrap();

            let (ends, cells): (Vec<usize>, Vec<_>) = records(&bytes, separator).into_iter().unzip();
            assert_eq!(cells, table);
            for length in 0..=bytes.len() {
                let last_end = ends.iter().copied().rfind(|&end| end <= length).unwrap_or(0);
                assert_eq!(whole_records(&bytes[..length], Syntax { separator, has_quotes: true }), last_end);
            }
        }
    }

    #[test]
    fn a_backslash_escapes_a_quote_only_where_doubling_cannot() {
        for (line, texts) in [
            (r#""disk 5\"","x""#, [r#"disk 5""#, "x"]),
            (r#""say \"a\", then",1"#, [r#"say "a", then"#, "1"]),
            (r#""C:\dir\","x""#, [r"C:\dir\", "x"]),
            (r#""a\""b",1"#, [r#"a\"b"#, "1"]),
        ] {
            let found = records(format!("{line}\n\"next\",2\n").as_bytes(), Separator::Comma);
            assert_eq!(found[0].1, texts.map(str::as_bytes), "{line}");
        }
    }

    #[test]
    fn aligned_cells_ignore_their_padding() {
        let found = records(b"  a \t \"b c\"   5\"  \r\n", Separator::Space);
        assert_eq!(found, [(20, vec![b"a".to_vec(), b"b c".to_vec(), b"5\"".to_vec()])]);
    }
}
