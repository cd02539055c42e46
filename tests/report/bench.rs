use serde_json::Value;

use crate::{Scratch, assert_near};

fn bench(flags: &str) -> Value {
    serde_json::from_str(&Scratch::empty().text(&format!("bench --json {flags}"))).unwrap()
}

fn methods(outcome: &Value) -> Vec<&str> {
    outcome["results"].as_array().unwrap().iter().map(|row| row["method"].as_str().unwrap()).collect()
}

/// Under N(0, 9) with unit noise, the posterior has mean 0.9 y and variance 0.9, and y has variance 10.
#[test]
fn scores_match_the_closed_forms_of_a_normal_prior() {
    let outcome = bench("--prior normal -d 2 --rows 10000 --repeats 2 --level 0.9 --method gaussian");
    assert_eq!(methods(&outcome), ["raw", "gaussian", "exact"]);
    let figure = |row: usize, key: &str| outcome["results"][row][key].as_f64().unwrap();
    assert_near(figure(0, "error"), 2.0, 0.06);
    assert_near(figure(0, "regret_percent"), 100.0 * 0.1 / 0.9, 0.4);
    assert_near(figure(0, "interval_width"), 2.0 * 1.644854, 1e-5);
    assert_near(figure(1, "regret_percent"), 0.0, 0.05);
    assert_near(figure(2, "error"), 1.8, 0.06);
    assert_near(figure(2, "regret_percent"), 0.0, 0.0);
    assert_near(figure(2, "interval_width"), 2.0 * 1.644854 * 0.9f64.sqrt(), 1e-5);
    for row in 0..3 {
        assert_near(figure(row, "coverage"), 0.9, 0.007);
    }
    assert!(figure(1, "rows_per_second") > 0.0);
}

#[test]
fn a_method_that_cannot_run_says_why_and_the_others_go_on() {
    let table = Scratch::empty().text("bench --rows 1000 --se-range 0.5,2");
    let rows: Vec<_> = table.split("\n\n").nth(1).unwrap().lines().skip(1).collect();
    let names: Vec<_> = rows.iter().map(|row| row.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["raw", "gaussian", "kde", "npmle", "deconv", "exact"]);
    assert!(rows.iter().all(|row| row.contains("not run") == row.starts_with("kde")), "{table}");
}

/// The best linear rule leaves v/(1 + v) a row, where v is the variance of the means.
#[test]
fn the_sparse_means_design_gives_the_linear_rule_its_known_risk() {
    let outcome = bench("--sparse-means --repeats 20 --method gaussian");
    let cases = outcome["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 12);
    for case in cases {
        let (share, value) = (case["nonzero"].as_f64().unwrap() / 1000.0, case["value"].as_f64().unwrap());
        let variance = share * (1.0 - share) * value * value;
        let error = |row: usize| case["results"][row]["error"].as_f64().unwrap();
        assert_near(error(0), 1.0, 0.04);
        assert_near(error(1), variance / (1.0 + variance), 0.04);
        assert!(error(2) < error(1));
    }
}

#[test]
fn a_run_too_large_for_memory_is_refused_at_once() {
    Scratch::empty().refuses("bench --rows 1000000000000", 2, &["at most"]);
}

#[test]
fn a_survey_s_verdict_is_that_of_denoising_the_exported_problem() {
    let (scratch, flags) = (Scratch::empty(), "--survey trend --seed 5");
    let survey = bench(&format!("{flags} --repeats 3 --level 0.8"));
    let verdict = &survey["kinds"][0]["problems"][2];
    scratch.put("problem.csv", scratch.text(&format!("bench {flags} --export 2")));
    let table = scratch.text("denoise problem.csv --value y --se se --emit mean,interval,lfsr --level 0.8");
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let rows: Vec<std::collections::HashMap<String, f64>> =
        reader.deserialize().map(Result::unwrap).collect();
    let error = |of: &str| rows.iter().map(|row| (row[of] - row["truth"]).powi(2)).sum::<f64>();
    let covered = rows.iter().filter(|row| (row["y_lower"]..=row["y_upper"]).contains(&row["truth"]));
    let calls = rows.iter().filter(|row| row["y_lfsr"] < 0.05);
    assert_near(verdict["relative_error"].as_f64().unwrap(), error("y_post_mean") / error("y"), 1e-4);
    assert_near(verdict["coverage"].as_f64().unwrap(), covered.count() as f64 / rows.len() as f64, 1e-3);
    assert_near(
        verdict["promised_false_signs"].as_f64().unwrap(),
        calls.map(|row| row["y_lfsr"]).sum(),
        0.06,
    );
}

/// The NPMLE's intervals are known to be too short.
#[test]
fn a_survey_lists_the_problems_that_go_badly() {
    let table = Scratch::empty().text("bench --survey plain,null --repeats 6 --method npmle");
    assert!(table.contains("\nnull  ") && table.contains("\n  covers 0."), "{table}");
    Scratch::empty().refuses("bench --survey --export 1", 2, &["one kind"]);
}

#[test]
fn counts_and_estimated_errors_are_scored_against_their_exact_posterior() {
    for (flags, most_regret) in
        [("--exposure 1,50", 0.5), ("--trials 5,200", 0.5), ("--df 4 --sigma 0.4", 1.5)]
    {
        let outcome = bench(&format!("--prior normal:-1,0.5 --method deconv --level 0.9 {flags}"));
        let figure = |row: usize, key: &str| outcome["results"][row][key].as_f64().unwrap();
        assert!(
            figure(1, "regret_percent") < most_regret && figure(2, "error") < 0.8 * figure(0, "error"),
            "{outcome}"
        );
        assert_near(figure(1, "coverage"), 0.9, 0.015);
        assert_near(figure(2, "coverage"), 0.9, 0.015);
    }
}
