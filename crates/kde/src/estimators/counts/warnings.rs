//! Reasons to doubt a fit to counts.

use crate::data::cells;
use crate::data::counts::CountFamily;
use crate::data::summary::count_histogram::CountCells;
use crate::warning::Warning;

pub fn about(cells: &CountCells) -> Vec<Warning> {
    let total = cells::total(&cells.cells);
    let few = (total < 10.0).then_some(Warning::FewRows { rows: total as u64, dimensions: 1 });
    few.into_iter().chain(underdispersion(cells)).collect()
}

/// Pearson's statistic about one common rate is at least its degrees of freedom, but for chance.
fn underdispersion(cells: &CountCells) -> Option<Warning> {
    /// Chance is ruled out this many sds below that; the statistic's long tail is on the other side.
    const SDS: f64 = 4.0;
    /// Cells hide a little of the spread, and a smaller deficit does no harm.
    const HARMLESS: f64 = 0.9;
    let points = cells.points();
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        (0..points.len())
            .map(|cell| points.weight(cell) * term(points.count(cell), points.size(cell)))
            .sum::<f64>()
    };
    let (freedom, rate) = (sum(&|_, _| 1.0) - 1.0, sum(&|count, _| count) / sum(&|_, size| size));
    let variance = if cells.family == CountFamily::Poisson { rate } else { rate * (1.0 - rate) };
    let ratio = sum(&|count, size| (count - rate * size).powi(2) / (variance * size)) / freedom;
    let sd = sum(&|_, size| 2.0 + 1.0 / (variance * size)).sqrt() / freedom;
    (ratio < (1.0 - SDS * sd).min(HARMLESS)).then(|| Warning::Underdispersed { ratio: ratio.sqrt() })
}
