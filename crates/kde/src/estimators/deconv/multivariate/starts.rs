//! Starting points for EM: fresh ones, and ones with more or fewer kernels than a fit has.

use super::Scales;
use crate::data::points::Points;
use crate::density::mixture::Kernel;
use crate::numeric::linalg::{Axes, Matrix, difference, dot, moved};
use crate::numeric::random::{Generator, weighted_choices};

/// Candidates for each centre; the one that brings the points nearest is kept.
const TRIES: usize = 3;

/// Up to `count` points that lie far apart, by greedy k-means++; and the mean squared distance of a
/// coordinate from its nearest, in noise sds.
pub fn spread_out(
    points: &Points,
    scales: Scales,
    count: usize,
    generator: &mut Generator,
) -> (Vec<Vec<f64>>, f64) {
    let (n, d) = (points.len(), points.dimensions());
    let weights: Vec<f64> = (0..n).map(|row| points.weight(row)).collect();
    let mut rows = Vec::with_capacity(n * d);
    for (row, a) in (0..n).flat_map(|row| (0..d).map(move |a| (row, a))) {
        let value = points.values.get(row, a);
        let precision = points.noise_entry(row, a, a).max(scales.noise[a].powi(2)).recip();
        rows.push(if value.is_nan() { (scales.median[a], 0.0) } else { (value, precision) });
    }
    let (mut centres, mut nearest) = (Vec::new(), vec![f64::INFINITY; n]);
    while centres.len() < count {
        let chances: Vec<f64> = match centres.is_empty() {
            true => weights.clone(),
            false => weights.iter().zip(&nearest).map(|(weight, distance)| weight * distance).collect(),
        };
        let tries = weighted_choices(generator, &chances, TRIES).into_iter().map(|candidate| {
            let centre: Vec<f64> = rows[candidate * d..][..d].iter().map(|entry| entry.0).collect();
            let distance =
                |row: &[(f64, f64)]| row.iter().zip(&centre).map(|((y, p), x)| (y - x) * (y - x) * p).sum();
            let closer: Vec<f64> =
                rows.chunks(d).zip(&nearest).map(|(row, old)| old.min(distance(row))).collect();
            (dot(&closer, &weights), centre, closer)
        });
        let Some((_, centre, closer)) = tries.min_by(|x, y| x.0.total_cmp(&y.0)) else { break };
        centres.push(centre);
        nearest = closer;
    }
    (centres, dot(&nearest, &weights) / weights.iter().sum::<f64>() / d as f64)
}

pub fn fresh(points: &Points, scales: Scales, count: usize, generator: &mut Generator) -> Vec<Kernel> {
    let (centres, distance) = spread_out(points, scales, count, generator);
    let covariance = scales.noise_matrix().scaled((distance - 1.0).max(0.1));
    centres.into_iter().map(|centre| Kernel::new(1.0, centre, covariance.clone())).collect()
}

#[derive(Clone, Copy)]
pub enum Split {
    /// Two halves along the longest axis.
    SideBySide,
    /// A narrow part and a wide one.
    Nested,
}

/// Splits the `count` kernels that have the most rows and room; `None` if all are points.
pub fn split(kernels: &[Kernel], scales: Scales, count: usize, how: Split) -> Option<Vec<Kernel>> {
    let noise = scales.noise_matrix();
    let longest = noise.size() - 1;
    // A round kernel has no longest axis, and rounding must not be what picks one.
    let axes = |kernel: &Kernel| {
        let nudge = Matrix::diagonal(noise.size(), |a| a as f64 * kernel.covariance[(a, a)]);
        Axes::of(&nudge.scaled(1e-6).plus(1.0, kernel.covariance.dense()), &noise)
    };
    let mut ranked: Vec<(&Kernel, Axes)> =
        kernels.iter().map(|kernel| Some((kernel, axes(kernel).ok()?))).collect::<Option<_>>()?;
    let promise = |(kernel, axes): &(&Kernel, Axes)| kernel.weight * axes.variances[longest].ln_1p().powi(2);
    ranked.sort_by(|x, y| promise(y).total_cmp(&promise(x)));
    let mut result = Vec::new();
    for (rank, (kernel, axes)) in ranked.into_iter().enumerate() {
        let (variance, direction) = (axes.variances[longest], axes.directions.row(longest));
        if rank >= count || kernel.covariance.is_zero() || variance <= 0.0 {
            result.push(kernel.clone());
            continue;
        }
        let half = |side: f64| {
            let mut covariance = kernel.covariance.dense().clone();
            covariance.add_outer(-side * side * variance, direction);
            Kernel::new(
                kernel.weight / 2.0,
                moved(&kernel.mean, side * variance.sqrt(), direction),
                covariance,
            )
        };
        let scaled = |(share, factor): (f64, f64)| {
            Kernel::new(kernel.weight * share, kernel.mean.clone(), kernel.covariance.scaled(factor))
        };
        result.extend(match how {
            Split::SideBySide => [-0.75, 0.75].map(half),
            Split::Nested => [(0.7, 0.3), (0.3, 2.6)].map(scaled),
        });
    }
    (result.len() > kernels.len()).then_some(result)
}

/// Merges the two kernels whose rows one kernel would describe nearly as well.
pub fn merged(kernels: &[Kernel], scales: Scales) -> Option<Vec<Kernel>> {
    let noise = scales.noise_matrix();
    let factor = |kernel: &Kernel| noise.clone().plus(1.0, kernel.covariance.dense()).ridged_cholesky().ok();
    let costs: Vec<f64> = kernels
        .iter()
        .map(|kernel| Some(kernel.weight * factor(kernel)?.log_volume()))
        .collect::<Option<_>>()?;
    let nearest = |i: usize| {
        let own = factor(&kernels[i])?;
        let distance = |j: usize| {
            let step = difference(&kernels[j].mean, &kernels[i].mean);
            (dot(&step, &own.solve(&step)), j)
        };
        (0..kernels.len())
            .filter(|&j| j != i)
            .map(distance)
            .min_by(|x, y| x.0.total_cmp(&y.0))
            .map(|(_, j)| (i, j))
    };
    let merge = |(i, j): (usize, usize)| {
        let both = Kernel::merged([&kernels[i], &kernels[j]].into_iter());
        Some((both.weight * factor(&both)?.log_volume() - costs[i] - costs[j], [i, j], both))
    };
    let (_, pair, both) =
        (0..kernels.len()).filter_map(nearest).filter_map(merge).min_by(|x, y| x.0.total_cmp(&y.0))?;
    let others =
        kernels.iter().enumerate().filter(|(k, _)| !pair.contains(k)).map(|(_, kernel)| kernel.clone());
    Some(others.chain([both]).collect())
}
