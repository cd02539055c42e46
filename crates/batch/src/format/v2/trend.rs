//! How a 1-D prior depends on the standard error and on covariates.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::density::merging::ScalarKernel;
use tweedie_kde::density::trend::Trend;
use tweedie_kde::density::trend::predictor::{Effect, Input, Predictor, Term};

/// A value and its variance.
type SavedEffect = [f64; 2];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedTrend {
    pivot: f64,
    shift: SavedPredictor,
    stretch: SavedPredictor,
    /// The weight, mean and variance of each kernel.
    population: Vec<[f64; 3]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPredictor {
    constant: SavedEffect,
    terms: Vec<SavedTerm>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedTerm {
    /// `None` for ln se.
    covariate: Option<usize>,
    knots: Vec<f64>,
    effects: Vec<SavedEffect>,
    unknown: SavedEffect,
    variance: f64,
}

impl SavedTrend {
    pub fn of(trend: &Trend) -> Self {
        Self {
            pivot: trend.pivot,
            shift: SavedPredictor::of(&trend.shift),
            stretch: SavedPredictor::of(&trend.stretch),
            population: trend
                .population
                .iter()
                .map(|kernel| [kernel.weight, kernel.mean, kernel.variance])
                .collect(),
        }
    }

    pub fn open(self) -> Trend {
        let kernel = |[weight, mean, variance]: [f64; 3]| ScalarKernel { weight, mean, variance };
        Trend {
            pivot: self.pivot,
            shift: self.shift.open(),
            stretch: self.stretch.open(),
            population: self.population.into_iter().map(kernel).collect(),
        }
    }
}

impl SavedPredictor {
    pub fn of(predictor: &Predictor) -> Self {
        let effect = |effect: &Effect| [effect.value, effect.variance];
        let term = |term: &Arc<Term>| SavedTerm {
            covariate: if let Input::Covariate(index) = term.input { Some(index) } else { None },
            knots: term.knots.clone(),
            effects: term.effects.iter().map(effect).collect(),
            unknown: effect(&term.unknown),
            variance: term.variance,
        };
        Self { constant: effect(&predictor.constant), terms: predictor.terms.iter().map(term).collect() }
    }

    pub fn open(self) -> Predictor {
        let effect = |[value, variance]: SavedEffect| Effect { value, variance };
        let term = |term: SavedTerm| {
            Arc::new(Term {
                input: term.covariate.map_or(Input::LogSe, Input::Covariate),
                knots: term.knots,
                effects: term.effects.into_iter().map(effect).collect(),
                unknown: effect(term.unknown),
                variance: term.variance,
            })
        };
        Predictor { constant: effect(self.constant), terms: self.terms.into_iter().map(term).collect() }
    }
}
