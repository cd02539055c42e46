//! A kernel density estimate: many weighted kernels of one covariance.

pub mod evaluate;
mod whitened;

use std::sync::OnceLock;

use whitened::Whitened;

use crate::data::summary::Observations;
use crate::density::e_step::kernel_sum::panel::WIDEST_PANEL;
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
    whitened: OnceLock<Whitened>,
}

impl Kde {
    /// Without outliers. The weights may have any sum.
    pub fn new(noise: &Matrix, covariance: Matrix, centres: Vec<f64>, mut weights: Vec<f64>) -> Self {
        let (noise, total) = (noise.clone(), weights.iter().sum::<f64>());
        weights.iter_mut().for_each(|weight| *weight /= total);
        Self::of_parts(noise, covariance, centres, weights)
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
        let rows = observations.representatives(usize::MAX);
        let centres = (0..rows.len()).flat_map(|row| rows.values.row(row)).collect();
        Self::new(noise, covariance, centres, rows.weights.column(0))
    }

    fn whitened(&self) -> &Whitened {
        self.whitened.get_or_init(|| {
            Whitened::new(&self.noise, &self.covariance, &self.centres, &self.weights, self.outlier_share)
        })
    }

    /// The rows to evaluate at a time: whole panels, and few enough that a job soon sees that it is cancelled.
    pub fn block_rows(&self) -> usize {
        const MOST_OPERATIONS: usize = 1 << 34;
        WIDEST_PANEL
            * (MOST_OPERATIONS / (WIDEST_PANEL * self.centres.len() * self.noise.size())).clamp(1, 16)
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
