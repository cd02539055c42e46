//! Sums over all points of each kernel's share and derivatives: what a step of EM or Newton needs.

mod diagonal;
pub mod kernel_sum;
pub mod moments;
pub mod responsibilities;
mod shared;
pub mod univariate;

use std::ops::Range;

use rayon::prelude::*;

use crate::data::points::Points;
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::columns::Columns;
use crate::numeric::linalg::{Matrix, moved};
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST, scratch};

/// With fewer dimensions the general loop is unrolled, and is as quick as those for thin kernels.
const FEWEST_DIMENSIONS: usize = 4;
/// Those loops subtract, and so lose the digits of a kernel's variance in units of the noise.
const LARGEST_VARIANCE: f64 = 1e6;
/// A kernel that holds less than this of every row in a vector skips them.
const NEGLIGIBLE_SHARE: f64 = 1e-9;
/// Bounds ln(p / baseline), to keep sums finite.
const LARGEST_LOG_RATIO: f64 = 200.0;

/// With r a point's weight times the kernel's share of it, z = V⁻¹(y − m) and P = V⁻¹:
pub struct KernelStatistics {
    /// Σ r
    pub rows: f64,
    /// Σ r z
    pub first: Vec<f64>,
    /// Σ r z zᵀ
    pub second: Matrix,
    /// Σ r P
    pub precision: Matrix,
    /// Σ r Pₐₐ², for each coordinate a
    pub precision_squares: Vec<f64>,
}

impl KernelStatistics {
    /// The mean of P over the kernel's rows: the inverse of C plus their harmonic mean noise.
    /// A floor keeps it invertible where they all lack a coordinate.
    pub fn mean_precision(&self, kernel: &Kernel, typical_noise: &[f64]) -> Matrix {
        let mut precision = self.precision.clone().scaled(1.0 / self.rows);
        for (a, sd) in typical_noise.iter().enumerate() {
            let least = 1.0 / ((kernel.covariance[(a, a)] + sd * sd) * (self.rows + 1.0).max(1e4));
            precision[(a, a)] = precision[(a, a)].max(least);
        }
        precision
    }
}

pub struct SufficientStatistics {
    pub log_likelihood: f64,
    pub kernels: Vec<KernelStatistics>,
}

/// Ranges for parallel tasks. They depend on the number of points alone, never on the threads.
pub fn tasks(points: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let length = points.div_ceil(points.div_ceil(1024).clamp(1, 16).next_power_of_two()).clamp(1, 16_384);
    let length = length.next_multiple_of(WIDEST);
    (0..points.div_ceil(length))
        .into_par_iter()
        .map(move |task| task * length..points.min((task + 1) * length))
}

impl SufficientStatistics {
    pub fn of(mixture: &Mixture, points: &Points, typical_noise: &[f64]) -> Self {
        Self::of_thin(Level::best(), mixture, points, typical_noise)
            .unwrap_or_else(|| Self::against(mixture, points, None))
    }

    fn of_thin(level: Level, mixture: &Mixture, points: &Points, typical_noise: &[f64]) -> Option<Self> {
        shared::statistics(level, mixture, points)
            .or_else(|| diagonal::statistics(level, mixture, points, typical_noise))
    }

    fn plus(self, other: Self) -> Self {
        let add = |(x, y): (KernelStatistics, KernelStatistics)| KernelStatistics {
            rows: x.rows + y.rows,
            first: moved(&x.first, 1.0, &y.first),
            second: x.second.plus(1.0, &y.second),
            precision: x.precision.plus(1.0, &y.precision),
            precision_squares: moved(&x.precision_squares, 1.0, &y.precision_squares),
        };
        let kernels = self.kernels.into_iter().zip(other.kernels).map(add).collect();
        Self { log_likelihood: self.log_likelihood + other.log_likelihood, kernels }
    }

    /// With a `baseline` of ln f for each point, responsibilities are of f and not of the mixture's own density.
    pub fn against(mixture: &Mixture, points: &Points, baseline: Option<&Columns>) -> Self {
        let d = points.dimensions();
        let parts: Vec<Vec<f64>> = tasks(points.len())
            .map(|rows| Level::best().run(d, Summing { mixture, points, baseline, rows }))
            .collect();
        let mut sums = vec![0.0; 1 + mixture.kernels.len() * width(d)];
        for part in &parts {
            sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
        let unpack = |sums: &[f64]| KernelStatistics {
            rows: sums[0],
            first: sums[1..][..d].to_vec(),
            second: Matrix::from_triangle(d, &sums[1 + d..]),
            precision: Matrix::from_triangle(d, &sums[1 + d + size(d)..]),
            precision_squares: sums[width(d) - d..].to_vec(),
        };
        Self { log_likelihood: sums[0], kernels: sums[1..].chunks(width(d)).map(unpack).collect() }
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
}

impl Vectorised for Summing<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Vec<f64> {
        let mut responsibilities = Responsibilities::<S, D>::new(simd, self.mixture);
        let (d, kernels) = (responsibilities.dimensions(), self.mixture.kernels.len());
        let mut sums = Lanes::zeros(simd, kernels * width(d));
        // Weight that has yet to be multiplied by a precision, which is slow and may serve many rows.
        let mut pending = Lanes::zeros(simd, kernels);
        let mut precisions = Lanes::zeros(simd, kernels * size(d));
        let mut known = vec![false; kernels];
        let (mut pull, mut stack) = (Lanes::zeros(simd, d), [Lanes::splat(simd, 0.0); 9]);
        let mut log_likelihood = Lanes::splat(simd, 0.0);
        for row in self.rows.step_by(Lanes::<S>::COUNT) {
            responsibilities.load(self.points, row);
            if responsibilities.noise_changed {
                settle(d, &mut known, &mut pending, &precisions, &mut sums);
            }
            let (weight, log_density) =
                (self.points.weights.load(simd, row, 0), responsibilities.log_density());
            log_likelihood = weight.mul_add(log_density, log_likelihood);
            let tilt = match self.baseline {
                Some(baseline) => (log_density - baseline.load(simd, row, 0)).min(LARGEST_LOG_RATIO).exp(),
                None => weight.constant(1.0),
            };
            for (k, sums) in sums.chunks_exact_mut(width(d)).enumerate() {
                let share = responsibilities.of_kernels[k] * tilt;
                if !share.above(NEGLIGIBLE_SHARE).any() {
                    continue;
                }
                if !known[k] {
                    responsibilities.precision(k, &mut precisions[k * size(d)..]);
                    known[k] = true;
                }
                let pull = scratch::<S, D>(&mut stack, &mut pull, d);
                responsibilities.negated_score(k, pull);
                pending[k] += share * weight;
                let (first, second) = sums[1..].split_at_mut(d);
                triangle::add_moments(d, share * weight, pull, first, second);
            }
        }
        settle(d, &mut known, &mut pending, &precisions, &mut sums);
        let mut totals = vec![log_likelihood.sum()];
        for sum in sums {
            totals.push(sum.sum());
        }
        totals
    }
}

#[inline(always)]
fn settle<S: Simd>(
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

/// ln p of each point and, if wanted, each kernel's share of it, for the points of one range.
pub struct Weighing<'a> {
    pub mixture: &'a Mixture,
    pub points: &'a Points,
    pub rows: Range<usize>,
    pub with_responsibilities: bool,
}

impl Weighing<'_> {
    /// Row 0 is ln p and row 1 + k is kernel k; each is padded to a whole number of vectors.
    pub fn table(self) -> Vec<f64> {
        Level::best().run(self.points.dimensions(), self)
    }
}

impl Vectorised for Weighing<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Vec<f64> {
        let mut responsibilities = Responsibilities::<S, D>::new(simd, self.mixture);
        let length = self.rows.len().next_multiple_of(WIDEST);
        let kernels = if self.with_responsibilities { self.mixture.kernels.len() } else { 0 };
        let mut table = vec![0.0; (1 + kernels) * length];
        for at in (0..length).step_by(Lanes::<S>::COUNT) {
            responsibilities.load(self.points, self.rows.start + at);
            responsibilities.log_density().store(&mut table[at..]);
            for k in 0..kernels {
                responsibilities.of_kernels[k].store(&mut table[(1 + k) * length + at..]);
            }
        }
        table
    }
}

/// ln p of each point.
pub fn log_densities(mixture: &Mixture, points: &Points) -> Columns {
    let parts: Vec<Vec<f64>> = tasks(points.len())
        .map(|rows| Weighing { mixture, points, rows, with_responsibilities: false }.table())
        .collect();
    Columns::from_values(parts.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::points::NoiseForm;

    fn wave(i: usize, d: usize) -> Vec<f64> {
        (0..d).map(|a| ((i * d + a) as f64).powi(2).sin()).collect()
    }

    fn numbers(statistics: &SufficientStatistics) -> Vec<f64> {
        let each = |tally: &KernelStatistics| {
            let (outer, precision) = (tally.second.entries(), tally.precision.entries());
            [&[tally.rows], &tally.first[..], outer, precision, &tally.precision_squares].concat()
        };
        statistics.kernels.iter().flat_map(each).chain([statistics.log_likelihood]).collect()
    }

    #[test]
    fn the_loops_for_thin_kernels_agree_with_the_general_one_at_every_level() {
        for (d, rows, by_row) in
            [(4, 1), (5, 37), (9, 1100)].into_iter().flat_map(|(d, n)| [(d, n, false), (d, n, true)])
        {
            let mut noise = Matrix::diagonal(d, |a| 1.0 + a as f64);
            noise.add_outer(0.5, &wave(1, d));
            let typical: Vec<f64> = (0..d).map(|a| noise[(a, a)].sqrt()).collect();
            let mut points =
                Points::new(d, if by_row { NoiseForm::Diagonal } else { NoiseForm::Shared(noise.into()) });
            for i in 0..rows {
                let (mut values, own) =
                    (moved(&vec![50.0; d], 4.0, &wave(i, d)), moved(&vec![2.0; d], 1.5, &wave(i + 9, d)));
                if by_row && i % 4 == 1 {
                    values[i % d] = f64::NAN;
                }
                points.push(&values, &own[..points.noise.width()], 1.0 + (i % 3) as f64);
            }
            let kernel = |(rank, floor): (usize, f64)| {
                let mut covariance = Matrix::diagonal(d, |a| floor * typical[a].powi(2));
                (0..rank).for_each(|j| covariance.add_outer(2.0, &wave(7 + j, d)));
                Kernel::new(1.0 + rank as f64, moved(&vec![50.0; d], 1.0, &wave(3 + rank, d)), covariance)
            };
            let mixture =
                Mixture::new([(0, 0.0), (1, 0.4), (2, 0.0), (d, 0.0)].map(kernel).into()).normalised();
            let plain = numbers(&SufficientStatistics::against(&mixture, &points, None));
            for level in Level::available() {
                let fast =
                    numbers(&SufficientStatistics::of_thin(level, &mixture, &points, &typical).unwrap());
                for (fast, plain) in fast.into_iter().zip(&plain) {
                    // They skip responsibilities under 10⁻⁵, of rows whose weight times z² is about 10.
                    assert!((fast - plain).abs() < 1e-4 * rows as f64, "{level:?}, d = {d}: {fast}, {plain}");
                }
            }
        }
    }
}
