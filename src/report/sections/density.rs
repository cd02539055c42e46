//! The observations, with the fitted density and the deconvolved prior over them.

use statrs::distribution::{ContinuousCDF, Normal};
use tweedie_batch::Row;
use tweedie_formula::Quantity;
use tweedie_kde::Method;
use tweedie_kde::error::Result;

use crate::report::evidence::{Column, Evidence, Sorted, sweep};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLUE, GREY, ORANGE, Plot, Shape};
use crate::report::section::Section;
use crate::wording::{rounded, with_unit};

/// A curve is drawn as its mean height in each of this many cells, so that no spike falls between points.
const CELLS: usize = 240;

/// Rows that stand for the sample's noise levels and groups in one dimension; fewer in more, where each costs more.
const REPRESENTATIVES: usize = 600;

/// The plot rises to at most this many times the tallest bar; a taller prior is cut off.
const HEADROOM: f64 = 2.5;

pub fn section(evidence: &Evidence) -> Result<Section> {
    let mut section = Section::new("The observations and the fit");
    section.say(match evidence.model.method() {
        Method::Kde => {
            "The blue curve is the fitted density of the observations, and should follow the bars. A kernel \
             density estimate implies no prior, so none is drawn."
        }
        _ => {
            "The blue curve is the fitted density of the observations, and should follow the bars. Taking the \
             noise out of it leaves the prior, in orange: how the true values are spread. The data fix the \
             prior's centre and width much better than its fine shape, so do not read meaning into one bump or spike."
        }
    });
    if evidence.model.is_grouped() || evidence.has_covariates() || evidence.model.info().noise_trend.is_some()
    {
        section.say("Rows have different priors here, and the curves are averages over the rows.");
    }
    for column in &evidence.columns {
        draw(evidence, column, &mut section)?;
    }
    Ok(section)
}

fn draw(evidence: &Evidence, column: &Column, section: &mut Section) -> Result<()> {
    let values = column.sorted(|m| m.value);
    let (low, high) = values.bulk(1.0);
    let margin = column.sorted(|m| m.se).quantile(0.5);
    let x = Axis::around(&column.name, (low - margin, high + margin));
    let edges = x.grid(CELLS);
    let representatives = representatives(evidence, column);
    let fitted = fitted_density(evidence, column.index, &representatives, &edges)?;
    let prior = prior_density(evidence, column.index, &representatives, &edges);
    let bars = histogram(&values, &x);

    let peak = |points: &[(f64, f64)]| points.iter().map(|point| point.1).fold(0.0, f64::max);
    let data_peak = peak(&bars).max(peak(&fitted));
    let top = data_peak.max(peak(&prior).min(HEADROOM * data_peak));
    let y = Axis::exact("density", (0.0, 1.05 * top));
    let mut plot = Plot::new("density", &column.name, x.clone(), y).sized(evidence.plot_size());
    plot.draw(Shape::Area, GREY, "observations", bars);
    if evidence.model.method() == Method::Npmle {
        let scale = top / peak(&prior);
        let atoms = prior.iter().filter(|point| point.1 > 0.0);
        let stems = atoms.flat_map(|&(x, mass)| [(x, 0.0), (x, scale * mass)]);
        plot.draw(Shape::Strokes, ORANGE, "prior (atoms, by relative weight)", stems);
    } else {
        if peak(&prior) > 1.05 * top {
            let at = prior.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(f64::NAN, |point| point.0);
            let at = with_unit(at, edges[1] - edges[0]);
            let height = rounded(peak(&prior));
            section.note(format!("The prior of {} peaks off the plot, at {height}, near {at}.", column.name));
        }
        plot.draw(Shape::Line, ORANGE, "prior (true values)", prior);
    }
    plot.draw(Shape::Line, BLUE, "fitted density", fitted);
    section.note_outside(&column.name, values.0.iter().filter(|&&value| !x.contains(value)).count());
    section.show(&plot);
    Ok(())
}

/// Rows spread evenly over the sample's groups and noise levels, with weights that add up to 1.
fn representatives<'a>(evidence: &Evidence, column: &Column<'a>) -> Vec<(&'a Row, f64)> {
    let mut rows: Vec<_> = column.sample.iter().map(|m| (m.row, m.se)).collect();
    rows.sort_by(|a, b| a.0.group.cmp(&b.0.group).then(a.1.total_cmp(&b.1)));
    let count = (REPRESENTATIVES / evidence.model.dimensions()).max(1).min(rows.len());
    let chosen: Vec<_> = (0..count).map(|i| rows[(2 * i + 1) * rows.len() / (2 * count)]).collect();
    let alike = chosen.chunk_by(|a, b| a.0.group == b.0.group && a.1 == b.1 && !evidence.has_covariates());
    alike.map(|run| (run[0].0, run.len() as f64 / count as f64)).collect()
}

/// The density of column `j`'s observations in each cell, from the model's distribution function.
fn fitted_density(
    evidence: &Evidence,
    j: usize,
    rows: &[(&Row, f64)],
    edges: &[f64],
) -> Result<Vec<(f64, f64)>> {
    let probes: Vec<_> = rows.iter().flat_map(|(row, _)| sweep(row, j, edges)).collect();
    let [below] = evidence.compute(&probes, [Quantity::PredictiveQuantile])?;
    let weighted =
        |e: usize| rows.iter().enumerate().map(|(r, row)| row.1 * below[[r * edges.len() + e, j]]).sum();
    Ok(slopes(edges, &Vec::from_iter((0..edges.len()).map(weighted))))
}

/// The density of column `j`'s true values in each cell; empty if the method has no prior.
fn prior_density(evidence: &Evidence, j: usize, rows: &[(&Row, f64)], edges: &[f64]) -> Vec<(f64, f64)> {
    let mut below = vec![0.0; edges.len()];
    for (row, share) in rows {
        let fit = evidence.fit_of(row);
        let prior = if evidence.has_covariates() { fit.population() } else { fit.prior(Some(row.se[j])) };
        let Ok(prior) = prior else { return Vec::new() };
        let prior = prior.marginal(j);
        for ((weight, &mean), variance) in prior.weights().iter().zip(&prior.means()).zip(prior.covariances())
        {
            let kernel = Normal::new(mean, variance.sqrt()).ok();
            for (total, &edge) in below.iter_mut().zip(edges) {
                *total += share * weight * kernel.map_or(f64::from(edge >= mean), |kernel| kernel.cdf(edge));
            }
        }
    }
    slopes(edges, &below)
}

/// Each cell's middle, and the slope of a distribution function across it.
fn slopes(edges: &[f64], below: &[f64]) -> Vec<(f64, f64)> {
    let cells = edges.windows(2).zip(below.windows(2));
    cells.map(|(x, p)| (x[0].midpoint(x[1]), (p[1] - p[0]) / (x[1] - x[0]))).collect()
}

/// The outline of a histogram, as a density.
fn histogram(values: &Sorted, x: &Axis) -> Vec<(f64, f64)> {
    let n = values.0.len() as f64;
    let freedman_diaconis = 2.0 * (values.quantile(0.75) - values.quantile(0.25)) / n.cbrt();
    let width = freedman_diaconis.clamp((x.high - x.low) / 100.0, (x.high - x.low) / 8.0);
    // Scores and counts sit on a lattice, and bars that cut across it would show a comb that is not there.
    let gaps = values.0.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let lattice = gaps.min_by(f64::total_cmp).filter(|&gap| gap > width / 20.0 && gap < 4.0 * width);
    let width = lattice.map_or(width, |gap| gap * (width / gap).round().max(1.0));
    let anchor = values.quantile(0.5) - lattice.unwrap_or(width) / 2.0;
    let bins = ((x.low - anchor) / width).floor() as i64..((x.high - anchor) / width).ceil() as i64;
    let below = |edge: f64| values.0.partition_point(|&value| value < edge) as f64;
    let tops = bins.map(|i| [i, i + 1].map(|i| anchor + i as f64 * width)).flat_map(|[left, right]| {
        let height = (below(right) - below(left)) / (n * width);
        [(left, height), (right, height)]
    });
    let (before, after) = (x.low - width, x.high + width);
    [(before, 0.0), (x.low, 0.0)].into_iter().chain(tops).chain([(after, 0.0)]).collect()
}
