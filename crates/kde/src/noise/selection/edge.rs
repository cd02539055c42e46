//! An edge in the density: rows crowd against the least z or value, and none lies beyond it.
//!
//! In the tail of any law that has Gaussian noise in it, ln of the density falls by at most λ = √(2 ln n) in a noise
//! sd. So a row that is within δ of the last, or beyond it, falls within with a chance of at most 1 − exp(−λδ).

use std::borrow::Cow;

use super::{STRAY_SHARE, Stretch, rows_below};
use crate::data::cells::{self, Cell};
use crate::data::points::weighted_quantile;
use crate::data::ties::TIE;
use crate::listing::{Listing, Side};

/// The distances δ that are tried, in noise sds.
const WINDOWS: [f64; 4] = [0.1, 0.2, 0.4, 0.8];
/// Minus ln of the p-value that proves a cut in z, and one in the value. The first is far more common, and a
/// cut at the last row of a small table changes little.
const PROOF: [f64; 2] = [6.0, 12.0];
/// A cut in z is one of significance, so it lies at least here: p = 0.3.
const LEAST_Z: f64 = 1.0;
/// A cut that fewer of the rows are near changes no result.
const LEAST_SHARE: f64 = 0.005;
/// The most cells of stray rows below a cut in z.
const MOST_STRAYS: usize = 8;
/// Values on a grid up to this coarse, in noise sds, can still show an edge.
const COARSEST_GRID: f64 = 0.35;
/// Of two cuts, each must be the stricter one for this share of the rows.
const BINDING_SHARE: f64 = 0.15;

pub fn listing(cells: &[Cell]) -> Option<Listing> {
    let cells = &*spread_over_grid(cells);
    let of_side = |side: Side| {
        let (z, value) = (in_z(cells, side), in_value(cells, side));
        // A cut in z also leaves an edge in the values of the most precise rows, and the other way round.
        let (z, value) = match z.zip(value).map(|(z, value)| share_bound_by_value(cells, z.cut, value.cut)) {
            Some(share) => {
                (z.filter(|_| share < 1.0 - BINDING_SHARE), value.filter(|_| share > BINDING_SHARE))
            }
            None => (z, value),
        };
        let signed = |edge: Edge| if side == Side::Below { -edge.cut } else { edge.cut };
        let evidence = z.iter().chain(&value).map(|edge| edge.evidence).reduce(f64::max)?;
        Some((evidence, Listing { side, z: z.map(signed), value: value.map(signed), df: None, others: 0.0 }))
    };
    sides(cells).filter_map(of_side).max_by(|x, y| x.0.total_cmp(&y.0)).map(|best| best.1)
}

/// The same, for a cut in z alone.
pub fn listing_by_z(cells: &[Cell]) -> Option<Listing> {
    let edges = sides(cells).filter_map(|side| Some((side, in_z(cells, side)?)));
    let (side, edge) = edges.max_by(|x, y| x.1.evidence.total_cmp(&y.1.evidence))?;
    Some(Listing { side, z: Some(side.oriented(edge.cut)), value: None, df: None, others: 0.0 })
}

fn sides(cells: &[Cell]) -> impl Iterator<Item = Side> {
    let has_both_signs = [1.0, -1.0].iter().all(|sign| cells.iter().any(|cell| sign * cell.value > 0.0));
    [Side::Both, Side::Above, Side::Below]
        .into_iter()
        .filter(move |&side| side != Side::Both || has_both_signs)
}

/// If rows of one noise were rounded to a fine grid, each value stands for those that round to it.
fn spread_over_grid(cells: &[Cell]) -> Cow<'_, [Cell]> {
    let noise = cells[0].noise;
    if cells.iter().any(|cell| cell.noise != noise || cell.spread > TIE * TIE * noise)
        || cells::total(cells) < 3.0 * cells.len() as f64
    {
        return Cow::Borrowed(cells);
    }
    let mut values = Vec::from_iter(cells.iter().map(|cell| cell.value));
    values.sort_by(f64::total_cmp);
    let step = values.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::MAX, f64::min);
    match step <= COARSEST_GRID * noise.sqrt() {
        true => cells.iter().map(|cell| Cell { spread: step * step / 12.0, ..*cell }).collect(),
        false => Cow::Borrowed(cells),
    }
}

fn share_bound_by_value(cells: &[Cell], z: f64, value: f64) -> f64 {
    let bound = cells.iter().filter(|cell| value > (z + TIE) * cell.noise.sqrt());
    bound.map(|cell| cell.count).sum::<f64>() / cells::total(cells)
}

#[derive(Clone, Copy)]
struct Edge {
    /// On the oriented scale.
    cut: f64,
    evidence: f64,
}

fn in_z(cells: &[Cell], side: Side) -> Option<Edge> {
    let mut scores = Vec::from_iter(cells.iter().map(|cell| Stretch::of(cell, side, 0.0)));
    let (lowest, rows) = (MOST_STRAYS.min(scores.len() - 1), cells::total(cells));
    scores.select_nth_unstable_by(lowest, |x, y| x.middle.total_cmp(&y.middle));
    scores[..lowest].sort_by(|x, y| x.middle.total_cmp(&y.middle));
    let past_strays = |first: usize| {
        let strays: f64 = scores[..first].iter().map(|score| score.rows).sum();
        let cut = Some(scores[first].middle - scores[first].half_width)
            .filter(|&cut| cut >= LEAST_Z && strays <= STRAY_SHARE * rows)?;
        let distances = Vec::from_iter(
            scores[first..].iter().map(|score| Stretch { middle: score.middle - cut, ..*score }),
        );
        let room = if side == Side::Both { cut } else { f64::MAX };
        // Any of the rows could have been the strays.
        let evidence = evidence(&distances, room) - strays * rows.ln().max(PROOF[0]);
        // A row that is nearly at the edge is no stray.
        let is_apart = first == 0 || scores[first - 1].middle < cut - WINDOWS[1];
        (is_apart && evidence > PROOF[0]).then_some(Edge { cut, evidence })
    };
    (0..=lowest).filter_map(past_strays).max_by(|x, y| x.evidence.total_cmp(&y.evidence))
}

fn in_value(cells: &[Cell], side: Side) -> Option<Edge> {
    let last = cells.iter().min_by(|x, y| side.oriented(x.value).total_cmp(&side.oriented(y.value)))?;
    let (cut, sd) = (side.oriented(last.value) - (3.0 * last.spread).sqrt(), last.noise.sqrt());
    // Many scales end at 0, and proportions and percentages at 1 and 100. No row is missing beyond those.
    let bounds: &[f64] = if side == Side::Below { &[0.0, -1.0, -100.0] } else { &[0.0] };
    if bounds.iter().any(|bound| (cut - bound).abs() < WINDOWS[1] * sd) {
        return None;
    }
    let distances: Vec<Stretch> = cells.iter().map(|cell| Stretch::of(cell, side, cut)).collect();
    let room = if side == Side::Both {
        cut / cells::quantile(cells, 0.5, |cell| cell.noise).sqrt()
    } else {
        f64::MAX
    };
    // Cells are too wide to show a narrower gap.
    Some(Edge { cut, evidence: evidence(&distances, room) })
        .filter(|edge| edge.evidence > PROOF[1] && room > WINDOWS[1])
}

/// Minus ln of the p-value of an edge at the distance 0, beyond which there is this much `room` for rows.
fn evidence(distances: &[Stretch], room: f64) -> f64 {
    let rows: f64 = distances.iter().map(|stretch| stretch.rows).sum();
    // Equal values, as of small counts, are one draw of the noise.
    let once = |stretch: &Stretch| Stretch {
        rows: if stretch.half_width < 2.0 * TIE { stretch.rows.min(1.0) } else { stretch.rows },
        ..*stretch
    };
    let near: Vec<Stretch> = distances.iter().filter(|stretch| stretch.middle < 1.0).map(once).collect();
    let slope = (2.0 * (rows + 1.0).ln()).sqrt();
    let of_window = |&window: &f64| {
        let within = rows_below(&near, window);
        // The tail of too narrow a law is as crowded, but thins out towards its end.
        let is_abrupt = rows_below(&near, window / 4.0) >= within / 8.0 && within >= LEAST_SHARE * rows;
        let chance = (-(-slope * window).exp_m1()).max(window / (window + room));
        is_abrupt.then(|| (1.0 - within) * chance.ln())
    };
    let evidence = WINDOWS.iter().filter_map(of_window).fold(0.0, f64::max);
    if evidence > PROOF[0] && has_a_tail(distances) && !is_pile(distances) { evidence } else { 0.0 }
}

/// What selection leaves is wide, or else leans against the edge and has a tail. Rows that are all but equal do neither.
fn has_a_tail(distances: &[Stretch]) -> bool {
    let mut pairs: Vec<_> = distances.iter().map(|stretch| (stretch.middle, stretch.rows)).collect();
    let [median, high] = [0.5, 0.95].map(|share| weighted_quantile(&mut pairs, share));
    median > 2.0 || high > (2.0 * median).max(0.3)
}

/// Whether values beyond the edge were moved to it. Their pile breaks the even fall of three neighbouring windows, or
/// among few rows simply outweighs the next two, as not even the tail of a normal law at 5.5 sds would.
fn is_pile(distances: &[Stretch]) -> bool {
    let windows = |width: f64| {
        [0.0, 1.0, 2.0].map(|start| {
            rows_below(distances, (start + 1.0) * width)
                - start.min(1.0) * rows_below(distances, start * width)
                + 0.5
        })
    };
    let ([first, second, third], [nearest, next, after]) = (windows(0.25), windows(0.125));
    let error = (1.0 / first + 4.0 / second + 1.0 / third).sqrt();
    (first * third / (second * second)).ln() > 0.4 + 2.0 * error
        || nearest > 1.5 * (next + after) + 1.5 * (nearest + next + after).sqrt()
}
