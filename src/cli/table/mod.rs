//! Tables on disk, in any format and of any size. Nothing here knows what the numbers mean.

mod batch;
mod chunk;
mod labels;
pub mod names;
mod npy;
mod number_writer;
mod parquet;
mod parsed;
mod scan;
mod source;
mod text;
mod write;

use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use indicatif::ProgressBar;

pub use self::chunk::Chunk;
use self::npy::NpyFile;
pub use self::number_writer::NumberWriter;
use self::parquet::ParquetFile;
use self::source::{Kind, Source};
use self::text::{Dialect, TextFile};
pub use self::text::{TextHints, parse_either};
pub use self::write::{Encoder, Sink, create, is_npy};
use crate::cli::files::destination::file_path;
use crate::cli::messages::quoting::shown;

const MAX_COLUMNS: usize = 100_000;
const MAX_LINE_BYTES: usize = 16 << 20;
/// The most rows that one thread parses or formats at a time.
const BLOCK_ROWS: usize = 4096;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// How often the input will be read. A pipe that is read twice is first copied to disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    One,
    Two,
}

pub struct Column {
    pub name: String,
    /// The name's bytes in the file.
    typed: Vec<u8>,
    /// By its type or, in text, by most of its first cells.
    pub is_numeric: bool,
}

/// The columns to read, by position.
#[derive(Default)]
pub struct Picks {
    pub numbers: Vec<usize>,
    /// The one of `numbers`, by its place there, that is read as its log₁₀, which keeps it from underflow.
    pub logarithm: Option<usize>,
    pub labels: Vec<usize>,
}

impl Picks {
    fn contains(&self, column: usize) -> bool {
        self.numbers.contains(&column) || self.labels.contains(&column)
    }

    /// For each of a table's columns, the place among `numbers` that holds it as it was written.
    fn slots(&self, columns: usize) -> Vec<Option<usize>> {
        let mut slots = vec![None; columns];
        for (slot, &column) in
            self.numbers.iter().enumerate().filter(|(slot, _)| self.logarithm != Some(*slot))
        {
            slots[column] = Some(slot);
        }
        slots
    }

    fn sorted(&self) -> Vec<usize> {
        let mut columns: Vec<usize> = [&self.numbers[..], &self.labels].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

/// What all of a table's blocks share.
#[derive(Default)]
pub struct Layout {
    /// The input, as messages name it.
    pub name: String,
    pub columns: Vec<Column>,
    pub picks: Picks,
    /// Of text, once the columns are picked.
    dialect: Option<Dialect>,
    /// Of the other formats.
    schema: Option<SchemaRef>,
}

impl Layout {
    /// Such as "line 7". Text has lines and the other formats have rows; both count from 1.
    pub fn line(&self, line: u64) -> String {
        format!("{} {line}", if self.schema.is_some() { "row" } else { "line" })
    }

    /// The file, line and column, for a message.
    pub fn place(&self, line: u64, column: Option<usize>) -> String {
        let column = column.map(|column| format!(", column {}", shown(&self.columns[column].name)));
        format!("{}: {}{}", self.name, self.line(line), column.unwrap_or_default())
    }
}

enum Format {
    Text(Box<TextFile>),
    Parquet(ParquetFile),
    Npy(NpyFile),
}

pub struct Table {
    pub layout: Layout,
    pub progress: ProgressBar,
    source: Source,
    format: Format,
    /// As counted by the first pass.
    rows: Option<u64>,
}

impl Table {
    /// `wanted` are the names that a text file's header must hold.
    pub fn open(
        path: &Path,
        wanted: &[String],
        hints: TextHints,
        passes: Passes,
        progress: ProgressBar,
    ) -> Result<Self> {
        let name = file_path(Some(path)).map_or("standard input".into(), |path| path.display().to_string());
        let open = || -> Result<_> {
            let mut source = Source::open(path, passes, &progress)?;
            let format = match source.kind {
                Kind::Parquet => Format::Parquet(ParquetFile::open(&source.file()?)?),
                Kind::Npy => Format::Npy(NpyFile::open(&source.file()?)?),
                Kind::Text | Kind::Gzip | Kind::Bgzip => {
                    Format::Text(Box::new(TextFile::open(&mut source, wanted, hints, &progress)?))
                }
            };
            Ok((source, format))
        };
        let (source, format) = open().context(name.clone())?;
        let typed = |schema: &SchemaRef| (batch::columns(schema), Some(schema.clone()));
        let (columns, schema) = match &format {
            Format::Text(text) => (text.columns(), None),
            Format::Parquet(parquet) => typed(parquet.schema()),
            Format::Npy(npy) => typed(&npy.schema),
        };
        let layout = Layout { name, columns, schema, ..Layout::default() };
        Ok(Self { layout, progress, source, format, rows: None })
    }

    /// Whether this is a bare array, whose columns have numbers and no names.
    pub fn is_array(&self) -> bool {
        matches!(self.format, Format::Npy(_))
    }

    pub fn is_text(&self) -> bool {
        matches!(self.format, Format::Text(_))
    }

    /// Chooses the columns that the passes will read.
    pub fn pick(&mut self, picks: Picks) -> Result<()> {
        if let Format::Text(text) = &self.format {
            self.layout.dialect = Some(text.dialect(&picks.numbers).context(self.layout.name.clone())?);
        }
        self.layout.picks = picks;
        Ok(())
    }
}
