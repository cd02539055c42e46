//! Standard errors that were computed from the values, such as a fixed share of them.
//!
//! Whatever the true values are, rows of nearly one standard error spread at least as much as their noise, and so do
//! the z-values of all rows. If they do not, a prior that follows the standard error would only copy each value.

use foldhash::HashMap;

use crate::data::cells::Cell;
use crate::data::summary::{Observations, Sampling, histogram};

/// The variance must be under this share of the noise's, with this much log-likelihood to show it.
const PROOF: (f64, f64) = (0.5, 8.0);

pub fn is_shown(observations: &Observations) -> bool {
    if observations.form.shared().is_some() || matches!(observations.sampling, Sampling::Counts(_)) {
        return false;
    }
    let (mut bands, mut scores) = (HashMap::<u64, Cell>::default(), None::<Cell>);
    for cell in &observations.cells {
        bands.entry(histogram::band(cell)).and_modify(|band| band.absorb(cell)).or_insert(*cell);
        let score = Cell {
            value: cell.value / cell.noise.sqrt(),
            spread: cell.spread / cell.noise,
            noise: 1.0,
            ..*cell
        };
        scores.get_or_insert(Cell { count: 0.0, ..score }).absorb(&score);
    }
    let mut bands = Vec::from_iter(bands);
    bands.sort_by_key(|band| band.0);
    is_too_narrow(bands.iter().map(|band| &band.1)) || is_too_narrow(scores.iter())
}

/// A likelihood-ratio test of the variance within these sets of rows.
fn is_too_narrow<'a>(sets: impl Iterator<Item = &'a Cell>) -> bool {
    let (squares, freedom) = sets.fold((0.0, 0.0), |(squares, freedom), set| {
        (squares + set.count * set.spread / set.noise, freedom + (set.count - 1.0).max(0.0))
    });
    let ratio = (squares / freedom).max(1e-3);
    ratio < PROOF.0 && freedom / 2.0 * (ratio - 1.0 - ratio.ln()) > PROOF.1
}
