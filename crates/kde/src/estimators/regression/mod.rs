//! The hierarchy: a row's prior is π(c)·δ₀ + (1 − π(c))·[m(c) + s(c)·Z], where c holds its standard error,
//! covariates and group, and Z is a mixture. One regression serves every kind of data.
//!
//! logit π, m and ln s are additive. A number gets a line and a smooth curve, and a label an effect for each level.
//! Steps of Fisher scoring for the three alternate with fits of Z. Z is fitted, and the whole is judged, with each
//! row left out of its own predictors, so that a flexible term cannot flatter itself.

mod additive;
mod ascent;
pub mod design;
pub mod forms;
mod levels;
mod odd_spreads;
pub mod population;
pub mod response;
mod scores;
pub mod shrinkage;
mod smoother;
pub mod solution;
mod steps;

use std::borrow::Cow;

use design::Design;
use forms::{Freedom, Regressed};
use response::Response;
use solution::Shape;

use crate::data::cells::{self, Cell};
use crate::data::covariates::CovariateRows;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::{Observations, Sampling, histogram};
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::estimate::Estimate;
use crate::density::merging::ScalarKernel;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::row_prior::RowPrior;
use crate::density::trend::log_se;
use crate::error::Result;
use crate::estimators::partition::Partition;
use crate::estimators::tuning::estimated_errors::{MOST_LAW_ROWS, STATED_CELLS};
use crate::estimators::tuning::regression::{MOST_TREND_KERNELS, POPULATION_ROWS};
use crate::estimators::{Outcome, estimated_errors};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::warning::Warning;

/// `base`, which was fitted to the observations, with a bulk that depends on their standard errors and on the covariates
/// of `rows`, if they help. Far outliers keep their kernels.
pub fn improve(
    mut base: Outcome,
    observations: &Observations,
    rows: Option<&CovariateRows>,
    settings: &Settings,
    progress: &Progress,
) -> Result<Outcome> {
    let levels = rows.map_or(&[][..], |rows| &rows.levels);
    let (points, log_ses) = match rows {
        Some(rows) => (Cow::Borrowed(&rows.points), None),
        None if !settings.noise_trend || observations.form.shared().is_some() => return Ok(base),
        None if base.estimate.kernels() > MOST_TREND_KERNELS => return Ok(base),
        None => {
            let (points, log_ses) = cells_as_rows(observations);
            (Cow::Owned(points), log_ses)
        }
    };
    let partition =
        base.estimate.row_prior().map(|_| Partition::of(observations)).filter(Partition::has_outliers);
    let count = |row: usize| {
        let is_in_bulk =
            |all: &Partition| all.has_in_bulk(points.values.get(row, 0), points.noise_entry(row, 0, 0));
        if partition.as_ref().is_none_or(is_in_bulk) { points.weight(row) } else { 0.0 }
    };
    let counts = || Vec::from_iter((0..points.len()).map(count));
    let mut design = Design::of(&points, counts(), levels);
    if settings.noise_trend && observations.form.shared().is_none() {
        design = design.with_noise(
            &log_ses.unwrap_or_else(|| (0..points.len()).map(|row| log_se(&points, row)).collect()),
        );
    }

    let predicted = match (&observations.sampling, base.estimate.noise_law(), rows) {
        (Sampling::Estimated(bands), Some(law), Some(rows)) => {
            estimated_errors::predicted_noise_law(bands, law, rows, progress)?
        }
        _ => None,
    };
    let response = Response { points: &points, law: predicted.as_ref().or(base.estimate.noise_law()) };
    let plain = (base.estimate.trend().is_none() && predicted.is_none())
        .then(|| Shape::of(&base.estimate, base.optimism));
    let (mut regressed, computed) = forms::fit(response, design, plain, Freedom::Full, progress)?;
    if regressed.is_none() && predicted.is_some() {
        regressed = Some(forms::fit_without_inputs(response, counts(), progress)?);
    }
    let name = |index: usize| rows.and_then(|rows| rows.names[index].clone());
    base.warnings
        .extend(computed.into_iter().map(|index| Warning::ComputedFromValue { covariate: name(index) }));
    let Some(Regressed { kernels, trend, converged, optimism }) = regressed else { return Ok(base) };
    let trend = trend.has_terms().then_some(trend);
    let with_bulk =
        |prior: RowPrior| RowPrior { mixture: with_bulk(prior.mixture, &kernels), trend: trend.clone() };
    let mut estimate = match base.estimate {
        Estimate::Normal(prior) => Estimate::Normal(with_bulk(prior)),
        Estimate::EstimatedErrors(prior, law) => {
            Estimate::EstimatedErrors(with_bulk(prior), predicted.unwrap_or(law))
        }
        Estimate::Counts(old) => {
            let bulk = kernels.iter().copied().map(CountKernel::from_link_scale);
            let kernels = bulk.chain(old.kernels.into_iter().filter(|kernel| kernel.outlier)).collect();
            Estimate::Counts(CountMixture { trend, ..CountMixture::normalised(old.family, kernels) })
        }
        Estimate::Product(_) | Estimate::Kde(_) => {
            unreachable!("a regression has one dimension, and a prior")
        }
    };
    let population = rows.map(|rows| rows.representatives(POPULATION_ROWS));
    population::record(&mut estimate, population.as_ref().unwrap_or(&points));
    Ok(Outcome { estimate, converged, optimism, ..base })
}

fn with_bulk(old: Mixture, bulk: &[ScalarKernel]) -> Mixture {
    let share: f64 = old.bulk().map(|kernel| kernel.weight).sum();
    let bulk = bulk.iter().map(|kernel| Kernel::scalar(share * kernel.weight, kernel.mean, kernel.variance));
    let kernels = bulk.chain(old.kernels.iter().filter(|kernel| kernel.outlier).cloned()).collect();
    Mixture { kernels, ..old }.normalised()
}

/// The noise variance of each cell, as the input of a trend. Where most rows share a cell with others, its mean noise
/// would follow its value and pass for a trend, so it gets that of its whole band.
pub fn trend_noises(cells: &[Cell]) -> Vec<f64> {
    let crowded: f64 = cells.iter().filter(|cell| cell.spread > 0.0).map(|cell| cell.count).sum();
    match crowded > cells::total(cells) / 2.0 {
        true => cells::band_noises(cells, histogram::band),
        false => cells.iter().map(|cell| cell.noise).collect(),
    }
}

/// A weighted row for each cell, and its input to a noise trend unless that is the row's own.
fn cells_as_rows(observations: &Observations) -> (Points, Option<Vec<f64>>) {
    let mut points = Points::new(1, observations.form.clone());
    match &observations.sampling {
        Sampling::Known => {
            let noises = trend_noises(&observations.cells);
            let log_ses = noises.iter().map(|noise| noise.ln() / 2.0).collect();
            return (Points { form: NoiseForm::Diagonal, ..observations.points.clone() }, Some(log_ses));
        }
        Sampling::Estimated(bands) => {
            // The noise law was fitted to no more rows than this, and with more, its own error would pass for a trend.
            let share = (MOST_LAW_ROWS / observations.weight).min(1.0);
            for band in bands {
                let cells = STATED_CELLS.apply_levelled(&band.cells).into_iter();
                for cell in cells.filter(|cell| observations.is_informative(cell.noise)) {
                    points.push(&[cell.value], &[cell.noise, band.df], share * cell.count);
                }
            }
        }
        // Their cells blur the size by an amount that follows the count, so a trend is fitted to a sample of rows.
        Sampling::Counts(_) => {}
    }
    (points, None)
}
