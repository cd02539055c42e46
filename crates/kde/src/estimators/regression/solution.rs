//! One solution of the hierarchy.

use super::additive::AdditiveModel;
use super::ascent::Objective;
use super::design::Design;
use super::response::Zeros;
use super::scores::{Cavity, ODDS, SHIFT, STRETCH};
use super::smoother::Smooth;
use crate::density::counts::CountKernel;
use crate::density::estimate::Estimate;
use crate::density::mixture::{Kernel, Mixture};
use crate::estimators::tuning::regression::LEAST_ZERO_SHARE;
use crate::likelihood::{Component, Constraint};

/// The mixture Z, in the data's units.
#[derive(Clone, Default)]
pub struct Shape {
    pub kernels: Vec<Component>,
    /// The cost of its parameters, in log-likelihood.
    pub penalty: f64,
}

impl Shape {
    /// Of the bulk of an estimate that has no trend. A kernel that grows with the noise is given at a noise of 1.
    pub fn of(estimate: &Estimate, penalty: f64) -> Self {
        let of_counts = |kernel: &CountKernel| {
            Component::new(kernel.weight, kernel.centre, kernel.variance.sqrt(), Constraint::Free)
        };
        let of_normal = |kernel: &Kernel| {
            let (exponent, unit) =
                kernel.scaling.map_or((0.0, 1.0), |own| (own.exponent, own.reference.powf(own.exponent)));
            let constraint = if kernel.mean[0] == 0.0 { Constraint::Centred } else { Constraint::Free };
            let sd = kernel.covariance[(0, 0)].sqrt();
            Component {
                exponent,
                ..Component::new(kernel.weight, kernel.mean[0] / unit, sd / unit, constraint)
            }
        };
        let kernels = match estimate {
            Estimate::Counts(mixture) => mixture.bulk().map(of_counts).collect(),
            _ => estimate.mixture().into_iter().flat_map(Mixture::bulk).map(of_normal).collect(),
        };
        Self { kernels, penalty }
    }
}

/// How a solution starts, and whether it may shift.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Shifted,
    /// It starts with an atom at 0. Without one, a shift would already have explained the rows that are 0.
    ShiftedBesideZeros,
    /// It only stretches about 0.
    Stretched,
}

#[derive(Clone)]
pub struct Solution {
    pub form: Form,
    pub predictors: [AdditiveModel; 3],
    pub shape: Shape,
    /// Of the rows that Z is fitted to.
    pub cavities: Vec<Cavity>,
    /// Whether a label's shifts may have a learned prior.
    pub learns: bool,
    /// The costs of the mixture and of the terms, less the leave-one-out log-likelihood.
    pub loss: f64,
    /// The mean of the rows' misfits, as `Scores::fit` gives them.
    pub misfit: f64,
}

impl Objective for Solution {
    fn loss(&self) -> f64 {
        self.loss
    }
}

impl Solution {
    pub fn has_terms(&self) -> bool {
        self.predictors.iter().any(AdditiveModel::has_terms)
    }

    pub fn smooths(&self) -> impl Iterator<Item = &Smooth> {
        self.predictors.iter().flat_map(|predictor| predictor.smooths.iter().flatten())
    }

    /// The place in the design of the variable with the most evidence.
    pub fn strongest_variable(&self) -> usize {
        let terms = self.predictors.iter().flat_map(|predictor| predictor.smooths.iter().enumerate());
        let terms = terms.filter_map(|(index, smooth)| Some((index, smooth.as_ref()?.evidence)));
        terms.max_by(|x, y| x.1.total_cmp(&y.1)).expect("it has terms").0
    }

    /// About how many levels are 0, of the labels that tell which are.
    pub fn null_levels(&self, design: &Design) -> f64 {
        let terms = design.variables.iter().zip(&self.predictors[ODDS].smooths);
        let labels = terms.filter(|(label, smooth)| {
            label.knots.is_empty() && smooth.as_ref().is_some_and(|one| one.inclusion > 0.5)
        });
        let [moved, at_zero] = self.rows_by_kind();
        labels.map(|(label, _)| label.unknown.min(self.cavities.len() / 3) as f64).sum::<f64>() * at_zero
            / (moved + at_zero)
    }

    /// The rows of the kernels that move, and of those at 0.
    pub fn rows_by_kind(&self) -> [f64; 2] {
        let kernels = || self.shape.kernels.iter();
        [false, true].map(|is_centred| {
            kernels().filter(|one| one.is_centred() == is_centred).map(Component::rows).sum()
        })
    }

    pub fn zeros(&self, is_wanted: bool) -> Zeros {
        match self.form {
            Form::Stretched => Zeros::InPlace,
            _ if is_wanted => Zeros::Apart,
            _ => Zeros::None,
        }
    }

    /// So few zeros beside shifted kernels are one more narrow kernel, which would slow every step.
    pub fn drop_stray_zeros(&mut self) {
        let [moved, at_zero] = self.rows_by_kind();
        if self.form != Form::Stretched && at_zero < LEAST_ZERO_SHARE * moved {
            self.shape.kernels.retain(|kernel| !kernel.is_centred());
        }
    }

    /// Makes the share of Z at 0 the rows' mean chance of 0, and takes that out of their odds. Z can then be fitted with
    /// each row's odds as a mere offset, since that minorises the likelihood.
    pub fn rebase_odds(&mut self) {
        let ([moved, at_zero], mut expected) = (self.rows_by_kind(), [0.0; 2]);
        if !(self.predictors[ODDS].has_terms() && moved * at_zero > 0.0) {
            self.predictors[ODDS].smooths.fill(None);
            self.predictors[ODDS].constant = 0.0;
            return self.cavities.iter_mut().for_each(|cavity| cavity.log_odds = 0.0);
        }
        for cavity in &self.cavities {
            let odds = at_zero / moved * cavity.log_odds.exp();
            expected = [
                expected[0] + cavity.weight / (1.0 + odds),
                expected[1] + cavity.weight / (1.0 + odds.recip()),
            ];
        }
        let change = (expected[1] / expected[0] * moved / at_zero).ln();
        for kernel in &mut self.shape.kernels {
            kernel.log_rows +=
                if kernel.is_centred() { expected[1] / at_zero } else { expected[0] / moved }.ln();
        }
        self.predictors[ODDS].constant -= change;
        self.cavities.iter_mut().for_each(|cavity| cavity.log_odds -= change);
    }

    /// Gives the mean of the kernels that move to the shift, so that a stretch changes their spread and nothing else.
    pub fn centre(&mut self) {
        let (moved, stretch) = (self.rows_by_kind()[0], &self.predictors[STRETCH]);
        if self.form != Form::Stretched && !stretch.has_terms() && stretch.constant == 0.0 {
            let kernels = self.shape.kernels.iter_mut().filter(|kernel| !kernel.is_centred());
            let mut kernels: Vec<&mut Component> = kernels.collect();
            let mean: f64 = kernels.iter().map(|kernel| kernel.rows() / moved * kernel.centre).sum();
            kernels.iter_mut().for_each(|kernel| kernel.centre -= mean);
            self.predictors[SHIFT].constant += mean;
        }
    }
}
