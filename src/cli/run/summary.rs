//! What a run did: the facts behind the terminal's summary, and the JSON of `--summary`, whose
//! keys may only be added to.

use serde::Serialize;
use tweedie::{
    Assessment, CountFamily, CovariateEffect, FitInfo, InferredNoise, Method, Model, NoiseTrend, Tally,
};

use super::computation::Discoveries;
use super::passes::Data;
use crate::cli::table::Skipped;

#[derive(Serialize)]
pub struct RunSummary {
    pub version: &'static str,
    pub command: &'static str,
    pub input: String,
    pub columns: Vec<String>,
    /// In words.
    pub noise: String,
    pub inferred_noise: InferredNoise,
    pub by: Option<String>,
    pub method: Method,
    pub rows: RowCounts,
    pub sheet: Option<String>,
    pub skipped_lines: Skipped,
    pub kernels: usize,
    pub converged: bool,
    pub bandwidth: Option<f64>,
    pub optimality_gap: Option<f64>,
    pub noise_trend: Option<NoiseTrend>,
    pub covariates: Vec<CovariateEffect>,
    /// For each value column.
    pub share_of_zeros: Option<Vec<f64>>,
    /// The mean over the rows used.
    pub log_likelihood: Option<f64>,
    pub squared_error: Option<SquaredError>,
    pub discoveries: Option<Vec<Discoveries>>,
    pub groups: Vec<GroupSummary>,
    pub warnings: Vec<String>,
    /// The mean and sd of the prior of one column without groups, at the median noise and average covariates.
    #[serde(skip)]
    pub prior: Option<(f64, f64)>,
    #[serde(skip)]
    pub count_family: Option<CountFamily>,
    /// Whether the errors are those of one fit to all groups.
    #[serde(skip)]
    pub is_pooled_error: bool,
    /// Labelled lines on how the table was read.
    #[serde(skip)]
    pub remarks: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
pub struct RowCounts {
    pub read: u64,
    pub used: u64,
    pub missing: u64,
    pub exact: u64,
    pub uninformative: u64,
}

/// Means over the rows used, each summed over the value columns.
#[derive(Serialize)]
pub struct SquaredError {
    pub before: f64,
    pub posterior_variance: f64,
    pub stein_estimate: f64,
}

impl SquaredError {
    /// The share that denoising removes, by the posterior variance.
    pub fn removed(&self) -> f64 {
        1.0 - self.posterior_variance / self.before
    }
}

/// A group that has its own fit, on the rows that it was fitted to.
#[derive(Serialize)]
pub struct GroupSummary {
    pub label: String,
    pub rows: RowCounts,
    pub kernels: usize,
    pub converged: bool,
    pub noise_trend: Option<NoiseTrend>,
    pub log_likelihood: Option<f64>,
    pub squared_error: Option<SquaredError>,
}

impl From<&FitInfo> for RowCounts {
    fn from(info: &FitInfo) -> Self {
        let (missing, exact, uninformative) = (info.rows_missing, info.rows_exact, info.rows_uninformative);
        Self { read: info.rows, used: info.rows_used, missing, exact, uninformative }
    }
}

impl From<&Tally> for RowCounts {
    fn from(tally: &Tally) -> Self {
        let (read, missing, exact, uninformative) =
            (tally.rows(), tally.missing(), tally.exact(), tally.uninformative());
        Self { read, used: read - missing - exact - uninformative, missing, exact, uninformative }
    }
}

impl From<&Assessment> for SquaredError {
    fn from(found: &Assessment) -> Self {
        let (posterior_variance, stein_estimate) = (found.posterior_variance, found.stein_estimate);
        Self { before: found.error_before, posterior_variance, stein_estimate }
    }
}

impl GroupSummary {
    fn new((label, info): (&str, &FitInfo)) -> Self {
        Self {
            label: label.into(),
            rows: info.into(),
            kernels: info.kernels,
            converged: info.converged,
            noise_trend: info.noise_trend,
            log_likelihood: info.assessment.as_ref().map(|found| found.log_likelihood),
            squared_error: info.assessment.as_ref().map(Into::into),
        }
    }
}

impl RunSummary {
    /// `tally` is from the second pass, if there was one.
    pub fn new(command: &'static str, data: &Data, model: &Model, tally: Option<&Tally>) -> Self {
        let info = model.info();
        let is_own_rows = command != "apply" && model.method() != Method::Known;
        let applied = tally.and_then(Tally::assessment);
        let assessment = applied.as_ref().or(info.assessment.as_ref().filter(|_| is_own_rows));
        let warnings = model.warnings().into_iter().chain(tally.map(Tally::warnings).unwrap_or_default());
        let prior = model.prior(None).ok().filter(|_| model.dimensions() == 1 && !model.is_grouped());
        let of_counts =
            model.count_prior().ok().filter(|_| !model.is_grouped()).map(|prior| (prior.mean(), prior.sd()));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            command,
            input: data.table.layout.name.clone(),
            columns: data.selection.quantities(),
            noise: data.selection.noise_in_words(),
            inferred_noise: info.inferred_noise.clone(),
            by: data.selection.by.clone(),
            method: model.method(),
            rows: tally.filter(|_| !is_own_rows).map_or(info.into(), Into::into),
            sheet: data.table.layout.sheet.as_ref().map(|sheet| sheet.name.clone()),
            skipped_lines: data.table.skipped,
            remarks: data.table.remarks(),
            kernels: info.kernels,
            converged: info.converged && model.group_infos().all(|(_, group)| group.converged),
            bandwidth: info.bandwidth,
            optimality_gap: info.optimality_gap,
            noise_trend: info.noise_trend,
            covariates: info.covariates.clone(),
            share_of_zeros: Some(info.share_of_zeros.clone()).filter(|shares| !shares.is_empty()),
            log_likelihood: assessment.map(|found| found.log_likelihood),
            squared_error: assessment.map(Into::into),
            discoveries: data.discoveries.clone(),
            groups: model.group_infos().map(GroupSummary::new).collect(),
            warnings: warnings
                .map(|warning| warning.to_string())
                .chain(data.cautions.warnings(&data.selection, &model.warnings()))
                .chain(data.table.warnings.iter().cloned())
                .collect(),
            prior: prior.map(|prior| (prior.mean()[0], prior.covariance()[[0, 0]].sqrt())).or(of_counts),
            count_family: model.count_family(),
            is_pooled_error: model.is_grouped() && applied.is_none(),
        }
    }
}
