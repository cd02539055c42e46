//! Astropy's masks, and the notes that it and pandas keep in a Parquet file.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use serde_json::{Value, json};

use crate::formats::parquet;
use crate::samples::HALVING;
use crate::scratch::{Scratch, assert_close, assert_says};
use crate::text::halved;

fn masked_parquet(notes: &[(&str, &str)]) -> Vec<u8> {
    let table = RecordBatch::try_from_iter([
        ("y", Arc::new(Float64Array::from(vec![0.0, 4.0, 6.0])) as ArrayRef),
        ("y.mask", Arc::new(BooleanArray::from(vec![true, false, false]))),
        ("se", Arc::new(Float64Array::from(vec![1.0, 1.0, -1.0]))),
        ("se.mask", Arc::new(BooleanArray::from(vec![false, false, true]))),
    ])
    .unwrap();
    let notes: HashMap<_, _> =
        HashMap::from_iter(notes.iter().map(|&(key, note)| (key.to_owned(), note.to_owned())));
    let schema = table.schema_ref().as_ref().clone().with_metadata(notes);
    parquet(&table.with_schema(schema.into()).unwrap(), Compression::SNAPPY)
}

/// The note of the output, as Arrow's readers see it.
fn note_after_denoising(key: &str, note: &str) -> String {
    let scratch = Scratch::with(masked_parquet(&[(key, note)]));
    scratch.run(&format!("denoise in.csv --value y --se se {HALVING} -o out.parquet"));
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(scratch.path("out.parquet")).unwrap());
    reader.unwrap().schema().metadata()[key].clone()
}

#[test]
fn a_mask_marks_missing_values() {
    let ecsv = "# %ECSV 1.0\ny y.mask se se.mask\n0.0 True 1 False\n4.0 False 1 False\n6.0 False -1 True\n";
    for input in [ecsv.into(), masked_parquet(&[])] {
        for flags in ["--value y --se se", "--value y* --se s*"] {
            assert_close(&halved(&input, flags).numbers("y_post_mean"), &[f64::NAN, 2.0, f64::NAN], 1e-6);
        }
        let messages = Scratch::with(input).messages(&format!("denoise in.csv --value y --se se {HALVING}"));
        assert_says(&messages, &["2 missing", "\"y.mask\""]);
    }
}

#[test]
fn a_column_of_numbers_is_no_mask() {
    let table = halved(b"y,y.mask\n2,1\n4,0\n", "--value y --sigma 1");
    assert_close(&table.numbers("y_post_mean"), &[1.0, 2.0], 1e-6);
}

#[test]
fn a_masked_label_is_empty() {
    let rows = "a,True,1\na,False,2\n".repeat(20);
    let scratch = Scratch::with(format!("g,g.mask,y\n{rows}"));
    scratch.run("fit in.csv --value y --sigma 1 --by g -o masked.json");
    scratch.put("in.csv", format!("g,y\n{}", ",1\na,2\n".repeat(20)));
    assert_eq!(scratch.text("fit in.csv --value y --sigma 1 --by g -o -"), scratch.read("masked.json"));
}

#[test]
fn astropys_list_of_columns_gets_the_results() {
    let note = note_after_denoising("table_meta_yaml", "datatype:\n- {name: y, datatype: float64}\nmeta: {}");
    let expected = "datatype:\n- {name: \"y_post_mean\", datatype: float64}\n- {name: \"y_post_sd\", datatype: float64}\n\
                    - {name: y, datatype: float64}\nmeta: {}";
    assert_eq!(note, expected);
}

#[test]
fn pandas_is_not_told_that_all_names_are_numbers_or_tuples() {
    let (text, number) = (json!({"pandas_type": "unicode", "name": "kept"}), json!({"pandas_type": "int64"}));
    for (levels, expected) in
        [(json!([number]), json!([])), (json!([text, text]), json!([])), (json!([text]), json!([text]))]
    {
        let note =
            note_after_denoising("pandas", &json!({"column_indexes": levels, "attributes": 1}).to_string());
        assert_eq!(
            serde_json::from_str::<Value>(&note).unwrap(),
            json!({"column_indexes": expected, "attributes": 1})
        );
    }
}
