//! The posteriors under low-rank kernels and a diagonal noise that differs by row or has gaps.
//!
//! A kernel is X = m + F u + e, with factors u ~ N(0, I) and e ~ N(0, Ψ). With W = (Ψ + Σ)⁻¹ and I + FᵀWF = L Lᵀ,
//! the factors' posterior is N(û, (L Lᵀ)⁻¹), and the Gaussian case reads
//!
//! ```text
//! mean = m + ΨW(y − m) + ΣW F û        covariance = ΨΣW + B Bᵀ        where B = ΣW F L⁻ᵀ
//! ```

use tweedie_kde::data::points::Points;
use tweedie_kde::data::summary::informative::TELLING_DISTANCE;
use tweedie_kde::density::e_step::woodbury::{Coordinate, RowsInLanes, State, Woodbury};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Lanes, Mask, Simd, Vectorised, WIDEST, triangle};

use crate::output::writer::{Joint, Writer};
use crate::posterior::Posteriors;
use crate::posterior::lanes::{InLanes, store};
use crate::posterior::normal_mixture::NormalMixture;
use crate::posterior::products::{NEGLIGIBLE, write_predictive_quantiles};

pub struct ByWoodbury<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    woodbury: Woodbury<'a>,
}

impl<'a> ByWoodbury<'a> {
    /// `None` if this back end does not suit.
    pub fn new(mixture: &'a Mixture, points: &'a Points) -> Option<Self> {
        let is_flagged = mixture.kernels.iter().any(|kernel| !kernel.null.is_empty());
        Some(Self { mixture, points, woodbury: Woodbury::new(mixture, points).filter(|_| !is_flagged)? })
    }

    /// The rows whose results mean nothing, since they are exact or nearly so.
    pub fn unserved(&self) -> Vec<usize> {
        (0..self.points.len()).filter(|&row| !self.woodbury.is_safe(row)).collect()
    }
}

impl Posteriors for ByWoodbury<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let Self { mixture, points, .. } = *self;
        if writer.joint.wants_matrices() || writer.contrast().is_some() {
            InLanes { mixture, trend: None, points }.describe(writer);
        }
        if writer.contrast().is_none() {
            writer.level.run_as::<0, _>(Describing { posteriors: self, writer });
            write_predictive_quantiles(mixture, points, writer);
        }
    }
}

/// One coordinate's posterior under one kernel or all, and the negated score.
#[derive(Clone, Copy)]
struct Moments<S: Simd> {
    mean: Lanes<S>,
    variance: Lanes<S>,
    negated_score: Lanes<S>,
}

/// `scratch` is twice as long as the rank.
#[inline(always)]
fn gaussian_case<S: Simd>(
    state: &State<'_, S>,
    coordinates: &[Coordinate<S>],
    wants_variance: bool,
    scratch: &mut [Lanes<S>],
    into: &mut [Moments<S>],
) {
    let (kernel, rank, zero) = (state.factored, state.factored.rank, into[0].mean.constant(0.0));
    let (factors, row_of_b) = scratch.split_at_mut(rank);
    factors.copy_from_slice(&state.scores);
    triangle::solve_upper(rank, &state.root, factors);
    for (a, (moments, &[w, offset])) in into.iter_mut().zip(&state.diagonal).enumerate() {
        let (loadings, floor) = (&kernel.loadings[a * rank..][..rank], kernel.floor[a]);
        let noise_share = coordinates[a].noise.mul_add(w, -coordinates[a].present + 1.0);
        let mut common = zero;
        for (factor, &loading) in factors.iter().zip(loadings) {
            common = factor.mul_add(loading, common);
        }
        // The mean starts from the end that is nearer, so that a far one cannot round it.
        let from_centre = noise_share.mul_add(common, w * floor * offset) + kernel.kernel.mean[a];
        let from_value = coordinates[a].value.sub_product(noise_share, offset - common);
        moments.mean = noise_share.below(0.5).select(from_value, from_centre);
        moments.negated_score = w * (offset - common);
        if wants_variance {
            for (entry, &loading) in row_of_b.iter_mut().zip(loadings) {
                *entry = noise_share * loading;
            }
            triangle::solve_lower(rank, &state.root, row_of_b);
            moments.variance = noise_share * floor;
            for &entry in &row_of_b[..rank] {
                moments.variance = entry.mul_add(entry, moments.variance);
            }
        }
    }
}

struct Describing<'a, 'w> {
    posteriors: &'a ByWoodbury<'a>,
    writer: &'a mut Writer<'w>,
}

impl Vectorised for Describing<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (ByWoodbury { mixture, points, woodbury }, writer) = (self.posteriors, self.writer);
        let (d, kernels, zero) = (points.dimensions(), mixture.kernels.len(), Lanes::splat(simd, 0.0));
        let (mut rows, bulk) = (RowsInLanes::new(simd, woodbury), Kernel::merged_diagonal(mixture.bulk()));
        let nothing = Moments { mean: zero, variance: zero, negated_score: zero };
        let (mut own, mut whole, mut vague) = (vec![nothing; d], vec![nothing; d], vec![Mask::none(simd); d]);
        let mut scratch = vec![zero; 2 * woodbury.highest_rank()];
        let wants_laws = writer.wants_marginals();
        let wants_variance = wants_laws || writer.joint.variance.is_some();
        // The weights, and each coordinate's means and variances, of one group of rows.
        let mut weights = Columns::zeros(kernels, WIDEST);
        let mut laws = vec![[weights.clone(), weights.clone()]; if wants_laws { d } else { 0 }];
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            rows.load(row);
            for (a, coordinate) in rows.coordinates.iter().enumerate() {
                let offset = coordinate.value - mixture.kernels[0].mean[a];
                let is_near = (offset * offset).below(coordinate.noise * TELLING_DISTANCE.powi(2));
                vague[a] = coordinate.present.equals(0.0)
                    | (coordinate.noise.above(mixture.noise_ceiling(a)) & is_near);
            }
            let mut total = zero;
            whole.fill(nothing);
            for (k, (state, &responsibility)) in rows.states.iter().zip(&rows.responsibilities).enumerate() {
                let counts = responsibility.above(NEGLIGIBLE);
                if !wants_laws && !counts.any() {
                    continue;
                }
                gaussian_case(state, &rows.coordinates, wants_variance, &mut scratch, &mut own);
                if mixture.kernels[k].outlier {
                    // Where a row says nothing, the kernels of far outliers stand for the bulk.
                    for (a, own) in own.iter_mut().enumerate() {
                        own.mean = vague[a].select(bulk.mean[a], own.mean);
                        own.variance = vague[a].select(bulk.covariance[(a, a)], own.variance);
                    }
                }
                for (law, own) in laws.iter_mut().zip(&own) {
                    law[0].store(row % WIDEST, k, own.mean);
                    law[1].store(row % WIDEST, k, own.variance);
                }
                // West's update, which does not cancel.
                let weight = counts.select(responsibility, 0.0);
                total += weight;
                let step = counts.select(weight / total, 0.0);
                for (whole, own) in whole.iter_mut().zip(&own) {
                    let surprise = own.mean - whole.mean;
                    whole.mean = step.mul_add(surprise, whole.mean);
                    let square = (surprise * surprise).mul_add(-step + 1.0, own.variance);
                    whole.variance = weight.mul_add(square, whole.variance);
                    whole.negated_score = weight.mul_add(own.negated_score, whole.negated_score);
                }
            }
            write_moments(&rows, points, &whole, &vague, row, &mut writer.joint);
            let end = points.len().min(row + Lanes::<S>::COUNT);
            if wants_laws {
                store(&rows.responsibilities, row % WIDEST, &mut weights);
                if end == points.len() || end % WIDEST == 0 {
                    hand_on(&mut weights, &mut laws, row - row % WIDEST, end, writer);
                }
            }
        }
    }
}

#[inline(always)]
fn write_moments<S: Simd>(
    rows: &RowsInLanes<'_, S>,
    points: &Points,
    whole: &[Moments<S>],
    vague: &[Mask<S>],
    row: usize,
    joint: &mut Joint,
) {
    if let Some(log_density) = &mut joint.log_density {
        log_density.store(row, 0, rows.observed.equals(0.0).select(f64::NAN, rows.log_density));
    }
    for (a, moments) in whole.iter().enumerate() {
        let residual = points.values.load(rows.simd, row, a) - moments.mean;
        let noise = vague[a].select(residual, rows.coordinates[a].noise * moments.negated_score);
        for (table, result) in [
            (&mut joint.mean, moments.mean),
            (&mut joint.variance, moments.variance),
            (&mut joint.score, -moments.negated_score + 0.0),
            (&mut joint.noise, noise),
        ] {
            if let Some(table) = table {
                table.store(row, a, result);
            }
        }
    }
}

#[inline(never)]
fn hand_on(
    weights: &mut Columns,
    laws: &mut [[Columns; 2]],
    first_row: usize,
    end: usize,
    writer: &mut Writer<'_>,
) {
    weights.resize(end - first_row);
    for (a, law) in laws.iter_mut().enumerate() {
        law.iter_mut().for_each(|columns| columns.resize(end - first_row));
        writer.marginal(first_row, a, &NormalMixture::new(weights, &law[0], &law[1]));
    }
}
