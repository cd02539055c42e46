//! Starting points for EM: fresh ones, and ones with more or fewer kernels than a fit has.

use super::Scales;
use super::component::SpectralKernel;
use super::em::Em;
use crate::data::points::Points;
use crate::density::e_step::table::ResponsibilityTable;
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{dot, moved};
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

/// Round kernels at points that lie far apart.
pub fn fresh(em: &Em, whole: &SpectralKernel, count: usize, generator: &mut Generator) -> Vec<Kernel> {
    let (points, m) = (em.sample.points, em.sample.dimensions());
    let wanted = tuning::SEEDING_ROWS[0].max(tuning::SEEDING_ROWS[1] * count);
    let chosen =
        points.select(weighted_choices(generator, &vec![1.0; points.len()], wanted.min(points.len())));
    let (centre, noise) = (em.kernel(whole).mean, em.sample.typical_noise);
    let (centres, distance) = spread_out(&chosen, Scales { noise, median: &centre }, count, generator);
    // The floor is that of the dimensions that were projected away too.
    let outside = em.sample.radial.unwrap_or(0) as f64;
    let variance = (distance * noise.len() as f64 + outside * whole.floor) / (m as f64 + outside);
    let covariance =
        Covariance::diagonal(noise.iter().map(|sd| (variance - 1.0).max(0.1) * sd * sd).collect());
    let kernel = |mut centre: Vec<f64>| {
        centre[m..].fill(0.0);
        Kernel::new(1.0, centre, covariance.clone())
    };
    centres.into_iter().map(kernel).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    /// Two halves along the longest axis.
    SideBySide,
    /// A narrow part and a wide one.
    Nested,
}

/// Splits the `count` kernels that have the most rows and spread; `None` if all are points.
pub fn split(em: &Em, components: &[SpectralKernel], count: usize, how: Split) -> Option<Vec<Kernel>> {
    let longest =
        |component: &SpectralKernel| component.variances.first().copied().unwrap_or(component.floor);
    let promise = |component: &SpectralKernel| component.weight * longest(component).ln().powi(2);
    let mut ranked: Vec<&SpectralKernel> = components.iter().collect();
    ranked.sort_by(|x, y| promise(y).total_cmp(&promise(x)));
    let mut kernels = Vec::new();
    for (place, component) in ranked.into_iter().enumerate() {
        let can_split = longest(component) > 1.0 && (how == Split::Nested || component.form.rank > 0);
        if place >= count || !can_split {
            kernels.push(em.kernel(component));
            continue;
        }
        let half = |side: f64| {
            let (mut half, signal) = (component.clone(), component.variances[0] - 1.0);
            half.mean = moved(&half.mean, side * signal.sqrt(), component.axis(0));
            half.variances[0] -= side * side * signal;
            Kernel { weight: half.weight / 2.0, ..em.kernel(&half) }
        };
        let scaled = |(share, factor): (f64, f64)| {
            let kernel = em.kernel(component);
            Kernel::new(kernel.weight * share, kernel.mean, kernel.covariance.scaled(factor))
        };
        // Each pair keeps the kernel's mean and covariance.
        kernels.extend(match how {
            Split::SideBySide => [-0.75, 0.75].map(half),
            Split::Nested => [(0.7, 0.3), (0.3, 2.6)].map(scaled),
        });
    }
    (kernels.len() > components.len()).then_some(kernels)
}

/// Without the kernel whose rows the others would describe best, if that loses less than `most` for each row.
pub fn pruned(
    em: &Em,
    components: &[SpectralKernel],
    judges: &Points,
    most: f64,
) -> Result<Option<Vec<Kernel>>> {
    let mut kernels = em.kernels(components);
    let (mixture, rows) = (em.mixture(&kernels), judges.total_weight());
    let mut table = ResponsibilityTable::new(0..judges.len(), mixture.kernels.len(), 0);
    em.sample.e_step(&mixture, judges)?.fill(&mut table);
    let loss = |k: usize| {
        let each = table
            .responsibilities(k)
            .iter()
            .enumerate()
            .filter(|(_, responsibility)| **responsibility > 1e-4);
        let kept: f64 = each
            .map(|(row, responsibility)| judges.weight(row) * (1.0 - responsibility).max(1e-9).ln())
            .sum();
        (-mixture.kernels[k].weight).ln_1p() - kept / rows
    };
    let least = (0..kernels.len()).map(|k| (loss(k), k)).min_by(|x, y| x.0.total_cmp(&y.0));
    Ok(least.filter(|least| kernels.len() > 1 && least.0 < most).map(|(_, k)| {
        kernels.remove(k);
        kernels
    }))
}
