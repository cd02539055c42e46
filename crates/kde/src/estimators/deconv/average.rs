//! Turns the best fits into one prior that is honest about its own uncertainty.

use crate::data::points::Points;
use crate::density::e_step::{KernelStatistics, SufficientStatistics};
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::linalg::{Matrix, dot};

/// A kernel fitted to N rows is widened by this × (C + Σ)/(N + 1). Without it, a fitted spike sits
/// slightly off the true one, and 90% intervals cover as little as half of the time.
const WIDENING: f64 = 3.0;
/// A variance is taken to be at least this many of its standard errors. Without it, a narrow mode of
/// a few hundred rows is often fitted as a point, whose intervals miss.
const DOUBT: f64 = 0.5;
/// Only this share of the gain from averaging is counted, since its formula overrates a poor fit.
const TRUSTED_GAIN: f64 = 0.9;
/// Each round gives one fit a vote.
const STACKING_ROUNDS: u32 = 12;
/// A kernel within this many standard errors of a point at 0 cannot be told from one. It is generous,
/// because overlapping kernels are less well determined than their counts of rows suggest.
const NULL_STANDARD_ERRORS: f64 = 6.0;
/// However few its rows, a kernel that reaches farther from 0 than this, in noise sds, is not null.
const NULL_REACH: f64 = 0.5;

/// The fits that may compete for a place in the average, the best first.
pub fn candidates<T>(mut fits: Vec<T>, score: impl Fn(&T) -> f64, margin: f64, most: usize) -> Vec<T> {
    fits.sort_by(|x, y| score(x).total_cmp(&score(y)));
    let near = fits.partition_point(|fit| score(fit) <= score(&fits[0]) + margin);
    fits.truncate(near.clamp(1, most));
    fits
}

/// Weights for at most `most` fits, by Mallows' rule: the average should score well as a whole. Fits
/// that err in different places cancel one another's errors, so they beat fits that are merely good.
///
/// `log_densities` holds each fit's ln p at points that stand for `counts` rows.
pub fn stack(scores: &[f64], log_densities: &[Vec<f64>], counts: &[f64], most: usize) -> Vec<f64> {
    let distance = |m: usize, k: usize| -> f64 {
        let pairs = log_densities[m].iter().zip(&log_densities[k]);
        pairs.zip(counts).map(|((x, y), count)| count * ((x - y) * (x - y)).min(4.0)).sum()
    };
    let distances = Matrix::from_fn(scores.len(), |m, k| if m < k { distance(m, k) } else { 0.0 }).mirrored();
    // To second order, averaging adds half the variance of ln p among the fits to the log-likelihood.
    let score =
        |weights: &[f64]| dot(weights, scores) - TRUSTED_GAIN * dot(weights, &distances.apply(weights)) / 4.0;
    let mut weights = vec![0.0; scores.len()];
    for round in 1..=STACKING_ROUNDS {
        let has_room = weights.iter().filter(|&&weight| weight > 0.0).count() < most;
        let with_vote = |m: usize| {
            let mut trial: Vec<f64> =
                weights.iter().map(|weight| weight * (1.0 - 1.0 / f64::from(round))).collect();
            trial[m] += 1.0 / f64::from(round);
            (score(&trial), trial)
        };
        let trials = (0..scores.len()).filter(|&m| has_room || weights[m] > 0.0).map(with_vote);
        weights = trials.min_by(|x, y| x.0.total_cmp(&y.0)).expect("there is a fit").1;
    }
    weights
}

/// The kernels of one fit, widened, and with their weights multiplied by `weight`.
pub fn widened(fit: Mixture, weight: f64, points: &Points, typical_noise: &[f64]) -> Vec<Kernel> {
    let statistics = SufficientStatistics::of(&fit, points, typical_noise);
    let widen = |(mut kernel, tally): (Kernel, &KernelStatistics)| {
        kernel.weight *= weight;
        let precision = tally.mean_precision(&kernel, typical_noise);
        if !kernel.outlier
            && tally.rows > 0.0
            && let Ok(total) = precision.inverse()
        {
            kernel.null = (0..total.size()).filter(|&a| is_null(&kernel, a, &total, tally.rows)).collect();
            // A point at 0 is believable, as a point elsewhere is not.
            let doubt = if kernel.null.len() < total.size() {
                doubt(kernel.covariance.dense(), &precision, tally.rows)
            } else {
                0.0
            };
            kernel.covariance =
                Matrix::from(kernel.covariance).plus(doubt + WIDENING / (tally.rows + 1.0), &total).into();
        }
        kernel
    };
    fit.kernels.into_iter().zip(&statistics.kernels).map(widen).collect()
}

/// The share of the variance of a kernel's rows to add for doubt: a variance that the rows can hardly tell from 0
/// is more likely above its estimate than below.
fn doubt(covariance: &Matrix, precision: &Matrix, rows: f64) -> f64 {
    let d = precision.size() as f64;
    let own = (dot(covariance.entries(), precision.entries()) / d).max(0.0);
    own.hypot(DOUBT * (2.0 / (rows + 1.0) / d).sqrt()) - own
}

fn is_null(kernel: &Kernel, a: usize, total: &Matrix, rows: f64) -> bool {
    let (offset, spread) =
        (kernel.mean[a].abs() / total[(a, a)].sqrt(), kernel.covariance[(a, a)] / total[(a, a)]);
    offset <= NULL_REACH.min(NULL_STANDARD_ERRORS / rows.sqrt())
        && spread <= NULL_REACH.powi(2).min(NULL_STANDARD_ERRORS * (2.0 / rows).sqrt())
}
