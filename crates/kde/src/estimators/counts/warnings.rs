//! Reasons to doubt a fit to counts.

use super::regression::shift_scores;
use crate::data::counts::{CountFamily, CountPoints};
use crate::data::covariates::CovariateRows;
use crate::data::summary::cells;
use crate::data::summary::count_histogram::CountCells;
use crate::density::counts::CountMixture;
use crate::estimators::tuning::counts::POLISH_CELLS;
use crate::warning::Warning;

/// `rows` is the sample with covariates, if there are any.
pub fn about(cells: &CountCells, rows: Option<&CovariateRows>, fitted: &CountMixture) -> Vec<Warning> {
    let total = cells::total(&cells.cells);
    let few = (total < 10.0).then_some(Warning::FewRows { rows: total as u64, dimensions: 1 });
    let points = match rows {
        Some(rows) => fitted.place(&rows.points),
        None => {
            let (pooled, mut points) =
                (cells.pooled(POLISH_CELLS.0, POLISH_CELLS.1), CountPoints::new(cells.family));
            for cell in &pooled.cells {
                let (count, size) = pooled.count_and_size(cell);
                points.push(count, size, cell.count);
            }
            points
        }
    };
    [few, underdispersion(cells), dependence_on_size(points, fitted)].into_iter().flatten().collect()
}

/// The score test of a slope of the link in ln size.
fn dependence_on_size(points: CountPoints, fitted: &CountMixture) -> Option<Warning> {
    /// One table in 2,000 passes this |z| by chance.
    const SDS: f64 = 3.5;
    /// A smaller z² for each row, which is the share of the scores' variance that the slope explains, does no harm.
    const HARMLESS: f64 = 0.01;
    /// Cells blur sizes by about this much, as an sd of their logarithm.
    const BLUR: f64 = 0.1;
    let scores = shift_scores(points.clone(), &Vec::from_iter(fitted.bulk().copied()));
    let sum = |term: &dyn Fn(usize) -> f64| {
        (0..points.len()).map(|row| points.weight(row) * term(row)).sum::<f64>()
    };
    let (rows, information) = (points.total_weight(), |row: usize| scores[row].information);
    let centre = sum(&|row| information(row) * points.size(row).ln()) / sum(&information);
    let offset = |row: usize| points.size(row).ln() - centre;
    let expected = sum(&|row| offset(row).powi(2) * information(row));
    // Under a poor fit the scores vary more than their information says.
    let variance = sum(&|row| (offset(row) * scores[row].score).powi(2)).max(expected);
    let z = sum(&|row| offset(row) * scores[row].score) / variance.sqrt();
    let sizes_vary = expected > BLUR * BLUR * sum(&information);
    (sizes_vary && z.abs() > SDS && z * z > HARMLESS * rows)
        .then_some(Warning::DependsOnSize { rises: z > 0.0 })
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
