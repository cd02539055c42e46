//! `--margin`, and `--z` with no value column.

use crate::samples::HALVING;
use crate::scratch::{Scratch, assert_close, assert_says};
use crate::text::halved;

#[test]
fn a_margin_is_half_of_an_interval() {
    let table = halved(b"y,moe\n2,1.6448536269514722\n4,\n", "--value y --margin moe --ci-level 0.9");
    assert_close(&table.numbers("y_post_mean"), &[1.0, f64::NAN], 1e-6);

    let rows = String::from_iter(
        (1..40).map(|row| format!("{row},{},{},{}\n", row % 3 + 1, row - row % 3 - 1, row + row % 3 + 1)),
    );
    let scratch = Scratch::with(format!("y,moe,lo,hi\n{rows}"));
    let line = "in.csv --value y --ci-level 0.9 --df 5";
    scratch.run(&format!("fit {line} --margin moe -o model.json"));
    assert_eq!(scratch.text("apply model.json in.csv"), scratch.text(&format!("denoise {line} --ci lo,hi")));
}

#[test]
fn a_margin_needs_its_level_and_cannot_be_negative() {
    let (scratch, line) = (Scratch::with("y,moe\n2,1\n4,-555555555\n"), "denoise in.csv --value y");
    scratch.refuses(&format!("{line} --margin moe"), 2, &["--ci-level"]);
    scratch.refuses(&format!("{line} --se moe --ci-level 0.9"), 2, &["--margin"]);
    scratch.refuses(&format!("{line} --margin moe --ci-level 0.9"), 1, &["line 3", "\"moe\"", "--missing"]);
}

#[test]
fn z_statistics_are_denoised_themselves_where_no_value_column_is_plain() {
    for input in ["id,z\na,4\nb,0\n", "n,m,z\n1,2,4\n3,4,0\n"] {
        assert_close(&halved(input.as_bytes(), "--z z").numbers("z_post_mean"), &[2.0, 0.0], 1e-6);
    }
    assert_close(&halved(b"y,z\n4,4\n", "--z z").numbers("y_post_mean"), &[2.0], 1e-6);

    let scratch = Scratch::with("z,other,n\n4,6,1\n");
    assert_says(&scratch.messages(&format!("fit in.csv --z z {HALVING} -o model.json")), &["z statistics"]);
    assert_close(&scratch.table("apply model.json in.csv").numbers("z_post_mean"), &[2.0], 1e-6);
    assert_close(
        &scratch.table("apply model.json in.csv --z other").numbers("other_post_mean"),
        &[3.0],
        1e-6,
    );
    for flag in ["--df 4", "--log"] {
        scratch.refuses(&format!("denoise in.csv --z z {flag}"), 2, &["--value"]);
    }
}
