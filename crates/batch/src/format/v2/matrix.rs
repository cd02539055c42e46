//! A symmetric matrix.

use serde::{Deserialize, Serialize};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::linalg::Matrix;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SavedMatrix {
    Diagonal(Vec<f64>),
    /// A list of rows.
    Dense(Vec<Vec<f64>>),
}

impl SavedMatrix {
    pub fn of(matrix: &Matrix) -> Self {
        let d = matrix.size();
        match (0..d).all(|a| (0..d).all(|b| a == b || matrix[(a, b)] == 0.0)) {
            true => Self::Diagonal((0..d).map(|a| matrix[(a, a)]).collect()),
            false => Self::Dense((0..d).map(|a| matrix.row(a).to_vec()).collect()),
        }
    }

    pub fn open(self, dimensions: usize) -> Result<Matrix> {
        match self {
            Self::Diagonal(entries) if entries.len() == dimensions => {
                Ok(Matrix::diagonal(dimensions, |a| entries[a]))
            }
            Self::Dense(rows)
                if rows.iter().map(Vec::len).chain([rows.len()]).all(|len| len == dimensions) =>
            {
                Ok(Matrix::from_fn(dimensions, |a, b| rows[a][b]))
            }
            _ => Err(Error::Model("a matrix has the wrong dimension".into())),
        }
    }
}
