//! An additive predictor: a constant, plus a curve for each number and an effect for each label.

use std::sync::Arc;

/// An estimate, with its posterior variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effect {
    pub value: f64,
    pub variance: f64,
}

impl Effect {
    pub const NONE: Self = Self { value: 0.0, variance: 0.0 };

    /// The sum of two independent estimates.
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, variance: self.variance + other.variance }
    }

    #[inline]
    pub fn towards(self, other: Self, share: f64) -> Self {
        let between = |from: f64, to: f64| from + share * (to - from);
        Self { value: between(self.value, other.value), variance: between(self.variance, other.variance) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    LogSe,
    /// By its place among the covariates. A label is given as the number of its level.
    Covariate(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub input: Input,
    /// For a number, rising places between which the term is linear, and beyond which it is constant.
    /// Empty for a label.
    pub knots: Vec<f64>,
    /// At each knot, or of each level.
    pub effects: Vec<Effect>,
    /// Of a missing number, or a level that the fit never saw.
    pub unknown: Effect,
    /// Its variance over the fitted rows.
    pub variance: f64,
}

/// The interval between knots that holds x or is nearest to it, and the share of it that lies below x.
#[inline(always)]
pub fn locate(knots: &[f64], x: f64) -> (usize, f64) {
    let low = knots[1..knots.len() - 1].partition_point(|&knot| knot <= x);
    (low, ((x - knots[low]) / (knots[low + 1] - knots[low])).clamp(0.0, 1.0))
}

impl Term {
    /// `None` for a missing number, or a level that the fit never saw.
    #[inline(always)]
    pub(super) fn at(&self, x: f64) -> Option<Effect> {
        if x.is_nan() {
            return None;
        }
        if self.knots.is_empty() {
            return self.effects.get(x as usize).copied();
        }
        let (low, share) = locate(&self.knots, x);
        Some(self.effects[low].towards(self.effects[low + 1], share))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Predictor {
    pub constant: Effect,
    /// Shared among the groups of a model.
    pub terms: Vec<Arc<Term>>,
}

impl Predictor {
    /// The sum, and apart from its variance that of the inputs which are unknown. A covariate that `covariates` does
    /// not give is left at its average effect, which is 0.
    #[inline]
    pub fn at(&self, log_se: f64, covariates: impl Fn(usize) -> Option<f64>) -> (Effect, f64) {
        self.terms.iter().fold((self.constant, 0.0), |(sum, unseen), term| {
            let x = if let Input::Covariate(index) = term.input { covariates(index) } else { Some(log_se) };
            match x.map_or(Some(Effect::NONE), |x| term.at(x)) {
                Some(effect) => (sum.plus(effect), unseen),
                None => {
                    (Effect { value: sum.value + term.unknown.value, ..sum }, unseen + term.unknown.variance)
                }
            }
        })
    }

    #[inline]
    pub fn term(&self, input: Input) -> Option<&Term> {
        self.terms.iter().find(|term| term.input == input).map(Arc::as_ref)
    }

    /// Moves the effect of one value of an input into the constant, and drops that input.
    pub fn hold(&mut self, input: Input, x: f64) {
        self.constant = self.constant.plus(self.term(input).and_then(|term| term.at(x)).unwrap_or_default());
        self.terms.retain(|term| term.input != input);
    }

    /// Its derivative in ln se, by default at the middle knot.
    pub fn noise_slope(&self, log_se: Option<f64>) -> f64 {
        self.term(Input::LogSe).map_or(0.0, |Term { knots, effects, .. }| {
            let low = locate(knots, log_se.unwrap_or(knots[knots.len() / 2])).0;
            (effects[low + 1].value - effects[low].value) / (knots[low + 1] - knots[low])
        })
    }

    /// Whether it can be evaluated, with no effect or sd larger than `largest`.
    pub fn is_sound(&self, largest: f64) -> bool {
        let in_range = |effect: &Effect| effect.value.abs() <= largest && effect.variance.sqrt() <= largest;
        let is_sound = |term: &Arc<Term>| {
            let is_curve = term.knots.len() >= 2
                && term.knots.len() == term.effects.len()
                && term.knots.windows(2).all(|pair| (pair[1] - pair[0]).is_finite() && pair[0] < pair[1]);
            let is_label = term.knots.is_empty() && term.input != Input::LogSe;
            (is_curve || is_label) && term.effects.iter().chain([&term.unknown]).all(in_range)
        };
        in_range(&self.constant) && self.terms.iter().all(is_sound)
    }
}
