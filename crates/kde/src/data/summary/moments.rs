//! The exact mean and covariance of any number of rows.

use serde::{Deserialize, Serialize};

use crate::data::points::Points;
use crate::numeric::linalg::Matrix;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    pub weight: f64,
    pub mean: Vec<f64>,
    scatter: Matrix,
    step: Vec<f64>,
}

impl Moments {
    /// Of complete points.
    pub fn of(points: &Points) -> Self {
        let mut moments = Self::new(points.dimensions());
        (0..points.len()).for_each(|row| moments.add(&points.values.row(row), points.weight(row)));
        moments
    }

    pub fn new(dimensions: usize) -> Self {
        let zeros = vec![0.0; dimensions];
        Self { weight: 0.0, mean: zeros.clone(), scatter: Matrix::zeros(dimensions), step: zeros }
    }

    pub fn add(&mut self, values: &[f64], weight: f64) {
        let share = weight / (self.weight + weight);
        for ((step, mean), value) in self.step.iter_mut().zip(&mut self.mean).zip(values) {
            *step = value - *mean;
            *mean += share * *step;
        }
        self.scatter.add_outer(share * self.weight, &self.step);
        self.weight += weight;
    }

    pub fn merge(&mut self, other: &Self) {
        if other.weight > 0.0 {
            self.add(&other.mean, other.weight);
            self.scatter = self.scatter.clone().plus(1.0, &other.scatter);
        }
    }

    pub fn covariance(&self) -> Matrix {
        self.scatter.clone().scaled(1.0 / self.weight)
    }
}
