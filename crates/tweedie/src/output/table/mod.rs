//! In one column, a result is a smooth function of two or three numbers, so a row costs a look-up in a table of
//! polynomials, however many kernels the prior has.
//!
//! The table knows nothing of the prior's form. It asks the exact posterior for the values at its nodes, and for the
//! rows in any cell where no polynomial passed its check, such as those at the kink where a quantile leaves an atom.

mod chart;
mod patch;
mod scale;
mod surface;

use std::sync::{Arc, Mutex, PoisonError};

use chart::Chart;
use scale::Scale;
use surface::{Oracle, Queries, Surface};
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::estimate::Estimate;

use crate::output::block::Source;
use crate::output::request::{Quantity, Request};
use crate::output::result_block::ResultBlock;

/// The results that are kept between calls. Each level of an interval, and each threshold, is another.
const MOST_SURFACES: usize = 32;

/// The tables of one estimate, for one form of noise.
pub struct ResultTable {
    chart: Chart,
    rows: f64,
    surfaces: Mutex<Vec<Arc<Surface>>>,
}

/// Those that serve one request.
pub struct Tabulated<'a> {
    table: Arc<ResultTable>,
    source: Source<'a>,
    /// For each quantity that was requested, if it has one.
    surfaces: Vec<Option<Arc<Surface>>>,
    /// The false sign rate, if lfdr was requested, which must not exceed it.
    sign_rate: Option<Arc<Surface>>,
}

impl ResultTable {
    /// For an estimate of one column that depends on no covariate, and is expected to serve this many rows.
    pub fn new(estimate: &Estimate, form: &NoiseForm, rows: f64) -> Self {
        Self { chart: Chart::new(estimate, form), rows, surfaces: Mutex::default() }
    }

    pub fn form(&self) -> &NoiseForm {
        &self.chart.form
    }

    pub fn serving<'a>(self: Arc<Self>, estimate: &'a Estimate, request: &Request) -> Tabulated<'a> {
        let surfaces = request.quantities.iter().map(|&quantity| self.surface(quantity, request)).collect();
        let sign_rate =
            request.wants(&[Quantity::Lfdr]).then(|| self.surface(Quantity::Lfsr, request)).flatten();
        Tabulated { table: self, source: estimate.into(), surfaces, sign_rate }
    }

    fn surface(&self, quantity: Quantity, request: &Request) -> Option<Arc<Surface>> {
        let (scale, request) = (Scale::of(quantity, self.form())?, request.only(vec![quantity]));
        let mut kept = self.surfaces.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(surface) = kept.iter().find(|surface| surface.request.asks_the_same_as(&request)) {
            return Some(surface.clone());
        }
        kept.truncate(MOST_SURFACES - 1);
        kept.insert(0, Arc::new(Surface::new(request, scale, &self.chart)));
        kept.first().cloned()
    }
}

impl Tabulated<'_> {
    fn oracle(&self) -> Oracle<'_> {
        Oracle { source: self.source, chart: &self.table.chart, rows: self.table.rows }
    }

    /// Under one noise, it goes straight from the values to a slice for each quantity, and returns the rows that it
    /// left unfinished, in order. It is `None` if the request needs more than look-ups.
    pub fn look_up(&self, values: &[f64], outputs: &mut [&mut [f64]]) -> Option<Vec<usize>> {
        let surfaces: Vec<_> = self.surfaces.iter().flatten().collect();
        let is_plain =
            !outputs.is_empty() && outputs.len() == self.surfaces.len() && surfaces.len() == outputs.len();
        (is_plain && self.table.chart.axes() == 1 && self.sign_rate.is_none()).then(|| {
            let look_up = |(surface, into): (&Arc<Surface>, &mut &mut [f64])| {
                surface.look_up(self.oracle(), Queries::Values(values), into)
            };
            let mut missed: Vec<usize> = surfaces.into_iter().zip(outputs).flat_map(look_up).collect();
            missed.sort_unstable();
            missed.dedup();
            missed
        })
    }

    /// Like [`Source::evaluate`], for the request that it serves.
    pub fn evaluate(&self, points: &Points, request: &Request, number: &dyn Fn(usize) -> u64) -> ResultBlock {
        let mut block = self.evaluate_each(&self.surfaces, points, request, number);
        if self.sign_rate.is_some() {
            let (surfaces, request) =
                (std::slice::from_ref(&self.sign_rate), request.only(vec![Quantity::Lfsr]));
            let rates = self.evaluate_each(surfaces, points, &request, number).columns;
            for &(_, column) in block.layout.iter().filter(|entry| entry.0 == Quantity::Lfdr) {
                for row in 0..points.len() {
                    block.columns.set(row, column, block.columns.get(row, column).min(rates.get(row, 0)));
                }
            }
        }
        block
    }

    fn evaluate_each(
        &self,
        surfaces: &[Option<Arc<Surface>>],
        points: &Points,
        request: &Request,
        number: &dyn Fn(usize) -> u64,
    ) -> ResultBlock {
        let (chart, mut block) = (&self.table.chart, ResultBlock::new(points, request));
        let (values, positions);
        let queries = if chart.axes() == 1 {
            values = points.values.column(0);
            Queries::Values(&values)
        } else {
            positions = chart.positions(points);
            Queries::Positions(&positions)
        };
        // For each row, a bit for each quantity that it still lacks.
        let (mut lacking, mut results) = (vec![0u64; points.len()], vec![0.0; points.len()]);
        let bit = |quantity: Quantity| 1 << quantity as u32;
        for (surface, &(quantity, column)) in surfaces.iter().zip(&block.layout) {
            let missed = match surface {
                Some(surface) => surface.look_up(self.oracle(), queries, &mut results),
                None => (0..points.len()).collect(),
            };
            block.columns.set_column(column, &results);
            missed.into_iter().for_each(|row| lacking[row] |= bit(quantity));
        }
        let mut left: Vec<usize> = (0..points.len()).filter(|&row| lacking[row] != 0).collect();
        left.sort_by_key(|&row| lacking[row]);
        for rows in left.chunk_by(|&x, &y| lacking[x] == lacking[y]) {
            let wanted = block.layout.iter().filter(|entry| lacking[rows[0]] & bit(entry.0) != 0);
            let (quantities, starts): (Vec<_>, Vec<_>) = wanted.copied().unzip();
            let (points, request) = (points.select(rows.iter().copied()), request.only(quantities));
            let exact = self.source.evaluate(&points, &request, &|point| number(rows[point]));
            for (&(quantity, from), to) in exact.layout.iter().zip(starts) {
                for (column, (point, &row)) in (0..request.width(quantity, 1))
                    .flat_map(|column| rows.iter().enumerate().map(move |row| (column, row)))
                {
                    block.columns.set(row, to + column, exact.columns.get(point, from + column));
                }
            }
            block.projected.extend(exact.projected.iter().map(|&(point, added)| (rows[point], added)));
            block.failed.extend(exact.failed.iter().map(|&point| rows[point]));
        }
        block
    }
}
