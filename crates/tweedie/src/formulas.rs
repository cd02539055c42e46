//! Tweedie's formulas as they are printed, for a density that gives only its score s and Hessian H.

use ndarray::{ArrayView1, ArrayView2};
use tweedie_kde::numeric::linalg::{Eigen, Matrix, dot};

/// Coordinate a of E[ε | y] = −Σ s.
pub fn predicted_noise(noise: &Matrix, score: ArrayView1<f64>, a: usize) -> f64 {
    -noise.row(a).iter().zip(score).map(|(entry, score)| entry * score).sum::<f64>()
}

/// Coordinate a of E[X | y] = y + Σ s.
pub fn posterior_mean(y: ArrayView1<f64>, noise: &Matrix, score: ArrayView1<f64>, a: usize) -> f64 {
    y[a] - predicted_noise(noise, score, a)
}

/// Cov[X | y] = Σ + Σ H Σ = R (I + Rᵀ H R) Rᵀ, where Σ = R Rᵀ.
///
/// An estimated H can make the middle factor indefinite. Its negative eigenvalues are raised to 0,
/// which is the nearest covariance in units of the noise.
pub struct PosteriorCovariance {
    /// R, and its transpose.
    roots: (Matrix, Matrix),
    middle: Matrix,
    half: Matrix,
    eigen: Eigen,
    /// F, where the covariance is F Fᵀ.
    pub factor: Matrix,
}

impl PosteriorCovariance {
    pub fn new(noise: &Matrix) -> Self {
        let (d, root) = (noise.size(), noise.clone().cholesky().expect("a shared noise is checked").root());
        let (transposed, blank) = (root.transposed(), || Matrix::zeros(d));
        Self {
            roots: (root, transposed),
            middle: blank(),
            half: blank(),
            eigen: Eigen::with_size(d),
            factor: blank(),
        }
    }

    /// Returns whether an eigenvalue had to be raised, or `None` if they could not be found.
    pub fn update(&mut self, hessian: ArrayView2<f64>) -> Option<bool> {
        let (root, transposed) = &self.roots;
        self.factor.fill_with(|a, b| hessian[(a, b)]);
        self.half.set_product_transposed(transposed, &self.factor);
        self.middle.set_product_transposed(&self.half, transposed);
        (0..root.size()).for_each(|a| self.middle[(a, a)] += 1.0);
        self.eigen.decompose(&self.middle).ok()?;
        let Eigen { values, vectors, .. } = &self.eigen;
        self.half.fill_with(|j, a| values[j].max(0.0).sqrt() * vectors[(j, a)]);
        self.factor.set_product_transposed(root, &self.half);
        Some(values[0] < -ROUNDING)
    }

    pub fn entry(&self, a: usize, b: usize) -> f64 {
        dot(self.factor.row(a), self.factor.row(b))
    }

    /// The least expected squared error at y: tr Cov[X | y].
    pub fn mmse(&self) -> f64 {
        (0..self.factor.size()).map(|a| self.entry(a, a)).sum()
    }
}

/// A variance of 0 can come out this far below it, as a share of the noise variance.
const ROUNDING: f64 = 1e-12;
