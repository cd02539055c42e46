//! In one column, a result is a smooth function of two or three numbers, so a row costs a look-up in a table of
//! polynomials, however many kernels the prior has.
//!
//! The table knows nothing of the prior's form. It asks the exact posterior for the values at its nodes, and for the
//! rows in any cell where no polynomial passed its check, such as those at the kink where a quantile leaves an atom.

mod chart;
mod first_cells;
mod look_up;
mod oracle;
mod patch;
mod scale;
mod surface;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chart::Chart;
use first_cells::{COUNTS, Indices};
use look_up::{Miss, look_up};
use scale::Scale;
use surface::Surface;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::estimate::Estimate;

use crate::output::block::Source;
use crate::output::request::{Quantity, Request};
use crate::output::result_block::ResultBlock;

/// The results that are kept between calls. Each level of an interval, and each threshold, is another.
const MOST_SURFACES: usize = 32;
/// First cells share this many locks.
const CLAIMS: usize = 509;

/// The tables of one estimate, for one form of noise.
pub struct ResultTable {
    chart: Chart,
    rows: f64,
    surfaces: Mutex<Vec<Arc<Surface>>>,
    claims: Vec<Mutex<()>>,
}

/// Those that serve one request.
pub struct Tabulated<'a> {
    table: Arc<ResultTable>,
    source: Source<'a>,
    /// It ends with the false sign rate if it has lfdr, which must not exceed that.
    request: Request,
    /// For each of its quantities, if it has one.
    surfaces: Vec<Option<Arc<Surface>>>,
}

impl ResultTable {
    /// For an estimate of one column that depends on no covariate, and is expected to serve this many rows.
    pub fn new(estimate: &Estimate, form: &NoiseForm, rows: f64) -> Self {
        Self {
            chart: Chart::new(estimate, form),
            rows,
            surfaces: Mutex::default(),
            claims: (0..CLAIMS).map(|_| Mutex::default()).collect(),
        }
    }

    pub fn form(&self) -> &NoiseForm {
        &self.chart.form
    }

    pub fn serving<'a>(self: Arc<Self>, estimate: &'a Estimate, request: &Request) -> Tabulated<'a> {
        let mut request = request.clone();
        if request.wants(&[Quantity::Lfdr]) {
            request.quantities.push(Quantity::Lfsr);
        }
        let surfaces = request.quantities.iter().map(|&quantity| self.surface(quantity, &request)).collect();
        Tabulated { table: self, source: estimate.into(), request, surfaces }
    }

    fn surface(&self, quantity: Quantity, request: &Request) -> Option<Arc<Surface>> {
        let (scale, request) = (Scale::of(quantity, self.form())?, request.only(vec![quantity]));
        let mut kept = self.surfaces.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(surface) = kept.iter().find(|surface| surface.request.asks_the_same_as(&request)) {
            return Some(surface.clone());
        }
        kept.truncate(MOST_SURFACES - 1);
        kept.insert(0, Arc::new(Surface::new(request, scale, self.chart.axes())));
        kept.first().cloned()
    }

    /// `None` if another thread may be at work in this first cell.
    fn claim(&self, [z, se, df]: Indices) -> Option<MutexGuard<'_, ()>> {
        self.claims[((df * COUNTS[1] + se) * COUNTS[0] + z) % CLAIMS].try_lock().ok()
    }
}

impl Tabulated<'_> {
    /// Under one noise, it goes straight from the values to a slice for each quantity, and returns the rows that it
    /// left unfinished, in order. It is `None` if the request needs more than look-ups.
    pub fn look_up(&self, values: &[f64], outputs: &mut [&mut [f64]]) -> Option<Vec<usize>> {
        let is_plain = !outputs.is_empty()
            && outputs.len() == self.surfaces.len()
            && self.surfaces.iter().all(Option::is_some);
        (is_plain && self.table.chart.axes() == 1).then(|| {
            let missed = look_up(self, &self.table.chart.standardised(values), outputs);
            let mut rows = Vec::from_iter(missed.into_iter().map(|miss| miss.0 as usize));
            rows.sort_unstable();
            rows.dedup();
            rows
        })
    }

    /// Like [`Source::evaluate`], for the request that it serves.
    pub fn evaluate(&self, points: &Points, number: &dyn Fn(usize) -> u64) -> ResultBlock {
        let (rows, mut block) = (points.len(), ResultBlock::new(points, &self.request));
        let mut results = vec![0.0; rows * self.surfaces.len()];
        let mut outputs = Vec::from_iter(results.chunks_mut(rows.max(1)));
        let mut missed = look_up(self, &self.table.chart.positions(points), &mut outputs);
        for (result, (output, &(_, column))) in outputs.iter().zip(&block.layout).enumerate() {
            match self.surfaces[result] {
                Some(_) => block.columns.set_column(column, output),
                None => missed.extend((0..rows as u32).map(|row| (row, result as u32))),
            }
        }
        self.complete(&mut block, missed, points, number);
        if let Some(&(Quantity::Lfsr, rates)) = block.layout.last() {
            for &(_, column) in block.layout.iter().filter(|entry| entry.0 == Quantity::Lfdr) {
                for row in 0..rows {
                    block.columns.set(
                        row,
                        column,
                        block.columns.get(row, column).min(block.columns.get(row, rates)),
                    );
                }
            }
        }
        block
    }

    /// Gives what was missed from the exact posterior. Rows that lack the same results are evaluated together.
    fn complete(
        &self,
        block: &mut ResultBlock,
        mut missed: Vec<Miss>,
        points: &Points,
        number: &dyn Fn(usize) -> u64,
    ) {
        missed.sort_unstable();
        let results = |misses: &'_ [Miss]| Vec::from_iter(misses.iter().map(|miss| miss.1 as usize));
        let order = |x: &&[Miss], y: &&[Miss]| x.iter().map(|miss| miss.1).cmp(y.iter().map(|miss| miss.1));
        let mut by_row = Vec::from_iter(missed.chunk_by(|x, y| x.0 == y.0));
        by_row.sort_by(order);
        for alike in by_row.chunk_by(|x, y| order(x, y).is_eq()) {
            let (quantities, starts): (Vec<_>, Vec<_>) =
                results(alike[0]).into_iter().map(|result| block.layout[result]).unzip();
            let request = self.request.only(quantities);
            let rows = Vec::from_iter(alike.iter().map(|misses| misses[0].0 as usize));
            let exact = self
                .source
                .evaluate(&points.select(rows.iter().copied()), &request, &|point| number(rows[point]));
            for (&(quantity, from), &to) in exact.layout.iter().zip(&starts) {
                for column in 0..request.width(quantity, 1) {
                    for (point, &row) in rows.iter().enumerate() {
                        block.columns.set(row, to + column, exact.columns.get(point, from + column));
                    }
                }
            }
            block.projected.extend(exact.projected.iter().map(|&(point, added)| (rows[point], added)));
            block.failed.extend(exact.failed.iter().map(|&point| rows[point]));
        }
    }
}
