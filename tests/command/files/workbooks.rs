//! Excel workbooks.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::damage::survives_damage;
use crate::samples::HALVING;
use crate::scratch::{Scratch, assert_close, assert_says};
use crate::text::halved;

const LINE: &str = "denoise in.csv --value y --sigma 1";
const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn zipped(files: &[(String, String)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each sheet has its attributes and its XML. Style 1 is a date's.
fn workbook(sheets: &[(&str, String)]) -> Vec<u8> {
    let relation = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{RELATION}/{kind}" Target="{target}"/>"#)
    };
    let (mut files, mut list, mut relations) =
        (Vec::new(), String::new(), relation("s", "styles", "styles.xml"));
    for (index, (attributes, xml)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet {attributes} sheetId="{index}" r:id="r{index}"/>"#);
        relations += &relation(&format!("r{index}"), "worksheet", &format!("worksheets/{index}.xml"));
        files.push((format!("xl/worksheets/{index}.xml"), format!("<worksheet>{xml}</worksheet>")));
    }
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#;
    let others = [
        (
            "_rels/.rels",
            format!("<Relationships>{}</Relationships>", relation("w", "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{list}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>")),
        ("xl/styles.xml", styles.into()),
    ];
    files.extend(others.map(|(name, xml)| (name.to_owned(), xml)));
    zipped(&files)
}

/// A cell is a number, XML, or else text, which `'` may force.
fn sheet(rows: &[&[&str]]) -> String {
    let cell = |text: &&str| match text.parse::<f64>() {
        Ok(_) => format!("<c><v>{text}</v></c>"),
        _ if text.starts_with('<') => text.to_string(),
        _ if text.is_empty() => "<c/>".into(),
        _ => format!(r#"<c t="inlineStr"><is><t>{}</t></is></c>"#, text.trim_start_matches('\'')),
    };
    let row = |cells: &&[&str]| format!("<row>{}</row>", String::from_iter(cells.iter().map(cell)));
    format!("<sheetData>{}</sheetData>", String::from_iter(rows.iter().map(row)))
}

fn one_sheet(xml: String) -> Vec<u8> {
    workbook(&[(r#"name="Data""#, xml)])
}

#[test]
fn cells_keep_their_values() {
    let input = one_sheet(sheet(&[
        &["", "A title"],
        &[],
        &["", "id", "y", "note"],
        &["", "'007", "0.30000000000000004", r#"<c s="1"><v>45292</v></c>"#],
        &["", "12", "<c><f>1+1</f><v>2</v></c>", r#"<c s="1"><v>45292.75</v></c>"#],
        &[],
        &["", "#3", "'4", "\"é\\\",\nb,1,c"],
        &["", "---", r#"<c t="e"><v>#N/A</v></c>"#, r#"<c t="b"><v>1</v></c>"#],
        &["", "e", "-2e-300"],
    ]));
    let table = halved(&input, "--value y --sigma 1");
    assert_eq!(table.cells("id"), ["007", "12", "#3", "---", "e"]);
    assert_eq!(table.cells("y"), ["0.30000000000000004", "2", "4", "#N/A", "-2e-300"]);
    assert_eq!(table.cells("note"), ["2024-01-01", "2024-01-01T18:00:00", "\"é\\\",\nb,1,c", "TRUE", ""]);
    assert_close(&table.numbers("y_post_mean"), &[0.15, 1.0, 2.0, f64::NAN, 0.0], 1e-6);
    survives_damage(&Scratch::empty(), &input, &format!("denoise damaged --value y --sigma 1 {HALVING}"));
}

#[test]
fn a_cell_that_is_no_number_is_refused_with_its_row() {
    for (cell, phrase) in [
        (r#"<c t="e"><v>#DIV/0!</v></c>"#, "#DIV/0!"),
        (r#"<c s="1"><v>45292</v></c>"#, "2024-01-01"),
        ("<c><f>1+1</f><v></v></c>", "formula"),
    ] {
        let rows: [&[&str]; 4] = [&["A title\non two lines"], &["id", "y"], &["a\nb", "1"], &["c", cell]];
        Scratch::with(one_sheet(sheet(&rows))).refuses(LINE, 1, &["row 4, column \"y\"", phrase]);
    }
}

#[test]
fn a_cell_that_is_merged_over_rows_belongs_to_each() {
    let rows = sheet(&[&["g", "y"], &["a", "1"], &["", "2"], &["", "3"]]);
    let input = one_sheet(rows + r#"<mergeCells><mergeCell ref="A2:A3"/></mergeCells>"#);
    assert_eq!(halved(&input, "--value y --sigma 1").cells("g"), ["a", "a", ""]);
}

#[test]
fn the_first_visible_sheet_is_read_unless_another_is_named() {
    let holding = |y| sheet(&[&["y"], &[y]]);
    let input = workbook(&[
        (r#"name="Old" state="hidden""#, holding("2")),
        (r#"name="First""#, holding("4")),
        (r#"name="Second""#, holding("6")),
    ]);
    for (flag, mean) in [("", 2.0), ("--sheet second", 3.0), ("--sheet Old", 1.0)] {
        assert_close(&halved(&input, &format!("--sigma 1 {flag}")).numbers("y_post_mean"), &[mean], 1e-6);
    }
    let scratch = Scratch::with(input);
    scratch.refuses(&format!("{LINE} --sheet Third"), 2, &["no sheet \"Third\"", "\"Second\""]);
    scratch.refuses("denoise in.csv --value x --sigma 1", 2, &["no column", "\"First\"", "--sheet"]);
    scratch.refuses(&format!("{LINE} --separator tab"), 2, &["workbook"]);
    assert_says(
        &scratch.messages(&format!("{LINE} {HALVING} --summary summary.json")),
        &["\"First\"", "--sheet"],
    );
    assert_eq!(scratch.json("summary.json")["sheet"], json!("First"));
    Scratch::with("y\n1\n").refuses(&format!("{LINE} --sheet First"), 2, &["--sheet is for a workbook"]);
}

#[test]
fn a_workbook_past_its_limits_is_refused() {
    let far = r#"<c r="XFD1048576"><v>1</v></c>"#;
    Scratch::with(one_sheet(sheet(&[&["y"], &["1"], &[far]]))).refuses(
        LINE,
        1,
        &["limit of 50,000,000 cells"],
    );

    // The archive's list of files states their sizes, 24 bytes into each entry.
    let mut large = one_sheet(sheet(&[&["y"], &["1"]]));
    let entry = large.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    large[entry + 24..][..4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    Scratch::with(large).refuses(LINE, 1, &["limit of 512 MiB", "CSV"]);
}

#[test]
fn another_archive_is_not_taken_for_a_workbook() {
    Scratch::with(zipped(&[("in.csv".into(), "y\n1\n".into())])).refuses(LINE, 1, &["zip archive", "as CSV"]);
}

#[test]
fn a_workbook_of_excel_97_is_read() {
    let input = include_bytes!("excel_97.xls");
    let table = halved(input, "--value y --sigma 1");
    assert_eq!((table.cells("id"), table.cells("g")), (vec!["007", "Zoé"], vec!["a", "a"]));
    assert_close(&table.numbers("y_post_mean"), &[0.75, -2.0], 1e-6);
    survives_damage(&Scratch::empty(), input, &format!("denoise damaged --value y --sigma 1 {HALVING}"));
}
