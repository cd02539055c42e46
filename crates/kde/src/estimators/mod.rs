//! From a summary to an estimate of p, by the chosen method.

mod counts;
mod deconv;
mod estimated_errors;
mod gaussian;
pub mod groups;
mod kde;
mod npmle;
mod partition;
pub mod regression;
pub mod tuning;

use std::sync::Arc;

use crate::settings::{Method, Settings};
use deconv::Fitted;
use deconv::multivariate::Effort;
use partition::Partition;

use crate::data::summary::{Observations, Sampling};
use crate::density::estimate::Estimate;
use crate::density::kde::Kde;
use crate::density::mixture::Mixture;
use crate::density::noise_law::NoiseLaw;
use crate::density::product::Product;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::warning::{self, Warning};

pub struct Outcome {
    pub estimate: Estimate,
    pub converged: bool,
    /// For `deconv`, the optimism of its log-likelihood on its own rows: the penalty of AIC.
    pub optimism: f64,
    /// In the data's units; if automatic, that of the first column.
    pub bandwidth: Option<f64>,
    pub optimality_gap: Option<f64>,
    pub warnings: Vec<Warning>,
}

impl Outcome {
    pub fn new(estimate: Estimate) -> Self {
        Self {
            estimate,
            converged: true,
            optimism: 0.0,
            bandwidth: None,
            optimality_gap: None,
            warnings: Vec::new(),
        }
    }

    fn of_mixture(fitted: Fitted, law: Option<NoiseLaw>, observations: &Observations) -> Self {
        let Fitted { mut prior, converged, optimism } = fitted;
        prior.mixture = with_noise_scale(prior.mixture, observations);
        let estimate = match law {
            Some(law) => Estimate::EstimatedErrors(prior, law),
            None => Estimate::Normal(prior),
        };
        Self { converged, optimism, ..Self::new(estimate) }
    }

    fn of_product(columns: Vec<Fitted>, joint: Fitted, observations: &Observations) -> Self {
        Self {
            converged: columns.iter().all(|column| column.converged),
            optimism: columns.iter().map(|column| column.optimism).sum(),
            ..Self::new(Estimate::Product(Product {
                columns: columns.into_iter().map(|column| column.prior.mixture).collect(),
                joint: with_noise_scale(joint.prior.mixture, observations),
                propagates: true,
            }))
        }
    }

    fn of_counts(
        counts::CountFit { bulk, converged, optimism }: counts::CountFit,
        observations: &Observations,
    ) -> Self {
        Self {
            converged,
            optimism,
            ..Self::new(Estimate::Counts(counts::with_tails(bulk, observations.weight)))
        }
    }
}

fn with_noise_scale(mixture: Mixture, observations: &Observations) -> Mixture {
    let typical_noise = Some(observations.typical_noise.clone());
    Mixture { typical_noise, informative_noise: Some(observations.informative_noise.clone()), ..mixture }
}

pub fn fit(observations: &Observations, settings: &Settings, progress: &Progress) -> Result<Outcome> {
    let settings = &Settings {
        noise_trend: settings.noise_trend && !observations.noise_is_from_value,
        ..settings.clone()
    };
    let fit = || match fit_plain(observations, settings, progress)? {
        plain if settings.method != Method::Deconv || observations.cells.is_empty() => Ok(plain),
        // Selection fakes a dependence of the values on anything that the standard error follows.
        plain if observations.listing.is_some() => {
            let warnings = Vec::from_iter(observations.has_covariates().then_some(Warning::CovariatesUnused));
            Ok(Outcome { warnings, ..plain })
        }
        plain => {
            regression::improve(plain, observations, observations.covariate_rows.as_ref(), settings, progress)
        }
    };
    let (outcome, warnings) = rayon::join(fit, || warnings(observations));
    let mut outcome = outcome?;
    outcome.warnings.extend(warnings);
    outcome.warnings.extend((!outcome.converged).then_some(Warning::NotConverged));
    Ok(outcome)
}

/// Those that the rows give whatever is fitted to them.
pub fn warnings(observations: &Observations) -> Vec<Warning> {
    match &observations.sampling {
        Sampling::Counts(cells) => counts::warnings::about(cells),
        _ => warning::about(observations),
    }
}

fn fit_plain(observations: &Observations, settings: &Settings, progress: &Progress) -> Result<Outcome> {
    let of_mixture = |mixture: Mixture, converged| {
        Outcome::of_mixture(Fitted { prior: mixture.into(), converged, optimism: 0.0 }, None, observations)
    };
    let of_kde =
        |kde, bandwidth| Outcome { bandwidth: Some(bandwidth), ..Outcome::new(Estimate::Kde(Arc::new(kde))) };
    Ok(match (settings.method, &observations.sampling, observations.form.shared(), settings.bandwidth) {
        (_, Sampling::Counts(cells), ..) => {
            Outcome::of_counts(counts::fit(cells, observations.listing.as_ref(), progress)?, observations)
        }
        (_, Sampling::Estimated(bands), ..) => {
            let (fitted, law) = estimated_errors::fit(observations, bands, settings.noise_trend, progress)?;
            Outcome::of_mixture(fitted, Some(law), observations)
        }
        (Method::Deconv, ..) => {
            let joint =
                deconv::fit(observations, &Partition::of(observations), settings, Effort::Full, progress)?;
            match deconv::fit_columns(observations, &joint, progress)? {
                Some(columns) => Outcome::of_product(columns, joint, observations),
                None => Outcome::of_mixture(joint, None, observations),
            }
        }
        (Method::Gaussian, ..) => {
            let (mixture, converged) = gaussian::fit(observations, progress)?;
            of_mixture(mixture, converged)
        }
        (Method::Npmle, ..) => {
            let solution = npmle::fit(observations, &Partition::of(observations), settings.seed, progress)?;
            Outcome { optimality_gap: Some(solution.gap), ..of_mixture(solution.mixture, solution.converged) }
        }
        (Method::Kde, _, Some(noise), Some(named)) => {
            of_kde(Kde::with_bandwidth(observations, noise.dense(), named), named)
        }
        (Method::Kde, _, Some(noise), None) => {
            let kde = kde::automatic(
                observations,
                &Partition::of(observations),
                noise.dense(),
                settings,
                progress,
            )?;
            let bandwidth = kde.covariance[(0, 0)].sqrt();
            of_kde(kde, bandwidth)
        }
        (method, ..) => {
            return Err(Error::Invalid(format!("the {method} method cannot be fitted to these rows")));
        }
    })
}
