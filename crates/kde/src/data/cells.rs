//! Groups of 1-D rows with nearly one value and one noise, and how to make fewer of them.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::points::{NoiseForm, Points, weighted_quantile};
use crate::numeric::columns::Columns;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub count: f64,
    /// The mean of the rows' values.
    pub value: f64,
    /// The variance of the rows' values.
    pub spread: f64,
    /// The mean of the rows' noise variances.
    pub noise: f64,
}

impl Cell {
    /// The noise of one point that stands for the whole cell.
    ///
    /// A narrow cell's mean lacks the spread within it, so that much is taken off. A wide cell is
    /// blurred by its own width, so that a fit cannot mistake it for a spike.
    pub fn effective_noise(&self) -> f64 {
        if self.spread <= self.noise / 8.0 {
            self.noise - self.spread
        } else {
            self.noise + 12.0 * self.spread
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        let count = self.count + other.count;
        let (share, step) = (other.count / count, other.value - self.value);
        self.spread += share * (other.spread - self.spread + (1.0 - share) * step * step);
        self.noise += share * (other.noise - self.noise);
        self.value += share * step;
        self.count = count;
    }

    /// Two values, of half the count each, with the cell's mean and spread.
    pub fn pair(&self) -> [f64; 2] {
        [self.value - self.spread.sqrt(), self.value + self.spread.sqrt()]
    }
}

impl Points {
    /// Coordinate a of one point.
    #[inline(always)]
    pub fn cell(&self, row: usize, a: usize) -> Cell {
        Cell {
            count: self.weight(row),
            value: self.values.get(row, a),
            spread: 0.0,
            noise: self.noise_entry(row, a, a),
        }
    }
}

pub fn total(cells: &[Cell]) -> f64 {
    cells.iter().map(|cell| cell.count).sum()
}

/// The value of `key` below which `share` of the rows lie.
pub fn quantile(cells: &[Cell], share: f64, key: impl Fn(&Cell) -> f64) -> f64 {
    weighted_quantile(&mut cells.iter().map(|cell| (key(cell), cell.count)).collect::<Vec<_>>(), share)
}

/// [`quantile`] for several shares.
pub fn quantiles<const N: usize>(cells: &[Cell], shares: [f64; N], key: impl Fn(&Cell) -> f64) -> [f64; N] {
    let mut pairs: Vec<_> = cells.iter().map(|cell| (key(cell), cell.count)).collect();
    shares.map(|share| weighted_quantile(&mut pairs, share))
}

/// Each cell's noise variance, as the mean of those in its `band`.
///
/// A cell's own mean noise errs for all its rows at once, or follows their value, and a regression would take that for a trend.
pub fn band_noises(cells: &[Cell], band: impl Fn(&Cell) -> u64) -> Vec<f64> {
    let mut bands: HashMap<u64, Cell> = HashMap::default();
    for cell in cells {
        bands.entry(band(cell)).and_modify(|all| all.absorb(cell)).or_insert(*cell);
    }
    cells.iter().map(|cell| bands[&band(cell)].noise).collect()
}

pub fn to_points(cells: &[Cell]) -> Points {
    Points {
        values: Columns::of_rows(cells.iter().map(|cell| [cell.value])),
        noise: Columns::of_rows(cells.iter().map(|cell| [cell.effective_noise()])),
        weights: Columns::from_values(cells.iter().map(|cell| cell.count)),
        ..Points::new(1, NoiseForm::Diagonal)
    }
}

/// How far to merge neighbouring cells.
#[derive(Clone, Copy)]
pub struct Pooling {
    /// Cells this close always merge, in noise sds.
    pub width: f64,
    /// Bands of noise for each doubling of the sd.
    pub bands_per_octave: f64,
    /// Past this many cells, light ones merge more widely. Crowded places keep their detail.
    pub most: usize,
}

impl Pooling {
    pub fn apply(mut self, cells: &[Cell]) -> Vec<Cell> {
        let mut pooled = self.sweep(cells, |_, _| false);
        if pooled.len() <= self.most {
            return pooled;
        }
        let median = quantile(cells, 0.5, |cell| cell.value);
        // A cell stays narrow beside its distance from the median, which keeps outliers apart.
        let (mut light, mut narrow) = (total(cells) / self.most as f64, 1.0 / 64.0);
        while pooled.len() > self.most {
            (light, narrow) = (light * 1.5, narrow * 2.0);
            pooled = self.sweep(&pooled, |count, [low, high]| {
                count <= light && high - low <= narrow * (low - median).abs().min((high - median).abs())
            });
            self.bands_per_octave /= 2.0;
        }
        pooled
    }

    /// [`apply`](Self::apply), after which the cells of a band have one noise.
    pub fn apply_levelled(self, cells: &[Cell]) -> Vec<Cell> {
        let (band, pooled) = (self.band(cells), self.apply(cells));
        let noises = band_noises(&pooled, |cell| band(cell).into());
        pooled.into_iter().zip(noises).map(|(cell, noise)| Cell { noise, ..cell }).collect()
    }

    fn band(self, cells: &[Cell]) -> impl Fn(&Cell) -> u32 + use<> {
        let quietest = cells.iter().map(|cell| cell.noise).fold(f64::INFINITY, f64::min);
        move |cell| (((cell.noise / quietest).log2() / 2.0 + 1e-3) * self.bands_per_octave) as u32
    }

    fn sweep(self, cells: &[Cell], may_merge: impl Fn(f64, [f64; 2]) -> bool) -> Vec<Cell> {
        let band = self.band(cells);
        let mut sorted: Vec<(u32, Cell)> = cells.iter().map(|cell| (band(cell), *cell)).collect();
        sorted.par_sort_by(|x, y| x.0.cmp(&y.0).then(x.1.value.total_cmp(&y.1.value)));
        let mut pooled: Vec<Cell> = Vec::new();
        let mut start = (u32::MAX, 0.0);
        for (band, cell) in sorted {
            let joins = |last: &Cell| {
                cell.value - start.1 <= self.width * cell.noise.sqrt()
                    || may_merge(last.count + cell.count, [start.1, cell.value])
            };
            match pooled.last_mut() {
                Some(last) if band == start.0 && joins(last) => last.absorb(&cell),
                _ => {
                    pooled.push(cell);
                    start = (band, cell.value);
                }
            }
        }
        pooled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooling_keeps_moments_spikes_and_outliers() {
        let single = |value| Cell { count: 1.0, value, spread: 0.0, noise: 1.0 };
        let mut cells: Vec<Cell> = (0..5000).map(|i| single(f64::from(i) * 100.0)).collect();
        cells.extend([Cell { count: 900.0, ..single(1234.5) }, single(1e9)]);
        let pooled = Pooling { width: 0.5, bands_per_octave: 4.0, most: 500 }.apply(&cells);
        assert!(pooled.len() <= 500);
        assert!(pooled.contains(&cells[5000]) && pooled.contains(&cells[5001]));
        let [before, after] = [cells, pooled].map(|cells| {
            cells[1..].iter().fold(cells[0], |mut whole, cell| {
                whole.absorb(cell);
                whole
            })
        });
        assert_eq!(before.count, after.count);
        assert!(
            (before.value / after.value - 1.0).abs() < 1e-10
                && (before.spread / after.spread - 1.0).abs() < 1e-10
        );
    }
}
