//! Reading one Parquet file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, Int64Array, StringArray};
use arrow_schema::{DataType, Field};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ColumnOrder, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::writer::SerializedRowGroupWriter;

use parquet::schema::types::SchemaDescriptor;

use super::footer::Footer;
use super::schema;
use crate::cli::table::columns::Column;
use crate::cli::table::guard::guarded;
use crate::cli::table::source::Handle;
use crate::cli::table::typed::batch::{Batch, Batches};
use crate::cli::table::typed::print::Meaning;

const WHAT: &str = "the Parquet file";
/// About the most that a batch of wide rows may hold.
const BATCH_BYTES: i64 = 1 << 20;
/// The most bytes that a file is taken to hold between its last column or index and its footer.
const SLACK_BYTES: u64 = 16 << 20;

/// A column that the file does not store.
pub enum Implied {
    /// By a `key=value` folder.
    Key(Option<String>),
    /// By pandas' note of an index that counts in steps.
    Index { start: i64, step: i64 },
}

impl Implied {
    pub fn field(&self, name: &str) -> Field {
        Field::new(name, self.array(0..0).data_type().clone(), true)
    }

    pub fn array(&self, rows: Range<u64>) -> ArrayRef {
        match self {
            Self::Key(value) => Arc::new(StringArray::from_iter(rows.map(|_| value.as_deref()))),
            Self::Index { start, step } => Arc::new(Int64Array::from_iter_values(
                rows.map(|row| start.wrapping_add(step.wrapping_mul(row as i64))),
            )),
        }
    }
}

pub struct ParquetFile {
    handle: Handle,
    /// Held while the file is read, since its readers may share one position.
    reading: Mutex<()>,
    pub stored: ParquetMetaData,
    pub footer: Footer,
    /// They follow the stored columns.
    pub implied: Vec<(String, Implied)>,
    plain: ArrowReaderMetadata,
    first_leaves: Vec<usize>,
    pub meanings: Arc<Vec<Vec<Meaning>>>,
}

impl ParquetFile {
    pub fn open(handle: Handle, keys: &[(String, Option<String>)]) -> Result<Self> {
        let mut file = handle.open()?;
        let (opened, is_joined) = guarded(WHAT, || {
            let mut reader = ParquetMetaDataReader::new();
            reader.try_parse(&file)?;
            let footer_bytes = reader.metadata_size().unwrap_or(0) as u64;
            let stored = reader.finish()?;
            let is_joined = is_joined(&mut file, &stored, footer_bytes)?;
            let (footer, plain) = (Footer::of(&stored), schema::plain(&stored)?);
            let meanings = Arc::new(schema::meanings(&stored, footer.arrow_schema.as_ref()));
            let first_leaves = meanings.iter().fold(vec![0], |mut firsts, leaves| {
                firsts.push(firsts[firsts.len() - 1] + leaves.len());
                firsts
            });
            let (reading, implied) = Default::default();
            Ok((Self { handle, reading, stored, footer, implied, plain, first_leaves, meanings }, is_joined))
        })?;
        ensure!(
            !is_joined,
            "this is several Parquet files joined end to end, which Parquet does not allow; give the files, or \
             their folder, as the input"
        );
        Ok(opened.with_implied(keys))
    }

    fn with_implied(mut self, keys: &[(String, Option<String>)]) -> Self {
        let index = self
            .footer
            .range_index(self.rows())
            .map(|(name, start, step)| (name, Implied::Index { start, step }));
        let keys = keys.iter().map(|(key, value)| (key.clone(), Implied::Key(value.clone())));
        let is_new = |(name, _): &(String, _)| self.plain.schema().column_with_name(name).is_none();
        self.implied = keys.chain(index).filter(is_new).collect();
        self
    }

    pub fn columns(&self) -> Vec<Column> {
        let stored = self.plain.schema().fields().iter().zip(&*self.meanings).map(|(field, meanings)| {
            // pandas stores a frame's index under such a name.
            let is_index = field.name().starts_with("__index_level_");
            let is_number = DataType::is_numeric(field.data_type()) && meanings[..] == [Meaning::Plain];
            let (is_boolean, is_integer) =
                (*field.data_type() == DataType::Boolean, field.data_type().is_integer());
            Column {
                is_boolean,
                is_integer,
                is_blank: field.data_type().is_null(),
                ..Column::new(field.name(), is_number && !is_index)
            }
        });
        stored.chain(self.implied.iter().map(|(name, _)| Column::new(name, false))).collect()
    }

    /// A stored column, in the type in which it is read.
    pub fn field(&self, column: usize) -> &Field {
        self.plain.schema().field(column)
    }

    /// Those of a stored column, which has several if it is nested.
    pub fn leaves(&self, column: usize) -> Range<usize> {
        self.first_leaves[column]..self.first_leaves[column + 1]
    }

    pub fn rows(&self) -> u64 {
        self.stored.file_metadata().num_rows().try_into().unwrap_or(0)
    }

    /// Batches of at most `rows` rows, with the columns of `needed`.
    pub fn batches(self: Arc<Self>, needed: &[bool], rows: usize) -> Result<Batches> {
        let groups = self.stored.row_groups().iter();
        let row_bytes =
            groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(1);
        let rows = rows.min((BATCH_BYTES / row_bytes.max(1)).max(1) as usize);
        let (needed, stored) = (needed.to_vec(), self.meanings.len());
        let roots =
            ProjectionMask::roots(self.plain.parquet_schema(), (0..stored).filter(|&column| needed[column]));
        let mut reader = self.with_file(|| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.handle.open()?, self.plain.clone());
            Ok(builder.with_projection(roots).with_batch_size(rows).build()?)
        })?;
        let mut done = 0;
        Ok(Box::new(std::iter::from_fn(move || {
            let next = || {
                let batch = reader.next().transpose()?;
                let range = done..done + batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
                done = range.end;
                let is_as_stated = if batch.is_some() { done <= self.rows() } else { done == self.rows() };
                ensure!(is_as_stated, "it does not hold the number of rows that it states");
                let Some(batch) = batch else { return Ok(None) };
                let mut arrays = batch.columns().iter().cloned();
                let mut array = |column: usize| match column.checked_sub(stored) {
                    None => arrays.next().context("a column has no values"),
                    Some(implied) => Ok(self.implied[implied].1.array(range.clone())),
                };
                let columns =
                    (0..needed.len()).map(|column| needed[column].then(|| array(column)).transpose());
                let columns = columns.collect::<Result<_>>()?;
                Ok(Some(Batch { rows: batch.num_rows(), columns, meanings: self.meanings.clone() }))
            };
            self.with_file(next).transpose()
        })))
    }

    /// A stored column of one row group.
    pub fn decode(&self, group: usize, column: usize) -> Result<Vec<ArrayRef>> {
        self.with_file(|| {
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.handle.open()?, self.plain.clone())
                    .with_projection(ProjectionMask::roots(self.plain.parquet_schema(), [column]))
                    .with_row_groups(vec![group]);
            reader.build()?.map(|batch| Ok(batch?.column(0).clone())).collect()
        })
    }

    /// Copies these `columns` of a row group as they are, without decoding them. `schema` is that of `out`.
    pub fn copy<W: Write + Send>(
        &self,
        (group, columns): (usize, Range<usize>),
        schema: &SchemaDescriptor,
        out: &mut SerializedRowGroupWriter<W>,
    ) -> Result<()> {
        let _reading = self.reading.lock();
        let (file, group) = (self.handle.open()?, self.stored.row_group(group));
        let orders = self.stored.file_metadata().column_orders();
        for leaf in columns.flat_map(|column| self.leaves(column)) {
            let chunk = group.column(leaf);
            // The new file states an order for each column, which the bounds from old writers may not follow.
            let order = orders.and_then(|orders| orders.get(leaf));
            let is_ordered = chunk.column_type() != Type::INT96
                && matches!(
                    order,
                    Some(ColumnOrder::TYPE_DEFINED_ORDER(_) | ColumnOrder::IEEE_754_TOTAL_ORDER)
                );
            let mut metadata = ColumnChunkMetaData::builder(schema.column(leaf))
                .set_compression_codec(chunk.compression_codec())
                .set_encodings_mask(*chunk.encodings_mask())
                .set_total_compressed_size(chunk.compressed_size())
                .set_total_uncompressed_size(chunk.uncompressed_size())
                .set_num_values(chunk.num_values())
                .set_data_page_offset(chunk.data_page_offset())
                .set_dictionary_page_offset(chunk.dictionary_page_offset());
            if let Some(statistics) = chunk.statistics().filter(|_| is_ordered) {
                metadata = metadata.set_statistics(statistics.clone());
            }
            if let Some(statistics) = chunk.geo_statistics() {
                metadata = metadata.set_geo_statistics(statistics.clone().into());
            }
            let metadata = metadata.build()?;
            let (bytes_written, rows_written) = (chunk.compressed_size() as u64, group.num_rows() as u64);
            let (bloom_filter, column_index, offset_index) = Default::default();
            let close = ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter,
                column_index,
                offset_index,
            };
            out.append_column(&file, close)?;
        }
        Ok(())
    }

    fn with_file<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _reading = self.reading.lock();
        guarded(WHAT, read)
    }
}

/// Whether other files stand before the one whose footer this is. Its offsets would point into the first of
/// them, and would end short of the footer by the length of them all.
fn is_joined(file: &mut File, metadata: &ParquetMetaData, footer_bytes: u64) -> Result<bool> {
    const SEAM: &[u8] = b"PAR1PAR1";
    let end_of = |chunk: &ColumnChunkMetaData| {
        let (start, length) = chunk.byte_range();
        let indexes = [chunk.column_index_range(), chunk.offset_index_range()];
        let filter = chunk
            .bloom_filter_offset()
            .map(|at| at.saturating_add(chunk.bloom_filter_length().unwrap_or(0).into()));
        indexes
            .into_iter()
            .flatten()
            .map(|range| range.end)
            .fold(start.saturating_add(length), u64::max)
            .max(filter.unwrap_or(0) as u64)
    };
    let end = metadata.row_groups().iter().flat_map(|group| group.columns()).map(end_of).max().unwrap_or(4);
    let gap = file.metadata()?.len().saturating_sub(footer_bytes).saturating_sub(end);
    let (start, mut bytes) = (gap.saturating_sub(SLACK_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(gap - start + 4).read_to_end(&mut bytes)?;
    Ok(memchr::memmem::find(&bytes, SEAM).is_some())
}
