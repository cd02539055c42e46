use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cli::table::text::quotes::unquoted;

type Cells = Vec<Vec<u8>>;

fn syntax(separator: Separator, quotes: Quotes) -> Syntax {
    Syntax { separator, quotes, is_sheet: false }
}

/// Each record's end and its cells, until one is malformed.
fn records(bytes: &[u8], syntax: Syntax) -> Vec<(usize, Cells)> {
    let (mut found, mut cells, mut at) = (Vec::new(), Vec::new(), 0);
    while at < bytes.len() {
        let Ok(record) = record(bytes, at, syntax, &mut cells) else { break };
        at = record.next;
        found.push((at, cells.iter().map(|cell| unquoted(&bytes[cell.clone()]).into_owned()).collect()));
    }
    found
}

fn text(alphabet: &'static [u8], longest: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(select(alphabet), 0..longest)
}

fn table(awkward: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<Cells>> {
    let cell = prop_oneof![text(b"ab1.\x0b\x80\xff", 20), awkward];
    prop::collection::vec(prop::collection::vec(cell, 3), 1..6)
}

fn separators() -> impl Strategy<Value = Separator> {
    select(&[Separator::Comma, Separator::Tab, Separator::Semicolon, Separator::Space][..])
}

proptest! {
    // `PROPTEST_CASES` makes these a longer fuzz.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn reads_what_the_csv_crate_writes_and_cuts_only_between_records(
        table in table(text(b"a ,;\t\"\"\\\\\n\r", 8)),
        separator in select(&[Separator::Comma, Separator::Tab, Separator::Semicolon][..]),
        is_crlf: bool,
    ) {
        let ending = if is_crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut writer = csv::WriterBuilder::new().delimiter(separator.byte()).terminator(ending).from_writer(Vec::new());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let bytes = writer.into_inner().unwrap();

        for quotes in [Quotes::Auto, Quotes::Strict] {
            let (ends, cells): (Vec<usize>, Vec<_>) = records(&bytes, syntax(separator, quotes)).into_iter().unzip();
            prop_assert_eq!(&cells, &table);
            for length in 0..=bytes.len() {
                let last_end = ends.iter().copied().rfind(|&end| end <= length).unwrap_or(0);
                prop_assert_eq!(whole_records(&bytes[..length], syntax(separator, quotes), false), last_end);
            }
        }
    }

    /// But for a row with both a quote and a line break, whose first line can be valid CSV.
    #[test]
    fn reads_what_r_writes(table in prop_oneof![table(text(b"a #,;\t\"\"", 8)), table(text(b"a ,\n", 8))], separator in separators()) {
        let quoted = |cell: &Vec<u8>| {
            let pieces = Vec::from_iter(cell.split(|&byte| byte == b'"'));
            [&b"\""[..], &pieces.join(&b"\\\""[..]), b"\""].concat()
        };
        let line = |row: &Cells| [Vec::from_iter(row.iter().map(quoted)).join(&separator.byte()), b"\n".into()].concat();
        let bytes = Vec::from_iter(table.iter().flat_map(line));
        let cells = Vec::from_iter(records(&bytes, syntax(separator, Quotes::Auto)).into_iter().map(|record| record.1));
        prop_assert_eq!(cells, table);
    }

    #[test]
    fn any_text_is_read_alike_wherever_its_blocks_end(
        bytes in text(b"a ,\t\"\"\"\\\n\n\r", 40),
        separator in separators(),
        quotes in select(&[Quotes::Auto, Quotes::Strict, Quotes::Off][..]),
    ) {
        let syntax = syntax(separator, quotes);
        let whole = records(&bytes, syntax);
        // A malformed record ends the run, so what follows it does not matter.
        let valid = whole.last().map_or(0, |record| record.0);
        for length in 0..=bytes.len() {
            let cut = whole_records(&bytes[..length], syntax, false);
            let before = Vec::from_iter(whole.iter().filter(|record| record.0 <= cut).cloned());
            prop_assert!(cut > valid || before.last().map_or(0, |record| record.0) == cut);
            prop_assert_eq!(records(&bytes[..cut], syntax), before);
        }
    }
}

#[test]
fn a_backslash_escapes_a_quote_only_where_the_record_is_not_valid_csv() {
    for (line, texts) in [
        (r#""disk 5\"","x""#, [r#"disk 5""#, "x"]),
        (r#""say \"a\", then",1"#, [r#"say "a", then"#, "1"]),
        (r#""12\", round",1"#, [r#"12", round"#, "1"]),
        (r#""C:\dir\","x""#, [r"C:\dir\", "x"]),
        (r#""a\""b",1"#, [r#"a\"b"#, "1"]),
        ("\"a\\\"\"\nb\",1", ["a\\\"\nb", "1"]),
    ] {
        let found =
            records(format!("{line}\n\"next\",2\n").as_bytes(), syntax(Separator::Comma, Quotes::Auto));
        assert_eq!(found[0].1, texts.map(str::as_bytes), "{line}");
    }
}

#[test]
fn aligned_cells_ignore_their_padding() {
    let found = records(b"  a \t \"b c\"   5\"  \r\n", syntax(Separator::Space, Quotes::Auto));
    assert_eq!(found, [(20, vec![b"a".to_vec(), b"b c".to_vec(), b"5\"".to_vec()])]);
}
