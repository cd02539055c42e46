//! A prior that is a mixture of Gaussian kernels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::trend::predictor::Term;
use tweedie_kde::error::Result;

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
}

impl SavedMixture {
    pub fn of(mixture: &Mixture, terms: &mut TermList) -> Self {
        Self {
            kernels: mixture.kernels.iter().map(SavedKernel::of).collect(),
            trend: mixture.trend.as_ref().map(|trend| SavedTrend::of(trend, terms)),
            typical_noise: mixture.typical_noise.clone(),
            informative_noise: mixture.informative_noise.clone(),
            noise_law: mixture.noise_law.as_ref().map(|law| SavedNoiseLaw::of(law, terms)),
            columns: mixture.columns.iter().map(|column| Self::of(column, terms)).collect(),
        }
    }

    pub fn open(self, dimensions: usize, terms: &[Arc<Term>]) -> Result<Mixture> {
        let kernels = self.kernels.into_iter().map(|kernel| kernel.open(dimensions));
        let mut mixture = Mixture::new(kernels.collect::<Result<_>>()?);
        (mixture.trend, mixture.typical_noise) =
            (self.trend.map(|trend| trend.open(terms)).transpose()?, self.typical_noise);
        mixture.informative_noise = self.informative_noise;
        mixture.noise_law = self.noise_law.map(|law| law.open(terms)).transpose()?;
        mixture.columns =
            self.columns.into_iter().map(|column| column.open(1, terms)).collect::<Result<_>>()?;
        Ok(mixture)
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
        }
    }

    fn open(self, dimensions: usize) -> Result<Kernel> {
        let kernel = Kernel::new(self.weight, self.mean, self.covariance.open(dimensions)?);
        Ok(Kernel { outlier: self.outlier, null: self.zero_in, ..kernel })
    }
}
