//! The inputs of a regression, with each row's place among the knots or levels of each.

use crate::data::covariates::CovariateRows;
use crate::data::points::weighted_quantile;
use crate::data::summary::cells::{self, Cell};
use crate::data::summary::histogram;
use crate::density::trend::predictor::{Effect, Input, locate};
use crate::estimators::tuning::regression::{
    FEWEST_TREND_ROWS, KNOTS, NARROWEST_NOISE_SPAN, ROWS_FOR_KNOTS, TAIL_SHARE,
};

/// One input. Its slots are its knots or levels, then one for rows that lack it, then a spare.
#[derive(Clone)]
pub struct Variable {
    pub input: Input,
    /// Empty for a label.
    pub knots: Vec<f64>,
    /// The number of knots or levels, which is also the slot of the rows that lack it.
    pub unknown: usize,
    /// For each row, a slot and how far the row lies towards the next.
    pub places: Vec<(u32, f32)>,
}

impl Variable {
    /// Whether the row lacks this number.
    pub fn is_gap(&self, row: usize) -> bool {
        !self.knots.is_empty() && self.places[row].0 as usize == self.unknown
    }

    pub fn has_gaps(&self) -> bool {
        (0..self.places.len()).any(|row| self.is_gap(row))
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
    /// Whether the rows are in random order.
    pub is_shuffled: bool,
}

impl Design {
    /// A row for each cell; with `may_trend`, ln se is an input if it varies enough to show a trend.
    pub fn new(cells: &[Cell], may_trend: bool) -> Self {
        let mut design = Self::with_counts(cells.iter().map(|cell| cell.count).collect());
        if may_trend && design.rows() >= FEWEST_TREND_ROWS {
            let noises = match cells.iter().any(|cell| cell.count > 1.0) {
                true => cells::band_noises(cells, histogram::band),
                false => cells.iter().map(|cell| cell.noise).collect(),
            };
            design.add_number(Input::LogSe, &Vec::from_iter(noises.iter().map(|noise| noise.ln() / 2.0)));
            design
                .variables
                .retain(|noise| noise.knots[noise.unknown - 1] - noise.knots[0] >= NARROWEST_NOISE_SPAN);
        }
        design
    }

    /// Adds the covariates of its rows.
    pub fn with_covariates(mut self, rows: &CovariateRows) -> Self {
        for (index, levels) in rows.levels.iter().enumerate() {
            let (input, values) = (Input::Covariate(index), rows.points.covariates.column(index));
            match *levels {
                Some(levels) => {
                    self.add_label(input, levels, values.iter().map(|&code| code.min(levels as f64) as u32))
                }
                None => self.add_number(input, &values),
            }
        }
        Self { is_shuffled: rows.is_shuffled, ..self }
    }

    pub fn with_counts(counts: Vec<f64>) -> Self {
        Self { counts, variables: Vec::new(), is_shuffled: false }
    }

    pub fn rows(&self) -> f64 {
        self.counts.iter().sum()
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

    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }

    pub fn covariates(&self) -> usize {
        self.variables.iter().filter(|variable| variable.input != Input::LogSe).count()
    }

    pub fn has_covariates(&self) -> bool {
        self.covariates() > 0
    }

    /// NaN is missing. A number that never varies is no input, unless some rows lack it.
    pub fn add_number(&mut self, input: Input, values: &[f64]) {
        let Some(knots) = self.knots(values) else { return };
        let place = |&x: &f64| {
            let (slot, share) = if x.is_nan() { (knots.len(), 0.0) } else { locate(&knots, x) };
            (slot as u32, share as f32)
        };
        self.variables.push(Variable {
            input,
            unknown: knots.len(),
            places: values.iter().map(place).collect(),
            knots,
        });
    }

    /// `codes` number the levels from 0.
    pub fn add_label(&mut self, input: Input, levels: usize, codes: impl Iterator<Item = u32>) {
        let places = codes.map(|code| (code, 0.0)).collect();
        self.variables.push(Variable { input, knots: Vec::new(), unknown: levels, places });
    }

    /// The first rows, with the same knots.
    pub fn first(&self, rows: usize) -> Self {
        let first = |variable: &Variable| Variable {
            places: variable.places[..rows].to_vec(),
            knots: variable.knots.clone(),
            ..*variable
        };
        Self {
            counts: self.counts[..rows].to_vec(),
            variables: self.variables.iter().map(first).collect(),
            ..*self
        }
    }

    /// Even in asinh((x − median)/quartile range), so that long tails get fewer. A few wild rows cannot set the ends.
    fn knots(&self, values: &[f64]) -> Option<Vec<f64>> {
        let present =
            || values.iter().copied().zip(self.counts.iter().copied()).filter(|pair| !pair.0.is_nan());
        let (least, most) =
            present().fold((f64::MAX, f64::MIN), |(least, most), (x, _)| (least.min(x), most.max(x)));
        if least >= most {
            let has_gaps = least == most && values.iter().any(|x| x.is_nan());
            return has_gaps.then(|| vec![least, least + least.abs().max(1.0)]);
        }
        let mut pairs: Vec<(f64, f64)> = present().step_by(values.len() / ROWS_FOR_KNOTS + 1).collect();
        let tail = (2.5 / self.rows()).clamp(TAIL_SHARE, 0.25);
        let [low, first, median, third, high] =
            [tail, 0.25, 0.5, 0.75, 1.0 - tail].map(|share| weighted_quantile(&mut pairs, share));
        let margin = if high > low { (high - low) / 2.0 } else { f64::INFINITY };
        let ends = [least.max(low - margin), most.min(high + margin)];
        let scale = if third > first { third - first } else { ends[1] - ends[0] };
        let [from, to] = ends.map(|end| ((end - median) / scale).asinh());
        let inner = (1..KNOTS - 1)
            .map(|j| median + scale * (from + (to - from) * j as f64 / (KNOTS - 1) as f64).sinh());
        let mut knots: Vec<f64> = [ends[0]]
            .into_iter()
            .chain(inner.filter(|&x| ends[0] < x && x < ends[1]))
            .chain([ends[1]])
            .collect();
        knots.dedup();
        Some(knots)
    }
}
