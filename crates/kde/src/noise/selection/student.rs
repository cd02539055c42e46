//! The rule by which rows with estimated errors were listed. A cut in p lies at another t for each number of degrees of
//! freedom, and the long tail of t hides its edge. So it is looked for among the rows' normal scores.

use super::{edge, step};
use crate::data::cells::Cell;
use crate::data::summary::df_histogram::{DfBand, typical_df};
use crate::listing::{Listing, normal_score, t_of_score};

pub fn listing(cells: &[Cell], bands: &[DfBand]) -> Option<Listing> {
    let scores =
        Vec::from_iter(bands.iter().flat_map(|band| band.cells.iter().map(|cell| score(cell, band.df))));
    // The cut is least on the most degrees of freedom, so every listed row passes that one.
    let df = bands.last()?.df;
    let in_t = |rule: Listing| Listing {
        z: rule.z.map(|z| t_of_score(z, df)),
        df: (bands.len() > 1).then_some(df),
        ..rule
    };
    let strictness = |rule: &Listing| -> f64 {
        bands.iter().map(|band| band.rows() * rule.for_df(band.df).z.map_or(0.0, f64::abs)).sum()
    };
    match (edge::listing(cells), edge::listing_by_z(&scores).map(in_t)) {
        // The rows pass both, so the stricter explains more of what is missing.
        (Some(by_t), Some(by_p))
            if by_t.z.is_some() && by_p.df.is_some() && strictness(&by_p) > strictness(&by_t) =>
        {
            Some(Listing { value: by_t.value.filter(|_| by_t.side == by_p.side), ..by_p })
        }
        (Some(by_t), _) => Some(by_t),
        // Far out, scores crowd whatever the noise, so they prove nothing alone.
        (None, Some(by_p)) if !by_p.is_far(typical_df(bands)) => Some(by_p),
        (None, _) => {
            let is_credible = |&(rule, _): &(Listing, f64)| {
                rule.z.map(f64::abs) == Some(step::SIGNIFICANT_Z) || !in_t(rule).is_far(typical_df(bands))
            };
            let by_p =
                step::listing(&scores).filter(is_credible).map(|(rule, evidence)| (in_t(rule), evidence));
            by_p.into_iter().chain(step::listing(cells)).max_by(|x, y| x.1.total_cmp(&y.1)).map(|best| best.0)
        }
    }
}

/// The cell's normal score, as a value with a noise of 1.
fn score(cell: &Cell, df: f64) -> Cell {
    let [low, high] = cell.pair().map(|value| normal_score(value / cell.noise.sqrt(), df));
    Cell { count: cell.count, value: (low + high) / 2.0, spread: ((high - low) / 2.0).powi(2), noise: 1.0 }
}
