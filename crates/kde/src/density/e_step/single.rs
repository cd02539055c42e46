//! The matrix-product back end in single precision, which is twice as quick. It serves only a fit, whose points are
//! centred and in units of the noise; results always come from double precision.

use std::f32::consts::LOG2_E;

use super::products::{BATCH, Factorised, Products};
use super::table::Table;
use crate::data::points::Points;
use crate::numeric::simd::{Level, Simd, Vectorised, WIDEST};

/// Values up to this size keep their offsets from a kernel to 10⁻⁴ noise sds.
pub const LARGEST_VALUE: f64 = 1e3;
/// What rounding may add to the log-likelihood of all rows, for each coordinate of each kernel. Chance adds 0.5 for
/// each parameter.
const ROUNDING_ALLOWED: f64 = 0.1;
/// Four vectors by two factors keep both of a core's multipliers busy.
const VECTORS: usize = 4;
/// The Taylor series of 2ˣ, which is within 3·10⁻⁷ of it on ±1/2.
const EXP2_SERIES: [f32; 7] =
    [1.540353e-4, 1.3333558e-3, 9.618129e-3, 5.550411e-2, 0.2402265, std::f32::consts::LN_2, 1.0];
/// Adding this leaves a number's nearest integer, with the exponent's bias, in the low bits.
const ROUNDER: f32 = (1 << 23) as f32 + 127.0;
/// A responsibility is at least 2 to this power, so that none is subnormal.
const LEAST_EXPONENT: f32 = -100.0;

/// With u = D^(−1/2)(y − m), its log density is `log_height` − (|u|² − |Gᵀu|²)/2.
struct Whitened {
    log_height: f32,
    /// For each coordinate, the slope and the intercept of u.
    lines: Vec<[f32; 2]>,
    /// The columns of G = D^(−1/2)H, two at a time.
    factors: Vec<[f32; 2]>,
}

pub struct Single {
    kernels: Vec<Whitened>,
    /// What was taken from every log height.
    log_scale: f64,
}

impl Single {
    /// `None` if rounding would matter on this many rows.
    pub fn new(products: &Products, rows: f64) -> Option<Self> {
        let (kernels, d) = (&products.kernels, products.kernels[0].mean.len());
        let rounding = f64::from(f32::EPSILON) / 2.0 * products.largest_square * rows;
        let log_scale = kernels.iter().map(|kernel| kernel.log_height).fold(f64::MIN, f64::max);
        let whitened = |kernel: &Factorised| {
            let roots: Vec<f64> = kernel.precisions.iter().map(|precision| precision.sqrt()).collect();
            let entry =
                |j: usize, a: usize| kernel.factors.get(j * d + a).map_or(0.0, |h| (h * roots[a]) as f32);
            let mut factors = Vec::with_capacity(kernel.factors.len() / 2 + d);
            for j in (0..kernel.scores.len()).step_by(2) {
                factors.extend((0..d).map(|a| [entry(j, a), entry(j + 1, a)]));
            }
            let lines =
                roots.iter().zip(&kernel.mean).map(|(&root, mean)| [root as f32, (-root * mean) as f32]);
            Whitened { log_height: (kernel.log_height - log_scale) as f32, lines: lines.collect(), factors }
        };
        (rounding <= ROUNDING_ALLOWED * (kernels.len() * d) as f64)
            .then(|| Self { kernels: kernels.iter().map(whitened).collect(), log_scale })
    }

    pub fn fill(&self, level: Level, points: &Points, table: &mut Table) {
        level.run_as::<0, _>(Filling { back_end: self, points, table });
    }
}

type Tile<S> = [<S as Simd>::f32s; VECTORS];

struct Filling<'a> {
    back_end: &'a Single,
    points: &'a Points,
    table: &'a mut Table,
}

impl Vectorised for Filling<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { back_end: Single { kernels, log_scale }, points, table } = self;
        let (d, zero, step) = (points.dimensions(), [simd.splat_f32s(0.0); VECTORS], VECTORS * S::F32_LANES);
        let (mut batch, mut values) = (vec![[0.0; BATCH]; d], vec![zero; BATCH / step * d]);
        let (mut offsets, mut heights) = (vec![zero; d], vec![[0.0; BATCH]; kernels.len()]);
        for start in (0..table.rows.len()).step_by(BATCH) {
            let count = BATCH.min(table.rows.len() - start);
            for at in (0..count).step_by(WIDEST) {
                for (numbers, line) in
                    batch.iter_mut().zip(points.values.group(table.rows.start + start + at))
                {
                    for (number, &value) in numbers[at..][..WIDEST].iter_mut().zip(&line.0) {
                        *number = value as f32;
                    }
                }
            }
            for (t, values) in values.chunks_exact_mut(d).enumerate() {
                for (tile, numbers) in values.iter_mut().zip(&batch) {
                    *tile = load::<S>(&numbers[t * step..]);
                }
            }
            let mut highest = [f32::MIN; BATCH];
            for (kernel, logs) in kernels.iter().zip(&mut heights) {
                for (values, logs) in values.chunks_exact(d).zip(logs.chunks_exact_mut(step)) {
                    store::<S>(kernel.log_density(simd, values, &mut offsets), logs);
                }
                for (highest, &log) in highest.iter_mut().zip(&*logs) {
                    *highest = if log > *highest { log } else { *highest };
                }
            }
            let mut sums = [0.0; BATCH];
            for heights in &mut heights {
                for at in (0..BATCH).step_by(step) {
                    let ratio = exp_of_difference(simd, load::<S>(&heights[at..]), load::<S>(&highest[at..]));
                    store::<S>(ratio, &mut heights[at..]);
                }
                for (sum, height) in sums.iter_mut().zip(&*heights) {
                    *sum += height;
                }
            }
            let logs = &mut table.log_densities_mut()[start..][..count];
            for ((log, sum), &highest) in logs.iter_mut().zip(&mut sums).zip(&highest) {
                (*log, *sum) = (f64::from(sum.ln()) + f64::from(highest) + log_scale, sum.recip());
            }
            for (heights, into) in heights.iter().zip(table.all_responsibilities_mut()) {
                for ((responsibility, height), scale) in
                    into[start..][..count].iter_mut().zip(heights).zip(&sums)
                {
                    *responsibility = f64::from(height * scale);
                }
            }
        }
    }
}

impl Whitened {
    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, values: &[Tile<S>], offsets: &mut [Tile<S>]) -> Tile<S> {
        let zero = [simd.splat_f32s(0.0); VECTORS];
        let mut squares = zero;
        for ((value, offset), line) in values.iter().zip(&mut *offsets).zip(&self.lines) {
            for v in 0..VECTORS {
                offset[v] = simd.mul_add_e_f32s(value[v], simd.splat_f32s(line[0]), simd.splat_f32s(line[1]));
                squares[v] = simd.mul_add_e_f32s(offset[v], offset[v], squares[v]);
            }
        }
        for pair in self.factors.chunks_exact(offsets.len()) {
            let mut scores = [zero; 2];
            for (offset, entries) in offsets.iter().zip(pair) {
                for j in 0..2 {
                    for v in 0..VECTORS {
                        scores[j][v] =
                            simd.mul_add_e_f32s(offset[v], simd.splat_f32s(entries[j]), scores[j][v]);
                    }
                }
            }
            for score in scores {
                for v in 0..VECTORS {
                    squares[v] = simd.negate_mul_add_e_f32s(score[v], score[v], squares[v]);
                }
            }
        }
        for square in &mut squares {
            *square = simd.mul_add_e_f32s(*square, simd.splat_f32s(-0.5), simd.splat_f32s(self.log_height));
        }
        squares
    }
}

/// exp(x − highest), for x up to `highest`.
#[inline(always)]
fn exp_of_difference<S: Simd>(simd: S, mut x: Tile<S>, highest: Tile<S>) -> Tile<S> {
    let (mut powers, mut sums) = (x, [simd.splat_f32s(EXP2_SERIES[0]); VECTORS]);
    for v in 0..VECTORS {
        let twos = simd.mul_f32s(simd.sub_f32s(x[v], highest[v]), simd.splat_f32s(LOG2_E));
        let twos = simd.max_f32s(twos, simd.splat_f32s(LEAST_EXPONENT));
        powers[v] = simd.add_f32s(twos, simd.splat_f32s(ROUNDER));
        x[v] = simd.sub_f32s(twos, simd.sub_f32s(powers[v], simd.splat_f32s(ROUNDER)));
    }
    for bits in bytemuck::cast_slice_mut::<_, u32>(&mut powers) {
        *bits <<= 23;
    }
    for &coefficient in &EXP2_SERIES[1..] {
        for v in 0..VECTORS {
            sums[v] = simd.mul_add_e_f32s(sums[v], x[v], simd.splat_f32s(coefficient));
        }
    }
    for v in 0..VECTORS {
        sums[v] = simd.mul_f32s(sums[v], powers[v]);
    }
    sums
}

#[inline(always)]
fn load<S: Simd>(numbers: &[f32]) -> Tile<S> {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&numbers[..VECTORS * S::F32_LANES]))
}

#[inline(always)]
fn store<S: Simd>(tile: Tile<S>, into: &mut [f32]) {
    into[..VECTORS * S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&tile));
}
