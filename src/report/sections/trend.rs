//! Value against standard error, with the prior that the model gives to rows at each.

use ndarray::Array1;
use tweedie_batch::Model;

use crate::report::evidence::{Column, Evidence, Sorted, prior_moments};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLACK, ORANGE, PALETTE, Plot, SCATTER_REACH, Shape};
use crate::report::section::Section;

/// Segments of a curve.
const STEPS: usize = 60;

/// The rows are averaged in at most this many bins, each of at least `BIN_ROWS` rows.
const BINS: usize = 12;
const BIN_ROWS: usize = 25;

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("Do noisier rows differ?");
    // The prior at one standard error is then no one curve; the check of the fit still splits the rows by noise.
    if evidence.has_covariates() {
        return section;
    }
    section.say(if evidence.model.is_grouped() {
        "Each line is the mean of the prior in one of the largest groups, and should run through that group's \
         rows. It slopes where the group's fit found that true values depend on the standard error."
    } else if evidence.model.info().noise_trend.is_some() {
        "Here they do, so the prior was allowed to move and stretch with the standard error, and each row is \
         pulled towards rows as noisy as itself. The black averages should follow the orange line."
    } else {
        "This fit gives every row the same prior, whatever its standard error. The black averages should then \
         stay near the orange line; if they drift from it, noisy rows are being pulled to the wrong place."
    });
    for column in evidence.columns.iter().filter(|column| column.noise_varies()) {
        draw(evidence, column, &mut section);
    }
    section
}

fn draw(evidence: &Evidence, column: &Column, section: &mut Section) {
    let (low, high) = column.sorted(|m| m.se.ln()).bulk(1.5);
    let x = Axis::logarithmic("standard error (log scale)", (low.exp(), high.exp()));
    let y = Axis::around(format!("raw {}", column.name), column.sorted(|m| m.value).bulk(SCATTER_REACH));
    let outside = column.sample.iter().filter(|m| !x.contains(m.se) || !y.contains(m.value));
    section.note_outside(&column.name, outside.count());
    let mut plot = Plot::new("trend", &column.name, x.clone(), y).sized(evidence.plot_size());

    let groups = column.largest_groups(PALETTE.len());
    super::groups::draw_rows(column, &mut plot, |m| (m.se, m.value));
    for ((label, rows), colour) in groups.iter().zip(PALETTE) {
        let se = Sorted::new(rows.iter().map(|m| m.se));
        let se =
            Axis::logarithmic("", (se.quantile(0.0).max(x.low), se.quantile(1.0).min(x.high))).grid(STEPS);
        let prior = moments(evidence.fit_of(rows[0].row), column.index, &se);
        let legend = super::groups::legend(evidence, label);
        plot.draw(Shape::Line, colour, legend, se.into_iter().zip(prior.iter().map(|moments| moments.0)));
    }
    if groups.is_empty() {
        let se = x.grid(STEPS);
        let prior = moments(evidence.model, column.index, &se);
        let at = |sds: f64| Vec::from_iter(prior.iter().map(|(mean, sd)| mean + sds * sd));
        plot.draw(Shape::Line, ORANGE, "prior mean", se.iter().copied().zip(at(0.0)));
        plot.band(ORANGE, "± 2 prior sds", &se, &at(-2.0), &at(2.0));
        draw_averages(column, &mut plot);
    }
    section.show(&plot);
}

/// The mean and sd of column `j`'s prior at each standard error.
fn moments(model: &Model, j: usize, se: &[f64]) -> Vec<(f64, f64)> {
    let at = |se| prior_moments(model, j, Some(se));
    if model.info().noise_trend.is_none() {
        return vec![at(se[0]); se.len()];
    }
    se.iter().map(|&se| at(se)).collect()
}

/// The average raw value in bins of like noise, with two of its own standard errors either side.
fn draw_averages(column: &Column, plot: &mut Plot) {
    let (low, high) = column.sorted(|m| m.value).bulk(SCATTER_REACH);
    let near = column.sample.iter().filter(|m| (low..=high).contains(&m.value));
    let mut rows: Vec<_> = near.map(|m| (m.se, m.value)).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let bins = (rows.len() / BIN_ROWS).min(BINS);
    let (mut dots, mut bars) = (Vec::new(), Vec::new());
    for bin in (0..bins).map(|i| &rows[i * rows.len() / bins..(i + 1) * rows.len() / bins]) {
        let values = Array1::from_iter(bin.iter().map(|row| row.1));
        let (se, mean) = (bin[bin.len() / 2].0, values.sum() / bin.len() as f64);
        let error = 2.0 * values.std(1.0) / (bin.len() as f64).sqrt();
        dots.push((se, mean));
        bars.extend([(se, mean - error), (se, mean + error)]);
    }
    plot.draw(Shape::Strokes, BLACK, "", bars);
    plot.draw(Shape::Dots, BLACK, "averages of rows", dots);
}
