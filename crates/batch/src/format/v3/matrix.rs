//! A covariance, in the form that the fit gave it.

use serde::{Deserialize, Serialize};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::Matrix;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SavedMatrix {
    Diagonal(Vec<f64>),
    /// diag(floor) + Σ f fᵀ over the factors f.
    LowRank {
        floor: Vec<f64>,
        factors: Vec<Vec<f64>>,
    },
    /// A list of rows.
    Dense(Vec<Vec<f64>>),
}

impl SavedMatrix {
    pub fn of(covariance: &Covariance) -> Self {
        match covariance {
            _ if covariance.is_diagonal() => Self::Diagonal(covariance.variances()),
            Covariance::LowRank(low_rank) => Self::LowRank {
                floor: low_rank.floor().to_vec(),
                factors: low_rank.factors().map(<[f64]>::to_vec).collect(),
            },
            Covariance::Dense(matrix) => {
                Self::Dense((0..matrix.size()).map(|a| matrix.row(a).to_vec()).collect())
            }
        }
    }

    pub fn open(self, dimensions: usize) -> Result<Covariance> {
        let sized = |lists: &[Vec<f64>]| lists.iter().all(|list| list.len() == dimensions);
        match self {
            Self::Diagonal(entries) if entries.len() == dimensions => Ok(Covariance::diagonal(entries)),
            Self::LowRank { floor, factors } if floor.len() == dimensions && sized(&factors) => {
                Ok(Covariance::low_rank(floor, factors.concat()))
            }
            Self::Dense(rows) if rows.len() == dimensions && sized(&rows) => {
                Ok(Matrix::from_fn(dimensions, |a, b| rows[a][b]).into())
            }
            _ => Err(Error::Model("a matrix has the wrong dimension".into())),
        }
    }
}
