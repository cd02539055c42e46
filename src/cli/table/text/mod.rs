//! Delimited text.

mod blocks;
mod header;
mod number;
mod parse;
mod split;
mod write;

use std::io::{self, Cursor, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use memchr::{memchr2_iter, memrchr2};

pub use self::blocks::BlockReader;
use self::header::{HEADER_LINES, Header, SAMPLE_ROWS};
pub use self::number::{Decimal, parse_either};
use self::number::{Sighting, is_grouped_number};
pub use self::parse::TextBlock;
pub use self::split::Separator;
pub use self::write::TextStyle;
use super::source::{Bytes, Source, peek, read_failure};
use super::{Column, MAX_LINE_BYTES};
use crate::cli::messages::quoting::shown;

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
}

/// How the rows of one file are written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: Separator,
    pub decimal: Decimal,
    pub has_byte_order_mark: bool,
    /// Cells in a row.
    width: usize,
}

pub struct TextFile {
    head: Vec<u8>,
    header: Header,
    decimal: Option<Decimal>,
    has_byte_order_mark: bool,
    /// What follows `head`, until the first pass takes it.
    rest: Option<Bytes>,
}

impl TextFile {
    pub fn open(
        source: &mut Source,
        wanted: &[String],
        hints: TextHints,
        progress: &ProgressBar,
    ) -> Result<Self> {
        const STEP: u64 = 1 << 18;
        let (mut rest, has_byte_order_mark) = decoded(source, progress)?;
        let (mut head, mut line_ends) = (Vec::new(), 0);
        let whole_lines = loop {
            let start = head.len();
            if rest.by_ref().take(STEP).read_to_end(&mut head).map_err(read_failure)? == 0 {
                break head.len();
            }
            line_ends += memchr2_iter(b'\n', b'\r', &head[start..]).count();
            // A line may end with two of those bytes.
            if line_ends > 2 * (HEADER_LINES + SAMPLE_ROWS) || head.len() > MAX_LINE_BYTES {
                if head.len() - start < STEP as usize {
                    break head.len();
                }
                match memrchr2(b'\n', b'\r', &head[..head.len() - 1]) {
                    Some(last) => break last + 1 + usize::from(head[last..].starts_with(b"\r\n")),
                    None => bail!("line 1: {}", blocks::too_long()),
                }
            }
        };
        if head.iter().take(16).any(|&byte| byte == 0) {
            bail!("this is not delimited text, Parquet or .npy; if it is text, save it as UTF-8");
        }
        let header = header::find(&head[..whole_lines], wanted, hints.separator)?;
        Ok(Self { head, header, decimal: hints.decimal, has_byte_order_mark, rest: Some(rest) })
    }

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
            Column { name, typed: typed.clone(), is_numeric: numbers > words }
        };
        self.header.names.iter().enumerate().map(column).collect()
    }

    /// The line and the cell of each sampled row.
    fn sampled(&self, column: usize) -> impl Iterator<Item = (u64, &[u8])> {
        let rows = self.header.sample.iter().filter(|row| row.cells.len() == self.header.names.len());
        rows.map(move |row| (row.line, &self.head[row.cells[column].clone()]))
    }

    pub fn dialect(&self, numbers: &[usize]) -> Result<Dialect> {
        Ok(Dialect {
            separator: self.header.separator,
            decimal: self.decimal.map_or_else(|| self.detect_decimal(numbers), Ok)?,
            has_byte_order_mark: self.has_byte_order_mark,
            width: self.header.names.len(),
        })
    }

    fn detect_decimal(&self, numbers: &[usize]) -> Result<Decimal> {
        let first = |columns: &[usize], mark: Decimal, sighting: Sighting| {
            let mut cells =
                columns.iter().flat_map(|&column| self.sampled(column).map(move |cell| (column, cell)));
            cells.find(|(_, (_, cell))| mark.sighting(cell).as_ref() == Some(&sighting))
        };
        // Semicolons come from places where either mark is likely, so there every column is asked. Elsewhere
        // "1,2" in another column is more likely a list.
        let is_european = self.header.separator == Separator::Semicolon;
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
            shown(&String::from_utf8_lossy(split::bare(cell)))
        )
    }

    pub fn first_line(&self) -> u64 {
        self.header.body.1
    }

    pub fn blocks(
        &mut self,
        source: &mut Source,
        rows: usize,
        progress: &ProgressBar,
    ) -> Result<BlockReader> {
        let (body, _) = self.header.body;
        let bytes: Bytes = match self.rest.take() {
            Some(rest) => Box::new(Cursor::new(self.head[body..].to_vec()).chain(rest)),
            None => {
                let (mut bytes, _) = decoded(source, progress)?;
                io::copy(&mut bytes.by_ref().take(body as u64), &mut io::sink()).map_err(read_failure)?;
                bytes
            }
        };
        Ok(BlockReader::new(bytes, self.header.separator, self.header.names.len(), rows))
    }
}

/// UTF-16 as UTF-8, and all else as it is; and whether there was a byte-order mark, which is dropped.
fn decoded(source: &mut Source, progress: &ProgressBar) -> Result<(Bytes, bool)> {
    let (start, bytes) = peek(source.bytes(progress)?).map_err(read_failure)?;
    let has_mark = matches!(start[..], [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    Ok((Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)), has_mark))
}
