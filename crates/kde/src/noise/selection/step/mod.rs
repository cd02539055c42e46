//! A step in the density of z, below which rows were listed less often: Hedges' model.

mod cumulative;
mod window;

use cumulative::Cumulative;
use window::{Step, Window};

use crate::data::cells::Cell;
use crate::listing::{Listing, Side};

/// Most steps lie at p = 0.05. Others are looked for between these z, at this distance from one another.
pub const SIGNIFICANT_Z: f64 = 1.959_964;
const SEARCHED: [f64; 2] = [1.1, 6.0];
const STRIDE: f64 = 0.04;
/// The root of the likelihood-ratio statistic that proves a step at p = 0.05, and one at any of the other places.
const PROOF: [f64; 2] = [3.7, 4.8];
/// A step lists the other rows at most this often.
const MOST_OTHERS: f64 = 0.6;
/// Selection is on one side only if the two sides' steps differ by this many standard errors.
const SIDES_DIFFER: f64 = 2.5;
/// A step that is found within this many standard errors of p = 0.05 is taken to lie there.
const SAME_PLACE: f64 = 3.0;

/// The rule, and the strength of the evidence for it.
pub fn listing(cells: &[Cell]) -> Option<(Listing, f64)> {
    let sides = [Side::Above, Side::Below, Side::Both].map(|side| Cumulative::of(cells, side));
    // Rounding scatters the rows, and among many places one would always look like a step.
    let elsewhere = strongest(&sides)
        .and_then(|cut| at(&sides, cut))
        .filter(|(_, step)| is_proven(step, PROOF[1] * step.dispersion.sqrt()));
    let usual = at(&sides, SIGNIFICANT_Z).filter(|(_, step)| is_proven(step, PROOF[0]));
    let (side, step) = match (usual, elsewhere) {
        (Some(usual), Some((_, other)))
            if (other.cut - SIGNIFICANT_Z).abs() < SAME_PLACE * other.place_error
                || other.evidence < usual.1.evidence - 1.0 =>
        {
            usual
        }
        _ => elsewhere.or(usual)?,
    };
    let z = if side == Side::Below { -step.cut } else { step.cut };
    Some((Listing { side, z: Some(z), value: None, df: None, others: (-step.height).exp() }, step.evidence))
}

fn is_proven(step: &Step, proof: f64) -> bool {
    step.evidence > proof && (-step.height).exp() <= MOST_OTHERS
}

/// The likeliest place of a step, on any side.
fn strongest(sides: &[Cumulative; 3]) -> Option<f64> {
    let cuts =
        (0..).map(|stride| SEARCHED[0] + f64::from(stride) * STRIDE).take_while(|&cut| cut <= SEARCHED[1]);
    let windows = sides.iter().flat_map(|rows| cuts.clone().map(move |cut| Window::around(rows, cut)));
    let steps = windows.filter(Window::is_promising).filter_map(|window| Some((window.rows, window.step()?)));
    let (rows, step) = steps.max_by(|x, y| x.1.evidence.total_cmp(&y.1.evidence))?;
    Some(Window::around(rows, step.place).step()?.place)
}

/// The step at this cut, on the side that has it.
fn at(sides: &[Cumulative; 3], cut: f64) -> Option<(Side, Step)> {
    let [above, below, both] = sides.each_ref().map(|rows| Window::around(rows, cut).step());
    let (above, below) = (above?, below?);
    Some(match (is_alone(&above, &below), is_alone(&below, &above)) {
        (true, _) => (Side::Above, above),
        (_, true) => (Side::Below, below),
        _ => (Side::Both, both?),
    })
}

/// Whether the other side's step is clearly lower, and is nearer to none than to this one.
fn is_alone(step: &Step, other: &Step) -> bool {
    let lead = step.height - other.height;
    lead > SIDES_DIFFER * step.error.hypot(other.error) && lead > other.height
}
