//! `--noise-corr`: one correlation matrix for the noise of all rows.

use std::path::Path;

use anyhow::{Context, Result};
use tweedie::Noise;
use tweedie::front_end::Correlation;
use tweedie::ndarray::Array2;

use super::noise_file;

/// The flag's word, unless it is `auto` or `none`.
pub fn file(word: &Path) -> Option<&Path> {
    Some(word).filter(|word| !["auto", "none"].map(Path::new).contains(word))
}

pub fn read(word: &Path, values: &[String]) -> Result<Correlation> {
    let Some(path) = file(word) else {
        return Ok(if word == Path::new("none") { Correlation::None } else { Correlation::Auto });
    };
    let rows = noise_file::read(path, values, |matrix| Noise::sigma(1.0).with_correlation(matrix))
        .with_context(|| format!("--noise-corr {}", path.display()))?;
    Ok(Correlation::Stated(Array2::from_shape_vec([rows.len(); 2], rows.concat())?))
}

/// To follow the words for the sds.
pub fn in_words(correlation: &Correlation) -> &'static str {
    match correlation {
        Correlation::Auto => "",
        Correlation::None => ", independent between columns",
        Correlation::Stated(_) => ", with one correlation matrix",
    }
}
