//! A level may be odd in its spread, as it may in its centre.
//!
//! The stretch cannot show that: its normal law erases one odd level, and where the usual rows hardly vary, their
//! likelihood is flat in the logarithm of the spread. So each level's rows may have a variance of their own beside Z's.

use std::sync::Arc;

use super::additive::Working;
use super::design::{Design, Variable};
use super::smoother::{PartPrior, Smooth};
use crate::density::trend::predictor::{Effect, Predictor, Term};
use crate::estimators::tuning::regression::{
    FARTHEST_SCATTERED_ROW, LEAST_SCATTER_CHANCE, ODD_SCATTERS, SCATTER_BESIDE_ODD_CENTRE,
};
use crate::numeric::linalg::dot;

/// Within what a saved model allows.
const LARGEST_SHARE: f64 = 1e5;

/// Sums over a level's rows: of 1, and of their information times 1, their residual and its square.
type Sums = [f64; 4];

/// The posterior mean of each level's own variance, and whether the rows themselves make any likely. They were scored
/// under the label's `old` term in the shift, which has since become `new`.
pub fn scatter(
    [old, new]: [Option<&Smooth>; 2],
    (design, label): (&Design, &Variable),
    working: &[Working],
    prior: PartPrior,
) -> (Vec<f64>, bool) {
    let (mut levels, mut squares) = (vec![Sums::default(); label.unknown + 2], [0.0; 3]);
    for ((&(slot, _), one), &count) in label.places.iter().zip(working).zip(&design.counts) {
        let reach = FARTHEST_SCATTERED_ROW / one.information.sqrt();
        let residual = one.residual.max(-reach).min(reach);
        let (weight, square) = (count * one.information, one.information * residual * residual);
        let terms = [count, weight, weight * residual, count * square];
        levels[slot as usize].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        let terms = [count, count * square, count * square * square];
        squares.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
    // Squares that vary more than those of normal rows are worth fewer degrees of freedom.
    let worth = (2.0 / (squares[0] * squares[2] / (squares[1] * squares[1]) - 1.0)).min(1.0);
    let (odd_share, mut is_shown) = (prior.odd_share(label.unknown), false);
    let scatter_of = |(slot, sums): (usize, &Sums)| {
        let is_odd = new.and_then(|new| new.odd_chances.get(slot)).copied().unwrap_or_default();
        let chance = odd_share + is_odd * (SCATTER_BESIDE_ODD_CENTRE - odd_share);
        let (scatter, bayes_factor) = posterior(sums, old.map_or(0.0, |old| old.scatter_of(slot)), worth);
        is_shown |= odd_share * bayes_factor > 1.0;
        let chance = 1.0 / (1.0 + (1.0 - chance) / (chance * bayes_factor));
        if chance < LEAST_SCATTER_CHANCE { 0.0 } else { chance * scatter }
    };
    let scatter = Vec::from_iter(levels.iter().enumerate().map(scatter_of));
    (if new.is_some() || is_shown { scatter } else { Vec::new() }, is_shown)
}

/// The mean of a level's own variance if it has any, and the Bayes factor for that. Its rows were scored with the variance `held`.
///
/// Their sum of squares about their own mean is taken for a multiple of χ².
fn posterior(&[rows, weight, score, squares]: &Sums, held: f64, worth: f64) -> (f64, f64) {
    if !(rows >= 2.0 && weight > 0.0) {
        return (0.0, 1.0);
    }
    let (total, freedom) = (rows / weight, rows - 1.0);
    let (usual, seen) =
        ((total - held).max(total / 100.0), total * (squares - score * score / weight) / freedom);
    let log_ratio =
        |scatter: f64| worth * freedom / 2.0 * (seen / usual * scatter / (1.0 + scatter) - scatter.ln_1p());
    // No law of a few sizes could hold the estimate of a large level, so the nearest size gives way to that.
    let sizes = ODD_SCATTERS.map(|size| {
        let (estimate, share) =
            (seen / usual - 1.0, 1.0 / (1.0 + 8.0 * (1.0 + size.recip()).powi(2) / freedom));
        size + share * (estimate.clamp(size / 2.0, 2.0 * size) - size)
    });
    let logs = sizes.map(log_ratio);
    let highest = logs.into_iter().fold(f64::MIN, f64::max);
    let masses = logs.map(|log| (log - highest).exp() / sizes.len() as f64);
    let total: f64 = masses.iter().sum();
    (usual * dot(&masses, &sizes) / total, total * highest.exp())
}

/// Adds the levels' own variances to the stretch, as uncertainty of it, which widens the kernels and does not move them.
/// That multiplies their `mean_square`.
pub fn add_to(
    stretch: &mut Predictor,
    (design, label): (&Design, &Variable),
    shift: &Smooth,
    mean_square: f64,
) {
    if stretch.term(label.input).is_none() {
        let (knots, effects) = (Vec::new(), vec![Effect::NONE; label.unknown]);
        stretch.terms.push(Arc::new(Term {
            input: label.input,
            knots,
            effects,
            unknown: Effect::NONE,
            variance: 0.0,
        }));
    }
    for term in stretch.terms.iter_mut().filter(|term| term.input == label.input).map(Arc::make_mut) {
        let share = |(effect, scatter): (&Effect, &f64)| {
            (scatter / (mean_square * (2.0 * effect.value).exp()).max(f64::MIN_POSITIVE)).min(LARGEST_SHARE)
        };
        let shares = Vec::from_iter(term.effects.iter().zip(&shift.scatter).map(share));
        term.effects.iter_mut().zip(&shares).for_each(|(effect, share)| effect.variance += share);
        if shift.shows_scatter {
            let log_factor = |row: usize| {
                shares.get(label.places[row].0 as usize).map_or(0.0, |share| share.ln_1p() / 2.0)
            };
            term.variance += design.moments(0..design.len(), log_factor).1;
        }
    }
}
