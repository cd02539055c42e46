//! The matrix-product back end, for complete rows that share a noise.
//!
//! A kernel's rows have the covariance V = D + F Fᵀ, where D is the noise plus the kernel's floor. With
//! I + FᵀD⁻¹F = L Lᵀ and H = F L⁻ᵀ, Woodbury's identity gives V⁻¹ = D⁻¹ − D⁻¹H HᵀD⁻¹. So all that a kernel of rank r
//! needs of a row is its r factor scores, t = HᵀD⁻¹(y − m), which cost d·r operations.
//!
//! If the noise or a kernel is dense, V = L Lᵀ itself is factorised, and the d scores are t = L⁻¹(y − m).

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};
use statrs::consts::LN_SQRT_2PI;

use super::table::ResponsibilityTable;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::points::{NoiseForm, Points};
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::linalg::{Matrix, multiply};
use crate::numeric::simd::tile::{self, Tile};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// With fewer dimensions the lanes back end is unrolled, and is quicker.
pub const FEWEST_DIMENSIONS: usize = 4;
/// Woodbury's identity subtracts, and so loses the digits of FᵀD⁻¹F. Past this, lanes are used where they can be.
pub const LARGEST_VARIANCE: f64 = 1e10;
/// An inverse factor loses the digits of a variance over that which the other coordinates leave. Past this, lanes are used.
const LARGEST_INFLATION: f64 = 1e6;
/// Rows that meet one kernel after another, and so should stay in cache.
pub const BATCH: usize = 64;

pub struct Factorised {
    pub(super) log_height: f64,
    pub mean: Vec<f64>,
    /// The diagonal of D⁻¹; if dense, ones.
    pub precisions: Vec<f64>,
    /// The columns of H, one after another; if dense, the rows of L⁻¹.
    pub factors: Vec<f64>,
    /// Which of a table's factor scores are this kernel's.
    pub scores: Range<usize>,
}

pub struct Products {
    pub kernels: Vec<Factorised>,
    pub is_dense: bool,
    /// The squared distance of a typical row from the widest kernel, before its factors are taken off.
    pub(super) largest_square: f64,
}

impl Products {
    /// `None` if this back end does not suit the mixture or the noise.
    pub fn new(mixture: &Mixture, form: &NoiseForm) -> Option<Self> {
        let d = mixture.dimensions();
        let noise = form.shared().filter(|_| d >= FEWEST_DIMENSIONS)?;
        let is_low_rank = |kernel: &Kernel| kernel.covariance.as_low_rank().is_some();
        match (noise.is_diagonal() && mixture.kernels.iter().all(is_low_rank), d > MAX_DENSE_DIMENSIONS) {
            (true, true) => Self::factorise(mixture, form, 1, f64::INFINITY),
            (true, false) => Self::factorise(mixture, form, 1, LARGEST_VARIANCE),
            (false, true) => None,
            (false, false) => Self::dense(mixture, noise.dense()),
        }
    }

    fn dense(mixture: &Mixture, noise: &Matrix) -> Option<Self> {
        let d = noise.size();
        let factorise = |(k, kernel): (usize, &Kernel)| {
            let whitener = safe_whitener(&noise.clone().plus(1.0, kernel.covariance.dense()))?;
            let log_root: f64 = (0..d).map(|a| whitener[(a, a)].ln() - LN_SQRT_2PI).sum();
            Some(Factorised {
                log_height: kernel.weight.ln() + log_root,
                mean: kernel.mean.clone(),
                precisions: vec![1.0; d],
                factors: whitener.entries().to_vec(),
                scores: k * d..(k + 1) * d,
            })
        };
        let kernels = mixture.kernels.iter().enumerate().map(factorise).collect::<Option<_>>()?;
        Some(Self { kernels, is_dense: true, largest_square: f64::INFINITY })
    }

    /// For points whose last coordinate is the length of a vector of `dimensions` others, in all of which each
    /// kernel has the mean 0 and the same variance.
    pub fn radial(mixture: &Mixture, points: &Points, dimensions: usize) -> Option<Self> {
        Self::factorise(mixture, &points.form, dimensions, f64::INFINITY)
    }

    fn factorise(mixture: &Mixture, form: &NoiseForm, last_counts: usize, largest: f64) -> Option<Self> {
        let (noise, mut scores) = (form.shared().filter(|noise| noise.is_diagonal())?, 0..0);
        let (d, mut largest_square) = (noise.size(), 0.0_f64);
        let factorise = |kernel: &Kernel| {
            let covariance = kernel.covariance.as_low_rank()?;
            let precisions: Vec<f64> =
                (0..d).map(|a| (noise[(a, a)] + covariance.floor()[a]).recip()).collect();
            let log_root = |precision: f64| precision.ln() / 2.0 - LN_SQRT_2PI;
            let mut log_height = kernel.weight.ln() + last_counts as f64 * log_root(precisions[d - 1]);
            log_height += precisions[..d - 1].iter().copied().map(log_root).sum::<f64>();
            let (rank, mut factors) = (covariance.rank(), covariance.loadings().to_vec());
            if rank > 0 {
                let loadings = MatRef::from_column_major_slice(covariance.loadings(), d, rank);
                let weighted = Mat::from_fn(d, rank, |a, j| precisions[a] * loadings[(a, j)]);
                let mut inner = Matrix::zeros(rank);
                multiply(inner.transposed_view_mut(), weighted.transpose(), loadings);
                (0..rank).for_each(|j| inner[(j, j)] += 1.0);
                let root =
                    (0..rank).all(|j| inner[(j, j)] < largest).then(|| inner.ridged_cholesky().ok())??;
                largest_square = largest_square.max(inner.trace());
                log_height -= root.log_volume();
                let into = MatMut::from_column_major_slice_mut(&mut factors, d, rank);
                multiply(into, loadings, root.whitener().view().transpose());
            }
            scores = scores.end..scores.end + rank;
            Some(Factorised {
                log_height,
                mean: kernel.mean.clone(),
                precisions,
                factors,
                scores: scores.clone(),
            })
        };
        let kernels = mixture.kernels.iter().map(factorise).collect::<Option<_>>()?;
        Some(Self { kernels, is_dense: false, largest_square: largest_square + (d + last_counts) as f64 })
    }

    /// The factor scores of all kernels together.
    pub fn scores(&self) -> usize {
        self.kernels.last().map_or(0, |kernel| kernel.scores.end)
    }

    /// Also fills in the factor scores, if the table has a place for them.
    pub fn fill(&self, level: Level, points: &Points, table: &mut ResponsibilityTable) {
        level.run_as::<0, _>(Filling { products: self, points, table });
    }
}

/// L⁻¹, where the covariance is L Lᵀ; `None` if it is too near to singular.
pub fn safe_whitener(covariance: &Matrix) -> Option<Matrix> {
    let (d, whitener) = (covariance.size(), covariance.clone().cholesky()?.whitener());
    let inflation = |a: usize| covariance[(a, a)] * (a..d).map(|j| whitener[(j, a)].powi(2)).sum::<f64>();
    (0..d).all(|a| inflation(a) < LARGEST_INFLATION).then_some(whitener)
}

struct Filling<'a> {
    products: &'a Products,
    points: &'a Points,
    table: &'a mut ResponsibilityTable,
}

impl Vectorised for Filling<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { products: Products { kernels, is_dense, .. }, points, table } = self;
        let (d, zero, step) = (points.dimensions(), [Lanes::splat(simd, 0.0); 2], 2 * Lanes::<S>::COUNT);
        let (mut values, mut weighted) = (vec![zero; BATCH / step * d], vec![zero; d]);
        let mut scores = vec![zero; kernels.iter().map(|kernel| kernel.scores.len()).max().unwrap_or(0)];
        for start in (0..table.rows.len()).step_by(BATCH) {
            let places = (start..table.rows.len().min(start + BATCH)).step_by(step);
            for (at, values) in places.clone().zip(values.chunks_exact_mut(d)) {
                points.values.load_tile(simd, table.rows.start + at, values);
            }
            for (k, kernel) in kernels.iter().enumerate() {
                let scores = &mut scores[..kernel.scores.len()];
                for (at, values) in places.clone().zip(values.chunks_exact(d)) {
                    let log = kernel.log_density(simd, *is_dense, values, &mut weighted, scores);
                    tile::store(log, &mut table.responsibilities_mut(k)[at..]);
                    if table.has_scores() {
                        for (j, &score) in kernel.scores.clone().zip(&*scores) {
                            tile::store(score, &mut table.scores_mut(j)[at..]);
                        }
                    }
                }
            }
            for at in places {
                normalise(simd, table, at);
            }
        }
    }
}

impl Factorised {
    /// ln of the kernel's weight times its density.
    #[inline(always)]
    fn log_density<S: Simd>(
        &self,
        simd: S,
        is_dense: bool,
        values: &[Tile<S>],
        weighted: &mut [Tile<S>],
        scores: &mut [Tile<S>],
    ) -> Tile<S> {
        let mut squares = [Lanes::splat(simd, 0.0); 2];
        let coordinates = self.mean.iter().zip(&self.precisions);
        for ((value, weighted), (&mean, &precision)) in values.iter().zip(&mut *weighted).zip(coordinates) {
            for u in 0..2 {
                let offset = value[u] - mean;
                weighted[u] = offset * precision;
                squares[u] = weighted[u].mul_add(offset, squares[u]);
            }
        }
        tile::multiply(simd, &self.factors, weighted, scores);
        // The squared distance is |t|² if dense, and otherwise what |t|² leaves of that under D.
        let (mut squares, factor) =
            if is_dense { ([Lanes::splat(simd, 0.0); 2], 0.5) } else { (squares, -0.5) };
        for score in scores {
            squares =
                [squares[0].sub_product(score[0], score[0]), squares[1].sub_product(score[1], score[1])];
        }
        [squares[0].mul_add(factor, self.log_height), squares[1].mul_add(factor, self.log_height)]
    }
}

/// Turns the kernels' log densities of one tile into responsibilities, and their sum into ln p.
#[inline(always)]
fn normalise<S: Simd>(simd: S, table: &mut ResponsibilityTable, at: usize) {
    let (mut highest, mut sum) = ([Lanes::splat(simd, f64::MIN); 2], [Lanes::splat(simd, 0.0); 2]);
    for logs in table.all_responsibilities_mut() {
        let log = tile::load(simd, &logs[at..]);
        highest = [highest[0].max(log[0]), highest[1].max(log[1])];
    }
    for logs in table.all_responsibilities_mut() {
        let log = tile::load(simd, &logs[at..]);
        let height = [(log[0] - highest[0]).exp(), (log[1] - highest[1]).exp()];
        sum = [sum[0] + height[0], sum[1] + height[1]];
        tile::store(height, &mut logs[at..]);
    }
    let scale = [sum[0].recip(), sum[1].recip()];
    for heights in table.all_responsibilities_mut() {
        let height = tile::load(simd, &heights[at..]);
        tile::store([height[0] * scale[0], height[1] * scale[1]], &mut heights[at..]);
    }
    tile::store([sum[0].ln() + highest[0], sum[1].ln() + highest[1]], &mut table.log_densities_mut()[at..]);
}
