//! A sample of runs of neighbouring rows, in which dependence between them shows.
//!
//! A run is chosen by a hash of its number, so neither the division into chunks nor their order changes the sample.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::numeric::random::scramble;

/// The rows in a run, and the most in the whole sample.
const RUN: u64 = 1 << 10;
const MOST_ROWS: usize = 1 << 15;

/// One coordinate of a row. Both numbers are NaN if the row is not a noisy measurement.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Score {
    pub value: f64,
    /// The value on a scale on which its noise sd is 1. It is infinite for a count too small to have one.
    pub z: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    /// One run in 2^this is kept.
    thinning: u32,
    /// Runs, or the parts of them that lay in one chunk, each after the number of its first row.
    parts: Vec<(u64, Vec<Score>)>,
    rows: usize,
}

impl Runs {
    /// Offers a chunk of `len` rows, numbered from `first`. `read` is given those that are wanted, as places in the
    /// chunk, and the number of their run.
    pub fn offer(
        &mut self,
        first: u64,
        len: usize,
        read: impl Fn(Range<usize>, u64) -> Result<Vec<Score>>,
    ) -> Result<()> {
        let number = |row: usize| first.wrapping_add(row as u64);
        let part = |start: usize| {
            (start < len).then(|| start..len.min(start + (RUN - number(start) % RUN) as usize))
        };
        let mut wanted: Vec<_> = std::iter::successors(part(0), |last| part(last.end)).collect();
        loop {
            wanted.retain(|rows| is_kept(number(rows.start), self.thinning));
            if self.rows + wanted.iter().map(Range::len).sum::<usize>() <= MOST_ROWS {
                break;
            }
            self.thin(self.thinning + 1);
        }
        for rows in wanted {
            self.rows += rows.len();
            self.parts.push((number(rows.start), read(rows.clone(), number(rows.start) / RUN)?));
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.thin(self.thinning.max(other.thinning));
        while self.rows > MOST_ROWS {
            self.thin(self.thinning + 1);
        }
    }

    fn thin(&mut self, thinning: u32) {
        self.parts.retain(|part| is_kept(part.0, thinning));
        (self.thinning, self.rows) = (thinning, self.parts.iter().map(|part| part.1.len()).sum());
    }

    /// The noisy measurements of each run, in the order of the rows.
    pub fn joined(&self) -> Vec<Vec<Score>> {
        let mut parts: Vec<_> = self.parts.iter().collect();
        parts.sort_by_key(|part| part.0);
        let runs = parts.chunk_by(|x, y| y.0 % RUN > 0 && y.0 - x.0 == x.1.len() as u64);
        let scores = |run: &[&(u64, Vec<Score>)]| {
            run.iter().flat_map(|part| &part.1).copied().filter(|score| !score.z.is_nan()).collect()
        };
        runs.map(scores).collect()
    }
}

fn is_kept(row: u64, thinning: u32) -> bool {
    scramble(!(row / RUN)).leading_zeros() >= thinning
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_of_any_size_and_order_give_one_bounded_sample() {
        let offer = |runs: &mut Runs, first: usize, len: usize| {
            let score = |row| Score { value: (first + row) as f64, z: 0.0 };
            runs.offer(first as u64, len.min(300_000 - first), |rows, _| Ok(rows.map(score).collect()))
                .unwrap();
        };
        let [mut whole, mut streamed, mut merged] = [(); 3].map(|()| Runs::default());
        offer(&mut whole, 0, 300_000);
        (0..300_000).step_by(777).for_each(|first| offer(&mut streamed, first, 777));
        for first in (0..300_000).step_by(50_001).rev() {
            let mut part = Runs::default();
            offer(&mut part, first, 50_001);
            merged.merge(part);
        }
        assert!(whole.joined() == streamed.joined() && whole.joined() == merged.joined());
        assert!((MOST_ROWS / 4..=MOST_ROWS).contains(&whole.joined().concat().len()));
    }
}
