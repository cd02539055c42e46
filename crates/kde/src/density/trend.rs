//! A 1-D prior that moves and stretches with the standard error.

use crate::data::points::Points;
use crate::density::mixture::Kernel;
use crate::numeric::simd::{Lanes, Simd};

/// X = pivot + shift·u + exp(stretch·u)·(Z − pivot), where Z follows the mixture and
/// u is ln se, clamped to `log_se_range`, less `log_se_centre`.
#[derive(Clone, Debug, PartialEq)]
pub struct Trend {
    pub pivot: f64,
    pub shift: f64,
    pub stretch: f64,
    pub log_se_centre: f64,
    pub log_se_range: [f64; 2],
}

/// For the rows in the lanes, X = centre + stretch·(Z − pivot) + N(0, variance).
#[derive(Clone, Copy)]
pub struct Placement<S: Simd> {
    pivot: f64,
    centre: Lanes<S>,
    stretch: Lanes<S>,
    variance: Lanes<S>,
}

impl<S: Simd> Placement<S> {
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { pivot: 0.0, centre: zero, stretch: zero + 1.0, variance: zero }
    }

    /// Entry a of the kernel's mean, in D dimensions.
    #[inline(always)]
    pub fn centre<const D: usize>(self, kernel: &Kernel, a: usize) -> Lanes<S> {
        match D == 1 && kernel.follows_trend() {
            true => self.stretch.mul_add(kernel.mean[0] - self.pivot, self.centre),
            false => self.centre.constant(kernel.mean[a]),
        }
    }

    /// An entry of the kernel's covariance.
    #[inline(always)]
    pub fn spread<const D: usize>(self, kernel: &Kernel, position: usize) -> Lanes<S> {
        let entry = self.centre.constant(kernel.covariance.dense().entries()[position]);
        match D == 1 && kernel.follows_trend() {
            true => entry.mul_add(self.stretch * self.stretch, self.variance),
            false => entry,
        }
    }
}

impl Trend {
    /// The most that a trend may change the logarithm of the prior's spread, either way.
    pub const LARGEST_LOG_STRETCH: f64 = 12.0;

    pub fn covariate(&self, se: f64) -> f64 {
        se.ln().clamp(self.log_se_range[0], self.log_se_range[1]) - self.log_se_centre
    }

    /// Where the pivot moves to at this standard error, and the factor on distances from it.
    pub fn at(&self, se: f64) -> (f64, f64) {
        let u = self.covariate(se);
        (self.pivot + self.shift * u, (self.stretch * u).exp())
    }

    /// The placement of the points from `row` on, which have these positive noise variances.
    #[inline(always)]
    pub fn place<S: Simd>(&self, variance: Lanes<S>, _points: &Points, _row: usize) -> Placement<S> {
        let u =
            (variance.ln() * 0.5).max(self.log_se_range[0]).min(self.log_se_range[1]) - self.log_se_centre;
        let (centre, stretch) = (u.mul_add(self.shift, self.pivot), (u * self.stretch).exp());
        Placement { pivot: self.pivot, centre, stretch, variance: u.constant(0.0) }
    }

    pub(crate) fn is_sound(&self) -> bool {
        let [low, high] = self.log_se_range;
        let reach = (high - self.log_se_centre).max(self.log_se_centre - low);
        (low <= self.log_se_centre && self.log_se_centre <= high && high - low < 300.0)
            && self.stretch.abs() * reach <= Self::LARGEST_LOG_STRETCH + 1.0
            && self.pivot.abs().max(self.shift.abs()) <= 1e65
    }
}
