//! The keys of format 1. **This file is frozen**: it uses none of the engine's types, and never changes.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// A list of rows.
pub type Matrix = Vec<Vec<f64>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedModel {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub method: Method,
    pub dimensions: usize,
    pub noise: Option<Matrix>,
    pub metadata: BTreeMap<String, String>,
    pub fit: Fit,
    pub groups: Option<BTreeMap<String, Fit>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Deconv,
    Kde,
    Npmle,
    Gaussian,
    Known,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    pub estimate: Estimate,
    pub info: Info,
    pub warnings: Vec<Warning>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimate {
    Mixture(Mixture),
    Kde(Box<Kde>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mixture {
    pub kernels: Vec<Kernel>,
    pub trend: Option<Trend>,
    pub typical_noise: Option<Vec<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernel {
    pub weight: f64,
    pub mean: Vec<f64>,
    pub covariance: Matrix,
    pub outlier: bool,
    pub zero_in: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trend {
    pub pivot: f64,
    pub shift: f64,
    pub stretch: f64,
    pub log_se_centre: f64,
    pub log_se_range: [f64; 2],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kde {
    pub noise: Matrix,
    pub covariance: Matrix,
    pub centres: Vec<f64>,
    pub weights: Vec<f64>,
    pub outlier_share: f64,
    pub outliers: Option<Mixture>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Info {
    pub rows: u64,
    pub rows_used: u64,
    pub rows_missing: u64,
    pub rows_exact: u64,
    pub rows_uninformative: u64,
    pub kernels: usize,
    pub converged: bool,
    pub bandwidth: Option<f64>,
    pub optimality_gap: Option<f64>,
    pub noise_trend: Option<NoiseTrend>,
    pub assessment: Option<Assessment>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoiseTrend {
    pub shift: f64,
    pub stretch: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assessment {
    pub log_likelihood: f64,
    pub error_before: f64,
    pub posterior_variance: f64,
    pub stein_estimate: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    SpreadBelowNoise { ratio: f64, column: Option<usize>, combined: bool },
    NotConverged,
    FewRows { rows: u64, dimensions: usize },
    ZeroRows { rows: u64 },
    Projected { rows: u64 },
    Pooled { rows: u64 },
    InGroups { groups: usize, label: String, first: Box<Warning> },
}
