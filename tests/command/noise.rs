//! The ways to state the noise.

use crate::samples::{HALVING, Sample, csv_of};
use crate::scratch::{Scratch, Table, assert_close, assert_says};

#[track_caller]
pub fn assert_same_results(found: &Table, expected: &Table, tolerance: f64) {
    for name in expected.names.iter().filter(|name| name.contains("post_")) {
        assert_close(&found.numbers(name), &expected.numbers(name), tolerance);
    }
}

#[test]
fn z_statistics_and_intervals_equal_their_standard_errors() {
    const Z_OF_90_PERCENT: f64 = 1.644_853_626_951_472_2;
    let Sample { y, se, .. } = Sample::with_noise_by_row(1_000, 1);
    let derived = |rule: fn(f64, f64) -> f64| Vec::from_iter(y.iter().zip(&se).map(|(&y, &se)| rule(y, se)));
    let z = derived(|y, se| y / se);
    let (low, high) = (derived(|y, se| y - Z_OF_90_PERCENT * se), derived(|y, se| y + Z_OF_90_PERCENT * se));
    let scratch = Scratch::with(csv_of(&[("y", &y), ("se", &se), ("z", &z), ("lo", &low), ("hi", &high)]));
    for (prior, tolerance) in [(HALVING, 1e-8), ("", 1e-4)] {
        let with = |noise: &str| scratch.table(&format!("denoise in.csv --value y {noise} {prior}"));
        let expected = with("--se se");
        assert_same_results(&with("--z z"), &expected, tolerance);
        assert_same_results(&with("--ci lo,hi --ci-level 0.9"), &expected, tolerance);
    }
}

#[test]
fn a_z_of_zero_leaves_the_standard_error_missing() {
    let table = Scratch::with("y,z\n0,0\n-4,4\n").table(&format!("denoise in.csv --value y --z z {HALVING}"));
    assert_close(&table.numbers("y_post_mean"), &[f64::NAN, -2.0], 1e-6);
}

/// Three columns whose noise has sds 0.5, 0.75 and 1, and correlations 0.5, −0.25 and 0.125.
fn three_columns() -> Scratch {
    let [a, b, c] = [1, 2, 3].map(|seed| Sample::with_unit_noise(600, seed).y);
    let [sa, sb, sc, ab, ac, bc] = [0.5, 0.75, 1.0, 0.5, -0.25, 0.125].map(|number| vec![number; 600]);
    let names = ["a", "b", "c", "sa", "sb", "sc", "ab", "ac", "bc"];
    let columns = [a, b, c, sa, sb, sc, ab, ac, bc];
    let scratch =
        Scratch::with(csv_of(&Vec::from_iter(names.into_iter().zip(columns.iter().map(Vec::as_slice)))));
    scratch.put("cov.txt", "0.25 0.1875 -0.125\n0.1875 0.5625 0.09375\n-0.125 0.09375 1\n");
    scratch
}

#[test]
fn shared_noise_equals_the_same_noise_by_row() {
    let scratch = three_columns();
    for (fit, tolerance) in [(HALVING, 1e-9), ("--method gaussian", 1e-3), ("", 1e-3)] {
        let with =
            |noise| scratch.table(&format!("denoise in.csv --value a,b,c --emit mean,cov {noise} {fit}"));
        assert_same_results(&with("--noise-cov cov.txt"), &with("--se sa,sb,sc --corr ab,ac,bc"), tolerance);
        assert_same_results(&with("--sigma 0.5,0.75,1"), &with("--se sa,sb,sc"), tolerance);
    }
}

#[test]
fn a_covariance_is_read_as_numpy_pandas_r_and_excel_save_it() {
    let scratch = Scratch::with("a,b\n1,2\n");
    for matrix in [
        "1 0.5\n0.5 3\n",
        "# by savetxt\n1.0e+00,5.0e-01\n5.0e-01,3.0e+00\n",
        "[[1, 0.5], [0.5, 3]]",
        ",b,a\nb,3,0.5\na,0.5,1\n",
        "\"a\" \"b\"\n\"a\" 1 0.5\n\"b\" 0.5 3\n",
        "\u{feff}1;0,5\r\n0,5;3\r\n;\r\n",
    ] {
        scratch.put("cov", matrix);
        let table = scratch.table(&format!("denoise in.csv --value a,b --noise-cov cov {HALVING}"));
        // (I + Σ)⁻¹ y
        assert_close(&table.numbers("a_post_mean"), &[3.0 / 7.75], 1e-9);
        assert_close(&table.numbers("b_post_mean"), &[3.5 / 7.75], 1e-9);
    }
}

#[test]
fn a_matrix_that_is_no_covariance_of_these_columns_is_refused() {
    let scratch = Scratch::with("a,b\n1,2\n");
    for (matrix, phrase) in [
        ("1 0 0\n0 1 0\n0 0 1\n", "2 rows of 2"),
        ("1 x\n0 1\n", "line 1"),
        ("1 2\n2 1\n", "positive"),
        ("1 0.5\n0 1\n", "symmetric"),
    ] {
        scratch.put("cov.txt", matrix);
        scratch.refuses("denoise in.csv --value a,b --noise-cov cov.txt -o out.csv", 1, &["cov.txt", phrase]);
    }
}

#[test]
fn a_missing_coordinate_is_estimated_from_the_other() {
    let scratch = Scratch::with("a,b\n4,\n");
    scratch
        .put("prior.json", r#"{"weights": [1], "means": [[0, 0]], "covariances": [[[1, 0.5], [0.5, 1]]]}"#);
    let table = scratch.table("denoise in.csv --value a,b --sigma 1 --prior prior.json");
    assert_close(&table.numbers("b_post_mean"), &[1.0], 1e-9);
    assert_close(&table.numbers("b_post_sd"), &[0.875_f64.sqrt()], 1e-9);
}

#[test]
fn sixty_four_columns_share_their_strength() {
    let signal = Sample::with_unit_noise(500, 0);
    let column = |seed| {
        let Sample { y, truth, .. } = Sample::with_unit_noise(500, seed);
        Vec::from_iter((0..500).map(|row| signal.truth[row] + y[row] - truth[row]))
    };
    let values: Vec<_> = (1..=64).map(column).collect();
    let names = |stem: &str| Vec::from_iter((0..64).map(|j| format!("{stem}{j}")));
    let columns = values.iter().chain([&signal.se; 64]).map(Vec::as_slice);
    let scratch =
        Scratch::with(csv_of(&Vec::from_iter([names("y"), names("s")].concat().iter().zip(columns))));
    for noise in ["--sigma 1".into(), format!("--se {}", names("s").join(","))] {
        let table = scratch.table(&format!("denoise in.csv --value {} {noise}", names("y").join(",")));
        for name in names("y") {
            let error = signal.error_of(&table.numbers(&format!("{name}_post_mean")));
            assert!(error < 0.15, "{name} keeps {error} of its error");
        }
    }
}

#[test]
fn the_noise_trend_is_reported_and_can_be_turned_off() {
    let mut sample = Sample::with_noise_by_row(2_000, 4);
    for row in 0..2_000 {
        let shift = 6.0 * sample.se[row].ln();
        (sample.y[row], sample.truth[row]) = (sample.y[row] + shift, sample.truth[row] + shift);
    }
    let scratch = Scratch::with(sample.csv());
    let [auto, off] = ["auto", "off"].map(|when| {
        let table =
            scratch.table(&format!("denoise in.csv --value y --se se --noise-trend {when} --summary s.json"));
        assert_eq!(scratch.json("s.json")["noise_trend"].is_null(), when == "off");
        sample.error_of(&table.numbers("y_post_mean"))
    });
    assert!(auto < 0.8 * off, "{auto} against {off}");
}

#[test]
fn intervals_of_ratios_draw_a_warning() {
    let scratch = Scratch::with("odds,lo,hi\n2,1,4\n1,0.25,4\n3,1,9\n");
    let messages = scratch.messages("denoise in.csv --value odds --ci lo,hi --ci-level 0.95 --quiet");
    assert_says(&messages, &["warning: 3 of 3 values", "logarithm"]);
}
