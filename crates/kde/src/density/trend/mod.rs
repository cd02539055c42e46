//! A 1-D prior that moves and stretches with the standard error and with covariates.

pub mod predictor;

use predictor::{Effect, Input, Predictor};

use crate::data::points::Points;
use crate::density::merging::ScalarKernel;
use crate::density::mixture::Kernel;
use crate::numeric::simd::{Lanes, Simd, WIDEST};

/// The most that a trend changes the logarithm of the prior's spread, either way.
pub const LARGEST_LOG_STRETCH: f64 = 20.0;

/// X = pivot + shift + exp(stretch)·(Z − pivot), where Z follows the mixture.
///
/// A kernel that is centred at 0 stays there and is only stretched, so an atom at 0 never changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Trend {
    pub pivot: f64,
    pub shift: Predictor,
    pub stretch: Predictor,
    /// The prior averaged over the fitted rows; empty in a model of format 1.
    pub population: Vec<ScalarKernel>,
}

/// Where a trend puts the prior of a row, or of the rows in the lanes.
#[derive(Clone, Copy)]
pub struct Placed<T> {
    pub pivot: f64,
    /// Where the pivot moves to.
    pub centre: T,
    pub scale: T,
    /// The variances of the fitted centre and of the fitted scale.
    pub centre_variance: T,
    pub scale_variance: T,
}

pub type Placement<S> = Placed<Lanes<S>>;

impl Placed<f64> {
    /// For kernels of counts, as [`CountPoints::placements`](crate::data::counts::CountPoints::placements) has it.
    pub fn on_link_scale(&self) -> [f64; 3] {
        [self.centre, self.scale * self.scale + self.scale_variance, self.centre_variance]
    }

    /// The kernel for this row, averaged over the trend's uncertainty.
    pub fn apply(&self, kernel: ScalarKernel) -> ScalarKernel {
        let variance = kernel.variance * (self.scale * self.scale + self.scale_variance);
        if kernel.mean == 0.0 {
            return ScalarKernel { variance, ..kernel };
        }
        let offset = kernel.mean - self.pivot;
        let variance = variance + self.scale_variance * offset * offset + self.centre_variance;
        ScalarKernel { mean: self.centre + self.scale * offset, variance, ..kernel }
    }
}

/// [`Placed::apply`] in lanes. It changes only kernels of one dimension that serve no outliers.
impl<S: Simd> Placement<S> {
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { pivot: 0.0, centre: zero, scale: zero + 1.0, centre_variance: zero, scale_variance: zero }
    }

    /// Entry a of the kernel's mean, in D dimensions.
    #[inline(always)]
    pub fn centre<const D: usize>(self, kernel: &Kernel, a: usize) -> Lanes<S> {
        match D == 1 && !kernel.outlier && kernel.mean[0] != 0.0 {
            true => self.scale.mul_add(kernel.mean[0] - self.pivot, self.centre),
            false => self.centre.constant(kernel.mean[a]),
        }
    }

    /// An entry of the kernel's covariance.
    #[inline(always)]
    pub fn spread<const D: usize>(self, kernel: &Kernel, position: usize) -> Lanes<S> {
        let entry = kernel.covariance.dense().entries()[position];
        if D != 1 || kernel.outlier {
            return self.centre.constant(entry);
        }
        let variance = self.scale.mul_add(self.scale, self.scale_variance) * entry;
        match kernel.mean[0] == 0.0 {
            true => variance,
            false => self
                .scale_variance
                .mul_add((kernel.mean[0] - self.pivot).powi(2), variance + self.centre_variance),
        }
    }
}

impl Trend {
    /// From the values of the two predictors.
    #[inline]
    pub fn placement(&self, shift: Effect, stretch: Effect) -> Placed<f64> {
        let scale = stretch.value.clamp(-LARGEST_LOG_STRETCH, LARGEST_LOG_STRETCH).exp();
        Placed {
            pivot: self.pivot,
            centre: self.pivot + shift.value,
            scale,
            centre_variance: shift.variance,
            scale_variance: scale * scale * stretch.variance,
        }
    }

    /// For rows with this standard error, and covariates of average effect.
    pub fn at_noise(&self, se: f64) -> Placed<f64> {
        self.placement(self.shift.at(se.ln(), |_| None), self.stretch.at(se.ln(), |_| None))
    }

    pub fn at_row(&self, points: &Points, row: usize) -> Placed<f64> {
        self.at(points.noise_entry(row, 0, 0).ln() / 2.0, points, row)
    }

    #[inline]
    fn at(&self, log_se: f64, points: &Points, row: usize) -> Placed<f64> {
        let covariates =
            |index: usize| (index < points.covariates.width()).then(|| points.covariates.get(row, index));
        self.placement(self.shift.at(log_se, covariates), self.stretch.at(log_se, covariates))
    }

    pub fn has_covariates(&self) -> bool {
        self.shift.terms.iter().chain(&self.stretch.terms).any(|term| term.input != Input::LogSe)
    }

    pub fn depends_on(&self, input: Input) -> bool {
        self.shift.term(input).or(self.stretch.term(input)).is_some()
    }

    /// For the points from `row` on, which have these positive noise variances.
    #[inline(always)]
    pub fn place<S: Simd>(&self, simd: S, variance: Lanes<S>, points: &Points, row: usize) -> Placement<S> {
        let mut log_ses = [0.0; WIDEST];
        (variance.ln() * 0.5).store(&mut log_ses);
        let [centre, scale, centre_variance, scale_variance] =
            self.place_each(&log_ses[..Lanes::<S>::COUNT], points, row);
        Placed {
            pivot: self.pivot,
            centre: Lanes::load(simd, &centre),
            scale: Lanes::load(simd, &scale),
            centre_variance: Lanes::load(simd, &centre_variance),
            scale_variance: Lanes::load(simd, &scale_variance),
        }
    }

    fn place_each(&self, log_ses: &[f64], points: &Points, first: usize) -> [[f64; WIDEST]; 4] {
        let mut lanes = [[0.0; WIDEST]; 4];
        for (lane, &log_se) in log_ses.iter().enumerate() {
            let placed = self.at(log_se, points, first + lane);
            let numbers = [placed.centre, placed.scale, placed.centre_variance, placed.scale_variance];
            lanes.iter_mut().zip(numbers).for_each(|(lanes, number)| lanes[lane] = number);
        }
        lanes
    }

    pub(crate) fn is_sound(&self) -> bool {
        let is_kernel = |kernel: &ScalarKernel| {
            kernel.weight > 0.0
                && kernel.weight <= 2.0
                && kernel.mean.abs() <= 1e70
                && kernel.variance.sqrt() <= 1e70
        };
        self.pivot.abs() <= 1e65
            && self.shift.is_sound(1e68)
            && self.stretch.is_sound(1e3)
            && self.population.iter().all(is_kernel)
    }
}
