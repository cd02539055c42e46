//! Standard errors that grow with the noisy value itself, as those do that are taken from a t-test's p-value.
//!
//! A chance extreme then has a larger standard error than its neighbours, and a trend would take it for a row of a kind
//! that has large effects. Such a trend gives itself away by its steepness.

use crate::data::summary::Observations;
use crate::density::estimate::Estimate;
use crate::warning::Warning;

/// A prior's spread follows at most this power of the standard error, which is that of a count's mean.
const STEEPEST: f64 = 2.0;

/// If the estimate should be fitted again without a noise trend, what to say of that.
pub fn warning(estimate: &Estimate, observations: &Observations) -> Option<Warning> {
    let slope = estimate.trend()?.stretch.noise_slope(Some(observations.typical_noise.first()?.ln()));
    (slope > STEEPEST).then_some(Warning::SteepTrend { power: slope })
}
