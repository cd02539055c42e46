//! Writing a table: blocks are encoded side by side, then written in order.

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use flate2::Compression;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use rayon::prelude::*;
use tweedie::ndarray::{ArrayView1, s};

use super::chunk::{Block, Chunk};
use super::text::{Decimal, Separator, TextStyle};
use super::{Layout, batch, npy};
use crate::cli::files::destination::Destination;

/// On digits, the usual level 6 takes twice as long for a file a few percent smaller.
const GZIP_LEVEL: u32 = 2;

/// One block of output.
#[derive(Default)]
pub struct Encoded {
    rows: usize,
    bytes: Vec<u8>,
    batch: Option<RecordBatch>,
}

pub enum Encoder {
    Text { style: TextStyle, is_compressed: bool },
    Parquet(SchemaRef),
    Npy,
}

pub enum Sink {
    /// The header waits for the first rows, so that a refused input prints nothing.
    Text {
        destination: Destination,
        header: Vec<u8>,
    },
    Parquet(Box<ArrowWriter<Destination>>),
    Npy {
        destination: Destination,
        rows: u64,
        width: usize,
    },
}

pub fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// Starts a table of the input's columns and then `results`, in the format that the path's extension names.
pub fn create(path: Option<&Path>, input: &Layout, results: &[String]) -> Result<(Encoder, Sink)> {
    let mut destination = Destination::create(path)?;
    if path.is_some_and(is_npy) {
        // A pipe is refused now, and not when the header is to be rewritten.
        destination.rewind()?;
        destination.write_all(&npy::header(0, results.len()))?;
        return Ok((Encoder::Npy, Sink::Npy { destination, rows: 0, width: results.len() }));
    }
    let name = path.map(|path| path.to_string_lossy().to_lowercase()).unwrap_or_default();
    if name.ends_with(".parquet") {
        let schema = input.schema.as_deref().cloned().unwrap_or_else(|| batch::schema_of_text(input));
        let added = results.iter().map(|name| Arc::new(Field::new(name, DataType::Float64, true)));
        // The writer lists categories as it meets them, so their order must not claim to mean anything.
        let kept =
            schema.fields().iter().map(|field| Arc::new(Field::clone(field).with_dict_is_ordered(false)));
        let fields: Vec<_> = kept.chain(added).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata));
        let writer = super::parquet::writer(destination, schema.clone())?;
        return Ok((Encoder::Parquet(schema), Sink::Parquet(Box::new(writer))));
    }

    let plain_name = name.strip_suffix(".gz").or(name.strip_suffix(".bgz")).unwrap_or(&name);
    let (is_compressed, is_csv) = (plain_name != name, plain_name.ends_with(".csv"));
    let style = match &input.dialect {
        _ if plain_name.ends_with(".tsv") => TextStyle { separator: Separator::Tab, decimal: Decimal::Point },
        Some(dialect) if !is_csv || dialect.separator == Separator::Semicolon => {
            TextStyle { separator: dialect.separator, decimal: dialect.decimal }
        }
        _ => TextStyle { separator: Separator::Comma, decimal: Decimal::Point },
    };
    // Excel reads a .csv as UTF-8 only if it has the mark.
    let has_mark = is_csv && input.dialect.is_some_and(|dialect| dialect.has_byte_order_mark);
    let mut header = Vec::from(if has_mark { "\u{feff}" } else { "" });
    let names =
        input.columns.iter().map(|column| &column.typed[..]).chain(results.iter().map(String::as_bytes));
    style.header(names, &mut header);
    if is_compressed {
        compress(&mut header)?;
    }
    Ok((Encoder::Text { style, is_compressed }, Sink::Text { destination, header }))
}

/// Makes the bytes one gzip member. A gzip file may be any number of them, end to end.
fn compress(bytes: &mut Vec<u8>) -> Result<()> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(bytes.len() / 2), Compression::new(GZIP_LEVEL));
    encoder.write_all(bytes)?;
    bytes.clear();
    bytes.extend_from_slice(&encoder.finish()?);
    Ok(())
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
        out.bytes.clear();
        let dialect = || layout.dialect.as_ref().expect("a block that is no batch is text");
        match self {
            Self::Text { style, is_compressed } => {
                match &block.batch {
                    Some(found) => batch::to_text(found, *style, results, &mut out.bytes)?,
                    None => {
                        style.rows(&block.text, dialect(), &layout.picks.numbers, results, &mut out.bytes)
                    }
                }
                if *is_compressed {
                    compress(&mut out.bytes)?;
                }
            }
            Self::Parquet(schema) => {
                let mut columns = match &block.batch {
                    Some(found) => found.columns().to_vec(),
                    None => batch::from_text(&block.text, &block.parsed, lines, layout, dialect())?,
                };
                columns.extend(results.iter().map(|column| batch::number_array(column.iter())));
                out.batch = Some(RecordBatch::try_new(schema.clone(), columns)?);
            }
            Self::Npy => {
                for row in 0..out.rows {
                    results.iter().for_each(|column| out.bytes.extend_from_slice(&column[row].to_le_bytes()));
                }
            }
        }
        Ok(())
    }
}

impl Sink {
    /// Writes the blocks and leaves them empty.
    pub fn write(&mut self, blocks: &mut [Encoded]) -> Result<()> {
        for block in blocks.iter_mut().filter(|block| block.rows > 0) {
            match self {
                Self::Text { destination, header } => {
                    destination.write_all(&std::mem::take(header))?;
                    destination.write_all(&block.bytes)?;
                }
                Self::Parquet(writer) => {
                    block.batch.take().iter().try_for_each(|batch| writer.write(batch))?
                }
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
            Self::Text { mut destination, header } => {
                destination.write_all(&header)?;
                Ok(destination)
            }
            Self::Parquet(writer) => Ok(writer.into_inner()?),
            Self::Npy { mut destination, rows, width } => {
                destination.rewind()?;
                destination.write_all(&npy::header(rows, width))?;
                Ok(destination)
            }
        }
    }
}
