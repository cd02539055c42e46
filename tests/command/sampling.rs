//! `--exposure`, `--trials` and `--df`.

use statrs::distribution::{ContinuousCDF, StudentsT};
use tweedie::ndarray::{Array1, aview0};
use tweedie::{Estimator, Noise, Rows};

use crate::scratch::{Scratch, assert_close, assert_says};

/// The column `3` holds 30.
fn counts() -> Scratch {
    let row =
        |i: u32| format!("{},{},30,{}\n", i * i % 7 * (1 + i % 2), 12 + i % 9, ["a", "b"][i as usize % 2]);
    Scratch::with(format!("k,n,3,site\n{}", (0..200).map(row).collect::<String>()))
}

#[test]
fn counts_get_the_library_s_results_and_a_column_wins_over_a_number() {
    let scratch = counts();
    let table = scratch.table("denoise in.csv --value k --exposure n");
    let [k, n] = ["k", "n"].map(|name| Array1::from(table.numbers(name)));
    for (flags, noise) in [
        ("--exposure n", Noise::exposure(n.view())),
        ("--trials n", Noise::trials(n.view())),
        ("--exposure 2.5", Noise::exposure(aview0(&2.5))),
        ("--trials 3", Noise::trials(aview0(&30.0))),
    ] {
        let rows = Rows::new(k.view(), noise);
        let expected = Estimator::default().fit(&rows).unwrap().denoise(&rows).unwrap().mean.to_vec();
        assert_close(
            &scratch.table(&format!("denoise in.csv --value k {flags}")).numbers("k_post_mean"),
            &expected,
            1e-5,
        );
    }
}

#[test]
fn a_saved_model_of_grouped_counts_repeats_denoise() {
    let (scratch, flags) = (counts(), "in.csv --value k --trials n --by site");
    assert_says(&scratch.messages(&format!("fit {flags} -o m.json")), &["successes, out of trials in \"n\""]);
    assert_eq!(
        scratch.text("apply m.json in.csv --emit interval"),
        scratch.text(&format!("denoise {flags} --emit interval"))
    );
    scratch.refuses("apply m.json in.csv --sigma 1", 2, &["trials", "Gaussian"]);
}

#[test]
fn what_is_not_a_count_is_refused_with_its_line() {
    for (cells, flag, phrase) in [
        ("5,4", "trials", "more successes"),
        ("-1,4", "exposure", "negative"),
        ("1,0", "exposure", "no exposure"),
        ("1,-4", "exposure", "the exposure -4.0"),
        ("0.5,4", "trials", "proportion"),
    ] {
        let scratch = Scratch::with(format!("k,n\n1,4\n{cells}\n"));
        scratch.refuses(&format!("denoise in.csv --value k --{flag} n"), 1, &["line 3", phrase]);
    }
    for (flags, status, phrase) in [
        ("--value k --trials 2.5", 2, "whole number"),
        ("--value k --exposure 0", 2, "positive"),
        ("--value k,n --exposure 1", 2, "one value column"),
        ("--value k --exposure n --df 4", 2, "--df"),
        ("--value k --exposure n --log", 2, "--log"),
        ("--value k --sigma 1 --df 4", 2, "--df"),
        ("--value k --se n --df 0.5", 2, "at least 1"),
        ("--value k --exposure n --emit lfsr", 2, "lfsr"),
        ("--value k --exposure n --method kde", 2, "kde"),
        ("--value k --se n --df 4 --prior normal:0,1", 2, "df"),
    ] {
        counts().refuses(&format!("denoise in.csv {flags}"), status, &[phrase]);
    }
}

#[test]
fn with_df_p_values_and_intervals_are_student_s() {
    let row = |i: u32| {
        let (y, se, df) = (3.0 * f64::from(i + 1).sin(), 0.3 + f64::from(i % 11) / 8.0, f64::from(4 + i % 2));
        let law = StudentsT::new(0.0, 1.0, df).unwrap();
        let (p, half) = (2.0 * law.sf(y.abs() / se), law.inverse_cdf(0.975) * se);
        format!("{y},{se},{df},{},{p},{},{},{}\n", y / se, -p.log10(), y - half, y + half)
    };
    let scratch = Scratch::with(format!("y,se,df,t,p,mlp,lo,hi\n{}", (0..300).map(row).collect::<String>()));
    assert_says(
        &scratch.messages("fit in.csv --value y --se se --df df -o m.json"),
        &["degrees of freedom in \"df\""],
    );
    let expected = scratch.table("denoise in.csv --value y --se se --df df").numbers("y_post_sd");
    for flags in ["", "--z t", "--p p", "--log10p mlp", "--ci lo,hi --ci-level 0.95"] {
        assert_close(
            &scratch.table(&format!("apply m.json in.csv {flags}")).numbers("y_post_sd"),
            &expected,
            1e-4,
        );
    }
    scratch.put("bad.csv", "y,p,df\n1,0.1,4\n1,0.1,0\n");
    scratch.refuses("apply m.json bad.csv --p p", 1, &["line 3", "\"df\"", "below 1"]);
}
