//! Values that were rounded more coarsely than their noise.
//!
//! A fit would take the steps for real. So rounding counts as more noise, of variance step²/12 (Sheppard's correction), and
//! the prior is fitted to values that have been blurred until the steps no longer show.

use super::correction::Correction;
use super::dither;
use crate::data::summary::{Observations, Sampling};
use crate::data::ties;

/// The blur's variance, in squared steps. It leaves ripples of 0.3% in the density.
const BLUR: f64 = 1.0 / 3.0;
/// The fit takes this much of it for noise. The rest widens the prior, whose shape within a step cannot be known.
const COUNTED_BLUR: f64 = 1.0 / 4.0;

/// For one column whose noise is known.
pub fn step(observations: &Observations) -> Option<f64> {
    if !matches!(observations.sampling, Sampling::Known) {
        return None;
    }
    let mut cells = observations.cells.clone();
    cells.sort_unstable_by(|x, y| x.value.total_cmp(&y.value));
    ties::rounding_step(&cells).filter(|&step| ties::fill_grid(&cells, step))
}

pub fn correction(step: f64) -> Correction {
    Correction::adding(step * step / 12.0)
}

pub fn blurred(observations: &Observations, step: f64) -> Observations {
    Correction::adding(COUNTED_BLUR * step * step)
        .apply(dither::apply(observations, |_, _| BLUR * step * step))
}
