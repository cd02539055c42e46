//! Changes of coordinates between the data's and those in which a noise is the identity.

use faer::Mat;

use crate::error::Result;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, product};

/// R, where the noise is R Rᵀ.
pub enum Root {
    /// The reciprocals of its diagonal.
    Diagonal(Vec<f64>),
    Triangular {
        root: Matrix,
        inverse: Matrix,
    },
}

impl Root {
    pub fn of(noise: &Covariance) -> Result<Self> {
        if noise.is_diagonal() {
            return Ok(Self::Diagonal(
                noise.variances().iter().map(|variance| variance.sqrt().recip()).collect(),
            ));
        }
        let factor = noise.dense().ridged_cholesky()?;
        Ok(Self::Triangular { root: factor.root(), inverse: factor.whitener() })
    }

    /// R⁻¹ times each column.
    pub fn whiten(&self, vectors: Mat<f64>) -> Mat<f64> {
        match self {
            Self::Diagonal(scales) => by_rows(vectors, scales, |entry, scale| entry * scale),
            Self::Triangular { inverse, .. } => product(inverse.view(), vectors.as_ref()),
        }
    }

    /// R times each column.
    pub fn colour(&self, vectors: Mat<f64>) -> Mat<f64> {
        match self {
            Self::Diagonal(scales) => by_rows(vectors, scales, |entry, scale| entry / scale),
            Self::Triangular { root, .. } => product(root.view(), vectors.as_ref()),
        }
    }

    /// R⁻¹ C R⁻ᵀ
    pub fn whiten_symmetric(&self, matrix: &Matrix) -> Matrix {
        match self {
            Self::Diagonal(scales) => {
                Matrix::from_fn(scales.len(), |a, b| matrix[(a, b)] * (scales[a] * scales[b]))
            }
            Self::Triangular { inverse, .. } => inverse.sandwich(matrix),
        }
    }
}

fn by_rows(mut vectors: Mat<f64>, scales: &[f64], apply: impl Fn(f64, f64) -> f64) -> Mat<f64> {
    for j in 0..vectors.ncols() {
        vectors
            .col_as_slice_mut(j)
            .iter_mut()
            .zip(scales)
            .for_each(|(entry, &scale)| *entry = apply(*entry, scale));
    }
    vectors
}
