//! An estimate of p, of any kind.

use std::sync::Arc;

use crate::data::counts::CountFamily;
use crate::data::points::weighted_quantile;
use crate::density::counts::CountMixture;
use crate::density::kde::Kde;
use crate::density::mixture::Mixture;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Predictor;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every estimate is a mixture")]
pub enum Estimate {
    Mixture(Mixture),
    Kde(Arc<Kde>),
    Counts(CountMixture),
}

impl Estimate {
    pub fn kernels(&self) -> usize {
        match self {
            Self::Mixture(mixture) if mixture.columns.is_empty() => mixture.bulk().count(),
            Self::Mixture(mixture) => mixture.columns.iter().map(|column| column.bulk().count()).sum(),
            Self::Kde(kde) => kde.weights.len(),
            Self::Counts(mixture) => mixture.bulk().count(),
        }
    }

    pub fn trend(&self) -> Option<&Trend> {
        match self {
            Self::Mixture(mixture) => mixture.trend.as_ref(),
            Self::Counts(mixture) => mixture.trend.as_ref(),
            Self::Kde(_) => None,
        }
    }

    /// Those of the prior's centre, of ln of its spread, and of ln of the true noise's precision.
    pub fn predictors(&self) -> [Option<&Predictor>; 3] {
        let law = if let Self::Mixture(mixture) = self { mixture.noise_law.as_ref() } else { None };
        let noise = law.and_then(|law| law.precisions.trend.as_ref());
        [
            self.trend().map(|trend| &trend.shift),
            self.trend().map(|trend| &trend.stretch),
            noise.map(|trend| &trend.shift),
        ]
    }

    pub fn count_family(&self) -> Option<CountFamily> {
        if let Self::Counts(mixture) = self { Some(mixture.family) } else { None }
    }

    pub fn validate(&self, dimensions: usize) -> Result<()> {
        match self {
            Self::Mixture(mixture) if mixture.bulk().count() == 0 => {
                Err(Error::Model("a prior has no kernels".into()))
            }
            Self::Mixture(mixture) => mixture.validate(dimensions),
            Self::Kde(kde) => kde.validate(dimensions),
            Self::Counts(_) if dimensions > 1 => Err(Error::Model("counts have one dimension".into())),
            Self::Counts(mixture) => mixture.validate(),
        }
    }

    /// In 1-D, an interval that leaves out roughly `tail` of the observations that have this noise sd.
    pub fn span(&self, noise: f64, tail: f64) -> [f64; 2] {
        let reach = (-2.0 * tail.ln()).sqrt();
        let kernels: Vec<[f64; 3]> = match self {
            Self::Mixture(mixture) => (mixture.at_noise(noise).bulk())
                .map(|kernel| [kernel.weight, kernel.mean[0], kernel.covariance[(0, 0)].sqrt().hypot(noise)])
                .collect(),
            Self::Counts(_) => unreachable!("counts have no noise sd"),
            Self::Kde(kde) => {
                let sd = kde.covariance[(0, 0)].sqrt();
                kde.weights.iter().zip(&kde.centres).map(|(&weight, &centre)| [weight, centre, sd]).collect()
            }
        };
        [(-reach, tail), (reach, 1.0 - tail)].map(|(reach, share)| {
            let mut ends: Vec<_> =
                kernels.iter().map(|[weight, mean, sd]| (mean + reach * sd, *weight)).collect();
            weighted_quantile(&mut ends, share)
        })
    }
}
