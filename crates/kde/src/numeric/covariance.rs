//! The covariance of a kernel or of a shared noise, in a form that keeps its rank.

use std::ops::Index;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::numeric::linalg::Matrix;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Covariance {
    /// Of rank 0 it is diagonal; without a floor too, it is zero.
    LowRank(LowRank),
    Dense(Matrix),
}

/// diag(floor) + Σⱼ fⱼfⱼᵀ, as in factor analysis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LowRank {
    floor: Vec<f64>,
    /// The fⱼ, one after another.
    loadings: Vec<f64>,
    variances: Vec<f64>,
    #[serde(skip)]
    dense: OnceLock<Matrix>,
}

impl LowRank {
    pub fn floor(&self) -> &[f64] {
        &self.floor
    }

    pub fn rank(&self) -> usize {
        self.loadings.len() / self.floor.len()
    }

    /// The fⱼ, one after another.
    pub fn loadings(&self) -> &[f64] {
        &self.loadings
    }

    pub fn factors(&self) -> impl Iterator<Item = &[f64]> {
        self.loadings.chunks_exact(self.floor.len())
    }

    fn to_dense(&self) -> Matrix {
        let mut dense = Matrix::zeros(self.floor.len());
        dense.add_outers(&self.loadings);
        Matrix::from_fn(
            dense.size(),
            |a, b| if a == b { self.variances[a] } else { dense[(a.min(b), a.max(b))] },
        )
    }
}

impl Covariance {
    pub fn zero(size: usize) -> Self {
        Self::diagonal(vec![0.0; size])
    }

    pub fn diagonal(variances: Vec<f64>) -> Self {
        Self::low_rank(variances, Vec::new())
    }

    /// `loadings` holds the factors one after another, each as long as `floor`.
    pub fn low_rank(floor: Vec<f64>, loadings: Vec<f64>) -> Self {
        let mut variances = floor.clone();
        for factor in loadings.chunks_exact(floor.len().max(1)) {
            variances.iter_mut().zip(factor).for_each(|(variance, loading)| *variance += loading * loading);
        }
        Self::LowRank(LowRank { floor, loadings, variances, dense: OnceLock::new() })
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        match self {
            Self::LowRank(low_rank) => low_rank.floor.len(),
            Self::Dense(matrix) => matrix.size(),
        }
    }

    pub fn as_low_rank(&self) -> Option<&LowRank> {
        match self {
            Self::LowRank(low_rank) => Some(low_rank),
            Self::Dense(_) => None,
        }
    }

    /// All d² entries, which are made on first use and kept.
    #[inline(always)]
    pub fn dense(&self) -> &Matrix {
        match self {
            Self::LowRank(low_rank) => low_rank.dense.get_or_init(|| low_rank.to_dense()),
            Self::Dense(matrix) => matrix,
        }
    }

    pub fn variances(&self) -> Vec<f64> {
        (0..self.size()).map(|a| self[(a, a)]).collect()
    }

    pub fn is_zero(&self) -> bool {
        (0..self.size()).all(|a| self[(a, a)] == 0.0)
    }

    pub fn is_diagonal(&self) -> bool {
        match self {
            Self::LowRank(low_rank) => low_rank.loadings.is_empty(),
            Self::Dense(matrix) => {
                (0..matrix.size()).all(|a| (0..a).all(|b| matrix[(a, b)] == 0.0 && matrix[(b, a)] == 0.0))
            }
        }
    }

    /// Whether it is finite, symmetric and positive semidefinite, up to rounding.
    pub fn is_covariance(&self) -> bool {
        match self {
            Self::LowRank(LowRank { floor, variances, .. }) => {
                floor.len() == variances.len()
                    && floor
                        .iter()
                        .zip(variances)
                        .all(|(&floor, variance)| floor >= 0.0 && variance.is_finite())
            }
            Self::Dense(matrix) => matrix.is_covariance(),
        }
    }

    /// `factor` is not negative.
    pub fn scaled(&self, factor: f64) -> Self {
        match self {
            Self::LowRank(LowRank { floor, loadings, .. }) => Self::low_rank(
                floor.iter().map(|floor| floor * factor).collect(),
                loadings.iter().map(|loading| loading * factor.sqrt()).collect(),
            ),
            Self::Dense(matrix) => Self::Dense(matrix.clone().scaled(factor)),
        }
    }

    /// The covariance once each coordinate a is multiplied by `factors[a]`.
    pub fn stretched(&self, factors: &[f64]) -> Self {
        match self {
            Self::LowRank(LowRank { floor, loadings, .. }) => Self::low_rank(
                floor.iter().zip(factors).map(|(floor, factor)| floor * factor * factor).collect(),
                loadings
                    .iter()
                    .zip(factors.iter().cycle())
                    .map(|(loading, factor)| loading * factor)
                    .collect(),
            ),
            Self::Dense(matrix) => {
                Self::Dense(Matrix::from_fn(matrix.size(), |a, b| matrix[(a, b)] * (factors[a] * factors[b])))
            }
        }
    }

    pub fn plus_diagonal(&self, variance: impl Fn(usize) -> f64) -> Self {
        match self {
            Self::LowRank(LowRank { floor, loadings, .. }) => {
                Self::low_rank((0..floor.len()).map(|a| floor[a] + variance(a)).collect(), loadings.clone())
            }
            Self::Dense(matrix) => Self::Dense(Matrix::diagonal(matrix.size(), variance).plus(1.0, matrix)),
        }
    }
}

/// The diagonal, and any entry of a diagonal covariance, are read without making the dense matrix.
impl Index<(usize, usize)> for Covariance {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (a, b): (usize, usize)) -> &f64 {
        match self {
            Self::LowRank(low_rank) if a == b => &low_rank.variances[a],
            Self::LowRank(low_rank) if low_rank.loadings.is_empty() => &0.0,
            _ => &self.dense()[(a, b)],
        }
    }
}

/// Equal entries, whatever the form.
impl PartialEq for Covariance {
    fn eq(&self, other: &Self) -> bool {
        let same_factors =
            self.as_low_rank().zip(other.as_low_rank()).is_some_and(|(x, y)| x.loadings == y.loadings);
        self.variances() == other.variances() && (same_factors || self.dense() == other.dense())
    }
}

impl From<Matrix> for Covariance {
    fn from(matrix: Matrix) -> Self {
        Self::Dense(matrix)
    }
}

impl From<Covariance> for Matrix {
    fn from(covariance: Covariance) -> Self {
        match covariance {
            Covariance::LowRank(low_rank) => low_rank.to_dense(),
            Covariance::Dense(matrix) => matrix,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_on_factors_agrees_with_the_dense_matrix() {
        let thin = Covariance::low_rank(vec![1.0, 0.0, 4.0], vec![1.0, 2.0, -3.0, 0.0, 0.5, 2.0]);
        let entries = [[2.0, 2.0, -3.0], [2.0, 4.25, -5.0], [-3.0, -5.0, 17.0]];
        let dense = Covariance::from(Matrix::from_fn(3, |a, b| entries[a][b]));
        assert_eq!(thin, dense);
        assert_eq!(thin.scaled(4.0), dense.scaled(4.0));
        assert_eq!(thin.stretched(&[2.0, 0.0, 0.5]), dense.stretched(&[2.0, 0.0, 0.5]));
        assert_eq!(thin.plus_diagonal(|a| a as f64), dense.plus_diagonal(|a| a as f64));
        assert_ne!(thin, Covariance::diagonal(thin.variances()));
        assert!(!Covariance::diagonal(vec![1.0, -1.0]).is_covariance() && Covariance::zero(2).is_zero());
    }
}
