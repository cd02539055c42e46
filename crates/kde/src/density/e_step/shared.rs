//! The statistics of complete rows that share one noise, in many dimensions.
//!
//! In units of the noise a kernel's precision is c(I − Σⱼ gⱼgⱼᵀ), with one gⱼ for each direction in
//! which it has a spread of its own. That is seldom many, and each row belongs to few kernels, so a row
//! costs about d operations for each kernel in place of d².

use std::ops::Range;

use rayon::prelude::*;
use statrs::consts::LN_SQRT_2PI;

use super::{FEWEST_DIMENSIONS, KernelStatistics, LARGEST_VARIANCE, SufficientStatistics, tasks};
use crate::data::points::Points;
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::linalg::{Eigen, Matrix, difference};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};

/// A row adds nothing to the moments of a kernel that holds less of it.
const NEGLIGIBLE_SHARE: f64 = 1e-5;
const ROWS_AT_ONCE: usize = 512;
/// Vectors of rows that are handled together, so that their sums overlap in time.
const UNROLL: usize = 4;

/// A kernel in units of the noise.
struct Thin {
    log_height: f64,
    mean: Vec<f64>,
    /// Its greatest precision, c.
    greatest: f64,
    /// The gⱼ, one after another.
    slack: Vec<f64>,
    /// Turns a whitened offset into V⁻¹(y − m), in the data's units.
    to_pull: Matrix,
}

/// `None` if this way does not suit the points or the mixture.
pub fn statistics(level: Level, mixture: &Mixture, points: &Points) -> Option<SufficientStatistics> {
    let (d, origin) = (points.dimensions(), &mixture.kernels[0].mean);
    let noise = points.form.shared().filter(|_| d >= FEWEST_DIMENSIONS && !points.has_gaps())?;
    let factor = noise.dense().ridged_cholesky().ok()?;
    let (whitener, log_noise_volume) = (factor.whitener(), factor.log_volume() + d as f64 * LN_SQRT_2PI);
    let transposed = whitener.transposed();
    let thin = |kernel: &Kernel| {
        let Eigen { values, vectors, .. } = Eigen::of(&whitener.sandwich(kernel.covariance.dense())).ok()?;
        let precisions: Vec<f64> = values.iter().map(|variance| 1.0 / (1.0 + variance.max(0.0))).collect();
        let (greatest, mut slack) = (precisions[0], Vec::new());
        let mut whitened_precision = Matrix::diagonal(d, |_| greatest);
        for j in (0..d).filter(|&j| greatest - precisions[j] > 1e-9 * greatest) {
            whitened_precision.add_outer(precisions[j] - greatest, vectors.row(j));
            slack.extend(vectors.row(j).iter().map(|entry| entry * (1.0 - precisions[j] / greatest).sqrt()));
        }
        let log_volume =
            log_noise_volume - precisions.iter().map(|precision| precision.ln()).sum::<f64>() / 2.0;
        (values[d - 1] < LARGEST_VARIANCE).then(|| Thin {
            log_height: kernel.weight.ln() - log_volume,
            mean: whitener.apply(&difference(&kernel.mean, origin)),
            greatest,
            slack,
            to_pull: transposed.times_transposed(&whitened_precision),
        })
    };
    let kernels = &mixture.kernels.iter().map(thin).collect::<Option<Vec<Thin>>>()?;
    let sum = |rows| level.run_as::<0, _>(Summing { kernels, origin, whitener: &whitener, points, rows });
    let parts: Vec<(f64, Vec<Matrix>)> = tasks(points.len()).map(sum).collect();

    let tally = |(k, kernel): (usize, &Thin)| {
        let moments =
            parts.iter().fold(Matrix::zeros(d + 1), |sum, part| sum.plus(1.0, &part.1[k])).mirrored();
        let (rows, to_pull) = (moments[(d, d)], &kernel.to_pull);
        let precision = to_pull.times_transposed(&transposed).mirrored();
        KernelStatistics {
            rows,
            first: to_pull.apply(&moments.row(d)[..d]),
            second: to_pull.sandwich(&Matrix::from_fn(d, |a, b| moments[(a, b)])),
            precision_squares: (0..d).map(|a| rows * precision[(a, a)].powi(2)).collect(),
            precision: precision.scaled(rows),
        }
    };
    let log_likelihood = parts.iter().map(|part| part.0).sum();
    Some(SufficientStatistics { log_likelihood, kernels: kernels.iter().enumerate().map(tally).collect() })
}

struct Summing<'a> {
    kernels: &'a [Thin],
    origin: &'a [f64],
    whitener: &'a Matrix,
    points: &'a Points,
    rows: Range<usize>,
}

impl Vectorised for Summing<'_> {
    /// The log-likelihood and, for each kernel, Σ r x xᵀ, where x is a row's whitened offset and then 1.
    type Output = (f64, Vec<Matrix>);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let (d, zero, count) = (self.origin.len(), Lanes::splat(simd, 0.0), Lanes::<S>::COUNT);
        let (mut log_likelihood, mut moments) = (zero, vec![Matrix::zeros(d + 1); self.kernels.len()]);
        let (mut whitened, mut offsets) = (vec![[zero; UNROLL]; d], vec![[zero; UNROLL]; d]);
        let mut logs = vec![[zero; UNROLL]; self.kernels.len()];
        // The whitened rows one after another, and each kernel's share of each.
        let (mut rows, mut responsibilities) =
            (vec![0.0; ROWS_AT_ONCE * d], vec![0.0; ROWS_AT_ONCE * logs.len()]);
        let (mut members, mut scaled) = (vec![0; ROWS_AT_ONCE], vec![0.0; ROWS_AT_ONCE * (d + 1)]);
        for first in self.rows.clone().step_by(ROWS_AT_ONCE) {
            let length = (self.rows.end - first).min(ROWS_AT_ONCE);
            for at in (0..length).step_by(UNROLL * count) {
                let vectors = (length - at).div_ceil(count).min(UNROLL);
                for u in 0..vectors {
                    self.whiten(simd, first + at + u * count, u, &mut offsets, &mut whitened);
                    transpose(&whitened, u, &mut rows[(at + u * count) * d..][..count * d]);
                }
                for (kernel, logs) in self.kernels.iter().zip(&mut logs) {
                    *logs = kernel.log_densities(&whitened, &mut offsets);
                }
                for u in 0..vectors {
                    let log_density = share_out(&mut logs, u, &mut responsibilities[at + u * count..]);
                    let weight = self.points.weights.load(simd, first + at + u * count, 0);
                    log_likelihood = weight.mul_add(log_density, log_likelihood);
                }
            }
            for ((kernel, responsibilities), moments) in
                self.kernels.iter().zip(responsibilities.chunks(ROWS_AT_ONCE)).zip(&mut moments)
            {
                let mut held = 0;
                for (row, &share) in responsibilities[..length].iter().enumerate() {
                    members[held] = row;
                    held += usize::from(share > NEGLIGIBLE_SHARE);
                }
                for (&row, scaled) in members[..held].iter().zip(scaled.chunks_exact_mut(d + 1)) {
                    scaled[d] = (responsibilities[row] * self.points.weight(first + row)).sqrt();
                    let (root, row) = (scaled[d], &rows[row * d..][..d]);
                    for ((scaled, value), mean) in scaled.iter_mut().zip(row).zip(&kernel.mean) {
                        *scaled = root * (value - mean);
                    }
                }
                moments.add_outers(&scaled[..held * (d + 1)]);
            }
        }
        (log_likelihood.sum(), moments)
    }
}

impl Summing<'_> {
    #[inline(always)]
    fn whiten<S: Simd>(
        &self,
        simd: S,
        row: usize,
        u: usize,
        offsets: &mut [[Lanes<S>; UNROLL]],
        into: &mut [[Lanes<S>; UNROLL]],
    ) {
        for (a, &origin) in self.origin.iter().enumerate() {
            offsets[a][u] = self.points.values.load(simd, row, a) - origin;
            let mut sum = Lanes::splat(simd, 0.0);
            for (offset, &entry) in offsets.iter().zip(&self.whitener.row(a)[..=a]) {
                sum = offset[u].mul_add(entry, sum);
            }
            into[a][u] = sum;
        }
    }
}

impl Thin {
    #[inline(always)]
    fn log_densities<S: Simd>(
        &self,
        rows: &[[Lanes<S>; UNROLL]],
        offsets: &mut [[Lanes<S>; UNROLL]],
    ) -> [Lanes<S>; UNROLL] {
        let zeros = [rows[0][0].constant(0.0); UNROLL];
        let mut squares = zeros;
        for ((row, offset), &mean) in rows.iter().zip(offsets.iter_mut()).zip(&self.mean) {
            for u in 0..UNROLL {
                offset[u] = row[u] - mean;
                squares[u] = offset[u].mul_add(offset[u], squares[u]);
            }
        }
        for slack in self.slack.chunks_exact(rows.len()) {
            let mut along = zeros;
            for (offset, &entry) in offsets.iter().zip(slack) {
                for u in 0..UNROLL {
                    along[u] = offset[u].mul_add(entry, along[u]);
                }
            }
            for u in 0..UNROLL {
                squares[u] = squares[u].sub_product(along[u], along[u]);
            }
        }
        for square in &mut squares {
            *square = square.mul_add(-0.5 * self.greatest, self.log_height);
        }
        squares
    }
}

/// Writes the rows of vector `u` one after another.
#[inline(always)]
fn transpose<S: Simd>(columns: &[[Lanes<S>; UNROLL]], u: usize, rows: &mut [f64]) {
    let mut lanes = [0.0; WIDEST];
    for (a, column) in columns.iter().enumerate() {
        column[u].store(&mut lanes);
        for lane in 0..Lanes::<S>::COUNT {
            rows[lane * columns.len() + a] = lanes[lane];
        }
    }
}

/// Turns the kernels' log-densities of vector `u` into their responsibilities, and returns ln of the sum.
#[inline(always)]
fn share_out<S: Simd>(logs: &mut [[Lanes<S>; UNROLL]], u: usize, responsibilities: &mut [f64]) -> Lanes<S> {
    let mut highest = logs[0][u];
    for log in logs.iter() {
        highest = highest.max(log[u]);
    }
    let mut sum = highest.constant(0.0);
    for log in logs.iter_mut() {
        log[u] = (log[u] - highest).exp();
        sum += log[u];
    }
    let scale = sum.recip();
    for (k, height) in logs.iter().enumerate() {
        (height[u] * scale).store(&mut responsibilities[k * ROWS_AT_ONCE..]);
    }
    sum.ln() + highest
}
