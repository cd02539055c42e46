//! Bad data exits with 1 and a wrong call with 2, each naming its cause.

use crate::scratch::Scratch;

#[test]
fn a_wrong_call_says_what_to_change() {
    let scratch = Scratch::with("id,effect,stderr,effect_post_sd\na,1,1,1\n");
    for (flags, phrases) in [
        ("--value effect", &["--sigma", "--se"][..]),
        ("--value efect --sigma 1", &["Did you mean \"effect\"?", "\"id\", \"effect\", \"stderr\""]),
        ("--value effect --se std_error", &["Did you mean \"stderr\"?"]),
        ("--sigma 1", &["several columns", "--value"]),
        ("--value effect --sigma 1", &["effect_post_sd", "--prefix"]),
        ("--value effect,effect --sigma 1", &["twice"]),
        ("--value effect --sigma 1,5", &["decimals take a point"]),
        ("--value effect --sigma 0,5", &["decimals take a point"]),
        ("--value effect --sigma -1", &["positive"]),
        ("--value effect --sigma stderr", &["use --se"]),
        ("--value effect --sigma 1 --se stderr", &["as --sigma or as --se, not both"]),
        ("--value effect,id --se stderr", &["a column for each"]),
        ("--value effect --ci id,stderr", &["--ci-level"]),
        ("--value effect --sigma 1 --level 95", &["0.95"]),
        ("--value effect --sigma 1 --emit mean --bandwidth 1", &["--method kde"]),
        ("--value effect --sigma 1 --emit mean --prior normal:1", &["two numbers"]),
        ("--value effect --sigma 1 --summary in.csv", &["overwritten"]),
        ("--value effect --sigma 1 --report out.csv", &["overwritten"]),
        ("--value effect --noise-cov out.csv", &["overwritten"]),
        ("--value effect --sigma 1 --summary - --report -", &["only one output"]),
    ] {
        scratch.refuses(&format!("denoise in.csv -o out.csv {flags}"), 2, phrases);
    }
    scratch.refuses("fit in.csv --value effect --sigma 1 -o ./in.csv", 2, &["overwritten"]);
    Scratch::with("1.5\n2.5\n").refuses("denoise in.csv --sigma 1", 2, &["header"]);
}

#[test]
fn a_bad_cell_is_named_by_file_line_column_and_value() {
    for (row, flags, phrases) in [
        ("1,2,1,-3,0", "--value a,b --se s,t", ["\"t\"", "-3"]),
        ("1,inf,1,1,0", "--value a,b --sigma 1", ["\"b\"", "inf"]),
        ("1,absent,1,1,0", "--value b --se s", ["\"b\"", "absent"]),
        ("1,2,1,1,1.5", "--value a,b --se s,t --corr r", ["\"r\"", "1.5"]),
        ("1,2,7,3,0", "--value a --ci s,t --ci-level 0.95", ["\"s\"", "7.0 is above"]),
    ] {
        let scratch = Scratch::with(format!("a,b,s,t,r\n1,2,1,2,0\n\n{row}\n"));
        for command in ["denoise", "fit", "denoise --prior normal:0,1"] {
            let line = format!("{command} in.csv {flags} -o out");
            scratch.refuses(&line, 1, &["in.csv: line 4", phrases[0], phrases[1]]);
        }
    }
}

#[test]
fn a_table_with_nothing_to_fit_is_refused() {
    for (input, phrase) in [("", "empty"), ("id,y\n", "no rows"), ("id,y\na,NA\n", "row")] {
        Scratch::with(input).refuses("denoise in.csv --value y --sigma 1 -o out.csv", 1, &["in.csv", phrase]);
    }
    Scratch::empty().refuses("denoise absent.csv --sigma 1", 1, &["absent.csv"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let long = "x".repeat(17 << 20);
    let groups: String = (0..=tweedie::MAX_GROUPS).map(|group| format!("{group},1\n")).collect();
    for (input, phrase) in [
        (long.clone(), "16 MiB"),
        (format!("g,y\na,1\n{long},1\n"), "16 MiB"),
        (format!("g,y{}\n", ",c".repeat(100_000)), "columns"),
        (format!("g,y\n{groups}"), "groups"),
    ] {
        Scratch::with(input).refuses(
            "denoise in.csv --value y --sigma 1 --by g -o out.csv",
            1,
            &["limit", phrase],
        );
    }
}
