//! The penalised least-squares fit of one term to working residuals.

use std::f64::consts::PI;

use super::design::Variable;
use super::shrinkage::{Coefficient, prior_variance};
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::numeric::linalg::{Eigen, Matrix, dot, moved};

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
    /// Whether exp(x) is a part of its own, as for a prior mean that is proportional to the se.
    pub has_exponential: bool,
}

#[derive(Clone)]
pub struct Smooth {
    /// At each slot.
    pub effects: Vec<Effect>,
    /// The entry costs of its parts.
    pub cost: f64,
    pub degrees_of_freedom: f64,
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
        let mut smooth =
            Smooth { effects: vec![Effect::NONE; self.scores.len()], cost: 0.0, degrees_of_freedom: 0.0 };
        if variable.knots.is_empty() {
            self.add_levels(&mut smooth, flexibility.entry_cost);
        } else {
            for part in self.orthogonal_parts(variable, flexibility)? {
                self.add_part(&mut smooth, &part, flexibility.entry_cost);
            }
        }
        Ok((smooth.cost > 0.0).then_some(smooth))
    }

    /// One-way random effects. A level without rows keeps the prior.
    fn add_levels(&self, smooth: &mut Smooth, entry_cost: f64) {
        let levels = self.scores.iter().zip(&self.diagonal);
        let coefficients: Vec<_> =
            levels.map(|(&score, &information)| Coefficient { score, information }).collect();
        let Some(prior) = prior_variance(&coefficients, entry_cost) else { return };
        for (effect, level) in smooth.effects.iter_mut().zip(&coefficients) {
            *effect = Effect { value: level.score * level.variance(prior), variance: level.variance(prior) };
            smooth.degrees_of_freedom += level.information * effect.variance;
        }
        smooth.cost += entry_cost;
    }

    fn add_part(&self, smooth: &mut Smooth, directions: &[Vec<f64>], entry_cost: f64) {
        let coefficient =
            |x: &Vec<f64>| Coefficient { score: dot(x, &self.scores), information: dot(x, &self.times(x)) };
        let coefficients: Vec<_> = directions.iter().map(coefficient).collect();
        let Some(prior) = prior_variance(&coefficients, entry_cost) else { return };
        for (direction, coefficient) in directions.iter().zip(&coefficients) {
            let variance = coefficient.variance(prior);
            for (effect, x) in smooth.effects.iter_mut().zip(direction) {
                *effect = effect
                    .plus(Effect { value: x * coefficient.score * variance, variance: x * x * variance });
            }
            smooth.degrees_of_freedom += coefficient.information * variance;
        }
        smooth.cost += entry_cost;
    }

    /// Being missing, the line, the exponential and the curve: each as directions that are orthogonal,
    /// under the weights, to one another, to the earlier parts and to a constant.
    fn orthogonal_parts(&self, variable: &Variable, flexibility: Flexibility) -> Result<Vec<Vec<Vec<f64>>>> {
        let (knots, last) = (&variable.knots, variable.unknown - 1);
        let over_knots = |f: &dyn Fn(usize) -> f64| (0..=last).map(f).chain([0.0; 2]).collect::<Vec<f64>>();
        let mut single = vec![
            vec![1.0; last + 3],
            (0..last + 3).map(|slot| f64::from(slot > last)).collect(),
            over_knots(&|j| (knots[j] - knots[0]) / (knots[last] - knots[0])),
        ];
        single.extend(flexibility.has_exponential.then(|| over_knots(&|j| (knots[j] - knots[last]).exp())));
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
