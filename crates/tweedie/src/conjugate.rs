//! Tweedie's formulas kernel by kernel, in a form that does not cancel.
//!
//! A kernel N(m, C) of the prior is the Gaussian case. With V = C + Σ its score is −V⁻¹(y − m) and its
//! Hessian −V⁻¹, so the formulas become closed forms. The posterior is the mixture of those normal laws,
//! each weighted by its kernel's responsibility for the row.

use tweedie_kde::density::e_step::moments::MixtureMoments;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::density::mixture::Kernel;
use tweedie_kde::numeric::simd::triangle::{self, at, size};
use tweedie_kde::numeric::simd::{Lanes, Mask, Simd, scratch, scratch_heap};

pub struct Conjugates<S: Simd, const D: usize> {
    /// The moments of each kernel's posterior, and of the whole.
    pub moments: MixtureMoments<S, D>,
    /// The mean and covariance of the prior without its far outliers; made when first needed.
    bulk: Option<Kernel>,
    negated_score: Vec<Lanes<S>>,
    /// The columns of L⁻¹C and of L⁻¹Σ, where V = L Lᵀ.
    whitened_prior: Vec<Lanes<S>>,
    whitened_noise: Vec<Lanes<S>>,
}

impl<S: Simd, const D: usize> Conjugates<S, D> {
    #[inline(always)]
    pub fn new(responsibilities: &Responsibilities<S, D>) -> Self {
        let (simd, d) = (responsibilities.simd, responsibilities.dimensions());
        Self {
            moments: MixtureMoments::new(responsibilities),
            bulk: None,
            negated_score: scratch_heap::<S, D>(simd, d),
            whitened_prior: scratch_heap::<S, D>(simd, d * d),
            whitened_noise: scratch_heap::<S, D>(simd, d * d),
        }
    }

    /// Follows every `load` of the responsibilities.
    #[inline(always)]
    pub fn update(&mut self, responsibilities: &Responsibilities<S, D>) {
        for k in 0..responsibilities.of_kernels.len() {
            self.gaussian_mean(responsibilities, k);
            if responsibilities.noise_changed {
                self.gaussian_covariance(responsibilities, k);
            }
        }
        let (mut any_vague, mut any_exact) =
            (Mask::none(responsibilities.simd), Mask::none(responsibilities.simd));
        for coordinate in &responsibilities.coordinates[..responsibilities.dimensions()] {
            (any_vague, any_exact) = (any_vague | coordinate.vague, any_exact | coordinate.exact);
        }
        if any_vague.any() {
            self.replace_outlier_kernels(responsibilities);
        }
        if any_exact.any() {
            self.keep_exact_values(responsibilities);
        }
        self.moments.combine(&responsibilities.of_kernels);
    }

    /// y − Σ V⁻¹(y − m), which is also m + C V⁻¹(y − m). Each starts from the end that is nearer.
    #[inline(always)]
    fn gaussian_mean(&mut self, responsibilities: &Responsibilities<S, D>, k: usize) {
        let (d, mut stack) = (responsibilities.dimensions(), [Lanes::splat(responsibilities.simd, 0.0); 9]);
        let negated_score = scratch::<S, D>(&mut stack, &mut self.negated_score, d);
        responsibilities.negated_score(k, negated_score);
        for a in 0..d {
            let value_is_nearer = responsibilities.spread(k, a, a).above(responsibilities.noise[at(a, a)]);
            let (mut from_value, mut from_centre) =
                (responsibilities.values[a], responsibilities.centre(k, a));
            if D != 0 || value_is_nearer.any() {
                from_value = from_value - triangle::row_times(d, &responsibilities.noise, a, negated_score);
            }
            if D != 0 || (!value_is_nearer).any() {
                for b in 0..d {
                    from_centre = responsibilities.spread(k, a, b).mul_add(negated_score[b], from_centre);
                }
            }
            self.moments.vectors[k * d + a] = value_is_nearer.select(from_value, from_centre);
        }
    }

    /// Σ − Σ V⁻¹ Σ, as the product C V⁻¹ Σ.
    #[inline(always)]
    fn gaussian_covariance(&mut self, responsibilities: &Responsibilities<S, D>, k: usize) {
        let d = responsibilities.dimensions();
        let [first, second] = &mut [[Lanes::splat(responsibilities.simd, 0.0); 9]; 2];
        let prior = scratch::<S, D>(first, &mut self.whitened_prior, d * d);
        let noise = scratch::<S, D>(second, &mut self.whitened_noise, d * d);
        for a in 0..d {
            for b in 0..d {
                (prior[a * d + b], noise[a * d + b]) =
                    (responsibilities.spread(k, a, b), responsibilities.noise[at(a, b)]);
            }
            triangle::solve_lower(d, responsibilities.factor(k), &mut prior[a * d..]);
            triangle::solve_lower(d, responsibilities.factor(k), &mut noise[a * d..]);
        }
        let covariance = &mut self.moments.matrices[k * size(d)..][..size(d)];
        for a in 0..d {
            for b in 0..=a {
                covariance[at(a, b)] = triangle::dot(d, &prior[a * d..], &noise[b * d..]);
            }
            covariance[at(a, a)] = covariance[at(a, a)].max(0.0);
        }
    }

    /// Where a row says nothing, the kernels of far outliers stand for the bulk.
    #[inline(always)]
    fn replace_outlier_kernels(&mut self, responsibilities: &Responsibilities<S, D>) {
        let (d, mixture) = (responsibilities.dimensions(), responsibilities.mixture);
        let bulk = self.bulk.get_or_insert_with(|| Kernel::merged(mixture.bulk()));
        for k in (0..mixture.kernels.len()).filter(|&k| mixture.kernels[k].outlier) {
            for a in 0..d {
                let (vague, mean) =
                    (responsibilities.coordinates[a].vague, &mut self.moments.vectors[k * d + a]);
                *mean = vague.select(responsibilities.entries_of(bulk, a, a)[0], *mean);
                for b in 0..=a {
                    let (other, entry) = (
                        responsibilities.coordinates[b].vague,
                        &mut self.moments.matrices[k * size(d) + at(a, b)],
                    );
                    *entry = (vague & other).select(
                        responsibilities.entries_of(bulk, a, b)[1],
                        (vague | other).select(0.0, *entry),
                    );
                }
            }
        }
    }

    /// A coordinate without noise is its own posterior.
    #[inline(always)]
    fn keep_exact_values(&mut self, responsibilities: &Responsibilities<S, D>) {
        let d = responsibilities.dimensions();
        for k in 0..responsibilities.of_kernels.len() {
            for a in 0..d {
                let (exact, mean) =
                    (responsibilities.coordinates[a].exact, &mut self.moments.vectors[k * d + a]);
                *mean = exact.select(responsibilities.values[a], *mean);
                for b in 0..=a {
                    let entry = &mut self.moments.matrices[k * size(d) + at(a, b)];
                    *entry = (exact | responsibilities.coordinates[b].exact).select(0.0, *entry);
                }
            }
        }
    }
}
