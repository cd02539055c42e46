//! Odds and hazard ratios are published with the standard error of their logarithm. Taken as they
//! stand, they all differ from 0, and so are all called significant.

use crate::data::summary::Observations;

/// Fewer rows are too often all positive by chance.
const FEWEST_ROWS: f64 = 20.0;
/// Points that are enough to judge shares to about 1%.
const POINTS: usize = 5_000;
/// A row has no evident effect if its logarithm is within this many standard errors of 0.
const NEAR: f64 = 2.0;
/// The least share of rows with no evident effect, and the least share of those on either side of 1.
const MANY: f64 = 1.0 / 3.0;

/// Whether the values are all positive, and many of them scatter about 1 as ratios with no effect would.
pub fn look_like_ratios(observations: &Observations) -> bool {
    if observations.weight < FEWEST_ROWS || observations.points.dimensions() > 1 {
        return false;
    }
    let points = observations.representatives(POINTS);
    let (mut below, mut above) = (0.0, 0.0);
    for row in points.observed(0) {
        let value = points.values.get(row, 0);
        if value < 0.0 {
            return false;
        }
        if value.ln().abs() < NEAR * points.noise_entry(row, 0, 0).sqrt() {
            // Rounding leaves many ratios at exactly 1.
            let share_above = if value == 1.0 { 0.5 } else { f64::from(value > 1.0) };
            above += share_above * points.weight(row);
            below += (1.0 - share_above) * points.weight(row);
        }
    }
    let near: f64 = below + above;
    near >= MANY * points.total_weight() && f64::min(below, above) >= MANY * near
}
