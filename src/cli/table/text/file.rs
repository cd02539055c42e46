//! One file of text: its first part, from which its form is judged, and then its blocks.

use std::io::{self, Cursor, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2_iter, memrchr2};

use super::blocks::{BlockReader, too_long};
use super::dialect::{Dialect, TextHints};
use super::header::{self, HEADER_LINES, Header, SAMPLE_ROWS};
use super::ipac;
use super::number::{Decimal, Sighting, is_grouped_number, parse_either};
use super::quotes::{Quotes, bare};
use super::split::Separator;
use crate::cli::messages::quoting::shown;
use crate::cli::table::columns::{Column, is_masked};
use crate::cli::table::foreign;
use crate::cli::table::limits::MAX_LINE_BYTES;
use crate::cli::table::skipped::Skipped;
use crate::cli::table::source::{Bytes, Source, peek, read_failure};

pub struct TextFile {
    dialect: Dialect,
    /// Where the rows start.
    offset: u64,
    pub first_line: u64,
    /// The lines before that, but for the header.
    pub skipped: Skipped,
    /// All of a pipe, which cannot be opened again.
    unread: Option<Bytes>,
}

/// The header and the first rows.
pub struct Head {
    bytes: Vec<u8>,
    header: Header,
    given_decimal: Option<Decimal>,
    pub dialect: Dialect,
}

impl TextFile {
    pub fn open(source: &mut Source, wanted: &[String], hints: &TextHints) -> Result<(Self, Head)> {
        let (mut hints, is_sheet) = (hints.clone(), source.sheet.is_some());
        let Decoded { bytes: mut rest, has_byte_order_mark, is_ipac } = decoded(source)?;
        if is_sheet {
            (hints.separator, hints.quotes) = (Some(Separator::Comma), Some(Quotes::Strict));
        } else if is_ipac {
            (hints.separator, hints.quotes) = (Some(Separator::Tab), Some(Quotes::Off));
        }
        let (bytes, whole_lines) = read_head(&mut rest, is_sheet)?;
        let header = header::find(&bytes[..whole_lines], wanted, &hints, is_sheet)?;
        let dialect = Dialect {
            syntax: header.syntax,
            decimal: Decimal::Point,
            has_byte_order_mark,
            width: header.names.len(),
        };
        let unread =
            source.length().is_none().then(|| Box::new(Cursor::new(bytes.clone()).chain(rest)) as Bytes);
        let (offset, first_line) = (header.body.0 as u64, header.body.1);
        let file = Self { dialect, offset, first_line, skipped: header.skipped, unread };
        Ok((file, Head { bytes, header, given_decimal: hints.decimal, dialect }))
    }

    pub fn blocks(&mut self, source: &mut Source, rows: usize) -> Result<BlockReader> {
        let mut bytes = self.unread.take().map_or_else(|| decoded(source).map(|found| found.bytes), Ok)?;
        io::copy(&mut bytes.by_ref().take(self.offset), &mut io::sink()).map_err(read_failure)?;
        Ok(BlockReader::new(bytes, self.dialect.syntax, self.dialect.width, rows))
    }
}

/// Enough to hold the header and a sample of rows, and the length of the whole lines in that.
fn read_head(bytes: &mut Bytes, is_sheet: bool) -> Result<(Vec<u8>, usize)> {
    const STEP: usize = 1 << 18;
    let (mut head, mut lines) = (Vec::new(), 0);
    loop {
        let start = head.len();
        let count = bytes.by_ref().take(STEP as u64).read_to_end(&mut head).map_err(read_failure)?;
        if start == 0 && !is_sheet {
            foreign::refuse(&head)?;
        }
        if count < STEP {
            let length = head.len();
            return Ok((head, length));
        }
        let starts_line =
            |&end: &usize| head.get(start + end + 1).is_some_and(|byte| !b"#\r\n".contains(byte));
        lines += memchr2_iter(b'\n', b'\r', &head[start..]).filter(starts_line).count();
        if lines > HEADER_LINES + SAMPLE_ROWS || head.len() > MAX_LINE_BYTES {
            let Some(last) = memrchr2(b'\n', b'\r', &head[..head.len() - 1]) else {
                bail!("line 1: {}", too_long())
            };
            let length = last + 1 + usize::from(head[last..].starts_with(b"\r\n"));
            return Ok((head, length));
        }
    }
}

impl Head {
    pub fn columns(&self) -> Vec<Column> {
        let column = |(index, typed): (usize, &Vec<u8>)| {
            let (mut numbers, mut words) = (0, 0);
            for (_, cell) in self.sampled(index) {
                match parse_either(cell) {
                    Some(number) => numbers += usize::from(!number.is_nan()),
                    None if is_grouped_number(cell) => numbers += 1,
                    None => words += 1,
                }
            }
            let name = String::from_utf8_lossy(typed).trim().to_owned();
            let is_boolean = words > 0 && self.sampled(index).all(|(_, cell)| is_masked(bare(cell)).is_ok());
            Column {
                typed: typed.clone(),
                is_boolean,
                is_blank: numbers + words == 0,
                ..Column::new(&name, numbers > words)
            }
        };
        self.header.names.iter().enumerate().map(column).collect()
    }

    /// The line and the cell of each sampled row.
    fn sampled(&self, column: usize) -> impl Iterator<Item = (u64, &[u8])> {
        let rows = self.header.sample.iter().filter(|row| row.cells.len() == self.header.names.len());
        rows.map(move |row| (row.line, &self.bytes[row.cells[column].clone()]))
    }

    /// The mark of the columns that hold `numbers`.
    pub fn decimal(&self, numbers: &[usize]) -> Result<Decimal> {
        self.given_decimal.map_or_else(|| self.detect_decimal(numbers), Ok)
    }

    fn detect_decimal(&self, numbers: &[usize]) -> Result<Decimal> {
        let first = |columns: &[usize], mark: Decimal, sighting: Sighting| {
            let mut cells =
                columns.iter().flat_map(|&column| self.sampled(column).map(move |cell| (column, cell)));
            cells.find(|(_, (_, cell))| mark.sighting(cell).as_ref() == Some(&sighting))
        };
        // Semicolons come from places where either mark is likely, so there every column is asked. Elsewhere
        // "1,2" in another column is more likely a list.
        let is_european = self.header.syntax.separator == Separator::Semicolon;
        let others: Vec<usize> = (0..self.header.names.len()).filter(|_| is_european).collect();
        for columns in [numbers, &others] {
            let seen = |mark| first(columns, mark, Sighting::Decimal).map(|(_, (line, _))| (line, mark));
            let sightings = [Decimal::Point, Decimal::Comma].into_iter().filter_map(seen);
            if let Some((_, mark)) = sightings.min_by_key(|(line, _)| *line) {
                return Ok(mark);
            }
        }
        let doubtful = first(numbers, Decimal::Comma, Sighting::MaybeThousands)
            .or_else(|| first(numbers, Decimal::Point, Sighting::MaybeThousands).filter(|_| is_european));
        let Some((column, (line, cell))) = doubtful else { return Ok(Decimal::Point) };
        bail!(
            "line {line}, column {}: {} is ambiguous, as its mark could be for decimals or for thousands; \
             give --decimal comma or --decimal point, or save the file without thousands separators",
            shown(String::from_utf8_lossy(&self.header.names[column]).trim()),
            shown(&String::from_utf8_lossy(bare(cell)))
        )
    }
}

struct Decoded {
    /// UTF-16 as UTF-8, an IPAC table with tabs, and all else as it is, but for a byte-order mark.
    bytes: Bytes,
    has_byte_order_mark: bool,
    is_ipac: bool,
}

fn decoded(source: &mut Source) -> Result<Decoded> {
    let (start, bytes) = peek(source.bytes()?).map_err(read_failure)?;
    let has_byte_order_mark =
        matches!(start[..], [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let bytes = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    let (bytes, is_ipac) = match source.sheet {
        Some(_) => (bytes as Bytes, false),
        None => ipac::with_tabs(bytes).map_err(read_failure)?,
    };
    Ok(Decoded { bytes, has_byte_order_mark, is_ipac })
}
