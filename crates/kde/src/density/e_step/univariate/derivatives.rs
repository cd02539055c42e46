//! The objective of a 1-D fit, with its exact gradient and Hessian.
//!
//! F = Σᵢ nᵢ ln Σₖ exp(aₖ) N(yᵢ; mₖ, Cₖ + σᵢ²) − Σₖ exp(aₖ), whose maximum has Σₖ exp(aₖ) = n.
//! Every derivative of a kernel in m and C is the kernel times one of the Hermite factors
//! h₁ = z, h₂ = z² − P, h₃ = z³ − 3zP, h₄ = z⁴ − 6z²P + 3P², where P = 1/(C + σ²) and z = P(y − m).

use super::{Bins, Component};
use crate::numeric::columns::Columns;
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};

/// Cells whose scores are multiplied in one matrix product.
const CELLS_AT_ONCE: usize = 512;

/// Parameters are (a, m, C) for each kernel.
pub struct Likelihood {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The upper triangle of minus the Hessian.
    pub curvature: Matrix,
    /// Σ n·responsibility·hⱼ for j = 0…4, for each kernel.
    pub hermite: Vec<[f64; 5]>,
    /// ln Σₖ exp(aₖ)·√(2π)·N at each cell.
    pub log_densities: Columns,
}

impl Likelihood {
    pub fn of(bins: &Bins, components: &[Component]) -> Self {
        Self::at_level(Level::best(), bins, components)
    }

    fn at_level(level: Level, bins: &Bins, components: &[Component]) -> Self {
        let mut total = level.run_as::<1, _>(Evaluation { bins, components });
        for (k, (component, h)) in components.iter().zip(&total.hermite).enumerate() {
            let excess = h[0] - component.rows();
            total.value -= component.rows();
            total.gradient.extend([excess, h[1], h[2] / 2.0]);
            let own = [(0, 0, excess), (0, 1, h[1]), (0, 2, h[2] / 2.0), (1, 1, h[2]), (1, 2, h[3] / 2.0)];
            for (a, b, entry) in own.into_iter().chain([(2, 2, h[4] / 4.0)]) {
                total.curvature[(3 * k + a, 3 * k + b)] -= entry;
            }
        }
        total
    }
}

/// The sums over cells; the curvature holds only the outer products of their scores.
struct Evaluation<'a> {
    bins: &'a Bins,
    components: &'a [Component],
}

#[derive(Clone, Copy)]
struct KernelLanes<S: Simd> {
    root_precision: Lanes<S>,
    whitened: Lanes<S>,
    height: Lanes<S>,
    hermite: [Lanes<S>; 5],
}

impl Vectorised for Evaluation<'_> {
    type Output = Likelihood;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Likelihood {
        let (Self { bins, components }, zero) = (self, Lanes::splat(simd, 0.0));
        let start = KernelLanes { root_precision: zero, whitened: zero, height: zero, hermite: [zero; 5] };
        let mut kernels = vec![start; components.len()];
        let (parameters, padded) = (3 * kernels.len(), bins.len().next_multiple_of(WIDEST));
        let mut scores = vec![0.0; parameters * padded.min(CELLS_AT_ONCE)];
        let (mut curvature, mut log_densities) = (Matrix::zeros(parameters), Columns::zeros(1, padded));
        let mut value = zero;
        for first in (0..padded).step_by(CELLS_AT_ONCE) {
            let length = (padded - first).min(CELLS_AT_ONCE);
            for at in (0..length).step_by(Lanes::<S>::COUNT) {
                let (cell, mut highest) = (first + at, zero + f64::MIN);
                for (kernel, component) in kernels.iter_mut().zip(components) {
                    let [y, noise] = bins.load(simd, cell, component.is_centred());
                    kernel.root_precision = (noise + component.variance).recip_sqrt();
                    kernel.whitened = (y - component.centre) * kernel.root_precision;
                    kernel.height = (kernel.whitened * -0.5).mul_add(kernel.whitened, component.log_rows);
                    highest = highest.max(kernel.height);
                }
                let mut sum = zero;
                for kernel in &mut kernels {
                    kernel.height = (kernel.height - highest).exp() * kernel.root_precision;
                    sum += kernel.height;
                }
                let (count, log_density) = (bins.counts.load(simd, cell, 0), sum.ln() + highest);
                log_densities.store(cell, 0, log_density);
                value = count.mul_add(log_density, value);
                let root_count = count.sqrt();
                let scale = root_count / sum;
                for (k, kernel) in kernels.iter_mut().enumerate() {
                    let z = kernel.whitened * kernel.root_precision;
                    let p = kernel.root_precision * kernel.root_precision;
                    // Products of tinier numbers would be subnormal, on which arithmetic is slow.
                    let responsibility = kernel.height * scale;
                    // √n·responsibility·hⱼ, by the recurrence hⱼ₊₁ = z·hⱼ − j·P·hⱼ₋₁.
                    let mut h = [responsibility.below(1e-60).select(0.0, responsibility); 5];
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
                }
            }
            curvature.add_gram(&scores[..parameters * length]);
        }
        let mut hermite = vec![[0.0; 5]; kernels.len()];
        for (sums, kernel) in hermite.iter_mut().zip(&kernels) {
            for j in 0..5 {
                sums[j] = kernel.hermite[j].sum();
            }
        }
        Likelihood { value: value.sum(), gradient: Vec::new(), curvature, hermite, log_densities }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Constraint;
    use super::super::tests::{direct_sum, wavy_bins};
    use super::*;

    #[test]
    fn it_agrees_with_a_direct_sum_and_finite_differences_at_every_level() {
        let components = |x: &[f64]| {
            [(0, Constraint::Free), (3, Constraint::Centred)].map(|(at, constraint)| Component {
                log_rows: x[at],
                centre: x[at + 1],
                variance: x[at + 2],
                constraint,
            })
        };
        let (bins, x, step) = (wavy_bins(), [6.0, -1.0, 0.7, 6.5, 0.0, 1.9], 1e-5);
        for level in Level::available() {
            let centre = Likelihood::at_level(level, &bins, &components(&x));
            let direct = direct_sum(&bins, &components(&x)) - x[0].exp() - x[3].exp();
            assert!((centre.value - direct).abs() < 1e-8, "{level:?}");
            for a in 0..6 {
                let [down, up] = [-step, step].map(|step| {
                    let mut moved = x;
                    moved[a] += step;
                    Likelihood::at_level(level, &bins, &components(&moved))
                });
                assert!(((up.value - down.value) / (2.0 * step) - centre.gradient[a]).abs() < 1e-4);
                for b in a..6 {
                    let slope = (up.gradient[b] - down.gradient[b]) / (2.0 * step);
                    assert!((slope + centre.curvature[(a, b)]).abs() < 1e-4, "{level:?}: ({a}, {b})");
                }
            }
        }
    }
}
