//! One additive predictor η, improved a step of Fisher scoring at a time, by backfitting.

use std::sync::Arc;

use super::design::{Design, Variable};
use super::smoother::{NormalEquations, PartPrior, Smooth};
use crate::density::trend::predictor::{Effect, Input, Predictor, Term};
use crate::error::Result;
use crate::estimators::tuning::regression::{
    BACKFITTING_SWEEPS, FEWEST_TREND_ROWS, GAP_PRIOR_ROWS, LEAST_DISPERSION, LEAST_INCLUSION,
    LONGEST_LOG_STEP, NOISE_COST, ODDS_SD, STRETCH_SD, covariate_cost, shift_sd, waves,
};
use crate::numeric::random::evenly;
use crate::progress::Progress;

/// One row's log-likelihood in η, as a parabola.
#[derive(Clone, Copy, Default)]
pub struct Working {
    /// From the present η to the parabola's peak.
    pub residual: f64,
    pub information: f64,
    /// The squared score over its information, whose mean is 1 if the model holds.
    pub dispersion: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// η is a centre in the data's units.
    Shift { with_noise: bool },
    /// η is the logarithm or the logit of a centre.
    Link,
    /// η is the logarithm of a spread.
    Stretch,
    /// η is the logit of the chance of being 0.
    Odds,
}

#[derive(Clone)]
pub struct AdditiveModel {
    role: Role,
    pub constant: f64,
    /// The factor by which the last step widened its variances, which a row's influence does not share.
    overdispersion: f64,
    /// For each variable of the design.
    pub smooths: Vec<Option<Smooth>>,
}

impl AdditiveModel {
    pub fn new(design: &Design, role: Role, constant: f64) -> Self {
        Self { role, constant, overdispersion: 1.0, smooths: vec![None; design.variables.len()] }
    }

    pub fn has_terms(&self) -> bool {
        self.smooths.iter().any(Option::is_some)
    }

    /// η at a row, and the variance that the row's gaps leave unexplained.
    #[inline]
    pub fn at(&self, design: &Design, row: usize) -> (Effect, f64) {
        let (mut sum, mut unexplained) = (Effect { value: self.constant, variance: 0.0 }, 0.0);
        for (variable, smooth) in design.variables.iter().zip(&self.smooths) {
            if let Some(smooth) = smooth {
                sum = sum.plus(variable.at(&smooth.effects, row));
                unexplained += if variable.is_gap(row) { smooth.gap_variance } else { 0.0 };
            }
        }
        (Effect { variance: sum.variance / self.overdispersion, ..sum }, unexplained)
    }

    /// One step, which a `length` under 1 shortens. With `learning`, labels may have learned priors.
    pub fn update(
        &mut self,
        design: &Design,
        mut working: Vec<Working>,
        length: f64,
        learning: Option<&Progress>,
    ) -> Result<()> {
        // As in quasi-likelihood, the scores' own variance corrects the information.
        let (rows, mut dispersion) = (design.rows(), dispersion(design, &working));
        if matches!(self.role, Role::Shift { .. } | Role::Link) {
            // These rows were not left out, and their information is nearly exact, so only a clear excess counts.
            let fitted: f64 = self.smooths.iter().flatten().map(|smooth| smooth.degrees_of_freedom).sum();
            let freedom = (rows - fitted).max(rows / 10.0);
            dispersion = (dispersion * rows / freedom - (8.0 / freedom).sqrt()).max(1.0);
        }
        for one in &mut working {
            one.information *= dispersion.min(1.0) / dispersion.max(1.0);
            one.residual /= dispersion.min(1.0);
        }
        let weight = |row: usize| design.counts[row] * working[row].information;
        let (before, total) = (self.clone(), (0..design.len()).map(weight).sum::<f64>());
        if !(total > 0.0 && total.is_finite()) {
            return Ok(());
        }
        let mut moves = vec![0.0; design.len()];
        let mean_residual = |moves: &[f64]| {
            (0..design.len()).map(|row| weight(row) * (working[row].residual - moves[row])).sum::<f64>()
                / total
        };
        let mut mean = mean_residual(&moves);
        for sweep in 0..BACKFITTING_SWEEPS {
            for (index, variable) in design.variables.iter().enumerate() {
                let is_due = sweep == 0
                    || (self.smooths[index].is_some() && self.smooths.iter().flatten().count() > 1);
                let prior = self.part_prior(design, variable, rows, (rows / total).sqrt());
                let Some(prior) = prior.filter(|_| is_due) else { continue };
                let mut equations = NormalEquations::of(variable, |row| {
                    (weight(row), working[row].residual - moves[row] - mean)
                });
                let old = self.smooths[index].take();
                old.iter().for_each(|old| equations.restore(&old.effects));
                self.smooths[index] = equations.solve(variable, PartPrior { learning, ..prior })?;
                if let Some(change) = difference(self.smooths[index].as_ref(), old.as_ref()) {
                    moves
                        .iter_mut()
                        .enumerate()
                        .for_each(|(row, sum)| *sum += variable.at(&change, row).value);
                    mean = mean_residual(&moves);
                }
            }
        }
        (self.constant, self.overdispersion) = (self.constant + mean, dispersion.max(1.0));
        self.shorten(&before, length);
        self.allow_for_gaps(design, &before, &working);
        Ok(())
    }

    /// A row that lacks a number might have had any, so its effect varies as the others' do, unless the scores
    /// of enough such rows show that they are more alike.
    fn allow_for_gaps(&mut self, design: &Design, before: &Self, working: &[Working]) {
        for ((variable, smooth), old) in design.variables.iter().zip(&mut self.smooths).zip(&before.smooths) {
            let (gaps, rows) = (|| (0..design.len()).filter(|&row| variable.is_gap(row)), 0..design.len());
            let Some(smooth) = smooth.as_mut().filter(|_| gaps().next().is_some()) else { continue };
            let present = rows.filter(|&row| !variable.is_gap(row));
            let usual = design.moments(present, |row| variable.at(&smooth.effects, row).value).1;
            let sum = |term: fn(&Working) -> f64| {
                gaps().map(|row| design.counts[row] * term(&working[row])).sum::<f64>()
            };
            // The moment estimate of overdispersion.
            let excess =
                sum(|one| one.information * (one.dispersion - 1.0)) / sum(|one| one.information.powi(2));
            let own = old.as_ref().map_or(usual, |old| (old.gap_variance + excess).max(0.0));
            let share = sum(|_| 1.0) / (sum(|_| 1.0) + GAP_PRIOR_ROWS);
            smooth.gap_variance = (usual + share * (own - usual)).min(usual);
        }
    }

    /// `None` if the variable has no place in this predictor. `row_sd` is what one row leaves open of η.
    fn part_prior(
        &self,
        design: &Design,
        variable: &Variable,
        rows: f64,
        row_sd: f64,
    ) -> Option<PartPrior<'static>> {
        let (sd, is_centre) = match (self.role, variable.input) {
            (Role::Shift { with_noise: false } | Role::Odds, Input::LogSe) => return None,
            (Role::Shift { .. }, _) => ([shift_sd(rows) * row_sd, f64::INFINITY], true),
            (Role::Link, _) => ([shift_sd(rows) * row_sd.min(2.0), f64::INFINITY], true),
            _ if rows < FEWEST_TREND_ROWS => return None,
            (Role::Stretch, _) => (STRETCH_SD, false),
            (Role::Odds, _) => (ODDS_SD, false),
        };
        let (entry_cost, least_inclusion) = match variable.input {
            Input::LogSe => (NOISE_COST, 0.5),
            Input::Covariate(_) => (
                covariate_cost(design.covariates(), is_centre),
                LEAST_INCLUSION * (rows / FEWEST_TREND_ROWS).min(1.0),
            ),
        };
        Some(PartPrior { entry_cost, least_inclusion, sd, waves: waves(rows), learning: None })
    }

    /// Goes only this share of the way from `before`, and no logarithm goes far. A row's influence shortens alike.
    pub fn shorten(&mut self, before: &Self, length: f64) {
        let reach = if matches!(self.role, Role::Shift { .. }) { f64::INFINITY } else { LONGEST_LOG_STEP };
        let towards = |old: f64, new: f64| old + (length * (new - old)).clamp(-reach, reach);
        self.constant = towards(before.constant, self.constant);
        for (smooth, old) in self.smooths.iter_mut().zip(&before.smooths) {
            for (slot, effect) in smooth.iter_mut().flat_map(|smooth| smooth.effects.iter_mut().enumerate()) {
                let old = old.as_ref().map_or(Effect::NONE, |old| old.effects[slot]);
                *effect = Effect { value: towards(old.value, effect.value), ..old.towards(*effect, length) };
            }
        }
    }

    /// The fitted terms, each with its mean over the rows moved into the constant.
    pub fn predictor(&self, design: &Design) -> Predictor {
        let (mut constant, mut terms) = (self.constant, Vec::new());
        for (variable, smooth) in design.variables.iter().zip(&self.smooths) {
            let Some(Smooth { effects, gap_variance, inclusion, .. }) = smooth else { continue };
            let (mean, variance) = design.moments(0..design.len(), |row| variable.at(effects, row).value);
            let mut effects: Vec<Effect> =
                effects.iter().map(|effect| Effect { value: effect.value - mean, ..*effect }).collect();
            let mut unknown = effects.split_off(variable.unknown)[0];
            unknown.variance += gap_variance;
            if !variable.knots.is_empty() && !(0..design.len()).any(|row| variable.is_gap(row)) {
                unknown = Effect { value: 0.0, variance };
            }
            constant += mean;
            let (knots, variance) = (variable.knots.clone(), if *inclusion >= 0.5 { variance } else { 0.0 });
            terms.push(Arc::new(Term { input: variable.input, knots, effects, unknown, variance }));
        }
        Predictor { constant: Effect { value: constant, variance: 0.0 }, terms }
    }
}

/// The rows' mean, by their information. The most informative count less, so that a few cannot set it.
fn dispersion(design: &Design, working: &[Working]) -> f64 {
    let mut informations: Vec<f64> =
        evenly(working.len(), 1 << 16).map(|row| working[row].information).collect();
    let rank = informations.len().saturating_sub((informations.len() / 100).max(10));
    let cap = *informations.select_nth_unstable_by(rank, f64::total_cmp).1;
    let (mut seen, mut expected) = (0.0, 0.0);
    for (one, count) in working.iter().zip(&design.counts) {
        let weight = count * one.information.min(cap);
        (seen, expected) = (seen + weight * one.dispersion, expected + weight);
    }
    if expected > 0.0 { (seen / expected).max(LEAST_DISPERSION) } else { 1.0 }
}

fn difference(new: Option<&Smooth>, old: Option<&Smooth>) -> Option<Vec<Effect>> {
    let value =
        |smooth: Option<&Smooth>, slot: usize| smooth.map_or(0.0, |smooth| smooth.effects[slot].value);
    let slots = 0..new.or(old)?.effects.len();
    Some(slots.map(|slot| Effect { value: value(new, slot) - value(old, slot), variance: 0.0 }).collect())
}
