//! A prior that is a mixture of Gaussian kernels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::product::Product;
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::density::scaling::Scaling;
use tweedie_kde::density::trend::predictor::Term;
use tweedie_kde::error::{Error, Result};

use crate::format::v3::counts::SavedNoiseLaw;
use crate::format::v3::matrix::SavedMatrix;
use crate::format::v3::trend::{SavedTrend, TermList};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedMixture {
    kernels: Vec<SavedKernel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trend: Option<SavedTrend>,
    typical_noise: Option<Vec<f64>>,
    informative_noise: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    noise_law: Option<SavedNoiseLaw>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    columns: Vec<SavedMixture>,
    /// Whether `columns` also serve rows whose noise is correlated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    propagates: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedKernel {
    weight: f64,
    mean: Vec<f64>,
    covariance: SavedMatrix,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outlier: bool,
    /// Only in a model that was first saved in format 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    zero_in: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scaling: Option<SavedScaling>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedScaling {
    exponent: f64,
    reference: f64,
    range: [f64; 2],
    moments: [f64; 2],
}

impl SavedMixture {
    pub fn of(mixture: &Mixture) -> Self {
        Self {
            kernels: mixture.kernels.iter().map(SavedKernel::of).collect(),
            trend: None,
            typical_noise: mixture.typical_noise.clone(),
            informative_noise: mixture.informative_noise.clone(),
            noise_law: None,
            columns: Vec::new(),
            propagates: false,
        }
    }

    /// `mixture` holds the estimate's kernels.
    pub fn of_estimate(estimate: &Estimate, mixture: &Mixture, terms: &mut TermList) -> Self {
        Self {
            trend: estimate.trend().map(|trend| SavedTrend::of(trend, terms)),
            noise_law: estimate.noise_law().map(|law| SavedNoiseLaw::of(law, terms)),
            columns: estimate.columns().iter().map(Self::of).collect(),
            propagates: matches!(estimate, Estimate::Product(product) if product.propagates),
            ..Self::of(mixture)
        }
    }

    pub fn open(self, dimensions: usize) -> Result<Mixture> {
        if self.trend.is_some() || self.noise_law.is_some() || !self.columns.is_empty() {
            return Err(Error::Model(
                "a prior has a trend, a noise law or columns where it can have none".into(),
            ));
        }
        let kernels =
            self.kernels.into_iter().map(|kernel| kernel.open(dimensions)).collect::<Result<_>>()?;
        Ok(Mixture { kernels, typical_noise: self.typical_noise, informative_noise: self.informative_noise })
    }

    pub fn open_estimate(mut self, dimensions: usize, terms: &[Arc<Term>]) -> Result<Estimate> {
        if !self.columns.is_empty() {
            let columns = self.columns.drain(..).map(|column| column.open(1)).collect::<Result<_>>()?;
            return Ok(Estimate::Product(Product {
                columns,
                propagates: self.propagates,
                joint: self.open(dimensions)?,
            }));
        }
        let trend = self.trend.take().map(|trend| trend.open(terms)).transpose()?;
        let law = self.noise_law.take().map(|law| law.open(terms)).transpose()?;
        let prior = RowPrior { mixture: self.open(dimensions)?, trend };
        Ok(match law {
            Some(law) => Estimate::EstimatedErrors(prior, law),
            None => Estimate::Normal(prior),
        })
    }
}

impl SavedKernel {
    fn of(kernel: &Kernel) -> Self {
        Self {
            weight: kernel.weight,
            mean: kernel.mean.clone(),
            covariance: SavedMatrix::of(&kernel.covariance),
            outlier: kernel.outlier,
            zero_in: kernel.null.clone(),
            scaling: kernel.scaling.map(|Scaling { exponent, reference, range, moments }| SavedScaling {
                exponent,
                reference,
                range,
                moments,
            }),
        }
    }

    fn open(self, dimensions: usize) -> Result<Kernel> {
        let kernel = Kernel::new(self.weight, self.mean, self.covariance.open(dimensions)?);
        let scaling = self.scaling.map(|SavedScaling { exponent, reference, range, moments }| Scaling {
            exponent,
            reference,
            range,
            moments,
        });
        Ok(Kernel { outlier: self.outlier, null: self.zero_in, scaling, ..kernel })
    }
}
