//! A product of 1-D priors. Where columns say nothing about one another it is right, and no small mixture is near it.

use rayon::prelude::*;
use statrs::consts::LN_SQRT_2PI;

use super::Fitted;
use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::e_step::{EStep, log_densities};
use crate::density::mixture::{Kernel, Mixture};
use crate::density::propagation::{Propagation, normals};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::{Matrix, dot};
use crate::progress::{Activity, Progress};

type ColumnFitter<'a> = &'a (dyn Fn(&Observations) -> Result<Fitted> + Sync);

/// The fit of each column, by `fit_column`, if their product describes the rows better than `joint` does, by AIC.
pub fn fit(
    observations: &Observations,
    joint: &Fitted,
    fit_column: ColumnFitter,
    progress: &Progress,
) -> Result<Option<Vec<Fitted>>> {
    let (points, d) = (&observations.points, observations.points.dimensions());
    if dependence(points, joint) > tuning::IGNORED_DEPENDENCE {
        return Ok(None);
    }
    progress.report(Activity::FittingColumns);
    // Under correlated noise, a row costs about d times as much to judge.
    let judged = tuning::JUDGED_CELLS / if points.form.is_diagonal() { d } else { d * d };
    let judges = points.first(judged.max(tuning::JUDGES / 4));
    let contest =
        Contest { observations, scale: points.total_weight() / judges.total_weight(), judges, progress };
    let to_beat = contest.criterion(joint, &contest.judges)?;
    let mut best = (to_beat, None);
    // With a prior for each column, a near tie goes to the joint prior, which allows for a weak dependence.
    let own = contest.with_own_priors(fit_column, to_beat - tuning::PRODUCT_MARGIN)?;
    for (columns, margin) in [(contest.with_one_prior(fit_column)?, 0.0), (own, tuning::PRODUCT_MARGIN)] {
        let Some(columns) = columns else { continue };
        let criterion = contest.product_criterion(&columns)? + margin;
        if criterion < best.0 {
            best = (criterion, Some(columns));
        }
    }
    Ok(best.1)
}

struct Contest<'a> {
    observations: &'a Observations,
    judges: Points,
    /// The rows that each judge stands for.
    scale: f64,
    progress: &'a Progress,
}

impl Contest<'_> {
    fn criterion(&self, fitted: &Fitted, judges: &Points) -> Result<f64> {
        let logs = EStep::new(&fitted.prior.mixture, judges).log_densities(self.progress)?;
        Ok(fitted.optimism - self.scale * dot(&logs, &judges.weights.column(0)))
    }

    fn product_criterion(&self, columns: &[Fitted]) -> Result<f64> {
        let of_column = |(a, column)| self.criterion(column, &self.judges.coordinate(a));
        let apart: f64 =
            columns.par_iter().enumerate().map(of_column).collect::<Result<Vec<_>>>()?.iter().sum();
        if self.judges.form.is_diagonal() {
            return Ok(apart);
        }
        let priors: Vec<_> = columns.iter().map(|column| normals(&column.prior.mixture)).collect();
        let ceilings = vec![f64::MAX; priors.len()];
        let gain = |row: usize| {
            let state = Propagation::of(&priors, &ceilings, &self.judges, row);
            self.progress.check().map(|()| state.map_or(0.0, |state| state.log_dependence()))
        };
        let gains = (0..self.judges.len()).into_par_iter().map(gain).collect::<Result<Vec<f64>>>()?;
        Ok(apart - self.scale * dot(&gains, &self.judges.weights.column(0)))
    }

    /// A 1-D fit as the prior of column a.
    fn placed(&self, mut fitted: Fitted, a: usize) -> Fitted {
        fitted.prior.mixture.typical_noise = Some(vec![self.observations.typical_noise[a]]);
        fitted.prior.mixture.informative_noise = Some(vec![self.observations.informative_noise[a]]);
        fitted
    }

    /// One prior for all columns, in units of their noise; `None` if each has rows enough to do without the others.
    fn with_one_prior(&self, fit_column: ColumnFitter) -> Result<Option<Vec<Fitted>>> {
        let (sds, [fewest, most]) = (&self.observations.typical_noise, tuning::VALUES_FOR_OWN_PRIOR);
        let (rows, d) = (self.observations.weight, sds.len() as f64);
        if rows * d <= fewest as f64 || self.observations.points.len() > most {
            return Ok(None);
        }
        let common = fit_column(&self.observations.stacked())?;
        let of_column = |(a, &sd): (usize, &f64)| {
            let scaled = |kernel: &Kernel| Kernel {
                mean: vec![sd * kernel.mean[0]],
                covariance: kernel.covariance.scaled(sd * sd),
                ..kernel.clone()
            };
            let prior = Mixture::new(common.prior.mixture.kernels.iter().map(scaled).collect()).into();
            self.placed(Fitted { prior, optimism: common.optimism / d, ..common }, a)
        };
        Ok(Some(sds.iter().enumerate().map(of_column).collect()))
    }

    /// `None` if a column has too few values, or the first few show that there is no hope.
    fn with_own_priors(&self, fit_column: ColumnFitter, to_beat: f64) -> Result<Option<Vec<Fitted>>> {
        let (points, d) = (&self.observations.points, self.judges.dimensions());
        if !(0..d).all(|a| points.observed(a).nth(tuning::VALUES_FOR_OWN_PRIOR[0]).is_some()) {
            return Ok(None);
        }
        let fit = |a: usize| {
            Ok(self.placed(fit_column(&self.observations.marginal(a, tuning::PRODUCT_CELLS / d))?, a))
        };
        if d > 2 * tuning::PILOT_COLUMNS && points.form.is_diagonal() {
            // What a few columns gain over a normal law tells what all could.
            let normal: Vec<f64> =
                (0..d).into_par_iter().map(|a| self.scale * normal_deviance(&self.judges, a) + 2.0).collect();
            let pilots = (0..tuning::PILOT_COLUMNS).into_par_iter().map(|i| i * d / tuning::PILOT_COLUMNS);
            let gain = |a: usize| Ok(normal[a] - self.criterion(&fit(a)?, &self.judges.coordinate(a))?);
            let gains = pilots.map(gain).collect::<Result<Vec<f64>>>()?;
            let mean = gains.iter().sum::<f64>() / gains.len() as f64;
            let se = (dot(&gains, &gains) / gains.len() as f64 - mean * mean).max(0.0).sqrt()
                / (gains.len() as f64).sqrt();
            if normal.iter().sum::<f64>() - d as f64 * (mean + 2.0 * se) > to_beat {
                return Ok(None);
            }
        }
        (0..d).into_par_iter().map(fit).collect::<Result<_>>().map(Some)
    }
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

/// The mutual information of the true values, for each value: what the joint prior gains over the product of its
/// marginals, less the most that the noise's own correlation could account for.
fn dependence(points: &Points, joint: &Fitted) -> f64 {
    let d = points.dimensions();
    let judges = points.first((tuning::SCREENED_CELLS / d).max(tuning::SCREENED_ROWS));
    let weights = judges.weights.column(0);
    let total = |mixture: &Mixture, points: &Points| dot(&log_densities(mixture, points).column(0), &weights);
    let of_column = |a: usize| {
        let kernel = |[weight, mean, variance]: [f64; 3]| Kernel::scalar(weight, mean, variance);
        total(&Mixture::new(joint.prior.mixture.marginal(a).map(kernel).collect()), &judges.coordinate(a))
    };
    let gain =
        (total(&joint.prior.mixture, &judges) - (0..d).map(of_column).sum::<f64>()) / judges.total_weight();
    let of_noise = if judges.form.is_diagonal() { 0.0 } else { noise_information(&judges) };
    (gain - of_noise - joint.optimism / points.total_weight()) / d as f64
}

/// The mean mutual information of a row's noise, −½ ln det R.
fn noise_information(points: &Points) -> f64 {
    let of_row = |row: usize| {
        let entry = |a: usize, b: usize| points.noise_entry(row, a, b);
        let is_missing = |a: usize| points.values.get(row, a).is_nan();
        let correlation = |a: usize, b: usize| match is_missing(a) || is_missing(b) {
            true => f64::from(a == b),
            false => entry(a, b) / (entry(a, a) * entry(b, b)).sqrt(),
        };
        let factor = Matrix::from_fn(points.dimensions(), correlation).cholesky();
        factor.map_or(0.0, |factor| -points.weight(row) * factor.log_volume())
    };
    (0..points.len()).map(of_row).sum::<f64>() / points.total_weight()
}
