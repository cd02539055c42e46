//! The kernels of one row's prior, as a trend places them.
//!
//! Three things happen to a kernel in turn. It is moved, stretched and reweighted by the three predictors. If it then
//! lies within the noise of 0, it gives a share of its weight to the atom there. And if its centre was fitted with the
//! row itself, the row's part is taken out of it.

use crate::density::merging::ScalarKernel;
use crate::density::mixture::Kernel;
use crate::numeric::simd::{Lanes, Simd};

/// Bounds a row's influence on its own centre, which nears 1 for the only row of a level far from the others.
pub const LARGEST_LEVERAGE: f64 = 0.99;
/// No real noise variance is known to better than this share of itself.
pub const NOISE_ALLOWANCE: f64 = 0.05;

/// Where a trend puts the prior of a row, or of the rows in the lanes.
#[derive(Clone, Copy)]
pub struct Placed<T> {
    pub pivot: f64,
    /// Where the pivot moves to.
    pub centre: T,
    pub scale: T,
    /// The variance of the centre that owes nothing to the row, and that which remains after a fit with it.
    pub centre_variance: T,
    pub fitted_variance: T,
    pub scale_variance: T,
    /// The factor on the odds of the kernels at 0.
    pub odds: T,
    /// The noise variance beside which a shift may be slight; 0 if none is.
    pub slight_noise: T,
}

/// The share of a prior that lies at 0, and the share that is exactly 0.
fn shares_at_zero(kernels: impl Iterator<Item = ScalarKernel>) -> [f64; 2] {
    kernels.filter(|kernel| kernel.mean == 0.0).fold([0.0; 2], |[centred, atom], kernel| {
        [centred + kernel.weight, atom + if kernel.is_zero() { kernel.weight } else { 0.0 }]
    })
}

impl Placed<f64> {
    /// For kernels of counts, as [`CountPoints::placements`](crate::data::counts::CountPoints::placements) has it.
    pub fn on_link_scale(&self) -> [f64; 3] {
        [
            self.centre,
            self.scale * self.scale + self.scale_variance,
            self.centre_variance + self.fitted_variance,
        ]
    }

    /// The prior of a new row, averaged over the trend's uncertainty. It is the plain twin of [`Placement`].
    pub fn prior(&self, kernels: &[ScalarKernel]) -> Vec<ScalarKernel> {
        let [centred, atom] = shares_at_zero(kernels.iter().copied());
        let total = 1.0 + centred * (self.odds - 1.0);
        let (zeros, mut ceded) = (atom * self.odds / total, 0.0);
        let place = |kernel: &ScalarKernel| {
            let variance = kernel.variance * (self.scale * self.scale + self.scale_variance);
            if kernel.mean == 0.0 {
                return ScalarKernel { weight: kernel.weight * self.odds / total, mean: 0.0, variance };
            }
            let (offset, weight) = (kernel.mean - self.pivot, kernel.weight / total);
            let mean = self.centre + self.scale * offset;
            let variance = variance + self.scale_variance * offset * offset + self.centre_variance;
            let (square, noise) = (mean * mean + variance + self.fitted_variance, self.slight_noise);
            let least = NOISE_ALLOWANCE * (noise - square)
                / (NOISE_ALLOWANCE * noise + square).max(f64::MIN_POSITIVE);
            let kept = ((1.0 - least.min(0.5)) / (1.0 - zeros.min(0.5))).min(1.0);
            ceded += weight * (1.0 - kept);
            ScalarKernel {
                weight: weight * kept,
                mean: mean / kept,
                variance: variance / kept + self.fitted_variance,
            }
        };
        let mut placed: Vec<ScalarKernel> = kernels.iter().map(place).collect();
        for (placed, kernel) in placed.iter_mut().zip(kernels).filter(|pair| pair.1.is_zero()) {
            placed.weight += ceded * kernel.weight / atom;
        }
        placed
    }
}

/// The placed kernels of the rows in the lanes. It changes only kernels of one dimension that serve no outliers.
#[derive(Clone, Copy)]
pub struct Placement<S: Simd> {
    placed: Placed<Lanes<S>>,
    /// Whether kernels are only moved and stretched.
    is_plain: bool,
    /// The factors on the weights of kernels that move, of others at 0, and of the atom.
    factors: [Lanes<S>; 3],
    /// The share that is exactly 0 before any is ceded, up to ½.
    zeros: Lanes<S>,
    value: Lanes<S>,
    noise: Lanes<S>,
    /// The [factors](crate::density::scaling::Scaling::factors) on kernels that grow with the standard error, which have no trend.
    pub noise_factors: [Lanes<S>; 2],
}

impl<S: Simd> Placement<S> {
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let [centre, centre_variance, fitted_variance, scale_variance, slight_noise] = [zero; 5];
        let placed = Placed {
            pivot: 0.0,
            centre,
            scale: one,
            centre_variance,
            fitted_variance,
            scale_variance,
            odds: one,
            slight_noise,
        };
        Self::plain(placed)
    }

    #[inline(always)]
    pub fn plain(placed: Placed<Lanes<S>>) -> Self {
        let zero = placed.centre.constant(0.0);
        Self {
            placed,
            is_plain: true,
            factors: [zero + 1.0; 3],
            zeros: zero,
            value: zero,
            noise: zero,
            noise_factors: [zero + 1.0; 2],
        }
    }

    /// For rows with these values and noise variances.
    #[inline(always)]
    pub fn new(placed: Placed<Lanes<S>>, kernels: &[Kernel], value: Lanes<S>, noise: Lanes<S>) -> Self {
        let placed = Placed { slight_noise: placed.slight_noise.min(noise), ..placed };
        let bulk = || kernels.iter().filter(|kernel| !kernel.outlier);
        let [centred, atom] = shares_at_zero(bulk().map(ScalarKernel::of));
        let moved = (placed.odds - 1.0).mul_add(centred, 1.0).recip();
        let (at_zero, mut ceded) = (placed.odds * moved, moved.constant(0.0));
        let mut new = Self {
            placed,
            is_plain: false,
            factors: [moved, at_zero, at_zero],
            zeros: (at_zero * atom).min(0.5),
            value,
            noise,
            noise_factors: [noise; 2],
        };
        for kernel in bulk().filter(|kernel| kernel.mean[0] != 0.0) {
            ceded = (-new.shifted(kernel)[0] + 1.0).mul_add(kernel.weight, ceded);
        }
        new.factors[2] += ceded * moved / atom.max(f64::MIN_POSITIVE);
        new
    }

    /// The share that a kernel keeps, and its mean and variance before the row is taken out.
    ///
    /// Beside a slab that keeps the mean m, a share a of zeros adds a·m²/(1 − a) to the variance. Where that is within
    /// the allowance on the noise, no number of rows can rule those zeros out.
    #[inline(always)]
    fn shifted(&self, kernel: &Kernel) -> [Lanes<S>; 3] {
        let Placed {
            pivot,
            centre,
            scale,
            centre_variance,
            fitted_variance,
            scale_variance,
            slight_noise,
            ..
        } = self.placed;
        let offset = kernel.mean[0] - pivot;
        let variance = scale_variance.mul_add(offset * offset, self.stretched(kernel) + centre_variance);
        let mean = scale.mul_add(offset, centre);
        if self.is_plain {
            return [mean.constant(1.0), mean, variance];
        }
        let square = mean.mul_add(mean, variance + fitted_variance);
        if !square.below(slight_noise).any() {
            return [mean.constant(1.0), mean, variance];
        }
        let least = (slight_noise - square) * NOISE_ALLOWANCE
            / slight_noise.mul_add(NOISE_ALLOWANCE, square).max(f64::MIN_POSITIVE);
        let widening = ((-self.zeros + 1.0) / (-least.min(0.5) + 1.0)).max(1.0);
        [widening.recip(), mean * widening, variance * widening]
    }

    #[inline(always)]
    fn stretched(&self, kernel: &Kernel) -> Lanes<S> {
        self.placed.scale.mul_add(self.placed.scale, self.placed.scale_variance)
            * kernel.covariance.dense().entries()[0]
    }

    /// The mean and variance of a kernel that moves, without the row: its cavity distribution.
    ///
    /// With B the row's shrinkage factor and V the fitted variance, the posterior then has the mean m + B(y − m) and the
    /// variance Bσ² + (1 − B)²V. That covers a new row too. One that says more than the fit did cannot have been in it,
    /// and what V has in excess joins the kernel's variance.
    #[inline(always)]
    fn cavity(&self, mean: Lanes<S>, variance: Lanes<S>) -> [Lanes<S>; 2] {
        let fitted = self.placed.fitted_variance;
        let variance = variance.max(fitted * LARGEST_LEVERAGE.recip() - self.noise);
        let influence = fitted / (variance + self.noise - fitted);
        [mean.sub_product(influence, self.value - mean), influence.mul_add(variance + self.noise, variance)]
    }

    /// For a kernel of one dimension.
    #[inline(always)]
    pub fn of(&self, kernel: &Kernel) -> PlacedKernel<S> {
        let ScalarKernel { mean, variance, .. } = ScalarKernel::of(kernel);
        let (zero, mut weight) = (self.value.constant(0.0), self.factors[0]);
        let [mut centre, mut spread] = [zero + mean, zero + variance];
        if !self.is_plain && !kernel.outlier && mean == 0.0 {
            weight = self.factors[1 + usize::from(variance == 0.0)];
        }
        if let Some(scaling) = kernel.scaling {
            let factor = self.noise_factors[usize::from(scaling.exponent == 1.0)];
            (centre, spread) = (factor * mean, factor * factor * variance);
        } else if !kernel.outlier && mean == 0.0 {
            spread = self.stretched(kernel);
        } else if !kernel.outlier && self.is_plain {
            [_, centre, spread] = self.shifted(kernel);
        } else if !kernel.outlier {
            // A cavity is right only if the row came from that kernel, so kernels are compared as they would be for a new row.
            let [kept, mean, variance] = self.shifted(kernel);
            let [centre, spread] = self.cavity(mean, variance);
            let as_new = (variance + self.noise + self.placed.fitted_variance).recip_sqrt();
            let left_out = (spread + self.noise).recip_sqrt();
            let (residual, from_cavity) = ((self.value - mean) * as_new, (self.value - centre) * left_out);
            let (weight, exponent) = (weight * kept, (from_cavity * from_cavity - residual * residual) * 0.5);
            return PlacedKernel {
                weight,
                centre,
                spread,
                reweighting: [weight * as_new / left_out, exponent],
            };
        }
        PlacedKernel { weight, centre, spread, reweighting: [weight, zero] }
    }
}

/// One kernel, for the rows in the lanes.
#[derive(Clone, Copy)]
pub struct PlacedKernel<S: Simd> {
    /// The factor on its weight.
    pub weight: Lanes<S>,
    pub centre: Lanes<S>,
    pub spread: Lanes<S>,
    /// Its weighted density at the row, over its own weight and the density that `centre` and `spread` give, as a factor
    /// and an exponent.
    pub reweighting: [Lanes<S>; 2],
}
