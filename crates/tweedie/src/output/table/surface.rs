//! One result over a chart: a grid of cells, each of which is halved until a polynomial fits it.
//!
//! A cell is made when a row first falls in it. What it holds depends on the model alone, so a row's result does not
//! depend on the rows before it, nor on the threads.

use std::sync::OnceLock;

use tweedie_kde::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST, nearest_integer};

use super::chart::{Chart, USUAL_DF};
use super::patch::{Grid, Patch, Position, Region};
use super::scale::Scale;
use crate::output::block::Source;
use crate::output::request::{Quantity, Request};

/// The first cells' width in z, with one axis and with more, and how far they reach on each side of 0.
const WIDTHS: [f64; 2] = [0.25, 1.0];
const REACH: f64 = 256.0;
/// Their width on the other axes, and how many such bands there are. They hold every se and df within the limits.
const BAND: f64 = 0.5;
const SE_BANDS: usize = 560;
const DF_BANDS: usize = 40;
/// A feature of the prior crosses a cell obliquely, by |z| times its width in ln se. Past this it could slip between the nodes.
const LONGEST_SWEEP: f64 = 16.0;
/// A cell is tried if it is expected to hold this many rows for each node, and is no narrower than this in z.
const ROWS_PER_NODE: f64 = 4.0;
const NARROWEST: f64 = 1.0 / 4096.0;
/// For that estimate, the rows are taken to spread over this range of ln se, and of ln df.
const SPREAD: f64 = 2.0;
/// Rows that go down through the cells together.
const RUN: usize = 256;

/// One with neither halves nor a patch leaves its rows to the exact posterior.
#[derive(Default)]
struct Cell {
    /// None, or those below and from `at` on this axis.
    halves: Box<[OnceLock<Cell>]>,
    axis: usize,
    at: f64,
    patch: Option<Patch>,
}

impl Cell {
    #[inline(always)]
    fn side(&self, position: &Position) -> usize {
        usize::from(position[self.axis] >= self.at)
    }
}

/// The first cells of one band, in the order of z.
type Strip = Box<[OnceLock<Cell>]>;

pub struct Surface {
    /// For this one result.
    pub request: Request,
    scale: Scale,
    strips: Vec<OnceLock<Strip>>,
    /// Stands for all that is beyond them, and for NaN.
    outside: OnceLock<Cell>,
}

/// What cells are made from.
#[derive(Clone, Copy)]
pub struct Oracle<'a> {
    pub source: Source<'a>,
    pub chart: &'a Chart,
    /// How many rows the table is expected to serve.
    pub rows: f64,
}

/// The rows to look up.
#[derive(Clone, Copy)]
pub enum Queries<'a> {
    /// Under one noise.
    Values(&'a [f64]),
    Positions(&'a [Position]),
}

impl Surface {
    pub fn new(request: Request, scale: Scale, chart: &Chart) -> Self {
        let bands = [1, SE_BANDS, SE_BANDS * DF_BANDS][chart.axes() - 1];
        Self {
            request,
            scale,
            outside: Cell::default().into(),
            strips: (0..bands).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Fills `into`, and returns the rows that need the exact posterior.
    pub fn look_up(&self, oracle: Oracle<'_>, queries: Queries<'_>, into: &mut [f64]) -> Vec<usize> {
        let look_up = LookUp { surface: self, oracle, queries, into };
        match oracle.chart.axes() {
            1 => Level::best().run_as::<1, _>(look_up),
            2 => Level::best().run_as::<2, _>(look_up),
            _ => Level::best().run_as::<3, _>(look_up),
        }
    }

    #[inline(always)]
    fn first_cell<const D: usize>(&self, [z, se, df]: [usize; 3]) -> &OnceLock<Cell> {
        &self.strips[df * SE_BANDS + se].get_or_init(FirstCells::<D>::strip)[z]
    }

    /// Makes the cells that lead to a position.
    #[cold]
    #[inline(never)]
    fn grow<const D: usize>(&self, oracle: Oracle<'_>, position: Position) {
        let indices = FirstCells::<D>::indices(position).expect("it is not outside");
        let (mut slot, mut region) = (self.first_cell::<D>(indices), FirstCells::<D>::region(indices));
        loop {
            // Two threads may make the same cell. Neither waits, since the oracle may itself use the pool.
            let made = slot.get().is_none().then(|| self.make(oracle, region));
            let cell = slot.get_or_init(|| made.expect("it was missing"));
            let Some(half) = cell.halves.get(cell.side(&position)) else { return };
            (slot, region[cell.axis][1 - cell.side(&position)]) = (half, cell.at);
        }
    }

    fn make(&self, oracle: Oracle<'_>, region: Region) -> Cell {
        let (grid, [z, log_se, _]) = (Grid::over(region), region);
        let halved_at = |axis, at| Cell { halves: Box::<[_; 2]>::default(), axis, at, patch: None };
        let halved = |axis: usize| halved_at(axis, region[axis][0].midpoint(region[axis][1]));
        let knots =
            Vec::from_iter(oracle.chart.knots.iter().filter(|&&knot| log_se[0] < knot && knot < log_se[1]));
        let pays = oracle.expected_rows(region) >= ROWS_PER_NODE * grid.len() as f64;
        if !pays || z[1] - z[0] < NARROWEST {
            return Cell::default();
        } else if let Some(&&knot) = knots.get(knots.len() / 2) {
            return halved_at(1, knot);
        } else if z[1].max(-z[0]) * (log_se[1] - log_se[0]) > LONGEST_SWEEP {
            return halved(1);
        }
        let points = oracle.chart.points(grid.nodes());
        let exact = oracle.source.evaluate(&points, &self.request, &|_| 0);
        let mut values = exact.columns.column(0);
        let tolerance =
            |node: usize| self.scale.tolerance(values[node], points.noise_entry(node, 0, 0).sqrt());
        let tolerance = (0..grid.len()).map(tolerance).fold(f64::INFINITY, f64::min);
        if self.scale.is_logarithmic {
            values.iter_mut().for_each(|value| *value = value.ln());
        }
        let (patch, errors) = grid.interpolate(values);
        if errors.iter().sum::<f64>() <= tolerance && exact.projected.is_empty() && exact.failed.is_empty() {
            return Cell { patch: Some(patch), ..Cell::default() };
        }
        halved((1..3).fold(0, |worst, axis| if errors[axis] > errors[worst] { axis } else { worst }))
    }
}

impl Oracle<'_> {
    fn expected_rows(&self, region: Region) -> f64 {
        let middle = self.chart.points([region.map(|[low, high]| low.midpoint(high))]);
        let log_density = self.source.evaluate(&middle, &Request::new(&[Quantity::LogDensity]), &|_| 0);
        let [z, others @ ..] = region.map(|[low, high]| high - low);
        let share: f64 = others.iter().filter(|&&width| width > 0.0).map(|width| width / SPREAD).product();
        self.rows * share * log_density.columns.get(0, 0).exp() * self.chart.extent(z, &middle)
    }
}

/// The grid of first cells, for a chart of D axes.
struct FirstCells<const D: usize>;

impl<const D: usize> FirstCells<D> {
    const WIDTHS: Position = [WIDTHS[(D > 1) as usize], BAND, BAND];
    const COUNTS: [usize; 3] = [(2.0 * REACH / Self::WIDTHS[0]) as usize, SE_BANDS, DF_BANDS];
    const STARTS: Position = [-REACH, -BAND * (SE_BANDS / 2) as f64, -BAND];

    /// On each axis. A position on the edge between two cells is in the upper one.
    #[inline(always)]
    fn indices(position: Position) -> Option<[usize; 3]> {
        let mut indices = [0; 3];
        for axis in 0..D {
            let steps =
                (position[axis] / Self::WIDTHS[axis]).floor() - Self::STARTS[axis] / Self::WIDTHS[axis];
            indices[axis] = nearest_integer(steps) as usize;
            if indices[axis] >= Self::COUNTS[axis] {
                return None;
            }
        }
        Some(indices)
    }

    fn region(indices: [usize; 3]) -> Region {
        [0, 1, 2].map(|axis| match (axis, indices[axis]) {
            _ if axis >= D => [0.0; 2],
            (2, 0) => [USUAL_DF; 2],
            (_, index) => {
                [index, index + 1].map(|edge| Self::STARTS[axis] + edge as f64 * Self::WIDTHS[axis])
            }
        })
    }

    #[cold]
    fn strip() -> Strip {
        (0..Self::COUNTS[0]).map(|_| OnceLock::new()).collect()
    }
}

struct LookUp<'a> {
    surface: &'a Surface,
    oracle: Oracle<'a>,
    queries: Queries<'a>,
    into: &'a mut [f64],
}

impl LookUp<'_> {
    /// Rows go down one level at a time, without branches, so that one row's wait for memory overlaps the others'.
    #[inline(always)]
    fn fill<S: Simd, const D: usize>(
        &self,
        positions: &[Position],
        results: &mut [f64],
        simd: S,
        mut miss: impl FnMut(usize),
    ) {
        let (surface, mut count) = (self.surface, positions.len());
        let (mut rows, mut slots): ([usize; RUN], _) =
            (std::array::from_fn(|row| row), [&surface.outside; RUN]);
        for (slot, &position) in slots.iter_mut().zip(positions) {
            if let Some(indices) = FirstCells::<D>::indices(position) {
                *slot = surface.first_cell::<D>(indices);
            }
        }
        while count > 0 {
            for at in 0..std::mem::take(&mut count) {
                let row = rows[at];
                let Some(cell) = slots[row].get() else {
                    surface.grow::<D>(self.oracle, positions[row]);
                    (rows[count], count) = (row, count + 1);
                    continue;
                };
                let half = cell.halves.get(cell.side(&positions[row]));
                slots[row] = half.unwrap_or(slots[row]);
                (rows[count], count) = (row, count + usize::from(half.is_some()));
            }
        }
        for (row, (&position, result)) in positions.iter().zip(results).enumerate() {
            match slots[row].get().and_then(|cell| cell.patch.as_ref()) {
                Some(patch) => *result = patch.at::<S, D>(simd, position),
                None => miss(row),
            }
        }
    }

    /// Under one noise, most first cells are not halved. This serves the rows in those, and lists the others.
    #[inline(always)]
    fn fill_from_first_cells<S: Simd>(&self, values: &[f64], results: &mut [f64], left: &mut Vec<usize>) {
        let [centre, factor] = self.oracle.chart.standardisation();
        let strip: &[_] = self.surface.strips[0].get_or_init(FirstCells::<1>::strip);
        let (mut rows, mut count, mut indices, mut offsets) = ([0; RUN], 0, [0; RUN], [0.0; RUN]);
        let width = FirstCells::<1>::WIDTHS[0];
        // In a loop of its own, this is vector code.
        for ((value, index), offset) in values.iter().zip(&mut indices).zip(&mut offsets) {
            let z = (value - centre) * factor;
            let steps = (z / width).floor();
            (*index, *offset) = (nearest_integer(steps + REACH / width) as usize, z - (steps + 0.5) * width);
        }
        for (row, ((result, &index), &offset)) in results.iter_mut().zip(&indices).zip(&offsets).enumerate() {
            match strip.get(index).and_then(|slot| slot.get()?.patch.as_ref()) {
                Some(patch) => *result = patch.beside_middle::<S>(offset),
                None => (rows[count % RUN], count) = (row, count + 1),
            }
        }
        left.clear();
        left.extend(&rows[..count]);
    }
}

impl Vectorised for LookUp<'_> {
    type Output = Vec<usize>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(mut self, simd: S) -> Vec<usize> {
        let (into, scale, mut missed) = (std::mem::take(&mut self.into), self.surface.scale, Vec::new());
        let [centre, factor] = self.oracle.chart.standardisation();
        let (mut left, mut found) = (Vec::new(), [0.0; RUN]);
        for (first, results) in (0..).step_by(RUN).zip(into.chunks_mut(RUN)) {
            match self.queries {
                Queries::Positions(positions) => {
                    self.fill::<S, D>(&positions[first..][..results.len()], results, simd, |row| {
                        missed.push(first + row)
                    })
                }
                Queries::Values(values) => {
                    self.fill_from_first_cells::<S>(&values[first..], results, &mut left);
                    if !left.is_empty() {
                        let positions = Vec::from_iter(
                            left.iter().map(|row| [(values[first + row] - centre) * factor, 0.0, 0.0]),
                        );
                        self.fill::<S, 1>(&positions, &mut found, simd, |at| missed.push(first + left[at]));
                        left.iter().zip(&found).for_each(|(&row, &result)| results[row] = result);
                    }
                }
            }
        }
        if scale.is_logarithmic {
            let (lines, rest) = into.as_chunks_mut::<WIDEST>();
            let mut last = [0.0; WIDEST];
            last[..rest.len()].copy_from_slice(rest);
            for line in lines.iter_mut().chain([&mut last]) {
                for lanes in line.chunks_exact_mut(Lanes::<S>::COUNT) {
                    Lanes::load(simd, lanes).exp().min(scale.most).store(lanes);
                }
            }
            rest.copy_from_slice(&last[..rest.len()]);
        }
        missed
    }
}
