//! `kde`: a kernel at each observation, all of one bandwidth.

pub mod evaluate;
mod sum;
mod tree;

use std::sync::OnceLock;

use statrs::consts::LN_SQRT_2PI;
use tree::Tree;

use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::mixture::Mixture;
use crate::error::{Result, require};
use crate::numeric::linalg::Matrix;

/// p(y) = (1 − outlier_share)·Σ weight·N(y; centre, covariance) + outlier_share·(outliers + noise).
#[derive(Debug)]
pub struct Kde {
    /// The one noise covariance that it serves.
    pub noise: Matrix,
    pub covariance: Matrix,
    /// One after another.
    pub centres: Vec<f64>,
    /// They sum to 1.
    pub weights: Vec<f64>,
    pub outlier_share: f64,
    pub outliers: Option<Mixture>,
    pub(crate) whitened: OnceLock<Whitened>,
}

/// The kernels in coordinates that make them unit normals.
#[derive(Debug)]
pub(crate) struct Whitened {
    whitener: Matrix,
    /// ln of a kernel's height at its centre.
    log_height: f64,
    tree: Tree,
}

impl Kde {
    pub fn new(noise: &Matrix, covariance: Matrix, centres: &Points) -> Self {
        let total = centres.total_weight();
        let weights = (0..centres.len()).map(|row| centres.weight(row) / total).collect();
        let centres = (0..centres.len()).flat_map(|row| centres.values.row(row)).collect();
        Self::of_parts(noise.clone(), covariance, centres, weights)
    }

    pub fn of_parts(noise: Matrix, covariance: Matrix, centres: Vec<f64>, weights: Vec<f64>) -> Self {
        Self {
            noise,
            covariance,
            centres,
            weights,
            outlier_share: 0.0,
            outliers: None,
            whitened: OnceLock::new(),
        }
    }

    /// The textbook estimator, (1/n) Σᵢ N(y; yᵢ, h²I).
    pub fn with_bandwidth(observations: &Observations, noise: &Matrix, bandwidth: f64) -> Self {
        let covariance = Matrix::diagonal(noise.size(), |_| bandwidth * bandwidth);
        Self::new(noise, covariance, &observations.representatives(usize::MAX))
    }

    fn whitened(&self) -> &Whitened {
        self.whitened.get_or_init(|| {
            let (d, factor) = (
                self.noise.size(),
                self.covariance.ridged_cholesky().expect("the kernel was checked when it was made"),
            );
            let whitener = factor.whitener();
            let centres: Vec<f64> =
                self.centres.chunks(d).flat_map(|centre| whitener.apply(centre)).collect();
            let log_height = (-self.outlier_share).ln_1p() - factor.log_volume() - d as f64 * LN_SQRT_2PI;
            Whitened { tree: Tree::new(d, &centres, &self.weights), whitener, log_height }
        })
    }

    /// Checks all that evaluating a KDE relies on.
    pub fn validate(&self, dimensions: usize) -> Result<()> {
        for matrix in [&self.noise, &self.covariance] {
            let in_range = (0..matrix.size()).all(|a| (1e-125..=1e125).contains(&matrix[(a, a)]));
            require(
                matrix.size() == dimensions && in_range && matrix.is_covariance(),
                "a KDE's covariance is unusable",
            )?;
        }
        require(
            self.centres.len() == self.weights.len() * dimensions,
            "a KDE's centres do not match its weights",
        )?;
        require(self.centres.iter().all(|centre| centre.abs() <= 1e61), "a KDE's centre is out of range")?;
        let sum_to_one = (self.weights.iter().sum::<f64>() - 1.0).abs() < 1e-6;
        require(
            sum_to_one && self.weights.iter().all(|&weight| weight > 1e-30),
            "a KDE's weights do not sum to 1",
        )?;
        let share_fits =
            (0.0..1.0).contains(&self.outlier_share) && (self.outlier_share > 0.0) == self.outliers.is_some();
        require(share_fits, "a KDE's share of outliers is out of range")?;
        self.outliers.as_ref().map_or(Ok(()), |outliers| outliers.validate(dimensions))
    }
}
