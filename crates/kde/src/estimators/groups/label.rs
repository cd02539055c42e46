//! In one dimension, the group is one more covariate: a penalised label that shifts and stretches the prior.

use rayon::prelude::*;

use super::{Borrowed, some_rows};
use crate::data::covariates::CovariateRows;
use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::estimate::Estimate;
use crate::density::merging::ScalarKernel;
use crate::density::trend::predictor::{Effect, Input};
use crate::error::Result;
use crate::estimators;
use crate::estimators::regression::population;
use crate::numeric::columns::Columns;
use crate::progress::Progress;
use crate::settings::Settings;

pub fn borrow(
    pooled: &Observations,
    groups: &[&Observations],
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Borrowed>> {
    let mut levels = pooled.covariate_rows.as_ref().map_or(Vec::new(), |rows| rows.levels.clone());
    let input = Input::Covariate(levels.len());
    levels.push(Some(groups.len()));
    let samples: Vec<Points> = groups.par_iter().map(|group| some_rows(group, groups.len())).collect();
    let mut points = Points { covariates: Columns::new(levels.len()), ..Points::new(1, pooled.form.clone()) };
    for (level, own) in samples.iter().enumerate() {
        for row in (0..own.len()).filter(|&row| pooled.is_informative(own.noise_entry(row, 0, 0))) {
            points.push(&own.values.row(row), &own.noise.row(row), own.weight(row));
            points.covariates.push(&[own.covariates.row(row), vec![level as f64]].concat());
        }
    }
    let rows = CovariateRows { points, levels, is_shuffled: false };
    let Some(common) = estimators::regress(pooled, &rows, settings, progress)? else { return Ok(None) };
    let terms: Vec<_> = common
        .estimate
        .predictors()
        .into_iter()
        .flatten()
        .filter_map(|predictor| predictor.term(input))
        .collect();
    if terms.is_empty() {
        return Ok(None);
    }
    // A level's leverage is the share of its prior variance that its rows removed.
    let leverage = |effect: &Effect, prior: &Effect| 1.0 - effect.variance / prior.variance;
    let optimism =
        terms.iter().flat_map(|term| term.effects.iter().map(|effect| leverage(effect, &term.unknown))).sum();
    let estimates = samples
        .par_iter()
        .enumerate()
        .map(|(level, own)| at_level(common.estimate.clone(), input, level, own));
    Ok(Some(Borrowed { estimates: estimates.collect(), optimism }))
}

/// The estimate for the rows of one level, which are like `own`. A trend with no other terms joins the kernels.
fn at_level(mut estimate: Estimate, input: Input, level: usize, own: &Points) -> Estimate {
    let (trend, noise_trend) = match &mut estimate {
        Estimate::Normal(prior) => (&mut prior.trend, None),
        Estimate::EstimatedErrors(prior, law) => (&mut prior.trend, law.precisions.trend.as_mut()),
        Estimate::Counts(mixture) => (&mut mixture.trend, None),
        Estimate::Kde(_) | Estimate::Product(_) => unreachable!("it has no regression"),
    };
    for trend in trend.iter_mut().chain(noise_trend) {
        [&mut trend.shift, &mut trend.stretch]
            .into_iter()
            .for_each(|predictor| predictor.hold(input, level as f64));
    }
    let constant = trend.take_if(|trend| trend.shift.terms.is_empty() && trend.stretch.terms.is_empty());
    match (&mut estimate, constant.map(|trend| trend.at_noise(1.0))) {
        (Estimate::Normal(prior) | Estimate::EstimatedErrors(prior, _), Some(placed)) => {
            let bulk = prior.mixture.kernels.iter_mut().filter(|kernel| !kernel.outlier);
            bulk.for_each(|kernel| *kernel = placed.prior(&[ScalarKernel::of(kernel)])[0].kernel());
        }
        (Estimate::Counts(mixture), Some(placed)) => {
            mixture.kernels.iter_mut().for_each(|kernel| *kernel = kernel.placed(placed.on_link_scale()));
        }
        (estimate, _) => population::record(estimate, own),
    }
    estimate
}
