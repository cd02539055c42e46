//! Weights, replicates, and what a fit infers about the noise.

use crate::samples::Sample;
use crate::scratch::{Scratch, assert_close, assert_says};

#[test]
fn weights_are_read_for_a_fit_alone_and_refused_with_their_line() {
    let scratch = Scratch::with("y,times\n-3,40\n0.2,90\n9,0\n1.1,12.5\n");
    scratch.put("copies.csv", "y,times\n-3,15\n0.2,90\n1.1,12.5\n-3,25\n");
    scratch.run("fit copies.csv --sigma 1 --weight times -o model.json");
    scratch.put("new.csv", "y\n-3\n0.2\n9\n1.1\n");
    let denoised = scratch.table("denoise in.csv --sigma 1 --weight times").numbers("y_post_mean");
    assert_close(&scratch.table("apply model.json new.csv").numbers("y_post_mean"), &denoised, 1e-9);
    scratch.refuses("apply model.json in.csv --weight times", 2, &["--weight"]);
    for (weight, words) in [("-1", "negative"), ("inf", "infinite"), ("", "missing")] {
        scratch.put("bad.csv", format!("y,c,times\n1,2,1\n2,3,{weight}\n"));
        let line = "denoise bad.csv --value y --sigma 1 --covariates c --weight times -o out.csv";
        scratch.refuses(line, 1, &["line 3", "\"times\"", words]);
    }
}

#[test]
fn replicates_equal_their_means_with_standard_errors() {
    let scratch = Scratch::with("r1,r2,r3\n1,2,3\n,4,6\n7,,\nNA,,\n0,4,\n5,5,5\n");
    scratch.put("means.csv", "y,variance,df\n2,0.3333333333333333,2\n5,1,1\n7,,0\nNA,,\n2,4,1\n5,0,2\n");
    let means = |line: &str, name: &str| {
        let mut means = scratch.table(line).numbers(&format!("{name}_post_mean"));
        assert!(means.remove(3).is_nan());
        means
    };
    let expected = means("denoise means.csv --value y --variance variance --df df", "y");
    assert_close(&means("denoise in.csv --replicates r*", "replicates"), &expected, 1e-6);
    scratch.run("fit in.csv --replicates r1,r2,r3 -o model.json");
    assert_close(&means("apply model.json in.csv", "replicates"), &expected, 1e-6);
    for (flags, words) in [
        ("r1,r2 --value r3", "--value"),
        ("r1,r2 --sigma 1", "--sigma"),
        ("r1,r2 --df 3", "--df"),
        ("r1", "two or more"),
        ("r1,r2,r1", "once"),
        ("r1,r2 --covariates r2", "--covariates"),
    ] {
        scratch.refuses(&format!("denoise in.csv -o out.csv --replicates {flags}"), 2, &[words]);
    }
    scratch.refuses("denoise in.csv -o out.csv --replicates r* --log", 1, &["line 6", "\"r1\""]);
}

#[test]
fn a_finding_is_in_a_warning_the_summary_the_report_and_the_model() {
    let scratch = Scratch::with(Sample::with_unit_noise(2000, 1).csv());
    let messages = scratch.messages("fit in.csv --value y --sigma 9 -o model.json --report page.html");
    assert_says(&messages, &["warning", "overstated"]);
    assert_says(&String::from_utf8(scratch.bytes("page.html")).unwrap(), &["Sd of the central values of y"]);
    scratch.run("apply model.json in.csv -o out.csv --summary summary.json");
    let summary: serde_json::Value = serde_json::from_slice(&scratch.bytes("summary.json")).unwrap();
    assert!(summary["inferred_noise"]["overstated"][0].as_f64().unwrap() < 0.5);
    assert!(summary["inferred_noise"]["design_effect"].is_null());
}
