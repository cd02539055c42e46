//! A table of numbers, laid out so that one column of neighbouring rows loads as one vector.

use crate::numeric::simd::{Lanes, Simd, WIDEST};

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct CacheLine([f64; WIDEST]);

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

    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let mut column = Self::new(1);
        values.into_iter().for_each(|value| column.push_padded(&[value], Some(0.0)));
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
        self.lines.extend(whole.iter().map(|line| CacheLine(line.map(&convert))));
        self.rows = whole.len() * WIDEST;
        rest.iter().for_each(|&value| self.push_padded(&[convert(value)], padding));
    }

    pub fn copy_column(&self, column: usize, into: &mut [f64]) {
        let (whole, rest) = into.as_chunks_mut::<WIDEST>();
        let mut lines = self.lines[column..].iter().step_by(self.width);
        whole.iter_mut().zip(&mut lines).for_each(|(place, line)| *place = line.0);
        rest.iter_mut().zip(lines.flat_map(|line| line.0)).for_each(|(place, value)| *place = value);
    }

    /// The [`WIDEST`] rows from `row` on, which is a multiple of that.
    #[inline(always)]
    pub fn group(&self, row: usize) -> &[CacheLine] {
        &self.lines[row / WIDEST * self.width..][..self.width]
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
