//! The plain twin of the vector code: a kernel sum in the textbook's form, one number at a time.
//! Tests hold the fast paths to it, and benchmarks time them against it.

use statrs::consts::LN_SQRT_2PI;

use crate::numeric::linalg::{Matrix, dot};

/// Σ weight·N(y; mean, covariance).
pub struct KernelSum {
    /// For each kernel: ln of its height, its mean, and its precision.
    kernels: Vec<(f64, Vec<f64>, Matrix)>,
    logs: Vec<f64>,
    slopes: Vec<f64>,
    offset: Vec<f64>,
    pub score: Vec<f64>,
    pub hessian: Matrix,
}

impl KernelSum {
    /// From each kernel's weight, mean and whole covariance, noise included.
    pub fn new(dimensions: usize, kernels: impl IntoIterator<Item = (f64, Vec<f64>, Matrix)>) -> Self {
        let prepare = |(weight, mean, covariance): (f64, Vec<f64>, Matrix)| {
            let factor = covariance.cholesky().expect("a kernel with its noise is positive definite");
            let log_height = weight.ln() - factor.log_volume() - dimensions as f64 * LN_SQRT_2PI;
            (log_height, mean, factor.inverse())
        };
        let kernels: Vec<_> = kernels.into_iter().map(prepare).collect();
        Self {
            logs: vec![0.0; kernels.len()],
            slopes: vec![0.0; kernels.len() * dimensions],
            offset: vec![0.0; dimensions],
            score: vec![0.0; dimensions],
            hessian: Matrix::zeros(dimensions),
            kernels,
        }
    }

    /// Returns ln p(y), and leaves its derivatives in `score` and `hessian`.
    pub fn evaluate(&mut self, y: &[f64]) -> f64 {
        let d = y.len();
        for (((log_height, mean, precision), log), slope) in
            self.kernels.iter().zip(&mut self.logs).zip(self.slopes.chunks_mut(d))
        {
            (0..d).for_each(|a| self.offset[a] = mean[a] - y[a]);
            (0..d).for_each(|a| slope[a] = dot(precision.row(a), &self.offset));
            *log = log_height - dot(slope, &self.offset) / 2.0;
        }
        let highest = self.logs.iter().copied().fold(f64::MIN, f64::max);
        self.logs.iter_mut().for_each(|log| *log = (*log - highest).exp());
        let total: f64 = self.logs.iter().sum();
        for a in 0..d {
            self.score[a] = self
                .logs
                .iter()
                .zip(self.slopes.chunks(d))
                .map(|(height, slope)| height * slope[a])
                .sum::<f64>()
                / total;
            for b in 0..=a {
                let kernels = self.kernels.iter().zip(&self.logs).zip(self.slopes.chunks(d));
                let terms = kernels.map(|(((_, _, precision), height), slope)| {
                    height * ((slope[a] - self.score[a]) * (slope[b] - self.score[b]) - precision[(a, b)])
                });
                let entry = terms.sum::<f64>() / total;
                (self.hessian[(a, b)], self.hessian[(b, a)]) = (entry, entry);
            }
        }
        highest + total.ln()
    }
}
