//! EM for the prior, with each row's true noise as the missing datum.

use rayon::prelude::*;

use crate::data::points::Points;
use crate::data::summary::cells::{self, Cell};
use crate::density::counts::likelihood::softmax;
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::noise_law::{LEVELS, NoiseLevels};
use crate::density::row_prior::RowPrior;
use crate::error::Result;
use crate::estimators::deconv::Fitted;
use crate::estimators::tuning::estimated_errors::{
    EXPANDED_CELLS, KERNEL_PARAMETERS, LEAST_GAIN, LEAST_SHARE, LIGHT_KERNEL_ROWS, MOST_ROUNDS, SETTLING,
    STARTING_SCALES, WEIGHT_STEPS,
};
use crate::estimators::tuning::parameter_cost;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::dot;
use crate::numeric::random::scramble;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};
use crate::settings::Settings;

/// Cells with their stated noise, and the levels that their true noise may have.
pub struct Expansion {
    pub stated: Vec<Cell>,
    pub levels: NoiseLevels,
}

impl Expansion {
    /// EM, whose M-step is given the weights of each cell's levels.
    ///
    /// Under a poor prior those weights tie the values to the noise, so a noise trend waits until EM has nearly settled.
    pub fn iterate(
        &self,
        law_converged: bool,
        settings: &Settings,
        m_step: impl Fn(&Columns, &Settings) -> Result<Fitted>,
    ) -> Result<Fitted> {
        let least_gain = LEAST_GAIN * parameter_cost(cells::total(&self.stated));
        let (mut shares, mut log_likelihood) = self.e_step(&self.starting_prior());
        let (mut round, mut is_settled) = (0, false);
        loop {
            round += 1;
            let settings = Settings { noise_trend: settings.noise_trend && is_settled, ..settings.clone() };
            let (fitted, before) = (m_step(&shares, &settings)?, log_likelihood);
            // A settled fit that has found no trend needs no more rounds.
            let is_last = round == MOST_ROUNDS[1] || (is_settled && fitted.prior.trend.is_none());
            if !is_last {
                (shares, log_likelihood) = self.e_step(&self.pruned(&fitted.prior));
            }
            let gain = log_likelihood - before;
            if is_settled && gain < least_gain {
                return Ok(Fitted { converged: fitted.converged && law_converged, ..fitted });
            }
            is_settled |= gain < SETTLING * least_gain || round == MOST_ROUNDS[0];
        }
    }

    /// Each row at one level. Its random number is the same in every round, so that EM settles.
    pub fn drawn(&self, shares: &Columns) -> Points {
        let mut points = self.levels.points[0].clone();
        for row in 0..points.len() {
            let mut left = scramble(row as u64) as f64 / u64::MAX as f64;
            let is_drawn = |&j: &usize| {
                left -= shares.get(row, j);
                left <= 0.0
            };
            let level = (0..LEVELS).find(is_drawn).unwrap_or(LEVELS / 2);
            points.noise.set(row, 0, self.levels.points[level].noise.get(row, 0));
        }
        points
    }

    /// With its weights fitted to the true likelihood, as in ECME, and without the light kernels that do not pay their
    /// cost in it. Plain EM hardly ever gives up a kernel on rows that a large true noise would explain as well.
    fn pruned(&self, prior: &RowPrior) -> RowPrior {
        let (rows, count) = (cells::total(&self.stated), prior.mixture.kernels.len());
        let (mut weights, likelihoods) = self.best_weights(prior);
        let light = (LIGHT_KERNEL_ROWS * parameter_cost(rows) / rows).min(0.5 / count as f64);
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&x, &y| weights[y].total_cmp(&weights[x]));
        // The heaviest first, each beside those that are already kept.
        let mut densities = vec![f64::MIN_POSITIVE; self.stated.len()];
        for k in order {
            let (weight, own) = (weights[k], || likelihoods.iter().skip(k).step_by(count));
            let gains = own()
                .zip(&densities)
                .zip(&self.stated)
                .map(|((own, density), cell)| cell.count * (weight * own / density).ln_1p());
            if weight >= light
                || gains.sum::<f64>() - rows * weight > KERNEL_PARAMETERS * parameter_cost(rows)
            {
                densities.iter_mut().zip(own()).for_each(|(density, own)| *density += weight * own);
            } else {
                weights[k] = 0.0;
            }
        }
        reweighted(prior, &weights)
    }

    /// The weights of the prior's kernels after some steps of EM, and each cell's relative likelihood under each kernel.
    fn best_weights(&self, prior: &RowPrior) -> (Vec<f64>, Vec<f64>) {
        let log_densities = |kernel: &Kernel| {
            let prior = &with_kernels(prior, vec![kernel.clone()]);
            Level::best().run_as::<1, _>(Weighing { prior, levels: &self.levels }).1
        };
        let logs: Vec<Columns> = prior.mixture.kernels.par_iter().map(log_densities).collect();
        let of_cell = |i: usize| {
            let highest = logs.iter().map(|column| column.get(i, 0)).fold(f64::MIN, f64::max);
            logs.iter().map(move |column| (column.get(i, 0) - highest).exp())
        };
        let likelihoods: Vec<f64> = (0..self.stated.len()).flat_map(of_cell).collect();
        let (rows, mut weights) = (
            cells::total(&self.stated),
            Vec::from_iter(prior.mixture.kernels.iter().map(|kernel| kernel.weight)),
        );
        for _ in 0..WEIGHT_STEPS {
            let mut gradient = vec![0.0; weights.len()];
            for (cell, own) in self.stated.iter().zip(likelihoods.chunks(weights.len())) {
                let scale = cell.count / rows / dot(own, &weights);
                gradient.iter_mut().zip(own).for_each(|(sum, own)| *sum += scale * own);
            }
            weights
                .iter_mut()
                .zip(gradient)
                .for_each(|(weight, slope)| *weight = (*weight * slope).max(1e-30));
        }
        (weights, likelihoods)
    }

    /// The posterior weights of each cell's levels, and the log-likelihood.
    fn e_step(&self, prior: &RowPrior) -> (Columns, f64) {
        let (shares, log_densities) = Level::best().run_as::<1, _>(Weighing { prior, levels: &self.levels });
        (shares, self.stated.iter().enumerate().map(|(i, cell)| cell.count * log_densities.get(i, 0)).sum())
    }

    pub fn cells(&self, shares: &Columns) -> Vec<Cell> {
        let mut expanded = Vec::with_capacity(self.stated.len() * LEVELS);
        for (i, cell) in self.stated.iter().enumerate() {
            let kept = || (0..LEVELS).filter(|&j| shares.get(i, j) >= LEAST_SHARE);
            let rows = cell.count / kept().map(|j| shares.get(i, j)).sum::<f64>();
            let noise = |j: usize| self.levels.points[j].noise.get(i, 0);
            expanded.extend(kept().map(|j| Cell {
                count: rows * shares.get(i, j),
                noise: noise(j),
                ..*cell
            }));
        }
        EXPANDED_CELLS.apply_levelled(&expanded)
    }

    /// A point and normal laws about the median, weighted by the true likelihood. EM is slow to give up a
    /// signal that it once saw, and would see one in the tails of Student's t if it started from a flat prior.
    fn starting_prior(&self) -> RowPrior {
        let centre = cells::quantile(&self.stated, 0.5, |cell| cell.value);
        let least = cells::quantile(&self.stated, 0.5, |cell| cell.noise);
        let most = self.stated.iter().map(|cell| (cell.value - centre).powi(2)).fold(least, f64::max);
        let factor = (most / least).powf(1.0 / (STARTING_SCALES - 1) as f64).max(4.0);
        let variances =
            (0..STARTING_SCALES).map(|k| least * factor.powi(k as i32)).filter(|&v| v <= 4.0 * most);
        let slabs = variances.map(|variance| Kernel::scalar(1e-3, centre, variance));
        let prior =
            Mixture::new([Kernel::scalar(1.0, centre, 0.0)].into_iter().chain(slabs).collect()).into();
        reweighted(&prior, &self.best_weights(&prior).0)
    }
}

/// Without the kernels whose weight is 0.
fn reweighted(prior: &RowPrior, weights: &[f64]) -> RowPrior {
    let kept = prior.mixture.kernels.iter().zip(weights).filter(|pair| *pair.1 > 0.0);
    let kernels = kept.map(|(kernel, &weight)| Kernel { weight, ..kernel.clone() }).collect();
    with_kernels(prior, kernels)
}

fn with_kernels(prior: &RowPrior, kernels: Vec<Kernel>) -> RowPrior {
    RowPrior { mixture: Mixture::new(kernels).normalised(), trend: prior.trend.clone() }
}

struct Weighing<'a> {
    prior: &'a RowPrior,
    levels: &'a NoiseLevels,
}

impl Vectorised for Weighing<'_> {
    /// Each level's posterior weight, and ln p.
    type Output = (Columns, Columns);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let (NoiseLevels { points, log_weights }, rows) = (self.levels, self.levels.log_weights.rows());
        let (mut shares, mut log_densities) = (Columns::zeros(LEVELS, rows), Columns::zeros(1, rows));
        let mut responsibilities =
            Responsibilities::<S, 1>::new(simd, &self.prior.mixture).placed_by(self.prior.trend.as_ref());
        let mut terms = Lanes::zeros(simd, LEVELS);
        for row in (0..rows).step_by(Lanes::<S>::COUNT) {
            for (j, points) in points.iter().enumerate() {
                responsibilities.load(points, row);
                terms[j] = responsibilities.log_density() + log_weights.load(simd, row, j);
            }
            log_densities.store(row, 0, softmax(&mut terms));
            for (j, &share) in terms.iter().enumerate() {
                shares.store(row, j, share);
            }
        }
        (shares, log_densities)
    }
}
