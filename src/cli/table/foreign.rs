//! Formats that are not read, each with the way to convert it.

use anyhow::{Result, bail};
use serde::de::IgnoredAny;

/// `head` is the first part of a file, after any decompression.
pub fn refuse(head: &[u8]) -> Result<()> {
    const SAS_MARK: &[u8] = b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60";
    let starts = |marks: &[&[u8]]| marks.iter().any(|mark| head.starts_with(mark));
    let (format, advice) = if starts(&[b"SIMPLE  ="]) {
        ("a FITS file", r#"convert it with Astropy: Table.read("in.fits").write("out.parquet")"#)
    } else if starts(&[b"##fileformat=VCF", b"BCF\x02"]) {
        (
            "a VCF file, which packs several fields in a cell",
            r"unpack those that you need with bcftools: bcftools query -H -f '%ID[\t%ES\t%SE]\n' in.vcf",
        )
    } else if starts(&[b"$FL2@(#)", b"$FL3@(#)"]) {
        ("an SPSS file", r#"save it as CSV, or in R: write.csv(haven::read_sav("in.sav"), "out.csv")"#)
    } else if starts(&[SAS_MARK, b"HEADER RECORD*******LIB"]) {
        ("a SAS file", r#"export it as CSV, or with pandas: read_sas("in.sas7bdat").to_csv("out.csv")"#)
    } else if starts(&[b"<stata_dta>"]) || matches!(head, [102..=115, 1 | 2, 1, 0, ..]) {
        ("a Stata file", "convert it in Stata: export delimited out.csv")
    } else if starts(&[b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"]) {
        ("an R data file", r#"load it in R, and then: write.csv(table, "out.csv")"#)
    } else if starts(&[b"FEA1\0"]) {
        ("a Feather file of version 1", "read it with PyArrow and write it again, which gives version 2")
    } else if starts(&[b"\xfd7z"]) || matches!(head, [b'B', b'Z', b'h', _, b'1', b'A', ..]) {
        ("compressed, but not with gzip or zstd", "decompress it into a pipe, and give - as input")
    } else if starts(&[b"<?xml", b"<!DOCTYPE", b"<html"]) {
        ("XML or HTML", "open it in the program that it is meant for, and save it as CSV")
    } else if is_json(head) {
        (
            "JSON",
            r#"convert it with pandas: read_json("in.json").to_csv("out.csv"), with lines=True for a record on each line"#,
        )
    } else if head.iter().take(16).any(|&byte| byte == 0) {
        (
            "not delimited text, a workbook, Parquet, Feather or .npy",
            "if it is text, save it as UTF-8, and if it is another of those, decompress it",
        )
    } else {
        return Ok(());
    };
    bail!("this is {format}; {advice}")
}

/// A header may start with a bracket too, but is then not one list or object alone on its lines.
fn is_json(head: &[u8]) -> bool {
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    matches!(head.trim_ascii_start(), [b'[' | b'{', ..])
        && match values.next() {
            Some(Err(error)) => error.is_eof(),
            _ => head[values.byte_offset()..].first().is_none_or(|byte| b"\r\n".contains(byte)),
        }
}
