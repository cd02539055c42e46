//! Cuts rows that lie at many separate levels, since Newton's method costs the cube of the kernels.

use crate::data::cells::{self, Cell};
use crate::fit::tuning::{FEWEST_LEVELS, LEVEL_ROWS, VALLEY_SHARE, VALLEY_WIDTH};

/// The cells between the valleys, or `None` if there are too few valleys to matter.
///
/// A valley holds few rows beside the many that lie close by on each side.
pub fn pieces(cells: &[Cell]) -> Option<Vec<Vec<Cell>>> {
    if cells::total(cells) < LEVEL_ROWS * FEWEST_LEVELS as f64 {
        return None;
    }
    let width = VALLEY_WIDTH * cells::quantile(cells, 0.9, |cell| cell.noise).sqrt();
    let mut sorted = cells.to_vec();
    sorted.sort_unstable_by(|x, y| x.value.total_cmp(&y.value));
    let mut before = vec![0.0];
    sorted.iter().for_each(|cell| before.push(before[before.len() - 1] + cell.count));
    let rows_below = |value: f64| before[sorted.partition_point(|cell| cell.value < value)];
    let rows = |low: f64, high: f64| rows_below(high) - rows_below(low);
    // The rows in the valley at a boundary between cells, if it is one.
    let depth = |end: usize| {
        let [low, high] = [sorted[end - 1].value, sorted[end].value];
        let middle = low.midpoint(high);
        let (within, beside) = (
            rows(middle - width / 2.0, middle + width / 2.0),
            rows(low - 3.0 * width, middle).min(rows(middle, high + 3.0 * width)),
        );
        (beside >= LEVEL_ROWS && within <= VALLEY_SHARE * beside).then_some((end, within))
    };
    let found: Vec<(usize, f64)> = (1..sorted.len()).filter_map(depth).collect();
    let mut cuts = vec![0];
    for valley in found.chunk_by(|x, y| {
        sorted[y.0 - 1].value - sorted[x.0].value < width / 2.0 || before[y.0] - before[x.0] < LEVEL_ROWS
    }) {
        cuts.extend(valley.iter().min_by(|x, y| x.1.total_cmp(&y.1)).map(|deepest| deepest.0));
    }
    cuts.push(sorted.len());
    (cuts.len() > FEWEST_LEVELS)
        .then(|| cuts.windows(2).map(|ends| sorted[ends[0]..ends[1]].to_vec()).collect())
}
