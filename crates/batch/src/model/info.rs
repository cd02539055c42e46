//! Facts about a fit.

use std::fmt;

use serde::{Deserialize, Serialize};
use tweedie_formula::output::assessment::Assessment;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::density::trend::Trend;
use tweedie_kde::density::trend::predictor::Input;
use tweedie_kde::noise::InferredNoise;

/// What a model was fitted to, and what came of it. With groups, it describes the fit of all together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FitInfo {
    /// The rows that were offered: the sum of the next four.
    pub rows: u64,
    /// The rows that were fitted.
    pub rows_used: u64,
    /// The rows that are missing in every coordinate.
    pub rows_missing: u64,
    /// The rows without noise.
    pub rows_exact: u64,
    /// The rows whose standard error is infinite, or dwarfs the spread of the data, and those of weight 0.
    pub rows_uninformative: u64,
    /// The kernels of the estimate, apart from those that serve far outliers.
    pub kernels: usize,
    /// Whether the fit settled within its limit of work.
    pub converged: bool,
    /// A KDE's bandwidth, in the data's units; if automatic, that of the first column.
    pub bandwidth: Option<f64>,
    /// For the NPMLE: the most by which any prior could raise the total log-likelihood,
    /// as far as a search from many starting points can tell.
    pub optimality_gap: Option<f64>,
    /// How the prior depends on the standard error, if it does.
    pub noise_trend: Option<NoiseTrend>,
    /// How much each covariate matters, in the order in which they were given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covariates: Vec<CovariateEffect>,
    /// What the rows showed of their noise, beyond what was stated. Each finding is also a warning.
    #[serde(default, skip_serializing_if = "InferredNoise::is_empty")]
    pub inferred_noise: InferredNoise,
    /// For each value column, the share of true values that are exactly 0, which leaves out those that are merely tiny. It is empty for
    /// counts, for methods other than `deconv`, and in models of formats 1 and 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub share_of_zeros: Vec<f64>,
    /// The model, judged on the summary of its own rows.
    pub assessment: Option<Assessment>,
}

/// The slopes of a 1-D prior in ln se, at the median standard error. The trend may curve.
///
/// For counts, ln se stands for −½ ln of the exposure or trials, and the centre is on the log or logit scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NoiseTrend {
    /// The change in its centre, in the data's units.
    pub shift: f64,
    /// The change in the logarithm of its spread.
    pub stretch: f64,
}

impl NoiseTrend {
    /// `None` if the trend is in covariates alone. Counts have no typical `se`, and the middle knot stands for it.
    pub(crate) fn at(trend: &Trend, se: Option<f64>) -> Option<Self> {
        let [shift, stretch] =
            [&trend.shift, &trend.stretch].map(|predictor| predictor.noise_slope(se.map(f64::ln)));
        trend.depends_on(Input::LogSe).then_some(Self { shift, stretch })
    }
}

/// The sds, over the fitted rows, of a covariate's effects. Each is 0 if the data showed no such effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CovariateEffect {
    /// The covariate's name.
    pub name: String,
    /// Whether it is given as labels, and not as numbers.
    pub is_label: bool,
    /// On the prior's centre: in the data's units, or for counts on the log or logit scale.
    pub shift: f64,
    /// On the logarithm of the prior's spread.
    pub stretch: f64,
    /// On the logit of the chance that a true value is 0.
    #[serde(default)]
    pub zero: f64,
    /// On the logarithm of the true noise sd, where standard errors were estimated.
    pub noise: f64,
}

impl CovariateEffect {
    pub(crate) fn all(covariates: &[Covariate], estimate: &Estimate) -> Vec<Self> {
        let lever = estimate.row_prior().map_or(0.0, RowPrior::stretched_mean);
        let effect = |(index, covariate): (usize, &Covariate)| {
            let term = estimate.predictors().map(|predictor| predictor?.term(Input::Covariate(index)));
            let [shift, stretch, zero, precision] =
                term.map(|term| term.map_or(0.0, |term| term.variance.sqrt()));
            // The sd of a log-normal factor.
            let shift = shift.hypot(lever * (stretch * stretch).min(100.0).exp_m1().sqrt());
            Self {
                name: covariate.name.clone(),
                is_label: covariate.levels().is_some(),
                shift,
                stretch,
                zero,
                noise: precision / 2.0,
            }
        };
        covariates.iter().enumerate().map(effect).collect()
    }

    /// Whether it has any effect.
    pub fn matters(&self) -> bool {
        self.shift + self.stretch + self.zero + self.noise > 0.0
    }
}

impl FitInfo {
    pub(crate) fn unfitted(kernels: usize) -> Self {
        Self {
            rows: 0,
            rows_used: 0,
            rows_missing: 0,
            rows_exact: 0,
            rows_uninformative: 0,
            kernels,
            converged: true,
            bandwidth: None,
            optimality_gap: None,
            noise_trend: None,
            covariates: Vec::new(),
            inferred_noise: InferredNoise::default(),
            share_of_zeros: Vec::new(),
            assessment: None,
        }
    }
}

/// A few lines for people. Their wording may change between releases.
impl fmt::Display for FitInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernels: {}", self.kernels)?;
        if self.rows > 0 {
            write!(f, "\nrows fitted: {} of {}", self.rows_used, self.rows)?;
        }
        if let Some(bandwidth) = self.bandwidth {
            write!(f, "\nbandwidth: {}", Figure(bandwidth))?;
        }
        if let Some(gap) = self.optimality_gap {
            write!(f, "\noptimality gap: {}", Figure(gap))?;
        }
        if let Some(NoiseTrend { shift, stretch }) = self.noise_trend {
            let (shift, factor) = (Figure(shift * 2f64.ln()), Figure(stretch.exp2()));
            write!(
                f,
                "\nnoise trend: doubling the se moves the prior by {shift} and widens it {factor} times"
            )?;
        }
        if let [share] = self.share_of_zeros[..] {
            write!(f, "\nshare of zeros: {}", Figure(share))?;
        }
        if !self.covariates.is_empty() {
            let names: Vec<_> =
                self.covariates.iter().filter(|one| one.matters()).map(|one| &one.name).collect();
            write!(f, "\ncovariates that matter: {names:?} of {}", self.covariates.len())?;
        }
        if let Some(assessment) = self.assessment {
            let (before, after) = (Figure(assessment.error_before), Figure(assessment.posterior_variance));
            write!(f, "\nestimated mean squared error: {before} before, {after} after")?;
        }
        Ok(())
    }
}

/// A number to three significant digits.
struct Figure(f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded: f64 = format!("{:.2e}", self.0).parse().map_err(|_| fmt::Error)?;
        write!(f, "{rounded:?}")
    }
}
