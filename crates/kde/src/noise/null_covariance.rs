//! The covariance V that z-scores would have without their clear effects, by variational EM.
//!
//! The working model is z = μ + Σⱼ xⱼuⱼ + N(0, V). The directions uⱼ are the single columns and the first few principal
//! axes of the effects. Each xⱼ is 0 or normal, at one of a few sizes, with chances that differ between quiet rows and
//! active ones. Effects that are smaller than the noise stay in V.

use crate::error::Result;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::eigen::Eigen;
use crate::numeric::linalg::{Matrix, dot};
use crate::numeric::simd::triangle::{at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};
use crate::progress::Progress;

/// The variances of an effect, in units of the noise along its direction.
const EFFECT_SIZES: [f64; 4] = [0.0, 2.0, 14.0, 400.0];
/// Further axes are left to the single columns.
const PRINCIPAL_AXES: usize = 4;
/// By the last step, V moves less than its sampling error.
const STEPS: usize = 20;
/// V is judged at these steps, since that costs about as much as a step.
const JUDGED_STEPS: [usize; 4] = [1, 2, 5, 9];
/// Added to V's diagonal, so that equal columns leave it positive definite.
const RIDGE: f64 = 1e-4;

/// For quiet rows and for active ones, a number for each size.
type BySize<T> = [[T; EFFECT_SIZES.len()]; 2];

struct WorkingModel {
    centre: Vec<f64>,
    covariance: Matrix,
    /// The single columns come first.
    directions: Vec<Vec<f64>>,
    chances: Vec<BySize<f64>>,
    active_share: f64,
}

/// For each row and direction, the mean of x, and the log-likelihood ratio that it gives for an active row.
struct Beliefs {
    effects: Columns,
    evidence: Columns,
}

/// `scores` are NaN where they say nothing. `start` is a rough V. The fit is given up at a V that `is_hopeless`.
pub fn null_covariance(
    scores: &Columns,
    weights: &Columns,
    start: Matrix,
    is_hopeless: &mut dyn FnMut(&Matrix) -> bool,
    progress: &Progress,
) -> Result<Option<Matrix>> {
    let (d, total) = (scores.width(), weights.column(0).iter().sum::<f64>());
    let mut rows = scores.to_rows(0);
    for (row, values) in rows.chunks_exact_mut(d).enumerate() {
        let root = (weights.get(row, 0) / total).sqrt();
        values.iter_mut().for_each(|z| *z = if z.is_nan() { 0.0 } else { root * z.clamp(-8.0, 8.0) });
    }
    let mut excess = start.clone().scaled(-1.0);
    excess.add_outers(&rows);
    let axes = Eigen::of(&excess.mirrored())?.vectors;
    let single = (0..d).map(|a| (0..d).map(|b| f64::from(a == b)).collect());
    let principal = (0..d).rev().take(PRINCIPAL_AXES.min(d / 2)).map(|j| axes.row(j).to_vec());
    let directions: Vec<Vec<f64>> = single.chain(principal).collect();

    let blank = Columns::zeros(directions.len(), scores.rows());
    let mut beliefs = Beliefs { effects: blank.clone(), evidence: blank };
    let chances = vec![[[0.9, 0.05, 0.04, 0.01], [0.4, 0.3, 0.25, 0.05]]; directions.len()];
    let mut model =
        WorkingModel { centre: vec![0.0; d], covariance: start, directions, chances, active_share: 0.2 };
    for step in 0..STEPS {
        if JUDGED_STEPS.contains(&step) && is_hopeless(&model.covariance) {
            return Ok(None);
        }
        progress.check()?;
        let precision = model.covariance.inverse()?;
        let step = Step { model: &mut model, precision, beliefs: &mut beliefs, scores, weights, total };
        Level::best().run_as::<0, _>(step);
    }
    Ok(Some(model.covariance))
}

/// One sweep over the directions of each row, and the M-step.
struct Step<'a> {
    model: &'a mut WorkingModel,
    precision: Matrix,
    beliefs: &'a mut Beliefs,
    scores: &'a Columns,
    weights: &'a Columns,
    total: f64,
}

impl Vectorised for Step<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { model, precision, beliefs, scores, weights, total } = self;
        let (d, count, zero) = (scores.width(), model.directions.len(), Lanes::splat(simd, 0.0));
        // Along u, the residual e measures x as uᵀV⁻¹e/p, with the precision p = uᵀV⁻¹u.
        let filters: Vec<Vec<f64>> = model.directions.iter().map(|u| precision.apply(u)).collect();
        let precisions: Vec<f64> =
            filters.iter().zip(&model.directions).map(|(filter, u)| dot(filter, u)).collect();
        let kept = EFFECT_SIZES.map(|size| size / (1.0 + size));
        let heights = kept.map(|kept| (1.0 - kept).sqrt());
        let prior_log_odds = (model.active_share / (1.0 - model.active_share)).ln();

        let mut counts: Vec<BySize<Lanes<S>>> = vec![[[zero; EFFECT_SIZES.len()]; 2]; count];
        let (mut variances, mut first, mut second) = (vec![zero; count], vec![zero; d], vec![zero; size(d)]);
        let (mut residual, mut active_rows) = (vec![zero; d], zero);
        for row in (0..scores.rows()).step_by(Lanes::<S>::COUNT) {
            let (weight, mut log_odds) = (weights.load(simd, row, 0), zero + prior_log_odds);
            for a in 0..d {
                let z = scores.load(simd, row, a);
                residual[a] =
                    z.is_nan().select(0.0, z) - model.centre[a] - beliefs.effects.load(simd, row, a);
            }
            for j in 0..count {
                log_odds += beliefs.evidence.load(simd, row, j);
                if j >= d {
                    subtract(&mut residual, beliefs.effects.load(simd, row, j), &model.directions[j]);
                }
            }
            let mut active = zero;
            for j in 0..count {
                let (old, variance) = (beliefs.effects.load(simd, row, j), precisions[j].recip());
                let measured = weighted_sum(&residual, &filters[j]).mul_add(variance, old);
                // A gap is an effect of any size, and says nothing of the others' chances.
                let is_gap = if j < d { scores.load(simd, row, j) } else { zero }.is_nan();
                let half_square = measured * measured * (precisions[j] / 2.0);
                let (mut joint, mut sums) = ([[zero; EFFECT_SIZES.len()]; 2], [zero; 2]);
                for k in 0..kept.len() {
                    let likelihood = (half_square * (kept[k] - kept[kept.len() - 1])).exp() * heights[k];
                    for class in 0..2 {
                        joint[class][k] = likelihood * model.chances[j][class][k];
                        sums[class] += joint[class][k];
                    }
                }
                let evidence = is_gap.select(0.0, (sums[1] / sums[0]).ln());
                log_odds += evidence - beliefs.evidence.load(simd, row, j);
                active = ((-log_odds).min(700.0).exp() + 1.0).recip();
                let (scales, counted) =
                    ([(-active + 1.0) / sums[0], active / sums[1]], is_gap.select(0.0, weight));
                let (mut share, mut squared_share) = (zero, zero);
                for k in 0..kept.len() {
                    for class in 0..2 {
                        let responsibility = joint[class][k] * scales[class];
                        counts[j][class][k] += responsibility * counted;
                        share += responsibility * kept[k];
                        squared_share += responsibility * (kept[k] * kept[k]);
                    }
                }
                let spread = squared_share.sub_product(share, share) * measured * measured + share * variance;
                variances[j] += weight * is_gap.select(variance, spread);
                let effect = is_gap.select(measured, share * measured);
                match j < d {
                    true => residual[j] += old - effect,
                    false => subtract(&mut residual, effect - old, &model.directions[j]),
                }
                beliefs.effects.store(row, j, effect);
                beliefs.evidence.store(row, j, evidence);
            }
            active_rows += weight * active;
            for a in 0..d {
                let weighted = weight * residual[a];
                first[a] += weighted;
                for b in 0..=a {
                    second[at(a, b)] = weighted.mul_add(residual[b], second[at(a, b)]);
                }
            }
        }

        let mean = |sums: &[Lanes<S>]| Vec::from_iter(sums.iter().map(|sum| sum.sum() / total));
        let shift = mean(&first);
        model.covariance =
            Matrix::from_triangle(d, &mean(&second)).plus(RIDGE, &Matrix::diagonal(d, |_| 1.0));
        model.covariance.add_outer(-1.0, &shift);
        model
            .directions
            .iter()
            .zip(mean(&variances))
            .for_each(|(u, variance)| model.covariance.add_outer(variance, u));
        model.centre.iter_mut().zip(shift).for_each(|(centre, shift)| *centre += shift);
        model.active_share = (active_rows.sum() + 0.5) / (total + 1.0);
        for (chances, counts) in model.chances.iter_mut().flatten().zip(counts.iter().flatten()) {
            let counts = counts.map(|count| count.sum() + 1e-3);
            *chances = counts.map(|count| count / counts.iter().sum::<f64>());
        }
    }
}

/// In four sums, since one would wait for each of its own steps.
#[inline(always)]
fn weighted_sum<S: Simd>(entries: &[Lanes<S>], weights: &[f64]) -> Lanes<S> {
    let ((fours, rest), (by_fours, others)) = (entries.as_chunks::<4>(), weights.as_chunks::<4>());
    let mut sums = [entries[0].constant(0.0); 4];
    for (entries, weights) in fours.iter().zip(by_fours) {
        for at in 0..4 {
            sums[at] = entries[at].mul_add(weights[at], sums[at]);
        }
    }
    for (entry, &weight) in rest.iter().zip(others) {
        sums[0] = entry.mul_add(weight, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

#[inline(always)]
fn subtract<S: Simd>(residual: &mut [Lanes<S>], effect: Lanes<S>, direction: &[f64]) {
    for (entry, &loading) in residual.iter_mut().zip(direction) {
        *entry = entry.sub_product(effect, loading);
    }
}
