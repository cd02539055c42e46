//! `fit`, then `apply`.

use std::fs;
use std::path::Path;

use crate::samples::{HALVING, Sample};
use crate::scratch::{Scratch, Table, assert_close, assert_says};

#[test]
fn applying_a_saved_model_repeats_denoise_byte_for_byte() {
    let scratch = Scratch::with(Sample::with_noise_by_row(800, 1).csv());
    let emit = "--emit mean,sd,interval,lfsr,log-density";
    for columns in ["--value y --sigma 1", "--value y,truth --sigma 1,0.1", "--value y --se se"] {
        for fit in
            ["", "--method npmle", "--method gaussian", "--method kde", "--method kde --bandwidth 1", HALVING]
        {
            if fit.contains("kde") && columns.contains("--se") {
                continue;
            }
            scratch.run(&format!("fit in.csv {columns} {fit} -o model.json"));
            let denoised = scratch.run(&format!("denoise in.csv {columns} {fit} {emit}"));
            assert!(scratch.run(&format!("apply model.json in.csv {emit}")) == denoised, "{columns} {fit}");
        }
    }
}

#[test]
fn a_model_is_as_accurate_on_fresh_rows() {
    let fresh = Sample::with_noise_by_row(10_000, 2);
    let scratch = Scratch::with(Sample::with_noise_by_row(10_000, 1).csv());
    scratch.run("fit in.csv --value y --se se -o model.json");
    let error = |line: &str| {
        let output = scratch.run_piped(line, fresh.csv().as_bytes());
        fresh.error_of(&Table::parse(&output, b',').numbers("y_post_mean"))
    };
    let (applied, refitted) = (error("apply model.json -"), error("denoise - --value y --se se"));
    assert!(applied < 1.02 * refitted, "{applied} against {refitted}");
}

#[test]
fn flags_override_what_the_model_remembers_and_the_noise_is_printed() {
    let scratch = Scratch::with("y,x,se\n4,10,3\n");
    scratch.run(&format!("fit in.csv --value y --se se {HALVING} -o model.json"));
    assert_close(&scratch.table("apply model.json in.csv").numbers("y_post_mean"), &[0.4], 1e-6);
    assert_says(&scratch.messages("apply model.json in.csv"), &["standard errors in \"se\""]);
    let line = "apply model.json in.csv --value x --sigma 2";
    assert_close(&scratch.table(line).numbers("x_post_mean"), &[2.0], 1e-6);
    assert_says(&scratch.messages(line), &["sd 2"]);
    scratch.refuses("apply model.json in.csv --value x,y --sigma 2", 2, &["dimension 1"]);
}

#[test]
fn a_kde_refuses_any_noise_but_its_own() {
    let scratch = Scratch::with(Sample::with_noise_by_row(200, 1).csv());
    scratch.run("fit in.csv --value y --sigma 1 --method kde -o model.json");
    scratch.refuses("apply model.json in.csv --sigma 2 -o out.csv", 2, &["kde", "noise"]);
    scratch.refuses("denoise in.csv --value y --se se --method kde -o out.csv", 2, &["kde", "noise"]);
}

#[test]
fn what_is_not_a_whole_model_is_refused() {
    let scratch = Scratch::with(Sample::with_unit_noise(200, 1).csv());
    let model = scratch.run("fit in.csv --value y --sigma 1 -o -");
    let mut newer: serde_json::Value = serde_json::from_slice(&model).unwrap();
    newer["version"] = 999.into();
    for (content, phrase) in
        [(&model[..model.len() / 2], "damaged"), (newer.to_string().as_bytes(), "newer"), (b"{}", "model")]
    {
        scratch.put("model.json", content);
        scratch.refuses("apply model.json in.csv -o out.csv", 1, &["model.json", phrase]);
    }
    scratch.refuses("apply in.csv model.json", 1, &["the model comes first"]);
}

/// The fixtures stand for users' files: never change or remove one.
#[test]
fn every_saved_model_gives_the_results_that_it_gave() {
    for (folder, count) in [("format-2", 12), ("format-2-combined", 11), ("format-3", 15)] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(folder);
        let scratch = Scratch::with(fs::read(folder.join("rows.csv")).unwrap());
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let models: Vec<_> = files.filter(|path| path.extension().unwrap() == "json").collect();
        assert_eq!(models.len(), count);
        for model in models {
            scratch.put("m.json", fs::read(&model).unwrap());
            let expected = Table::parse(&fs::read(model.with_extension("csv")).unwrap(), b',');
            let lfsr = if expected.names.iter().any(|name| name.ends_with("_lfsr")) { ",lfsr" } else { "" };
            let found = scratch.table(&format!(
                "apply m.json in.csv --emit mean,sd,interval,exceedance{lfsr} --threshold 0.3"
            ));
            for name in &expected.names {
                assert_close(&found.numbers(name), &expected.numbers(name), 1e-6);
            }
        }
    }
}
