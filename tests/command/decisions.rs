//! `--threshold`, `--contrast`, s-values and the count of discoveries, under a known normal prior.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::scratch::{Scratch, Table, assert_close, assert_says};

/// With a noise sd of 1, a posterior is N(y/2, 1/2).
const CALL: &str = "denoise in.csv --sigma 1 --prior normal:0,1";

fn values(rows: usize) -> Vec<[f64; 2]> {
    (0..rows).map(|row| [1.3, 0.7].map(|turn| (5e3 * (turn * row as f64).sin()).round() / 1e3)).collect()
}

fn scratch(values: &[[f64; 2]]) -> Scratch {
    Scratch::with(values.iter().fold("a,b\n".to_owned(), |text, [a, b]| text + &format!("{a},{b}\n")))
}

#[test]
fn exceedance_loss_and_percentile_match_their_closed_forms() {
    let (values, unit, sd) = (values(30), Normal::standard(), 0.5_f64.sqrt());
    for (flag, t) in [("", 0.0), ("--threshold -0.5", -0.5), ("--threshold 90%", unit.inverse_cdf(0.9))] {
        let table =
            scratch(&values).table(&format!("{CALL} --value a --emit exceedance,loss,percentile {flag}"));
        let each = |of: &dyn Fn(f64) -> f64| Vec::from_iter(values.iter().map(|[a, _]| of(a / 2.0)));
        assert_close(&table.numbers("a_exceedance"), &each(&|mean| unit.sf((t - mean) / sd)), 1e-5);
        let loss = |mean: f64| (t - mean) * unit.cdf((t - mean) / sd) + sd * unit.pdf((t - mean) / sd);
        assert_close(&table.numbers("a_loss"), &each(&loss), 1e-5);
        assert_close(
            &table.numbers("a_percentile"),
            &each(&|mean| 100.0 * unit.cdf(mean / sd.hypot(1.0))),
            1e-3,
        );
    }
}

/// Each rate's mean with all those that are no larger.
fn svalues(rates: &[f64]) -> Vec<f64> {
    let mut sorted = rates.to_vec();
    sorted.sort_by(f64::total_cmp);
    let sums =
        Vec::from_iter(sorted.iter().scan(0.0, |sum, rate| Some(std::mem::replace(sum, *sum + rate) + rate)));
    let rank = |rate: &f64| sorted.partition_point(|other| *other <= rate * (1.0 + 1e-9));
    rates.iter().map(|rate| sums[rank(rate) - 1] / rank(rate) as f64).collect()
}

#[test]
fn s_values_rank_the_rows_of_every_chunk_even_from_a_pipe() {
    let values = values(200_000);
    let (scratch, flags) =
        (scratch(&values), "--sigma 1 --prior normal:0,1 --value a --emit svalue --summary s.json");
    let table =
        Table::parse(&scratch.run_piped(&format!("denoise - {flags}"), &scratch.bytes("in.csv")), b',');
    let rates = Vec::from_iter(values.iter().map(|[a, _]| Normal::standard().sf(a.abs() / 2_f64.sqrt())));
    assert_close(&table.numbers("a_svalue"), &svalues(&rates), 1e-6);
    let found = svalues(&rates).iter().filter(|&&svalue| svalue <= 0.05).count();
    assert_eq!(scratch.json("s.json")["discoveries"], serde_json::json!([{"column": "a", "rows": found}]));
}

#[test]
fn the_terminal_the_summary_and_the_report_count_the_discoveries() {
    let scratch = Scratch::with("a\n9\n-9\n0.1\n0\n");
    let said = scratch.messages(&format!("{CALL} --summary s.json --report r.html"));
    assert_eq!(scratch.json("s.json")["discoveries"][0]["rows"], 2);
    for text in [said, scratch.messages(CALL), scratch.read("r.html")] {
        assert_says(&text, &["2 rows are discoveries at a 5% false sign rate"]);
    }
}

#[test]
fn a_contrast_adds_the_results_of_a_difference() {
    let values = values(40);
    let flags = "--value a,b --emit mean,sd,mmse,svalue --contrast a,b --contrast b,a";
    let table = scratch(&values).table(&format!("{CALL} {flags}"));
    let names = "a_minus_b_post_mean a_minus_b_post_sd a_minus_b_svalue b_minus_a_post_mean b_minus_a_post_sd b_minus_a_svalue";
    assert_eq!(table.names[9..].join(" "), names);
    let means = Vec::from_iter(values.iter().map(|[a, b]| (b - a) / 2.0));
    assert_close(&table.numbers("b_minus_a_post_mean"), &means, 1e-5);
    assert_close(&table.numbers("a_minus_b_post_sd"), &[1.0; 40], 1e-5);
    let rates = Vec::from_iter(means.iter().map(|mean| Normal::standard().sf(mean.abs())));
    assert_close(&table.numbers("a_minus_b_svalue"), &svalues(&rates), 1e-5);
}

#[test]
fn a_decision_that_cannot_be_made_is_refused() {
    let scratch = scratch(&values(40));
    for (flags, words) in [
        ("--value a --threshold 1", "--emit exceedance or loss"),
        ("--value a --emit loss --threshold 100%", "between 0% and 100%"),
        ("--value a --emit loss --threshold inf", "a number"),
        ("--value a,b --contrast a,c", "two different value columns"),
        ("--value a,b --contrast a,a", "two different value columns"),
        ("--value a,b --contrast a,b --emit cov", "none of the results"),
        ("--value a --method kde --emit percentile", "no population"),
    ] {
        scratch.refuses(&format!("denoise in.csv --sigma 1 -o out.csv {flags}"), 2, &[words]);
    }
}
