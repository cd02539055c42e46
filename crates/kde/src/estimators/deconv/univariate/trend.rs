//! Decides whether the prior depends on the standard error, and how.

use rayon::prelude::*;

use super::newton::{Optimum, optimise};
use super::search::{Family, best};
use super::shape::{Line, Pin, Shape, Slopes};
use crate::data::summary::cells::{self, Cell};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::progress::Progress;

/// Fewer rows cannot show a trend.
const FEWEST_ROWS: f64 = 30.0;
/// Nor can standard errors whose logarithms span less.
const NARROWEST_SPAN: f64 = 0.05;
const TOLERANCE: f64 = 0.01;

/// A trend with no slopes yet, whose range of ln se a few wild rows cannot set.
pub fn flat(cells: &[Cell]) -> Option<Trend> {
    let rows = cells::total(cells);
    if rows < FEWEST_ROWS || cells.iter().all(|cell| cell.noise == cells[0].noise) {
        return None;
    }
    let log_se = |share| cells::quantile(cells, share, |cell| cell.noise).ln() / 2.0;
    let tail = (2.5 / rows).max(0.02);
    let [least, low, centre, high, most] = [0.0, tail, 0.5, 1.0 - tail, 1.0].map(log_se);
    let margin = (high - low) / 2.0;
    let log_se_range = [least.max(low - margin), most.min(high + margin)];
    let trend = Trend { pivot: 0.0, shift: 0.0, stretch: 0.0, log_se_centre: centre, log_se_range };
    (high - low >= NARROWEST_SPAN).then_some(trend)
}

/// The largest |u|. The fit divides by it.
pub fn reach(trend: &Trend) -> f64 {
    (trend.log_se_range[1] - trend.log_se_centre).max(trend.log_se_centre - trend.log_se_range[0])
}

/// The trend that beats `plain`, the best fit without one, if there is such a trend.
pub fn find(
    flat: Trend,
    coarse: &Line,
    fine: &Line,
    plain: &Optimum,
    progress: &Progress,
) -> Result<Option<Trend>> {
    let (frame, zero) = (&coarse.frame, coarse.frame.position(0.0));
    let moving = {
        let mean = plain.shape.bumps.iter().map(|bump| bump.rows() * bump.centre).sum::<f64>() / coarse.rows;
        Slopes { pivot: mean, values: [0.0; 2], moves: [true; 2] }
    };
    let mut variants = vec![(Family::Free, moving)];
    if Family::all(coarse).contains(&Family::Spike) {
        // Effects that are 0 stay 0 at any standard error, and only the others spread out.
        variants.push((Family::Spike, Slopes { pivot: zero, values: [0.0; 2], moves: [false, true] }));
    }
    let try_variant = |&(family, slopes): &(Family, Slopes)| {
        let mut released = Shape { slopes, ..plain.shape.clone() };
        if family == Family::Free {
            for bump in released.bumps.iter_mut().filter(|bump| bump.pin != Pin::Free) {
                (bump.pin, bump.width) = (Pin::Free, bump.width.abs().max(0.1));
            }
        }
        let first = optimise(coarse, released, TOLERANCE, progress)?;
        if first.likelihood.value - plain.likelihood.value < 2.0 {
            return Ok(Vec::new());
        }
        // The plain fit may have spent kernels on mimicking the trend, so begin again too.
        let mut fits =
            family.grow(coarse, Shape { slopes: first.shape.slopes, ..family.simplest(coarse) }, progress)?;
        fits.push(first);
        Ok(fits)
    };
    let fits = variants.par_iter().map(try_variant).collect::<Result<Vec<_>>>()?;
    let Some(winner) = best(fits.into_iter().flatten().collect()).filter(|winner| winner.score < plain.score)
    else {
        return Ok(None);
    };
    let slopes = optimise(fine, winner.shape, TOLERANCE, progress)?.shape.slopes;
    Ok(Some(Trend {
        pivot: if slopes.moves[0] { frame.origin + slopes.pivot * frame.unit } else { 0.0 },
        shift: slopes.values[0] * frame.unit / reach(&flat),
        stretch: slopes.values[1] / reach(&flat),
        ..flat
    }))
}

/// The cell as an observation of Z, the part of X that does not depend on the standard error.
pub fn remove(trend: &Trend, cell: &Cell) -> Cell {
    let (centre, stretch) = trend.at(cell.noise.sqrt());
    let [spread, noise] = [cell.spread, cell.noise].map(|variance| variance / (stretch * stretch));
    Cell { count: cell.count, value: trend.pivot + (cell.value - centre) / stretch, spread, noise }
}
