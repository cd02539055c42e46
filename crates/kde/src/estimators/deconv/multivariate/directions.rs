//! Lines through 0 that the rows cluster about: k-means++ and Lloyd's steps, for directions without a sign.

use crate::data::points::Points;
use crate::numeric::linalg::{dot, moved};
use crate::numeric::random::{Generator, weighted_choices};

const LLOYD_STEPS: usize = 6;
/// Rows that are enough for a start.
const MOST_ROWS: usize = 1024;

/// Up to `count` unit vectors, in units of the `noise` sds, for points with these weights.
pub fn clustered(
    points: &Points,
    noise: &[f64],
    weights: &[f64],
    count: usize,
    generator: &mut Generator,
) -> Vec<Vec<f64>> {
    let direction = |row: usize| {
        let scaled = points
            .values
            .values_of(row)
            .zip(noise)
            .map(|(value, sd)| if value.is_nan() { 0.0 } else { value / sd });
        unit(scaled.collect())
    };
    let rows: Vec<Vec<f64>> =
        weighted_choices(generator, weights, MOST_ROWS.min(weights.iter().sum::<f64>() as usize + 1))
            .into_iter()
            .filter_map(direction)
            .collect();
    let nearest = |lines: &[Vec<f64>], row: &[f64]| {
        lines.iter().map(|line| dot(line, row)).enumerate().max_by(|x, y| x.1.abs().total_cmp(&y.1.abs()))
    };
    let mut lines: Vec<Vec<f64>> = Vec::new();
    for _ in 0..count {
        let misfit =
            |row: &Vec<f64>| nearest(&lines, row).map_or(1.0, |(_, cosine)| (1.0 - cosine * cosine).powi(2));
        let chances: Vec<f64> = rows.iter().map(misfit).collect();
        lines.extend(weighted_choices(generator, &chances, 1).first().map(|&row| rows[row].clone()));
        for _ in 0..LLOYD_STEPS {
            // One step of the power method for each line's first principal axis.
            let mut sums = vec![vec![0.0; noise.len()]; lines.len()];
            for (row, (line, cosine)) in rows.iter().filter_map(|row| Some((row, nearest(&lines, row)?))) {
                sums[line] = moved(&sums[line], cosine, row);
            }
            lines = sums.into_iter().filter_map(unit).collect();
        }
    }
    lines
}

fn unit(mut vector: Vec<f64>) -> Option<Vec<f64>> {
    let length = dot(&vector, &vector).sqrt();
    vector.iter_mut().for_each(|entry| *entry /= length);
    length.is_normal().then_some(vector)
}
