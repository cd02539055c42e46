//! Finding the header line and the separator, from the first part of a file.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use memchr::memchr2;

use super::dialect::TextHints;
use super::number::{is_grouped_number, parse_either};
use super::quotes::{Quotes, bare, unquoted};
use super::split::{self, Malformed, Separator, Syntax, is_blank, may_be_comment};
use crate::cli::table::names::{folded, matches};
use crate::cli::table::skipped::Skipped;

/// The header must be among this many first lines, not counting comments and blank ones.
pub const HEADER_LINES: usize = 1000;
/// The rows, and the cells in all, by which a table's form is judged.
pub const SAMPLE_ROWS: usize = 1000;
const SAMPLE_CELLS: usize = 1 << 20;
/// How many lines are tried against the rows below them before the first of them is settled for.
const ATTEMPTS: usize = 12;

pub struct SampleRow {
    pub line: u64,
    pub cells: Vec<Range<usize>>,
}

pub struct Header {
    pub syntax: Syntax,
    /// Unquoted; one for each cell of a row.
    pub names: Vec<Vec<u8>>,
    /// The offset and the line number at which the rows start.
    pub body: (usize, u64),
    /// The other lines before the rows.
    pub skipped: Skipped,
    pub sample: Vec<SampleRow>,
    /// How many names the line itself holds.
    typed_names: usize,
    /// How many sampled rows have a cell for each name, and a number in some cell.
    fitting_rows: usize,
    /// Whether the rows below bear out this reading of the line.
    is_borne_out: bool,
    /// Whether the next row has a number under a wanted name, though most rows may be those of a second table.
    starts_table: bool,
}

/// The first line that holds all `wanted` names; with none wanted, the first that is no comment. If no line
/// holds them, this is the likeliest header, so that the caller can list its names.
pub fn find(head: &[u8], wanted: &[String], hints: &TextHints, is_sheet: bool) -> Result<Header> {
    let syntax =
        Syntax { separator: Separator::Comma, quotes: hints.quotes.unwrap_or(Quotes::Auto), is_sheet };
    let separators = hints.separator.as_ref().map_or(Separator::value_variants(), std::slice::from_ref);
    let wanted: Vec<String> = wanted.iter().map(|name| folded(name)).collect();
    let readings = |place: (usize, u64), wanted: &[String]| -> Result<Vec<Header>> {
        let mut readings = Vec::new();
        for &separator in separators {
            match Header::read(head, place, Syntax { separator, ..syntax }, wanted) {
                Ok(reading) => readings.extend(reading),
                Err(Malformed::OpenQuote | Malformed::StrayQuote) => {}
                Err(error) => bail!("line {}: {error}", place.1),
            }
        }
        Ok(readings)
    };
    let best_reading = |place, wanted: &[String]| -> Result<Option<Header>> {
        Ok(readings(place, wanted)?.into_iter().min_by_key(|header| Reverse(header.merit())))
    };
    let is_remark = |(start, _): &(usize, u64)| is_remark(&head[*start..]);
    let places = candidates(head, syntax);

    if hints.no_header {
        let Some(&place) = places.iter().find(|place| !is_remark(place)) else {
            bail!("the file has no rows")
        };
        let best = readings(place, &[])?.into_iter().min_by_key(|header| Reverse(header.merit_as_row()));
        return Ok(best
            .with_context(|| format!("line {}: {}", place.1, Malformed::OpenQuote))?
            .numbered(head, place));
    }

    let (mut holders, mut attempts) = (Vec::new(), 0);
    for &place in places.iter().filter(|place| !(wanted.is_empty() && is_remark(place))) {
        match best_reading(place, &wanted)? {
            Some(header) if header.is_borne_out || header.starts_table || wanted.is_empty() => {
                return Ok(header);
            }
            Some(header) => holders.push((is_remark(&place), header)),
            None => continue,
        }
        attempts += usize::from(!is_remark(&place));
        if attempts == ATTEMPTS || holders.len() == 4 * ATTEMPTS {
            break;
        }
    }
    // A title or a comment can hold the names as words.
    let doubts =
        |(is_remark, header): &(bool, Header)| (header.syntax.separator == Separator::Space, *is_remark);
    if let Some((_, header)) = holders.into_iter().min_by_key(doubts) {
        return Ok(header);
    }

    let remarks = places.iter().take_while(|place| is_remark(place)).count();
    let mut guesses = Vec::new();
    for &place in places.iter().skip(remarks.saturating_sub(1)).take(ATTEMPTS) {
        guesses.extend(best_reading(place, &[])?);
    }
    let words = |header: &Header| header.names.iter().filter(|name| parse_either(name).is_none()).count();
    match guesses.into_iter().min_by_key(|header| Reverse((header.is_borne_out, words(header)))) {
        Some(header) if !wanted.is_empty() => Ok(header),
        _ if head.trim_ascii().is_empty() => bail!("the file is empty: it has no header and no rows"),
        _ => bail!("there is no header in the first {HEADER_LINES} lines"),
    }
}

fn is_remark(line: &[u8]) -> bool {
    ["#", "\"#", "sep="].iter().any(|mark| line.trim_ascii_start().starts_with(mark.as_bytes()))
}

/// The lines that could be the header. Of a long run of comments, only those near its ends could.
fn candidates(head: &[u8], syntax: Syntax) -> Vec<(usize, u64)> {
    let (mut places, mut run, mut others) = (Vec::new(), 0, 0);
    for place in lines(head, syntax) {
        (run, others) = if is_remark(&head[place.0..]) { (run + 1, others) } else { (0, others + 1) };
        if others > HEADER_LINES {
            break;
        }
        if run > 2 * ATTEMPTS {
            places.remove(places.len() - ATTEMPTS);
        }
        places.push(place);
    }
    places
}

/// The offset and number of each line that has more than separators in it.
fn lines(head: &[u8], syntax: Syntax) -> impl Iterator<Item = (usize, u64)> {
    let end_of =
        |start: usize| memchr2(b'\n', b'\r', &head[start..]).map_or(head.len(), |found| start + found);
    let next = move |start: usize| match syntax.is_sheet {
        true => split::record(head, start, syntax, &mut Vec::new()).ok().map(|record| record.next),
        false => Some(split::after_line_end(head, end_of(start))),
    };
    std::iter::successors(Some(0), move |&start| next(start).filter(|&next| next < head.len()))
        .zip(1..)
        .filter(move |&(start, _)| head[start..end_of(start)].iter().any(|byte| !b",;| \t\"".contains(byte)))
}

impl Header {
    /// `None` if the line, split so, lacks one of the `wanted` names.
    fn read(
        head: &[u8],
        (start, line): (usize, u64),
        syntax: Syntax,
        wanted: &[String],
    ) -> Result<Option<Self>, Malformed> {
        let mut cells = Vec::new();
        let record = split::record(head, start, syntax, &mut cells)?;
        let is_marked = bare(&head[cells[0].clone()]).starts_with(b"#");
        // NumPy writes its header as "# a b".
        let mark = usize::from(
            syntax.separator == Separator::Space && cells.len() > 1 && &head[cells[0].clone()] == b"#",
        );
        let text = |cell: &[u8]| if syntax.has_quotes() { unquoted(cell).into() } else { cell.to_vec() };
        let names: Vec<Vec<u8>> = cells[mark..].iter().map(|cell| text(&head[cell.clone()])).collect();
        let held: HashSet<String> = names.iter().map(|name| folded(&String::from_utf8_lossy(name))).collect();
        let is_held = |name: &String| held.contains(name) || held.iter().any(|found| matches(name, found));
        if !wanted.iter().all(is_held) {
            return Ok(None);
        }

        let mut header = Self {
            syntax,
            typed_names: names.len(),
            names,
            body: (record.next, line + record.lines),
            skipped: Skipped { above_header: line - 1, ..Skipped::default() },
            sample: Vec::new(),
            fitting_rows: 0,
            is_borne_out: false,
            starts_table: false,
        };
        header.take_sample(head);
        header.match_width(head);
        let is_number = |cell: &[u8]| parse_either(cell).is_some() || is_grouped_number(cell);
        let fits = |row: &&SampleRow| {
            row.cells.len() == header.names.len()
                && row.cells.iter().any(|cell| is_number(&head[cell.clone()]))
        };
        let fitting_rows = header.sample.iter().filter(fits).count();
        // A comment that stands above the true header is followed by a row that does not fit.
        let is_above_header = is_marked && header.sample.first().filter(fits).is_none();
        header.is_borne_out = 2 * fitting_rows > header.sample.len() && !is_above_header;
        let has_wanted_number = |row: &SampleRow| {
            let is_wanted = |name: &[u8]| wanted.contains(&folded(&String::from_utf8_lossy(name)));
            let mut cells = header.names.iter().zip(&row.cells);
            cells.any(|(name, cell)| {
                is_wanted(name) && parse_either(&head[cell.clone()]).is_some_and(|x| !x.is_nan())
            })
        };
        header.starts_table = !is_marked && header.sample.first().filter(fits).is_some_and(has_wanted_number);
        header.fitting_rows = fitting_rows;
        Ok(Some(header))
    }

    fn merit(&self) -> impl Ord + use<> {
        let is_delimited = self.typed_names > 1 && self.syntax.separator != Separator::Space;
        (self.is_borne_out, self.starts_table, is_delimited, self.typed_names, self.fitting_rows)
    }

    /// This reading of a line that is a row, with the columns named by their positions.
    fn numbered(mut self, head: &[u8], place: (usize, u64)) -> Self {
        self.names = (0..self.typed_names).map(|index| index.to_string().into()).collect();
        (self.body, self.skipped.second_header) = (place, 0);
        self.sample.clear();
        self.take_sample(head);
        self
    }

    /// For a file with no header: a wrong separator leaves words, or rows of several widths.
    fn merit_as_row(&self) -> impl Ord + use<> {
        let is_even = 2 * self.sample.iter().filter(|row| row.cells.len() == self.typed_names).count()
            >= self.sample.len();
        let words = self.names.iter().filter(|cell| parse_either(cell).is_none()).count();
        (is_even, words < self.names.len(), self.typed_names > 1, Reverse(words))
    }

    fn take_sample(&mut self, head: &[u8]) {
        let (mut at, mut line) = self.body;
        let (mut cells, mut taken) = (Vec::new(), 0);
        while at < head.len() && self.sample.len() < SAMPLE_ROWS && taken < SAMPLE_CELLS {
            let Ok(record) = split::record(head, at, self.syntax, &mut cells) else { break };
            let is_remark = may_be_comment(head, &cells, &record) && cells.len() != self.names.len();
            if self.ends_header(head, &cells) {
                self.sample.clear();
                self.skipped.second_header += line + record.lines - self.body.1;
                self.body = (record.next, line + record.lines);
            } else if !is_blank(head, &cells) && !is_remark {
                self.sample.push(SampleRow { line, cells: cells.clone() });
            }
            taken += cells.len();
            (at, line) = (record.next, line + record.lines);
        }
    }

    /// Whether this is the rule of dashes that archives draw under the names, or under their row of units.
    /// One cell of dashes may be a row's name.
    fn ends_header(&self, head: &[u8], cells: &[Range<usize>]) -> bool {
        let is_units = |row: &SampleRow| {
            row.cells.iter().all(|cell| parse_either(&head[cell.clone()]).is_none_or(f64::is_nan))
        };
        let rules = cells.iter().filter(|&cell| bare(&head[cell.clone()]).len() >= 3).count();
        self.sample.len() <= 1
            && self.sample.iter().all(is_units)
            && cells.iter().all(|cell| bare(&head[cell.clone()]).iter().all(|&byte| byte == b'-'))
            && rules >= cells.len().min(2)
    }

    /// Allows for R's row names, and for a separator that ends only the header or only the rows.
    fn match_width(&mut self, head: &[u8]) {
        let Some(width) = self.sample.first().map(|row| row.cells.len()) else { return };
        let rows: Vec<Vec<&[u8]>> = (self.sample.iter().filter(|row| row.cells.len() == width))
            .map(|row| row.cells.iter().map(|cell| &head[cell.clone()]).collect())
            .collect();
        if 2 * rows.len() <= self.sample.len() {
            return;
        }
        if width < self.names.len() && self.names[width..].iter().all(|name| name.trim_ascii().is_empty()) {
            self.names.truncate(width);
        } else if width == self.names.len() + 1 {
            let has_row_names = rows.iter().map(|row| row[0]).collect::<HashSet<_>>().len() == rows.len();
            let split_rows =
                rows.iter().filter(|row| row.windows(2).any(|pair| is_split_number(pair[0], pair[1])));
            let could_be_split_number =
                self.syntax.separator == Separator::Comma && 2 * split_rows.count() >= rows.len();
            let has_other_separator = self.names.iter().flatten().any(|byte| b";\t|".contains(byte));
            if rows.iter().all(|row| row[width - 1].trim_ascii().is_empty()) {
                self.names.push(Vec::new());
            } else if has_row_names && !could_be_split_number && !has_other_separator {
                self.names.insert(0, Vec::new());
            }
        }
    }
}

/// Whether two cells could be `12,5`, `1,234.5` or `1.234,5`, cut at the comma.
fn is_split_number(left: &[u8], right: &[u8]) -> bool {
    let is_whole = |part: &[u8]| !part.contains(&b'.') && fast_float2::parse::<f64, _>(part).is_ok();
    (is_whole(left)
        || is_grouped_number(left) && left.iter().rev().nth(3).is_some_and(|byte| !byte.is_ascii_digit()))
        && right.first().is_some_and(u8::is_ascii_digit)
        && (is_whole(right) || right.get(3) == Some(&b'.'))
}
