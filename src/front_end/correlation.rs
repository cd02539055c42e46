//! One correlation matrix for the noise of all rows: learned, denied or stated.

use ndarray::Array2;
use tweedie_kde::data::MAX_DENSE_DIMENSIONS;

use crate::{Model, Noise};

/// Where a model keeps a stated matrix, as a JSON list of its entries by rows. The engine keeps only a learned one.
const KEY: &str = "tweedie.noise_correlation";

/// What the user said of the correlation of a noise that is given as sds.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Correlation {
    /// Nothing: a fit may learn it, and a model gives the one that it learned.
    #[default]
    Auto,
    /// That there is none.
    None,
    /// Its matrix.
    Stated(Array2<f64>),
}

impl Correlation {
    /// Past this many columns the noise is always independent.
    pub const MOST_COLUMNS: usize = MAX_DENSE_DIMENSIONS;

    /// The fitted model, with a record of a stated matrix for later rows.
    pub fn saved_in(&self, model: Model) -> Model {
        let Self::Stated(matrix) = self else { return model };
        model.with_metadata(KEY, &serde_json::Value::from_iter(matrix.iter().copied()).to_string())
    }

    /// If nothing was said, what was stated when the model was fitted.
    pub fn or_that_of(self, model: Option<&Model>) -> Self {
        let (Self::Auto, Some(model)) = (&self, model) else { return self };
        let Some(record) = model.metadata().get(KEY) else { return self };
        // A damaged record gives an empty matrix, which the engine refuses.
        let entries = serde_json::from_str(record).unwrap_or_default();
        Self::Stated(Array2::from_shape_vec([model.dimensions(); 2], entries).unwrap_or_default())
    }

    /// `noise` states the sds of this many columns.
    pub fn given_to<'a>(&self, noise: Noise<'a>, columns: usize) -> Noise<'a> {
        match self {
            Self::None if columns <= Self::MOST_COLUMNS => {
                noise.with_correlation(Array2::eye(columns).view())
            }
            Self::Stated(matrix) => noise.with_correlation(matrix.view()),
            _ => noise,
        }
    }
}
