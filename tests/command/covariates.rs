//! `--covariates`.

use tweedie::ndarray::Array1;
use tweedie::{Estimator, Noise, Rows};

use crate::samples::Sample;
use crate::scratch::{Scratch, assert_close, assert_says};

/// `site` and `code` name the same three levels, whose effects follow no line.
fn table() -> Scratch {
    let row = |(i, y): (usize, &f64)| {
        let (age, site) = ((i * 7 % 50) as f64, i % 3);
        format!(
            "{},{age},{},{site},{}\n",
            y + age / 5.0 + [0.0, 6.0, 1.0][site],
            ["a", "b", "c"][site],
            9 + i % 11
        )
    };
    let rows: String = Sample::with_unit_noise(900, 1).y.iter().enumerate().map(row).collect();
    Scratch::with(format!("y,age,site,code,idle\n{rows}"))
}

#[test]
fn numbers_and_labels_get_the_library_s_results() {
    let scratch = table();
    let denoised =
        |list: &str| scratch.table(&format!("denoise in.csv --value y --sigma 1 --covariates {list}"));
    let table = denoised("site,age");
    let [y, age] = ["y", "age"].map(|name| Array1::from(table.numbers(name)));
    let (levels, codes) = (["a", "b", "c"].map(String::from), Vec::from_iter((0..900).map(|i| i % 3)));
    let rows = Rows::new(y.view(), Noise::sigma(1.0))
        .covariate("age", age.view())
        .labelled_covariate("site", &levels, &codes);
    let expected = Estimator::default().fit(&rows).unwrap().denoise(&rows).unwrap().mean.to_vec();
    assert_close(&table.numbers("y_post_mean"), &expected, 1e-5);
    assert_close(&denoised("a*,code:label").numbers("y_post_mean"), &expected, 1e-5);
}

#[test]
fn a_saved_model_knows_its_covariates_and_the_summary_and_report_show_them() {
    let (scratch, flags) = (table(), "in.csv --value y --sigma 1 --covariates age,code:label,idle");
    let said = scratch.messages(&format!("fit {flags} -o m.json --summary s.json --report r.html"));
    assert_says(&said, &["\"age\" (numbers) moves the centre by sd 2.", "\"code\" (labels) moves"]);
    let age = &scratch.json("s.json")["covariates"][0];
    assert_close(&[age["shift"].as_f64().unwrap()], &[14.43 / 5.0], 0.1);
    assert!(scratch.read("r.html").matches("<svg class=\"covariate\"").count() >= 2);
    assert_eq!(scratch.text("apply m.json in.csv"), scratch.text(&format!("denoise {flags}")));

    scratch.put("new.csv", "idle,code,age,y\n9,7,20,1\n9,1,,1\n9,1,20,1\n");
    assert_says(&scratch.messages("apply m.json new.csv"), &["warning: 2 rows have covariates unlike"]);
    scratch.refuses("apply m.json in.csv --covariates age", 2, &["those of the model"]);
    scratch.put("new.csv", "y,age\n1,20\n");
    scratch.refuses("apply m.json new.csv", 2, &["no column \"idle\""]);
}

#[test]
fn they_go_with_groups_counts_and_estimated_errors() {
    let scratch = table();
    for flags in [
        "--value y --sigma 1 --by site",
        "--value code --exposure idle",
        "--value code --trials idle --by site",
        "--value y --se idle --df 4",
    ] {
        let flags = format!("in.csv {flags} --covariates age,idle");
        scratch.run(&format!("fit {flags} -o m.json --report r.html"));
        assert_eq!(scratch.text("apply m.json in.csv"), scratch.text(&format!("denoise {flags}")));
    }
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    for (flags, status, phrase) in [
        ("--value y --covariates y", 2, "holds the value"),
        ("--value y --by y", 2, "holds the value"),
        ("--value y --covariates age,AGE", 2, "twice"),
        ("--value y,idle --covariates age", 2, "one value column"),
        ("--value y --covariates age --method kde", 2, "covariates"),
        ("--value y --covariates age --prior normal:0,1", 2, "covariate"),
    ] {
        table().refuses(&format!("denoise in.csv --sigma 1 {flags}"), status, &[phrase]);
    }
    table().refuses("denoise in.csv --value y --z age --covariates age", 2, &["computed from it"]);
    let scratch = Scratch::with("y,se,site,age\n1,1,a,3\n2,1,b,inf\n");
    scratch.refuses(
        "denoise in.csv --value y --se se --covariates site,age",
        1,
        &["line 3", "\"age\"", "covariate"],
    );
}

#[test]
fn a_column_that_begins_with_gaps_is_of_the_kind_of_its_later_cells() {
    let row = |(i, y): (usize, &f64)| match i < 3000 {
        true => format!("{y},,\n"),
        false => format!("{},{},s{}\n", y + (i % 50) as f64, i % 50, i % 3),
    };
    let rows: Vec<String> = Sample::with_unit_noise(3500, 1).y.iter().enumerate().map(row).collect();
    let scratch = Scratch::with(format!("y,age,site\n{}", rows.concat()));
    scratch.put("first.csv", format!("y,age,site\n{}", rows[..20].concat()));
    for input in ["in.csv", "first.csv in.csv"] {
        scratch.run(&format!(
            "fit {input} --value y --sigma 1 --covariates age,site -o m.json --summary s.json"
        ));
        let found = &scratch.json("s.json")["covariates"];
        assert_eq!((&found[0]["is_label"], &found[1]["is_label"]), (&false.into(), &true.into()));
    }
}

#[test]
fn fill_predicts_a_row_that_has_no_value() {
    let scratch = table();
    scratch.run("fit in.csv --value y --sigma 1 --covariates age,site -o m.json");
    scratch.put("new.csv", "y,age,site\n,10,a\n,40,b\n");
    let means = scratch.table("apply m.json new.csv --fill").numbers("y_post_mean");
    assert_close(&[means[1] - means[0]], &[30.0 / 5.0 + 6.0], 0.4);
    scratch.refuses("denoise in.csv --value y,age --sigma 1 --fill", 2, &["--fill"]);
}
