//! Noise that is stated as larger than it can be.
//!
//! Where a column's core is narrower than its noise, the likelihood drives the prior to one point, and every row is then given
//! that point's sign. So the prior is fitted to values whose noise has been topped up to what was stated. Rows are still
//! denoised with their stated noise, since often only some errors are too large.

use rayon::prelude::*;

use super::core::{self, Core};
use super::dither;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::cells::{self, Cell};
use crate::data::summary::{Observations, Sampling};
use crate::data::ties::rounding_step;

/// The windows, in stated noise sds. A narrow one sees past many effects, and a wide one needs fewer rows.
const WIDTHS: [f64; 3] = [0.75, 2.0, 8.0];
/// The standard errors by which one column's core must be too narrow.
const SIGNIFICANT: f64 = 3.0;
/// A core wider than this, in noise sds, is within the error of any real noise.
const WIDEST_CORE: f64 = 0.95;
/// An edge, as selection makes, also narrows the rows, but skews them by more than this share of ln of the narrowing,
/// or of 1 if that is less.
const EDGE_SKEWNESS: f64 = 0.7;
/// Rows beyond an edge spread by more than this, in noise sds, unless it lies very far out.
const NARROWEST_EDGE: f64 = 0.12;
/// The true noise may be anything below the core's, so this share of the core's variance is left to the prior.
const LEFT_TO_PRIOR: f64 = 0.1;
/// The values that are looked at, in all columns together.
const MOST_VALUES: usize = 1 << 16;
/// Counts are judged only if all but this share have enough events for their link to be nearly normal.
const FEW_EVENTS_SHARE: f64 = 0.05;

/// For each column, the sd of its core over the stated noise sd, or 1; `None` if no core is too narrow.
pub fn ratios(observations: &Observations) -> Option<Vec<f64>> {
    ratios_under(observations, &WIDTHS)
}

/// Whether all the rows are too close together, and not as those beyond an edge are. Their ends are then no sign of selection.
pub fn is_evident(observations: &Observations) -> bool {
    ratios_under(observations, &WIDTHS[WIDTHS.len() - 1..]).is_some()
}

fn ratios_under(observations: &Observations, widths: &[f64]) -> Option<Vec<f64>> {
    let d = observations.points.dimensions();
    let can_be_topped_up = match &observations.sampling {
        Sampling::Counts(counts) => {
            !observations.has_covariates() && counts.share_of_few_events() < FEW_EVENTS_SHARE
        }
        _ => d == 1 || (d <= MAX_DENSE_DIMENSIONS && observations.form.is_diagonal()),
    };
    let ratio = |a| {
        let mut cells = observations.column(a, MOST_VALUES / d);
        let scores = core::scores(observations, &cells, cells::quantile(&cells, 0.5, |cell| cell.value));
        // Of many columns, one is narrowest by chance.
        let significant = (SIGNIFICANT.powi(2) + 2.0 * (d as f64).ln()).sqrt();
        let ratio = narrowest_core(&core::without_pile(scores, 0.0), widths, significant);
        if ratio == 1.0 {
            return ratio;
        }
        cells.sort_unstable_by(|x, y| x.value.total_cmp(&y.value));
        if rounding_step(&cells).is_some() { 1.0 } else { ratio }
    };
    can_be_topped_up
        .then(|| (0..d).into_par_iter().map(ratio).collect::<Vec<_>>())
        .filter(|all| all.iter().any(|&ratio| ratio < 1.0))
}

fn narrowest_core(scores: &[Cell], widths: &[f64], significant: f64) -> f64 {
    let too_narrow = |&width: &f64| {
        let core = Core::of(scores, 0.0, width);
        let narrowing =
            core.windowed_variance / core::windowed_variance(width) * core.rows / (core.rows - 1.0);
        // The cube root of a variance is nearly normal (Wilson and Hilferty).
        let error = core::relative_error(width, core.rows - 1.0) / 3.0;
        let is_shown = narrowing.cbrt() < 1.0 - error * error - significant * error;
        let is_edge =
            core.skewness.abs() > EDGE_SKEWNESS * (-narrowing.ln()).min(1.0) && core.sd > NARROWEST_EDGE;
        (is_shown && !is_edge && core.sd < WIDEST_CORE).then_some(core.sd)
    };
    widths.iter().filter_map(too_narrow).fold(1.0, f64::min)
}

/// The observations with the noise added that each column lacks.
pub fn topped_up(observations: &Observations, ratios: &[f64]) -> Observations {
    dither::apply(observations, |a, cell| match ratios[a] {
        1.0 => 0.0,
        ratio => (1.0 - (1.0 - LEFT_TO_PRIOR) * ratio * ratio) * core::noise_variance(observations, cell),
    })
}
