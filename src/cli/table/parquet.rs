//! Parquet files, in and out.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Context, Result, anyhow};
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::Batches;
use crate::cli::files::destination::Destination;

/// A row group is held in memory until it is full, so this bounds the writer's memory.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// About the most that a batch of wide rows may hold.
const BATCH_BYTES: i64 = 1 << 20;

pub struct ParquetFile(ArrowReaderMetadata);

impl ParquetFile {
    pub fn open(file: &File) -> Result<Self> {
        guarded(|| Ok(Self(ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?)))
    }

    pub fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }

    pub fn rows(&self) -> u64 {
        self.0.metadata().file_metadata().num_rows().try_into().unwrap_or(0)
    }

    /// Batches of at most `rows` rows, with all columns or only those given.
    pub fn batches(&self, file: File, columns: Option<Vec<usize>>, rows: usize) -> Result<Batches> {
        let groups = self.0.metadata().row_groups().iter();
        let row_bytes =
            groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(1);
        let rows = rows.min((BATCH_BYTES / row_bytes.max(1)).max(1) as usize);
        let mask = columns
            .map_or(ProjectionMask::all(), |some| ProjectionMask::roots(self.0.parquet_schema(), some));
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.0.clone());
        let mut reader = guarded(|| Ok(builder.with_projection(mask).with_batch_size(rows).build()?))?;
        let mut unread = self.rows();
        Ok(Box::new(std::iter::from_fn(move || {
            let next = || {
                let batch = reader.next().transpose()?;
                let rest = match &batch {
                    Some(batch) => unread.checked_sub(batch.num_rows() as u64),
                    None => (unread == 0).then_some(0),
                };
                unread = rest.context("it does not hold the number of rows that it states")?;
                Ok(batch)
            };
            guarded(next).transpose()
        })))
    }
}

/// The `parquet` crate panics on some damaged files. This makes that an error like any other.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |details| {
            if !IS_GUARDED.get() {
                usual(details);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(anyhow!("its parts contradict each other"))).map_err(|error| {
        anyhow!(
            "the Parquet file is cut off, damaged, or compressed other than by snappy, zstd or gzip: {error}"
        )
    })
}

pub fn writer(destination: Destination, schema: SchemaRef) -> Result<ArrowWriter<Destination>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    // Measurements rarely repeat, so a dictionary of them only costs time.
    for field in schema.fields().iter().filter(|field| field.data_type().is_floating()) {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
    }
    Ok(ArrowWriter::try_new(destination, schema, Some(properties.build()))?)
}
