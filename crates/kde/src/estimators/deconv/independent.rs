//! A product of 1-D priors. Where columns say nothing about one another it is right, and no small mixture is near it.

use rayon::prelude::*;
use statrs::consts::LN_SQRT_2PI;

use super::Fitted;
use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::e_step::{EStep, log_densities};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::dot;
use crate::progress::{Activity, Progress};

/// The fit of each column, by `fit_column`, if their product describes the rows better than `joint` does, by AIC.
pub fn fit(
    observations: &Observations,
    joint: &Fitted,
    fit_column: &(dyn Fn(&Observations) -> Result<Fitted> + Sync),
    progress: &Progress,
) -> Result<Option<Vec<Fitted>>> {
    let (points, d) = (&observations.points, observations.points.dimensions());
    let has_rows = |a: usize| points.observed(a).nth(tuning::FEWEST_ROWS_FOR_PRODUCT).is_some();
    if !points.form.is_diagonal()
        || !(0..d).all(has_rows)
        || dependence(points, joint) > tuning::IGNORED_DEPENDENCE
    {
        return Ok(None);
    }
    progress.report(Activity::FittingColumns);
    let judges = points.first((tuning::JUDGED_CELLS / d).max(tuning::JUDGES / 4));
    let scale = points.total_weight() / judges.total_weight();
    let criterion = |fitted: &Fitted, judges: &Points| {
        let logs = EStep::new(&fitted.prior.mixture, judges).log_densities(progress);
        logs.map(|logs| fitted.optimism - scale * dot(&logs, &judges.weights.column(0)))
    };
    let fit = |a: usize| {
        let mut fitted = fit_column(&observations.marginal(a, tuning::PRODUCT_CELLS / d))?;
        fitted.prior.mixture.typical_noise = Some(vec![observations.typical_noise[a]]);
        fitted.prior.mixture.informative_noise = Some(vec![observations.informative_noise[a]]);
        Ok((criterion(&fitted, &judges.coordinate(a))?, fitted))
    };
    let to_beat = criterion(joint, &judges)? - tuning::PRODUCT_MARGIN;
    if d > 2 * tuning::PILOT_COLUMNS {
        // What a few columns gain over a normal law tells what all could.
        let normal: Vec<f64> =
            (0..d).into_par_iter().map(|a| scale * normal_deviance(&judges, a) + 2.0).collect();
        let pilots = (0..tuning::PILOT_COLUMNS).into_par_iter().map(|i| i * d / tuning::PILOT_COLUMNS);
        let gains = pilots.map(|a| Ok(normal[a] - fit(a)?.0)).collect::<Result<Vec<f64>>>()?;
        let mean = gains.iter().sum::<f64>() / gains.len() as f64;
        let se = (dot(&gains, &gains) / gains.len() as f64 - mean * mean).max(0.0).sqrt()
            / (gains.len() as f64).sqrt();
        if normal.iter().sum::<f64>() - d as f64 * (mean + 2.0 * se) > to_beat {
            return Ok(None);
        }
    }
    let fits = (0..d).into_par_iter().map(fit).collect::<Result<Vec<_>>>()?;
    let wins = fits.iter().map(|fit| fit.0).sum::<f64>() < to_beat;
    Ok(wins.then(|| fits.into_iter().map(|fit| fit.1).collect()))
}

/// −ln likelihood of one column under a normal prior, fitted by moments.
fn normal_deviance(points: &Points, a: usize) -> f64 {
    let row = |row| [points.weight(row), points.values.get(row, a), points.noise_entry(row, a, a)];
    let rows: Vec<[f64; 3]> = points.observed(a).map(row).collect();
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        rows.iter().map(|&[weight, y, noise]| weight * term(y, noise)).sum::<f64>()
    };
    let (total, mean) = (sum(&|_, _| 1.0), sum(&|y, _| y) / sum(&|_, _| 1.0));
    let variance = (sum(&|y, noise| (y - mean).powi(2) - noise) / total).max(0.0);
    let logs = |run: &[[f64; 3]]| (variance + run[0][2]).ln() * run.iter().map(|row| row[0]).sum::<f64>();
    let logs: f64 = rows.chunk_by(|x, y| x[2] == y[2]).map(logs).sum();
    total * LN_SQRT_2PI + (logs + sum(&|y, noise| (y - mean).powi(2) / (variance + noise))) / 2.0
}

/// The mutual information of the columns for each value: what the joint prior gains over the product of its marginals.
fn dependence(points: &Points, joint: &Fitted) -> f64 {
    let d = points.dimensions();
    let judges = points.first((tuning::SCREENED_CELLS / d).max(tuning::SCREENED_ROWS));
    let weights = judges.weights.column(0);
    let total = |mixture: &Mixture, points: &Points| dot(&log_densities(mixture, points).column(0), &weights);
    let of_column = |a: usize| {
        let kernel = |[weight, mean, variance]: [f64; 3]| Kernel::scalar(weight, mean, variance);
        total(&Mixture::new(joint.prior.mixture.marginal(a).map(kernel).collect()), &judges.coordinate(a))
    };
    let gain = total(&joint.prior.mixture, &judges) - (0..d).map(of_column).sum::<f64>();
    (gain / judges.total_weight() - joint.optimism / points.total_weight()) / d as f64
}
