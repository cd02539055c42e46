//! A step in the density at p = 0.05, where rows that are not significant were listed less often: Hedges' model.
//!
//! ln of the rows in narrow bins is fitted by a parabola and a step, by weighted least squares.

use super::{Stretch, rows_below};
use crate::data::cells::Cell;
use crate::listing::{Listing, Side};
use crate::numeric::linalg::{Matrix, dot, moved};

const SIGNIFICANT_Z: f64 = 1.959_964;
/// The bins on each side. They keep this far from the step, in noise sds, since a cell may lie across it.
const BINS: (i32, f64) = (5, 0.07);
/// The bins reach one noise sd each way, or with more rows than this in that span less, so that a parabola still serves.
const ROWS_FOR_WIDEST: f64 = 2000.0;
/// A step must be this many standard errors high, and list the other rows at most this often.
const PROOF: f64 = 3.7;
const MOST_OTHERS: f64 = 0.6;
/// Selection is on one side only if the two sides' steps differ by this many standard errors.
const SIDES_DIFFER: f64 = 2.5;

pub fn listing(cells: &[Cell]) -> Option<Listing> {
    let of_side = |side: Side| {
        let scores = cells.iter().map(|cell| Stretch::of(cell, side, 0.0));
        step(&Vec::from_iter(scores.filter(|score| (score.middle - SIGNIFICANT_Z).abs() < 1.5)))
    };
    let [above, below] = [of_side(Side::Above)?, of_side(Side::Below)?];
    let (side, (height, error)) = match (above.0 - below.0) / above.1.hypot(below.1) {
        lead if lead > SIDES_DIFFER => (Side::Above, above),
        lead if lead < -SIDES_DIFFER => (Side::Below, below),
        _ => (Side::Both, of_side(Side::Both)?),
    };
    let z = Some(if side == Side::Below { -SIGNIFICANT_Z } else { SIGNIFICANT_Z });
    Some(Listing { side, z, value: None, df: None, others: (-height).exp() })
        .filter(|listing| height > PROOF * error && listing.others <= MOST_OTHERS)
}

/// The rise of ln of the density at the cut, and its standard error.
fn step(scores: &[Stretch]) -> Option<(f64, f64)> {
    let rows = |low: f64, high: f64| {
        rows_below(scores, SIGNIFICANT_Z + high) - rows_below(scores, SIGNIFICANT_Z + low)
    };
    let width = (ROWS_FOR_WIDEST / rows(-1.0, 0.0)).clamp(0.5, 1.0) / f64::from(BINS.0);
    let bin = |index: i32| {
        let middle = (f64::from(index) + 0.5) * width + BINS.1.copysign(f64::from(index));
        (
            [1.0, middle, middle * middle, f64::from(index >= 0)],
            rows(middle - width / 2.0, middle + width / 2.0) + 0.5,
        )
    };
    let bins: Vec<([f64; 4], f64)> = (-BINS.0..BINS.0).map(bin).collect();
    let (mut information, mut score) = (Matrix::zeros(4), vec![0.0; 4]);
    for (terms, count) in &bins {
        information.add_outer(*count, terms);
        score = moved(&score, count * count.ln(), terms);
    }
    let factor = information.cholesky()?;
    let fitted = factor.solve(&score);
    // Rounded values, or a curve that is no parabola, scatter more than counts do.
    let misfit: f64 =
        bins.iter().map(|(terms, count)| count * (count.ln() - dot(terms, &fitted)).powi(2)).sum();
    let dispersion = (misfit / (bins.len() - 4) as f64).max(1.0);
    Some((fitted[3], (dispersion * factor.solve(&[0.0, 0.0, 0.0, 1.0])[3]).sqrt()))
}
