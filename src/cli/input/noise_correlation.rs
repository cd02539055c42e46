//! `--noise-corr`: one correlation matrix for the noise of all rows.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tweedie::Noise;
use tweedie::ndarray::Array2;

use super::noise_file;

/// Past this many columns the noise is always independent.
pub const MOST_COLUMNS: usize = 128;

/// Saved in models, so its JSON must stay readable.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseCorrelation {
    /// A fit may learn one, and a model gives the one that it learned.
    #[default]
    Auto,
    None,
    Stated(Vec<Vec<f64>>),
}

impl NoiseCorrelation {
    /// The flag's word, unless it is `auto` or `none`.
    pub fn file(word: &Path) -> Option<&Path> {
        Some(word).filter(|word| !["auto", "none"].map(Path::new).contains(word))
    }

    pub fn read(word: &Path, values: &[String]) -> Result<Self> {
        let Some(path) = Self::file(word) else {
            return Ok(if word == Path::new("none") { Self::None } else { Self::Auto });
        };
        let matrix = noise_file::read(path, values, |matrix| Noise::sigma(1.0).with_correlation(matrix));
        matrix.map(Self::Stated).with_context(|| format!("--noise-corr {}", path.display()))
    }

    /// `noise` states the sds of this many columns.
    pub fn given_to<'a>(&self, noise: Noise<'a>, columns: usize) -> Noise<'a> {
        match self {
            Self::None if columns <= MOST_COLUMNS => noise.with_correlation(Array2::eye(columns).view()),
            Self::Stated(rows) => {
                let entry = |(a, b): (usize, usize)| rows[a].get(b).copied().unwrap_or(f64::NAN);
                noise.with_correlation(Array2::from_shape_fn((rows.len(), rows.len()), entry).view())
            }
            _ => noise,
        }
    }

    /// To follow the words for the sds.
    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Auto => "",
            Self::None => ", independent between columns",
            Self::Stated(_) => ", with one correlation matrix",
        }
    }
}
