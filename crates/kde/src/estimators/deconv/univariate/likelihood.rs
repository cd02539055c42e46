//! The objective of a 1-D fit, with its exact gradient and Hessian.
//!
//! F = Σᵢ nᵢ ln Σₖ exp(aₖ) N(yᵢ; mₖ, Cₖ + σᵢ²) − Σₖ exp(aₖ), whose maximum has Σₖ exp(aₖ) = n.
//! Every derivative of a kernel in m and C is the kernel times one of the Hermite factors
//! h₁ = z, h₂ = z² − P, h₃ = z³ − 3zP, h₄ = z⁴ − 6z²P + 3P², where P = 1/(C + σ²) and z = P(y − m).

use super::shape::{Line, Shape};
use crate::numeric::columns::Columns;
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};

/// Cells whose scores are multiplied in one matrix product.
const CELLS_AT_ONCE: usize = 512;

/// Parameters are (a, m, C) for each kernel, then the trend's shift and stretch if there is one.
pub struct Likelihood {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The upper triangle of minus the Hessian.
    pub curvature: Matrix,
    /// Σ n·share·hⱼ for j = 0…4, for each kernel.
    pub hermite: Vec<[f64; 5]>,
    /// ln of the mixture at each cell, before the trend's stretch and less a constant.
    pub log_densities: Columns,
}

impl Likelihood {
    pub fn of(line: &Line, shape: &Shape) -> Self {
        Self::at_level(Level::best(), line, shape)
    }

    fn at_level(level: Level, line: &Line, shape: &Shape) -> Self {
        match shape.has_trend() {
            true => level.run_as::<1, _>(Evaluation::<true> { line, shape }),
            false => level.run_as::<1, _>(Evaluation::<false> { line, shape }),
        }
    }
}

struct Evaluation<'a, const TREND: bool> {
    line: &'a Line,
    shape: &'a Shape,
}

#[derive(Clone, Copy)]
struct KernelLanes<S: Simd> {
    variance: f64,
    root_precision: Lanes<S>,
    whitened: Lanes<S>,
    share: Lanes<S>,
    hermite: [Lanes<S>; 5],
    /// Second derivatives in (shift, stretch) and (a, m, C).
    cross: [[Lanes<S>; 3]; 2],
}

impl<const TREND: bool> Vectorised for Evaluation<'_, TREND> {
    type Output = Likelihood;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Likelihood {
        let Self { line, shape } = self;
        let (zero, slopes) = (Lanes::splat(simd, 0.0), shape.slopes);
        let start = KernelLanes {
            variance: 0.0,
            root_precision: zero,
            whitened: zero,
            share: zero,
            hermite: [zero; 5],
            cross: [[zero; 3]; 2],
        };
        let mut kernels = vec![start; shape.bumps.len()];
        for (kernel, bump) in kernels.iter_mut().zip(&shape.bumps) {
            kernel.variance = line.frame.variance(bump);
        }
        let parameters = 3 * kernels.len() + 2 * usize::from(TREND);
        let padded = line.len().next_multiple_of(WIDEST);
        let mut scores = vec![0.0; parameters * padded.min(CELLS_AT_ONCE)];
        let mut gram = Matrix::zeros(parameters);
        let mut log_densities = Columns::zeros(1, padded);
        // F; then its derivatives in shift, stretch, shift², shift·stretch and stretch².
        let (mut value, mut trend_sums) = (zero, [zero; 5]);
        for first in (0..padded).step_by(CELLS_AT_ONCE) {
            let length = (padded - first).min(CELLS_AT_ONCE);
            for at in (0..length).step_by(Lanes::<S>::COUNT) {
                let cell = first + at;
                let (mut y, mut noise) = (line.values.load(simd, cell, 0), line.noise.load(simd, cell, 0));
                let (count, u) = (line.counts.load(simd, cell, 0), line.covariates.load(simd, cell, 0));
                let mut beta = zero;
                if TREND {
                    let shrink = (u * -slopes.values[1]).exp();
                    y = (y - slopes.pivot).sub_product(u, slopes.values[0]).mul_add(shrink, slopes.pivot);
                    (noise, beta) = (noise * shrink * shrink, u * shrink);
                    value = value.sub_product(count * u, slopes.values[1]);
                }
                let mut highest = zero + f64::MIN;
                for (kernel, bump) in kernels.iter_mut().zip(&shape.bumps) {
                    kernel.root_precision = (noise + kernel.variance).recip_sqrt();
                    kernel.whitened = (y - bump.centre) * kernel.root_precision;
                    kernel.share = (kernel.whitened * -0.5).mul_add(kernel.whitened, bump.log_rows);
                    highest = highest.max(kernel.share);
                }
                let mut sum = zero;
                for kernel in &mut kernels {
                    kernel.share = (kernel.share - highest).exp() * kernel.root_precision;
                    sum += kernel.share;
                }
                let log_density = sum.ln() + highest;
                log_densities.store(cell, 0, log_density);
                value = count.mul_add(log_density, value);
                let root_count = count.sqrt();
                let (scale, mut trend_scores) = (root_count / sum, [zero; 2]);
                for (k, (kernel, bump)) in kernels.iter_mut().zip(&shape.bumps).enumerate() {
                    let (z, p) = (
                        kernel.whitened * kernel.root_precision,
                        kernel.root_precision * kernel.root_precision,
                    );
                    // √n·share·hⱼ, by the recurrence hⱼ₊₁ = z·hⱼ − j·P·hⱼ₋₁.
                    let mut h = [kernel.share * scale; 5];
                    h[1] = z * h[0];
                    for j in 1..4 {
                        h[j + 1] = (z * h[j]).sub_product(p * j as f64, h[j - 1]);
                    }
                    for (j, score) in [h[0], h[1], h[2] * 0.5].into_iter().enumerate() {
                        score.store(&mut scores[(3 * k + j) * length + at..]);
                    }
                    for (sum, h) in kernel.hermite.iter_mut().zip(h) {
                        *sum = root_count.mul_add(h, *sum);
                    }
                    if TREND {
                        // A stretch acts on hⱼ as u·(μ·hⱼ₊₁ + C·hⱼ₊₂), where μ = m − pivot.
                        let (mu, c) = (bump.centre - slopes.pivot, kernel.variance);
                        let g = [h[1] * mu + h[2] * c, h[2] * mu + h[3] * c, h[3] * mu + h[4] * c];
                        let (by_shift, by_stretch) = (root_count * beta, root_count * u);
                        trend_scores =
                            [beta.mul_add(h[1], trend_scores[0]), u.mul_add(g[0], trend_scores[1])];
                        let cross = [[h[1], h[2], h[3] * 0.5], [g[0], g[1] + h[1], g[2] * 0.5 + h[2]]];
                        for j in 0..3 {
                            kernel.cross[0][j] += by_shift * cross[0][j];
                            kernel.cross[1][j] += by_stretch * cross[1][j];
                        }
                        trend_sums[2] += by_shift * beta * h[2];
                        trend_sums[3] += by_shift * u * g[1];
                        trend_sums[4] += by_stretch * u * (g[1] * mu + g[2] * c + g[0] + h[2] * c);
                    }
                }
                if TREND {
                    for (j, score) in trend_scores.into_iter().enumerate() {
                        trend_sums[j] += root_count * score;
                        score.store(&mut scores[(parameters - 2 + j) * length + at..]);
                    }
                }
            }
            gram.add_gram(&scores[..parameters * length]);
        }

        let mut total = Likelihood {
            value: value.sum(),
            gradient: Vec::new(),
            curvature: gram,
            hermite: Vec::new(),
            log_densities,
        };
        for (k, (kernel, bump)) in kernels.iter().zip(&shape.bumps).enumerate() {
            let h = sums(kernel.hermite);
            total.add_kernel(k, bump.rows(), h);
            if TREND {
                for (slope, cross) in [sums(kernel.cross[0]), sums(kernel.cross[1])].into_iter().enumerate() {
                    (0..3).for_each(|j| total.curvature[(3 * k + j, parameters - 2 + slope)] -= cross[j]);
                }
            }
        }
        if TREND {
            let (sums, shift) = (sums(trend_sums), parameters - 2);
            total.gradient.extend(&sums[..2]);
            total.subtract(shift, [(0, 0, sums[2]), (0, 1, sums[3]), (1, 1, sums[4])]);
        }
        total
    }
}

#[inline(always)]
fn sums<S: Simd, const N: usize>(lanes: [Lanes<S>; N]) -> [f64; N] {
    let mut sums = [0.0; N];
    for (sum, lanes) in sums.iter_mut().zip(lanes) {
        *sum = lanes.sum();
    }
    sums
}

impl Likelihood {
    fn add_kernel(&mut self, k: usize, rows: f64, h: [f64; 5]) {
        self.value -= rows;
        self.gradient.extend([h[0] - rows, h[1], h[2] / 2.0]);
        self.subtract(3 * k, [(0, 0, h[0] - rows), (0, 1, h[1]), (0, 2, h[2] / 2.0)]);
        self.subtract(3 * k, [(1, 1, h[2]), (1, 2, h[3] / 2.0), (2, 2, h[4] / 4.0)]);
        self.hermite.push(h);
    }

    fn subtract(&mut self, corner: usize, entries: [(usize, usize, f64); 3]) {
        entries.into_iter().for_each(|(a, b, entry)| self.curvature[(corner + a, corner + b)] -= entry);
    }
}

#[cfg(test)]
mod tests {
    use super::super::shape::{Frame, Pin, Slopes};
    use super::*;
    use crate::data::summary::cells::Cell;

    #[test]
    fn derivatives_agree_with_finite_differences_at_every_level() {
        let cell = |i: f64| Cell {
            count: 1.0 + i % 3.0,
            value: 4.0 * i.sin(),
            spread: 0.0,
            noise: 1.5 + (7.0 * i).cos(),
        };
        let cells: Vec<Cell> = (0..601).map(|i| cell(f64::from(i))).collect();
        let frame = Frame::of(&cells);
        let line = Line::new(&cells, frame, |cell| cell.noise.ln());
        let shape = |x: &[f64]| Shape {
            bumps: x[..6].chunks(3).map(|x| frame.bump(x[0].exp(), x[1], x[2].sqrt(), Pin::Free)).collect(),
            slopes: Slopes { pivot: 0.3, values: [x[6], x[7]], moves: [true; 2] },
        };
        let (x, step) = ([6.0, -1.0, 0.7, 6.5, 2.0, 1.9, 0.4, -0.3], 1e-5);
        for level in Level::available() {
            let centre = Likelihood::at_level(level, &line, &shape(&x));
            for a in 0..8 {
                let [down, up] = [-step, step].map(|step| {
                    let mut moved = x;
                    moved[a] += step;
                    Likelihood::at_level(level, &line, &shape(&moved))
                });
                assert!(((up.value - down.value) / (2.0 * step) - centre.gradient[a]).abs() < 1e-4);
                for b in a..8 {
                    let slope = (up.gradient[b] - down.gradient[b]) / (2.0 * step);
                    assert!((slope + centre.curvature[(a, b)]).abs() < 1e-4, "{level:?}: ({a}, {b})");
                }
            }
        }
    }
}
