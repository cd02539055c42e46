//! `--noise-corr` and `--sigma auto`, and the recipes of docs/your-table.md for several columns.

use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand_distr::StandardNormal;

use crate::noise::assert_same_results;
use crate::samples::{HALVING, csv_of};
use crate::scratch::{Scratch, assert_close, assert_says};

const PAGE: &str = include_str!("../../docs/your-table.md");

fn normals(rng: &mut Generator, rows: usize) -> Vec<f64> {
    (0..rows).map(|_| rng.sample(StandardNormal)).collect()
}

fn table(columns: &[(String, Vec<f64>)]) -> String {
    csv_of(&Vec::from_iter(columns.iter().map(|(name, column)| (name, &column[..]))))
}

/// Columns `beta_a`, … of sparse effects whose noise has the correlation 0.5, and their standard errors `se_a`, ….
fn tissues() -> String {
    let rng = &mut Generator::seed_from_u64(1);
    let (donors, mut columns) = (normals(rng, 1500), Vec::new());
    for name in ["a", "b", "c"] {
        let se = Vec::from_iter((0..1500).map(|_| rng.random_range(0.8..1.2)));
        let (effects, own) = (normals(rng, 1500), normals(rng, 1500));
        let value = |i: usize| {
            3.0 * effects[i] * f64::from(rng.random_bool(0.1)) + se[i] * (donors[i] + own[i]) / 2_f64.sqrt()
        };
        columns.push((format!("beta_{name}"), (0..1500).map(value).collect()));
        columns.push((format!("se_{name}"), se));
    }
    table(&columns)
}

/// Columns `e0`, … with one factor, under noise of sd 0.3.
fn embeddings() -> String {
    let rng = &mut Generator::seed_from_u64(2);
    let factor = normals(rng, 800);
    let column = |j: i32| {
        let values =
            normals(rng, 800).into_iter().zip(&factor).map(|(noise, x)| f64::from(j).cos() * x + 0.3 * noise);
        (format!("e{j}"), values.collect())
    };
    table(&Vec::from_iter((0..16).map(column)))
}

/// The command under this heading, as the shell would pass it on.
fn recipe(heading: &str) -> String {
    let section = PAGE.split_once(&format!("# {heading}\n")).unwrap().1;
    section.split_once("```sh\ntweedie ").unwrap().1.lines().next().unwrap().replace('\'', "")
}

#[test]
fn a_learned_correlation_is_told_saved_and_can_be_turned_off() {
    let (scratch, columns) = (Scratch::with(tissues()), "in.csv --value beta_* --se se_*");
    let messages = scratch.messages(&format!("fit {columns} -o model.json --summary s.json --report r.html"));
    assert_says(&messages, &["warning: the noise of different columns is correlated"]);
    assert_says(&scratch.read("r.html"), &["Correlation of the noise of"]);
    let learned = scratch.json("s.json")["inferred_noise"]["correlation"].clone();
    assert_close(&[learned[0][2].as_f64().unwrap()], &[0.5], 0.05);

    let expected = scratch.table(&format!("denoise {columns}"));
    scratch.put("learned.json", learned.to_string());
    assert_same_results(&scratch.table("apply model.json in.csv"), &expected, 1e-12);
    assert_same_results(&scratch.table("apply model.json in.csv --noise-corr learned.json"), &expected, 1e-9);
    assert!(!scratch.messages(&format!("denoise {columns} --noise-corr none")).contains("correlated"));
}

#[test]
fn a_stated_correlation_equals_the_covariance_and_is_saved() {
    let scratch = Scratch::with("a,b,sa,sb\n1,2,1,3\n");
    scratch.put("corr.txt", "1 0.5\n0.5 1\n");
    scratch.put("cov.txt", "1 1.5\n1.5 9\n");
    let expected = scratch.table(&format!("denoise in.csv --value a,b --noise-cov cov.txt {HALVING}"));
    for sds in ["--sigma 1,3", "--se sa,sb"] {
        scratch.run(&format!("fit in.csv --value a,b {sds} --noise-corr corr.txt {HALVING} -o model.json"));
        assert_same_results(&scratch.table("apply model.json in.csv"), &expected, 1e-9);
        assert_close(
            &scratch.table("apply model.json in.csv --noise-corr none").numbers("b_post_mean"),
            &[0.2],
            1e-9,
        );
    }
}

#[test]
fn what_does_not_go_with_a_shared_correlation_is_refused_by_name() {
    let scratch = Scratch::with("a,b,sa,sb,r\n1,2,1,3,0.5\n");
    scratch.put("cov.txt", "1 1.5\n1.5 9\n");
    for (flags, status, phrase) in [
        ("--value a,b --sigma 1 --noise-corr cov.txt", 1, "is it a covariance?"),
        ("--value a,b --sigma 1 --noise-corr absent.txt", 1, "absent.txt"),
        ("--value a,b --se sa,sb --corr r --noise-corr auto", 2, "--corr"),
        ("--value a,b --noise-cov cov.txt --noise-corr auto", 2, "--se"),
        ("--value a,b --sigma auto --noise-corr auto", 2, "--se"),
        ("--value a --sigma 1 --noise-corr auto", 2, "two or more"),
        ("--value a,b --sigma 1 --noise-corr auto --method npmle", 2, "deconv"),
    ] {
        scratch.refuses(&format!("denoise in.csv {flags} -o out.csv"), status, &["--noise-corr", phrase]);
    }
}

#[test]
fn an_unknown_sd_is_told_and_saved() {
    let scratch = Scratch::with(embeddings());
    let messages =
        scratch.messages("fit in.csv --value e* --sigma auto -o model.json --summary s.json --report r.html");
    assert_says(&messages, &["warning: the noise sd was learned"]);
    assert_says(&scratch.read("r.html"), &["Noise sd of every cell"]);
    let sd = scratch.json("s.json")["inferred_noise"]["sd"].as_f64().unwrap();
    assert_close(&[sd], &[0.3], 0.01);
    let expected = scratch.table("denoise in.csv --value e* --sigma auto");
    for flags in [String::new(), "--sigma auto".into(), format!("--sigma {sd}")] {
        assert_same_results(&scratch.table(&format!("apply model.json in.csv {flags}")), &expected, 1e-9);
    }
    scratch.refuses(
        "denoise in.csv --value e0 --sigma auto -o out.csv",
        1,
        &["noise cannot be told", "--sigma"],
    );
    scratch.refuses("denoise in.csv --value e0,e1 --sigma auto,1 -o out.csv", 2, &["--sigma auto"]);
    scratch.refuses(
        &format!("denoise in.csv --value e* --sigma auto {HALVING} -o out.csv"),
        2,
        &["--sigma auto"],
    );
}

#[test]
fn the_recipes_for_several_columns_run() {
    let scratch = Scratch::empty();
    scratch.put("tissues.csv", tissues());
    scratch.put(
        "arms.csv",
        tissues().replace("beta_c", "mean_control").replace("se_c", "se_control").replace("beta_", "mean_"),
    );
    scratch.put("embeddings.csv", embeddings());
    for (heading, column) in [
        ("Effects across tissues", "beta_c_svalue"),
        ("Tests with several arms", "mean_b_minus_mean_control_svalue"),
        ("Embeddings", "e15_post_mean"),
    ] {
        scratch.run(&recipe(heading));
        assert_says(scratch.read("denoised.csv").lines().next().unwrap(), &[column]);
    }
}
