//! `deconv` in two or more dimensions: search on growing samples, polish the best fits on all rows, and average.

pub mod em;
pub mod grid;
pub mod starts;
mod thinning;

use em::{Em, Fitted, Stop};
use rayon::prelude::*;
use starts::Split;
use thinning::Subspace;

use super::{Deconvolved, average};
use crate::data::points::Points;
use crate::density::e_step::log_densities;
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::estimators::tuning::parameter_cost;
use crate::numeric::linalg::Matrix;
use crate::numeric::random;
use crate::progress::Progress;

const MOST_KERNELS: usize = 128;
/// The fits that may be averaged, and those that compete for a place among them.
const MOST_FITS: usize = 4;
const MOST_CANDIDATES: usize = 12;
/// The width of a grid's cells, in noise sds.
const CELL_WIDTH: f64 = 0.6;
/// Points in the first sample, and the factor between one sample and the next.
const FIRST_SAMPLE: usize = 4096;
const SAMPLE_GROWTH: usize = 8;
/// Kernels are added only while there are at most this many points.
const MOST_POINTS_TO_SEARCH: usize = 40_000;

/// A fit with fewer kernels is seldom a curved shape in straight pieces, which is what smoothing mends.
const FEWEST_KERNELS_TO_SMOOTH: usize = 6;
const SMOOTHING: Stop = Stop { tolerance: 0.0, most_steps: 5 };

/// What sets the scale of each coordinate.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// The typical noise sd.
    pub noise: &'a [f64],
    pub median: &'a [f64],
}

impl Scales<'_> {
    pub fn noise_matrix(&self) -> Matrix {
        Matrix::diagonal(self.noise.len(), |a| self.noise[a].powi(2))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Full,
    /// The first sample alone, for a pilot estimate.
    Quick,
}

/// `points` are in random order.
pub fn fit(
    points: &Points,
    scales: Scales,
    seed: u64,
    effort: Effort,
    progress: &Progress,
) -> Result<Deconvolved> {
    let mut samples = samples(points);
    if effort == Effort::Quick {
        samples.truncate(1);
    }
    let em = |sample, background, subspace| {
        let rows = Points::total_weight(sample);
        Em {
            points: sample,
            rows,
            scales,
            background,
            subspace,
            cost: parameter_cost(rows) * choice_cost(points.dimensions()),
            progress,
        }
    };
    let whole = em(&samples[samples.len() - 1], None, None);
    let single = whole.single(searching(&whole))?;
    let subspace = Subspace::of(&single.kernels[0], single.forms[0], &scales.noise_matrix());
    let em = |points, background| em(points, background, subspace.as_ref());
    let background = {
        let covariance = scales.noise_matrix().plus(1.0, single.kernels[0].covariance.dense()).scaled(9.0);
        Kernel::new(0.0, single.kernels[0].mean.clone(), covariance).for_outliers()
    };
    let mut fits = vec![single];
    for (stage, sample) in samples.iter().enumerate() {
        let em = em(sample, Some(&background));
        if stage == 0 || sample.len() <= MOST_POINTS_TO_SEARCH {
            fits = refit(&em, fits, searching(&em))?;
            grow(&em, &mut fits, (stage == 0).then_some(seed))?;
            shrink(&em, &mut fits)?;
            fits = weighed(&em, fits).into_iter().map(|(fit, _)| fit).collect();
        }
    }
    let last = em(&samples[samples.len() - 1], Some(&background));
    let mut fits = refit(&last, fits, polishing(&last))?;
    let smoothed = fits.par_iter().filter_map(|fit| smoothed(&last, fit).transpose());
    fits.extend(smoothed.collect::<Result<Vec<_>>>()?);
    let fits = weighed(&last, fits);
    let widened = |(fit, weight): &(Fitted, f64)| {
        average::widened(last.mixture(&fit.kernels), *weight, last.points, scales.noise)
    };
    let (backgrounds, mut kernels): (Vec<Kernel>, Vec<Kernel>) =
        fits.iter().flat_map(widened).partition(|kernel| kernel.outlier);
    kernels.push(Kernel::merged(backgrounds.iter()).for_outliers());
    Ok(Deconvolved {
        kernels,
        converged: fits[0].0.converged,
        optimism: fits[0].0.score + fits[0].0.log_likelihood,
    })
}

/// Ever larger samples, ending with all the points. One that a grid makes cheap replaces those before it.
fn samples(points: &Points) -> Vec<Points> {
    let sizes = std::iter::successors(Some(FIRST_SAMPLE), |size| Some(size * SAMPLE_GROWTH));
    let sizes = sizes.take_while(|&size| 2 * size <= points.len()).take(2).chain([points.len()]);
    let mut samples: Vec<Points> = Vec::new();
    for sample in sizes.map(|size| points.first(size)) {
        let sample = grid::binned(&sample, CELL_WIDTH).unwrap_or(sample);
        samples.retain(|earlier| sample.len() > FIRST_SAMPLE.max(2 * earlier.len()));
        samples.push(sample);
    }
    samples
}

/// AIC's cost suits a parameter that was named beforehand. The more dimensions, the more places and
/// directions the search can choose from, and the more it gains by chance.
fn choice_cost(dimensions: usize) -> f64 {
    (0.84 + 0.08 * dimensions as f64).min(1.4)
}

fn searching(em: &Em) -> Stop {
    Stop { tolerance: 0.5 + 1e-5 * em.rows, most_steps: 30 }
}

fn polishing(em: &Em) -> Stop {
    Stop { tolerance: 0.2 + 5e-6 * em.rows, most_steps: 300 }
}

fn best(fits: &[Fitted]) -> &Fitted {
    fits.iter().min_by(|x, y| x.score.total_cmp(&y.score)).expect("the search starts from one fit")
}

/// The few fits that together describe the points best, with their weights, the best first.
fn weighed(em: &Em, fits: Vec<Fitted>) -> Vec<(Fitted, f64)> {
    let fits = average::candidates(fits, |fit| fit.score, f64::INFINITY, MOST_CANDIDATES);
    let judges =
        em.points.select((0..em.points.len()).step_by(em.points.len().div_ceil(MOST_POINTS_TO_SEARCH)));
    let logs = |fit: &Fitted| log_densities(&em.mixture(&fit.kernels), &judges).column(0);
    let (scores, logs): (Vec<f64>, Vec<Vec<f64>>) = fits.iter().map(|fit| (fit.score, logs(fit))).unzip();
    let scale = em.rows / judges.total_weight();
    let counts: Vec<f64> = judges.weights.column(0).iter().map(|weight| scale * weight).collect();
    let weights = average::stack(&scores, &logs, &counts, MOST_FITS);
    fits.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect()
}

fn refit(em: &Em, fits: Vec<Fitted>, stop: Stop) -> Result<Vec<Fitted>> {
    fits.into_par_iter().map(|fit| em.run(fit.kernels, stop)).collect()
}

/// Adds fits with ever more kernels until they stop scoring better. With a seed, also starts afresh.
fn grow(em: &Em, fits: &mut Vec<Fitted>, seed: Option<u64>) -> Result<()> {
    let (mut tip, mut misses) = (best(fits).clone(), 0);
    let mut count = tip.kernels.len();
    while misses <= usize::from(seed.is_some()) && count < MOST_KERNELS {
        let extra = count.div_ceil(3);
        count += extra;
        let mut starts: Vec<Vec<Kernel>> = [Split::SideBySide, Split::Nested]
            .into_iter()
            .filter_map(|how| starts::split(&tip.kernels, em.scales, extra, how))
            .collect();
        starts.extend(
            seed.map(|seed| {
                starts::fresh(em.points, em.scales, count, &mut random::stream(seed, count as u64))
            }),
        );
        let grown =
            starts.into_par_iter().map(|start| em.run(start, searching(em))).collect::<Result<Vec<_>>>()?;
        if grown.is_empty() {
            break;
        }
        tip = best(&grown).clone();
        misses = if tip.score < best(fits).score - 1.0 { 0 } else { misses + 1 };
        fits.extend(grown);
    }
    Ok(())
}

/// Halves every kernel and takes only a few steps. The rows soon bend each kernel into their shape,
/// but the halves have no time to chase what is chance; so a pair is charged for its bend alone.
fn smoothed(em: &Em, fit: &Fitted) -> Result<Option<Fitted>> {
    let start = starts::split(&fit.kernels, em.scales, usize::MAX, Split::SideBySide);
    let Some(start) = start.filter(|_| fit.kernels.len() >= FEWEST_KERNELS_TO_SMOOTH) else {
        return Ok(None);
    };
    let room = fit.forms.iter().map(|form| form.room).fold(2, usize::max);
    let extra = (start.len().saturating_sub(fit.kernels.len()) * (room - 1)) as f64;
    let smoothed = em.run(start, SMOOTHING)?;
    let score = fit.score + fit.log_likelihood - smoothed.log_likelihood + extra * em.cost;
    Ok(Some(Fitted { score, converged: fit.converged, ..smoothed }))
}

/// Growth takes long strides, so the best fit may have a kernel or two to spare.
fn shrink(em: &Em, fits: &mut Vec<Fitted>) -> Result<()> {
    while let Some(start) = starts::merged(&best(fits).kernels, em.scales) {
        let smaller = em.run(start, searching(em))?;
        let is_better = smaller.score < best(fits).score;
        fits.push(smaller);
        if !is_better {
            break;
        }
    }
    Ok(())
}
