//! Values that spread less than their noise alone would.

use super::Warning;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::numeric::linalg::Matrix;
use crate::numeric::linalg::eigen::Axes;

/// The most rows that are looked at, and the most values.
const MOST_ROWS: usize = 20_000;
const MOST_VALUES: usize = 1 << 20;
/// Rows in one matrix product.
const BLOCK: usize = 256;

/// In one column, or else in a combination of them.
pub fn below_noise(observations: &Observations) -> Option<Warning> {
    let d = observations.points.dimensions();
    let points = observations.representatives(MOST_ROWS.min(MOST_VALUES / d));
    let (deviations, rows) = (deviations(&points), points.total_weight());
    let (mut squares, mut counts) = (vec![0.0; d], vec![0.0; d]);
    for (row, deviations) in deviations.chunks(d).enumerate() {
        for (a, value) in points.values.values_of(row).enumerate() {
            squares[a] += deviations[a] * deviations[a];
            counts[a] += if value.is_nan() { 0.0 } else { points.weight(row) };
        }
    }
    // The least sd that chance gives, with room for its fluctuations. Of many columns, one is lowest by chance.
    let least = |reach: f64, rows: f64| (1.0 - (reach + 1.5) / rows.sqrt()).min(0.95);
    for a in 0..d {
        let ratio = (squares[a] / counts[a]).sqrt();
        if ratio < least(1.0 + (d as f64).ln() / 6.0, counts[a]) {
            return Some(Warning::SpreadBelowNoise {
                ratio,
                column: (d > 1).then_some(a),
                combined: false,
                is_allowed_for: false,
            });
        }
    }
    let fewest = counts.iter().copied().fold(rows, f64::min);
    if !(2..=MAX_DENSE_DIMENSIONS).contains(&d) || fewest < 2.0 {
        return None;
    }
    let mut seen = Matrix::zeros(d);
    deviations.chunks(BLOCK * d).for_each(|block| seen.add_outers(block));
    let ratio = Axes::of(&seen.mirrored(), &expected(&points, &counts)).ok()?.variances[0].max(0.0).sqrt();
    (ratio < least((d as f64).sqrt(), fewest)).then_some(Warning::SpreadBelowNoise {
        ratio,
        column: None,
        combined: true,
        is_allowed_for: false,
    })
}

/// Row after row: each value's distance from its column's centre, in noise sds, times the root of its weight.
fn deviations(points: &Points) -> Vec<f64> {
    let d = points.dimensions();
    let origins: Vec<f64> =
        (0..d).map(|a| points.observed(a).next().map_or(0.0, |row| points.values.get(row, a))).collect();
    let mut sums = vec![[0.0; 2]; d];
    for row in 0..points.len() {
        for (a, value) in points.values.values_of(row).enumerate().filter(|(_, value)| !value.is_nan()) {
            let weight = points.weight(row) / points.noise_entry(row, a, a);
            sums[a] = [sums[a][0] + weight * (value - origins[a]), sums[a][1] + weight];
        }
    }
    let centres: Vec<f64> =
        origins.iter().zip(sums).map(|(origin, sums)| origin + sums[0] / sums[1]).collect();
    let mut deviations = Vec::with_capacity(points.len() * d);
    for row in 0..points.len() {
        let root = points.weight(row).sqrt();
        deviations.extend(points.values.values_of(row).enumerate().map(|(a, value)| {
            let deviation = (value - centres[a]) / points.noise_entry(row, a, a).sqrt();
            // Wild rows would drown the others in rounding.
            if deviation.is_nan() { 0.0 } else { root * deviation.clamp(-1e5, 1e5) }
        }));
    }
    deviations
}

/// The second moments that noise alone would give the deviations.
fn expected(points: &Points, counts: &[f64]) -> Matrix {
    let d = points.dimensions();
    let mut expected = Matrix::diagonal(d, |a| counts[a]);
    for row in 0..if points.form.is_diagonal() { 0 } else { points.len() } {
        let scale = |(a, value): (usize, f64)| {
            if value.is_nan() { 0.0 } else { points.noise_entry(row, a, a).sqrt().recip() }
        };
        let scales: Vec<f64> = points.values.values_of(row).enumerate().map(scale).collect();
        for (a, b) in (0..d).flat_map(|a| (0..a).map(move |b| (a, b))) {
            expected[(b, a)] += points.weight(row) * points.noise_entry(row, a, b) * scales[a] * scales[b];
        }
    }
    expected.mirrored()
}
