//! The E-step: a mixture's density at each point, and each kernel's responsibility for it.
//!
//! | Back end | Serves | Operations for a row and a kernel of rank r |
//! |---|---|---|
//! | [`products`] | Complete rows with one noise | d·r; d² if the noise or a kernel is dense |
//! | [`single`] | The same for low ranks in single precision, for a fit | half of that |
//! | [`woodbury`] | Any diagonal noise, with gaps, and low-rank kernels | d·r² |
//! | `dense`, over [`responsibilities`] | Anything; unrolled in 1, 2 and 3 dimensions | d² with one noise, or d³ |
//!
//! [`EStep`] chooses among those. [`kernel_sum`] serves a KDE, whose many kernels share one covariance.

mod dense;
pub mod kernel_sum;
pub mod moments;
pub mod products;
pub mod responsibilities;
pub mod single;
pub mod statistics;
pub mod table;
#[cfg(test)]
mod tests;
pub mod woodbury;

use std::ops::Range;

use products::{FEWEST_DIMENSIONS, Products};
use rayon::prelude::*;
use single::Single;
use statistics::SufficientStatistics;
use table::ResponsibilityTable;
use woodbury::Woodbury;

use crate::data::points::Points;
use crate::density::mixture::Mixture;
use crate::error::Result;
use crate::numeric::columns::Columns;
use crate::numeric::simd::Level;
use crate::numeric::simd::tile::TILE_ROWS;
use crate::progress::Progress;

/// The most rows in a table, so that it stays in cache.
const TABLE_ROWS: usize = 512;
/// Operations between two looks at whether the job is cancelled: about a tenth of a second.
const UNWATCHED_WORK: usize = 1 << 29;

enum BackEnd<'a> {
    Products(Products),
    Single(Single),
    Woodbury(Woodbury<'a>),
    Dense,
}

/// For points as a fit has them: every noise variance is finite and positive.
pub struct EStep<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    back_end: BackEnd<'a>,
    level: Level,
}

impl<'a> EStep<'a> {
    /// With the quickest back end that suits.
    pub fn new(mixture: &'a Mixture, points: &'a Points) -> Self {
        let is_plain =
            points.form.shared().is_some() && points.dimensions() >= FEWEST_DIMENSIONS && !points.has_gaps();
        let back_end = match is_plain.then(|| Products::new(mixture, &points.form)).flatten() {
            Some(products) => BackEnd::Products(products),
            None => Woodbury::new(mixture, points)
                .filter(Woodbury::is_mostly_safe)
                .map_or(BackEnd::Dense, BackEnd::Woodbury),
        };
        Self { mixture, points, back_end, level: Level::best() }
    }

    /// `products` were made for this mixture and these points, which are complete.
    pub fn by_products(mixture: &'a Mixture, points: &'a Points, products: Products) -> Self {
        Self { mixture, points, back_end: BackEnd::Products(products), level: Level::best() }
    }

    /// In single precision, where that is enough for a fit. No value may exceed [`single::LARGEST_VALUE`].
    pub fn roughly(self, rows: f64) -> Self {
        let BackEnd::Products(products) = &self.back_end else { return self };
        Self { back_end: Single::new(products, rows).map_or(self.back_end, BackEnd::Single), ..self }
    }

    /// Fills in the table's rows.
    pub fn fill(&self, table: &mut ResponsibilityTable) {
        match &self.back_end {
            BackEnd::Products(products) => products.fill(self.level, self.points, table),
            BackEnd::Single(single) => single.fill(self.level, self.points, table),
            BackEnd::Woodbury(woodbury) => woodbury.fill(self.level, table),
            BackEnd::Dense => dense::fill(self.level, self.mixture, self.points, table),
        }
    }

    /// Shows `visit` tables of all the points, and returns what each parallel task gathered, in order.
    pub fn fold<T: Default + Send>(
        &self,
        progress: &Progress,
        visit: &(dyn Fn(&mut T, &ResponsibilityTable) + Sync),
    ) -> Result<Vec<T>> {
        let length = self.unwatched_rows().min(TABLE_ROWS);
        let task = |rows: Range<usize>| {
            let mut table =
                ResponsibilityTable::new(0..length.min(rows.len()), self.mixture.kernels.len(), 0);
            let mut gathered = T::default();
            for part in parts(rows, length) {
                progress.check()?;
                table.rows = part;
                self.fill(&mut table);
                visit(&mut gathered, &table);
            }
            Ok(gathered)
        };
        tasks(self.points.len()).map(task).collect()
    }

    /// ln p of each point.
    pub fn log_densities(&self, progress: &Progress) -> Result<Vec<f64>> {
        Ok(self.fold(progress, &|logs: &mut Vec<f64>, table| logs.extend(table.log_densities()))?.concat())
    }

    /// Those of the first `summed` kernels.
    pub fn statistics(&self, summed: usize, progress: &Progress) -> Result<SufficientStatistics> {
        self.statistics_against(None, summed, progress)
    }

    /// With a `baseline` of ln f for each point, responsibilities are ratios to f, and not to p.
    pub fn statistics_against(
        &self,
        baseline: Option<&Columns>,
        summed: usize,
        progress: &Progress,
    ) -> Result<SufficientStatistics> {
        let Self { mixture, points, level, .. } = *self;
        let woodbury =
            Woodbury::new(mixture, points).filter(|woodbury| baseline.is_none() && woodbury.is_mostly_safe());
        let sum = |rows| match &woodbury {
            Some(woodbury) => woodbury.statistics(level, rows, summed),
            None => dense::statistics(level, mixture, points, baseline, rows, summed),
        };
        let task = |rows: Range<usize>| {
            let mut parts =
                parts(rows, self.unwatched_rows()).map(|part| progress.check().map(|()| sum(part)));
            let first = parts.next().expect("a task has rows")?;
            parts.try_fold(first, |total, part| Ok(total.plus(part?)))
        };
        let totals = tasks(points.len()).map(task).collect::<Result<Vec<_>>>()?;
        Ok(totals.into_iter().reduce(SufficientStatistics::plus).unwrap_or_else(|| sum(0..0)))
    }

    fn unwatched_rows(&self) -> usize {
        let d = self.points.dimensions();
        let kernel_work =
            if self.points.form.shared().is_some() && !matches!(self.back_end, BackEnd::Woodbury(_)) {
                d * d.min(64)
            } else {
                d * d * d
            };
        (UNWATCHED_WORK / (self.mixture.kernels.len() * kernel_work)).max(1).next_multiple_of(TILE_ROWS)
    }
}

fn parts(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(length).map(move |first| first..rows.end.min(first + length))
}

/// Ranges for parallel tasks. They depend on the number of points alone, never on the threads.
pub fn tasks(points: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let length = points.div_ceil(points.div_ceil(1024).clamp(1, 16).next_power_of_two()).clamp(1, 16_384);
    let length = length.next_multiple_of(TILE_ROWS);
    (0..points.div_ceil(length))
        .into_par_iter()
        .map(move |task| task * length..points.min((task + 1) * length))
}

/// ln p of each point, in a job that is too short to need cancelling.
pub fn log_densities(mixture: &Mixture, points: &Points) -> Columns {
    let logs = EStep::new(mixture, points).log_densities(&Progress::new());
    Columns::from_values(logs.expect("nothing can cancel it"))
}
