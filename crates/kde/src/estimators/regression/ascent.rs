//! The outer loop of a regression: steps that shorten when they overshoot, until they gain nothing.

use crate::error::Result;
use crate::estimators::tuning::regression::{LONG_TABLE_ROWS, MOST_SCORING_STEPS, scoring_tolerance};

pub trait Objective: Clone {
    /// The costs of its parts, less its leave-one-out log-likelihood.
    fn loss(&self) -> f64;
}

/// The best solution that `step` reaches. It is given the length of the step, which is at most 1.
pub fn climb<T: Objective>(
    mut best: T,
    rows: f64,
    mut step: impl FnMut(&mut T, f64) -> Result<()>,
) -> Result<T> {
    let (mut solution, mut length, mut small_steps) = (best.clone(), 1.0, 0);
    let (tolerance, mut last_gain) = (scoring_tolerance(rows), 0.0);
    for _ in 0..MOST_SCORING_STEPS {
        let last = solution.loss();
        step(&mut solution, length)?;
        let loss = solution.loss();
        small_steps = if loss < best.loss() - tolerance { 0 } else { small_steps + 1 };
        length = if loss > last + tolerance { length / 2.0 } else { f64::min(1.5 * length, 1.0) };
        if loss < best.loss() {
            best = solution.clone();
        }
        // By Aitken's rule, gains that fall by a steady factor leave g²/(g′ − g). That spares a long table a last pass.
        let gain = last - loss;
        let is_near = rows > LONG_TABLE_ROWS && gain > 0.0 && gain * gain < tolerance * (last_gain - gain);
        if !loss.is_finite() || small_steps == 3 || gain.abs() < tolerance || is_near {
            break;
        }
        last_gain = gain;
    }
    Ok(best)
}
