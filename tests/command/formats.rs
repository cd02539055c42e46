//! Gzip, Parquet, `.npy` and pipes.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float32Array, Float64Array, Int64Array, ListArray, RecordBatch,
    TimestampMillisecondArray,
};
use arrow_schema::{Field, Schema};
use flate2::read::MultiGzDecoder;
use ndarray_npy::{ReadNpyExt, WriteNpyExt};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tweedie::ndarray::{Array2, Array3, ShapeBuilder, arr1};

use crate::samples::{HALVING, Sample};
use crate::scratch::{Scratch, Table, assert_close, assert_says};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    member(flate2::GzBuilder::new(), bytes)
}

fn member(builder: flate2::GzBuilder, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn npy(array: &impl WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

pub fn typed_table() -> RecordBatch {
    let lists = [Some(vec![Some(1), Some(2)]), None, Some(vec![])];
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(vec![5_853_498_713_190_525_697, 2, 3])) as ArrayRef),
        ("kind", Arc::new(DictionaryArray::<Int32Type>::from_iter(["a,b", "c", "a,b"]))),
        ("y", Arc::new(Float32Array::from(vec![Some(1.5), None, Some(-4.0)]))),
        ("ok", Arc::new(BooleanArray::from(vec![true, false, true]))),
        (
            "at",
            Arc::new(TimestampMillisecondArray::from(vec![0, 1_000, 2_000]).with_timezone("Europe/Paris")),
        ),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
    ])
    .unwrap()
}

pub fn parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn read_parquet(scratch: &Scratch, name: &str) -> RecordBatch {
    let file = File::open(scratch.path(name)).unwrap();
    ParquetRecordBatchReader::try_new(file, 1 << 20).unwrap().next().unwrap().unwrap()
}

pub fn numbers(batch: &RecordBatch, name: &str) -> Vec<f64> {
    batch[name].as_primitive::<Float64Type>().iter().map(|cell| cell.unwrap_or(f64::NAN)).collect()
}

#[test]
fn every_format_in_and_out_holds_the_same_numbers() {
    let sample = Sample::with_noise_by_row(20_000, 1);
    let (text, flags) = (sample.csv(), "--value y --se se --emit mean");
    let scratch = Scratch::with(&text);
    let plain = scratch.run(&format!("denoise in.csv {flags}"));
    let means = Table::parse(&plain, b',').numbers("y_post_mean");

    let members = text.as_bytes().chunks(65_000).flat_map(gzip).collect::<Vec<_>>();
    scratch.put("in.gz", &members);
    assert!(scratch.run(&format!("denoise in.gz {flags}")) == plain);
    let frames = text.as_bytes().chunks(65_000).flat_map(|part| zstd::encode_all(part, 1).unwrap());
    for packed in [frames.collect(), [members.clone(), vec![0; 100_000]].concat()] {
        assert!(scratch.run_piped(&format!("denoise - {flags}"), &packed) == plain);
    }
    assert!(scratch.run_piped(&format!("denoise - {flags}"), text.as_bytes()) == plain);
    assert!(scratch.run_piped(&format!("denoise - {flags} -o -"), &members) == plain);

    for name in ["out.csv.gz", "out.csv.zst", "out.pq", "out.parquet", "out.npy"] {
        scratch.run(&format!("denoise in.csv {flags} -o {name}"));
    }
    let mut unpacked = Vec::new();
    MultiGzDecoder::new(&scratch.bytes("out.csv.gz")[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == plain);
    assert!(zstd::decode_all(&scratch.bytes("out.csv.zst")[..]).unwrap() == plain);
    assert!(scratch.bytes("out.pq") == scratch.bytes("out.parquet"));
    assert!(numbers(&read_parquet(&scratch, "out.parquet"), "y_post_mean") == means);
    assert!(Array2::<f64>::read_npy(&scratch.bytes("out.npy")[..]).unwrap().column(0).to_vec() == means);

    let again = scratch.table(&format!("denoise out.parquet {flags} --prefix again_"));
    assert_close(&again.numbers("again_y_post_mean"), &means, 1e-6);
}

#[test]
fn parquet_columns_keep_their_types_and_nulls_are_missing() {
    let (input, scratch) = (typed_table(), Scratch::empty());
    for compression in [
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
        Compression::UNCOMPRESSED,
    ] {
        let line = format!("denoise - --value y --sigma 1 {HALVING} -o out.parquet");
        scratch.run_piped(&line, &parquet(&input, compression));
        let output = read_parquet(&scratch, "out.parquet");
        assert_eq!(output.columns()[..input.num_columns()], *input.columns());
        assert_close(&numbers(&output, "y_post_mean"), &[0.75, f64::NAN, -2.0], 1e-6);
        assert_eq!(output["y_post_mean"].null_count(), 1);
    }
}

#[test]
fn ordered_categories_stay_ordered() {
    let table = typed_table();
    let ordered =
        table.schema_ref().fields().iter().map(|field| Field::clone(field).with_dict_is_ordered(true));
    let schema = Arc::new(Schema::new(Vec::from_iter(ordered)));
    let scratch = Scratch::with(parquet(
        &RecordBatch::try_new(schema, table.columns().into()).unwrap(),
        Compression::SNAPPY,
    ));
    scratch.run("denoise in.csv --value y --sigma 1 -o out.parquet");
    let is_ordered = |name| read_parquet(&scratch, name).schema().field(1).dict_is_ordered();
    assert_eq!(["in.csv", "out.parquet"].map(is_ordered), [Some(true), Some(true)]);
}

#[test]
fn parquet_becomes_text() {
    let scratch = Scratch::with(parquet(&typed_table(), Compression::SNAPPY));
    let table = scratch.table("denoise in.csv --value y --sigma 1 --by kind");
    assert_eq!(
        table.rows[0][..6],
        ["5853498713190525697", "a,b", "1.5", "true", "1970-01-01T00:00:00Z", "[1, 2]"]
    );
    assert_eq!(table.cells("y")[1], "");
    scratch.refuses("denoise in.csv --value kind --sigma 1", 1, &["row 1", "kind", "not a number"]);
    scratch.refuses("denoise in.csv --value at --sigma 1", 1, &["\"at\"", "not numbers"]);
}

#[test]
fn ids_stay_text_in_parquet() {
    let scratch = Scratch::with("id;y\n007;1,5\n");
    scratch.run("denoise in.csv --value y --sigma 1 -o out.parquet");
    let output = read_parquet(&scratch, "out.parquet");
    assert_eq!((output["id"].as_string::<i32>().value(0), numbers(&output, "y")), ("007", vec![1.5]));
}

#[test]
fn arrays_are_read_in_either_order_and_precision() {
    let cell = |(row, column): (usize, usize)| row as f64 / 4.0 - column as f64;
    let (by_row, by_column) =
        (Array2::from_shape_fn((9_000, 2), cell), Array2::from_shape_fn((9_000, 2).f(), cell));
    for bytes in [npy(&by_row), npy(&by_column), npy(&by_column.mapv(|x| x as f32))] {
        let scratch = Scratch::with(bytes);
        scratch.run(&format!("denoise in.csv --sigma 1 {HALVING} --emit mean -o out.npy"));
        let means = Array2::<f64>::read_npy(&scratch.bytes("out.npy")[..]).unwrap();
        assert_eq!(means.dim(), by_row.dim());
        assert_close(means.as_slice().unwrap(), (&by_row / 2.0).as_slice().unwrap(), 1e-6);
    }
    let table = Scratch::with(npy(&arr1(&[2_i64, -6]))).table(&format!("denoise in.csv --sigma 1 {HALVING}"));
    assert_close(&table.numbers("0_post_mean"), &[1.0, -3.0], 1e-6);
}

#[test]
fn a_cut_off_file_is_refused() {
    let text = Sample::with_unit_noise(5_000, 1).csv();
    let bgzip = |bytes: &[u8]| member(flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0"), bytes);
    let (blocks, end_marker) = (bgzip(text.as_bytes()), bgzip(b""));
    Scratch::with([&blocks[..], &end_marker].concat()).run("denoise in.csv --value y --sigma 1");
    let halves = [
        gzip(text.as_bytes()),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        parquet(&typed_table(), Compression::SNAPPY),
        npy(&arr1(&[1.0; 99])),
    ]
    .map(|whole| whole[..whole.len() / 2].to_vec());
    for cut in halves.into_iter().chain([blocks]) {
        Scratch::with(cut).refuses(
            "denoise in.csv --value y --sigma 1 -o out.csv",
            1,
            &["in.csv", "cut off"],
        );
    }
}

#[test]
fn other_formats_are_told_what_to_do() {
    for (content, phrase) in [
        (b"PK\x03\x04\x14\0".to_vec(), "zip archive is cut off"),
        (b"\xfd7zXZ\0".to_vec(), "decompress"),
        (npy(&Array3::<f64>::zeros((2, 2, 2))), "shape"),
        (npy(&arr1(&[true])), "float64"),
    ] {
        Scratch::with(content).refuses("denoise in.csv --sigma 1", 1, &[phrase]);
    }
}

#[test]
fn bgz_output_has_the_blocks_that_tabix_needs() {
    let scratch = Scratch::with(Sample::with_unit_noise(10_000, 1).csv());
    let line = format!("denoise in.csv --value y --sigma 1 {HALVING}");
    scratch.run(&format!("{line} -o out.csv.bgz"));
    let packed = scratch.bytes("out.csv.bgz");
    let (mut rest, mut texts) = (&packed[..], Vec::new());
    while !rest.is_empty() {
        assert_eq!((&rest[..4], &rest[10..16]), (&b"\x1f\x8b\x08\x04"[..], &b"\x06\0BC\x02\0"[..]));
        let block = rest.split_off(..usize::from(u16::from_le_bytes([rest[16], rest[17]])) + 1).unwrap();
        let mut text = Vec::new();
        flate2::read::GzDecoder::new(block).read_to_end(&mut text).unwrap();
        assert!(text.len() <= 1 << 16);
        texts.push(text);
    }
    assert!(texts.last().unwrap().is_empty() && texts.concat() == scratch.run(&line));
}

#[test]
fn a_name_that_promises_another_format_draws_a_warning() {
    let scratch = Scratch::with("y\n1\n");
    let messages = |name| scratch.messages(&format!("denoise in.csv --sigma 1 {HALVING} -q -o {name}"));
    for (name, extension) in [("a.xlsx", ".xlsx"), ("a.csv.xz", ".xz"), ("a.parquet.gz", ".parquet")] {
        assert_says(&messages(name), &["warning: the output is delimited text", extension]);
    }
    assert_eq!(["a.txt", "json", "a.glm.linear.gz"].map(messages), ["", "", ""]);
}

#[test]
fn names_that_repeat_are_told_apart_in_parquet() {
    let scratch = Scratch::with(",y,,column_3,id,id\na,1,b,c,d,e\n");
    let line = format!("denoise in.csv --value y --sigma 1 {HALVING} --emit mean -o out.parquet");
    assert_says(&scratch.messages(&line), &["warning: Parquet needs distinct names"]);
    let output = read_parquet(&scratch, "out.parquet");
    let names = Vec::from_iter(output.schema_ref().fields().iter().map(|field| field.name()));
    assert_eq!(names, ["", "y", "column_3_", "column_3", "id", "id_6", "y_post_mean"]);
    assert_eq!(output["id_6"].as_string::<i32>().value(0), "e");
}

#[test]
fn a_row_group_whose_results_outgrow_memory_keeps_their_order() {
    const ROWS: usize = 250_000;
    let y = Vec::from_iter((0..ROWS).map(|row| row as f64 / ROWS as f64));
    let input =
        RecordBatch::try_from_iter([("y", Arc::new(Float64Array::from(y.clone())) as ArrayRef)]).unwrap();
    let scratch = Scratch::with(parquet(&input, Compression::UNCOMPRESSED));
    let emit = "mean,sd,cov,mmse,log-density,score,hessian,median,mode,noise";
    scratch.run(&format!("denoise in.csv --sigma 1 {HALVING} --emit {emit} -o out.parquet"));
    let (output, halves) = (read_parquet(&scratch, "out.parquet"), Vec::from_iter(y.iter().map(|y| y / 2.0)));
    assert_close(&numbers(&output, "y_post_mean"), &halves, 1e-6);
    assert_close(&numbers(&output, "mmse"), &vec![0.5; ROWS], 1e-6);
    assert_close(&numbers(&output, "y_noise"), &halves, 1e-6);
}

#[test]
fn a_wide_table_makes_a_small_parquet_file() {
    const COLUMNS: usize = 3_000;
    let line = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..COLUMNS).map(cell)).join(",") + "\n";
    let rows = (0..40).map(|row| line(&|column| (row * column).to_string()));
    let scratch = Scratch::with(line(&|column| format!("c{column}")) + &rows.collect::<String>());
    scratch.run(&format!("denoise in.csv --value c2 --sigma 1 {HALVING} -o out.parquet"));
    let output = read_parquet(&scratch, "out.parquet");
    assert_eq!(output["c2999"].as_string::<i32>().value(39), "116961");
    assert_close(&numbers(&output, "c2_post_mean"), &Vec::from_iter((0..40).map(f64::from)), 1e-5);
    assert!(scratch.bytes("out.parquet").len() < 3 * scratch.bytes("in.csv").len());
}
