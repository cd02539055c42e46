//! Efron's empirical null: if most true values are 0, the central z-values show the noise's real bias and scale.

use serde::{Deserialize, Serialize};

use super::core::{self, Core};
use crate::data::cells;
use crate::data::summary::Observations;
use crate::error::{Error, Result};

/// With fewer independent rows, the scale is uncertain by more than a fifth.
const FEWEST_ROWS: f64 = 30.0;
/// The window, in sds of the null. A narrower one is noisier, and a wider one takes in more of the effects.
const WIDTH: f64 = 1.25;
const ROUNDS: usize = 12;
/// No stated noise is wrong by more than this factor.
const LARGEST_SCALE: f64 = 1e6;

/// The law of value/se among the rows whose true value is 0. Each row is read as value − `bias`·se, with the
/// standard error `scale`·se.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EmpiricalNull {
    /// Its mean, which is 0 if the noise is as stated.
    pub bias: f64,
    /// Its sd, which is 1 if the noise is as stated.
    pub scale: f64,
}

impl EmpiricalNull {
    /// `observations` are of one Gaussian column.
    pub(super) fn of(observations: &Observations) -> Result<Self> {
        if observations.weight < FEWEST_ROWS {
            return Err(Error::Data(format!(
                "an empirical null needs at least {FEWEST_ROWS} independent rows, and these are worth {:.0}",
                observations.weight
            )));
        }
        let scores = core::scores(observations, &observations.cells, 0.0);
        let [low, high] = cells::quantiles(&scores, [0.16, 0.84], |cell| cell.value);
        let (mut bias, mut scale) = (cells::quantile(&scores, 0.5, |cell| cell.value), (high - low) / 2.0);
        let scores = core::without_pile(scores, bias);
        for _ in 0..ROUNDS {
            let core = Core::of(&scores, bias, WIDTH * scale);
            (bias, scale) = (core.mean, core.sd);
        }
        // A scale that is too small makes false discoveries, so it is raised by its standard error.
        let error = core::relative_error(WIDTH, observations.weight) / core::windowed_variance(WIDTH) / 2.0;
        let null = Self { bias, scale: scale * (1.0 + error) };
        null.is_sound().then_some(null).ok_or_else(|| {
            Error::Data(
                "an empirical null needs a central peak of rows with no effect, and these have none".into(),
            )
        })
    }

    pub(super) fn is_sound(&self) -> bool {
        self.bias.abs() < LARGEST_SCALE && (LARGEST_SCALE.recip()..LARGEST_SCALE).contains(&self.scale)
    }
}
