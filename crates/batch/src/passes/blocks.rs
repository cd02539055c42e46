//! Divides rows among threads, in a tree whose shape depends on the rows alone.

use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis};
use tweedie_kde::error::Result;

/// What is divided along with the rows.
pub trait Divisible: Send + Sized {
    fn divide(self, rows: usize) -> (Self, Self);
}

impl Divisible for () {
    fn divide(self, _: usize) -> (Self, Self) {
        ((), ())
    }
}

impl Divisible for Vec<ArrayViewMut2<'_, f64>> {
    fn divide(self, rows: usize) -> (Self, Self) {
        self.into_iter().map(|array| array.split_at(Axis(0), rows)).unzip()
    }
}

/// Runs `work` on each block, and merges its results in order. Of several errors, the first row's wins.
pub fn reduce<P: Divisible, T: Send>(
    rows: Range<usize>,
    block: usize,
    parts: P,
    work: &(impl Fn(Range<usize>, P) -> Result<T> + Sync),
    merge: &(impl Fn(&mut T, T) -> Result<()> + Sync),
) -> Result<T> {
    if rows.len() <= block {
        return work(rows, parts);
    }
    let half = rows.len().div_ceil(block) / 2 * block;
    let ((early, late), middle) = (parts.divide(half), rows.start + half);
    let (first, second) = rayon::join(
        || reduce(rows.start..middle, block, early, work, merge),
        || reduce(middle..rows.end, block, late, work, merge),
    );
    let mut merged = first?;
    merge(&mut merged, second?)?;
    Ok(merged)
}
