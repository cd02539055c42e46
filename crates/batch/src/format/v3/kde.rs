//! A kernel density estimate of the observations, at one noise.

use serde::{Deserialize, Serialize};
use tweedie_kde::density::kde::Kde;
use tweedie_kde::error::Result;

use crate::format::v3::matrix::SavedMatrix;
use crate::format::v3::mixture::SavedMixture;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedKde {
    noise: SavedMatrix,
    covariance: SavedMatrix,
    centres: Vec<f64>,
    weights: Vec<f64>,
    outlier_share: f64,
    outliers: Option<SavedMixture>,
}

impl SavedKde {
    pub fn of(kde: &Kde) -> Self {
        Self {
            noise: SavedMatrix::of(&kde.noise.clone().into()),
            covariance: SavedMatrix::of(&kde.covariance.clone().into()),
            centres: kde.centres.clone(),
            weights: kde.weights.clone(),
            outlier_share: kde.outlier_share,
            outliers: kde.outliers.as_ref().map(SavedMixture::of),
        }
    }

    pub fn open(self, dimensions: usize) -> Result<Kde> {
        let (noise, covariance) =
            (self.noise.open(dimensions)?.into(), self.covariance.open(dimensions)?.into());
        let mut kde = Kde::of_parts(noise, covariance, self.centres, self.weights);
        kde.outlier_share = self.outlier_share;
        kde.outliers = self.outliers.map(|outliers| outliers.open(dimensions)).transpose()?;
        Ok(kde)
    }
}
