//! An estimate of p, of any kind.

use std::sync::Arc;

use crate::data::counts::CountFamily;
use crate::density::counts::CountMixture;
use crate::density::kde::Kde;
use crate::density::mixture::Mixture;
use crate::density::noise_law::NoiseLaw;
use crate::density::product::Product;
use crate::density::row_prior::RowPrior;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Predictor;
use crate::error::{Result, require};

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a fit holds one")]
pub enum Estimate {
    /// For values with a known Gaussian noise.
    Normal(RowPrior),
    /// For values whose standard errors were estimated. It serves a known noise too.
    EstimatedErrors(RowPrior, NoiseLaw),
    Product(Product),
    Kde(Arc<Kde>),
    Counts(CountMixture),
}

impl Estimate {
    pub fn kernels(&self) -> usize {
        match self {
            Self::Normal(prior) | Self::EstimatedErrors(prior, _) => prior.mixture.bulk().count(),
            Self::Product(product) => product.columns.iter().map(|column| column.bulk().count()).sum(),
            Self::Kde(kde) => kde.weights.len(),
            Self::Counts(mixture) => mixture.bulk().count(),
        }
    }

    pub fn row_prior(&self) -> Option<&RowPrior> {
        match self {
            Self::Normal(prior) | Self::EstimatedErrors(prior, _) => Some(prior),
            _ => None,
        }
    }

    /// The Gaussian kernels of the prior, before any trend.
    pub fn mixture(&self) -> Option<&Mixture> {
        match self {
            Self::Product(product) => Some(&product.joint),
            _ => self.row_prior().map(|prior| &prior.mixture),
        }
    }

    pub fn mixture_mut(&mut self) -> Option<&mut Mixture> {
        match self {
            Self::Normal(prior) | Self::EstimatedErrors(prior, _) => Some(&mut prior.mixture),
            Self::Product(product) => Some(&mut product.joint),
            Self::Kde(_) | Self::Counts(_) => None,
        }
    }

    /// The prior of each column, if they are independent.
    pub fn columns(&self) -> &[Mixture] {
        if let Self::Product(product) = self { &product.columns } else { &[] }
    }

    pub fn noise_law(&self) -> Option<&NoiseLaw> {
        if let Self::EstimatedErrors(_, law) = self { Some(law) } else { None }
    }

    pub fn trend(&self) -> Option<&Trend> {
        match self {
            Self::Counts(mixture) => mixture.trend.as_ref(),
            _ => self.row_prior()?.trend.as_ref(),
        }
    }

    /// That of the prior, and that of the law of the noise.
    pub fn trends_mut(&mut self) -> impl Iterator<Item = &mut Trend> {
        let (prior, noise) = match self {
            Self::Normal(prior) => (prior.trend.as_mut(), None),
            Self::EstimatedErrors(prior, law) => (prior.trend.as_mut(), law.precisions.trend.as_mut()),
            Self::Counts(mixture) => (mixture.trend.as_mut(), None),
            Self::Product(_) | Self::Kde(_) => (None, None),
        };
        prior.into_iter().chain(noise)
    }

    /// Those of the prior's centre, of ln of its spread, of the logit of its chance of 0, and of ln of the true noise's precision.
    pub fn predictors(&self) -> [Option<&Predictor>; 4] {
        let [shift, stretch, odds] = self.trend().map_or([None; 3], |trend| trend.predictors().map(Some));
        let noise = self.noise_law().and_then(|law| law.precisions.trend.as_ref());
        [shift, stretch, odds, noise.map(|trend| &trend.shift)]
    }

    /// Whether a row's covariates change its prior, or the law of its noise.
    pub fn has_covariates(&self) -> bool {
        let of_noise = self.noise_law().and_then(|law| law.precisions.trend.as_ref());
        self.trend().into_iter().chain(of_noise).any(Trend::has_covariates)
    }

    pub fn count_family(&self) -> Option<CountFamily> {
        if let Self::Counts(mixture) = self { Some(mixture.family) } else { None }
    }

    pub fn validate(&self, dimensions: usize) -> Result<()> {
        require(self.mixture().is_none_or(|mixture| mixture.bulk().count() > 0), "a prior has no kernels")?;
        match self {
            Self::Normal(prior) => prior.validate(dimensions),
            Self::EstimatedErrors(prior, law) => {
                require(dimensions == 1, "a noise law is for one dimension")?;
                prior.validate(1).and_then(|()| law.validate())
            }
            Self::Product(product) => product.validate(dimensions),
            Self::Kde(kde) => kde.validate(dimensions),
            Self::Counts(mixture) => {
                require(dimensions == 1, "counts have one dimension").and_then(|()| mixture.validate())
            }
        }
    }
}
