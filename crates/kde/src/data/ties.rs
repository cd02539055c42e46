//! Rows with exactly one value, which Gaussian noise never gives.

use crate::data::cells::{self, Cell};

/// Values closer than this, in noise sds, are taken as equal; a summary keeps them to about 10⁻⁴.
pub const TIE: f64 = 1e-3;
/// Rounding to this many noise sds adds a fifth to the noise variance.
const COARSE_STEP: f64 = 1.5;

/// Runs of sorted cells whose values are equal.
pub fn ties(cells: &[Cell]) -> impl Iterator<Item = &[Cell]> {
    let is_sharp = |cell: &Cell| cell.spread <= TIE * TIE * cell.noise;
    cells
        .chunk_by(move |x, y| {
            is_sharp(x) && is_sharp(y) && (y.value - x.value).powi(2) <= TIE * TIE * x.noise.max(y.noise)
        })
        .filter(move |run| is_sharp(&run[0]) && cells::total(run) > 1.5)
}

/// The usual distance between neighbouring values of sorted cells, if most rows share theirs and it is coarse.
pub fn rounding_step(cells: &[Cell]) -> Option<f64> {
    let (values, rows): (Vec<f64>, Vec<f64>) =
        ties(cells).map(|run| (run[0].value, cells::total(run))).unzip();
    if values.len() < 2 || rows.iter().sum::<f64>() < (0.8 * cells::total(cells)).max(20.0) {
        return None;
    }
    let step = values.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::MAX, f64::min);
    (step * step >= COARSE_STEP * COARSE_STEP * cells::quantile(cells, 0.5, |cell| cell.noise))
        .then_some(step)
}

/// Whether the tied values of sorted cells lie on a grid of this step, and fill three neighbouring places of it.
pub fn fill_grid(cells: &[Cell], step: f64) -> bool {
    let values: Vec<f64> = ties(cells).map(|run| run[0].value).collect();
    let gaps: Vec<f64> = values.windows(2).map(|pair| (pair[1] - pair[0]) / step).collect();
    gaps.iter().all(|gap| (gap - gap.round()).abs() < 10.0 * TIE * gap)
        && gaps.windows(2).any(|pair| (pair[0] + pair[1]).round() == 2.0)
}
