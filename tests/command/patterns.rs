//! `*` in lists of columns.

use crate::samples::HALVING;
use crate::scratch::{Scratch, assert_close, assert_says};

fn results(input: &str, flags: &str) -> (Vec<String>, Vec<f64>) {
    let table = Scratch::with(input).table(&format!("denoise in.csv {flags} --emit mean {HALVING}"));
    let names = table.names.iter().filter_map(|name| name.strip_suffix("_post_mean"));
    names.map(|name| (name.to_owned(), table.numbers(&format!("{name}_post_mean"))[0])).unzip()
}

#[test]
fn a_pattern_matches_in_the_order_of_the_file_and_an_exact_name_wins() {
    let input = "Yields by year\nyear,y_b,y_a,x*,x1,g\n1,2,3,4,5,6\n";
    for (flags, names) in [
        ("--value y_*", &["y_b", "y_a"][..]),
        ("--value x1,*_*", &["x1", "y_b", "y_a"]),
        ("--value y*a*", &["year", "y_a"]),
        ("--value x*", &["x*"]),
    ] {
        assert_eq!(results(input, &format!("{flags} --sigma 1")).0, names);
    }
    Scratch::with(input).refuses("denoise in.csv --value q* --sigma 1", 2, &["\"q*\" matches no"]);
}

#[test]
fn each_value_gets_the_noise_column_of_its_own_name() {
    for (input, flags) in [
        ("b_x,b_y,s_y,s_x\n10,10,2,1\n", "--value b_* --se s_*"),
        ("bx,bx_err,by,by_err\n10,1,10,2\n", "--value b* --se b*_err"),
        ("b_x,b_y,v1,v2\n10,10,1,4\n", "--value b_* --variance v*"),
    ] {
        assert_close(&results(input, flags).1, &[5.0, 2.0], 1e-6);
    }
    let scratch = Scratch::with("b_x,b_y,s_y,s_z\n1,1,1,1\n");
    scratch.refuses("denoise in.csv --value b_* --se s_*", 2, &["\"b_x\" has no partner"]);
}

#[test]
fn the_summary_of_many_columns_stays_short_and_a_model_keeps_their_names() {
    let line = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..100).map(cell)).join(",");
    let (header, row) = (line(&|j| format!("y_{j},se_{j}")), line(&|j| format!("{},1", j as f64 / 50.0)));
    let scratch = Scratch::with(format!("{header}\n{row}\n"));
    let messages = scratch.messages(&format!("fit in.csv --value y_* --se se_* {HALVING} -o model.json"));
    assert_says(&messages, &["\"y_0\", \"y_1\", … \"y_99\" (100 columns)"]);
    assert!(messages.lines().all(|line| line.len() < 200), "{messages}");
    scratch.put("in.csv", format!("y_new,{header}\n7,{row}\n"));
    assert_close(&scratch.table("apply model.json in.csv").numbers("y_98_post_mean"), &[0.98], 1e-6);
}
