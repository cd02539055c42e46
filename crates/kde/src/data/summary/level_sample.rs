//! The first rows of every level of every label, by the priorities of the [sample](super::sample) of all rows.
//!
//! That sample holds few rows of a rare level, or none. This one holds all the rows of a small level, however long the table.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The most rows of one level, whose centre they fix to 3% of a row's sd; and the most numbers in all: 32 MiB.
const MOST_LEVEL_ROWS: usize = 1024;
const MOST_NUMBERS: usize = 1 << 22;
/// A row begins with its priority and its weight.
const HEAD: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LevelSample {
    /// The numbers in a row, and the places of the labels' fingerprints among them.
    width: usize,
    labels: Vec<usize>,
    /// For each label, the highest priority that each full level keeps. It only spares work, and is not sent.
    #[serde(skip)]
    highest: Arc<Vec<HashMap<u64, f64>>>,
    numbers: Vec<f64>,
    /// The length of `numbers` when it was last thinned.
    settled: usize,
}

impl LevelSample {
    /// For rows of a value and `width` more numbers, among which the labels have these places.
    pub fn new(width: usize, labels: impl Iterator<Item = usize>) -> Self {
        let labels = labels.map(|place| HEAD + 1 + place).collect();
        Self { width: HEAD + 1 + width, labels, highest: Arc::default(), numbers: Vec::new(), settled: 0 }
    }

    /// An empty sample that turns away the rows that this one would.
    pub fn blank(&self) -> Self {
        Self { labels: self.labels.clone(), highest: self.highest.clone(), numbers: Vec::new(), ..*self }
    }

    pub fn is_intact(&self, width: usize) -> bool {
        self.width == HEAD + 1 + width
            && self.numbers.len().is_multiple_of(self.width)
            && self.labels.iter().all(|place| (HEAD + 1..self.width).contains(place))
    }

    /// `number` gives the row's number at a place.
    #[inline]
    fn wants(&self, priority: f64, number: impl Fn(usize) -> f64) -> bool {
        let has_room = |(&place, highest): (&usize, &HashMap<u64, f64>)| {
            highest.get(&number(place).to_bits()).is_none_or(|&highest| priority <= highest)
        };
        self.highest.is_empty() || self.labels.iter().zip(&*self.highest).any(has_room)
    }

    #[inline]
    pub fn add(&mut self, priority: f64, weight: f64, value: f64, rest: &[f64]) {
        if self.wants(priority, |place| rest[place - HEAD - 1]) {
            self.numbers.extend_from_slice(&[priority, weight, value]);
            self.numbers.extend_from_slice(rest);
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        self.numbers.append(&mut other.numbers);
        if self.numbers.len() > (self.settled.saturating_mul(3) / 2).max(MOST_NUMBERS / 8) {
            *self = self.thinned();
        }
    }

    /// The levels share the room equally. Their number can only grow, so no row that was dropped is wanted later.
    fn thinned(&self) -> Self {
        let rows = || self.numbers.chunks_exact(self.width);
        let highest = |&place: &usize| {
            let mut keys = Vec::from_iter(rows().map(|row| (row[place].to_bits(), row[0].to_bits())));
            keys.par_sort_unstable();
            let levels = || keys.chunk_by(|x, y| x.0 == y.0);
            let room = MOST_NUMBERS / (self.width - HEAD) / self.labels.len() / levels().count().max(1);
            let last = |level: &[(u64, u64)]| level.get(room.clamp(1, MOST_LEVEL_ROWS) - 1).copied();
            levels().filter_map(last).map(|(level, priority)| (level, f64::from_bits(priority))).collect()
        };
        let mut new = Self { highest: Arc::new(self.labels.iter().map(highest).collect()), ..self.blank() };
        let numbers =
            Vec::from_iter(rows().filter(|row| new.wants(row[0], |place| row[place])).flatten().copied());
        (new.settled, new.numbers) = (numbers.len(), numbers);
        new
    }

    /// Shows `visit` the value, the other numbers and the weight of each row that a sample up to this priority lacks.
    /// As there, none counts for more than one, unless its own weight does.
    ///
    /// That sample has the rows of the `extremes` priorities at a part of their weight. They get the rest here, or an odd
    /// level would lose just its most telling rows.
    pub fn beyond(&self, highest: f64, extremes: &[f64], mut visit: impl FnMut(&[f64], &[f64], f64)) {
        for row in self.thinned().numbers.chunks_exact(self.width) {
            let whole = row[1].min((row[1] * highest).max(1.0));
            let lacking = match extremes.contains(&row[0]) {
                true => whole - row[1] * highest.min(1.0),
                false => whole * f64::from(row[0] > highest),
            };
            if lacking > 0.0 {
                visit(&row[HEAD..=HEAD], &row[HEAD + 1..], lacking);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::scramble;

    #[test]
    fn an_extreme_row_gets_the_weight_that_the_sample_of_all_rows_left_out() {
        let (mut sample, mut weights) = (LevelSample::new(1, 0..1), Vec::new());
        [0.1, 0.5, 0.9].into_iter().for_each(|priority| sample.add(priority, 1.0, priority, &[7.0]));
        sample.beyond(0.25, &[0.9], |value, _, weight| weights.push((value[0], weight)));
        assert_eq!(weights, [(0.5, 1.0), (0.9, 0.75)]);
    }

    #[test]
    fn any_chunks_keep_a_rare_level_whole_and_the_same_rows_of_the_others() {
        let kept = |length: u64| {
            let mut sample = LevelSample::new(1, 0..1);
            for start in (0..300_000).step_by(length as usize) {
                let mut part = sample.blank();
                for row in start..start + length {
                    let level = if row % 10_000 == 7 { 9.0 } else { (row % 3) as f64 };
                    part.add(scramble(row) as f64, 1.0, row as f64, &[level]);
                }
                sample.merge(part);
            }
            let mut rows = Vec::new();
            sample.beyond(-1.0, &[], |value, level, _| rows.push((value[0], level[0])));
            rows
        };
        let whole = kept(300_000);
        assert_eq!(whole, kept(1000));
        assert_eq!(
            (whole.len(), whole.iter().filter(|row| row.1 == 9.0).count()),
            (3 * MOST_LEVEL_ROWS + 30, 30)
        );
    }
}
