//! The range of the fitted rows, which tells when new rows come from somewhere else.

use crate::data::points::Points;
use crate::data::summary::informative::TELLING_DISTANCE;

/// A noise sd is far outside the fitted ones if it differs from all by more than this factor.
const NOISE_FACTOR: f64 = 5.0;

/// The least and the greatest value and noise sd of one coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub values: [f64; 2],
    pub noise: [f64; 2],
}

impl Range {
    /// Of each coordinate.
    pub fn of(points: &Points) -> Vec<Self> {
        let own = points.noise.extremes();
        let range = |(a, values)| {
            let variances =
                points.form.position(a, a).map_or_else(|| [points.noise_entry(0, a, a); 2], |at| own[at]);
            Self { values, noise: variances.map(f64::sqrt) }
        };
        points.values.extremes().into_iter().enumerate().map(range).collect()
    }

    /// Whether nothing in the other is far outside.
    fn nearly_holds(&self, other: &Self) -> bool {
        let ([low, high], [least, most]) = (self.values, self.noise);
        (low - other.values[0]).max(other.values[1] - high) <= (high - low) / 2.0
            && other.noise[0] > least / NOISE_FACTOR
            && other.noise[1] < most * NOISE_FACTOR
    }

    /// Whether the value, and whether the noise, is far outside. An exact cell needs no model.
    #[inline]
    fn excludes(&self, value: f64, variance: f64, ceiling: f64) -> [bool; 2] {
        let [low, high] = self.values;
        let beyond = (low - value).max(value - high) - (high - low) / 2.0;
        let is_noisy = variance > 0.0 && !value.is_nan();
        [
            is_noisy & (beyond > 0.0) & (beyond * beyond > TELLING_DISTANCE * TELLING_DISTANCE * variance),
            is_noisy & (variance <= ceiling) & self.excludes_noise(variance),
        ]
    }

    #[inline]
    pub fn excludes_noise(&self, variance: f64) -> bool {
        let (least, most) = (self.noise[0] / NOISE_FACTOR, self.noise[1] * NOISE_FACTOR);
        (variance < least * least) | (variance > most * most)
    }
}

/// How many points have a value far outside the ranges, and how many a noise. Without ranges, none has.
///
/// `ceilings` holds the noise variance past which each coordinate says nothing.
pub fn count_outside(ranges: &[Range], points: &Points, ceilings: &[f64]) -> [u64; 2] {
    let mut counts = [0; 2];
    if ranges.iter().zip(Range::of(points)).all(|(fitted, own)| fitted.nearly_holds(&own)) {
        return counts;
    }
    for row in 0..points.len() {
        let mut outside = [false; 2];
        for (a, (range, &ceiling)) in ranges.iter().zip(ceilings).enumerate() {
            let [value, noise] =
                range.excludes(points.values.get(row, a), points.noise_entry(row, a, a), ceiling);
            outside = [outside[0] | value, outside[1] | noise];
        }
        counts = [counts[0] + u64::from(outside[0]), counts[1] + u64::from(outside[1])];
    }
    counts
}
