//! Merges nearly equal kernels of a 1-D mixture, since every kernel costs time for every row.

use crate::density::mixture::Kernel;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarKernel {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl ScalarKernel {
    #[inline]
    pub fn of(kernel: &Kernel) -> Self {
        Self { weight: kernel.weight, mean: kernel.mean[0], variance: kernel.covariance[(0, 0)] }
    }

    pub fn kernel(self) -> Kernel {
        Kernel::scalar(self.weight, self.mean, self.variance)
    }

    /// Whether it is an atom at 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.mean == 0.0 && self.variance == 0.0
    }

    /// The kernel with the weight, mean and variance of both.
    pub fn merged(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let (share, step) = (other.weight / weight, other.mean - self.mean);
        let variance = self.variance + share * (other.variance - self.variance + (1.0 - share) * step * step);
        Self { weight, mean: self.mean + share * step, variance }
    }

    /// The weight times the Kullback–Leibler divergence of the pair from its merger, both seen through
    /// this noise variance: κ₃²/12 + κ₄²/48, by Edgeworth's expansion.
    fn loss(self, other: Self, noise: f64) -> f64 {
        let both = self.merged(other);
        let (share, scale) = (other.weight / both.weight, both.variance + noise);
        let (m, v) = ((other.mean - self.mean) / scale.sqrt(), (other.variance - self.variance) / scale);
        let (balance, lean) = (share * (1.0 - share), 1.0 - 2.0 * share);
        let third = balance * m * (3.0 * v + lean * m * m);
        let fourth = balance * (3.0 * v * v + 6.0 * lean * m * m * v + (1.0 - 6.0 * balance) * m.powi(4));
        both.weight * (third * third / 12.0 + fourth * fourth / 48.0)
    }
}

/// Merges each kernel, the heaviest first, with the one that loses least, if that is under `tolerance`.
/// `noise` gives the variance through which a kernel with some mean is seen.
///
/// An atom merges only with an equal one. With `keeps_zero`, so too a kernel at 0 only with another.
pub fn merge_alike(
    mut kernels: Vec<ScalarKernel>,
    noise: impl Fn(f64) -> f64,
    tolerance: f64,
    keeps_zero: bool,
) -> Vec<ScalarKernel> {
    kernels.sort_by(|x, y| y.weight.total_cmp(&x.weight));
    let may_merge = |x: &ScalarKernel, y: &ScalarKernel| {
        // Beyond this the expansion fails, and the pair has two modes.
        let overlap = (x.mean - y.mean).powi(2) <= 4.0 * (x.variance.max(y.variance));
        overlap
            && (x.variance == 0.0) == (y.variance == 0.0)
            && !(keeps_zero && (x.mean == 0.0) != (y.mean == 0.0))
    };
    let mut merged: Vec<ScalarKernel> = Vec::new();
    for kernel in kernels {
        let noise = noise(kernel.mean);
        let partners = merged.iter_mut().filter(|other| may_merge(other, &kernel));
        let nearest =
            partners.map(|other| (other.loss(kernel, noise), other)).min_by(|x, y| x.0.total_cmp(&y.0));
        match nearest {
            Some((loss, other)) if loss <= tolerance => *other = other.merged(kernel),
            _ => merged.push(kernel),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_is_near_the_divergence_by_quadrature() {
        let pair = [(0.3, 0.2, 1.0), (0.7, -0.1, 1.2)].map(|(weight, mean, variance)| ScalarKernel {
            weight,
            mean,
            variance,
        });
        let density = |kernel: ScalarKernel, x: f64| {
            let variance = kernel.variance + 0.5;
            kernel.weight * (-(x - kernel.mean).powi(2) / variance / 2.0).exp()
                / (std::f64::consts::TAU * variance).sqrt()
        };
        let term = |x| {
            let exact = density(pair[0], x) + density(pair[1], x);
            exact * (exact / density(pair[0].merged(pair[1]), x)).ln()
        };
        let divergence: f64 = (-1200..1200).map(|i| 0.01 * term(0.01 * f64::from(i))).sum();
        assert!((pair[0].loss(pair[1], 0.5) / divergence - 1.0).abs() < 0.1, "{divergence}");
    }

    #[test]
    fn atoms_and_separate_modes_stay() {
        let kernel = |mean, variance| ScalarKernel { weight: 0.25, mean, variance };
        let kernels = vec![kernel(0.0, 0.0), kernel(0.0, 1e-9), kernel(0.0, 0.0), kernel(5.0, 1.0)];
        let expected = [ScalarKernel { weight: 0.5, ..kernels[0] }, kernels[1], kernels[3]];
        assert_eq!(merge_alike(kernels, |_| 1.0, f64::MAX, false), expected);
    }
}
