//! Text as archives and statistical programs publish it.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch};
use parquet::basic::Compression;

use crate::formats::parquet;
use crate::samples::HALVING;
use crate::scratch::{Scratch, assert_close};
use crate::text::halved;

#[track_caller]
fn assert_means(input: impl AsRef<[u8]>, flags: &str, expected: &[f64]) {
    let table = halved(input.as_ref(), &format!("{flags} --emit mean"));
    assert_close(&table.numbers(table.names.last().unwrap()), expected, 1e-6);
}

#[test]
fn stray_quotes_never_swallow_rows() {
    let line = "denoise in.csv --value y --sigma 1";
    for (input, ids) in [
        ("id\ty\tz\n\"big\t2\t0\nb\t4\t0\ndisk 5\"\t6\t0\n", ["\"big", "b", "disk 5\""]),
        ("id\ty\tz\n\"big\t2\t5\"\nb\t4\t0\nc\t6\t0\n", ["\"big", "b", "c"]),
        ("y\tid\n2\t\"\n4\t\"\n6\tc\n", ["\"", "\"", "c"]),
        ("id\ty\n\"big\t2\nb\t4\nc\t6\n", ["\"big", "b", "c"]),
        ("id\ty\tz\n\"big\t2\t0\nb\t4\t5\"\nc\t6\t0\n", ["\"big", "b", "c"]),
    ] {
        let scratch = Scratch::with(input);
        scratch.refuses(line, 1, &["line 2", "--quotes off"]);
        scratch.run(&format!("{line} {HALVING} --quotes off -o out.csv"));
        let table = scratch.table("denoise out.csv --value y --sigma 1 --prefix again_");
        assert_eq!(table.cells("id"), ids);
        assert_close(&table.numbers("y_post_mean"), &[1.0, 2.0, 3.0], 1e-6);
    }
}

#[test]
fn true_quoted_line_breaks_are_kept() {
    assert_means("address,y\n\"1 High St,\nLeeds\",2\nx,4\n", "--value y --sigma 1", &[1.0, 2.0]);
    assert_means("y\tnote\n2\t\"one\ntwo\tthree\"\n4\tx\n", "--value y --sigma 1", &[1.0, 2.0]);
    assert_means("y\tnote\n2\t\"one\n9\ttwo\"\n4\tx\n", "--value y --sigma 1 --quotes on", &[1.0, 2.0]);
}

#[test]
fn r_escapes_a_quote_with_a_backslash() {
    let rows = "\"disk 5\\\"\" 2\n\"say \\\"a\\\" b\" 4\n".repeat(40_000);
    let table = halved(format!("\"id\" \"y\"\n{rows}").as_bytes(), "--value y --sigma 1");
    assert_eq!(table.cells("id"), ["disk 5\"", "say \"a\" b"].repeat(40_000));
    let scratch = Scratch::with("id,y\n\"disk 5\\\"\",2\n\"C:\\\",4\n");
    assert_eq!(scratch.table("denoise in.csv --value y --sigma 1").cells("id"), ["disk 5\"", "C:\\"]);
}

#[test]
fn comments_do_not_count_towards_the_search_for_the_header() {
    let comments = "# - {name: y, unit: mas}\n#   the error of y\n".repeat(20_000);
    for flags in ["--value y --sigma 1", "--sigma 1"] {
        assert_means(format!("{comments}id,y\na,2\n"), flags, &[1.0]);
    }
    assert_means(format!("{comments}#id\ty\na\t2\n"), "--value y --sigma 1", &[1.0]);
    assert_means(format!("#id\ty\n{comments}a\t2\n"), "--value y --sigma 1", &[1.0]);
    let scratch = Scratch::with(format!("{comments}id,y\na,x\n"));
    scratch.refuses("denoise in.csv --value y --sigma 1", 1, &["line 40002,"]);
}

#[test]
fn without_a_header_the_columns_are_numbered() {
    for input in
        ["a b,2,1\nc,4,1\n", "# note\na\t2\t1\nc\t4\t1\n", " a  2 1\n c  4 1\n", "a;2,0;1,0\nc;4,0;1,0\n"]
    {
        assert_means(input, "--no-header --value 1 --se 2", &[1.0, 2.0]);
    }
    let scratch = Scratch::with("2\n0\n4\n");
    scratch.refuses("denoise in.csv --sigma 1", 2, &["--no-header"]);
    scratch.run(&format!("fit in.csv --no-header --sigma 1 {HALVING} -o model.json"));
    assert_close(&scratch.table("apply model.json in.csv").numbers("0_post_mean"), &[1.0, 0.0, 2.0], 1e-6);
}

#[test]
fn other_spellings_of_a_missing_value() {
    let nan = f64::NAN;
    assert_means("id,y\na,.a\nb,.Z\nc,._\nd,2\n", "--value y --sigma 1", &[nan, nan, nan, 1.0]);
    let (input, expected) = ("id,y\na,withheld\nb,-999.90\nc,\"Withheld\"\nd,2\n", [nan, nan, nan, 1.0]);
    let scratch = Scratch::with(input);
    scratch.refuses("denoise in.csv --value y --sigma 1", 1, &["withheld", "--missing"]);
    let flags = "--value y --sigma 1 --missing withheld --missing -999.9";
    scratch.run(&format!("fit in.csv {flags} {HALVING} -o model.json"));
    assert_close(&scratch.table("apply model.json in.csv").numbers("y_post_mean"), &expected, 1e-6);

    let singles = [("y", Arc::new(Float32Array::from(vec![-999.9, 2.0])) as ArrayRef)];
    assert_means(
        parquet(&RecordBatch::try_from_iter(singles).unwrap(), Compression::SNAPPY),
        flags,
        &[nan, 1.0],
    );
}

#[test]
fn decimal_commas_are_not_taken_for_row_names_because_of_one_odd_cell() {
    Scratch::with("y\n1,5\n<0,1\n2,5\n").refuses("denoise in.csv --value y --sigma 1", 1, &["line 3"]);
}

#[test]
fn fortran_exponents() {
    assert_means("y\n0.2D+01\n-40.d-1\n6D+0\n", "--sigma 1", &[1.0, -2.0, 3.0]);
    Scratch::with("y\n1\n2\n1D3\n").refuses("denoise in.csv --sigma 1", 1, &["1D3"]);
}

#[test]
fn an_ipac_table_is_cut_at_its_bars() {
    let header = "\\fixlen = T\n\\ y is in K\n|-----name|     y|  note|\n|     char|double|  char|\n|         |     K|      |\n|     null|  -999|  null|\n";
    let rows = " HD 1234 b    2.0 a \"b   \r\n β Pic       -999\n           4.0         x\n";
    let table = halved(format!("{header}{rows}").as_bytes(), "--value y --sigma 1");
    assert_eq!(
        (table.cells("name"), table.cells("note")),
        (vec!["HD 1234 b", "β Pic", ""], vec!["a \"b", "", "x"])
    );
    assert_close(&table.numbers("y_post_mean"), &[1.0, f64::NAN, 2.0], 1e-6);
    let scratch = Scratch::with(format!("{header}{rows} HD 1    123.0\n"));
    scratch.refuses("denoise in.csv --value y --sigma 1", 1, &["line 10", "bars"]);
    assert_means("|id|y|\n|a|2|\n|b|4|\n|c|6|\n|d|8|\n", "--value y --sigma 1", &[1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_second_table_is_named_as_such() {
    for second in ["\nTable 2\nsite,n,mean\nx,1,2\n", "id,y\nc,3\n", "id,y,n\nc,3,1\nd,4,1\ne,5,1\nf,6,1\n"] {
        let scratch = Scratch::with(format!("id,y\na,1\nb,2\n{second}"));
        scratch.refuses("denoise in.csv --value y --sigma 1", 1, &["second table"]);
    }
}
