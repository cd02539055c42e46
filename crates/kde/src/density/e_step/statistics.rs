//! Sums over the points of each kernel's derivatives: what a step of EM or Newton's method needs.

use crate::density::mixture::Kernel;
use crate::numeric::linalg::{Matrix, moved};

/// A kernel skips a vector of rows for none of which it has this much responsibility.
pub(super) const NEGLIGIBLE_RESPONSIBILITY: f64 = 1e-7;

/// With r a point's weight times the kernel's responsibility for it, z = V⁻¹(y − m) and P = V⁻¹:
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

impl SufficientStatistics {
    pub(super) fn plus(self, other: Self) -> Self {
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
}
