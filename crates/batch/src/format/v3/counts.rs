//! A mixture of gamma or beta kernels: the prior of counts, or the law of the true precisions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::density::counts::{CountKernel, CountMixture};
use tweedie_kde::density::noise_law::{DfTrend, NoiseLaw};
use tweedie_kde::density::trend::predictor::Term;
use tweedie_kde::error::Result;

use crate::format::v3::trend::{SavedTrend, TermList};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedCounts {
    family: CountFamily,
    kernels: Vec<SavedKernel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trend: Option<SavedTrend>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedNoiseLaw {
    precisions: SavedCounts,
    df_power: f64,
    df_range: [f64; 2],
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    resolves_kernels: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedKernel {
    weight: f64,
    centre: f64,
    variance: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outlier: bool,
}

impl SavedCounts {
    pub fn of(mixture: &CountMixture, terms: &mut TermList) -> Self {
        let save = |&CountKernel { weight, centre, variance, outlier }| SavedKernel {
            weight,
            centre,
            variance,
            outlier,
        };
        let trend = mixture.trend.as_ref().map(|trend| SavedTrend::of(trend, terms));
        Self { family: mixture.family, kernels: mixture.kernels.iter().map(save).collect(), trend }
    }

    pub fn open(self, terms: &[Arc<Term>]) -> Result<CountMixture> {
        let open = |SavedKernel { weight, centre, variance, outlier }| CountKernel {
            weight,
            centre,
            variance,
            outlier,
        };
        let trend = self.trend.map(|trend| trend.open(terms)).transpose()?;
        Ok(CountMixture { family: self.family, kernels: self.kernels.into_iter().map(open).collect(), trend })
    }
}

impl SavedNoiseLaw {
    pub fn of(law: &NoiseLaw, terms: &mut TermList) -> Self {
        Self {
            precisions: SavedCounts::of(&law.precisions, terms),
            df_power: law.trend.power,
            df_range: law.trend.range,
            resolves_kernels: law.resolves_kernels,
        }
    }

    pub fn open(self, terms: &[Arc<Term>]) -> Result<NoiseLaw> {
        Ok(NoiseLaw {
            precisions: self.precisions.open(terms)?,
            trend: DfTrend { power: self.df_power, range: self.df_range },
            resolves_kernels: self.resolves_kernels,
        })
    }
}
