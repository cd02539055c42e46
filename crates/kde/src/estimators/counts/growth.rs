//! Grows a fit a kernel at a time, for as long as AIC rewards it.

use rayon::prelude::*;

use super::Cells;
use super::newton::{Optimum, optimise};
use crate::data::points::weighted_quantile;
use crate::density::counts::{CountKernel, VARIANCES};
use crate::error::Result;
use crate::estimators::tuning::counts::{
    MISFIT_STARTS, MOST_KERNELS, MOST_STEPS, PATIENCE, QUANTILE_STARTS, SCREENED_STARTS, SCREENING_STEPS,
    SEARCH_TOLERANCE, SPLITS,
};
use crate::progress::Progress;

/// One kernel over all the rows.
pub fn simplest(cells: &Cells) -> CountKernel {
    let median = weighted_quantile(&mut cells.links(), 0.5);
    CountKernel::new(cells.rows, median, (cells.spread * cells.spread).clamp(VARIANCES[0], 1.0))
}

/// The best fit of each size.
pub fn search(cells: &Cells, progress: &Progress) -> Result<Vec<Optimum>> {
    let climb = |starts: Vec<Vec<CountKernel>>, steps: usize| -> Result<Vec<Optimum>> {
        let climbed =
            starts.into_par_iter().map(|start| optimise(cells, start, (SEARCH_TOLERANCE, steps), progress));
        let mut fits = climbed.collect::<Result<Vec<_>>>()?;
        fits.sort_by(|x, y| x.score.total_cmp(&y.score));
        Ok(fits)
    };
    let mut links = cells.links();
    let mut fits = climb(vec![vec![simplest(cells)]], MOST_STEPS)?;
    let quantile = |j| weighted_quantile(&mut links, (j as f64 + 0.5) / QUANTILE_STARTS as f64);
    let mut quantiles: Vec<f64> = (0..QUANTILE_STARTS).map(quantile).collect();
    quantiles.dedup();
    let (mut best, mut misses) = (fits[0].score, 0);
    while misses < PATIENCE && fits.len() < MOST_KERNELS {
        let last = &fits[fits.len() - 1];
        let starts = [splits(cells, &last.kernels), insertions(cells, &last.kernels, &quantiles)].concat();
        let screened = climb(starts, SCREENING_STEPS)?.into_iter().take(SCREENED_STARTS);
        let next = climb(screened.map(|fit| fit.kernels).collect(), MOST_STEPS)?.swap_remove(0);
        // A kernel that adds nothing to the likelihood leaves nothing for the next to build on.
        let futile = next.log_likelihood - last.log_likelihood < 0.3;
        misses = if next.score < best - SEARCH_TOLERANCE { 0 } else { misses + 1 + usize::from(futile) };
        best = best.min(next.score);
        fits.push(next);
    }
    Ok(fits)
}

/// A kernel becomes two side by side, or a narrow and a wide one.
fn splits(cells: &Cells, kernels: &[CountKernel]) -> Vec<Vec<CountKernel>> {
    let noise = |kernel: &CountKernel| cells.noise_at(kernel.centre).min(1.0);
    let breadth = |k: usize| kernels[k].weight.sqrt() * (kernels[k].variance / noise(&kernels[k])).ln_1p();
    let mut order: Vec<usize> = (0..kernels.len()).collect();
    order.sort_by(|&x, &y| breadth(y).total_cmp(&breadth(x)));
    let halves = |k: usize| {
        let CountKernel { weight, centre, variance, .. } = kernels[k];
        let variance = (variance + noise(&kernels[k]) / 10.0).min(VARIANCES[1] / 2.0);
        let step = 0.6 * variance.sqrt().min(2.0);
        [[(-step, 0.6), (step, 0.6)], [(0.0, 0.3), (0.0, 1.7)]].map(|pair| {
            let pair =
                pair.map(|(step, factor)| CountKernel::new(weight / 2.0, centre + step, variance * factor));
            [&kernels[..k], &kernels[k + 1..], &pair].concat()
        })
    };
    order.into_iter().take(SPLITS).flat_map(halves).collect()
}

/// The best narrow and the best wide new kernel, by the gain of a step towards each alone.
fn insertions(cells: &Cells, kernels: &[CountKernel], quantiles: &[f64]) -> Vec<Vec<CountKernel>> {
    let (points, present) = (&cells.points, cells.log_densities(kernels));
    let mut worst: Vec<usize> = (0..points.len()).collect();
    worst.sort_by(|&x, &y| present[x].total_cmp(&present[y]));
    let misfits = worst.iter().take(MISFIT_STARTS).map(|&cell| points.link(cell));
    let centres: Vec<f64> = quantiles.iter().copied().chain(misfits).collect();
    let with_gain = |centre: f64, variance: f64| {
        let kernel = CountKernel::new(1.0, centre, variance.clamp(VARIANCES[0], 1.0));
        let own = cells.log_densities(&[kernel]).into_iter().zip(&present);
        let ratios: Vec<f64> = own.map(|(own, present)| (own - present).min(300.0).exp()).collect();
        let (share, gain) = line_search(cells, &ratios);
        (gain, CountKernel { weight: share * cells.rows, ..kernel })
    };
    let best = |variance: &(dyn Fn(f64) -> f64 + Sync)| {
        let tried: Vec<_> = centres.par_iter().map(|&centre| with_gain(centre, variance(centre))).collect();
        let (_, new) = tried.into_iter().max_by(|x, y| x.0.total_cmp(&y.0)).expect("there is a centre");
        let kept = 1.0 - new.weight / cells.rows;
        kernels.iter().map(|old| CountKernel { weight: old.weight * kept, ..*old }).chain([new]).collect()
    };
    vec![best(&|centre| cells.noise_at(centre) / 2.0), best(&|_| (cells.spread / 4.0).powi(2))]
}

/// Roughly the share ε that maximises Σ ln(1 − ε + ε·ratio), by bisection of ln ε; and that maximum.
fn line_search(cells: &Cells, ratios: &[f64]) -> (f64, f64) {
    let terms = || ratios.iter().enumerate().map(|(cell, ratio)| (cells.points.weight(cell), ratio - 1.0));
    let [mut low, mut high] = [(0.5 / cells.rows).min(0.5), 0.5];
    while high > 1.5 * low {
        let share = (low * high).sqrt();
        let slope: f64 = terms().map(|(rows, excess)| rows * excess / (1.0 + share * excess)).sum();
        *(if slope > 0.0 { &mut low } else { &mut high }) = share;
    }
    (low, terms().map(|(rows, excess)| rows * (1.0 + low * excess).ln()).sum())
}
