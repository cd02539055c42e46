//! A table of numbers, laid out so that one column of neighbouring rows loads as one vector.

use rayon::prelude::*;

use crate::numeric::simd::tile::Tile;
use crate::numeric::simd::{Lanes, Simd, WIDEST};

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct CacheLine(pub [f64; WIDEST]);

impl CacheLine {
    /// The vector that holds `row`.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, row: usize) -> Lanes<S> {
        Lanes::load(simd, &self.0[first_lane::<S>(row)..])
    }
}

/// Rows come in groups of [`WIDEST`]; within a group, each column is one cache line.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    width: usize,
    rows: usize,
    lines: Vec<CacheLine>,
}

impl Columns {
    pub fn new(width: usize) -> Self {
        Self { width, rows: 0, lines: Vec::new() }
    }

    pub fn zeros(width: usize, rows: usize) -> Self {
        let mut columns = Self::new(width);
        columns.resize(rows);
        columns
    }

    /// On all threads. There is at least one row.
    pub fn from_rows<'a>(rows: usize, row: impl Fn(usize) -> &'a [f64] + Sync) -> Self {
        let width = row(0).len();
        let line = |index: usize| {
            let (first, column) = (index / width * WIDEST, index % width);
            CacheLine(std::array::from_fn(|lane| row((first + lane).min(rows - 1))[column]))
        };
        let lines = (0..rows.div_ceil(WIDEST) * width).into_par_iter().with_min_len(1 << 11).map(line);
        Self { width, rows, lines: lines.collect() }
    }

    /// The same as [`push`](Self::push) for each row.
    #[inline]
    pub fn of_rows<const WIDTH: usize>(rows: impl Iterator<Item = [f64; WIDTH]>) -> Self {
        let (mut columns, mut group) = (Self::new(WIDTH), [CacheLine([0.0; WIDEST]); WIDTH]);
        columns.reserve(rows.size_hint().0);
        rows.for_each(|row| {
            group.iter_mut().zip(row).for_each(|(line, value)| line.0[columns.rows % WIDEST] = value);
            columns.rows += 1;
            if columns.rows.is_multiple_of(WIDEST) {
                columns.lines.extend_from_slice(&group);
            }
        });
        if !columns.rows.is_multiple_of(WIDEST) {
            columns.lines.extend_from_slice(&group);
            columns.pad();
        }
        columns
    }

    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let mut column = Self::of_rows(values.into_iter().map(|value| [value]));
        if let (Some(last), used @ 1..) = (column.lines.last_mut(), column.rows % WIDEST) {
            last.0[used..].fill(0.0);
        }
        column
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn resize(&mut self, rows: usize) {
        self.rows = rows;
        self.lines.resize(rows.div_ceil(WIDEST) * self.width, CacheLine([0.0; WIDEST]));
    }

    pub fn reserve(&mut self, rows: usize) {
        self.lines.reserve(rows.div_ceil(WIDEST) * self.width);
    }

    /// Whether every number passes the test, those that pad the last vector too.
    pub fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        self.lines.iter().all(|line| line.0.iter().fold(true, |all, &value| all & test(value)))
    }

    /// Adds a row for each of `values`, to a table of one column that has no rows yet.
    pub fn load_slice(&mut self, values: &[f64], padding: Option<f64>, convert: impl Fn(f64) -> f64) {
        let (whole, rest) = values.as_chunks::<WIDEST>();
        self.lines
            .extend(whole.iter().map(|line| CacheLine(std::array::from_fn(|lane| convert(line[lane])))));
        self.rows = whole.len() * WIDEST;
        rest.iter().for_each(|&value| self.push_padded(&[convert(value)], padding));
    }

    pub fn copy_column(&self, column: usize, into: &mut [f64]) {
        let (whole, rest) = into.as_chunks_mut::<WIDEST>();
        let mut lines = self.lines[column..].iter().step_by(self.width);
        whole.iter_mut().zip(&mut lines).for_each(|(place, line)| *place = line.0);
        rest.iter_mut().zip(lines.flat_map(|line| line.0)).for_each(|(place, value)| *place = value);
    }

    pub fn set_column(&mut self, column: usize, values: &[f64]) {
        let (whole, rest) = values.as_chunks::<WIDEST>();
        let mut lines = self.lines.iter_mut().skip(column).step_by(self.width);
        whole.iter().zip(&mut lines).for_each(|(values, line)| line.0 = *values);
        lines.take(1).for_each(|line| line.0[..rest.len()].copy_from_slice(rest));
    }

    /// The [`WIDEST`] rows from `row` on, which is a multiple of that.
    #[inline(always)]
    pub fn group(&self, row: usize) -> &[CacheLine] {
        &self.lines[row / WIDEST * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn group_mut(&mut self, row: usize) -> &mut [CacheLine] {
        &mut self.lines[row / WIDEST * self.width..][..self.width]
    }

    /// Every column of the rows from `row` on. Past the last group of rows, the tile repeats its first vector.
    #[inline(always)]
    pub fn load_tile<S: Simd>(&self, simd: S, row: usize, into: &mut [Tile<S>]) {
        let next = if row + Lanes::<S>::COUNT < self.rows { row + Lanes::<S>::COUNT } else { row };
        for ((tile, first), second) in into.iter_mut().zip(self.group(row)).zip(self.group(next)) {
            *tile = [first.load(simd, row), second.load(simd, next)];
        }
    }

    #[inline]
    pub fn values_of(&self, row: usize) -> impl Iterator<Item = f64> {
        self.group(row).iter().map(move |line| line.0[row % WIDEST])
    }

    /// The rows, one after another, and then `spare` zeros.
    pub fn to_rows(&self, spare: usize) -> Vec<f64> {
        let mut rows = Vec::with_capacity(self.rows * self.width + spare);
        (0..self.rows).for_each(|row| rows.extend(self.values_of(row)));
        rows.resize(rows.len() + spare, 0.0);
        rows
    }

    /// The lanes past the last of these rows repeat an earlier one.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut lines = Vec::with_capacity(rows.len().div_ceil(WIDEST) * self.width);
        for rows in rows.chunks(WIDEST) {
            let first = lines.len();
            lines.resize(first + self.width, CacheLine([0.0; WIDEST]));
            for lane in 0..WIDEST {
                let row = *rows.get(lane).unwrap_or(&rows[0]);
                for (line, source) in lines[first..].iter_mut().zip(self.group(row)) {
                    line.0[lane] = source.0[row % WIDEST];
                }
            }
        }
        Self { width: self.width, rows: rows.len(), lines }
    }

    /// One column, as a table.
    pub fn only(&self, column: usize) -> Self {
        let lines = self.lines.iter().skip(column).step_by(self.width).copied().collect();
        Self { width: 1, rows: self.rows, lines }
    }

    /// The first `rows`, which are a multiple of [`WIDEST`].
    pub fn first_groups(&self, rows: usize) -> Self {
        Self { width: self.width, rows, lines: self.lines[..rows / WIDEST * self.width].to_vec() }
    }

    /// Its own rows are a multiple of [`WIDEST`].
    pub fn append(&mut self, mut other: Self) {
        self.lines.append(&mut other.lines);
        self.rows += other.rows;
    }

    /// The least and the greatest number of each column, leaving out NaN.
    pub fn extremes(&self) -> Vec<[f64; 2]> {
        let mut ends = vec![[f64::MAX, f64::MIN]; self.width];
        for row in (0..self.rows).step_by(WIDEST) {
            let lanes = WIDEST.min(self.rows - row);
            for ([low, high], line) in ends.iter_mut().zip(self.group(row)) {
                // New records are rare, so that this test is nearly all the work.
                if line.0.iter().fold(false, |any, value| any | (value < low) | (value > high)) {
                    line.0[..lanes]
                        .iter()
                        .for_each(|&value| (*low, *high) = (low.min(value), high.max(value)));
                }
            }
        }
        ends
    }

    /// The mean of each column, where `weights` is one column that is padded with 0.
    pub fn weighted_means(&self, weights: &Self) -> Vec<f64> {
        let (origin, mut sums) = (self.row(0), vec![[0.0; WIDEST]; self.width]);
        for (group, weights) in self.lines.chunks_exact(self.width).zip(&weights.lines) {
            for ((sums, line), origin) in sums.iter_mut().zip(group).zip(&origin) {
                (0..WIDEST).for_each(|lane| sums[lane] += weights.0[lane] * (line.0[lane] - origin));
            }
        }
        let total: f64 = weights.lines.iter().flat_map(|line| line.0).sum();
        sums.iter().zip(origin).map(|(sums, origin)| origin + sums.iter().sum::<f64>() / total).collect()
    }

    pub fn fill(&mut self, value: f64) {
        self.lines.fill(CacheLine([value; WIDEST]));
    }

    /// The lanes past the last row repeat an earlier row, so that they compute something harmless.
    #[inline]
    pub fn push(&mut self, row: &[f64]) {
        self.push_padded(row, None);
    }

    #[inline]
    pub fn push_padded(&mut self, row: &[f64], padding: Option<f64>) {
        let lane = self.rows % WIDEST;
        if lane == 0 {
            self.lines.extend(row.iter().map(|&value| CacheLine([padding.unwrap_or(value); WIDEST])));
        }
        let start = self.lines.len() - row.len();
        self.lines[start..].iter_mut().zip(row).for_each(|(line, &value)| line.0[lane] = value);
        self.rows += 1;
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.lines[row / WIDEST * self.width + column].0[row % WIDEST]
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: f64) {
        self.lines[row / WIDEST * self.width + column].0[row % WIDEST] = value;
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: usize, values: &[f64]) {
        let lines = &mut self.lines[row / WIDEST * values.len()..][..values.len()];
        lines.iter_mut().zip(values).for_each(|(line, &value)| line.0[row % WIDEST] = value);
    }

    /// Makes the lanes past the last row repeat an earlier one, as [`push`](Self::push) does.
    pub fn pad(&mut self) {
        if let used @ 1.. = self.rows % WIDEST {
            for CacheLine(line) in self.group_mut(self.rows - 1) {
                let first = line[0];
                line[used..].fill(first);
            }
        }
    }

    pub fn column(&self, column: usize) -> Vec<f64> {
        (0..self.rows).map(|row| self.get(row, column)).collect()
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        (0..self.width).map(|column| self.get(row, column)).collect()
    }

    /// `row` is a multiple of the number of lanes.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, row: usize, column: usize) -> Lanes<S> {
        self.lines[row / WIDEST * self.width + column].load(simd, row)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, row: usize, column: usize, lanes: Lanes<S>) {
        lanes.store(&mut self.lines[row / WIDEST * self.width + column].0[first_lane::<S>(row)..]);
    }
}

/// Rounding down tells the compiler that the vector fits its line.
#[inline(always)]
fn first_lane<S: Simd>(row: usize) -> usize {
    row % WIDEST / Lanes::<S>::COUNT * Lanes::<S>::COUNT
}
