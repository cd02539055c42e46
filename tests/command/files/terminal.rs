//! Users' text cannot drive a terminal, or make a page invalid.

use crate::scratch::{Scratch, assert_says};

const CONTROLS: &str = "\x1b[2J\x07\u{9b}\u{202e}\u{ffff}";

#[track_caller]
fn assert_printable(text: &str) {
    assert!(
        !text.contains(|c: char| "\x1b\x07\u{9b}\u{202e}\u{ffff}".contains(c)),
        "{}",
        text.escape_debug()
    );
}

#[test]
fn control_characters_in_names_and_labels_are_shown_as_escapes() {
    let (scratch, name) = (Scratch::empty(), format!("in{CONTROLS}\nwarning: forged.csv"));
    let rows = String::from_iter(
        (0..60).map(|row| format!("id{CONTROLS}{row},g{CONTROLS}{},{}\n", row % 2, row % 7)),
    );
    scratch.put(&name, format!("id,g,y{CONTROLS}\n{rows}"));
    for (flags, is_valid) in [("--by g", true), ("--covariates g", true), ("--value absent", false)] {
        let line = format!("denoise --sigma 1 -o out.csv --report page.html {flags}");
        let output = scratch.command(&line).arg(&name).output().unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), is_valid, "{messages}");
        assert_printable(&messages);
        assert_says(&messages, &["in\\u{1b}[2J", "\\nwarning: forged"]);
        assert_printable(&scratch.read("page.html"));
    }
    assert_says(&scratch.read("out.csv"), &[CONTROLS]);
}
