//! Arrow's own files and streams, which Feather files are. They are read as the Parquet file of the same table.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::ArrowWriter;
use parquet::schema::types::ColumnPath;

use super::guard::guarded;
use super::parquet::write::{GROUP_BYTES, properties};

pub const FILE_MARK: &[u8] = b"ARROW1\0\0";
const STREAM_END: &[u8] = b"\xff\xff\xff\xff\0\0\0\0";

const WHAT: &str = "the Feather file";

pub fn to_parquet(mut file: File, out: &mut File) -> Result<()> {
    let mut batches = guarded(WHAT, || {
        let mut start = [0; FILE_MARK.len()];
        file.read_exact(&mut start)?;
        if start == FILE_MARK {
            return Ok(Box::new(FileReader::try_new_buffered(file, None)?) as Box<dyn RecordBatchReader>);
        }
        // A stream that is cut between two batches is still valid. Only its lack of an end marker tells.
        let mut end = [0; STREAM_END.len()];
        file.seek(SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut end)?;
        ensure!(end == STREAM_END, "the stream's end marker is missing");
        file.rewind()?;
        Ok(Box::new(StreamReader::try_new_buffered(file, None)?))
    })?;
    let schema = batches.schema();
    let floats = schema.fields().iter().filter(|field| field.data_type().is_floating());
    let properties = floats.fold(properties(true), |properties, field| {
        properties.set_column_dictionary_enabled(ColumnPath::from(field.name().as_str()), false)
    });
    // The writer panics on some types.
    let writer = guarded(WHAT, || Ok(ArrowWriter::try_new(out, schema, Some(properties.build()))?));
    let mut writer = writer.ok().context("it has a column of a type that cannot be read, such as a union")?;
    while let Some(batch) = guarded(WHAT, || Ok(batches.next().transpose()?))? {
        guarded(WHAT, || Ok(writer.write(&batch)))??;
        if writer.in_progress_size() >= GROUP_BYTES {
            writer.flush()?;
        }
    }
    writer.close()?;
    Ok(())
}
