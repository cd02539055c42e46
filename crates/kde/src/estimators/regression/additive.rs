//! One additive predictor η, improved a step of Fisher scoring at a time, by backfitting.

use std::sync::Arc;

use super::design::{Design, Variable};
use super::smoother::{Flexibility, NormalEquations, Smooth};
use crate::density::trend::predictor::{Effect, Input, Predictor, Term};
use crate::error::Result;
use crate::estimators::tuning::regression::{
    BACKFITTING_SWEEPS, GAP_PRIOR_ROWS, LARGEST_LEVERAGE, LARGEST_STRETCH_SD, LEAST_DISPERSION,
    LONGEST_LOG_STEP, cosines, covariate_cost, noise_cost,
};

/// One row's ∂ ln p/∂η, and its information about η.
#[derive(Clone, Copy)]
pub struct Working {
    pub score: f64,
    pub information: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// η is in the data's units.
    Shift { with_noise: bool },
    /// η is the logarithm or the logit of a centre.
    Link,
    /// η is the logarithm of a spread.
    Stretch,
}

#[derive(Clone)]
pub struct AdditiveModel {
    role: Role,
    constant: f64,
    /// For each variable of the design.
    smooths: Vec<Option<Smooth>>,
    /// η at each row.
    pub fitted: Vec<Effect>,
    /// η at each row, as it would be if one of the rows that it stands for were left out.
    pub left_out: Vec<Effect>,
}

impl AdditiveModel {
    pub fn new(design: &Design, role: Role, constant: f64) -> Self {
        let smooths = vec![None; design.variables.len()];
        let mut model = Self { role, constant, smooths, fitted: Vec::new(), left_out: Vec::new() };
        model.predict(design);
        model
    }

    /// The stretch s = se/(its middle knot); `None` if the standard error is no input.
    pub fn proportional_to_noise(design: &Design) -> Option<Self> {
        let index = design.variables.iter().position(|variable| variable.input == Input::LogSe)?;
        let (knots, mut model) = (&design.variables[index].knots, Self::new(design, Role::Stretch, 0.0));
        let line = knots.iter().map(|knot| Effect { value: knot - knots[knots.len() / 2], variance: 0.0 });
        model.smooths[index] = Some(Smooth {
            effects: line.chain([Effect::NONE; 2]).collect(),
            cost: noise_cost(design.rows()),
            degrees_of_freedom: 1.0,
            gap_variance: 0.0,
        });
        model.predict(design);
        Some(model)
    }

    pub fn has_terms(&self) -> bool {
        self.smooths.iter().any(Option::is_some)
    }

    /// The entry costs of its terms, in log-likelihood.
    pub fn cost(&self) -> f64 {
        self.smooths.iter().flatten().map(|smooth| smooth.cost).sum()
    }

    pub fn degrees_of_freedom(&self) -> f64 {
        self.smooths.iter().flatten().map(|smooth| smooth.degrees_of_freedom).sum()
    }

    /// Evaluates η at the rows of a design that has the same variables.
    pub fn predict(&mut self, design: &Design) {
        self.fitted = vec![Effect { value: self.constant, variance: 0.0 }; design.counts.len()];
        for (variable, smooth) in design.variables.iter().zip(&self.smooths) {
            let Some(smooth) = smooth else { continue };
            for (row, fitted) in self.fitted.iter_mut().enumerate() {
                *fitted = fitted.plus(variable.at(&smooth.effects, row));
            }
        }
        self.left_out.clone_from(&self.fitted);
    }

    /// One step, from the scores at the present η. A `length` under 1 shortens it.
    pub fn update(&mut self, design: &Design, working: &[Working], length: f64) -> Result<()> {
        self.update_weighted(design, &design.counts, working, length)
    }

    /// Likewise for a spread about `centre`, from scores at its left-out values. As in REML, a row counts for 1 less
    /// its leverage there, since the residuals of a small level are not independent.
    pub fn update_about(
        &mut self,
        centre: &Self,
        design: &Design,
        working: &[Working],
        length: f64,
    ) -> Result<()> {
        let count = |((count, fitted), left_out): ((&f64, &Effect), &Effect)| match left_out.variance > 0.0 {
            true => count * fitted.variance / left_out.variance,
            false => *count,
        };
        let counts: Vec<f64> =
            design.counts.iter().zip(&centre.fitted).zip(&centre.left_out).map(count).collect();
        self.update_weighted(design, &counts, working, length)
    }

    fn update_weighted(
        &mut self,
        design: &Design,
        counts: &[f64],
        working: &[Working],
        length: f64,
    ) -> Result<()> {
        // As in quasi-likelihood, the scores' own variance corrects the information.
        let dispersion = self.dispersion(design, working);
        let precision = |one: &Working| one.information * dispersion.min(1.0) / dispersion.max(1.0);
        let weights: Vec<f64> =
            working.iter().zip(counts).map(|(one, count)| count * precision(one)).collect();
        let residual = |one: &Working| {
            if one.information > 0.0 { one.score / one.information / dispersion.min(1.0) } else { 0.0 }
        };
        let mut residuals: Vec<f64> = working.iter().map(residual).collect();
        let is_logarithm = matches!(self.role, Role::Link | Role::Stretch);
        let (before, total) = (self.clone(), weights.iter().sum::<f64>());
        if !(total > 0.0 && total.is_finite()) {
            return Ok(());
        }
        for sweep in 0..BACKFITTING_SWEEPS {
            for (index, variable) in design.variables.iter().enumerate() {
                let is_due = sweep == 0
                    || (self.smooths[index].is_some() && self.smooths.iter().flatten().count() > 1);
                let Some(flexibility) = self.flexibility(design, variable).filter(|_| is_due) else {
                    continue;
                };
                let mean =
                    weights.iter().zip(&residuals).map(|(weight, residual)| weight * residual).sum::<f64>()
                        / total;
                let mut equations =
                    NormalEquations::of(variable, |row| (weights[row], residuals[row] - mean));
                let old = self.smooths[index].take();
                old.iter().for_each(|old| equations.restore(&old.effects));
                self.smooths[index] = equations.solve(variable, flexibility)?;
                if let Some(change) = difference(self.smooths[index].as_ref(), old.as_ref()) {
                    residuals
                        .iter_mut()
                        .enumerate()
                        .for_each(|(row, residual)| *residual -= variable.at(&change, row).value);
                }
            }
        }
        let mean =
            weights.iter().zip(&residuals).map(|(weight, residual)| weight * residual).sum::<f64>() / total;
        self.constant += mean;
        self.predict(design);
        let largest = self
            .fitted
            .iter()
            .zip(&before.fitted)
            .map(|(new, old)| (new.value - old.value).abs())
            .fold(0.0, f64::max);
        let length = if is_logarithm { length.min(LONGEST_LOG_STEP / largest) } else { length };
        if length < 1.0 {
            self.shorten(&before, length);
            self.predict(design);
        }
        for ((left_out, one), residual) in self.left_out.iter_mut().zip(working).zip(residuals) {
            // The cavity law of expectation propagation, which is exact for a normal likelihood.
            let leverage = (left_out.variance * precision(one)).min(LARGEST_LEVERAGE);
            let influence = leverage / (1.0 - leverage) * (residual - mean);
            let reach = if is_logarithm { LONGEST_LOG_STEP } else { f64::INFINITY };
            *left_out = Effect {
                value: left_out.value - influence.clamp(-reach, reach),
                variance: left_out.variance / (1.0 - leverage),
            };
        }
        self.allow_for_gaps(design, working);
        Ok(())
    }

    /// A row that lacks a number might have had any, so its effect varies as the others' do, unless the scores
    /// of enough such rows show that they are more alike.
    fn allow_for_gaps(&mut self, design: &Design, working: &[Working]) {
        for (variable, smooth) in design.variables.iter().zip(&mut self.smooths) {
            let Some(smooth) = smooth.as_mut().filter(|_| variable.has_gaps()) else { continue };
            let (gaps, present): (Vec<usize>, Vec<usize>) =
                (0..working.len()).partition(|&row| variable.is_gap(row));
            let usual = design.moments(present.into_iter(), |row| variable.at(&smooth.effects, row).value).1;
            let sum = |term: fn(&Working) -> f64| {
                gaps.iter().map(|&row| design.counts[row] * term(&working[row])).sum::<f64>()
            };
            // The moment estimate of overdispersion.
            let excess =
                sum(|one| one.score * one.score - one.information) / sum(|one| one.information.powi(2));
            let share = sum(|_| 1.0) / (sum(|_| 1.0) + GAP_PRIOR_ROWS);
            smooth.gap_variance = (usual + share * (excess.max(0.0) - usual)).min(usual);
            gaps.into_iter().for_each(|row| self.left_out[row].variance += smooth.gap_variance);
        }
    }

    /// Σ score² over its expectation. The most informative rows count less, so that a few cannot set it.
    fn dispersion(&self, design: &Design, working: &[Working]) -> f64 {
        let mut informations: Vec<f64> = working.iter().map(|one| one.information).collect();
        let rank = working.len().saturating_sub((working.len() / 100).max(10));
        let cap = *informations.select_nth_unstable_by(rank, f64::total_cmp).1;
        let (mut seen, mut expected) = (0.0, 0.0);
        for ((one, count), fitted) in working.iter().zip(&design.counts).zip(&self.fitted) {
            let weight = count * if one.information > cap { cap / one.information } else { 1.0 };
            seen += weight * one.score * one.score;
            expected +=
                weight * one.information * (1.0 - (fitted.variance * one.information).min(LARGEST_LEVERAGE));
        }
        if expected > 0.0 { (seen / expected).max(LEAST_DISPERSION) } else { 1.0 }
    }

    fn flexibility(&self, design: &Design, variable: &Variable) -> Option<Flexibility> {
        let (rows, is_noise) = (design.rows(), variable.input == Input::LogSe);
        (!is_noise || self.role != Role::Shift { with_noise: false }).then(|| Flexibility {
            entry_cost: if is_noise { noise_cost(rows) } else { covariate_cost(design.covariates()) },
            cosines: cosines(rows),
            largest_sd: if self.role == Role::Stretch { LARGEST_STRETCH_SD } else { f64::INFINITY },
        })
    }

    fn shorten(&mut self, before: &Self, length: f64) {
        self.constant = before.constant + length * (self.constant - before.constant);
        for (smooth, old) in self.smooths.iter_mut().zip(&before.smooths) {
            for (slot, effect) in smooth.iter_mut().flat_map(|smooth| smooth.effects.iter_mut().enumerate()) {
                let old = old.as_ref().map_or(0.0, |old| old.effects[slot].value);
                effect.value = old + length * (effect.value - old);
            }
        }
    }

    /// The fitted terms, each with its mean over the rows moved into the constant.
    pub fn predictor(&self, design: &Design) -> Predictor {
        let (mut constant, mut terms) = (self.constant, Vec::new());
        for (variable, smooth) in design.variables.iter().zip(&self.smooths) {
            let Some(Smooth { effects, gap_variance, .. }) = smooth else { continue };
            let (mean, variance) =
                design.moments(0..design.counts.len(), |row| variable.at(effects, row).value);
            let mut effects: Vec<Effect> =
                effects.iter().map(|effect| Effect { value: effect.value - mean, ..*effect }).collect();
            let mut unknown = effects.split_off(variable.unknown)[0];
            unknown.variance += gap_variance;
            if !variable.knots.is_empty() && !variable.has_gaps() {
                unknown = Effect { value: 0.0, variance };
            }
            constant += mean;
            terms.push(Arc::new(Term {
                input: variable.input,
                knots: variable.knots.clone(),
                effects,
                unknown,
                variance,
            }));
        }
        Predictor { constant: Effect { value: constant, variance: 0.0 }, terms }
    }
}

fn difference(new: Option<&Smooth>, old: Option<&Smooth>) -> Option<Vec<Effect>> {
    let value =
        |smooth: Option<&Smooth>, slot: usize| smooth.map_or(0.0, |smooth| smooth.effects[slot].value);
    let slots = 0..new.or(old)?.effects.len();
    Some(slots.map(|slot| Effect { value: value(new, slot) - value(old, slot), variance: 0.0 }).collect())
}
