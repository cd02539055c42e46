//! The inputs of a regression, with each row's place among the knots or levels of each.

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::data::points::Points;
use crate::density::trend::predictor::{Effect, Input, locate};
use crate::estimators::tuning::regression::{
    FEWEST_TREND_ROWS, KNOTS, LOG_SCALE_RATIO, NARROWEST_NOISE_SPAN,
};

/// One input. Its slots are its knots or levels, then one for rows that lack it, then a spare.
#[derive(Clone)]
pub struct Variable {
    pub input: Input,
    /// Empty for a label.
    pub knots: Vec<f64>,
    /// The scales on which a number may act as a line, at each knot: its own, its normal scores, and its logarithm.
    pub scales: Vec<Vec<f64>>,
    /// The number of knots or levels, which is also the slot of the rows that lack it.
    pub unknown: usize,
    /// For each row, a slot and how far the row lies towards the next.
    pub places: Vec<(u32, f32)>,
}

impl Variable {
    /// Whether the row lacks this number.
    #[inline]
    pub fn is_gap(&self, row: usize) -> bool {
        !self.knots.is_empty() && self.places[row].0 as usize == self.unknown
    }

    /// A row's effect, from those of the slots.
    #[inline]
    pub fn at(&self, effects: &[Effect], row: usize) -> Effect {
        let (slot, share) = self.places[row];
        effects[slot as usize].towards(effects[slot as usize + 1], f64::from(share))
    }
}

#[derive(Clone)]
pub struct Design {
    /// How many rows of the data each row stands for.
    pub counts: Vec<f64>,
    pub variables: Vec<Variable>,
}

impl Design {
    /// With the covariates of `points`. `levels` holds the number of levels of each that is a label. A row of count 0 is ignored.
    pub fn of(points: &Points, counts: Vec<f64>, levels: &[Option<usize>]) -> Self {
        let mut design = Self { counts, variables: Vec::new() };
        for (index, levels) in levels.iter().enumerate() {
            let (input, values) = (Input::Covariate(index), points.covariates.column(index));
            design.variables.extend(match *levels {
                Some(levels) => {
                    let places = values.iter().map(|&code| (code.min(levels as f64) as u32, 0.0)).collect();
                    Some(Variable { input, knots: Vec::new(), scales: Vec::new(), unknown: levels, places })
                }
                None => design.number(input, &values),
            });
        }
        design
    }

    /// Adds ln se as an input, if it varies enough to show a trend.
    pub fn with_noise(mut self, log_ses: &[f64]) -> Self {
        let varies =
            |noise: &Variable| noise.knots[noise.unknown - 1] - noise.knots[0] >= NARROWEST_NOISE_SPAN;
        let noise = self.number(Input::LogSe, log_ses);
        self.variables.extend(noise.filter(|noise| self.rows() >= FEWEST_TREND_ROWS && varies(noise)));
        self
    }

    /// Some of the rows, with the same knots.
    pub fn select(&self, rows: &[usize]) -> Self {
        let select = |variable: &Variable| Variable {
            places: rows.iter().map(|&row| variable.places[row]).collect(),
            knots: variable.knots.clone(),
            scales: variable.scales.clone(),
            ..*variable
        };
        let variables = self.variables.iter().map(select).collect();
        Self { counts: rows.iter().map(|&row| self.counts[row]).collect(), variables }
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn rows(&self) -> f64 {
        self.counts.iter().sum()
    }

    pub fn covariates(&self) -> usize {
        self.variables.iter().filter(|variable| variable.input != Input::LogSe).count()
    }

    /// The mean and the variance of a value over some rows.
    pub fn moments(
        &self,
        rows: impl Iterator<Item = usize> + Clone,
        value: impl Fn(usize) -> f64,
    ) -> (f64, f64) {
        let sum =
            |term: &dyn Fn(usize) -> f64| rows.clone().map(|row| self.counts[row] * term(row)).sum::<f64>();
        let total = sum(&|_| 1.0).max(f64::MIN_POSITIVE);
        let mean = sum(&value) / total;
        (mean, sum(&|row| (value(row) - mean).powi(2)) / total)
    }

    /// NaN is missing. A number that never varies is no input, unless some rows lack it.
    fn number(&self, input: Input, values: &[f64]) -> Option<Variable> {
        let (mut knots, mut scores) = self.knots(values)?;
        if let [only] = knots[..] {
            values.iter().find(|x| x.is_nan())?;
            knots.push(only + only.abs().max(1.0));
            scores.push(1.0);
        }
        let (low, high, mut scales) = (knots[0], knots[knots.len() - 1], vec![knots.clone()]);
        if input != Input::LogSe {
            // A 0, as of a count, is taken for half the least number above it.
            let least = if low == 0.0 { knots[1] / 2.0 } else { low };
            scales.push(scores);
            if least > 0.0 && high > LOG_SCALE_RATIO * least {
                scales.push(knots.iter().map(|knot| knot.max(least).ln()).collect());
            }
        }
        let place = |&x: &f64| {
            let (slot, share) = if x.is_nan() { (knots.len(), 0.0) } else { locate(&knots, x) };
            (slot as u32, share as f32)
        };
        let places = values.par_iter().with_min_len(1 << 14).map(place).collect();
        Some(Variable { input, unknown: knots.len(), places, knots, scales })
    }

    /// Quantiles from the least number to the greatest, and their normal scores. They lie by rank, so that a curve
    /// does not depend on the number's scale, and closer in the tails than even ranks would.
    fn knots(&self, values: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
        let mut sorted: Vec<(f64, f64)> = values
            .iter()
            .copied()
            .zip(self.counts.iter().copied())
            .filter(|pair| !pair.0.is_nan() && pair.1 > 0.0)
            .collect();
        sorted.par_sort_unstable_by(|x, y| x.0.total_cmp(&y.0));
        let mut total = 0.0;
        for pair in &mut sorted {
            total += pair.1;
            pair.1 = total;
        }
        let (last, normal) = (sorted.len().checked_sub(1)?, Normal::standard());
        let reach = -normal.inverse_cdf(0.5 / total.max(2.0));
        let knot = |j: usize| {
            let v = 2.0 * j as f64 / (KNOTS - 1) as f64 - 1.0;
            let rank = total * normal.cdf(reach * v * (1.0 + v * v) / 2.0);
            sorted[sorted.partition_point(|pair| pair.1 < rank).min(last)].0
        };
        let mut knots: Vec<f64> =
            [sorted[0].0].into_iter().chain((1..KNOTS - 1).map(knot)).chain([sorted[last].0]).collect();
        knots.dedup();
        let rows_before = |end: usize| end.checked_sub(1).map_or(0.0, |at| sorted[at].1);
        let score = |&knot: &f64| {
            let below = rows_before(sorted.partition_point(|pair| pair.0 < knot));
            let mid_rank = below.midpoint(rows_before(sorted.partition_point(|pair| pair.0 <= knot)));
            normal.inverse_cdf((mid_rank / total).clamp(1e-9, 1.0 - 1e-9))
        };
        let scores = knots.iter().map(score).collect();
        Some((knots, scores))
    }
}
