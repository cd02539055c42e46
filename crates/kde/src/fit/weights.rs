//! The best weights for fixed kernels, by Wang's constrained Newton method.

use rayon::prelude::*;

use crate::data::points::Points;
use crate::density::e_step::table::ResponsibilityTable;
use crate::density::e_step::{EStep, log_densities, tasks};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::numeric::linalg::{Matrix, dot};
use crate::progress::Progress;

/// Points whose likelihood ratios are held at once.
const POINTS_AT_ONCE: usize = 512;

/// The kernels that have weight.
pub fn mixture(kernels: &[Kernel]) -> Mixture {
    Mixture::new(kernels.iter().filter(|kernel| kernel.weight > 0.0).cloned().collect()).normalised()
}

/// One Newton step with a line search. Weights may be 0, before and after.
///
/// A Dirichlet prior gives the first kernel `favoured_rows` of its own, and its weight is then positive.
pub fn improve(
    kernels: &mut [Kernel],
    points: &Points,
    favoured_rows: f64,
    progress: &Progress,
) -> Result<()> {
    let rows = points.total_weight() + favoured_rows;
    let total: f64 = kernels.iter().map(|kernel| kernel.weight).sum();
    let old: Vec<f64> = kernels.iter().map(|kernel| kernel.weight / total).collect();
    let (mut gram, mut gradient) = expand(kernels, &old, points, progress)?;
    if favoured_rows > 0.0 {
        gram[(0, 0)] += favoured_rows / (old[0] * old[0]);
        gradient[0] += favoured_rows / old[0];
    }
    // The second-order model of Σ n ln f − rows·Σ w, whose maximum has Σ w = 1.
    let linear: Vec<f64> = gradient.iter().map(|gradient| 2.0 * gradient - rows).collect();
    let target = nonnegative_minimum(&gram, &linear, &old, progress)?;

    let mut log_likelihood = |step: f64| {
        for ((kernel, old), new) in kernels.iter_mut().zip(&old).zip(&target) {
            kernel.weight = old + step * (new - old);
        }
        if kernels.iter().all(|kernel| kernel.weight <= 0.0) || progress.is_cancelled() {
            return f64::NEG_INFINITY;
        }
        let log_densities = log_densities(&mixture(kernels), points);
        let first_share = kernels[0].weight / kernels.iter().map(|kernel| kernel.weight).sum::<f64>();
        let log_prior = if favoured_rows > 0.0 { favoured_rows * first_share.ln() } else { 0.0 };
        log_prior + (0..points.len()).map(|row| points.weight(row) * log_densities.get(row, 0)).sum::<f64>()
    };
    let before = log_likelihood(0.0);
    if ![1.0, 0.5, 0.2, 0.05, 0.01].into_iter().any(|step| log_likelihood(step) >= before) {
        log_likelihood(0.0);
    }
    progress.check()
}

/// With Sₖ = φₖ/f at each point: Σ n S Sᵀ and Σ n S.
fn expand(
    kernels: &[Kernel],
    weights: &[f64],
    points: &Points,
    progress: &Progress,
) -> Result<(Matrix, Vec<f64>)> {
    let even = Mixture::new(kernels.iter().map(|kernel| Kernel { weight: 1.0, ..kernel.clone() }).collect());
    let e_step = EStep::new(&even, points);
    let sum_over = |range: std::ops::Range<usize>| {
        let (mut gram, mut gradient) = (Matrix::zeros(kernels.len()), vec![0.0; kernels.len()]);
        for first in range.clone().step_by(POINTS_AT_ONCE).take_while(|_| !progress.is_cancelled()) {
            let mut table =
                ResponsibilityTable::new(first..range.end.min(first + POINTS_AT_ONCE), kernels.len(), 0);
            e_step.fill(&mut table);
            let length = table.rows.len();
            let ratios =
                &mut (0..kernels.len()).map(|k| table.responsibilities(k)).collect::<Vec<_>>().concat();
            let mut scales = vec![1e-100; length];
            for (ratios, weight) in ratios.chunks(length).zip(weights) {
                scales.iter_mut().zip(ratios).for_each(|(density, ratio)| *density += weight * ratio);
            }
            let roots: Vec<f64> = (first..first + length).map(|row| points.weight(row).sqrt()).collect();
            scales.iter_mut().zip(&roots).for_each(|(scale, root)| *scale = root / *scale);
            for (ratios, gradient) in ratios.chunks_mut(length).zip(&mut gradient) {
                // Products of tinier entries would be subnormal, which is slow.
                ratios.iter_mut().zip(&*scales).for_each(|(ratio, scale)| *ratio = *ratio * scale + 1e-60);
                *gradient += dot(ratios, &roots);
            }
            gram.add_gram(ratios);
        }
        (gram, gradient)
    };
    let parts: Vec<(Matrix, Vec<f64>)> = tasks(points.len()).map(sum_over).collect();
    let add = |(gram, gradient): (Matrix, Vec<f64>), part: (Matrix, Vec<f64>)| {
        (gram.plus(1.0, &part.0), crate::numeric::linalg::moved(&gradient, 1.0, &part.1))
    };
    let (gram, gradient) = parts.into_iter().reduce(add).expect("there are points");
    progress.check().map(|()| (gram.mirrored(), gradient))
}

/// Minimises ½xᵀQx − bᵀx over x ≥ 0, by Lawson and Hanson's active sets, from a feasible `start`.
fn nonnegative_minimum(q: &Matrix, b: &[f64], start: &[f64], progress: &Progress) -> Result<Vec<f64>> {
    // A ridge about the start keeps equal kernels from making Q singular, and moves no fixed point.
    const RIDGE: f64 = 1e-11;
    let mut x = start.to_vec();
    let mut free: Vec<usize> = (0..b.len()).filter(|&k| b[k] > 0.0 || x[k] > 0.0).collect();
    let mut revivals = 0;
    while !free.is_empty() {
        progress.check()?;
        let mut reduced = Matrix::from_fn(free.len(), |i, j| q[(free[i], free[j])]);
        (0..free.len()).for_each(|i| reduced[(i, i)] *= 1.0 + RIDGE);
        let right: Vec<f64> = free.iter().map(|&k| b[k] + RIDGE * q[(k, k)] * start[k]).collect();
        // x is feasible, and the optimality gap will show that it is not the minimum.
        let Ok(factor) = reduced.ridged_cholesky() else { break };
        let target = factor.solve(&right);
        let feasible_step =
            |(&k, &target): (&usize, &f64)| if target < 0.0 { x[k] / (x[k] - target) } else { f64::INFINITY };
        let feasible_steps: Vec<f64> = free.iter().zip(&target).map(feasible_step).collect();
        let step = feasible_steps.iter().copied().fold(1.0, f64::min);
        for ((&k, target), &feasible_step) in free.iter().zip(&target).zip(&feasible_steps) {
            x[k] = if feasible_step <= step { 0.0 } else { (x[k] + step * (target - x[k])).max(0.0) };
        }
        if step < 1.0 {
            free = free
                .iter()
                .zip(&feasible_steps)
                .filter(|(_, feasible_step)| **feasible_step > step)
                .map(|(&k, _)| k)
                .collect();
            continue;
        }
        let wants_weight = |&k: &usize| !free.contains(&k) && b[k] - dot(q.row(k), &x) > 1e-9 * b[k].abs();
        let revived: Vec<usize> = (0..b.len()).filter(wants_weight).collect();
        revivals += 1;
        if revived.is_empty() || revivals > 4 {
            break;
        }
        free.extend(revived);
    }
    Ok(x)
}
