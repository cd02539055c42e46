//! Delimited text, as people and programs save it.

use crate::samples::HALVING;
use crate::scratch::{Scratch, Table, assert_close, assert_says};

pub fn halved(input: &[u8], flags: &str) -> Table {
    let scratch = Scratch::with(input);
    scratch.run(&format!("denoise in.csv -o out.tsv {flags} {HALVING}"));
    Table::parse(&scratch.bytes("out.tsv"), b'\t')
}

#[test]
fn each_form_of_a_table_gives_the_same_numbers() {
    let clean = "id,y,se\na,1.5,1\nb,-20.25,1\nc,300,1\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(order))
    };
    let forms: Vec<Vec<u8>> = vec![
        clean.into(),
        clean.trim_end().into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', "\r\r\n").into(),
        clean.replace('\n', ",\n").into(),
        clean.replace(',', "\t").into(),
        clean.replace(',', "|").into(),
        clean.replace(',', " , ").into(),
        clean.replace('-', "\u{2212}").into(),
        clean.replace("id,y,se", " ID , Y ,S_E").into(),
        clean.replace("\nb,", "\n\n,,\n# a note\nb,").into(),
        format!("\u{feff}{clean}").into(),
        format!("Results for y and se,,\n\n{clean},,\n\n").into(),
        format!("sep=;\n{}", clean.replace(',', ";")).into(),
        format!("# %ECSV 1.0\n# - {{name: y}}\n# y se\n{clean}").into(),
        format!("#{}", clean.replace(',', "\t")).into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        b"id;y;se\nZo\xe9;1,5;1\nb;-20,25;1\nc;300;1\n".into(),
        b"id,y,se\na,\"1,5\",1\nb,\"-20,25\",1\nc,300,1\n".into(),
        b"\"id\",\"y\",\"se\"\n\"a,\n\"\"b\",\"1.5\",\"1\"\n5\" disk,-2.025E+1,1\n#3,+300.,1\n".into(),
        b"\"y\" \"se\"\n\"row 1\" 1.5 1\n\"row 2\" -20.25 1\n\"row 3\" 300 1\n".into(),
        b"  id       y  se \n   a     1.5   1 \n   b  -20.25   1 \n   c     300   1 \n".into(),
        b"# y se\n1.5 1\n-20.25 1\n300 1\n".into(),
        b"id\ty\tse\n \tmas\tmas\n---\t---\t---\na\t1.5\t1\nb\t-20.25\t1\nc\t300\t1\n".into(),
    ];
    for form in forms {
        println!("{}", form.escape_ascii());
        assert_close(
            &halved(&form, "--value y --se se").numbers("y_post_mean"),
            &[0.75, -10.125, 150.0],
            1e-6,
        );
    }
}

#[test]
fn the_usual_spellings_of_a_missing_value_keep_their_rows() {
    let spellings =
        ["", "NA", "na", "NaN", "-nan", "N/A", "#N/A", "#NA", "<NA>", "NULL", "None", ".", "--", "\\N"];
    let rows = spellings.map(|gap| format!("{gap},x\n")).concat();
    let table = halved(format!("y,id\n{rows}2,x\n").as_bytes(), "--value y --sigma 1");
    assert_close(&table.numbers("y_post_mean"), &[&spellings.map(|_| f64::NAN)[..], &[1.0]].concat(), 1e-6);
}

#[test]
fn in_one_column_a_blank_line_between_rows_is_a_missing_value() {
    let table = halved(b"y\n2\n\n# a note\n#N/A\n4\n\n\n", "--sigma 1");
    assert_close(&table.numbers("y_post_mean"), &[1.0, f64::NAN, f64::NAN, 2.0], 1e-6);
}

#[test]
fn a_spreadsheet_error_is_not_taken_for_a_comment() {
    for error in ["#DIV/0!", "#NAME?"] {
        Scratch::with(format!("y\n2\n{error}\n4\n")).refuses(
            "denoise in.csv --sigma 1",
            1,
            &["line 3", error],
        );
    }
}

#[test]
fn cells_pass_through_as_they_were_typed() {
    let lines: [&[u8]; 5] =
        [b"5853498713190525696,1.50", b"007,1e0", b"Zo\xe9, 2", b"\"a,\"\"b\"\"\n\",3", b"\"1-Mar\",4"];
    let scratch = Scratch::with([b"id,y\n", &lines.join(&b'\n')[..]].concat());
    let output = scratch.run("denoise in.csv --value y --sigma 1 --prior normal:0,0 --emit mean");
    let expected =
        [&b"id,y,y_post_mean\n"[..], &lines.map(|line| [line, b",0.0\n"].concat()).concat()].concat();
    assert_eq!(output.escape_ascii().to_string(), expected.escape_ascii().to_string());
}

#[test]
fn the_name_of_the_output_picks_its_separator_and_decimal_mark() {
    let semicolons = "id;y\na,b;1,5\n";
    for (input, name, expected) in [
        (semicolons, "out.csv", "id;y;y_post_mean\na,b;1,5;1,5\n"),
        (semicolons, "out.txt", "id;y;y_post_mean\na,b;1,5;1,5\n"),
        (semicolons, "out.tsv", "id\ty\ty_post_mean\na,b\t1.5\t1.5\n"),
        ("id\ty\na,b\t1,5\n", "OUT.CSV", "id,y,y_post_mean\n\"a,b\",1.5,1.5\n"),
        ("id  y\n a 1.5\n b NA\n", "out.txt", "id y y_post_mean\n a 1.5 1.5\n b NA NA\n"),
    ] {
        let scratch = Scratch::with(input);
        scratch
            .run(&format!("denoise in.csv --value y --sigma 1 --prior normal:1.5,0 --emit mean -o {name}"));
        assert_eq!(scratch.read(name), expected);
    }
}

#[test]
fn a_mark_that_could_be_for_thousands_needs_a_flag() {
    for (input, mark) in [("id\ty\na\t1,234\n", "comma"), ("id;y\na;1.234\n", "point")] {
        Scratch::with(input).refuses(
            "denoise in.csv --value y --sigma 1",
            1,
            &["line 2", "234", "--decimal"],
        );
        let table = halved(input.as_bytes(), &format!("--value y --sigma 1 --decimal {mark}"));
        assert_close(&table.numbers("y_post_mean"), &[0.617], 1e-6);
    }
}

#[test]
fn numbers_that_would_be_misread_are_refused() {
    for (input, phrase) in [
        ("id,y\na,0.5\nb,\"1,234.5\"\n", "thousands"),
        ("id;y\na;0,5\nb;1.234,5\n", "thousands"),
        ("id;y\na;0,5\nb;1.5\n", "--decimal"),
        ("id,y\na,0.5\nb,1,5\n", "3 cells"),
        ("id,y\na,0.5\nb,<0.01\n", "<0.01"),
        ("id,y\na,0.5\nb\n", "cut off"),
        ("id,y\na,0.5\n\"b,1\nc,2\n", "quote"),
    ] {
        Scratch::with(input).refuses("denoise in.csv --value y --sigma 1 -o out.csv", 1, &["line 3", phrase]);
    }
    Scratch::with("id,y\na,1,5\nb,2,5\n").refuses("denoise in.csv --value y --sigma 1", 1, &["line 2"]);
}

#[test]
fn thousands_marks_are_not_taken_for_separators_when_no_column_is_named() {
    for (input, phrase) in [
        ("id;y\na;1.464,36\nb;2.500,17\n", "thousands"),
        ("id;y\na;1\u{a0}464,36\nb;2\u{a0}500,17\n", "thousands"),
        ("id,y\na,\"1,464.36\"\nb,\"2,500.17\"\n", "thousands"),
        ("y\n1.464,36\n2.500,17\n", "thousands"),
    ] {
        Scratch::with(input).refuses("denoise in.csv --sigma 1", 1, &["line 2", phrase]);
    }
}

#[test]
fn a_name_may_hold_a_comma() {
    let input = "id,\"lift,%\"\na,4\n";
    Scratch::with(input).refuses("denoise in.csv --value lift,% --sigma 1", 2, &["\\,"]);
    assert_close(
        &halved(input.as_bytes(), "--value lift\\,% --sigma 1").numbers("lift,%_post_mean"),
        &[2.0],
        1e-6,
    );
}

#[test]
fn a_fault_far_into_a_file_names_its_line() {
    let rows = "\"two\r\nlines\",1\r\n\r\nplain,2\r\n".repeat(100_000);
    let scratch = Scratch::with(format!("title\r\nid,y\r\n{rows}last,oops\r\n"));
    scratch.refuses("denoise in.csv --value y --sigma 1 -o out.csv", 1, &["line 400003,", "oops"]);
}

#[test]
fn a_row_of_totals_draws_a_warning() {
    let messages = Scratch::with("id,y\na,1\nb,2\nTotal,3\n").messages("denoise in.csv --sigma 1");
    assert_says(&messages, &["warning: the last row (line 4)"]);
}
