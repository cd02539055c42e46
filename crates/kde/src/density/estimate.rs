//! An estimate of p, of any kind.

use crate::data::counts::CountFamily;
use crate::data::points::weighted_quantile;
use crate::density::counts::CountMixture;
use crate::density::kde::Kde;
use crate::density::mixture::Mixture;
use crate::error::{Error, Result};

#[derive(Debug)]
pub enum Estimate {
    Mixture(Mixture),
    Kde(Box<Kde>),
    Counts(CountMixture),
}

impl Estimate {
    pub fn kernels(&self) -> usize {
        match self {
            Self::Mixture(mixture) => mixture.bulk().count(),
            Self::Kde(kde) => kde.weights.len(),
            Self::Counts(mixture) => mixture.bulk().count(),
        }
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
