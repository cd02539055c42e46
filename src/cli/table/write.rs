//! Writing a table: blocks are encoded side by side, then written in order.

use std::io::{Seek, Write};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use tweedie::ndarray::{ArrayView1, s};

use super::chunk::{Block, Chunk};
use super::compression::Compression;
use super::layout::Layout;
use super::npy;
use super::output_name::Named;
use super::parquet::cells::Cells;
use super::parquet::write::ParquetWriter;
use super::text::number::Decimal;
use super::text::split::Separator;
use super::text::write::TextStyle;
use crate::cli::files::destination::Destination;

/// One block of output.
#[derive(Default)]
pub struct Encoded {
    rows: usize,
    bytes: Vec<u8>,
    /// For Parquet: the input's cells, and the results' columns end to end.
    cells: Cells,
    results: Vec<f64>,
}

pub enum Encoder {
    Text(TextStyle, Compression),
    /// With the slots of the input's picks.
    Parquet(Vec<Option<usize>>),
    Npy,
}

pub enum Sink {
    /// The header waits for the first rows, so that a refused input prints nothing.
    Text {
        destination: Destination,
        header: Vec<u8>,
        end: &'static [u8],
    },
    Parquet(Box<ParquetWriter>),
    Npy {
        destination: Destination,
        rows: u64,
        width: usize,
    },
}

/// Starts a table of the input's columns and then `results`, in the format that the path's extension names.
pub fn create(
    path: Option<&Path>,
    input: &Layout,
    results: &[String],
    warnings: &mut Vec<String>,
) -> Result<(Encoder, Sink)> {
    let mut destination = Destination::create(path)?;
    let (separator, compression) = match Named::of(path.unwrap_or("-".as_ref())) {
        Named::Npy => {
            // A pipe is refused now, and not when the header is to be rewritten.
            destination.rewind()?;
            destination.write_all(&npy::header(0, results.len()))?;
            return Ok((Encoder::Npy, Sink::Npy { destination, rows: 0, width: results.len() }));
        }
        Named::Parquet => {
            let writer = ParquetWriter::create(destination, input, results, warnings)?;
            return Ok((
                Encoder::Parquet(input.picks.slots(input.columns.len())),
                Sink::Parquet(writer.into()),
            ));
        }
        Named::Text { separator, compression, foreign } => {
            warnings.extend(foreign.map(|extension| {
                format!(
                    "the output is delimited text, though its name says .{extension}; the formats are .csv and .tsv, \
                     either with .gz or .zst, .parquet and .npy"
                )
            }));
            (separator, compression)
        }
    };

    let (is_csv, dialect) = (separator == Some(Separator::Comma), input.dialect());
    let style = match dialect {
        // Where Excel writes semicolons, it also expects them.
        Some(dialect)
            if separator.is_none() || (is_csv && dialect.syntax.separator == Separator::Semicolon) =>
        {
            TextStyle { separator: dialect.syntax.separator, decimal: dialect.decimal }
        }
        _ => TextStyle { separator: separator.unwrap_or(Separator::Comma), decimal: Decimal::Point },
    };
    // Excel reads a .csv as UTF-8 only if it has the mark.
    let has_mark = is_csv && dialect.is_some_and(|dialect| dialect.has_byte_order_mark);
    let mut header = Vec::from(if has_mark { "\u{feff}" } else { "" });
    let names =
        input.columns.iter().map(|column| &column.typed[..]).chain(results.iter().map(String::as_bytes));
    style.header(names, dialect, &mut header);
    compression.apply(&mut header)?;
    Ok((Encoder::Text(style, compression), Sink::Text { destination, header, end: compression.end() }))
}

impl Encoder {
    /// `results` has one column for each result, over the rows of `chunk`, which are those of `blocks`.
    pub fn encode(
        &self,
        chunk: &Chunk,
        blocks: &[Block],
        results: &[ArrayView1<f64>],
        out: &mut Vec<Encoded>,
    ) -> Result<()> {
        out.resize_with(blocks.len(), Encoded::default);
        let ends = blocks.iter().scan(0, |end, block| {
            *end += block.rows();
            Some(*end)
        });
        let jobs: Vec<_> = blocks.iter().zip(ends).zip(out).collect();
        let outcomes = jobs.into_par_iter().with_max_len(1).map(|((block, end), out)| {
            let rows = end - block.rows()..end;
            let results: Vec<_> = results.iter().map(|column| column.slice(s![rows.clone()])).collect();
            self.encode_block(chunk.layout, block, &chunk.lines[rows], &results, out)
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn encode_block(
        &self,
        layout: &Layout,
        block: &Block,
        lines: &[u64],
        results: &[ArrayView1<f64>],
        out: &mut Encoded,
    ) -> Result<()> {
        out.rows = results.first().map_or(0, ArrayView1::len);
        match self {
            Self::Text(style, compression) => {
                out.bytes.clear();
                match (&block.batch, layout.dialect()) {
                    (Some(batch), _) => batch.to_text(&layout.columns, *style, results, &mut out.bytes)?,
                    (None, Some(dialect)) => {
                        style.rows(&block.text, dialect, &layout.picks.numbers, results, &mut out.bytes)
                    }
                    (None, None) => unreachable!("a block is a batch or text"),
                }
                compression.apply(&mut out.bytes)?;
            }
            Self::Parquet(slots) => {
                out.cells = Cells::of(block, lines, layout, slots)?;
                out.results.clear();
                results.iter().for_each(|column| out.results.extend(column.iter()));
            }
            Self::Npy => {
                out.bytes.resize(out.rows * results.len() * size_of::<f64>(), 0);
                for (at, column) in results.iter().enumerate() {
                    let rows = out.bytes.as_chunks_mut().0.chunks_exact_mut(results.len());
                    rows.enumerate().for_each(|(row, cells)| cells[at] = column[row].to_le_bytes());
                }
            }
        }
        Ok(())
    }
}

impl Sink {
    pub fn needs_all_columns(&self) -> bool {
        match self {
            Self::Text { .. } => true,
            Self::Parquet(writer) => !writer.is_copying(),
            Self::Npy { .. } => false,
        }
    }

    /// Writes the blocks and leaves them empty.
    pub fn write(&mut self, blocks: &mut [Encoded]) -> Result<()> {
        for block in blocks.iter_mut().filter(|block| block.rows > 0) {
            match self {
                Self::Text { destination, header, .. } => {
                    destination.write_all(&std::mem::take(header))?;
                    destination.write_all(&block.bytes)?;
                }
                Self::Parquet(writer) => writer.write(std::mem::take(&mut block.cells), &block.results)?,
                Self::Npy { destination, rows, .. } => {
                    destination.write_all(&block.bytes)?;
                    *rows += block.rows as u64;
                }
            }
            block.rows = 0;
        }
        Ok(())
    }

    /// Ends the table. It takes its place when the destination is committed.
    pub fn finish(self) -> Result<Destination> {
        match self {
            Self::Text { mut destination, header, end } => {
                destination.write_all(&[&header, end].concat())?;
                Ok(destination)
            }
            Self::Parquet(writer) => writer.finish(),
            Self::Npy { mut destination, rows, width } => {
                destination.rewind()?;
                destination.write_all(&npy::header(rows, width))?;
                Ok(destination)
            }
        }
    }
}
