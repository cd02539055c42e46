//! Finds the rule by which a table's rows were listed. Gaussian noise leaves a density that is smooth at its own scale,
//! so an edge or a step in it is proof of selection.

mod edge;
mod step;
mod student;

use super::overstated;
use crate::data::cells::{self, Cell};
use crate::data::counts::CountFamily;
use crate::data::summary::count_histogram::CountCells;
use crate::data::summary::{Observations, Sampling};
use crate::error::{Error, Result};
use crate::listing::{GREATEST_COUNT_CUT, Listing, Side};

/// Counts were cut if none lies just below the least, where at least this many are due.
const FEWEST_MISSING_ROWS: f64 = 12.0;
/// Up to this share of the rows may have been added by hand, or mistyped, and fail a cut.
const STRAY_SHARE: f64 = 0.02;
/// A row may fall this many noise sds short of a stated cut, since tables round their numbers.
const ROUNDING: f64 = 0.1;

/// The rule that 1-D observations prove, if any.
pub fn found(observations: &Observations) -> Option<Listing> {
    let rule = match &observations.sampling {
        Sampling::Counts(counts) => least_counts(counts),
        Sampling::Known => {
            edge::listing(&observations.cells).or_else(|| Some(step::listing(&observations.cells)?.0))
        }
        Sampling::Estimated(bands) => student::listing(&observations.cells, bands),
    };
    rule.filter(|_| !overstated::is_evident(observations))
}

/// Refuses a stated rule that more than a few stray rows fail.
pub fn check(observations: &Observations, listing: Listing) -> Result<Listing> {
    let failing = observations.cells.iter().filter(|cell| !passes(&observations.sampling, cell, &listing));
    let share = failing.map(|cell| cell.count).sum::<f64>() / cells::total(&observations.cells);
    if share <= STRAY_SHARE {
        return Ok(listing);
    }
    Err(Error::Data(format!(
        "the rows are said to have been selected by {listing}, but about {:.0}% of them do not pass that; \
         correct the rule, or let the fit find it",
        100.0 * share
    )))
}

/// The observations under a rule, without the stray rows that it could not have listed.
pub fn under(listing: Option<Listing>, mut observations: Observations) -> Observations {
    observations.listing = listing;
    let Some(rule) = listing.filter(|rule| rule.others == 0.0) else { return observations };
    let sampling = observations.sampling.clone();
    let listed =
        |cells: &[Cell]| Vec::from_iter(cells.iter().copied().filter(|cell| passes(&sampling, cell, &rule)));
    match listed(&observations.cells).is_empty() {
        true => Observations { listing: None, ..observations },
        false => observations.rewritten(listed, |_| {}),
    }
}

fn passes(sampling: &Sampling, cell: &Cell, listing: &Listing) -> bool {
    let sd = cell.noise.sqrt();
    match sampling {
        Sampling::Counts(counts) => counts.count_and_size(cell).0 > listing.cut(0.0) + 1e-3,
        Sampling::Known | Sampling::Estimated(_) => {
            listing.side.oriented(cell.value) >= listing.cut(sd) - ROUNDING * sd
        }
    }
}

/// With fₖ rows of the count k, any prior makes fₖ₋₁ at least k·fₖ²/((k + 1)·fₖ₊₁): Chao's bound.
fn least_counts(counts: &CountCells) -> Option<Listing> {
    let whole = |count: f64| if count < 1e-3 { 0.0 } else { count.round().max(1.0) };
    let rows = || counts.cells.iter().map(|cell| (cell.count, counts.count_and_size(cell)));
    let least = rows().map(|(_, (count, _))| whole(count)).reduce(f64::min)?;
    let [mut first, mut second] = [0.0; 2];
    for (rows, (count, size)) in rows() {
        // For a binomial the bound is less, and a row of successes alone has none.
        let factor =
            if counts.family == CountFamily::Binomial { (size - least) / (size - least + 1.0) } else { 1.0 };
        first += if whole(count) == least { rows * factor } else { 0.0 };
        second += if whole(count) == least + 1.0 { rows } else { 0.0 };
    }
    let missing = least * first * (first - 1.0) / ((least + 1.0) * (second + 1.0));
    (second > 0.0 && missing >= FEWEST_MISSING_ROWS && least <= f64::from(GREATEST_COUNT_CUT + 1))
        .then(|| Listing::counts_above(least as u32 - 1))
}

/// Rows that lie evenly over a stretch of some distance, in their own noise sds.
#[derive(Clone, Copy)]
struct Stretch {
    rows: f64,
    middle: f64,
    half_width: f64,
}

impl Stretch {
    /// A cell's distance above `origin`, on the given side.
    fn of(cell: &Cell, side: Side, origin: f64) -> Self {
        let sd = cell.noise.sqrt();
        Self {
            rows: cell.count,
            middle: (side.oriented(cell.value) - origin) / sd,
            half_width: (3.0 * cell.spread).sqrt() / sd,
        }
    }

    fn rows_below(&self, distance: f64) -> f64 {
        self.rows * ((distance - self.middle) / (2.0 * self.half_width).max(1e-9) + 0.5).clamp(0.0, 1.0)
    }
}

fn rows_below(stretches: &[Stretch], distance: f64) -> f64 {
    stretches.iter().map(|stretch| stretch.rows_below(distance)).sum()
}
