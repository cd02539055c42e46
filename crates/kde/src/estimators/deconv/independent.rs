//! A product of 1-D priors. Where columns say nothing about one another it is right, and no small mixture is near it.

use rayon::prelude::*;
use statrs::consts::LN_SQRT_2PI;

use super::Fitted;
use crate::data::cells;
use crate::data::points::{NoiseForm, Points};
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
    // Under correlated noise, a row costs several times as much to judge.
    let judged = tuning::JUDGED_CELLS / if points.form.is_diagonal() { d } else { d * d.div_ceil(8) };
    let judges = points.first(judged.max(tuning::JUDGES / 4));
    let contest =
        Contest { scale: points.total_weight() / judges.total_weight(), judges, fit_column, progress };
    let to_beat = contest.criterion(joint, &contest.judges)?;
    let mut products = contest.products(observations, to_beat)?;
    let hopeless = to_beat + tuning::IGNORED_DEPENDENCE * points.total_weight() * d as f64;
    if !points.form.is_diagonal()
        && let Some((_, columns)) = products.iter().find(|product| product.0 < hopeless)
    {
        // A column's shape near 0 shows better once the other columns have removed what they can of its noise.
        let decorrelated = observations.with_points(contest.decorrelated(columns)?);
        products.extend(contest.products(&decorrelated, to_beat)?);
    }
    products.retain(|product| product.0 < to_beat);
    let best = products.into_iter().min_by(|x, y| x.0.total_cmp(&y.0));
    Ok(best.map(|(_, mut columns)| {
        for (a, column) in columns.iter_mut().enumerate() {
            column.prior.mixture.typical_noise = Some(vec![observations.typical_noise[a]]);
            column.prior.mixture.informative_noise = Some(vec![observations.informative_noise[a]]);
        }
        columns
    }))
}

struct Contest<'a> {
    judges: Points,
    /// The rows that each judge stands for.
    scale: f64,
    fit_column: ColumnFitter<'a>,
    progress: &'a Progress,
}

impl Contest<'_> {
    /// The products that could be fitted to these observations, each with its criterion.
    ///
    /// In a near tie, one prior for all columns beats the joint prior, which has the most ways to fit what is chance.
    /// That in turn beats a prior for each column, since it allows for a weak dependence.
    fn products(&self, observations: &Observations, to_beat: f64) -> Result<Vec<(f64, Vec<Fitted>)>> {
        let margin = tuning::PRODUCT_MARGIN;
        let fits = [
            (self.with_one_prior(observations)?, -margin),
            (self.with_own_priors(observations, to_beat - margin)?, margin),
        ];
        let judged = |(columns, margin): (Option<Vec<Fitted>>, f64)| {
            columns.map(|columns| Ok((self.product_criterion(&columns)? + margin, columns)))
        };
        fits.into_iter().filter_map(judged).collect()
    }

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
        let gains = self.propagated(columns, |_, state| state.map_or(0.0, Propagation::log_dependence))?;
        Ok(apart - self.scale * dot(&gains, &self.judges.weights.column(0)))
    }

    /// Something of each judge's posterior under a product.
    fn propagated<T: Send>(
        &self,
        columns: &[Fitted],
        of: impl Fn(usize, Option<&Propagation>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let priors: Vec<_> = columns.iter().map(|column| normals(&column.prior.mixture)).collect();
        let ceilings = vec![f64::MAX; priors.len()];
        let of_row = |row: usize| {
            self.progress
                .check()
                .map(|()| of(row, Propagation::of(&priors, &ceilings, &self.judges, row).as_ref()))
        };
        (0..self.judges.len()).into_par_iter().map(of_row).collect()
    }

    /// The judges, with each cell measured as its cavity does.
    fn decorrelated(&self, columns: &[Fitted]) -> Result<Points> {
        let (judges, d) = (&self.judges, columns.len());
        let measured = self.propagated(columns, |row, state| {
            let (mut values, mut noise) =
                (judges.values.row(row), Vec::from_iter((0..d).map(|a| judges.noise_entry(row, a, a))));
            if let Some(state) = state {
                state
                    .columns
                    .iter()
                    .enumerate()
                    .for_each(|(i, &a)| (values[a], noise[a]) = state.measurement(i));
            }
            (values, noise)
        })?;
        let mut points = Points::new(d, NoiseForm::Diagonal);
        measured
            .iter()
            .enumerate()
            .for_each(|(row, (values, noise))| points.push(values, noise, judges.weight(row)));
        Ok(points)
    }

    /// One prior for all columns, in units of their noise; `None` if each has rows enough to do without the others.
    fn with_one_prior(&self, observations: &Observations) -> Result<Option<Vec<Fitted>>> {
        let (sds, [fewest, most]) = (&observations.typical_noise, tuning::VALUES_FOR_OWN_PRIOR);
        let (rows, d) = (observations.weight, sds.len() as f64);
        if rows * d <= fewest as f64 || observations.points.len() > most {
            return Ok(None);
        }
        // Units of the noise suit effects about 0, but would pull apart columns that share another centre.
        let stacked = observations.stacked();
        if cells::quantile(&stacked.cells, 0.5, |cell| cell.value).abs() > 1.0 {
            return Ok(None);
        }
        let common = (self.fit_column)(&stacked)?;
        let of_column = |&sd: &f64| {
            let scaled = |kernel: &Kernel| Kernel {
                mean: vec![sd * kernel.mean[0]],
                covariance: kernel.covariance.scaled(sd * sd),
                ..kernel.clone()
            };
            let prior = Mixture::new(common.prior.mixture.kernels.iter().map(scaled).collect()).into();
            Fitted { prior, optimism: common.optimism / d, ..common }
        };
        Ok(Some(sds.iter().map(of_column).collect()))
    }

    /// `None` if a column has too few values, or the first few show that there is no hope.
    fn with_own_priors(&self, observations: &Observations, to_beat: f64) -> Result<Option<Vec<Fitted>>> {
        let (points, d) = (&observations.points, self.judges.dimensions());
        if !(0..d).all(|a| points.observed(a).nth(tuning::VALUES_FOR_OWN_PRIOR[0]).is_some()) {
            return Ok(None);
        }
        let fit = |a: usize| (self.fit_column)(&observations.marginal(a, tuning::PRODUCT_CELLS / d));
        if d > 2 * tuning::PILOT_COLUMNS && self.judges.form.is_diagonal() {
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
