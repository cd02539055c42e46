//! A 1-D prior whose centre, spread and chance of zero depend on the standard error and on covariates.

mod lanes;
pub mod placement;
pub mod predictor;

use placement::Placed;
use predictor::{Input, Predictor};

use crate::data::points::{NoiseForm, Points};
use crate::density::merging::ScalarKernel;

/// The most that a trend changes the logarithm of the prior's spread, or of its odds of zero, either way.
pub const LARGEST_LOG_FACTOR: f64 = 20.0;

/// X = pivot + shift + exp(stretch)·(Z − pivot), where Z follows the mixture.
///
/// A kernel that is centred at 0 stays there. It is stretched, and its odds against the others are multiplied by exp(odds).
/// The defaults of the last three fields are those of models in formats 1 and 2.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trend {
    pub pivot: f64,
    pub shift: Predictor,
    pub stretch: Predictor,
    pub odds: Predictor,
    /// The prior averaged over the fitted rows; empty in a model of format 1.
    pub population: Vec<ScalarKernel>,
    /// Whether a row is taken for one of those that the shift was fitted to, so that its value counts only once.
    pub counts_rows_once: bool,
    /// A shift is slight, and signs no row, if it is small beside both this sd and the row's own noise.
    pub slight_noise: Option<f64>,
    /// Whether an estimated standard error is an input as it was stated. Otherwise each level of the true noise is.
    pub follows_stated_se: bool,
}

/// The input of a noise trend. A count's noise falls as the root of its size, and a row with no value has none.
#[inline]
pub fn log_se(points: &Points, row: usize) -> f64 {
    match points.form {
        _ if points.values.get(row, 0).is_nan() => f64::NAN,
        NoiseForm::Counts(_) => -points.noise.get(row, 2).ln() / 2.0,
        _ => points.noise_entry(row, 0, 0).ln() / 2.0,
    }
}

/// The noise variance in which a slight bias could hide.
#[inline]
fn hiding_noise(points: &Points, row: usize) -> f64 {
    match points.form {
        // A row with no value has no noise either.
        _ if points.values.get(row, 0).is_nan() => 0.0,
        // Each level of its true noise sets its own bound.
        NoiseForm::Estimated => f64::MAX,
        _ => points.noise_entry(row, 0, 0),
    }
}

impl Trend {
    pub fn predictors(&self) -> [&Predictor; 3] {
        [&self.shift, &self.stretch, &self.odds]
    }

    pub fn predictors_mut(&mut self) -> [&mut Predictor; 3] {
        [&mut self.shift, &mut self.stretch, &mut self.odds]
    }

    /// A covariate that `covariates` does not give is left at its average effect.
    #[inline]
    fn at(&self, log_se: f64, noise: f64, covariates: impl Fn(usize) -> Option<f64> + Copy) -> Placed<f64> {
        let [(shift, unseen), (stretch, more), (odds, _)] =
            self.predictors().map(|one| one.at(log_se, covariates));
        let factor = |log: f64| {
            if log == 0.0 { 1.0 } else { log.clamp(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR).exp() }
        };
        let (scale, fitted_variance) =
            (factor(stretch.value), if self.counts_rows_once { shift.variance } else { 0.0 });
        Placed {
            pivot: self.pivot,
            centre: self.pivot + shift.value,
            scale,
            centre_variance: shift.variance - fitted_variance + unseen,
            fitted_variance,
            scale_variance: scale * scale * (stretch.variance + more),
            odds: factor(odds.value),
            slight_noise: self.slight_noise.map_or(0.0, |sd| noise.min(sd * sd)),
        }
    }

    /// For rows with this standard error, and covariates of average effect.
    pub fn at_noise(&self, se: f64) -> Placed<f64> {
        self.at(se.ln(), se * se, |_| None)
    }

    #[inline]
    pub fn at_row(&self, points: &Points, row: usize) -> Placed<f64> {
        let covariates =
            |index: usize| (index < points.covariates.width()).then(|| points.covariates.get(row, index));
        let log_se = if self.depends_on(Input::LogSe) { log_se(points, row) } else { 0.0 };
        self.at(log_se, hiding_noise(points, row), covariates)
    }

    pub fn has_terms(&self) -> bool {
        self.predictors().iter().any(|predictor| !predictor.terms.is_empty())
    }

    pub fn has_covariates(&self) -> bool {
        self.predictors().iter().flat_map(|predictor| &predictor.terms).any(|term| term.input != Input::LogSe)
    }

    #[inline]
    pub fn depends_on(&self, input: Input) -> bool {
        self.predictors().iter().any(|predictor| predictor.term(input).is_some())
    }

    /// Whether it only moves and stretches kernels.
    pub fn is_plain(&self) -> bool {
        self.slight_noise.is_none() && !self.counts_rows_once && self.odds == Predictor::default()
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
            && self.odds.is_sound(1e3)
            && self.slight_noise.is_none_or(|sd| (0.0..=1e70).contains(&sd))
            && self.population.iter().all(is_kernel)
    }
}
