//! Tables that report variances, p-values or ratios in place of a value and its standard error.

use rand::prelude::*;
use rand_distr::StandardNormal;
use statrs::function::erf::erfc;

use crate::noise::assert_same_results;
use crate::samples::{HALVING, Sample, csv_of};
use crate::scratch::{Scratch, assert_close, assert_says};

/// Log odds ratios `y`, a tenth of them not 0, in every form in which they are published.
fn published(rows: usize, seed: u64) -> Scratch {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(seed);
    let draw = |row: usize| {
        let se = rng.random_range(0.05..0.3);
        let sd = if row.is_multiple_of(10) { f64::hypot(se, 0.4) } else { se };
        (sd * rng.sample::<f64, _>(StandardNormal), se)
    };
    let (y, se): (Vec<f64>, Vec<f64>) = (0..rows).map(draw).unzip();
    let derived = |rule: fn(f64, f64) -> f64| Vec::from_iter(y.iter().zip(&se).map(|(&y, &se)| rule(y, se)));
    let p = derived(|y, se| erfc((y / se).abs() / std::f64::consts::SQRT_2));
    Scratch::with(csv_of(&[
        ("y", &y),
        ("se", &se),
        ("v", &derived(|_, se| se * se)),
        ("z", &derived(|y, se| y / se)),
        ("p", &p),
        ("mlp", &Vec::from_iter(p.iter().map(|p| -p.log10()))),
        ("ratio", &derived(|y, _| y.exp())),
        ("ci_lo", &derived(|y, se| (y - 1.959_963_984_540_054 * se).exp())),
        ("ci_hi", &derived(|y, se| (y + 1.959_963_984_540_054 * se).exp())),
    ]))
}

#[test]
fn each_form_gives_the_results_of_the_plain_one_and_is_remembered_by_a_model() {
    let scratch = published(500, 1);
    let mut expected = scratch.table(&format!("denoise in.csv --value y --se se {HALVING}"));
    let check = |flags: &str, expected: &_| {
        assert_same_results(&scratch.table(&format!("denoise in.csv {flags} {HALVING}")), expected, 1e-6);
        scratch.run(&format!("fit in.csv {flags} {HALVING} -o model.json"));
        assert_same_results(&scratch.table("apply model.json in.csv"), expected, 1e-6);
    };
    for noise in ["--variance v", "--p p", "--log10p mlp"] {
        check(&format!("--value y {noise}"), &expected);
    }
    expected.names.iter_mut().for_each(|name| *name = name.replace("y_post", "log_ratio_post"));
    for noise in
        ["--se se", "--z z", "--p p", "--ci ci_lo,ci_hi --ci-level 0.95", "--ci ci_* --ci-level 0.95"]
    {
        check(&format!("--value ratio --log {noise}"), &expected);
    }
}

#[test]
fn variances_serve_several_columns_with_correlations() {
    let scratch = Scratch::with("a,b,va,vb,sa,sb,r\n1,2,4,0.25,2,0.5,0.3\n-3,1,1,9,1,3,-0.5\n");
    let with = |noise| scratch.table(&format!("denoise in.csv --value a,b {noise} --corr r {HALVING}"));
    assert_same_results(&with("--variance va,vb"), &with("--se sa,sb"), 1e-12);
    scratch.refuses("denoise in.csv --value a,b --sigma 1 --corr r", 2, &["--corr"]);
    scratch.refuses("denoise in.csv --value a,b --p r", 2, &["--p", "one value column"]);
}

#[test]
fn p_values_at_the_ends_of_their_range() {
    let scratch = Scratch::with("y,p\n1,1e-400\n1,1\n0,0.5\n1,NA\n1,0\n");
    let line = "denoise in.csv --value y --p p --prior normal:0,1000";
    // SciPy gives z = 42.8264 for p = 1e-400, and 38.4854 for the smallest float.
    let expected = [1.0 / 42.8264, f64::NAN, f64::NAN, f64::NAN, 1.0 / 38.4854];
    assert_close(&scratch.table(line).numbers("y_post_sd"), &expected, 1e-6);
    assert_says(&scratch.messages(line), &["the p-value is 0 in 1 of the rows"]);
    scratch.run(&format!("{line} -o out.parquet"));
    let again = scratch.table(&(line.replace("in.csv", "out.parquet") + " --prefix again_"));
    assert_close(&again.numbers("again_y_post_sd"), &expected, 1e-6);
}

#[test]
fn a_number_outside_its_range_is_refused_with_its_place() {
    for (cell, flags, phrase) in [
        ("-4", "--value y --variance x", "variance -4.0 is negative"),
        ("7.3", "--value y --p x", "--log10p"),
        ("-0.1", "--value y --p x", "negative"),
        ("-2", "--value y --log10p x", "negative"),
        ("-0.2", "--value x --log --se y", "logarithm already"),
        ("0", "--value x --log --se y", "0 has no logarithm"),
        ("-1", "--value y --log --ci x,y --ci-level 0.95", "negative"),
    ] {
        let scratch = Scratch::with(format!("y,x\n1,0.5\n1,{cell}\n"));
        scratch.refuses(&format!("denoise in.csv {flags}"), 1, &["line 3, column \"x\"", phrase]);
    }
}

#[test]
fn ratios_without_log_draw_a_warning_and_other_values_do_not() {
    let names_log = |scratch: &Scratch, flags: &str| {
        scratch.messages(&format!("denoise in.csv --method gaussian {flags}")).contains("--log")
    };
    for seed in 0..4 {
        let scratch = published(300, seed);
        assert!(names_log(&scratch, "--value ratio --se se") && names_log(&scratch, "--value ratio --z z"));
        assert!(
            !names_log(&scratch, "--value ratio --se se --log") && !names_log(&scratch, "--value y --se se")
        );
        assert!(!names_log(&scratch, "--value ratio --ci ci_lo,ci_hi --ci-level 0.95 --log"));
        assert!(
            !names_log(&scratch, "--value p --sigma 0.1") && !names_log(&scratch, "--value se --sigma 0.5")
        );
        let Sample { y, se, .. } = Sample::with_noise_by_row(300, seed);
        for shift in [1.0, 7.0, 100.0] {
            let shifted = Vec::from_iter(y.iter().map(|y| y + shift));
            assert!(!names_log(&Scratch::with(csv_of(&[("y", &shifted), ("se", &se)])), "--value y --se se"));
        }
    }
    // Ratios that are all on one side of 1 show only by their name.
    assert!(names_log(&Scratch::with("OR,se\n1.3,0.05\n1.8,0.1\n1.2,0.02\n"), "--value OR --se se"));
}
