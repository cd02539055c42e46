//! Values that no prior could give, since Gaussian noise leaves a density that is smooth at its own scale.

use super::Warning;
use crate::data::cells::{self, Cell};
use crate::data::summary::Observations;
use crate::data::ties::{rounding_step, ties};
use crate::numeric::simd::nearest_integer;

/// The cells that are looked at, of all columns together, and the rows however many columns there are.
const MOST_CELLS: usize = 1 << 15;
const FEWEST_ROWS: usize = 128;
/// The least |z| lies here if rows were selected by a p-value from 0.2 to 10⁻¹².
const THRESHOLDS: std::ops::Range<f64> = 1.25..7.2;
/// Within half a noise sd of the least |z| lie at least this many selected rows, and this share of all.
/// The tail of a normal law holds about 3.
const PILE: (f64, f64) = (12.0, 0.1);
/// Bins in a noise sd, and on each side of a value, for the count of its neighbours.
const BINS: (f64, usize) = (4.0, 8);

/// The first of each kind, in any column.
pub fn about(observations: &Observations) -> Vec<Warning> {
    let d = observations.points.dimensions();
    let mut warnings = [None, None];
    for a in 0..d {
        let column = (d > 1).then_some(a);
        let mut cells = observations.column(a, (MOST_CELLS / d).max(FEWEST_ROWS));
        cells.sort_unstable_by(|x, y| x.value.total_cmp(&y.value));
        let rounded =
            || rounding_step(&cells).map(|step| Warning::Rounded { step, column, is_allowed_for: false });
        let repeated =
            || repeated_value(&cells).map(|(value, share)| Warning::Repeated { value, share, column });
        warnings[0] = warnings[0]
            .take()
            .or_else(|| selection_threshold(&cells).map(|least_z| Warning::Selected { least_z, column }));
        warnings[1] = warnings[1].take().or_else(rounded).or_else(repeated);
    }
    warnings.into_iter().flatten().collect()
}

/// The least |z|, if rows pile up against it.
fn selection_threshold(cells: &[Cell]) -> Option<f64> {
    let z = |cell: &Cell| cell.value.abs() / cell.noise.sqrt();
    let least = cells.iter().map(z).reduce(f64::min)?;
    let pile: f64 = cells.iter().filter(|cell| z(cell) < least + 0.5).map(|cell| cell.count).sum();
    (THRESHOLDS.contains(&least) && pile >= PILE.0.max(PILE.1 * cells::total(cells))).then_some(least)
}

/// A value that far more rows have than its neighbours, and their share of all rows.
fn repeated_value(cells: &[Cell]) -> Option<(f64, f64)> {
    let heaviest = cells.iter().max_by(|x, y| x.count.total_cmp(&y.count))?.value;
    let commonest =
        ties(cells).max_by(|x, y| cells::total(x).total_cmp(&cells::total(y))).map(|run| run[0].value);
    let excess = |&value: &f64| {
        let mut bins = [0.0; 2 * BINS.1 + 1];
        // Cells that were pooled are too wide to tell.
        for cell in cells.iter().filter(|cell| cell.spread < cell.noise / 100.0) {
            let steps = nearest_integer((cell.value - value) / cell.noise.sqrt() * BINS.0);
            if let Some(bin) = bins.get_mut(steps.wrapping_add(BINS.1 as i64) as usize) {
                *bin += cell.count;
            }
        }
        let own = std::mem::take(&mut bins[BINS.1]);
        let next = bins.into_iter().fold(0.0, f64::max);
        let share = (own - next) / cells::total(cells);
        // A finer grid of rounding can put two of its values in one bin, and one in the others.
        (own > 2.0 * next + 5.0 * next.sqrt() + 9.0 && share > 0.005).then_some((value, share))
    };
    [0.0].iter().chain(&commonest).chain([&heaviest]).find_map(excess)
}
