//! Every line of text is the header, a row, refused, or counted as skipped.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::samples::HALVING;
use crate::scratch::{Scratch, Table, assert_close, assert_says};
use crate::text::halved;

const FLAGS: &str = "--value y --se se";

#[test]
fn a_quoted_hash_starts_a_row() {
    for id in ["#2 12\" pizza", "12\" pizza"] {
        let input =
            format!("\"id\" \"y\" \"se\"\n\"a\" 2 1\n\"{}\" 4 1\n\"c\" 6 1\n", id.replace('"', "\\\""));
        assert_eq!(halved(input.as_bytes(), FLAGS).cells("id"), ["a", id, "c"]);
    }
    for line in ["\"#2\",4", "# a note,\"on\nb,4,1\ntwo lines\""] {
        Scratch::with(format!("id,y,se\na,2,1\n{line}\n")).refuses(
            &format!("denoise in.csv {FLAGS}"),
            1,
            &["line 3"],
        );
    }
}

#[test]
fn dashes_may_be_a_name() {
    let table = halved(b"gene,y,se\ng1,NA,NA\n---,,\ng3,2,1\n", FLAGS);
    assert_eq!(table.cells("gene"), ["g1", "---", "g3"]);
    assert_eq!(halved(b"gene,y,se\n---,-,-\ng3,2,1\n", FLAGS).cells("gene"), ["---", "g3"]);
}

#[test]
fn a_backslash_is_plain_text_in_valid_csv() {
    assert_eq!(halved(b"id,y,se\n\"a\\\"\"\nb\",1,1\nc,2,1\n", FLAGS).cells("id"), ["a\\\"\nb", "c"]);
}

#[test]
fn an_escaped_quote_swallows_no_row_under_quotes_on() {
    let input = "id,y,se,note\na,0.5,1,\"x\\\"\"y\nb,1.5,1,5\"\nc,1,1,w\n";
    Scratch::with(input).refuses(
        &format!("denoise in.csv {FLAGS} --quotes on"),
        1,
        &["line 2", "--quotes strict"],
    );
    assert_eq!(halved(input.as_bytes(), &format!("{FLAGS} --quotes off")).cells("id"), ["a", "b", "c"]);
    assert_eq!(halved(input.as_bytes(), &format!("{FLAGS} --quotes strict")).cells("id"), ["a", "c"]);
}

#[test]
fn one_escaped_quote_in_a_long_file_ends_its_cell() {
    let input = format!(
        "id\ty\tse\n\"disk 5\\\"\"\t2\t1\n{}",
        format!("{}\t2\t1\n", "b".repeat(1000)).repeat(40_000)
    );
    let scratch = Scratch::with(input);
    scratch.run(&format!("fit in.csv {FLAGS} {HALVING} -o model.json --summary summary.json"));
    assert_eq!(scratch.json("summary.json")["rows"]["read"], 40_001);
}

#[test]
fn the_summary_counts_the_lines_that_were_skipped() {
    let rows = "a,1.5,1\n#2 Smith, J,9.5,1\nc,2.5,1\n,,\n".repeat(5_000);
    let scratch = Scratch::with(format!("Title\n\nid,y,se\n,mas,mas\n---,---,---\n{rows}"));
    for call in ["denoise in.csv -o out.csv", "fit in.csv -o model.json"] {
        let messages = scratch.messages(&format!("{call} {FLAGS} --summary summary.json"));
        assert_says(&messages, &["10,004 lines skipped", "5,000 starting with # (the first is line 7)"]);
        let expected = json!({"above_header": 2, "second_header": 2, "blank": 5_000, "comments": 5_000});
        assert_eq!(scratch.json("summary.json")["skipped_lines"], expected);
    }
    let messages = Scratch::with("y\n2\n\n4\n\n\n").messages(&format!("denoise in.csv --sigma 1 {HALVING}"));
    assert_says(&messages, &["3 in in.csv", "2 lines skipped: 2 blank"]);
}

#[test]
fn a_second_header_is_skipped_but_a_first_row_of_words_is_not() {
    let scratch = Scratch::with("id,y,se,\nArea,Estimate!!Income,Error!!Income,\na,2,1,\nb,4,1,\n");
    let line = format!("denoise in.csv {FLAGS} {HALVING}");
    assert_says(&scratch.messages(&line), &["1 of a second header"]);
    assert_close(&scratch.table(&line).numbers("y_post_mean"), &[1.0, 2.0], 1e-6);
    for row in ["a,withheld,withheld", "a,<LOD,unknown", "7,low,high", "a,low,1"] {
        Scratch::with(format!("id,y,se\n{row}\nb,4,1\n")).refuses(&line, 1, &["line 2"]);
    }
    let table = halved(b"id,y,se\na,low,high\nb,4,1\n", &format!("{FLAGS} --missing low --missing high"));
    assert_eq!(table.cells("id"), ["a", "b"]);
}

#[test]
fn a_row_of_codes_is_not_said_to_be_a_header() {
    let output = Scratch::with("id,y,se\na,1,1\nb,-,**\n").output(&format!("denoise in.csv {FLAGS}"));
    assert!(String::from_utf8(output.stderr).unwrap().ends_with("name it with --missing\n"));
}

#[test]
fn a_header_without_quoting_is_written_as_its_rows_are() {
    let line = "denoise in.csv --value y --sigma 1 --prior normal:0,0 --emit mean --quotes off";
    assert_eq!(Scratch::with("\"id\ty\n\"a\t2\n").text(line), "\"id\ty\ty_post_mean\n\"a\t2\t0.0\n");
}

#[test]
fn a_long_table_replaces_a_file_whole() {
    let rows = format!("{},2\n", "a".repeat(1000)).repeat(70_000);
    let (scratch, line) =
        (Scratch::with(format!("id,y\n{rows}")), format!("denoise in.csv --sigma 1 {HALVING}"));
    let expected = scratch.run(&line);
    scratch.run(&format!("{line} -o in.csv"));
    assert!(scratch.bytes("in.csv") == expected);
}

#[test]
fn padded_rows_give_the_results_of_plain_ones() {
    let cells =
        ["1.5", "-0.30000000000000004", "12345678.25", "2e-3", "NA", "", "-999", "7", "-0", "3.", ".5", "+1"];
    let rows = |pad: &str| {
        let row = |at: usize| {
            format!("{pad}{};#{};{}\r\n", cells[at % 12], at % 3, cells[at % 11].trim_matches('-'))
        };
        format!("y;g;se\r\n{}", String::from_iter((0..500).map(row)))
    };
    for mark in [".", ","] {
        let results = |pad| {
            let scratch = Scratch::with(rows(pad).replace('.', mark));
            scratch.run(&format!("denoise in.csv {FLAGS} {HALVING} --missing -999 -o out.npy"));
            (
                scratch.bytes("out.npy"),
                scratch.run(&format!("fit in.csv {FLAGS} --by g --method gaussian -o -")),
            )
        };
        assert!(results("") == results(" "));
    }
}

fn words() -> impl Strategy<Value = String> {
    let pieces =
        ["a", "7", "#", "---", "\"", "\\", ",", ";", "\t", " ", "|", "\n", "\r\n", "NA", "é", "[", "{"];
    prop::collection::vec(select(pieces.to_vec()), 0..5).prop_map(|pieces| pieces.concat())
}

/// A header and rows, with the numbers between two columns of any text.
fn csv_tables() -> impl Strategy<Value = Vec<[String; 4]>> {
    let row = (words(), select(vec!["2", "-0.5", "", "NA"]), words())
        .prop_map(|(id, y, note)| [id, y.into(), "1".into(), note]);
    (words(), words(), prop::collection::vec(row, 1..6)).prop_map(|(id, note, rows)| {
        [vec![[format!("id{id}x"), "y".into(), "se".into(), format!("note{note}x")]], rows].concat()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn valid_csv_is_read_and_what_is_written_is_read_back(table in csv_tables(), is_tsv: bool) {
        let mut writer = csv::Writer::from_writer(Vec::new());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let scratch = Scratch::with(writer.into_inner().unwrap());
        let (name, separator) = if is_tsv { ("out.tsv", b'\t') } else { ("out.csv", b',') };
        scratch.run(&format!("denoise in.csv {FLAGS} {HALVING} --threads 1 -o {name}"));
        let again = scratch.run(&format!("denoise {name} {FLAGS} {HALVING} --threads 1 --prefix again_"));
        let again = Table::parse(&again, separator);
        let lines = Vec::from_iter([&again.names].into_iter().chain(&again.rows).map(|row| &row[..4]));
        prop_assert_eq!(lines, Vec::from_iter(table.iter().map(|row| &row[..])));
    }

    #[test]
    fn every_line_is_a_row_or_refused_or_counted(
        lines in prop::collection::vec((words(), select(vec![",2,1", ",2,1", ",,", ",2,1", ""])), 1..4),
    ) {
        let body = String::from_iter(lines.iter().map(|(id, rest)| format!("{id}{rest}\n")));
        let scratch = Scratch::with(format!("id,y,se\n{body}last,2,1\n"));
        let output = scratch.output(&format!("denoise in.csv {FLAGS} {HALVING} --threads 1 --summary summary.json"));
        if output.status.success() {
            let skipped = scratch.json("summary.json")["skipped_lines"].clone();
            let skipped: u64 = skipped.as_object().unwrap().values().map(|lines| lines.as_u64().unwrap()).sum();
            let written = output.stdout.iter().filter(|&&byte| byte == b'\n').count();
            prop_assert_eq!(written + skipped as usize, body.matches('\n').count() + 2);
        } else {
            assert_says(&String::from_utf8_lossy(&output.stderr), &["error: in.csv: line "]);
        }
    }
}
