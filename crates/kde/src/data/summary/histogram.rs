//! The 1-D summary: a sparse histogram over value and noise.
//!
//! Each cell sums whole numbers, which floating point does exactly, so the order of rows changes nothing.
//! Only fractional weights are rounded.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::cells::{Cell, Pooling};
use crate::numeric::simd::{Level, ROUNDER, Simd, Vectorised, nearest_integer};

/// A row's place within its cell is rounded to 2⁻¹² of the cell's width.
const TICK_BITS: u32 = 12;
const TICKS: f64 = (1 << TICK_BITS) as f64;
/// A row's noise variance within its band is cut to this many bits.
const NOISE_BITS: u32 = 20;
/// The cells of a [`Window`] for a shared noise, and for one band of noise.
const SHARED_WINDOW: usize = 4096;
const BAND_WINDOW: usize = 768;
/// The bands that get a window, around the usual one.
const BANDS: usize = 256;
const FEWEST_FOR_WINDOWS: usize = 4096;
/// The most rows that wait to be counted while more are coming, and between chunks.
const MOST_LISTED: [usize; 2] = [1 << 16, 256];
/// Rows whose places are found together.
const RUN: usize = 64;

/// Each doubling of the noise variance usually has 2^this bands.
pub const BAND_BITS: u32 = 3;

/// The usual band of a cell.
pub fn band(cell: &Cell) -> u64 {
    cell.noise.to_bits() >> (52 - BAND_BITS)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// The noise variance of all rows, if they share one.
    pub shared_noise: Option<f64>,
    /// Cells in a noise sd.
    pub cells_per_sd: f64,
    /// Each doubling of the noise variance has 2^this bands.
    pub band_bits: u32,
    /// Past this many cells, light ones are pooled.
    pub most_cells: usize,
}

impl Grid {
    fn band_shift(&self) -> u32 {
        52 - self.band_bits
    }

    /// The band of a noise variance, and its place within that.
    #[inline(always)]
    fn band(&self, noise: f64) -> (u64, u64) {
        let bits = noise.to_bits() >> (self.band_shift() - NOISE_BITS);
        (bits >> NOISE_BITS, bits & ((1 << NOISE_BITS) - 1))
    }

    fn ticks_per_unit(&self, band: u64) -> f64 {
        let noise = self.shared_noise.unwrap_or(f64::from_bits(band << self.band_shift()));
        self.cells_per_sd * TICKS / noise.sqrt()
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sums {
    count: f64,
    ticks: f64,
    squares: f64,
    noise: f64,
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.ticks += other.ticks;
        self.squares += other.squares;
        self.noise += other.noise;
    }
}

/// The band of noise, and the bits of the cell's number as an `f64`, which cannot overflow.
type Key = (u64, u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Histogram {
    pub grid: Grid,
    fine: HashMap<Key, Sums>,
    /// The values and noises of rows that are not yet counted. Many are counted faster together, and a few take less room so.
    listed: [Vec<f64>; 2],
    /// What was pooled to keep within the bound.
    pooled: Vec<Cell>,
}

/// Roughly the median.
fn middle(values: &[f64]) -> f64 {
    let mut probes: Vec<f64> = values.iter().step_by(values.len() / 16 + 1).copied().collect();
    probes.sort_unstable_by(f64::total_cmp);
    probes[probes.len() / 2]
}

/// The cells of one band where most rows lie, in an array, so that only the other rows are hashed.
struct Window {
    ticks_per_unit: f64,
    first: i64,
    /// The count and the ticks in one word; the squared ticks; the noise.
    cells: Vec<[u64; 3]>,
}

impl Window {
    /// Few enough that their ticks cannot carry into the count.
    const MOST_ROWS: usize = 1 << 19;

    fn around(centre: f64, ticks_per_unit: f64, cells: usize) -> Self {
        let position = centre * ticks_per_unit;
        let cells = if position.abs() < ROUNDER / 8.0 { cells } else { 0 };
        let first = (nearest_integer(position) >> TICK_BITS) - cells as i64 / 2;
        Self { ticks_per_unit, first, cells: vec![[0; 3]; cells] }
    }

    /// The ticks from its start to the value. The number is huge if the value lies before it.
    #[inline(always)]
    fn offset(&self, value: f64) -> u64 {
        nearest_integer(value * self.ticks_per_unit).wrapping_sub(self.first << TICK_BITS) as u64
    }

    /// If the value lies within, counts it and gives the sum of its cell's noise.
    #[inline(always)]
    fn add(&mut self, value: f64) -> Option<&mut u64> {
        let offset = self.offset(value);
        self.cells.get_mut((offset >> TICK_BITS) as usize).map(|cell| Self::count(cell, offset))
    }

    /// Counts the values if all lie within a [`SHARED_WINDOW`]. One test serves them all.
    #[inline(always)]
    fn add_run(&mut self, values: &[f64; RUN]) -> bool {
        let (mut offsets, mut all_bits) = ([0; RUN], 0);
        for i in 0..RUN {
            offsets[i] = self.offset(values[i]);
            all_bits |= offsets[i];
        }
        let is_within = all_bits >> TICK_BITS < SHARED_WINDOW as u64;
        let Some(cells) = self.cells.first_chunk_mut::<SHARED_WINDOW>().filter(|_| is_within) else {
            return false;
        };
        for &offset in &offsets {
            Self::count(&mut cells[(offset >> TICK_BITS) as usize % SHARED_WINDOW], offset);
        }
        true
    }

    #[inline(always)]
    fn count([packed, squares, noise]: &mut [u64; 3], offset: u64) -> &mut u64 {
        let ticks = offset & ((1 << TICK_BITS) - 1);
        (*packed, *squares) = (*packed + (1 << 32) + ticks, *squares + ticks * ticks);
        noise
    }
}

/// Counts each run of values that lies within the window, and gives back the other values.
struct AddRuns<'a> {
    window: &'a mut Window,
    values: &'a [f64],
}

impl Vectorised for AddRuns<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, _: S) -> Vec<f64> {
        let (runs, rest) = self.values.as_chunks::<RUN>();
        let mut left = rest.to_vec();
        for run in runs {
            if !self.window.add_run(run) {
                left.extend_from_slice(run);
            }
        }
        left
    }
}

impl Histogram {
    pub fn new(grid: Grid) -> Self {
        Self { grid, fine: HashMap::default(), listed: Default::default(), pooled: Vec::new() }
    }

    pub fn fine_cells(&self) -> usize {
        self.fine.len()
    }

    /// `value` is finite, `noise` is a positive, finite variance, and `weight` is positive.
    #[inline]
    pub fn add(&mut self, value: f64, noise: f64, weight: f64) {
        if weight != 1.0 {
            return self.count(value, noise, weight);
        }
        self.listed[0].push(value);
        self.listed[1].push(noise);
        if self.listed[0].len() >= MOST_LISTED[0] {
            self.count_listed();
        }
    }

    fn count_listed(&mut self) {
        let [values, noises] = std::mem::take(&mut self.listed);
        self.count_all(&values, &noises);
    }

    #[inline]
    fn count(&mut self, value: f64, noise: f64, weight: f64) {
        let (key, sums) = self.locate(value, noise, weight);
        self.fine.entry(key).or_default().add(&sums);
    }

    /// A row's cell, and what it adds to that.
    #[inline]
    fn locate(&self, value: f64, noise: f64, weight: f64) -> (Key, Sums) {
        let (band, within_band) =
            if self.grid.shared_noise.is_some() { (0, 0) } else { self.grid.band(noise) };
        let position = value * self.grid.ticks_per_unit(band);
        let (cell, ticks) = if position.abs() < ROUNDER / 4.0 {
            let whole = nearest_integer(position);
            ((whole >> TICK_BITS) as f64, (whole & ((1 << TICK_BITS) - 1)) as f64)
        } else {
            let cell = (position / TICKS).floor();
            (cell, (position - cell * TICKS).round())
        };
        let [ticks, squares, noise] = [ticks, ticks * ticks, within_band as f64].map(|sum| weight * sum);
        ((band, cell.to_bits()), Sums { count: weight, ticks, squares, noise })
    }

    /// The same as [`add`](Self::add) for each row. `se` is empty if the noise is shared.
    pub fn add_slices(&mut self, values: &[f64], se: &[f64]) {
        self.count_all(values, &Vec::from_iter(se.iter().map(|se| se * se)));
    }

    fn count_all(&mut self, values: &[f64], noises: &[f64]) {
        if values.len() < FEWEST_FOR_WINDOWS {
            let noise = |row: usize| noises.get(row).copied().unwrap_or_default();
            return values.iter().enumerate().for_each(|(row, &value)| self.count(value, noise(row), 1.0));
        }
        for (run, values) in values.chunks(Window::MOST_ROWS).enumerate() {
            match self.grid.shared_noise {
                Some(_) => self.add_shared(values),
                None => self.add_banded(values, &noises[run * Window::MOST_ROWS..][..values.len()]),
            }
        }
    }

    fn add_shared(&mut self, values: &[f64]) {
        let mut window = Window::around(middle(values), self.grid.ticks_per_unit(0), SHARED_WINDOW);
        for value in Level::best().run_as::<1, _>(AddRuns { window: &mut window, values }) {
            if window.add(value).is_none() {
                self.count(value, 0.0, 1.0);
            }
        }
        self.absorb(0, &window);
    }

    fn add_banded(&mut self, values: &[f64], noises: &[f64]) {
        let (grid, centre) = (self.grid, middle(values));
        let first_band = grid.band(middle(noises)).0.saturating_sub(BANDS as u64 / 2);
        let mut windows: Vec<Option<Window>> = std::iter::repeat_with(|| None).take(BANDS).collect();
        for (&value, &noise) in values.iter().zip(noises) {
            let (band, within_band) = grid.band(noise);
            let place = windows.get_mut(band.wrapping_sub(first_band) as usize);
            let open = || Window::around(centre, grid.ticks_per_unit(band), BAND_WINDOW);
            match place.and_then(|place| place.get_or_insert_with(open).add(value)) {
                Some(sum) => *sum += within_band,
                None => self.count(value, noise, 1.0),
            }
        }
        for (band, window) in (first_band..).zip(&windows) {
            window.iter().for_each(|window| self.absorb(band, window));
        }
    }

    fn absorb(&mut self, band: u64, window: &Window) {
        for (cell, &[packed, squares, noise]) in
            (window.first..).zip(&window.cells).filter(|(_, sums)| sums[0] != 0)
        {
            let (count, ticks) = ((packed >> 32) as f64, f64::from(packed as u32));
            let sums = Sums { count, ticks, squares: squares as f64, noise: noise as f64 };
            self.fine.entry((band, (cell as f64).to_bits())).or_default().add(&sums);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, sums) in &other.fine {
            self.fine.entry(*key).or_default().add(sums);
        }
        self.listed.iter_mut().zip(other.listed).for_each(|(own, more)| own.extend(more));
        self.pooled.extend(other.pooled);
        self.keep_bounded();
    }

    pub fn keep_bounded(&mut self) {
        if self.listed[0].len() > MOST_LISTED[1] {
            self.count_listed();
        }
        if self.fine.len() + self.pooled.len() > self.grid.most_cells {
            let pooling = Pooling {
                width: 1.0 / self.grid.cells_per_sd,
                bands_per_octave: f64::from(2 << self.grid.band_bits),
                most: self.grid.most_cells / 8,
            };
            self.pooled = pooling.apply(&self.cells());
            self.fine.clear();
            self.listed = Default::default();
        }
    }

    /// In an order that depends on the cells alone.
    pub fn cells(&self) -> Vec<Cell> {
        let listed =
            self.listed[0].iter().zip(&self.listed[1]).map(|(&value, &noise)| self.locate(value, noise, 1.0));
        let mut fine = Vec::from_iter(self.fine.iter().map(|(key, sums)| (*key, *sums)).chain(listed));
        fine.sort_unstable_by_key(|(key, _)| *key);
        fine.dedup_by(|next, last| (next.0 == last.0).then(|| last.1.add(&next.1)).is_some());
        let decode = |((band, cell), sums): (Key, Sums)| {
            let (scale, ticks) = (self.grid.ticks_per_unit(band), sums.ticks / sums.count);
            let [low, high] = [band, band + 1].map(|band| f64::from_bits(band << self.grid.band_shift()));
            let within_band = sums.noise / sums.count / f64::from(1 << NOISE_BITS);
            Cell {
                count: sums.count,
                value: (f64::from_bits(cell) * TICKS + ticks) / scale,
                spread: (sums.squares / sums.count - ticks * ticks).max(0.0) / (scale * scale),
                noise: self.grid.shared_noise.unwrap_or(low + (high - low) * within_band),
            }
        };
        fine.into_iter().map(decode).chain(self.pooled.iter().copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_equals_adding_one_by_one() {
        let grid = Grid { shared_noise: Some(4.0), cells_per_sd: 8.0, band_bits: 3, most_cells: 1 << 17 };
        for offset in [0.0, -3e5, 1e11, 1e30] {
            // Some runs lie wholly within the window, and some do not.
            let mut values: Vec<f64> =
                (0..5000).map(|i| offset + (f64::from(i) * 0.71).tan() * 5.0).collect();
            values.extend([1e60, -1e60, -1e13, 0.0, -0.0]);
            let (mut fast, mut plain) = (Histogram::new(grid), Histogram::new(grid));
            fast.add_slices(&values, &[]);
            values.iter().rev().for_each(|&value| plain.count(value, 4.0, 1.0));
            assert_eq!(fast.cells(), plain.cells());

            let grid = Grid { shared_noise: None, ..grid };
            let se: Vec<f64> = (0..values.len()).map(|i| (i as f64).tan().powi(2) + 1e-9).collect();
            let (mut fast, mut plain) = (Histogram::new(grid), Histogram::new(grid));
            fast.add_slices(&values, &se);
            values.iter().zip(&se).for_each(|(&value, se)| plain.count(value, se * se, 1.0));
            assert_eq!(fast.cells(), plain.cells());
        }
    }

    #[test]
    fn rows_that_wait_in_the_list_are_counted_all_the_same() {
        let grid = Grid { shared_noise: None, cells_per_sd: 8.0, band_bits: 3, most_cells: 1 << 17 };
        for rows in [3, 300, 70_000, 150_000] {
            let [mut first, mut second, mut plain] = [0; 3].map(|_| Histogram::new(grid));
            for row in 0..rows {
                let (value, noise) = (5.0 * f64::from(row).sin(), 1.0 + f64::from(row % 7));
                let weight = if row % 100 == 2 { 3.0 } else { 1.0 };
                if row % 2 == 0 { &mut first } else { &mut second }.add(value, noise, weight);
                plain.count(value, noise, weight);
            }
            first.merge(second);
            assert_eq!(first.cells(), plain.cells());
        }
    }
}
