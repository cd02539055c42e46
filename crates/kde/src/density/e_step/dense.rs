//! Rows in lanes, for any kernels under any noise: tables and statistics from [`Responsibilities`].

use std::ops::Range;

use super::responsibilities::Responsibilities;
use super::statistics::{KernelStatistics, NEGLIGIBLE_RESPONSIBILITY, SufficientStatistics};
use super::table::ResponsibilityTable;
use crate::data::points::Points;
use crate::density::mixture::Mixture;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, scratch};

/// Bounds ln(p / baseline), to keep sums finite.
const LARGEST_LOG_RATIO: f64 = 200.0;

pub fn fill(level: Level, mixture: &Mixture, points: &Points, table: &mut ResponsibilityTable) {
    level.run(points.dimensions(), Filling { mixture, points, table });
}

/// Those of the first `summed` kernels. With a `baseline` of ln f for each point, responsibilities are
/// ratios to f, and not to the mixture's own density.
pub fn statistics(
    level: Level,
    mixture: &Mixture,
    points: &Points,
    baseline: Option<&Columns>,
    rows: Range<usize>,
    summed: usize,
) -> SufficientStatistics {
    let d = points.dimensions();
    let sums = level.run(d, Summing { mixture, points, baseline, rows, summed });
    let unpack = |sums: &[f64]| KernelStatistics {
        rows: sums[0],
        first: sums[1..][..d].to_vec(),
        second: Matrix::from_triangle(d, &sums[1 + d..]),
        precision: Matrix::from_triangle(d, &sums[1 + d + size(d)..]),
        precision_squares: sums[width(d) - d..].to_vec(),
    };
    SufficientStatistics {
        log_likelihood: sums[0],
        kernels: sums[1..].chunks(width(d)).map(unpack).collect(),
    }
}

struct Filling<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    table: &'a mut ResponsibilityTable,
}

impl Vectorised for Filling<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let mut responsibilities = Responsibilities::<S, D>::new(simd, self.mixture);
        for at in (0..self.table.rows.len()).step_by(Lanes::<S>::COUNT) {
            responsibilities.load(self.points, self.table.rows.start + at);
            responsibilities.log_density().store(&mut self.table.log_densities_mut()[at..]);
            for (lanes, into) in responsibilities.of_kernels.iter().zip(self.table.all_responsibilities_mut())
            {
                lanes.store(&mut into[at..]);
            }
        }
    }
}

#[inline(always)]
const fn width(d: usize) -> usize {
    1 + 2 * d + 2 * size(d)
}

struct Summing<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    baseline: Option<&'a Columns>,
    rows: Range<usize>,
    summed: usize,
}

impl Vectorised for Summing<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Vec<f64> {
        let mut responsibilities = Responsibilities::<S, D>::new(simd, self.mixture);
        let (d, kernels) = (responsibilities.dimensions(), self.summed);
        let mut sums = Lanes::zeros(simd, kernels * width(d));
        // Weight that has yet to be multiplied by a precision, which is slow and may serve many rows.
        let mut pending = Lanes::zeros(simd, kernels);
        let mut precisions = Lanes::zeros(simd, kernels * size(d));
        let mut known = vec![false; kernels];
        let (mut heap, mut stack) = (Lanes::zeros(simd, d), [Lanes::splat(simd, 0.0); 9]);
        let mut log_likelihood = Lanes::splat(simd, 0.0);
        for row in self.rows.step_by(Lanes::<S>::COUNT) {
            responsibilities.load(self.points, row);
            if responsibilities.noise_changed {
                add_precisions(d, &mut known, &mut pending, &precisions, &mut sums);
            }
            let (weight, log_density) =
                (self.points.weights.load(simd, row, 0), responsibilities.log_density());
            log_likelihood = weight.mul_add(log_density, log_likelihood);
            let ratio = match self.baseline {
                Some(baseline) => (log_density - baseline.load(simd, row, 0)).min(LARGEST_LOG_RATIO).exp(),
                None => weight.constant(1.0),
            };
            for (k, sums) in sums.chunks_exact_mut(width(d)).enumerate() {
                let responsibility = responsibilities.of_kernels[k] * ratio;
                if !responsibility.above(NEGLIGIBLE_RESPONSIBILITY).any() {
                    continue;
                }
                if !known[k] {
                    responsibilities.precision(k, &mut precisions[k * size(d)..]);
                    known[k] = true;
                }
                let z = scratch::<S, D>(&mut stack, &mut heap, d);
                responsibilities.negated_score(k, z);
                pending[k] += responsibility * weight;
                let (first, second) = sums[1..].split_at_mut(d);
                triangle::add_moments(d, responsibility * weight, z, first, second);
            }
        }
        add_precisions(d, &mut known, &mut pending, &precisions, &mut sums);
        let mut totals = vec![log_likelihood.sum()];
        for sum in sums {
            totals.push(sum.sum());
        }
        totals
    }
}

#[inline(always)]
fn add_precisions<S: Simd>(
    d: usize,
    known: &mut [bool],
    pending: &mut [Lanes<S>],
    precisions: &[Lanes<S>],
    sums: &mut [Lanes<S>],
) {
    let kernels = precisions.chunks_exact(size(d)).zip(sums.chunks_exact_mut(width(d)));
    for ((known, pending), (precision, sums)) in known.iter_mut().zip(pending).zip(kernels) {
        if std::mem::take(known) {
            let weight = std::mem::replace(pending, pending.constant(0.0));
            sums[0] += weight;
            triangle::add_scaled(weight, precision, &mut sums[1 + d + size(d)..]);
            for a in 0..d {
                sums[width(d) - d + a] += weight * precision[at(a, a)] * precision[at(a, a)];
            }
        }
    }
}
