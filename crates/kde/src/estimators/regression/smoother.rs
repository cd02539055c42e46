//! The penalised least-squares fit of one term to working residuals.

use std::f64::consts::PI;

use super::design::Variable;
use super::shrinkage::{Coefficient, degrees_of_freedom, prior_variance};
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::numeric::linalg::eigen::Eigen;
use crate::numeric::linalg::{Matrix, dot, moved};

/// A direction that keeps less than this share of its norm beside the earlier ones adds nothing to them.
const COLLINEAR: f64 = 1e-10;

/// The normal equations over a variable's slots, whose matrix is tridiagonal.
pub struct NormalEquations {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    scores: Vec<f64>,
}

/// How a term may vary.
#[derive(Clone, Copy)]
pub struct Flexibility {
    /// In log-likelihood, for each part of the term.
    pub entry_cost: f64,
    /// The cosines in a curve.
    pub cosines: usize,
    /// The largest prior sd of a part, over the rows.
    pub largest_sd: f64,
}

#[derive(Clone)]
pub struct Smooth {
    /// At each slot.
    pub effects: Vec<Effect>,
    /// The entry costs of its parts.
    pub cost: f64,
    pub degrees_of_freedom: f64,
    /// The variance of the true effects of the rows that lack the number.
    pub gap_variance: f64,
}

impl Smooth {
    /// Adds a part, averaged over whether it is there at all. One that barely paid its cost then gives no row a sign.
    fn add(&mut self, effects: &[Effect], degrees_of_freedom: f64, log_odds: f64, cost: f64) {
        let inclusion = (1.0 + (-log_odds).exp()).recip();
        for (sum, &Effect { value, variance }) in self.effects.iter_mut().zip(effects) {
            let variance = inclusion * (variance + (1.0 - inclusion) * value * value);
            *sum = sum.plus(Effect { value: inclusion * value, variance });
        }
        self.degrees_of_freedom += inclusion * degrees_of_freedom;
        self.cost += cost;
    }
}

impl NormalEquations {
    /// `row` gives a row's weight and residual.
    pub fn of(variable: &Variable, row: impl Fn(usize) -> (f64, f64)) -> Self {
        let mut sums = vec![[0.0; 5]; variable.unknown + 2];
        for (index, &(slot, share)) in variable.places.iter().enumerate() {
            let ((weight, residual), share) = (row(index), f64::from(share));
            let (low, high) = (weight * (1.0 - share), weight * share);
            let terms = [low * (1.0 - share), low * share, high * share, low * residual, high * residual];
            sums[slot as usize].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        let column = |own: usize, from_below: Option<usize>| {
            let carried =
                |slot: usize| from_below.zip(slot.checked_sub(1)).map_or(0.0, |(at, slot)| sums[slot][at]);
            (0..sums.len()).map(|slot| sums[slot][own] + carried(slot)).collect()
        };
        Self { diagonal: column(0, Some(2)), beside: column(1, None), scores: column(3, Some(4)) }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let mut product: Vec<f64> = self.diagonal.iter().zip(x).map(|(entry, x)| entry * x).collect();
        for slot in 1..x.len() {
            product[slot] += self.beside[slot - 1] * x[slot - 1];
            product[slot - 1] += self.beside[slot - 1] * x[slot];
        }
        product
    }

    /// Makes the residuals those of a model that lacks the term with these effects.
    pub fn restore(&mut self, effects: &[Effect]) {
        let values: Vec<f64> = effects.iter().map(|effect| effect.value).collect();
        self.scores = moved(&self.scores, 1.0, &self.times(&values));
    }

    /// `None` if no part of the term pays its cost.
    pub fn solve(&self, variable: &Variable, flexibility: Flexibility) -> Result<Option<Smooth>> {
        let effects = vec![Effect::NONE; self.scores.len()];
        let mut smooth = Smooth { effects, cost: 0.0, degrees_of_freedom: 0.0, gap_variance: 0.0 };
        if variable.knots.is_empty() {
            self.add_levels(&mut smooth, flexibility);
        } else {
            for part in self.orthogonal_parts(variable, flexibility)? {
                self.add_part(&mut smooth, &part, flexibility);
            }
        }
        Ok((smooth.cost > 0.0).then_some(smooth))
    }

    /// One-way random effects. A level without rows keeps the prior.
    fn add_levels(&self, smooth: &mut Smooth, Flexibility { entry_cost, largest_sd, .. }: Flexibility) {
        let levels = self.scores.iter().zip(&self.diagonal);
        let coefficients: Vec<_> =
            levels.map(|(&score, &information)| Coefficient { score, information }).collect();
        let Some((prior, log_odds)) = prior_variance(&coefficients, entry_cost, largest_sd * largest_sd)
        else {
            return;
        };
        let effects: Vec<_> = coefficients.iter().map(|level| level.posterior(prior)).collect();
        smooth.add(&effects, degrees_of_freedom(&coefficients, prior), log_odds, entry_cost);
    }

    fn add_part(&self, smooth: &mut Smooth, directions: &[Vec<f64>], flexibility: Flexibility) {
        let Flexibility { entry_cost, largest_sd, .. } = flexibility;
        let coefficient =
            |x: &Vec<f64>| Coefficient { score: dot(x, &self.scores), information: dot(x, &self.times(x)) };
        let coefficients: Vec<_> = directions.iter().map(coefficient).collect();
        let weight: f64 = self.times(&vec![1.0; self.scores.len()]).iter().sum();
        let mean_square = coefficients.iter().map(|one| one.information).sum::<f64>() / weight;
        let Some((prior, log_odds)) =
            prior_variance(&coefficients, entry_cost, largest_sd * largest_sd / mean_square)
        else {
            return;
        };
        let mut effects = vec![Effect::NONE; self.scores.len()];
        for (direction, coefficient) in directions.iter().zip(&coefficients) {
            let Effect { value, variance } = coefficient.posterior(prior);
            for (effect, x) in effects.iter_mut().zip(direction) {
                *effect = effect.plus(Effect { value: x * value, variance: x * x * variance });
            }
        }
        smooth.add(&effects, degrees_of_freedom(&coefficients, prior), log_odds, entry_cost);
    }

    /// Being missing, the line and the curve: each as directions that are orthogonal,
    /// under the weights, to one another, to the earlier parts and to a constant.
    fn orthogonal_parts(&self, variable: &Variable, flexibility: Flexibility) -> Result<Vec<Vec<Vec<f64>>>> {
        let (knots, last) = (&variable.knots, variable.unknown - 1);
        let over_knots = |f: &dyn Fn(usize) -> f64| (0..=last).map(f).chain([0.0; 2]).collect::<Vec<f64>>();
        let single = [
            vec![1.0; last + 3],
            (0..last + 3).map(|slot| f64::from(slot > last)).collect(),
            over_knots(&|j| (knots[j] - knots[0]) / (knots[last] - knots[0])),
        ];
        let mut basis: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
        let residual = |x: Vec<f64>, basis: &[(Vec<f64>, Vec<f64>)]| {
            let norm = dot(&x, &self.times(&x));
            let x = basis.iter().fold(x, |x, (earlier, weighted)| {
                moved(&x, -dot(&x, weighted) / dot(earlier, weighted), earlier)
            });
            let weighted = self.times(&x);
            (dot(&x, &weighted) > COLLINEAR * norm).then_some((x, weighted))
        };
        for x in single {
            basis.extend(residual(x, &basis));
        }
        // Cosines whose sizes fall as 1/j² give the prior of a cubic smoothing spline; the parabola frees its ends.
        let wave = |frequency: usize| {
            over_knots(&|j| match (frequency as f64, j as f64 / last as f64) {
                (0.0, t) => t * t,
                (frequency, t) => (PI * frequency * t).cos() / (frequency * frequency),
            })
        };
        let waves: Vec<_> =
            (0..=flexibility.cosines).filter_map(|frequency| residual(wave(frequency), &basis)).collect();
        let mut parts: Vec<_> = basis.into_iter().skip(1).map(|(x, _)| vec![x]).collect();
        if !waves.is_empty() {
            let eigen =
                Eigen::of(&Matrix::from_fn(waves.len(), |a, b| dot(&waves[a.min(b)].0, &waves[a.max(b)].1)))?;
            let combine = |j: usize| {
                let terms = waves.iter().zip(eigen.vectors.row(j));
                terms.fold(vec![0.0; last + 3], |sum, (wave, &factor)| moved(&sum, factor, &wave.0))
            };
            let informed =
                (0..waves.len()).filter(|&j| eigen.values[j] > COLLINEAR * eigen.values[waves.len() - 1]);
            parts.push(informed.map(combine).collect());
        }
        Ok(parts)
    }
}
