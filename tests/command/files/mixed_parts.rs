//! Parquet files that store one column in different ways.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, Float32Array, Float64Array, Int32Array, Int64Array, NullArray, RecordBatch, StringArray,
};
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArrayType, DoubleType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::formats::{numbers, parquet, read_parquet};
use crate::samples::HALVING;
use crate::scratch::Scratch;

fn part(g: impl arrow_array::Array + 'static) -> Vec<u8> {
    let y = Arc::new(Float64Array::from_iter_values((0..g.len()).map(|row| row as f64)));
    let columns = [("g", Arc::new(g) as ArrayRef, true), ("y", y, false)];
    parquet(&RecordBatch::try_from_iter_with_nullable(columns).unwrap(), Compression::SNAPPY)
}

/// As DuckDB writes: a string has only the older of its two annotations, and every column may hold nulls.
fn duckdb_part() -> Vec<u8> {
    let column = |name, physical, converted| {
        let builder = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
        Arc::new(builder.with_converted_type(converted).build().unwrap())
    };
    let columns = vec![
        column("g", Physical::BYTE_ARRAY, ConvertedType::UTF8),
        column("y", Physical::DOUBLE, ConvertedType::NONE),
    ];
    let schema = Type::group_type_builder("duckdb_schema").with_fields(columns).build().unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut g = group.next_column().unwrap().unwrap();
    g.typed::<ByteArrayType>().write_batch(&["b".into(), "c".into()], Some(&[1, 1]), None).unwrap();
    g.close().unwrap();
    let mut y = group.next_column().unwrap().unwrap();
    y.typed::<DoubleType>().write_batch(&[8.0], Some(&[0, 1]), None).unwrap();
    y.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn parts(first: Vec<u8>, second: Vec<u8>) -> Scratch {
    let scratch = Scratch::empty();
    scratch.put("1", first);
    scratch.put("2", second);
    scratch
}

const LINE: &str = "denoise 1 2 --value y --sigma 1 -o out.parquet";

fn joined(first: Vec<u8>, second: Vec<u8>) -> RecordBatch {
    let scratch = parts(first, second);
    scratch.run(&format!("{LINE} {HALVING}"));
    read_parquet(&scratch, "out.parquet")
}

#[test]
fn strings_of_two_writers_are_one_column() {
    let output = joined(part(StringArray::from(vec!["a"])), duckdb_part());
    assert_eq!(Vec::from_iter(output["g"].as_string::<i32>().iter().flatten()), ["a", "b", "c"]);
    assert_eq!((output["y"].is_null(1), numbers(&output, "y")[2]), (true, 8.0));
}

#[test]
fn numbers_get_a_type_that_holds_them_all() {
    let g = |first, second| joined(first, second)["g"].clone();
    let integers = || part(Int32Array::from(vec![Some(1), None]));
    assert_eq!(
        *g(integers(), part(Int64Array::from(vec![1 << 60]))),
        Int64Array::from(vec![Some(1), None, Some(1 << 60)])
    );
    assert_eq!(
        *g(integers(), part(Float32Array::from(vec![0.1]))),
        Float64Array::from(vec![Some(1.0), None, Some(0.1_f32.into())])
    );
    assert_eq!(*g(part(NullArray::new(1)), integers()), Int32Array::from(vec![None, Some(1), None]));

    let floats = || part(Float64Array::from(vec![0.5]));
    parts(floats(), part(Int64Array::from(vec![(1 << 53) + 1]))).refuses(LINE, 1, &["9007199254740993"]);
    parts(floats(), part(StringArray::from(vec!["a"]))).refuses(LINE, 1, &["\"g\" in different types"]);
}

#[test]
fn integer_and_float_labels_are_the_same_groups() {
    let integers = || part(Int64Array::from([1, 2].repeat(20)));
    let model = |second| parts(integers(), second).text("fit 1 2 --value y --sigma 1 --by g -o -");
    assert_eq!(model(part(Float64Array::from([1.0, 2.0].repeat(20)))), model(integers()));
}
