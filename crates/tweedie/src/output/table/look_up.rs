//! Takes a block of rows down through the cells. Rows that share a cell go together, for all results that are cut alike,
//! so a polynomial is evaluated with rows in lanes.

use std::sync::OnceLock;

use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};

use super::Tabulated;
use super::first_cells::{self, Indices, Sorted};
use super::patch::{Grid, Patch, Region};
use super::surface::{Cell, Cut, Surface};

/// Rows whose positions are gathered together.
const RUN: usize = 64;

/// A row for which the exact posterior must give a result, and that result's place in the request.
pub type Miss = (u32, u32);

/// A result's place in the request, its surface, and the cell of that which the rows have reached.
type Visit<'a> = (usize, &'a Surface, &'a OnceLock<Cell>);

/// Fills the output of each result that has a surface, but for the misses. There are fewer than 2³² rows.
pub fn look_up(tables: &Tabulated<'_>, positions: &Columns, outputs: &mut [&mut [f64]]) -> Vec<Miss> {
    let surfaces =
        tables.surfaces.iter().enumerate().filter_map(|(result, own)| Some((result, own.as_deref()?)));
    let mut descent = Descent { tables, positions, outputs, missed: Vec::new() };
    let mut serve = |indices: Indices, rows: &mut [u32]| {
        let visits = surfaces.clone().map(|(result, surface)| (result, surface, surface.first_cell(indices)));
        descent.descend(&Vec::from_iter(visits), first_cells::region(indices, positions.width()), rows);
    };
    let Sorted { mut rows, cells } = Sorted::of(positions);
    let (mut rest, mut put_off) = (&mut rows[..], Vec::new());
    for (indices, count) in cells {
        let rows = rest.split_off_mut(..count).expect("the cells hold no more than all rows");
        // Threads would otherwise make the same cells side by side. None waits, since the posterior may itself use the pool.
        match tables.table.claim(indices) {
            Some(_claim) => serve(indices, rows),
            None => put_off.push((indices, rows)),
        }
    }
    put_off.into_iter().for_each(|(indices, rows)| serve(indices, rows));
    surfaces.for_each(|(result, _)| descent.miss(result, rest));
    descent.missed
}

struct Descent<'a, 'o> {
    tables: &'a Tabulated<'a>,
    positions: &'a Columns,
    outputs: &'a mut [&'o mut [f64]],
    missed: Vec<Miss>,
}

impl Descent<'_, '_> {
    fn miss(&mut self, result: usize, rows: &[u32]) {
        self.missed.extend(rows.iter().map(|&row| (row, result as u32)));
    }

    fn descend(&mut self, visits: &[Visit<'_>], region: Region, rows: &mut [u32]) {
        let (surfaces, slots): (Vec<_>, Vec<_>) =
            visits.iter().filter(|visit| visit.2.get().is_none()).map(|visit| (visit.1, visit.2)).unzip();
        if !slots.is_empty() {
            for (slot, cell) in slots.into_iter().zip(self.tables.make(&surfaces, region)) {
                slot.get_or_init(|| cell);
            }
        }
        let (mut patches, mut halved) = (Vec::new(), Vec::new());
        for &(result, surface, slot) in visits {
            match slot.get().expect("it has been made") {
                Cell::Patch(patch) => patches.push((result, surface, patch)),
                Cell::Halved(cut, halves) => halved.push((*cut, result, surface, halves)),
                Cell::Exact => self.miss(result, rows),
            }
        }
        if !patches.is_empty() {
            let Self { positions, outputs, .. } = self;
            let evaluating =
                Evaluating { grid: Grid::over(region), patches: &patches, rows, positions, outputs };
            match positions.width() {
                1 => Level::best().run_as::<1, _>(evaluating),
                2 => Level::best().run_as::<2, _>(evaluating),
                _ => Level::best().run_as::<3, _>(evaluating),
            }
        }
        halved.sort_by_key(|entry| entry.0.axis);
        for alike in halved.chunk_by(|x, y| x.0 == y.0) {
            let cut = alike[0].0;
            for (side, rows) in
                self.divide(rows, cut).into_iter().enumerate().filter(|half| !half.1.is_empty())
            {
                let visits =
                    alike.iter().map(|&(_, result, surface, halves)| (result, surface, &halves[side]));
                let mut half = region;
                half[cut.axis][1 - side] = cut.at;
                self.descend(&Vec::from_iter(visits), half, rows);
            }
        }
    }

    /// Lomuto's partition, without branches.
    fn divide<'r>(&self, rows: &'r mut [u32], Cut { axis, at }: Cut) -> [&'r mut [u32]; 2] {
        let mut below = 0;
        for next in 0..rows.len() {
            let is_below = self.positions.get(rows[next] as usize, axis) < at;
            rows.swap(next, below);
            below += usize::from(is_below);
        }
        rows.split_at_mut(below).into()
    }
}

struct Evaluating<'a, 'o> {
    grid: Grid,
    patches: &'a [(usize, &'a Surface, &'a Patch)],
    rows: &'a [u32],
    positions: &'a Columns,
    outputs: &'a mut [&'o mut [f64]],
}

impl Vectorised for Evaluating<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (mut gathered, mut results) = ([[0.0; RUN]; D], [0.0; WIDEST]);
        for rows in self.rows.chunks(RUN) {
            for (at, &row) in rows.iter().enumerate() {
                let lines = &self.positions.group(row as usize)[..D];
                for axis in 0..D {
                    gathered[axis][at] = lines[axis].0[row as usize % WIDEST];
                }
            }
            for (first, rows) in (0..).step_by(Lanes::<S>::COUNT).zip(rows.chunks(Lanes::<S>::COUNT)) {
                let mut positions = [Lanes::splat(simd, 0.0); 3];
                for axis in 0..D {
                    positions[axis] = Lanes::load(simd, &gathered[axis][first..]);
                }
                let basis = self.grid.basis::<S, D>(positions);
                for &(result, Surface { scale, .. }, patch) in self.patches {
                    let value = patch.at::<S, D>(&basis);
                    if scale.is_logarithmic { value.exp().min(scale.most) } else { value }
                        .store(&mut results);
                    let output = &mut *self.outputs[result];
                    for (&row, &value) in rows.iter().zip(&results) {
                        output[row as usize] = value;
                    }
                }
            }
        }
    }
}
