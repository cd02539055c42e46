//! What a report keeps of the rows as they stream past: a seeded sample, and the most extreme.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tweedie_batch::{Noise, Row, RowCopier};

/// More rows than this would not change a plot to the eye.
const SAMPLE_ROWS: usize = 50_000;

/// Wide rows get a smaller sample, which holds at most this many numbers (32 MB).
const SAMPLE_NUMBERS: usize = 4_000_000;

/// Columns past these are fitted and denoised, but not drawn.
const DRAWN_COLUMNS: usize = 3;

/// Extreme rows that are kept at each end of a single column; half as many for each of several.
const EXTREME_ROWS: usize = 10;

/// Whether a value is a noisy measurement: neither missing, nor exact, nor infinitely noisy.
pub fn is_noisy(value: f64, se: f64) -> bool {
    value.is_finite() && se > 0.0 && se.is_finite()
}

pub struct Extreme {
    position: u64,
    pub name: String,
    pub row: Row,
}

/// The rows at one end of one column, the most extreme first.
pub struct End {
    pub column: usize,
    /// 1 for the highest rows, −1 for the lowest.
    pub sign: f64,
    pub rows: Vec<Extreme>,
}

/// Bounded in size, and the same however the rows were cut into chunks.
pub struct Kept {
    /// A uniform sample of the noisy rows, in random order, so any prefix is one too.
    pub sample: Vec<Row>,
    /// How many rows the sample was drawn from.
    pub noisy_rows: u64,
    /// The high end, then the low end, of each drawn column.
    pub ends: Vec<End>,
    pub shared_noise: Option<Noise<'static>>,
}

impl Kept {
    /// How many columns have plots of their own: the first few.
    pub fn drawn_columns(&self) -> usize {
        self.ends.len() / 2
    }
}

pub struct Collector {
    kept: Kept,
    rows_seen: u64,
    /// The sum of the noisy rows' weights.
    weight: f64,
    rng: Xoshiro256PlusPlus,
}

impl Collector {
    pub fn new() -> Self {
        let kept = Kept { sample: Vec::new(), noisy_rows: 0, ends: Vec::new(), shared_noise: None };
        Self { kept, rows_seen: 0, weight: 0.0, rng: Xoshiro256PlusPlus::seed_from_u64(0) }
    }

    pub fn rows_seen(&self) -> u64 {
        self.rows_seen
    }

    /// Takes the next chunk of the input. `name` gives the name of a row of the chunk.
    pub fn add(&mut self, chunk: &RowCopier, name: &dyn Fn(usize) -> String) {
        let (n, d) = chunk.values.dim();
        if n == 0 {
            return;
        }
        let kept = &mut self.kept;
        if self.rows_seen == 0 {
            kept.shared_noise = chunk.shared_noise();
        }
        self.rows_seen += n as u64;
        let noisy = |i: usize, j: usize| is_noisy(chunk.values[[i, j]], chunk.se(i, j));

        let width = 2 * d + chunk.row(0).correlations.len();
        let capacity = (SAMPLE_NUMBERS / width).clamp(1, SAMPLE_ROWS);
        for i in (0..n).filter(|&i| (0..d).any(|j| noisy(i, j))) {
            kept.noisy_rows += 1;
            // A weighted row is sampled as its copies would be.
            let before = self.weight;
            self.weight += chunk.weight(i).max(0.0);
            let free = (self.weight.ceil() as usize).min(capacity).saturating_sub(kept.sample.len());
            kept.sample.extend((0..free).map(|_| chunk.row(i)));
            let replaced = capacity as f64 * (self.weight / before.max(capacity as f64)).ln();
            for _ in 0..(replaced + self.rng.random::<f64>()) as usize {
                kept.sample[self.rng.random_range(0..capacity)] = chunk.row(i);
            }
        }

        if kept.ends.is_empty() {
            let both = |column| [1.0, -1.0].map(|sign| End { column, sign, rows: Vec::new() });
            kept.ends = (0..d.min(DRAWN_COLUMNS)).flat_map(both).collect();
        }
        let limit = if d == 1 { EXTREME_ROWS } else { EXTREME_ROWS / 2 };
        for End { column, sign, rows } in &mut kept.ends {
            let height = |i: usize| *sign * chunk.values[[i, *column]];
            let least =
                rows.get(limit - 1).map_or(f64::NEG_INFINITY, |last| *sign * last.row.values[*column]);
            let mut candidates: Vec<_> =
                (0..n).filter(|&i| height(i) >= least && noisy(i, *column)).collect();
            // The two ends break ties in opposite ways, so that they never claim the same row.
            let rank = |value: f64, position: u64| (-*sign * value, *sign * position as f64);
            let by_rank = |a: (f64, f64), b| a.partial_cmp(&b).expect("noisy values are finite");
            let rank_in_chunk = |i: usize| rank(chunk.values[[i, *column]], i as u64);
            if candidates.len() > limit {
                candidates
                    .select_nth_unstable_by(limit, |&a, &b| by_rank(rank_in_chunk(a), rank_in_chunk(b)));
            }
            let extreme = |i: usize| Extreme { position: chunk.number(i), name: name(i), row: chunk.row(i) };
            rows.extend(candidates.into_iter().take(limit).map(extreme));
            let rank_of = |extreme: &Extreme| rank(extreme.row.values[*column], extreme.position);
            rows.sort_by(|a, b| by_rank(rank_of(a), rank_of(b)));
            rows.truncate(limit);
        }
    }

    pub fn finish(mut self) -> Kept {
        self.kept.sample.shuffle(&mut self.rng);
        // In a short table, the two ends must not list the same rows.
        let half = usize::try_from(self.kept.noisy_rows / 2).unwrap_or(usize::MAX);
        for end in &mut self.kept.ends {
            end.rows.truncate(half);
        }
        self.kept
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};
    use tweedie_batch::Rows;

    use super::*;

    /// Rows 0, 1, 2, …, each with its own number as its value.
    fn collect_sorted(rows: usize, chunk_rows: usize) -> Kept {
        let all = Array2::from_shape_fn((rows, 1), |(i, _)| i as f64);
        let mut collector = Collector::new();
        for values in all.axis_chunks_iter(Axis(0), chunk_rows) {
            let rows = Rows::new(values, Noise::sigma(1.0));
            let chunk = RowCopier::new(collector.rows_seen(), &rows).unwrap();
            collector.add(&chunk, &|i| format!("row {}", values[[i, 0]]));
        }
        collector.finish()
    }

    #[test]
    fn the_sample_is_bounded_uniform_and_blind_to_chunking() {
        let values = |kept: Kept| kept.sample.iter().map(|row| row.values[0]).collect::<Vec<_>>();
        let sample = values(collect_sorted(400_000, 400_000));
        assert_eq!(sample, values(collect_sorted(400_000, 7_001)));
        assert_eq!(sample.len(), SAMPLE_ROWS);
        for tenth in 0..10 {
            let count = sample.iter().filter(|&&value| value as usize / 40_000 == tenth).count();
            assert!(count.abs_diff(SAMPLE_ROWS / 10) < 300, "{count} rows from tenth {tenth}");
        }
    }

    #[test]
    fn the_ends_are_those_of_all_rows() {
        let kept = collect_sorted(1_000, 3);
        let names = |end: &End| end.rows.iter().map(|extreme| extreme.name.clone()).collect::<Vec<_>>();
        assert_eq!(names(&kept.ends[0]), (990..1_000).rev().map(|i| format!("row {i}")).collect::<Vec<_>>());
        assert_eq!(names(&kept.ends[1]), (0..10).map(|i| format!("row {i}")).collect::<Vec<_>>());
    }
}
