//! The matrix-product back end in single precision, which is twice as quick. It serves only a fit, whose points are
//! centred and in units of the noise; results always come from double precision.

use std::f32::consts::LOG2_E;

use super::products::{BATCH, Factorised, Products};
use super::table::ResponsibilityTable;
use crate::data::points::Points;
use crate::numeric::simd::{Aligned, Level, Simd, Vectorised, WIDEST};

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

    pub fn fill(&self, level: Level, points: &Points, table: &mut ResponsibilityTable) {
        level.run_as::<0, _>(Filling { back_end: self, points, table });
    }
}

type Tile<S> = [<S as pulp::Simd>::f32s; VECTORS];

/// A tile, as it is kept in memory.
#[derive(Clone, Copy)]
struct Stored<S: Simd>(Tile<S>, Aligned<S>);

/// A number for each row of a batch.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Batch([f32; BATCH]);

struct Filling<'a> {
    back_end: &'a Single,
    points: &'a Points,
    table: &'a mut ResponsibilityTable,
}

impl Vectorised for Filling<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { back_end: Single { kernels, log_scale }, points, table } = self;
        let (d, step) = (points.dimensions(), VECTORS * S::F32_LANES);
        let zero = Stored::<S>([simd.splat_f32s(0.0); VECTORS], []);
        let (mut values, mut offsets) = (vec![zero; BATCH / step * d], vec![zero; d]);
        let mut heights = vec![Batch([0.0; BATCH]); kernels.len()];
        for start in (0..table.rows.len()).step_by(BATCH) {
            let count = BATCH.min(table.rows.len() - start);
            // Past the last row, the last group repeats.
            let group =
                |g: usize| points.values.group(table.rows.start + start + (g * WIDEST).min(count - 1));
            let groups: [_; BATCH / WIDEST] = std::array::from_fn(group);
            // If the compiler can count the coordinates, it vectorises across them, by slow gathers.
            for a in (0..d).map(std::hint::black_box) {
                let mut numbers = [0.0; BATCH];
                for (numbers, group) in numbers.as_chunks_mut::<WIDEST>().0.iter_mut().zip(&groups) {
                    for (number, &value) in numbers.iter_mut().zip(&group[a].0) {
                        *number = value as f32;
                    }
                }
                for (t, numbers) in numbers.chunks_exact(step).enumerate() {
                    values[t * d + a].0 = load::<S>(numbers);
                }
            }
            let mut highest = [f32::MIN; BATCH];
            for (kernel, Batch(logs)) in kernels.iter().zip(&mut heights) {
                for (values, logs) in values.chunks_exact(d).zip(logs.chunks_exact_mut(step)) {
                    store::<S>(kernel.log_density(simd, values, &mut offsets), logs);
                }
                for (highest, &log) in highest.iter_mut().zip(&*logs) {
                    *highest = if log > *highest { log } else { *highest };
                }
            }
            let mut sums = [0.0; BATCH];
            for Batch(heights) in &mut heights {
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
            for (Batch(heights), into) in heights.iter().zip(table.all_responsibilities_mut()) {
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
    fn log_density<S: Simd>(&self, simd: S, values: &[Stored<S>], offsets: &mut [Stored<S>]) -> Tile<S> {
        let zero = [simd.splat_f32s(0.0); VECTORS];
        let mut squares = zero;
        for ((Stored(value, _), Stored(offset, _)), line) in values.iter().zip(&mut *offsets).zip(&self.lines)
        {
            let (slope, intercept) = (simd.splat_f32s(line[0]), simd.splat_f32s(line[1]));
            for v in 0..VECTORS {
                offset[v] = simd.mul_add_e_f32s(value[v], slope, intercept);
                squares[v] = simd.mul_add_e_f32s(offset[v], offset[v], squares[v]);
            }
        }
        for pair in self.factors.chunks_exact(offsets.len()) {
            let mut scores = [zero; 2];
            for (Stored(offset, _), entries) in offsets.iter().zip(pair) {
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
        let least = simd.splat_f32s(LEAST_EXPONENT);
        let twos = match S::MAX_IS_A_COMPARISON {
            true => simd.max_f32s(twos, least),
            false => simd.select_f32s(simd.greater_than_f32s(twos, least), twos, least),
        };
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
