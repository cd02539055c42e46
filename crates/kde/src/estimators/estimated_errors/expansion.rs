//! EM for a trend, with each row's true noise as the missing datum.

use crate::data::points::Points;
use crate::data::summary::cells::{self, Cell};
use crate::density::counts::likelihood::softmax;
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::noise_law::{LEVELS, NoiseLevels};
use crate::density::row_prior::RowPrior;
use crate::error::Result;
use crate::estimators::deconv::Fitted;
use crate::estimators::tuning::estimated_errors::{EXPANDED_CELLS, LEAST_GAIN, LEAST_SHARE, MOST_ROUNDS};
use crate::estimators::tuning::parameter_cost;
use crate::numeric::columns::Columns;
use crate::numeric::random::scramble;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// Cells with their stated noise, and the levels that their true noise may have.
pub struct Expansion {
    pub stated: Vec<Cell>,
    pub levels: NoiseLevels,
}

impl Expansion {
    /// EM from `start`, whose M-step is given the weights of each cell's levels. It ends if that finds no trend.
    pub fn iterate(&self, start: &RowPrior, m_step: impl Fn(&Columns) -> Result<Fitted>) -> Result<Fitted> {
        let least_gain = LEAST_GAIN * parameter_cost(cells::total(&self.stated));
        let ((mut shares, mut log_likelihood), mut round) = (self.e_step(start), 0);
        loop {
            let (fitted, before) = (m_step(&shares)?, log_likelihood);
            (shares, log_likelihood) = self.e_step(&fitted.prior);
            round += 1;
            if round == MOST_ROUNDS || fitted.prior.trend.is_none() || log_likelihood - before < least_gain {
                return Ok(fitted);
            }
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
