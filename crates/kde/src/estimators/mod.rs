//! From a summary to an estimate of p, by the chosen method.

mod counts;
mod deconv;
mod estimated_errors;
mod gaussian;
mod kde;
mod npmle;
mod populations;
pub mod regression;
pub mod settings;
mod tuning;

use deconv::multivariate::Effort;
use populations::Partition;
use settings::{Method, Settings};

use crate::data::summary::{Observations, Sampling};
use crate::density::estimate::Estimate;
use crate::density::kde::Kde;
use crate::density::mixture::Mixture;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::warning::{self, Warning};

pub struct Outcome {
    pub estimate: Estimate,
    pub converged: bool,
    /// In the data's units; if automatic, that of the first column.
    pub bandwidth: Option<f64>,
    pub optimality_gap: Option<f64>,
    pub warnings: Vec<Warning>,
}

pub fn fit(observations: &Observations, settings: &Settings, progress: &Progress) -> Result<Outcome> {
    if let Sampling::Counts(cells) = &observations.sampling {
        return counts::fit(cells, progress);
    }
    let (mut converged, mut bandwidth, mut optimality_gap) = (true, settings.bandwidth, None);
    let mut fitted = |(mixture, reached): (Mixture, bool)| {
        converged = reached;
        Estimate::Mixture(Mixture {
            typical_noise: Some(observations.typical_noise.clone()),
            informative_noise: Some(observations.informative_noise.clone()),
            ..mixture
        })
    };
    let partition = || Partition::of(observations);
    let estimate = match (settings.method, observations.form.shared(), settings.bandwidth) {
        (Method::Deconv, ..) => {
            let fit_known = |rows: &Observations| {
                deconv::fit(rows, &Partition::of(rows), settings, Effort::Full, progress)
            };
            fitted(match &observations.sampling {
                Sampling::Estimated(bands) => {
                    estimated_errors::fit(observations, bands, &fit_known, progress)?
                }
                _ => fit_known(observations)?,
            })
        }
        (Method::Gaussian, ..) => fitted(gaussian::fit(observations, progress)?),
        (Method::Npmle, ..) => {
            let solution = npmle::fit(observations, &partition(), settings.seed, progress)?;
            optimality_gap = Some(solution.gap);
            fitted((solution.mixture, solution.converged))
        }
        (Method::Kde, Some(noise), Some(named)) => {
            Estimate::Kde(Box::new(Kde::with_bandwidth(observations, noise.dense(), named)))
        }
        (Method::Kde, Some(noise), None) => {
            let kde = kde::automatic(observations, &partition(), noise.dense(), settings, progress)?;
            bandwidth = Some(kde.covariance[(0, 0)].sqrt());
            Estimate::Kde(Box::new(kde))
        }
        (method, ..) => {
            return Err(Error::Invalid(format!("the {method} method cannot be fitted to these rows")));
        }
    };
    let mut warnings = warning::about(observations);
    warnings.extend((!converged).then_some(Warning::NotConverged));
    Ok(Outcome { estimate, converged, bandwidth, optimality_gap, warnings })
}
