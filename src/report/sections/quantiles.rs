//! The check of the fit: a QQ plot of where each row falls in the law that the model predicts for it.

use statrs::distribution::{Beta, ContinuousCDF, Normal};

use crate::report::evidence::{Column, Evidence, Measurement, Sorted};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLUE, GREEN, GREY, ORANGE, Plot, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{percent, with_unit};

/// Normal scores are pinned here, so that a wild row shows at the plot's edge.
const FURTHEST: f64 = 6.0;

/// Of the rows within this distance along the x axis, only the first is drawn.
const SPACING: f64 = 0.015;

/// Rows are split by their noise only if each third has this many.
const THIRD_ROWS: usize = 30;

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("Does the model fit?");
    section.say(
        "Each row gets a z-score for where it falls among the values that the model predicts for it. If the model \
         fits, the z-scores are standard normal and follow the diagonal, mostly inside the band. A steeper line \
         means more spread than the model allows, and a flatter one less: often, noise that is overstated.",
    );
    section.say(
        "A straight line does not vouch for the stated noise. Noise that is understated looks like real \
         variation, fits just as well, and leaves values shrunk too little and intervals too short.",
    );
    let headers = ["Rows", "Mean z (expect 0)", "Sd of z (expect 1)", "Beyond ±1.96 (expect 5%)"];
    let mut table =
        SectionTable { headers: headers.map(String::from).into(), text_columns: 1, rows: Vec::new() };
    for column in &evidence.columns {
        let all = [(column.name.clone(), BLUE, scores(&column.sample))];
        let thirds = thirds(column).filter(|_| evidence.model.dimensions() == 1);
        let size = if evidence.model.dimensions() == 1 { (500.0, 440.0) } else { evidence.plot_size() };
        section.show(&plot(&column.name, &all).sized(size));
        if let Some(thirds) = &thirds {
            section.show(&plot("By size of the standard error", thirds).sized(size));
        }
        let sets = all.iter().chain(thirds.iter().flatten());
        table.rows.extend(sets.map(|(name, _, scores)| describe(name, &scores.0)));
    }
    if !table.rows.is_empty() {
        section.tables.push(table);
    }
    section
}

/// Rows under one name and colour, as their normal scores.
type Set = (String, &'static str, Sorted);

pub fn normal_score(quantile: f64) -> f64 {
    Normal::standard().inverse_cdf(quantile.clamp(0.0, 1.0)).clamp(-FURTHEST, FURTHEST)
}

fn scores(rows: &[Measurement]) -> Sorted {
    let quantiles = rows.iter().map(|m| m.predictive_quantile);
    Sorted::new(quantiles.filter(|quantile| !quantile.is_nan()).map(normal_score))
}

/// A fit can suit the rows as a whole and still fail the precise or the noisy ones.
fn thirds(column: &Column) -> Option<Vec<Set>> {
    if !column.noise_varies() || column.sample.len() < 3 * THIRD_ROWS {
        return None;
    }
    let mut rows = column.sample.clone();
    rows.sort_by(|a, b| a.se.total_cmp(&b.se));
    let names = [("most precise third", GREEN), ("middle third", BLUE), ("noisiest third", ORANGE)];
    let thirds = rows.chunks(rows.len().div_ceil(3)).zip(names);
    Some(thirds.map(|(rows, (name, colour))| (name.into(), colour, scores(rows))).collect())
}

fn plot(title: &str, sets: &[Set]) -> Plot {
    let n = sets[0].2.0.len().max(1);
    let reach = expected(n - 1, n).max(2.0);
    let widest = sets.iter().flat_map(|set| &set.2.0).fold(reach, |widest, score| widest.max(score.abs()));
    let x = Axis::around("expected z-score", (-reach, reach));
    let mut plot = Plot::new("quantiles", title, x, Axis::around("observed z-score", (-widest, widest)));

    // The i-th smallest of n uniform numbers has a beta law.
    let (mut at, mut low, mut high) = (Vec::new(), Vec::new(), Vec::new());
    for rank in spaced_ranks(n, 8.0 * SPACING) {
        let law = Beta::new((rank + 1) as f64, (n - rank) as f64).expect("both shapes are positive");
        at.push(expected(rank, n));
        low.push(normal_score(law.inverse_cdf(0.025)));
        high.push(normal_score(law.inverse_cdf(0.975)));
    }
    plot.band(GREY, "95% band for each point", &at, &low, &high);
    for (name, colour, Sorted(scores)) in sets {
        let ranks = spaced_ranks(scores.len(), SPACING);
        let points = ranks.into_iter().map(|rank| (expected(rank, scores.len()), scores[rank]));
        plot.draw(Shape::Cloud, colour, if sets.len() > 1 { name } else { "rows" }, points);
    }
    plot.diagonal("");
    plot
}

/// The normal score of the row of this rank, from 0, among `n`.
fn expected(rank: usize, n: usize) -> f64 {
    normal_score((rank as f64 + 0.5) / n as f64)
}

/// Every rank in the tails, and in the crowded middle only those that are `spacing` apart.
fn spaced_ranks(n: usize, spacing: f64) -> Vec<usize> {
    let mut ranks = Vec::from_iter(0..n);
    ranks.dedup_by(|next, last| *next + 1 < n && expected(*next, n) - expected(*last, n) < spacing);
    ranks
}

fn describe(name: &str, scores: &[f64]) -> Vec<String> {
    let average =
        |term: &dyn Fn(f64) -> f64| scores.iter().map(|&z| term(z)).sum::<f64>() / scores.len() as f64;
    let mean = average(&|z| z);
    let sd = average(&|z| (z - mean).powi(2)).sqrt();
    let beyond = average(&|z| f64::from(z.abs() > 1.96));
    vec![name.into(), with_unit(mean, 0.01), with_unit(sd, 0.01), percent(beyond)]
}
