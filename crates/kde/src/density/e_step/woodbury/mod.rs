//! Rows in lanes, for low-rank kernels under a diagonal noise that differs by row or has gaps.
//!
//! With W the inverse of the noise plus the kernel's floor, and I + FᵀWF = L Lᵀ, Woodbury's identity gives the
//! precision as W − G Gᵀ, where G = W F L⁻ᵀ. So a row costs about d·r² operations for each kernel in place of d³.

mod projection;

use std::f64::consts::LN_2;
use std::ops::Range;

use projection::project;
use statrs::consts::LN_SQRT_2PI;

use super::products::{FEWEST_DIMENSIONS, LARGEST_VARIANCE};
use super::statistics::{KernelStatistics, NEGLIGIBLE_RESPONSIBILITY, SufficientStatistics};
use super::table::ResponsibilityTable;
use crate::data::points::{NoiseForm, Points};
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// Vectors that are gathered for one matrix product.
const GATHERED: usize = 128;
/// The rows whose noise stands for that of all, in judging whether the subtraction is safe.
const ROWS_FOR_NOISE: usize = 32;

pub struct Factored<'a> {
    pub kernel: &'a Kernel,
    pub floor: &'a [f64],
    pub rank: usize,
    /// The rows of F, one after another.
    pub loadings: Vec<f64>,
    /// The same in strips of four factors, padded with 0.
    strips: Vec<[f64; 4]>,
}

pub struct Woodbury<'a> {
    kernels: Vec<Factored<'a>>,
    points: &'a Points,
    /// For each coordinate, the noise variance above which the subtraction keeps enough digits.
    least_noise: Vec<f64>,
}

impl<'a> Woodbury<'a> {
    /// `None` if this back end does not suit the form of the noise or of the kernels.
    pub fn new(mixture: &'a Mixture, points: &'a Points) -> Option<Self> {
        let d = points.dimensions();
        if d < FEWEST_DIMENSIONS || !points.form.is_diagonal() {
            return None;
        }
        let mut least_noise = vec![0.0; d];
        let factored = |kernel: &'a Kernel| {
            let covariance = kernel.covariance.as_low_rank()?;
            let (floor, rank) = (covariance.floor(), covariance.rank());
            let loadings = (0..d).flat_map(|a| covariance.factors().map(move |factor| factor[a])).collect();
            for (a, least) in least_noise.iter_mut().enumerate() {
                *least = f64::max(*least, kernel.covariance[(a, a)] / LARGEST_VARIANCE - floor[a]);
            }
            let entry = |j: usize, a: usize| covariance.loadings().get(j * d + a).copied().unwrap_or(0.0);
            let quad = |at: usize| std::array::from_fn(|i| entry(at / d * 4 + i, at % d));
            Some(Factored {
                kernel,
                floor,
                rank,
                loadings,
                strips: (0..rank.div_ceil(4) * d).map(quad).collect(),
            })
        };
        let kernels = mixture.kernels.iter().map(factored).collect::<Option<_>>()?;
        Some(Self { kernels, points, least_noise })
    }

    pub fn is_safe(&self, row: usize) -> bool {
        self.least_noise.iter().enumerate().all(|(a, &least)| self.points.noise_entry(row, a, a) > least)
    }

    /// Enough for a fit, whose points are in random order.
    pub fn is_mostly_safe(&self) -> bool {
        (0..self.points.len().min(ROWS_FOR_NOISE)).all(|row| self.is_safe(row))
    }

    pub fn highest_rank(&self) -> usize {
        self.kernels.iter().map(|kernel| kernel.rank).max().unwrap_or(0)
    }

    pub fn fill(&self, level: Level, table: &mut ResponsibilityTable) {
        level.run_as::<0, _>(Pass {
            back_end: self,
            rows: table.rows.clone(),
            summed: 0,
            table: Some(table),
        });
    }

    /// Those of the first `summed` kernels.
    pub fn statistics(&self, level: Level, rows: Range<usize>, summed: usize) -> SufficientStatistics {
        level.run_as::<0, _>(Pass { back_end: self, rows, summed, table: None })
    }
}

struct Pass<'a> {
    back_end: &'a Woodbury<'a>,
    rows: Range<usize>,
    summed: usize,
    table: Option<&'a mut ResponsibilityTable>,
}

impl Vectorised for Pass<'_> {
    type Output = SufficientStatistics;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(mut self, simd: S) -> SufficientStatistics {
        let (mut rows, mut sums) = (RowsInLanes::new(simd, self.back_end), Vec::new());
        for factored in &self.back_end.kernels[..self.summed] {
            sums.push(Sums::new(simd, factored));
        }
        let mut log_likelihood = Lanes::splat(simd, 0.0);
        for row in self.rows.clone().step_by(Lanes::<S>::COUNT) {
            rows.load(row);
            let weight = self.back_end.points.weights.load(simd, row, 0);
            log_likelihood = weight.mul_add(rows.log_density, log_likelihood);
            for ((state, &responsibility), sums) in
                rows.states.iter().zip(&rows.responsibilities).zip(&mut sums)
            {
                if responsibility.above(NEGLIGIBLE_RESPONSIBILITY).any() {
                    sums.add(state, responsibility * weight);
                }
            }
            if let Some(table) = &mut self.table {
                rows.log_density.store(&mut table.log_densities_mut()[row - self.rows.start..]);
                for (responsibility, into) in
                    rows.responsibilities.iter().zip(table.all_responsibilities_mut())
                {
                    responsibility.store(&mut into[row - self.rows.start..]);
                }
            }
        }
        let mut kernels = Vec::new();
        for sums in sums {
            kernels.push(sums.finish());
        }
        SufficientStatistics { log_likelihood: log_likelihood.sum(), kernels }
    }
}

#[derive(Clone, Copy)]
pub struct Coordinate<S: Simd> {
    pub value: Lanes<S>,
    pub noise: Lanes<S>,
    /// 1, or 0 where the value is missing or its noise is infinite.
    pub present: Lanes<S>,
}

/// All the kernels, at the rows that were last loaded.
pub struct RowsInLanes<'a, S: Simd> {
    pub simd: S,
    points: &'a Points,
    pub coordinates: Vec<Coordinate<S>>,
    /// How many of them are present.
    pub observed: Lanes<S>,
    pub states: Vec<State<'a, S>>,
    pub responsibilities: Vec<Lanes<S>>,
    pub log_density: Lanes<S>,
}

impl<'a, S: Simd> RowsInLanes<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, Woodbury { kernels, points, .. }: &'a Woodbury<'a>) -> Self {
        let (zero, mut states) = (Lanes::splat(simd, 0.0), Vec::new());
        for factored in kernels {
            states.push(State::new(simd, factored));
        }
        let coordinates = vec![Coordinate { value: zero, noise: zero, present: zero }; points.dimensions()];
        let responsibilities = vec![zero; kernels.len()];
        Self { simd, points, coordinates, observed: zero, states, responsibilities, log_density: zero }
    }

    #[inline(always)]
    pub fn load(&mut self, row: usize) {
        let (simd, points, zero) = (self.simd, self.points, Lanes::splat(self.simd, 0.0));
        self.observed = zero;
        for (a, coordinate) in self.coordinates.iter_mut().enumerate() {
            let noise = match &points.form {
                NoiseForm::Shared(noise) => Lanes::splat(simd, noise[(a, a)]),
                _ => points.noise.load(simd, row, a),
            };
            let value = points.values.load(simd, row, a);
            // An exact value is left out too, so that its lane computes something harmless.
            let absent = value.is_nan() | !noise.below(f64::INFINITY) | noise.equals(0.0);
            *coordinate = Coordinate {
                value: absent.select(0.0, value),
                noise: absent.select(1.0, noise),
                present: absent.select(0.0, 1.0),
            };
            self.observed += coordinate.present;
        }
        let (mut highest, mut total) = (zero + f64::MIN, zero);
        for state in &mut self.states {
            state.weigh(&self.coordinates);
            highest = highest.max(state.exponent);
        }
        for (state, height) in self.states.iter().zip(&mut self.responsibilities) {
            *height = state.height * (state.exponent - highest).exp();
            total += *height;
        }
        let scale = total.recip();
        for height in &mut self.responsibilities {
            *height = *height * scale;
        }
        self.log_density = self.observed.mul_add(-LN_SQRT_2PI, total.ln() + highest);
    }
}

/// One kernel, at the rows in the lanes.
pub struct State<'a, S: Simd> {
    pub factored: &'a Factored<'a>,
    log_weight: f64,
    /// For each coordinate: W, and y − m.
    pub diagonal: Vec<[Lanes<S>; 2]>,
    /// L
    pub root: Vec<Lanes<S>>,
    /// The factor scores, L⁻¹FᵀW(y − m).
    pub scores: Vec<Lanes<S>>,
    /// The kernel's density is height·exp(exponent).
    height: Lanes<S>,
    exponent: Lanes<S>,
}

impl<'a, S: Simd> State<'a, S> {
    #[inline(always)]
    fn new(simd: S, factored: &'a Factored<'a>) -> Self {
        let (rank, zero) = (factored.rank, Lanes::splat(simd, 0.0));
        Self {
            factored,
            log_weight: factored.kernel.weight.ln(),
            diagonal: vec![[zero; 2]; factored.floor.len()],
            root: vec![zero; size(rank)],
            scores: vec![zero; rank],
            height: zero,
            exponent: zero,
        }
    }

    #[inline(always)]
    fn weigh(&mut self, coordinates: &[Coordinate<S>]) {
        let (&Factored { kernel, floor, rank, ref strips, .. }, zero) =
            (self.factored, self.height.constant(0.0));
        let (root, scores) = (&mut self.root[..], &mut self.scores[..]);
        let (mut squares, mut volume, mut twos) = (zero, zero + 1.0, zero);
        // Two variances, of 10¹⁴⁰ at most, make a product that is still a number, and one division inverts both.
        for first in (0..coordinates.len()).step_by(2) {
            let mut variances = [zero + 1.0; 2];
            for i in 0..2 {
                if let Some(coordinate) = coordinates.get(first + i) {
                    variances[i] = coordinate.present.mul_add(floor[first + i], coordinate.noise);
                }
            }
            let product = variances[0] * variances[1];
            let (inverse, (mantissa, more)) = (product.recip(), (volume * product).split());
            (volume, twos) = (mantissa, twos + more);
            for i in 0..2 {
                if let Some(coordinate) = coordinates.get(first + i) {
                    let w = coordinate.present * variances[1 - i] * inverse;
                    let offset = coordinate.value - kernel.mean[first + i];
                    self.diagonal[first + i] = [w, offset];
                    squares = (w * offset).mul_add(offset, squares);
                }
            }
        }
        project(&self.diagonal, strips, root, scores);
        (self.height, self.exponent) = (volume.recip_sqrt(), twos.mul_add(-LN_2 / 2.0, self.log_weight));
        if rank > 0 {
            for j in 0..rank {
                root[at(j, j)] += 1.0;
            }
            triangle::factorise(rank, root);
            triangle::solve_lower(rank, root, scores);
            squares = squares - triangle::dot(rank, scores, scores);
            let (mantissa, exponent) = triangle::peak_height(rank, root);
            (self.height, self.exponent) = (self.height * mantissa, self.exponent + exponent);
        }
        self.exponent = squares.mul_add(-0.5, self.exponent);
    }
}

/// One kernel's statistics so far.
struct Sums<S: Simd> {
    rows: Lanes<S>,
    /// For each coordinate: the sums of z, of W and of the squared precision.
    by_coordinate: Vec<[Lanes<S>; 3]>,
    of_z: Gram,
    of_g: Gram,
    /// Four rows of G, by factor.
    g_rows: Vec<[Lanes<S>; 4]>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(simd: S, factored: &Factored<'_>) -> Self {
        let (d, zero) = (factored.floor.len(), Lanes::splat(simd, 0.0));
        Self {
            rows: zero,
            by_coordinate: vec![[zero; 3]; d],
            of_z: Gram::new(d, Lanes::<S>::COUNT),
            of_g: Gram::new(d, factored.rank * Lanes::<S>::COUNT),
            g_rows: vec![[zero; 4]; factored.rank],
        }
    }

    #[inline(always)]
    fn add(&mut self, state: &State<'_, S>, weight: Lanes<S>) {
        let (Factored { rank, loadings, .. }, root, g) =
            (state.factored, weight.sqrt(), &mut self.g_rows[..]);
        let (d, z_column, g_column) = (state.diagonal.len(), self.of_z.claim(), self.of_g.claim());
        self.rows += weight;
        // Four coordinates are solved for together, since one alone would wait for each of its own steps.
        for first in (0..d).step_by(4) {
            let coordinates = [first, (first + 1).min(d - 1), (first + 2).min(d - 1), (first + 3).min(d - 1)];
            let (mut w, mut z) = ([root; 4], [root; 4]);
            for i in 0..4 {
                let [own, offset] = state.diagonal[coordinates[i]];
                (w[i], z[i]) = (own, own * offset);
            }
            let mut precision = w;
            for (j, &score) in state.scores.iter().enumerate() {
                let (row, mut rest) = (&state.root[size(j)..][..=j], w);
                for i in 0..4 {
                    rest[i] = w[i] * loadings[coordinates[i] * rank + j];
                }
                for (&entry, earlier) in row.iter().zip(&g[..j]) {
                    for i in 0..4 {
                        rest[i] = rest[i].sub_product(entry, earlier[i]);
                    }
                }
                for i in 0..4 {
                    rest[i] = rest[i] * row[j];
                    (z[i], precision[i]) =
                        (z[i].sub_product(rest[i], score), precision[i].sub_product(rest[i], rest[i]));
                    (rest[i] * root).store(self.of_g.at(coordinates[i], g_column + j * Lanes::<S>::COUNT));
                }
                g[j] = rest;
            }
            for (i, sums) in self.by_coordinate[first..].iter_mut().take(4).enumerate() {
                (z[i] * root).store(self.of_z.at(first + i, z_column));
                *sums = [
                    sums[0] + weight * z[i],
                    sums[1] + weight * w[i],
                    sums[2] + weight * precision[i] * precision[i],
                ];
            }
        }
    }

    #[inline(always)]
    fn finish(self) -> KernelStatistics {
        let (mut first, mut precision_squares) = (Vec::new(), Vec::new());
        let mut precision = self.of_g.finish().scaled(-1.0);
        for (a, sums) in self.by_coordinate.into_iter().enumerate() {
            first.push(sums[0].sum());
            precision[(a, a)] += sums[1].sum();
            precision_squares.push(sums[2].sum());
        }
        KernelStatistics {
            rows: self.rows.sum(),
            first,
            second: self.of_z.finish(),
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
