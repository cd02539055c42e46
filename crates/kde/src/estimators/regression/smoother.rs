//! The penalised least-squares fit of one term to working residuals.

use std::f64::consts::PI;

use super::design::Variable;
use super::levels;
use super::shrinkage::{Coefficient, spread};
use crate::density::trend::predictor::{Effect, Input};
use crate::error::Result;
use crate::numeric::linalg::eigen::Eigen;
use crate::numeric::linalg::{Matrix, dot, moved};
use crate::progress::Progress;

/// A direction that keeps less than this share of its norm beside the earlier ones adds nothing to them.
const COLLINEAR: f64 = 1e-10;

/// The normal equations over a variable's slots, whose matrix is tridiagonal.
pub struct NormalEquations {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    scores: Vec<f64>,
}

/// The prior of each part of a term: its levels, its gaps, its line or its curve.
#[derive(Clone, Copy)]
pub struct PartPrior<'a> {
    /// ln of the odds against its being there.
    pub entry_cost: f64,
    /// A part that is less likely than this is left out.
    pub least_inclusion: f64,
    /// The prior median of its sd over the rows, and the bound on that.
    pub sd: [f64; 2],
    /// The waves in a curve.
    pub waves: usize,
    /// If given, levels may have a learned prior, whose fit this can cancel.
    pub learning: Option<&'a Progress>,
}

impl PartPrior<'_> {
    /// The prior chance that one of so many levels is odd. The odds that any is are those that the label matters at all.
    pub fn odd_share(&self, levels: usize) -> f64 {
        (-self.entry_cost).exp() / (levels as f64).max(20.0)
    }

    /// The posterior chance that the part is there.
    pub fn inclusion(&self, log_bayes_factor: f64) -> f64 {
        (1.0 + (self.entry_cost - log_bayes_factor).exp()).recip()
    }
}

#[derive(Clone, Default)]
pub struct Smooth {
    /// At each slot.
    pub effects: Vec<Effect>,
    /// The posterior chance of its likeliest part.
    pub inclusion: f64,
    /// The sum of its parts' log Bayes factors.
    pub evidence: f64,
    /// The entry costs of its parts, by their chances.
    pub cost: f64,
    pub degrees_of_freedom: f64,
    /// At each slot, unless it is empty: the variance of the true effects of its rows. Those that lack a number have some,
    /// and so may those of a level.
    pub scatter: Vec<f64>,
    /// Whether the rows of some level show that, and do not merely allow it.
    pub shows_scatter: bool,
    /// For each level, if they have a learned prior: the chance that its effect is odd.
    pub odd_chances: Vec<f64>,
}

impl Smooth {
    pub fn scatter_of(&self, slot: usize) -> f64 {
        self.scatter.get(slot).copied().unwrap_or_default()
    }

    /// Adds a part, unless it is unlikely. `is_averaged` over whether it is there at all, it is shrunk by that chance.
    fn add(
        &mut self,
        effects: &[Effect],
        degrees_of_freedom: f64,
        log_bayes_factor: f64,
        prior: PartPrior,
        is_averaged: bool,
    ) {
        let inclusion = prior.inclusion(log_bayes_factor);
        if inclusion >= prior.least_inclusion {
            let share = if is_averaged { inclusion } else { 1.0 };
            for (sum, &Effect { value, variance }) in self.effects.iter_mut().zip(effects) {
                let variance = share * (variance + (1.0 - share) * value * value);
                *sum = sum.plus(Effect { value: share * value, variance });
            }
            self.inclusion = self.inclusion.max(inclusion);
            self.degrees_of_freedom += share * degrees_of_freedom;
            self.evidence += log_bayes_factor;
            self.cost += inclusion * prior.entry_cost;
        }
    }
}

/// Directions that are orthogonal under the weights, each with its product with the equations' matrix.
type Basis = Vec<(Vec<f64>, Vec<f64>)>;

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

    /// `None` if no part of the term is likely enough.
    pub fn solve(&self, variable: &Variable, prior: PartPrior) -> Result<Option<Smooth>> {
        let effects = vec![Effect::NONE; self.scores.len()];
        let mut smooth = Smooth { effects, ..Smooth::default() };
        if variable.knots.is_empty() {
            self.add_levels(&mut smooth, prior)?;
        } else {
            for part in self.orthogonal_parts(variable, prior.waves)? {
                self.add_part(&mut smooth, &part, prior);
            }
        }
        Ok((smooth.inclusion > 0.0).then_some(smooth))
    }

    /// One-way random effects. A level without rows keeps the prior.
    fn add_levels(&self, smooth: &mut Smooth, prior: PartPrior) -> Result<()> {
        let levels = self.scores.iter().zip(&self.diagonal);
        let levels: Vec<_> =
            levels.map(|(&score, &information)| Coefficient { score, information }).collect();
        let Some(normal) = spread(&levels, prior.sd[0], prior.sd[1]) else { return Ok(()) };
        let (effects, log_bayes_factor) = match prior.learning {
            Some(progress) => {
                let learned = levels::under_learned_prior(&levels, normal, prior, progress)?;
                smooth.odd_chances = learned.odd_chances;
                (learned.effects, learned.log_bayes_factor)
            }
            None => (
                levels.iter().map(|level| level.posterior(normal.variance)).collect(),
                normal.log_bayes_factor,
            ),
        };
        let leverages =
            effects.iter().zip(&self.diagonal).map(|(effect, information)| effect.variance * information);
        // A learned prior already allows for there being no effects.
        let is_averaged = prior.learning.is_none();
        smooth.add(&effects, leverages.sum(), log_bayes_factor, prior, is_averaged);
        // Between two modes a variance can pass the estimate's own, and then no normal law is the level less a row.
        for (effect, information) in smooth.effects.iter_mut().zip(&self.diagonal) {
            effect.variance = effect.variance.min(information.recip());
        }
        Ok(())
    }

    fn coefficient(&self, direction: &[f64]) -> Coefficient {
        Coefficient {
            score: dot(direction, &self.scores),
            information: dot(direction, &self.times(direction)),
        }
    }

    fn add_part(&self, smooth: &mut Smooth, directions: &[Vec<f64>], prior: PartPrior) {
        let coefficients: Vec<_> = directions.iter().map(|direction| self.coefficient(direction)).collect();
        let weight: f64 = self.times(&vec![1.0; self.scores.len()]).iter().sum();
        let size = (coefficients.iter().map(|one| one.information).sum::<f64>() / weight).sqrt();
        let Some(found) = spread(&coefficients, prior.sd[0] / size, prior.sd[1] / size) else { return };
        let (mut effects, mut degrees_of_freedom) = (vec![Effect::NONE; self.scores.len()], 0.0);
        for (direction, coefficient) in directions.iter().zip(&coefficients) {
            let Effect { value, variance } = coefficient.posterior(found.variance);
            for (effect, x) in effects.iter_mut().zip(direction) {
                *effect = effect.plus(Effect { value: x * value, variance: x * x * variance });
            }
            degrees_of_freedom += variance * coefficient.information;
        }
        smooth.add(&effects, degrees_of_freedom, found.log_bayes_factor, prior, true);
    }

    /// What is left of a direction beside a basis, if anything.
    fn beside(&self, x: Vec<f64>, basis: &Basis) -> Option<(Vec<f64>, Vec<f64>)> {
        let norm = dot(&x, &self.times(&x));
        let x = basis.iter().fold(x, |x, (earlier, weighted)| {
            moved(&x, -dot(&x, weighted) / dot(earlier, weighted), earlier)
        });
        let weighted = self.times(&x);
        (dot(&x, &weighted) > COLLINEAR * norm).then_some((x, weighted))
    }

    /// The average of the lines on each of a number's scales, by their likelihoods. Its mean square is about 1.
    fn line(&self, variable: &Variable, basis: &Basis) -> Vec<f64> {
        let weight = dot(&basis[0].0, &basis[0].1);
        let standardised = |scale: &Vec<f64>| {
            let along = scale.iter().map(|x| (x - scale[0]) / (scale[scale.len() - 1] - scale[0]));
            let (x, weighted) = self.beside(along.chain([0.0; 2]).collect(), basis)?;
            let information = dot(&x, &weighted);
            let gain = dot(&x, &self.scores).powi(2) / information / 2.0;
            Some((gain, (weight / information).sqrt(), x))
        };
        let lines: Vec<_> = variable.scales.iter().filter_map(standardised).collect();
        let best = lines.iter().map(|line| line.0).fold(0.0, f64::max);
        let total: f64 = lines.iter().map(|line| (line.0 - best).exp()).sum();
        let add = |sum: Vec<f64>, (gain, size, x): &(f64, f64, Vec<f64>)| {
            moved(&sum, (gain - best).exp() / total * size, x)
        };
        lines.iter().fold(vec![0.0; self.scores.len()], add)
    }

    /// Being missing, the line and the curve: each as directions that are orthogonal,
    /// under the weights, to one another, to the earlier parts and to a constant.
    fn orthogonal_parts(&self, variable: &Variable, waves: usize) -> Result<Vec<Vec<Vec<f64>>>> {
        let (last, mut basis) = (variable.unknown - 1, Basis::new());
        for x in [vec![1.0; last + 3], (0..last + 3).map(|slot| f64::from(slot > last)).collect()] {
            basis.extend(self.beside(x, &basis));
        }
        let line = self.line(variable, &basis);
        basis.extend(self.beside(line.clone(), &basis));
        // A curve is smooth along the knots, which lie by rank. ln se has a scale of its own, which counts as much.
        let knots = &variable.knots;
        let place = |j: usize| match (variable.input, j as f64 / last as f64) {
            (Input::LogSe, rank) => rank.midpoint((knots[j] - knots[0]) / (knots[last] - knots[0])),
            (_, rank) => rank,
        };
        // Cosines whose sizes fall as 1/j² give the prior of a cubic smoothing spline; the parabola frees its ends.
        let wave = |frequency: usize| {
            let at = |j: usize| match frequency as f64 {
                // The noisiest rows say least, so nothing would hold back a parabola in ln se itself.
                0.0 if variable.input == Input::LogSe => place(j).powi(2),
                0.0 => 4.0 * (line[j] / (line[last] - line[0])).powi(2),
                frequency => (PI * frequency * place(j)).cos() / (frequency * frequency),
            };
            (0..=last).map(at).chain([0.0; 2]).collect()
        };
        let waves: Vec<_> = (0..waves).filter_map(|frequency| self.beside(wave(frequency), &basis)).collect();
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
