//! `deconv` in one dimension: search on coarse cells, polish the best fits on fine ones, and average.

mod growth;
mod likelihood;
mod newton;
mod search;
mod shape;
mod trend;

use newton::{Optimum, optimise};
use rayon::prelude::*;
use search::Family;
use shape::{Frame, Line};

use super::{Deconvolved, average, parameter_cost};
use crate::data::summary::cells::{self, Cell, Pooling};
use crate::density::mixture::Kernel;
use crate::density::trend::Trend;
use crate::error::Result;
use crate::progress::Progress;

/// The fits that may be averaged, and how far behind the best they may score, in parameters.
const MOST_FITS: usize = 8;
const MARGIN: f64 = 7.0;
const POLISH_TOLERANCE: f64 = 0.003;
/// The most cells that a fit is polished on.
const FINE: Pooling = Pooling { width: 0.0, bands_per_octave: 64.0, most: 1 << 15 };

/// More rows can tell finer bands of noise apart.
fn coarse(rows: f64) -> Pooling {
    Pooling { width: 0.42, bands_per_octave: (rows.powf(0.25) / 3.0).clamp(2.0, 8.0), most: 4096 }
}

struct Lines {
    coarse: Line,
    fine: Line,
}

impl Lines {
    fn of(cells: &[Cell], flat: Option<&Trend>) -> Self {
        let frame = Frame::of(cells);
        let covariate =
            |cell: &Cell| flat.map_or(0.0, |flat| flat.covariate(cell.noise.sqrt()) / trend::reach(flat));
        let fine = match cells.len() <= FINE.most {
            true => Line::new(cells, frame, covariate),
            false => Line::new(&FINE.apply(cells), frame, covariate),
        };
        Self { coarse: Line::new(&coarse(fine.rows).apply(cells), frame, covariate), fine }
    }
}

pub fn fit(cells: &[Cell], may_trend: bool, progress: &Progress) -> Result<(Deconvolved, Option<Trend>)> {
    let flat = may_trend.then(|| trend::flat(cells)).flatten();
    let lines = Lines::of(cells, flat.as_ref());
    let fits = search::search(&lines.coarse, progress)?;
    let plain = fits.iter().min_by(|x, y| x.score.total_cmp(&y.score));
    let found = match flat.zip(plain) {
        Some((flat, plain)) => trend::find(flat, &lines.coarse, &lines.fine, plain, progress)?,
        None => None,
    };
    let Some(trend) = found else { return Ok((conclude(fits, &lines.fine, cells, progress)?, None)) };

    let cells: Vec<Cell> = cells.iter().map(|cell| trend::remove(&trend, cell)).collect();
    let lines = Lines::of(&cells, None);
    let zero_moves = trend.shift != 0.0 || trend.pivot != 0.0;
    let fits = match zero_moves {
        true => Family::Free.grow(&lines.coarse, Family::Free.simplest(&lines.coarse), progress)?,
        false => search::search(&lines.coarse, progress)?,
    };
    let mut fitted = conclude(fits, &lines.fine, &cells, progress)?;
    if zero_moves {
        fitted.kernels.iter_mut().for_each(|kernel| kernel.null.clear());
    }
    Ok((fitted, Some(trend)))
}

fn conclude(fits: Vec<Optimum>, fine: &Line, cells: &[Cell], progress: &Progress) -> Result<Deconvolved> {
    let (frame, margin) = (&fine.frame, MARGIN * parameter_cost(fine.rows));
    let finalists = average::candidates(fits, |fit| fit.score, margin, MOST_FITS).into_par_iter();
    let polished = finalists.map(|fit| optimise(fine, fit.shape, POLISH_TOLERANCE, progress));
    let fits = average::candidates(polished.collect::<Result<_>>()?, |fit| fit.score, margin, MOST_FITS);
    let (scores, logs): (Vec<f64>, Vec<Vec<f64>>) =
        fits.iter().map(|fit| (fit.score, fit.likelihood.log_densities.column(0))).unzip();
    let weights = average::stack(&scores, &logs, &fine.counts.column(0), MOST_FITS);
    let weighed: Vec<(Optimum, f64)> =
        fits.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect();
    let points = cells::to_points(cells);
    let mut kernels = Vec::new();
    for (fit, weight) in &weighed {
        let mut own = average::widened(frame.mixture(&fit.shape), *weight, &points, &[frame.unit]);
        broaden_loners(&mut own, weight / fine.rows);
        kernels.extend(own);
    }
    let kernels = merge_alike(kernels, (frame.detail * frame.unit).powi(2));
    Ok(Deconvolved { kernels, converged: weighed[0].0.converged })
}

/// One row says where its kernel is but not how narrow, so the kernel reaches halfway to the next.
fn broaden_loners(kernels: &mut [Kernel], one_row: f64) {
    let means: Vec<f64> = kernels.iter().map(|kernel| kernel.mean[0]).collect();
    for (k, kernel) in kernels.iter_mut().enumerate().filter(|(_, kernel)| kernel.weight < 1.5 * one_row) {
        let distances =
            (0..means.len()).filter(|&other| other != k).map(|other| (means[other] - means[k]).abs());
        let reach = distances.reduce(f64::min).map_or(0.0, |nearest| nearest / 2.0);
        kernel.covariance = kernel.covariance.plus_diagonal(|_| reach * reach);
    }
}

/// The averaged fits repeat one another's kernels, and every kernel costs time for every row.
fn merge_alike(kernels: Vec<Kernel>, noise: f64) -> Vec<Kernel> {
    const ALIKE: f64 = 0.02;
    let alike = |x: &Kernel, y: &Kernel| {
        let [first, second] = [x, y].map(|kernel| kernel.covariance[(0, 0)]);
        let scale = first.min(second) + 0.1 * noise;
        x.null == y.null
            && (x.mean[0] - y.mean[0]).powi(2) / scale + ((first - second) / scale).powi(2) < ALIKE
    };
    let mut merged: Vec<Kernel> = Vec::new();
    for kernel in kernels {
        match merged.iter_mut().find(|other| alike(other, &kernel)) {
            Some(other) => {
                *other =
                    Kernel { null: kernel.null.clone(), ..Kernel::merged([&*other, &kernel].into_iter()) }
            }
            None => merged.push(kernel),
        }
    }
    merged
}
