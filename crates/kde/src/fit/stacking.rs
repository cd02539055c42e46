//! Chooses the fits to average, and their weights.

use super::tuning::STACKING_ROUNDS;
use crate::numeric::linalg::{Matrix, dot};

/// The fits that may compete for a place in the average, the best first.
pub fn candidates<T>(mut fits: Vec<T>, score: impl Fn(&T) -> f64, margin: f64, most: usize) -> Vec<T> {
    fits.sort_by(|x, y| score(x).total_cmp(&score(y)));
    let near = fits.partition_point(|fit| score(fit) <= score(&fits[0]) + margin);
    fits.truncate(near.clamp(1, most));
    fits
}

/// Weights for at most `most` fits, by stacking: the average should score well as a whole. Fits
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
    let score = |weights: &[f64]| dot(weights, scores) - dot(weights, &distances.apply(weights)) / 4.0;
    let mut weights = vec![0.0; scores.len()];
    for round in 1..=STACKING_ROUNDS {
        let has_room = weights.iter().filter(|&&weight| weight > 0.0).count() < most;
        let with_step = |m: usize| {
            let mut trial: Vec<f64> =
                weights.iter().map(|weight| weight * (1.0 - 1.0 / f64::from(round))).collect();
            trial[m] += 1.0 / f64::from(round);
            (score(&trial), trial)
        };
        let trials = (0..scores.len()).filter(|&m| has_room || weights[m] > 0.0).map(with_step);
        weights = trials.min_by(|x, y| x.0.total_cmp(&y.0)).expect("there is a fit").1;
    }
    weights
}
