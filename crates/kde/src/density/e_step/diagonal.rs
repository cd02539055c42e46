//! The statistics of rows that each have their own independent noise, in many dimensions.
//!
//! In units of the typical noise a kernel's covariance is f·I + F Fᵀ, where F has few columns. With
//! W = (Σ + f·I)⁻¹, which is diagonal, and I + FᵀWF = L Lᵀ, Woodbury's identity gives the precision as
//! W − G Gᵀ, where G = W F L⁻ᵀ. So a row costs about d² operations for each kernel in place of d³.

use std::f64::consts::LN_2;
use std::ops::Range;

use rayon::prelude::*;
use statrs::consts::LN_SQRT_2PI;

use super::{FEWEST_DIMENSIONS, KernelStatistics, LARGEST_VARIANCE, SufficientStatistics, tasks};
use crate::data::points::{NoiseForm, Points};
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::linalg::{Eigen, Matrix};
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// A kernel that holds less than this of every row in a vector skips them.
const NEGLIGIBLE_SHARE: f64 = 1e-5;
/// Vectors that are gathered for one matrix product.
const GATHERED: usize = 128;

/// A kernel in units of the typical noise, but for its mean.
struct Factored<'a> {
    kernel: &'a Kernel,
    floor: f64,
    rank: usize,
    /// The rows of F, one after another.
    loadings: Vec<f64>,
}

/// `None` if this way does not suit the points or the mixture.
pub fn statistics<'a>(
    level: Level,
    mixture: &'a Mixture,
    points: &Points,
    typical_noise: &[f64],
) -> Option<SufficientStatistics> {
    let d = points.dimensions();
    if points.form != NoiseForm::Diagonal || d < FEWEST_DIMENSIONS {
        return None;
    }
    let rescaled =
        |matrix: &Matrix| Matrix::from_fn(d, |a, b| matrix[(a, b)] / (typical_noise[a] * typical_noise[b]));
    let factored = |kernel: &'a Kernel| {
        let Eigen { values, vectors, .. } = Eigen::of(&rescaled(kernel.covariance.dense())).ok()?;
        let floor = values[0].max(0.0);
        let first = values.partition_point(|variance| variance - floor <= 1e-9 * (1.0 + floor));
        let loading = |(a, j): (usize, usize)| vectors[(j, a)] * (values[j] - floor).sqrt();
        let loadings = (0..d).flat_map(|a| (first..d).map(move |j| (a, j))).map(loading).collect();
        (values[d - 1] < LARGEST_VARIANCE).then_some(Factored { kernel, floor, rank: d - first, loadings })
    };
    let kernels = &mixture.kernels.iter().map(factored).collect::<Option<Vec<_>>>()?;
    let sum = |rows| level.run_as::<0, _>(Summing { kernels, typical_noise, points, rows });
    let mut total =
        tasks(points.len()).map(sum).collect::<Vec<_>>().into_iter().reduce(SufficientStatistics::plus)?;
    for tally in &mut total.kernels {
        (tally.second, tally.precision) = (rescaled(&tally.second), rescaled(&tally.precision));
        for (a, sd) in typical_noise.iter().enumerate() {
            tally.first[a] /= sd;
            tally.precision_squares[a] /= sd.powi(4);
        }
    }
    Some(total)
}

struct Summing<'a> {
    kernels: &'a [Factored<'a>],
    typical_noise: &'a [f64],
    points: &'a Points,
    rows: Range<usize>,
}

impl Vectorised for Summing<'_> {
    /// In units of the typical noise.
    type Output = SufficientStatistics;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> SufficientStatistics {
        let (d, zero) = (self.typical_noise.len(), Lanes::splat(simd, 0.0));
        let mut states = Vec::new();
        for factored in self.kernels {
            states.push(State::new(simd, factored));
        }
        let (mut coordinates, mut log_likelihood) =
            (vec![Coordinate { value: zero, noise: zero, scale: zero }; d], zero);
        let log_units: Vec<f64> = self.typical_noise.iter().map(|sd| sd.ln() + LN_SQRT_2PI).collect();
        for row in self.rows.step_by(Lanes::<S>::COUNT) {
            let mut log_unit = zero;
            for (a, (coordinate, sd)) in coordinates.iter_mut().zip(self.typical_noise).enumerate() {
                let (value, noise) =
                    (self.points.values.load(simd, row, a), self.points.noise.load(simd, row, a));
                let missing = value.is_nan();
                let scale = missing.select(0.0, sd.recip());
                *coordinate =
                    Coordinate { value: missing.select(0.0, value), noise: noise * sd.powi(-2), scale };
                log_unit += missing.select(0.0, log_units[a]);
            }
            let (mut highest, mut sum) = (zero + f64::MIN, zero);
            for state in &mut states {
                state.weigh(&coordinates);
                highest = highest.max(state.exponent);
            }
            for state in &mut states {
                state.height = state.height * (state.exponent - highest).exp();
                sum += state.height;
            }
            let weight = self.points.weights.load(simd, row, 0);
            log_likelihood = weight.mul_add(sum.ln() + highest - log_unit, log_likelihood);
            for state in &mut states {
                let share = state.height / sum;
                if share.above(NEGLIGIBLE_SHARE).any() {
                    state.add(share * weight);
                }
            }
        }
        let mut kernels = Vec::new();
        for state in states {
            kernels.push(state.finish());
        }
        SufficientStatistics { log_likelihood: log_likelihood.sum(), kernels }
    }
}

#[derive(Clone, Copy)]
struct Coordinate<S: Simd> {
    value: Lanes<S>,
    noise: Lanes<S>,
    /// 1 over the typical noise sd; 0 where the value is missing.
    scale: Lanes<S>,
}

/// One kernel, at the rows in the lanes and in sum.
struct State<'a, S: Simd> {
    factored: &'a Factored<'a>,
    /// For each coordinate: W, and y − m.
    diagonal: Vec<[Lanes<S>; 2]>,
    factor: Vec<Lanes<S>>,
    /// L⁻¹FᵀW(y − m)
    along: Vec<Lanes<S>>,
    /// The kernel's density is height·exp(exponent).
    height: Lanes<S>,
    exponent: Lanes<S>,
    g_row: Vec<Lanes<S>>,
    rows: Lanes<S>,
    /// For each coordinate: the sums of z, of W and of the squared precision.
    sums: Vec<[Lanes<S>; 3]>,
    pulls: Gram,
    columns_of_g: Gram,
}

impl<'a, S: Simd> State<'a, S> {
    #[inline(always)]
    fn new(simd: S, factored: &'a Factored<'a>) -> Self {
        let (d, rank, zero) = (factored.kernel.mean.len(), factored.rank, Lanes::splat(simd, 0.0));
        Self {
            factored,
            diagonal: vec![[zero; 2]; d],
            factor: vec![zero; size(rank)],
            along: vec![zero; rank],
            height: zero,
            exponent: zero,
            g_row: vec![zero; rank],
            rows: zero,
            sums: vec![[zero; 3]; d],
            pulls: Gram::new(d, Lanes::<S>::COUNT),
            columns_of_g: Gram::new(d, rank * Lanes::<S>::COUNT),
        }
    }

    #[inline(always)]
    fn weigh(&mut self, coordinates: &[Coordinate<S>]) {
        let (&Factored { kernel, floor, rank, ref loadings }, zero) =
            (self.factored, self.rows.constant(0.0));
        let (factor, along) = (&mut self.factor[..], &mut self.along[..]);
        factor.fill(zero);
        along.fill(zero);
        let (mut squares, mut height, mut twos) = (zero, zero + 1.0, zero);
        for (a, (coordinate, diagonal)) in coordinates.iter().zip(&mut self.diagonal).enumerate() {
            let (root, missing) = ((coordinate.noise + floor).recip_sqrt(), coordinate.scale.equals(0.0));
            let (w, offset) =
                (missing.select(0.0, root * root), (coordinate.value - kernel.mean[a]) * coordinate.scale);
            *diagonal = [w, offset];
            squares = (w * offset).mul_add(offset, squares);
            height = height * missing.select(1.0, root);
            if a % 4 == 3 {
                let (mantissa, more) = height.split();
                (height, twos) = (mantissa, twos + more);
            }
            let loadings = &loadings[a * rank..][..rank];
            for j in 0..rank {
                let weighted = w * loadings[j];
                along[j] = weighted.mul_add(offset, along[j]);
                for (entry, &other) in factor[size(j)..][..=j].iter_mut().zip(loadings) {
                    *entry = weighted.mul_add(other, *entry);
                }
            }
        }
        (self.height, self.exponent) = (height, twos.mul_add(LN_2, kernel.weight.ln()));
        if rank > 0 {
            for j in 0..rank {
                factor[at(j, j)] += 1.0;
            }
            triangle::factorise(rank, factor);
            triangle::solve_lower(rank, factor, along);
            squares = squares - triangle::dot(rank, along, along);
            let (mantissa, exponent) = triangle::peak_height(rank, factor);
            (self.height, self.exponent) = (height * mantissa, self.exponent + exponent);
        }
        self.exponent = squares.mul_add(-0.5, self.exponent);
    }

    #[inline(always)]
    fn add(&mut self, weight: Lanes<S>) {
        let (rank, root, g) = (self.factored.rank, weight.sqrt(), &mut self.g_row[..]);
        let (pull_column, g_column) = (self.pulls.claim(), self.columns_of_g.claim());
        self.rows += weight;
        for (a, (&[w, offset], sums)) in self.diagonal.iter().zip(&mut self.sums).enumerate() {
            for (g, &loading) in g.iter_mut().zip(&self.factored.loadings[a * rank..]) {
                *g = w * loading;
            }
            triangle::solve_lower(rank, &self.factor, g);
            let (mut z, mut precision) = (w * offset, w);
            for (j, (&g, &along)) in g.iter().zip(&self.along).enumerate() {
                (z, precision) = (z.sub_product(g, along), precision.sub_product(g, g));
                (g * root).store(self.columns_of_g.at(a, g_column + j * Lanes::<S>::COUNT));
            }
            (z * root).store(self.pulls.at(a, pull_column));
            *sums = [sums[0] + weight * z, sums[1] + weight * w, sums[2] + weight * precision * precision];
        }
    }

    #[inline(always)]
    fn finish(self) -> KernelStatistics {
        let (mut pull, mut precision_squares) = (Vec::new(), Vec::new());
        let mut precision = self.columns_of_g.finish().scaled(-1.0);
        for (a, sums) in self.sums.into_iter().enumerate() {
            pull.push(sums[0].sum());
            precision[(a, a)] += sums[1].sum();
            precision_squares.push(sums[2].sum());
        }
        KernelStatistics {
            rows: self.rows.sum(),
            first: pull,
            second: self.pulls.finish(),
            precision,
            precision_squares,
        }
    }
}

/// Σ x xᵀ over vectors x that arrive `stride` at a time, and wait as the columns of a table.
struct Gram {
    sum: Matrix,
    table: Vec<f64>,
    stride: usize,
    length: usize,
    filled: usize,
}

impl Gram {
    fn new(d: usize, stride: usize) -> Self {
        let length = if stride == 0 { 0 } else { GATHERED.next_multiple_of(stride) };
        Self { sum: Matrix::zeros(d), table: vec![0.0; d * length], stride, length, filled: 0 }
    }

    /// The first of the next free columns, all of which the caller must fill.
    fn claim(&mut self) -> usize {
        if self.filled == self.length && self.length > 0 {
            self.sum.add_gram(&self.table);
            self.filled = 0;
        }
        self.filled += self.stride;
        self.filled - self.stride
    }

    #[inline(always)]
    fn at(&mut self, a: usize, column: usize) -> &mut [f64] {
        &mut self.table[a * self.length + column..]
    }

    fn finish(mut self) -> Matrix {
        if self.filled > 0 {
            self.table.chunks_mut(self.length).for_each(|row| row[self.filled..].fill(0.0));
            self.sum.add_gram(&self.table);
        }
        self.sum.mirrored()
    }
}
