//! The law of true rates or probabilities.

use ndarray::Array1;
use tweedie_formula::output::request::Request;
use tweedie_formula::posterior::counts::{objection, prior_law};
use tweedie_formula::posterior::marginal::{Statistic, of_first_row};
use tweedie_formula::posterior::population::Population;
use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::density::counts::{CountKernel, CountMixture};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::settings::Method;

use crate::model::Model;
use crate::model::fit::Fit;
use crate::model::info::FitInfo;

pub(crate) const NOT_GAUSSIAN: &str =
    "the prior of counts is not a Gaussian mixture; ask for the count prior";

/// A mixture of gamma laws for Poisson rates, or of beta laws for probabilities.
///
/// A gamma law has the shape α and the rate β. A beta law has the shapes α and β.
#[derive(Clone, Debug, PartialEq)]
pub struct CountPrior(CountMixture);

impl CountPrior {
    /// From each kernel's weight, α and β, which are all positive. The weights are scaled to sum to 1.
    /// A shape lies from about 10⁻³ to 10¹⁸.
    pub fn new(family: CountFamily, weights: &[f64], alphas: &[f64], betas: &[f64]) -> Result<Self> {
        let invalid =
            |problem: &dyn std::fmt::Display| Error::Invalid(format!("the prior is unusable: {problem}"));
        if alphas.len() != weights.len() || betas.len() != weights.len() {
            return Err(invalid(&"it needs as many alphas and betas as weights"));
        }
        if ![weights, alphas, betas].concat().iter().all(|&number| number > 0.0 && number.is_finite()) {
            return Err(invalid(&"its weights, alphas and betas must be positive and finite"));
        }
        let kernel = |k: usize| CountKernel::of_parameters(family, weights[k], [alphas[k], betas[k]]);
        let mixture = CountMixture::normalised(family, (0..weights.len()).map(kernel).collect());
        mixture.validate().map_err(|error| invalid(&error))?;
        Ok(Self(mixture))
    }

    /// The kind of counts that it is for.
    pub fn family(&self) -> CountFamily {
        self.0.family
    }

    /// The kernels' weights.
    pub fn weights(&self) -> Array1<f64> {
        self.0.kernels.iter().map(|kernel| kernel.weight).collect()
    }

    /// Each kernel's α.
    pub fn alphas(&self) -> Array1<f64> {
        self.0.kernels.iter().map(|kernel| kernel.parameters(self.0.family)[0]).collect()
    }

    /// Each kernel's β.
    pub fn betas(&self) -> Array1<f64> {
        self.0.kernels.iter().map(|kernel| kernel.parameters(self.0.family)[1]).collect()
    }

    /// The mean of the whole.
    pub fn mean(&self) -> f64 {
        of_first_row(&*prior_law(&self.0), Statistic::Mean)
    }

    /// The standard deviation of the whole.
    pub fn sd(&self) -> f64 {
        of_first_row(&*prior_law(&self.0), Statistic::Variance).sqrt()
    }

    /// P(X ≤ x)
    pub fn cdf(&self, x: f64) -> f64 {
        if x.is_nan() { x } else { 1.0 - of_first_row(&*prior_law(&self.0), Statistic::Exceedance(x)) }
    }

    /// The x at which P(X ≤ x) is `probability`, which lies strictly between 0 and 1.
    pub fn quantile(&self, probability: f64) -> Result<f64> {
        match probability > 0.0 && probability < 1.0 {
            true => Ok(of_first_row(&*prior_law(&self.0), Statistic::quantile(probability))),
            false => Err(Error::Invalid(format!("the probability {probability} is not between 0 and 1"))),
        }
    }
}

impl Model {
    /// The exact posterior of counts under a prior that is known, so that nothing is fitted.
    pub fn from_count_prior(prior: &CountPrior) -> Self {
        let (estimate, info) = (Estimate::Counts(prior.0.clone()), FitInfo::unfitted(prior.0.kernels.len()));
        Self::new(Method::Known, 1, None, Fit::new(estimate, info, Vec::new()), None)
    }

    /// The kind of counts that it serves, if it serves counts.
    pub fn count_family(&self) -> Option<CountFamily> {
        self.fit.estimate.count_family()
    }

    /// The prior of a model of counts, without the broad kernels that serve far outliers.
    /// With covariates, it is averaged over the fitted rows.
    pub fn count_prior(&self) -> Result<CountPrior> {
        let Estimate::Counts(mixture) = &self.fit.estimate else {
            return Err(Error::Invalid("the model is not one of counts".into()));
        };
        Ok(CountPrior(mixture.population()))
    }

    /// Checks that the rows are of the kind that it serves, and can have these results.
    pub(crate) fn require_sampling(&self, form: &NoiseForm, request: &Request) -> Result<()> {
        let name = |family| match family {
            Some(CountFamily::Poisson) => "counts with an exposure",
            Some(_) => "successes out of trials",
            None => "values with Gaussian noise",
        };
        let (own, given) =
            (self.count_family(), if let NoiseForm::Counts(family) = form { Some(*family) } else { None });
        Err(Error::Invalid(match own.and_then(|_| objection(request)) {
            _ if own != given => format!("the model is for {}, but the rows are {}", name(own), name(given)),
            Some(objection) => objection.into(),
            None if *form == NoiseForm::Estimated && !self.has_noise_law() => {
                "degrees of freedom (df) need a model that was fitted with them, since it learns the law of the noise".into()
            }
            None if request.fills() && matches!(self.fit.estimate, Estimate::Kde(_)) => {
                "a KDE implies no prior to fill a row with; the deconv method does".into()
            }
            None => return Ok(()),
        }))
    }

    /// Whether it was fitted to [estimated standard errors](crate::Noise::se_with_df), and so can serve them.
    pub(crate) fn has_noise_law(&self) -> bool {
        self.fit.estimate.noise_law().is_some()
    }
}

impl CountPrior {
    pub(crate) fn population(self) -> Population {
        Population::of_quantiles(move |probability| {
            of_first_row(&*prior_law(&self.0), Statistic::quantile(probability))
        })
    }
}
