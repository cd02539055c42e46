//! The choice of estimator.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::listing::Selection;

/// How the density of the observations is estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// A few Gaussian kernels, each at least as wide as the noise. The most accurate, with honest intervals.
    #[default]
    Deconv,
    /// Kernels of one bandwidth, on all rows if that is named. It needs complete rows and one noise for all.
    Kde,
    /// The nonparametric maximum-likelihood prior, which is made of atoms. Its intervals are too short.
    Npmle,
    /// One normal prior: James–Stein shrinkage. Its intervals are too short on few rows.
    Gaussian,
    /// A prior that was given. It describes a model, and cannot be chosen for a fit.
    Known,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Deconv => "deconv",
            Self::Kde => "kde",
            Self::Npmle => "npmle",
            Self::Gaussian => "gaussian",
            Self::Known => "known",
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads the name of a method that can be fitted.
impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown =
            || Error::Invalid(format!("unknown method {name:?}; choose deconv, kde, npmle or gaussian"));
        [Self::Deconv, Self::Kde, Self::Npmle, Self::Gaussian]
            .into_iter()
            .find(|method| method.name() == name)
            .ok_or_else(unknown)
    }
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub method: Method,
    pub bandwidth: Option<f64>,
    pub noise_trend: bool,
    pub empirical_null: bool,
    pub learn_correlation: bool,
    pub selection: Selection,
    pub seed: u64,
}
