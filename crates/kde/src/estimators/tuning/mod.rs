//! The constants of each estimator, with their units and reasons.

pub mod counts;
pub mod estimated_errors;
pub mod groups;
pub mod kde;
pub mod multivariate;
pub mod npmle;
pub mod partition;
pub mod regression;
pub mod univariate;

/// What one parameter costs in log-likelihood: 1, as in AIC. Past a million rows it rises, so that the
/// fit does not spend kernels on detail that no result would show.
pub fn parameter_cost(rows: f64) -> f64 {
    (rows / 1e6).max(1.0)
}

/// The steps of greedy stacking. Weights are multiples of 1/this, so none is so tiny that its kernels would only cost time.
pub const STACKING_ROUNDS: u32 = 12;
