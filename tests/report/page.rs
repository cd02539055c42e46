use std::f64::consts::TAU;

use crate::{AWKWARD_NAME, Scratch, assert_near, awkward_report, column};

/// The report of `command`, which reads `data.csv`.
fn report(scratch: &Scratch, command: &str) -> String {
    scratch.text(&format!("{command} data.csv -o out --report report.html"));
    let page = scratch.read("report.html");
    assert!(page.len() < 2_000_000, "{} bytes", page.len());
    assert!(!page.contains("NaN") && !page.contains("inf "), "{command}");
    page
}

fn simulated(flags: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.text(&format!("simulate -o data.csv {flags}"));
    scratch
}

/// Every piece of `text` that lies between the two marks.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Vec<&'a str> {
    text.split(open).skip(1).map(|rest| rest.split_once(close).unwrap().0).collect()
}

fn plots<'a>(page: &'a str, kind: &str) -> Vec<&'a str> {
    between(page, &format!("<svg class=\"{kind}\""), "\n</svg>")
}

fn number(text: &str) -> f64 {
    text.replace('−', "-").parse().unwrap()
}

/// The cells of the first table under this heading, without its header.
fn table<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let table = between(page.split_once(heading).unwrap().1, "<table>", "</table>")[0];
    let cells =
        |row| between(row, "<td", "</td>").iter().map(|cell| cell.split_once('>').unwrap().1).collect();
    between(table, "<tr>", "</tr>").into_iter().skip(1).map(cells).collect()
}

/// A plot's curve of this colour in the data's units, read off the axes' labels as a person would read it.
fn curve(plot: &str, colour: &str) -> Vec<(f64, f64)> {
    let attribute = |element: &str, name: &str| number(between(element, &format!(" {name}=\""), "\"")[0]);
    let marks = plot.split_once("<svg class=\"marks\"").unwrap().1;
    let axis = |anchor: &str, name: &str| {
        let labels =
            between(between(plot, &format!("<g text-anchor=\"{anchor}\">"), "</g>")[0], "<text", "</text>");
        let [(p, a), (q, b)] =
            [0, 2].map(|i| (attribute(labels[i], name), number(labels[i].split_once('>').unwrap().1)));
        let corner = attribute(marks, name);
        move |pixel: f64| a + (b - a) * (pixel + corner - p) / (q - p)
    };
    let (x, y) = (axis("middle", "x"), axis("end", "y"));
    let path = between(marks, &format!("<g stroke=\"{colour}\" stroke-width=\"2\"><path d=\"M"), "\"")[0];
    let pixels: Vec<_> = path.split(' ').map(number).collect();
    assert!(pixels.len() > 100);
    pixels.chunks(2).map(|at| (x(at[0]), y(at[1]))).collect()
}

const BLUE: &str = "#0072b2";
const ORANGE: &str = "#d55e00";

#[test]
fn curves_and_figures_match_the_closed_forms_of_a_normal_prior() {
    let scratch = simulated("--prior normal:100,15 --sigma 10 --rows 5000");
    let page = report(&scratch, "denoise --value y --sigma 10 --prior normal:100,15");
    let normal =
        |x: f64, variance: f64| (-(x - 100.0).powi(2) / (2.0 * variance)).exp() / (TAU * variance).sqrt();
    for (colour, variance) in [(BLUE, 325.0), (ORANGE, 225.0)] {
        for (x, density) in curve(plots(&page, "density")[0], colour) {
            assert_near(density, normal(x, variance), 1e-4);
        }
    }
    for (raw, denoised) in curve(plots(&page, "shrinkage")[0], BLUE) {
        assert_near(denoised, 100.0 + (raw - 100.0) * 225.0 / 325.0, 0.2);
    }
    assert!(page.contains("remove 31% of the squared error"));
    assert_near(number(table(&page, "Does the model fit?")[0][2]), 1.0, 0.04);
    assert!(plots(&page, "trend").is_empty());
}

#[test]
fn the_check_of_fit_shows_overstated_noise() {
    let page = report(&simulated("--prior normal:0,0.1 --rows 5000"), "denoise --value y --sigma 2");
    assert_near(number(table(&page, "Does the model fit?")[0][2]), 0.5, 0.03);
    assert!(page.contains("Warning:"));
}

#[test]
fn the_extreme_rows_are_those_of_the_whole_input_with_the_results_that_were_written() {
    let scratch = simulated("--prior heavy-tailed --se-range 0.5,2 --rows 300000");
    let page = report(&scratch, "denoise --value y --se se");
    let out = scratch.read("out");
    let (raw, denoised) = (column(&out, "y"), column(&out, "y_post_mean"));
    let mut order = Vec::from_iter(0..raw.len());
    order.sort_by(|&a, &b| raw[b].total_cmp(&raw[a]));
    order.drain(10..raw.len() - 10);
    let listed = table(&page, "The most extreme rows");
    assert_eq!(listed.len(), 20);
    for (cells, i) in listed.iter().zip(order) {
        assert_eq!(cells[0], (i + 1).to_string());
        assert_near(number(cells[3]), denoised[i], 0.051);
    }
    assert!(page.contains("sample of 50,000 rows"));
}

#[test]
fn tied_rows_are_listed_once() {
    let scratch = Scratch::empty();
    scratch.put("data.csv", "id,y\na,1\nb,2\nc,2\nd,3\n");
    let page = report(&scratch, "denoise --sigma 1");
    let names = Vec::from_iter(table(&page, "The most extreme rows").iter().map(|cells| cells[0]));
    assert_eq!(names, ["d", "b", "c", "a"]);
}

#[test]
fn apply_judges_a_model_on_fresh_rows() {
    let scratch = simulated("--prior normal:0,3 --rows 5000");
    scratch.text("fit data.csv --value y --sigma 1 --method gaussian -o model.json");
    scratch.text("simulate --prior normal:0,1 --rows 5000 --seed 1 -o data.csv");
    let page = report(&scratch, "apply model.json");
    assert_near(number(table(&page, "Does the model fit?")[0][2]), 0.2f64.sqrt(), 0.03);
    assert!(page.contains("fitted earlier") && !page.contains("its own rows"));
}

#[test]
fn fit_draws_what_denoise_draws() {
    let scratch = simulated("--se-range 0.5,2 --rows 1000");
    let [fitted, denoised] =
        ["fit", "denoise"].map(|verb| report(&scratch, &format!("{verb} --value y --se se")));
    assert_eq!(plots(&fitted, "trend").len(), 1);
    assert!(between(&fitted, "<section>", "</section>") == between(&denoised, "<section>", "</section>"));
}

#[test]
fn every_method_gets_its_plots_in_one_and_in_several_dimensions() {
    for (d, values, pairs) in [(1, "y", 0), (2, "y1,y2", 2)] {
        let scratch = simulated(&format!("--rows 400 -d {d}"));
        for method in ["deconv", "kde", "kde --bandwidth 1", "npmle", "gaussian"] {
            let page = report(&scratch, &format!("denoise --value {values} --sigma 1 --method {method}"));
            let counts = ["density", "shrinkage", "quantiles", "pair"].map(|kind| plots(&page, kind).len());
            assert_eq!(counts, [d, d, d, pairs], "{method}");
            let fitted = curve(plots(&page, "density")[d - 1], BLUE);
            let area: f64 = fitted.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[0].1).sum();
            assert_near(area, 1.0, 0.03);
        }
    }
}

#[test]
fn the_fullest_page_stays_under_its_size() {
    let scratch = simulated("--prior normal -d 4 --se-range 0.5,2 --rows 60000");
    let label = |i: usize| format!("{}{}", i % 300, "&".repeat(100));
    let data = scratch.read("data.csv");
    let rows: String =
        data.lines().enumerate().skip(1).map(|(i, line)| format!("{line},{}\n", label(i))).collect();
    scratch.put("data.csv", format!("{},g\n{rows}", data.lines().next().unwrap()));
    let page = report(&scratch, "fit --value y1,y2,y3,y4 --se se1,se2,se3,se4 --by g --method gaussian");
    assert_eq!(plots(&page, "pair").len(), 6);
    assert_eq!(table(&page, "The groups").len(), 201);
    assert!(page.contains("first 3 of the 4 columns"));
}

#[test]
fn among_many_columns_the_one_that_fits_worst_is_named_first() {
    let scratch = simulated("--prior normal:0,0.1 -d 40 --rows 500");
    let names = Vec::from_iter((1..=40).map(|j| format!("y{j}"))).join(",");
    let sds = Vec::from_iter((1..=40).map(|j| if j == 17 { "2" } else { "1" })).join(",");
    let page = report(&scratch, &format!("denoise --value {names} --sigma {sds} --method gaussian"));
    let listed = table(&page, "All the columns");
    assert_eq!((listed.len(), listed[0][0], plots(&page, "columns").len()), (10, "y17", 2));
    assert_near(number(listed[0][3]), 0.5, 0.06);
}

#[test]
fn degenerate_tables_get_a_page() {
    let scratch = Scratch::empty();
    let ordinary: String = (0..200).map(|i| format!("{},1\n", f64::from(i % 17) / 3.0)).collect();
    for rows in [
        "3,1\n".to_string(),
        "3,1\n".repeat(50),
        "0,1\n".repeat(50),
        "1e-50,1e-52\n3e-50,2e-52\n-1e-50,1e-51\n".into(),
        "1e15,1\n1000000000000001,1\n1000000000000002,2\n".into(),
        format!("{ordinary}1e12,1\n5,1e9\n4,inf\n7,0\n,1\n2,\n"),
    ] {
        scratch.put("data.csv", format!("y,se\n{rows}"));
        let page = report(&scratch, "denoise --value y --se se");
        assert_eq!(plots(&page, "density").len(), 1, "{rows}");
    }
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let scratch = awkward_report();
    let page = scratch.read("awkward.html");
    assert!(page.contains(&AWKWARD_NAME.replace('<', "&#60;").replace('>', "&#62;")));
    for markup in ["<img", "<b>", "<script", "<link", "href=", "url("] {
        assert!(!page.contains(markup), "{markup}");
    }
}

#[test]
fn a_report_that_cannot_be_written_fails_before_the_table_is() {
    let scratch = simulated("--rows 100");
    scratch.refuses(
        "denoise data.csv --value y --sigma 1 -o out.csv --report absent/report.html",
        1,
        &["absent"],
    );
}

/// Rates that are exponential with mean 1 make the counts geometric: a half are 0, a quarter 1, and so on.
#[test]
fn the_expected_counts_are_those_of_the_geometric_law() {
    let scratch = simulated("--prior normal:0,1 --exposure 1,1 --rows 20000");
    let page = report(&scratch, "denoise --value y --exposure exposure");
    let (rows, counts) =
        (table(&page, "Observed against expected counts"), column(&scratch.read("data.csv"), "y"));
    for (count, row) in rows.iter().take(4).enumerate() {
        assert_eq!(
            number(&row[1].replace(',', "")),
            counts.iter().filter(|&&y| y == count as f64).count() as f64
        );
        assert_near(number(row[2]) / 20_000.0, 0.5f64.powi(count as i32 + 1), 0.01);
    }
    assert!(plots(&page, "counts").len() == 1 && !page.contains("Stein"));
}

#[test]
fn trials_and_estimated_errors_get_a_page() {
    let page = report(&simulated("--trials 1,1000000 --rows 500"), "denoise --value y --trials trials");
    assert_eq!(plots(&page, "shrinkage").len(), 1);
    let page = report(&simulated("--df 3 --rows 500"), "denoise --value y --se se --df df");
    assert!(page.contains("degrees of freedom") && page.contains("Does the model fit?"));
}
