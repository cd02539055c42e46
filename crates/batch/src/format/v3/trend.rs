//! How a 1-D prior depends on the standard error and on covariates.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::density::merging::ScalarKernel;
use tweedie_kde::density::trend::Trend;
use tweedie_kde::density::trend::predictor::{Effect, Input, Predictor, Term};
use tweedie_kde::error::{Error, Result};

/// A value and its variance.
type SavedEffect = [f64; 2];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedTrend {
    pivot: f64,
    shift: SavedPredictor,
    stretch: SavedPredictor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    odds: Option<SavedPredictor>,
    /// The weight, mean and variance of each kernel.
    population: Vec<[f64; 3]>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    counts_rows_once: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slight_noise: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    follows_stated_se: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedPredictor {
    constant: SavedEffect,
    /// Places in the model's list of terms.
    terms: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedTerm {
    /// `None` for ln se.
    covariate: Option<usize>,
    knots: Vec<f64>,
    effects: Vec<SavedEffect>,
    unknown: SavedEffect,
    variance: f64,
}

/// The terms of all of a model's trends. Groups share most of theirs, and each is saved once.
#[derive(Default)]
pub struct TermList {
    pub saved: Vec<SavedTerm>,
    places: HashMap<*const Term, usize>,
}

impl SavedTrend {
    pub fn of(trend: &Trend, terms: &mut TermList) -> Self {
        Self {
            pivot: trend.pivot,
            shift: SavedPredictor::of(&trend.shift, terms),
            stretch: SavedPredictor::of(&trend.stretch, terms),
            odds: (trend.odds != Predictor::default()).then(|| SavedPredictor::of(&trend.odds, terms)),
            counts_rows_once: trend.counts_rows_once,
            slight_noise: trend.slight_noise,
            follows_stated_se: trend.follows_stated_se,
            population: trend
                .population
                .iter()
                .map(|kernel| [kernel.weight, kernel.mean, kernel.variance])
                .collect(),
        }
    }

    pub fn open(self, terms: &[Arc<Term>]) -> Result<Trend> {
        let kernel = |[weight, mean, variance]: [f64; 3]| ScalarKernel { weight, mean, variance };
        Ok(Trend {
            pivot: self.pivot,
            shift: self.shift.open(terms)?,
            stretch: self.stretch.open(terms)?,
            odds: self.odds.map(|odds| odds.open(terms)).transpose()?.unwrap_or_default(),
            counts_rows_once: self.counts_rows_once,
            slight_noise: self.slight_noise,
            follows_stated_se: self.follows_stated_se,
            population: self.population.into_iter().map(kernel).collect(),
        })
    }
}

impl SavedPredictor {
    fn of(predictor: &Predictor, TermList { saved, places }: &mut TermList) -> Self {
        let place = |term: &Arc<Term>| {
            *places.entry(Arc::as_ptr(term)).or_insert_with(|| {
                saved.push(SavedTerm::of(term));
                saved.len() - 1
            })
        };
        Self {
            constant: save_effect(&predictor.constant),
            terms: predictor.terms.iter().map(place).collect(),
        }
    }

    fn open(self, terms: &[Arc<Term>]) -> Result<Predictor> {
        let own = self.terms.iter().map(|&place| terms.get(place).cloned()).collect::<Option<_>>();
        let terms = own.ok_or_else(|| Error::Model("a trend has a term that is not listed".into()))?;
        Ok(Predictor { constant: open_effect(self.constant), terms })
    }
}

impl SavedTerm {
    fn of(term: &Term) -> Self {
        Self {
            covariate: if let Input::Covariate(index) = term.input { Some(index) } else { None },
            knots: term.knots.clone(),
            effects: term.effects.iter().map(save_effect).collect(),
            unknown: save_effect(&term.unknown),
            variance: term.variance,
        }
    }

    pub fn open(self) -> Arc<Term> {
        Arc::new(Term {
            input: self.covariate.map_or(Input::LogSe, Input::Covariate),
            knots: self.knots,
            effects: self.effects.into_iter().map(open_effect).collect(),
            unknown: open_effect(self.unknown),
            variance: self.variance,
        })
    }
}

fn save_effect(effect: &Effect) -> SavedEffect {
    [effect.value, effect.variance]
}

fn open_effect([value, variance]: SavedEffect) -> Effect {
    Effect { value, variance }
}
