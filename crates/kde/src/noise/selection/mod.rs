//! Finds the rule by which a table's rows were listed. Gaussian noise leaves a density that is smooth at its own scale,
//! so an edge or a step in it is proof of selection.

mod edge;
mod step;

use crate::data::cells::{self, Cell};
use crate::data::counts::CountFamily;
use crate::data::listing::{Listing, Selection, Side};
use crate::data::summary::count_histogram::CountCells;
use crate::data::summary::{Observations, Sampling};
use crate::error::{Error, Result};

/// Counts have lost their zeros if there are none where at least this many are due, by Chao's bound.
const FEWEST_MISSING_ZEROS: f64 = 12.0;
/// A row may fall this many noise sds short of a stated cut, since tables round their numbers.
const ROUNDING: f64 = 0.1;

/// Of 1-D observations.
pub fn listing(observations: &Observations, selection: Selection) -> Result<Option<Listing>> {
    Ok(match (selection, &observations.sampling) {
        (Selection::None, _) => None,
        (Selection::Stated(listing), _) => Some(check(observations, listing)?),
        (Selection::Auto, Sampling::Counts(counts)) => lacks_zeros(counts).then_some(Listing::NO_ZEROS),
        (Selection::Auto, _) => edge::listing(&observations.cells).or_else(|| step::listing(observations)),
    })
}

fn check(observations: &Observations, listing: Listing) -> Result<Listing> {
    let fails = |cell: &&Cell| match &observations.sampling {
        Sampling::Counts(counts) => counts.count_and_size(cell).0 < 1e-3,
        _ => {
            listing.side.oriented(cell.value) < listing.cut(cell.noise.sqrt()) - ROUNDING * cell.noise.sqrt()
        }
    };
    let failing: f64 = observations.cells.iter().filter(fails).map(|cell| cell.count).sum();
    if failing == 0.0 {
        return Ok(listing);
    }
    Err(Error::Data(format!(
        "the rows are said to have been selected by {listing}, but about {:.2}% of them do not pass that; \
         correct the rule, or let the fit find it",
        (100.0 * failing / cells::total(&observations.cells)).max(0.01)
    )))
}

/// Under any prior, at least f₁²/(2 f₂) rows are expected to be 0, where fₖ rows have the count k.
fn lacks_zeros(counts: &CountCells) -> bool {
    let mut frequencies = [0.0; 3];
    for cell in &counts.cells {
        let (count, size) = counts.count_and_size(cell);
        let whole = if count < 1e-3 { 0.0 } else { count.round().max(1.0) };
        // For a binomial the bound is less, and a single trial has none.
        let factor =
            if counts.family == CountFamily::Binomial && whole == 1.0 { 1.0 - 1.0 / size } else { 1.0 };
        if let Some(frequency) = frequencies.get_mut(whole as usize) {
            *frequency += cell.count * factor;
        }
    }
    let [zeros, ones, twos] = frequencies;
    zeros == 0.0 && ones * (ones - 1.0) / (2.0 * (twos + 1.0)) >= FEWEST_MISSING_ZEROS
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
