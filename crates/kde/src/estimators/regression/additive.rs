//! One additive predictor η, improved a step of Fisher scoring at a time, by backfitting.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::design::{Design, Variable};
use super::odd_spreads;
use super::smoother::{NormalEquations, PartPrior, Smooth};
use crate::density::trend::predictor::{Effect, Input, Predictor, Term};
use crate::error::Result;
use crate::estimators::tuning::regression::{
    BACKFITTING_SWEEPS, FEWEST_TREND_ROWS, GAP_PRIOR_ROWS, LEAST_DISPERSION, LEAST_INCLUSION,
    LONGEST_LOG_STEP, NOISE_COST, ODDS_SD, STRETCH_SD, covariate_cost, favour, shift_sd, waves,
};
use crate::numeric::random::evenly;
use crate::progress::Progress;

/// Rows in one parallel task.
const TASK: usize = 1 << 13;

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

/// Labels may have learned priors.
#[derive(Clone, Copy)]
pub struct Learning<'a> {
    pub progress: &'a Progress,
    /// Whether Z is one kernel. Only then do the rows' parabolas tell how they spread within a level.
    pub has_normal_rows: bool,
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

    /// η at each row, and the variance that the row's gaps, or its odd levels, leave unexplained.
    pub fn at(&self, design: &Design, rows: Range<usize>) -> Vec<(Effect, f64)> {
        let mut sums = vec![(Effect { value: self.constant, variance: 0.0 }, 0.0); rows.len()];
        for (variable, smooth) in design.variables.iter().zip(&self.smooths) {
            let Some(Smooth { effects, scatter, .. }) = smooth else { continue };
            for (row, (sum, unexplained)) in rows.clone().zip(&mut sums) {
                *sum = sum.plus(variable.at(effects, row));
                *unexplained += scatter.get(variable.places[row].0 as usize).unwrap_or(&0.0);
            }
        }
        if self.overdispersion > 1.0 {
            sums.iter_mut().for_each(|(sum, _)| sum.variance /= self.overdispersion);
        }
        sums
    }

    /// One step, which a `length` under 1 shortens.
    pub fn update(
        &mut self,
        design: &Design,
        mut working: Vec<Working>,
        length: f64,
        learning: Option<Learning>,
    ) -> Result<()> {
        // As in quasi-likelihood, the scores' own variance corrects the information.
        let (rows, mut dispersion) = (design.rows(), dispersion(design, &working));
        if matches!(self.role, Role::Shift { .. } | Role::Link) {
            // These rows were not left out, and their information is nearly exact, so only a clear excess counts.
            let fitted: f64 = self.smooths.iter().flatten().map(|smooth| smooth.degrees_of_freedom).sum();
            let freedom = (rows - fitted).max(rows / 10.0);
            dispersion = (dispersion * rows / freedom - (8.0 / freedom).sqrt()).max(1.0);
        }
        let (information, residual) =
            (dispersion.min(1.0) / dispersion.max(1.0), dispersion.min(1.0).recip());
        let [total, score] = update_rows(&mut working, |row, one| {
            (one.information, one.residual) = (one.information * information, one.residual * residual);
            [design.counts[row] * one.information, design.counts[row] * one.information * one.residual]
        });
        if !(total > 0.0 && total.is_finite()) {
            return Ok(());
        }
        let (before, mut mean) = (self.clone(), score / total);
        for sweep in 0..BACKFITTING_SWEEPS {
            for (index, variable) in design.variables.iter().enumerate() {
                let is_due = sweep == 0
                    || (self.smooths[index].is_some() && self.smooths.iter().flatten().count() > 1);
                let prior = self.part_prior(design, variable, rows, (rows / total).sqrt());
                let Some(prior) = prior.filter(|_| is_due) else { continue };
                let mut equations = NormalEquations::of(variable, |row| {
                    (design.counts[row] * working[row].information, working[row].residual - mean)
                });
                let old = self.smooths[index].take();
                old.iter().for_each(|old| equations.restore(&old.effects));
                self.smooths[index] = equations
                    .solve(variable, PartPrior { learning: learning.map(|own| own.progress), ..prior })?;
                if let Some(change) = difference(self.smooths[index].as_ref(), old.as_ref()) {
                    let [score] = update_rows(&mut working, |row, one| {
                        one.residual -= variable.at(&change, row).value;
                        [design.counts[row] * one.information * one.residual]
                    });
                    mean = score / total;
                }
            }
        }
        (self.constant, self.overdispersion) = (self.constant + mean, dispersion.max(1.0));
        self.shorten(&before, length);
        self.allow_for_gaps(design, &before, &working);
        for (index, label) in design.variables.iter().enumerate().filter(|(_, one)| one.knots.is_empty()) {
            let (old, prior) = (before.smooths[index].as_ref(), self.part_prior(design, label, rows, 1.0));
            let (scatter, is_shown) = match (learning, prior) {
                (Some(Learning { has_normal_rows: true, .. }), Some(prior)) => odd_spreads::scatter(
                    [old, self.smooths[index].as_ref()],
                    (design, label),
                    &working,
                    prior,
                ),
                _ => old.map(|old| (old.scatter.clone(), old.shows_scatter)).unwrap_or_default(),
            };
            if scatter.iter().any(|&scatter| scatter > 0.0) {
                let without_effects =
                    || Smooth { effects: vec![Effect::NONE; scatter.len()], ..Smooth::default() };
                let smooth = self.smooths[index].get_or_insert_with(without_effects);
                (smooth.scatter, smooth.shows_scatter) = (scatter, is_shown);
            }
        }
        Ok(())
    }

    /// A row that lacks a number might have had any, so its effect varies as the others' do, unless the scores
    /// of enough such rows show that they are more alike.
    fn allow_for_gaps(&mut self, design: &Design, before: &Self, working: &[Working]) {
        for ((variable, smooth), old) in design.variables.iter().zip(&mut self.smooths).zip(&before.smooths) {
            let (gaps, rows) = (|| (0..design.len()).filter(|&row| variable.is_gap(row)), 0..design.len());
            let has_gaps = || !variable.knots.is_empty() && gaps().next().is_some();
            let Some(smooth) = smooth.as_mut().filter(|_| has_gaps()) else { continue };
            let present = rows.filter(|&row| !variable.is_gap(row));
            let usual = design.moments(present, |row| variable.at(&smooth.effects, row).value).1;
            let sum = |term: fn(&Working) -> f64| {
                gaps().map(|row| design.counts[row] * term(&working[row])).sum::<f64>()
            };
            // The moment estimate of overdispersion.
            let excess =
                sum(|one| one.information * (one.dispersion - 1.0)) / sum(|one| one.information.powi(2));
            let own = old.as_ref().map_or(usual, |old| (old.scatter_of(variable.unknown) + excess).max(0.0));
            let share = sum(|_| 1.0) / (sum(|_| 1.0) + GAP_PRIOR_ROWS);
            smooth.scatter = vec![0.0; variable.unknown];
            smooth.scatter.push((usual + share * (own - usual)).min(usual));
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
            Input::Covariate(_) => {
                (covariate_cost(design.covariates(), is_centre) - favour(rows), LEAST_INCLUSION)
            }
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
            let Some(smooth @ Smooth { effects, inclusion, .. }) = smooth else { continue };
            let (mean, variance) = design.moments(0..design.len(), |row| variable.at(effects, row).value);
            let mut effects: Vec<Effect> =
                effects.iter().map(|effect| Effect { value: effect.value - mean, ..*effect }).collect();
            let mut unknown = effects.split_off(variable.unknown)[0];
            unknown.variance += smooth.scatter_of(variable.unknown);
            if !variable.knots.is_empty() && !(0..design.len()).any(|row| variable.is_gap(row)) {
                unknown = Effect { value: 0.0, variance };
            }
            constant += mean;
            // A term is reported only on its own evidence.
            let is_shown = (inclusion / (1.0 - inclusion)).ln() >= favour(design.rows());
            let (knots, variance) = (variable.knots.clone(), if is_shown { variance } else { 0.0 });
            terms.push(Arc::new(Term { input: variable.input, knots, effects, unknown, variance }));
        }
        Predictor { constant: Effect { value: constant, variance: 0.0 }, terms }
    }
}

/// Lets `update` change every row, and sums what it gives in a fixed order.
fn update_rows<const N: usize>(
    working: &mut [Working],
    update: impl Fn(usize, &mut Working) -> [f64; N] + Sync,
) -> [f64; N] {
    let add = |sums: [f64; N], more: [f64; N]| std::array::from_fn(|at| sums[at] + more[at]);
    let of_task = |(task, own): (usize, &mut [Working])| {
        (task * TASK..).zip(own).map(|(row, one)| update(row, one)).fold([0.0; N], add)
    };
    let tasks: Vec<_> = working.par_chunks_mut(TASK).enumerate().map(of_task).collect();
    tasks.into_iter().fold([0.0; N], add)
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
