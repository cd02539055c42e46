//! Integrates out each kernel's variance and centre, holding the rows' responsibilities.
//!
//! The centre has Jeffreys' prior while a row expects under one event, and a flat one beyond. The variance v has one that is flat up to about the noise variance,
//! with a tail like v^(−3/2). The kernel becomes three, one for each third of v's posterior.

use super::Cells;
use super::newton::Expansion;
use crate::data::counts::{CountFamily, CountPoints};
use crate::density::counts::{CountKernel, CountMixture, FARTHEST_CENTRE, VARIANCES};
use crate::estimators::tuning::counts::{GRID_DEPTH, GRID_POINTS, LEAST_CURVATURE, NEGLIGIBLE};
use crate::numeric::simd::Level;

/// The kernels that stand for those of one fit. Their weights sum to 1.
pub fn integrated(cells: &Cells, kernels: &[CountKernel]) -> Vec<CountKernel> {
    let (all, family) = (&cells.points, cells.points.family);
    let shares =
        CountMixture::normalised(family, kernels.to_vec()).responsibilities(Level::best(), all).of_kernels;
    let parts = |(k, kernel): (usize, &CountKernel)| {
        let (mut own, mut blur, mut log_sizes) = (CountPoints::new(family), 0.0, 0.0);
        for cell in (0..all.len()).filter(|&cell| shares.get(cell, k) > NEGLIGIBLE) {
            let rows = all.weight(cell) * shares.get(cell, k);
            own.push_from(all, cell, rows);
            blur += rows * cells.blurs[cell];
            log_sizes += rows * all.size(cell).ln();
        }
        let rows = own.total_weight();
        let size = (log_sizes / rows).exp();
        // A few rows say little of how far their like may lie. Past 1, a kernel is mostly a spike at 0.
        let flat_to = ((size * family.unit_variance(kernel.centre)).recip() + rows.powi(-2)).min(1.0);
        let thirds =
            (rows > 0.0).then(|| thirds(&own, kernel, Scales { size, flat_to })).into_iter().flatten();
        thirds.map(move |third| CountKernel {
            weight: rows / cells.rows / 3.0,
            variance: (third.variance + blur / rows).clamp(VARIANCES[0], VARIANCES[1]),
            ..third
        })
    };
    kernels.iter().enumerate().flat_map(parts).collect()
}

/// What sets the priors of one kernel.
#[derive(Clone, Copy)]
struct Scales {
    /// The typical size of its rows.
    size: f64,
    flat_to: f64,
}

/// One point of the grid of ln v, with the centre integrated out by Laplace's method.
#[derive(Clone, Copy)]
struct Node {
    log_variance: f64,
    log_posterior: f64,
    /// The first two derivatives of that in ln v, nearly.
    slope: f64,
    curvature: f64,
    centre: f64,
    centre_variance: f64,
}

impl Node {
    fn at(
        points: &CountPoints,
        log_variance: f64,
        mut centre: f64,
        Scales { size, flat_to }: Scales,
    ) -> Self {
        let (variance, family) = (log_variance.exp(), points.family);
        let beyond = variance / (variance + flat_to);
        let mut steps_left = 60;
        loop {
            let here = Expansion::of(points, &[CountKernel::new(1.0, centre, variance)]);
            // ½ ln(I/(1 + I)), where I is a typical row's information about the link.
            let probability = if family == CountFamily::Binomial { family.inverse_link(centre) } else { 0.0 };
            let (information, skew) = (size * family.unit_variance(centre), 1.0 - 2.0 * probability);
            let prior_share = 1.0 / (1.0 + information);
            let slope = here.gradient[1] + prior_share * skew / 2.0;
            let prior_curvature =
                prior_share * (probability * (1.0 - probability) + (1.0 - prior_share) * skew * skew / 2.0);
            let curvature = (here.curvature[(1, 1)] + prior_curvature).max(slope.abs()).max(LEAST_CURVATURE);
            let (step, mixed) = (slope / curvature, here.curvature[(1, 2)]);
            let log_prior =
                (information * prior_share).ln() / 2.0 + log_variance - 1.5 * (variance / flat_to).ln_1p();
            centre = (centre + step).clamp(-FARTHEST_CENTRE, FARTHEST_CENTRE);
            steps_left -= 1;
            if slope * step < 0.1 || steps_left == 0 {
                return Self {
                    log_variance,
                    log_posterior: here.value + log_prior + (slope * step - curvature.ln()) / 2.0,
                    slope: here.gradient[2] - mixed * step + 1.0 - 1.5 * beyond,
                    curvature: here.curvature[(2, 2)] - mixed * mixed / curvature
                        + 1.5 * beyond * (1.0 - beyond),
                    centre,
                    centre_variance: 1.0 / curvature,
                };
            }
        }
    }
}

fn thirds(points: &CountPoints, fitted: &CountKernel, scales: Scales) -> [CountKernel; 3] {
    let range = VARIANCES.map(f64::ln);
    let next = |from: &Node, step: f64| {
        Node::at(points, (from.log_variance + step).clamp(range[0], range[1]), from.centre, scales)
    };
    let mut top = Node::at(points, fitted.variance.min(1.0).ln(), fitted.centre, scales);
    for _ in 0..GRID_POINTS {
        let step = top.slope / top.curvature.max(top.slope.abs()).max(0.5);
        if step * top.slope < 0.2 {
            break;
        }
        top = next(&top, step);
    }
    let spacing = 0.7 / top.curvature.max(1.0).sqrt();
    let (mut nodes, mut highest) = (vec![top], top.log_posterior);
    for step in [-spacing, spacing] {
        nodes.reverse();
        for _ in 0..GRID_POINTS {
            let last = nodes[nodes.len() - 1];
            if last.log_posterior < highest - GRID_DEPTH
                || !(range[0]..range[1]).contains(&(last.log_variance + step))
            {
                break;
            }
            nodes.push(next(&last, step));
            highest = highest.max(nodes[nodes.len() - 1].log_posterior);
        }
    }

    let total: f64 = nodes.iter().map(|node| (node.log_posterior - highest).exp()).sum();
    let (mut sums, mut before) = ([[0.0; 3]; 3], 0.0);
    for node in &nodes {
        let after = before + 3.0 * (node.log_posterior - highest).exp() / total;
        for (third, sums) in (0..3).map(f64::from).zip(&mut sums) {
            let share = (after.min(third + 1.0) - before.max(third)).max(0.0);
            let own = [node.centre - top.centre, node.log_variance, node.centre_variance];
            sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += share * own);
        }
        before = after;
    }
    sums.map(|[offset, log_variance, centre_variance]| {
        // The variance of a product of independent factors; for a beta law that holds only near 0 and 1.
        let (centre, variance) = (top.centre + offset, log_variance.exp());
        CountKernel::new(1.0, centre, variance + centre_variance + variance * centre_variance)
    })
}
