//! The noise past which a cell says nothing: that which dwarfs the spread of the data.

use crate::data::cells::{self, Cell};

/// A cell with this many times the data's spread as its noise sd moves its posterior by 10⁻⁴ of its value.
const DWARFING: f64 = 100.0;
/// A value this many of its noise sds from the others is not theirs by chance.
pub const TELLING_DISTANCE: f64 = 6.0;

/// A noise sd. `cells`, of one coordinate, are not none.
///
/// The spread is that of the true values, as far as the noise leaves it certain, and at least a low
/// quantile of the noise. So it holds where most rows are nearly exact, and where most say nothing.
pub fn informative_noise(cells: &[Cell]) -> f64 {
    let [low_noise, median_noise] = cells::quantiles(cells, [0.1, 0.5], |cell| cell.noise);
    let precise: Vec<Cell> = cells.iter().copied().filter(|cell| cell.noise <= median_noise).collect();
    let median = cells::quantile(&precise, 0.5, |cell| cell.value);
    let certain =
        |cell: &Cell| ((cell.value - median).abs() - TELLING_DISTANCE / 2.0 * cell.noise.sqrt()).max(0.0);
    let spread = cells::quantile(cells, 0.99, certain).hypot(low_noise.sqrt());
    let is_telling = |cell: &&Cell| (cell.value - median).powi(2) > TELLING_DISTANCE.powi(2) * cell.noise;
    cells.iter().filter(is_telling).map(|cell| 2.0 * cell.noise.sqrt()).fold(DWARFING * spread, f64::max)
}
