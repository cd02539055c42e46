//! The summary in two or more dimensions, or of rows with covariates: a random sample of the rows, and the most extreme ones.
//!
//! Bottom-k sampling: each row's number is hashed to a priority, and the lowest priorities are kept. So samples can be merged,
//! and neither the order of the rows nor their division into chunks changes which are chosen. A row's weight divides its
//! priority (priority sampling, of Duffield, Lund and Thorup), so a heavy row is never missed.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::MAX_DENSE_DIMENSIONS;
use crate::numeric::random::scramble;

/// The most rows in a sample.
const MOST_ROWS: usize = 1 << 20;
/// The most numbers in a sample: 1 GiB.
const MOST_NUMBERS: usize = 1 << 27;
/// The same bounds with covariates, where a fit passes over the whole sample many times.
const MOST_COVARIATE_ROWS: usize = 1 << 17;
const MOST_COVARIATE_NUMBERS: usize = 1 << 22;
/// Rows kept at each end of each coordinate, so that a rare outlier is seen. Only the first
/// [`MAX_DENSE_DIMENSIONS`] are watched, or nearly every row would be extreme in one.
const EXTREMES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    dimensions: usize,
    /// Numbers in a row: its values, then its noise.
    width: usize,
    seed: u64,
    pub capacity: usize,
    /// A row is rejected if its priority is higher and its values all lie within `usual`.
    highest_priority: f64,
    usual: Vec<[f64; 2]>,
    priorities: Vec<f64>,
    weights: Vec<f64>,
    numbers: Vec<f64>,
}

impl Sample {
    pub fn new(dimensions: usize, noise_width: usize, seed: u64) -> Self {
        let width = dimensions + noise_width;
        Self {
            dimensions,
            width,
            seed: scramble(seed),
            capacity: MOST_ROWS.min(MOST_NUMBERS / width),
            highest_priority: f64::INFINITY,
            usual: Vec::new(),
            priorities: Vec::new(),
            weights: Vec::new(),
            numbers: Vec::new(),
        }
    }

    /// For 1-D rows whose noise and covariates together are `width` numbers.
    pub fn with_covariates(width: usize, seed: u64) -> Self {
        Self {
            capacity: MOST_COVARIATE_ROWS.min(MOST_COVARIATE_NUMBERS / (1 + width)),
            ..Self::new(1, width, seed)
        }
    }

    /// An empty sample that turns away the rows that this one would.
    pub fn blank(&self) -> Self {
        let [priorities, weights, numbers] = Default::default();
        Self { usual: self.usual.clone(), priorities, weights, numbers, ..*self }
    }

    pub fn is_intact(&self, dimensions: usize, noise_width: usize) -> bool {
        (self.dimensions, self.width) == (dimensions, dimensions + noise_width)
            && self.numbers.len() == self.priorities.len() * self.width
            && self.weights.len() == self.priorities.len()
            && self.capacity > 0
    }

    /// A uniform number between 0 and 1, over the weight.
    #[inline]
    pub fn priority(&self, row: u64, weight: f64) -> f64 {
        (scramble(row ^ self.seed) >> 11) as f64 / (1u64 << 53) as f64 / weight
    }

    /// Whether [`add`](Self::add) would keep this row, for now.
    #[inline]
    pub fn wants(&self, row: u64, values: &[f64], weight: f64) -> bool {
        self.priority(row, weight) <= self.highest_priority
            || values.iter().zip(&self.usual).any(|(value, [low, high])| value < low || value > high)
    }

    #[inline]
    pub fn add(&mut self, row: u64, values: &[f64], noise: &[f64], weight: f64) {
        if self.wants(row, values, weight) {
            self.priorities.push(self.priority(row, weight));
            self.weights.push(weight);
            self.numbers.extend_from_slice(values);
            self.numbers.extend_from_slice(noise);
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        self.priorities.append(&mut other.priorities);
        self.weights.append(&mut other.weights);
        self.numbers.append(&mut other.numbers);
        self.keep_bounded();
    }

    pub fn keep_bounded(&mut self) {
        if self.priorities.len() <= self.capacity + self.capacity / 4 {
            return;
        }
        let extreme;
        (self.highest_priority, self.usual, extreme) = self.choose();
        let mut kept = 0;
        for (row, extreme) in extreme.into_iter().enumerate() {
            if extreme || self.priorities[row] <= self.highest_priority {
                (self.priorities[kept], self.weights[kept]) = (self.priorities[row], self.weights[row]);
                self.numbers.copy_within(row * self.width..(row + 1) * self.width, kept * self.width);
                kept += 1;
            }
        }
        self.priorities.truncate(kept);
        self.weights.truncate(kept);
        self.numbers.truncate(kept * self.width);
    }

    /// The highest priority that is kept, the usual range of each coordinate, and which rows lie outside it.
    fn choose(&self) -> (f64, Vec<[f64; 2]>, Vec<bool>) {
        let highest_priority =
            *self.priorities.clone().select_nth_unstable_by(self.capacity - 1, f64::total_cmp).1;
        let rows = || self.numbers.chunks_exact(self.width);
        // For each coordinate and sign, the largest signed values, in falling order.
        let mut records =
            vec![[[f64::NEG_INFINITY; EXTREMES + 1]; 2]; self.dimensions.min(MAX_DENSE_DIMENSIONS)];
        for row in rows() {
            for (ends, &value) in records.iter_mut().zip(row) {
                for (end, signed) in
                    ends.iter_mut().zip([-value, value]).filter(|(end, signed)| *signed > end[EXTREMES])
                {
                    end[EXTREMES] = signed;
                    end.sort_unstable_by(|x, y| y.total_cmp(x));
                }
            }
        }
        let usual: Vec<[f64; 2]> =
            records.iter().map(|[low, high]| [-low[EXTREMES], high[EXTREMES]]).collect();
        let outside =
            |row: &[f64]| row.iter().zip(&usual).any(|(value, [low, high])| value < low || value > high);
        let mut extreme: Vec<bool> = rows().map(outside).collect();
        // The rows that mark the range must stay too, or it would narrow each time.
        for (a, bound) in usual.iter().enumerate().flat_map(|(a, ends)| ends.map(|bound| (a, bound))) {
            let markers = rows().enumerate().filter(|(_, row)| row[a] == bound);
            if let Some((marker, _)) = markers.min_by_key(|(row, _)| self.priorities[*row].to_bits()) {
                extreme[marker] = true;
            }
        }
        (highest_priority, usual, extreme)
    }

    /// Unless it holds all rows: the highest priority among the [`rows`](Self::rows) that are no extremes, and those of
    /// the extremes.
    pub fn chosen_priorities(&self, offered: u64) -> Option<(f64, Vec<f64>)> {
        let (highest, _, extreme) = self.is_thinned(offered).then(|| self.choose())?;
        Some((
            highest,
            self.priorities.iter().zip(extreme).filter(|pair| pair.1).map(|pair| *pair.0).collect(),
        ))
    }

    fn is_thinned(&self, offered: u64) -> bool {
        offered > self.capacity as u64 && self.priorities.len() >= self.capacity
    }

    /// The chosen rows in random order, out of `offered`, each with its weight over its chance of being chosen.
    /// Those are scaled so that no row counts for more than one, unless its own weight does.
    pub fn rows(&self, offered: u64) -> impl Iterator<Item = (&[f64], &[f64], f64)> {
        let (highest, _, extreme) = match self.is_thinned(offered) {
            true => self.choose(),
            false => (f64::INFINITY, Vec::new(), vec![false; self.priorities.len()]),
        };
        // Given that a row was chosen, this is uniform whatever its weight.
        let place = |row: usize| (self.priorities[row] * self.weights[row].max(highest.recip())).to_bits();
        let chosen = (0..extreme.len()).filter(|&row| self.priorities[row] <= highest || extreme[row]);
        let mut order: Vec<(u64, usize)> = chosen.map(|row| (place(row), row)).collect();
        order.par_sort_unstable();
        order.into_iter().map(move |(_, row)| {
            let (values, noise) = self.numbers[row * self.width..][..self.width].split_at(self.dimensions);
            let own = self.weights[row] * highest.min(1.0);
            (values, noise, if extreme[row] { own } else { own.max(highest.recip().min(1.0)) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weighted_sample_keeps_the_heavy_row_and_each_row_s_share() {
        let weight = |i: u32| if i == 77 { 30_000.0 } else { [0.5, 2.5][i as usize % 2] };
        let mut sample = Sample { capacity: 2000, ..Sample::new(1, 0, 1) };
        (0..20_000)
            .for_each(|i| sample.add(i.into(), &[f64::from(i % 2 + u32::from(i == 77))], &[], weight(i)));
        let mut sums = [0.0; 3];
        sample.rows(20_000).for_each(|(values, _, weight)| sums[values[0] as usize] += weight);
        for (sum, share) in sums.iter().zip([1.0 / 12.0, 5.0 / 12.0, 0.5]) {
            assert!((sum / sums.iter().sum::<f64>() - share).abs() < 0.015, "{sums:?}");
        }
    }

    #[test]
    fn sorted_chunks_give_the_whole_input_s_sample_with_its_outlier() {
        let row = |i: u64| [i as f64, if i == 4321 { 1e9 } else { (i as f64).sin() }];
        let in_chunks = |length: u64| {
            let mut sample = Sample { capacity: 400, ..Sample::new(2, 0, 1) };
            for start in (0..20_000).step_by(length as usize) {
                let mut part = sample.blank();
                (start..start + length).for_each(|i| part.add(i, &row(i), &[], 1.0));
                sample.merge(part);
            }
            sample.rows(20_000).map(|(values, _, weight)| (values.to_vec(), weight)).collect::<Vec<_>>()
        };
        let whole = in_chunks(20_000);
        assert_eq!(whole, in_chunks(100));
        assert!(whole.len() < 440 && whole.iter().any(|(values, weight)| values[1] == 1e9 && *weight < 0.03));
        let mean = whole[..390].iter().map(|(values, _)| values[0]).sum::<f64>() / 390.0;
        assert!((mean - 10_000.0).abs() < 1_000.0, "{mean}");
    }
}
