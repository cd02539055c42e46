//! Arrow's files and streams.

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::basic::Compression;

use crate::damage::survives_damage;
use crate::formats::{parquet, read_parquet, typed_table};
use crate::samples::HALVING;
use crate::scratch::Scratch;

fn feather(compression: Option<CompressionType>) -> Vec<u8> {
    let (table, options) = (typed_table(), IpcWriteOptions::default().try_with_compression(compression));
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), table.schema_ref(), options.unwrap()).unwrap();
    writer.write(&table.slice(0, 2)).unwrap();
    writer.write(&table.slice(2, 1)).unwrap();
    writer.into_inner().unwrap()
}

fn stream() -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), typed_table().schema_ref()).unwrap();
    writer.write(&typed_table()).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn a_feather_file_gives_what_its_parquet_gives() {
    let (scratch, line) = (Scratch::empty(), format!("denoise - --value y --sigma 1 {HALVING}"));
    let expected = scratch.run_piped(&line, &parquet(&typed_table(), Compression::SNAPPY));
    let files = [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)].map(feather);
    for input in files.into_iter().chain([stream()]) {
        assert_eq!(scratch.run_piped(&line, &input), expected);
        scratch.run_piped(&format!("{line} -o out.parquet"), &input);
        assert_eq!(read_parquet(&scratch, "out.parquet").columns()[..6], *typed_table().columns());
    }
}

#[test]
fn a_damaged_feather_file_is_refused() {
    let line = format!("denoise damaged --value y --sigma 1 {HALVING}");
    let scratch = Scratch::empty();
    for (whole, lost) in [(feather(None), 8), (stream(), 8), (stream(), 100)] {
        scratch.put("damaged", &whole[..whole.len() - lost]);
        scratch.refuses(&line, 1, &["cut off"]);
    }
    for whole in [feather(None), feather(Some(CompressionType::LZ4_FRAME)), stream()] {
        survives_damage(&scratch, &whole, &line);
    }
}
