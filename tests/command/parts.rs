//! Several files, or a folder of them, as one table.

use std::fs;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use parquet::basic::Compression;

use crate::formats::{gzip, numbers, parquet, read_parquet};
use crate::samples::{HALVING, Sample};
use crate::scratch::{Scratch, assert_close};

fn part(y: impl arrow_array::Array + 'static) -> Vec<u8> {
    parquet(&RecordBatch::try_from_iter([("y", Arc::new(y) as ArrayRef)]).unwrap(), Compression::SNAPPY)
}

fn doubles(y: &[f64]) -> Vec<u8> {
    part(Float64Array::from(y.to_vec()))
}

fn folder(files: &[(&str, Vec<u8>)]) -> Scratch {
    let scratch = Scratch::empty();
    for (name, content) in files {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.put(name, content);
    }
    scratch
}

#[test]
fn files_with_one_header_give_the_results_of_their_rows_in_one_file() {
    let text = Sample::with_noise_by_row(3_000, 1).csv();
    let (header, rows) = text.split_once('\n').unwrap();
    let (first, second) = rows.split_at(rows[..50_000].rfind('\n').unwrap());
    let scratch = Scratch::with(&text);
    scratch.put("1.csv", format!("{header}\n{first}"));
    scratch.put("2.csv", format!("{header}\n"));
    scratch.put("3.csv.gz", gzip(format!("# a note\n{header}{second}").as_bytes()));
    let run = |inputs| scratch.run(&format!("denoise {inputs} --value y --se se"));
    assert!(run("1.csv 2.csv 3.csv.gz") == run("in.csv"));
}

#[test]
fn a_fault_names_its_own_file() {
    let files =
        [("a", "y,se\n1,1\n2,1\n"), ("b", "y,se\n\n3,-1\n"), ("c", "y,se\nx,1\n"), ("d", "se,y\n1,1\n")];
    let scratch = folder(&files.map(|(name, text)| (name, text.into())));
    for (inputs, status, phrase) in [
        ("a b", 1, "b: line 3, column \"se\""),
        ("a c", 1, "c: line 2, column \"y\""),
        ("a d", 1, "d is unlike a"),
        ("a ./a", 2, "read twice"),
        ("a out.csv", 2, "-o"),
        ("a b -o a", 2, "overwritten"),
        (". -o out.csv", 2, "a part of the input"),
    ] {
        scratch.refuses(&format!("denoise {inputs} --value y --se se"), status, &[phrase]);
    }
}

#[test]
fn a_folder_of_parts_is_read_in_order_with_its_keys() {
    let scratch = folder(&[
        ("t/_SUCCESS", Vec::new()),
        ("t/site=a%2Fb/.part.2.parquet.crc", b"crc".into()),
        ("t/site=a%2Fb/part.10.parquet", doubles(&[6.0])),
        ("t/site=a%2Fb/part.2.parquet", doubles(&[2.0, 4.0])),
        ("t/site=a%2Fb/part.3.parquet", doubles(&[])),
        ("t/site=__HIVE_DEFAULT_PARTITION__/part.0.parquet", doubles(&[0.0])),
    ]);
    let line = format!("denoise t --sigma 1 {HALVING}");
    let table = scratch.table(&line);
    assert_eq!(table.cells("site"), ["", "a/b", "a/b", "a/b"]);
    assert_close(&table.numbers("y_post_mean"), &[0.0, 1.0, 2.0, 3.0], 1e-6);

    scratch.run(&format!("{line} -o out.parquet"));
    let output = read_parquet(&scratch, "out.parquet");
    assert_eq!(
        Vec::from_iter(output["site"].as_string::<i32>()),
        [None, Some("a/b"), Some("a/b"), Some("a/b")]
    );
    assert_eq!(numbers(&output, "y"), [0.0, 2.0, 4.0, 6.0]);
    assert_close(&numbers(&output, "y_post_mean"), &[0.0, 1.0, 2.0, 3.0], 1e-6);
    scratch.run("denoise t --sigma 1 --by site");
}

#[test]
fn a_folder_that_would_be_misread_is_refused() {
    for (other, content, phrase) in [
        ("t/_delta_log/0.json", b"{}".to_vec(), "deleted rows"),
        ("t/_temporary/0/1.parquet", doubles(&[1.0]), "not finished"),
        ("t/1.parquet", Vec::new(), "empty"),
        ("t/1.parquet", part(StringArray::from(vec!["1"])), "different types"),
        ("t/notes.txt", b"y\n1\n".into(), "another format"),
    ] {
        let scratch = folder(&[("t/0.parquet", doubles(&[1.0])), (other, content)]);
        scratch.refuses("denoise t --value y --sigma 1 -o out.parquet", 1, &[phrase]);
    }
}

#[test]
fn parquet_files_joined_end_to_end_are_refused() {
    let many = Vec::from_iter((0..5_000).map(f64::from));
    for (first, last) in
        [(&many[..3], &many[3..6]), (&many[..3], &many[..]), (&many[..], &many[..3]), (&[], &many[..3])]
    {
        let scratch = Scratch::with([doubles(first), doubles(last)].concat());
        scratch.refuses("denoise in.csv --sigma 1", 1, &["joined end to end"]);
    }
}
