//! A 1-D kernel that grows with a power of the row's standard error: X = se^α·Z.

use crate::data::cells::{self, Cell};
use crate::numeric::simd::{Lanes, Simd};

/// The kernel's mean and sd are multiplied by r^α, where r is the standard error over the reference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// α: ½ or 1.
    pub exponent: f64,
    pub reference: f64,
    /// The range of the fitted rows' standard errors. Beyond it the kernel stays as it is.
    pub range: [f64; 2],
    /// The means of r^α and of its square over the fitted rows.
    pub moments: [f64; 2],
}

impl Scaling {
    /// For the fitted rows, whose noise is in units of the reference.
    pub fn of(exponent: f64, reference: f64, rows: &[Cell]) -> Self {
        let mean =
            |power: f64| rows.iter().map(|cell| cell.count * cell.noise.powf(power / 2.0)).sum::<f64>();
        let range =
            cells::quantiles(rows, [0.0, 1.0], |cell| cell.noise).map(|noise| noise.sqrt() * reference);
        Self {
            exponent,
            reference,
            range,
            moments: [exponent, 2.0 * exponent].map(|power| mean(power) / cells::total(rows)),
        }
    }

    /// r^α. A row with no standard error gets the reference.
    pub fn factor(&self, se: f64) -> f64 {
        if se.is_finite() {
            (se.clamp(self.range[0], self.range[1]) / self.reference).powf(self.exponent)
        } else {
            1.0
        }
    }

    /// r^½ and r, in lanes.
    #[inline(always)]
    pub fn factors<S: Simd>(&self, se: Lanes<S>) -> [Lanes<S>; 2] {
        let ratio =
            se.below(f64::INFINITY).select(se.max(self.range[0]).min(self.range[1]) / self.reference, 1.0);
        [ratio.sqrt(), ratio]
    }

    /// Whether it can be evaluated, and differs from `other` only in its exponent.
    pub fn is_sound_beside(&self, other: &Self) -> bool {
        let [low, high] = self.range.map(|se| se / self.reference);
        (self.exponent == 0.5 || self.exponent == 1.0)
            && (self.reference, self.range) == (other.reference, other.range)
            && self.reference > 0.0
            && (0.0..=high).contains(&low)
            && high <= 1e30
            && self.moments.iter().all(|moment| (0.0..=1e60).contains(moment))
    }
}
