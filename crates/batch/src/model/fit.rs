//! One estimate of p, with what is known of how it was reached.

use std::sync::{Arc, Mutex, PoisonError};

use tweedie_formula::output::assessment::Totals;
use tweedie_formula::output::block::Source;
use tweedie_formula::output::request::Request;
use tweedie_formula::output::table::{ResultTable, Tabulated};
use tweedie_formula::posterior::products::prepared::Prepared;
use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::data::range::Range;
use tweedie_kde::data::summary::Observations;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::error::Result;
use tweedie_kde::estimators::Outcome;
use tweedie_kde::progress::Progress;
use tweedie_kde::settings::Method;
use tweedie_kde::warning::Warning;

use crate::model::info::{CovariateEffect, FitInfo, NoiseTrend};
use crate::model::loan::Loan;
use crate::passes::blocks;

/// The blocks of rows on which a fit is assessed, in several dimensions.
const ASSESSED_BLOCKS: usize = 16;
const ASSESSED_KDE_BLOCKS: usize = 4;
/// The most rows evaluated at a time: few enough to stay in cache, and to share a small batch among threads.
const MIXTURE_BLOCK: usize = 1024;
pub const DENSITY_BLOCK: usize = 256;
/// Costly rows come in smaller blocks, of about this many operations, so that a job soon sees that it is cancelled.
const BLOCK_WORK: usize = 1 << 30;
/// With very many columns, a block holds about this many values.
const WIDE_BLOCK_VALUES: usize = 1 << 17;

pub struct Fit {
    pub estimate: Estimate,
    pub info: FitInfo,
    pub warnings: Vec<Warning>,
    /// Of each coordinate of the fitted rows; empty for a known prior, and in a model of format 1.
    pub ranges: Vec<Range>,
    /// If it is that of a group which shares its kernels.
    pub loan: Option<Loan>,
    /// For the noise that was last asked for.
    table: Mutex<Option<Arc<ResultTable>>>,
    prepared: Mutex<Option<Arc<Prepared>>>,
}

impl Fit {
    pub fn new(estimate: Estimate, info: FitInfo, warnings: Vec<Warning>) -> Self {
        Self {
            estimate,
            info,
            warnings,
            ranges: Vec::new(),
            loan: None,
            table: Mutex::default(),
            prepared: Mutex::default(),
        }
    }

    /// Judges an estimate on the observations that it was fitted to.
    pub fn concluding(
        outcome: Outcome,
        observations: &Observations,
        method: Method,
        covariates: &[Covariate],
        progress: &Progress,
    ) -> Result<Self> {
        let (counts, estimate, mut warnings) = (observations.counts, outcome.estimate, outcome.warnings);
        let totals = assess(&estimate, observations, progress)?;
        // The other methods flatter their own rows too much for this.
        if method == Method::Deconv
            && !warnings.iter().any(|warning| matches!(warning, Warning::SpreadBelowNoise { .. }))
        {
            warnings.extend(totals.warning());
        }
        let info = FitInfo {
            rows: counts.total(),
            rows_used: counts.used,
            rows_missing: counts.missing,
            rows_exact: counts.exact,
            rows_uninformative: counts.uninformative,
            kernels: estimate.kernels(),
            converged: outcome.converged,
            bandwidth: outcome.bandwidth,
            optimality_gap: outcome.optimality_gap,
            noise_trend: estimate
                .trend()
                .and_then(|trend| NoiseTrend::at(trend, observations.typical_noise.first().copied())),
            covariates: CovariateEffect::all(covariates, &estimate),
            inferred_noise: Default::default(),
            share_of_zeros: if method == Method::Deconv { share_of_zeros(&estimate) } else { Vec::new() },
            assessment: totals.assessment(),
        };
        let ranges = match estimate {
            // The cells of counts are on the scale of the link.
            Estimate::Counts(_) => Range::of(&observations.representatives(usize::MAX)),
            _ => Range::of(&observations.points),
        };
        Ok(Self { ranges, ..Self::new(estimate, info, warnings) })
    }

    pub fn known(prior: Mixture) -> Self {
        let info = FitInfo::unfitted(prior.kernels.len());
        Self::new(Estimate::Normal(prior.into()), info, Vec::new())
    }

    /// It is kept, since rows often come in chunks.
    pub fn prepared(&self, form: &NoiseForm) -> Option<Arc<Prepared>> {
        let noise = form.shared()?;
        let mut cache = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.as_ref().is_none_or(|prepared| prepared.noise != *noise) {
            *cache = Source::from(&self.estimate).prepare(form).map(Arc::new);
        }
        cache.clone()
    }

    /// Its table, which is likewise kept. `rows` is how many the table is to serve, and is the same at every call.
    pub fn tabulated(&self, form: &NoiseForm, rows: u64, request: &Request) -> Tabulated<'_> {
        let mut cache = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        cache.take_if(|table| table.form() != form);
        let table =
            cache.get_or_insert_with(|| Arc::new(ResultTable::new(&self.estimate, form, rows as f64)));
        table.clone().serving(&self.estimate, request)
    }
}

/// In the population of each column.
fn share_of_zeros(estimate: &Estimate) -> Vec<f64> {
    let share = |mixture: &Mixture, a: usize| {
        mixture
            .marginal(a)
            .filter(|normal| normal[1..] == [0.0; 2])
            .fold(0.0, |sum, normal| sum + normal[0])
            .min(1.0)
    };
    match estimate.row_prior().and_then(RowPrior::population) {
        Some(population) => (0..population.dimensions()).map(|a| share(&population, a)).collect(),
        None => estimate.columns().iter().map(|column| share(column, 0)).collect(),
    }
}

pub fn assess(estimate: &Estimate, observations: &Observations, progress: &Progress) -> Result<Totals> {
    let block = block_rows(estimate, observations.points.dimensions(), &observations.form);
    let count = if matches!(estimate, Estimate::Kde(_)) { ASSESSED_KDE_BLOCKS } else { ASSESSED_BLOCKS };
    let (points, request) = (
        observations.representatives(count * block),
        Request::new(&[]).assess(true).prepared(observations.points.dimensions())?,
    );
    let prepared = Source::from(estimate).prepare(&points.form);
    let source = Source::from(estimate).with(prepared.as_ref());
    let sum = |rows, ()| {
        let (points, mut totals) = (points.select(rows), Totals::default());
        totals.add(&points, &source.evaluate(&points, &request, &|_| 0), &ceilings(estimate));
        progress.check().map(|()| totals)
    };
    let merge = |totals: &mut Totals, more| {
        totals.merge(&more);
        Ok(())
    };
    blocks::reduce(0..points.len(), block, (), &sum, &merge)
}

/// The rows to evaluate at a time.
pub fn block_rows(estimate: &Estimate, d: usize, noise: &NoiseForm) -> usize {
    if let Estimate::Kde(kde) = estimate {
        return kde.block_rows();
    }
    if d > MAX_DENSE_DIMENSIONS {
        return (WIDE_BLOCK_VALUES / d).next_multiple_of(16);
    }
    let row_work = estimate.kernels() * d * d * if noise.shared().is_some() { 1 } else { d };
    (BLOCK_WORK / row_work).next_multiple_of(16).clamp(16, MIXTURE_BLOCK)
}

/// For each coordinate, the noise variance past which a row says nothing.
pub fn ceilings(estimate: &Estimate) -> Vec<f64> {
    match (estimate, estimate.mixture()) {
        (_, Some(mixture)) => (0..mixture.dimensions()).map(|a| mixture.noise_ceiling(a)).collect(),
        (Estimate::Kde(kde), _) => vec![f64::MAX; kde.noise.size()],
        _ => vec![f64::MAX],
    }
}
