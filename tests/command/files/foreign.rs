//! Formats that are not read.

use crate::formats::gzip;
use crate::scratch::{Scratch, assert_close};
use crate::text::halved;

#[test]
fn each_is_named_with_a_way_to_convert_it() {
    let formats: [(&[u8], [&str; 2]); 11] = [
        (b"SIMPLE  =                    T / conforms to FITS standard", ["FITS", "Astropy"]),
        (b"##fileformat=VCFv4.2\n#CHROM\ty\n1\t2\n", ["VCF", "bcftools"]),
        (b"$FL2@(#) IBM SPSS STATISTICS", ["SPSS", "CSV"]),
        (b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60\xb3\x14", ["SAS", "CSV"]),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", ["SAS", "CSV"]),
        (b"<stata_dta><header><release>118", ["Stata", "export delimited"]),
        (b"\x72\x02\x01\0\x03\0", ["Stata", "export delimited"]),
        (b"X\n\0\0\0\x03\0\x04", ["R data", "write.csv"]),
        (b"[\n  {\"y\": 1},\n  {\"y\": 2}\n]", ["JSON", "read_json"]),
        (b"{\"y\": 1}\n{\"y\": 2}\n", ["JSON", "lines=True"]),
        (b"{\"y\": [1, 2,", ["JSON", "read_json"]),
    ];
    for (content, phrases) in formats {
        for content in [content.to_vec(), gzip(content)] {
            Scratch::with(content).refuses("denoise in.csv --value y --sigma 1", 1, &phrases);
        }
    }
}

#[test]
fn a_header_that_starts_with_a_bracket_is_not_json() {
    for name in ["[id]", "[1]", "{id}", "["] {
        let table = halved(format!("{name},y\na,2\n").as_bytes(), "--value y --sigma 1");
        assert_close(&table.numbers("y_post_mean"), &[1.0], 1e-6);
    }
}
