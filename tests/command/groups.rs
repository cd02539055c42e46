//! `--by`.

use crate::samples::Sample;
use crate::scratch::{Scratch, assert_close, assert_says};

/// The sample's rows, dealt in turn to `groups` groups. Odd groups are shifted by 2.5, which fills the others' gap.
fn dealt(sample: &mut Sample, groups: usize) -> String {
    let mut text = String::from("g,y\n");
    for row in 0..sample.y.len() {
        let shift = 2.5 * (row % groups % 2) as f64;
        (sample.y[row], sample.truth[row]) = (sample.y[row] + shift, sample.truth[row] + shift);
        text += &format!("g{},{}\n", row % groups, sample.y[row]);
    }
    text
}

#[test]
fn a_large_group_gets_about_what_it_would_get_alone_and_rows_keep_their_order() {
    let mut sample = Sample::with_unit_noise(2_000, 1);
    let text = dealt(&mut sample, 2);
    let scratch = Scratch::with(&text);
    let together = scratch.table("denoise in.csv --sigma 1 --by g --summary s.json");
    assert_eq!(together.numbers("y"), sample.y);
    for (group, other) in ["g1,", "g0,"].into_iter().enumerate() {
        scratch.put(
            "alone.csv",
            Vec::from_iter(text.lines().filter(|line| !line.starts_with(other))).join("\n"),
        );
        let within: Vec<_> = together.numbers("y_post_mean").into_iter().skip(group).step_by(2).collect();
        let alone = scratch.table("denoise alone.csv --sigma 1").numbers("y_post_mean");
        let distance = within.iter().zip(&alone).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 1e3;
        assert!(distance < 0.01, "{distance}");
        let listed = &scratch.json("s.json")["groups"][group];
        assert_eq!((&listed["label"], &listed["rows"]["used"]), (&format!("g{group}").into(), &1_000.into()));
    }
}

#[test]
fn unseen_groups_get_the_pooled_fit_and_a_warning() {
    let scratch = Scratch::with(dealt(&mut Sample::with_unit_noise(600, 1), 2) + "tiny,1.5\n");
    scratch.run("fit in.csv --sigma 1 --by g -o grouped.json");
    assert!(scratch.run("apply grouped.json in.csv") == scratch.run("denoise in.csv --sigma 1 --by g"));
    scratch.run("fit in.csv --sigma 1 -o pooled.json");
    scratch.put("new.csv", "g,y\nTiny,1.5\nunseen,-1\n,0.5\n");
    let means = |model: &str| scratch.table(&format!("apply {model} new.csv")).numbers("y_post_mean");
    assert_close(&means("grouped.json"), &means("pooled.json"), 1e-3);
    assert_says(&scratch.messages("apply grouped.json new.csv"), &["warning: 3 rows"]);
    scratch.refuses("apply pooled.json new.csv --by g", 2, &["without --by"]);
}

#[test]
fn a_thousand_groups_are_fitted() {
    let mut sample = Sample::with_unit_noise(60_000, 1);
    let scratch = Scratch::with(dealt(&mut sample, 1_000));
    let error = |flags: &str| {
        sample.error_of(&scratch.table(&format!("denoise in.csv --sigma 1 {flags}")).numbers("y_post_mean"))
    };
    assert!(error("--by g --summary s.json") < 0.8 * error(""));
    assert_eq!(scratch.json("s.json")["groups"].as_array().unwrap().len(), 1_000);
}

#[test]
fn several_columns_make_a_group_of_each_combination() {
    let row = |(i, y): (usize, &f64)| {
        let (a, b) = (["x", "\"x, y\""][i % 2], ["\"y, z\"", "z", "w"][i % 3]);
        format!("{a},{b},{},{}\n", i % 6, y + (i % 6) as f64)
    };
    let rows: String = Sample::with_unit_noise(600, 1).y.iter().enumerate().map(row).collect();
    let scratch = Scratch::with(format!("a,b,\"both, coded\",y\n{rows}"));
    scratch.run("fit in.csv --value y --sigma 1 --by a,b -o m.json --summary s.json");
    assert_eq!(scratch.json("s.json")["groups"].as_array().unwrap().len(), 6);
    scratch.put("coded.csv", format!("a,b,\"c,d\",y\n{rows}"));
    let coded = scratch.table("denoise coded.csv --value y --sigma 1 --by c,d").numbers("y_post_mean");
    assert_close(&scratch.table("apply m.json in.csv").numbers("y_post_mean"), &coded, 1e-4);
}
