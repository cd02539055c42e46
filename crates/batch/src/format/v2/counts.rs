//! A mixture of gamma or beta kernels: the prior of counts, or the law of the true precisions.

use serde::{Deserialize, Serialize};
use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::density::counts::{CountKernel, CountMixture};
use tweedie_kde::density::noise_law::{DfTrend, NoiseLaw};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedCounts {
    family: CountFamily,
    kernels: Vec<SavedKernel>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedNoiseLaw {
    precisions: Vec<SavedKernel>,
    df_power: f64,
    df_range: [f64; 2],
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

fn save(mixture: &CountMixture) -> Vec<SavedKernel> {
    let save = |&CountKernel { weight, centre, variance, outlier }| SavedKernel {
        weight,
        centre,
        variance,
        outlier,
    };
    mixture.kernels.iter().map(save).collect()
}

fn open(family: CountFamily, kernels: Vec<SavedKernel>) -> CountMixture {
    let open =
        |SavedKernel { weight, centre, variance, outlier }| CountKernel { weight, centre, variance, outlier };
    CountMixture { family, kernels: kernels.into_iter().map(open).collect() }
}

impl SavedCounts {
    pub fn of(mixture: &CountMixture) -> Self {
        Self { family: mixture.family, kernels: save(mixture) }
    }

    pub fn open(self) -> CountMixture {
        open(self.family, self.kernels)
    }
}

impl SavedNoiseLaw {
    pub fn of(law: &NoiseLaw) -> Self {
        Self { precisions: save(&law.precisions), df_power: law.trend.power, df_range: law.trend.range }
    }

    pub fn open(self) -> NoiseLaw {
        let trend = DfTrend { power: self.df_power, range: self.df_range };
        NoiseLaw { precisions: open(CountFamily::Poisson, self.precisions), trend }
    }
}
