//! The joint mode of the posterior mixture.

use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::numeric::simd::triangle::{self, at, size};
use tweedie_kde::numeric::simd::{Lanes, Mask, Simd};

use crate::conjugate::Posterior;

/// The climb starts from this many of the kernels' means: those where the posterior is highest.
const STARTS: usize = 3;
const MOST_STEPS: usize = 500;
/// It stops at a step this short, in the sds of the kernels that it is on.
const SHORTEST_STEP: f64 = 1e-9;
/// A flat kernel is given this share of the posterior's variance, so that it has a density.
const THICKNESS: f64 = 1e-12;
/// The logarithm of a height that no kernel has.
const NOWHERE: f64 = -1e300;

pub struct Mode<S: Simd> {
    pub place: Vec<Lanes<S>>,
    /// For each kernel: the triangle of its precision, and ln of its height at its mean.
    precisions: Vec<Lanes<S>>,
    peaks: Vec<Lanes<S>>,
    /// For each kernel, at `x`: its gradient of ln density, and its share of the height.
    slopes: Vec<Lanes<S>>,
    weights: Vec<Lanes<S>>,
    promise: Vec<Lanes<S>>,
    x: Vec<Lanes<S>>,
    step: Vec<Lanes<S>>,
    curvature: Vec<Lanes<S>>,
}

impl<S: Simd> Mode<S> {
    #[inline(always)]
    pub fn new<const D: usize>(responsibilities: &Responsibilities<S, D>) -> Self {
        let (simd, d, kernels) =
            (responsibilities.simd, responsibilities.dimensions(), responsibilities.of_kernels.len());
        Self {
            place: Lanes::zeros(simd, d),
            precisions: Lanes::zeros(simd, kernels * size(d)),
            peaks: Lanes::zeros(simd, kernels),
            slopes: Lanes::zeros(simd, kernels * d),
            weights: Lanes::zeros(simd, kernels),
            promise: Lanes::zeros(simd, kernels),
            x: Lanes::zeros(simd, d),
            step: Lanes::zeros(simd, d),
            curvature: Lanes::zeros(simd, size(d)),
        }
    }

    #[inline(always)]
    pub fn find<const D: usize>(
        &mut self,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
    ) {
        let (d, means) = (responsibilities.dimensions(), &posterior.moments.vectors);
        let settled = self.heaviest_atom(responsibilities, means);
        if !(!settled).any() {
            return;
        }
        self.prepare(responsibilities, posterior);
        for (k, mean) in means.chunks_exact(d).enumerate() {
            self.x.copy_from_slice(mean);
            self.promise[k] = self.height(d, means);
        }
        let mut best = Lanes::splat(responsibilities.simd, f64::NEG_INFINITY);
        for _ in 0..STARTS.min(self.promise.len()) {
            self.next_start(d, means);
            let height = self.climb(d, means);
            for a in 0..d {
                self.place[a] = (height.above(best) & !settled).select(self.x[a], self.place[a]);
            }
            best = best.max(height);
        }
    }

    /// Returns the rows whose mode it is. A row that belongs to the far outliers keeps its own place.
    #[inline(always)]
    fn heaviest_atom<const D: usize>(
        &mut self,
        responsibilities: &Responsibilities<S, D>,
        means: &[Lanes<S>],
    ) -> Mask<S> {
        let (d, zero) = (responsibilities.dimensions(), Lanes::splat(responsibilities.simd, 0.0));
        let (mut heaviest, mut outlying) = (zero - 1.0, zero);
        for (k, (kernel, &share)) in
            responsibilities.mixture.kernels.iter().zip(&responsibilities.of_kernels).enumerate()
        {
            if kernel.covariance.is_zero() {
                for a in 0..d {
                    self.place[a] = share.above(heaviest).select(means[k * d + a], self.place[a]);
                }
                heaviest = heaviest.max(share);
            } else if kernel.outlier {
                outlying += share;
            }
        }
        heaviest.above(0.0) & outlying.below(0.5)
    }

    #[inline(always)]
    fn prepare<const D: usize>(
        &mut self,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
    ) {
        let d = responsibilities.dimensions();
        self.precisions.copy_from_slice(&posterior.moments.matrices);
        for (k, matrix) in self.precisions.chunks_exact_mut(size(d)).enumerate() {
            for a in 0..d {
                let (whole, own) = (posterior.variance(a), matrix[at(a, a)]);
                let floor = whole.above(1e-140).select(whole * THICKNESS, 1e-152);
                matrix[at(a, a)] = own.above(1e-152).select(own * (1.0 + THICKNESS), floor);
            }
            triangle::factorise(d, matrix);
            let (mantissa, exponent) = triangle::peak_height(d, matrix);
            let counts = responsibilities.of_kernels[k].above(0.0);
            self.peaks[k] =
                counts.select((responsibilities.of_kernels[k] * mantissa).ln() + exponent, NOWHERE);
            if responsibilities.mixture.kernels[k].covariance.is_zero() {
                self.peaks[k] = exponent.constant(NOWHERE);
            }
            triangle::invert(d, matrix);
        }
    }

    /// ln of the posterior density at `x`, up to a constant.
    #[inline(always)]
    fn height(&mut self, d: usize, means: &[Lanes<S>]) -> Lanes<S> {
        let mut highest = self.x[0].constant(NOWHERE);
        for k in 0..self.peaks.len() {
            let slope = &mut self.slopes[k * d..][..d];
            for a in 0..d {
                self.step[a] = means[k * d + a] - self.x[a];
            }
            for a in 0..d {
                slope[a] = triangle::row_times(d, &self.precisions[k * size(d)..], a, &self.step);
            }
            self.weights[k] = triangle::dot(d, slope, &self.step).max(0.0).mul_add(-0.5, self.peaks[k]);
            highest = highest.max(self.weights[k]);
        }
        let mut sum = highest.constant(0.0);
        for weight in &mut self.weights {
            *weight = (*weight - highest).exp();
            sum += *weight;
        }
        highest + sum.ln()
    }

    /// Moves `x` to the most promising mean that has not been tried.
    #[inline(always)]
    fn next_start(&mut self, d: usize, means: &[Lanes<S>]) {
        let mut best = self.x[0].constant(f64::NEG_INFINITY);
        for (&promise, mean) in self.promise.iter().zip(means.chunks_exact(d)) {
            for a in 0..d {
                self.x[a] = promise.above(best).select(mean[a], self.x[a]);
            }
            best = best.max(promise);
        }
        for promise in &mut self.promise {
            *promise = promise.equals(best).select(f64::NEG_INFINITY, *promise);
        }
    }

    /// Each step goes to the precision-weighted mean of the kernels, which never descends.
    #[inline(always)]
    fn climb(&mut self, d: usize, means: &[Lanes<S>]) -> Lanes<S> {
        let mut height = self.height(d, means);
        let mut climbing = height.above(NOWHERE);
        for _ in 0..MOST_STEPS {
            self.step.fill(height.constant(0.0));
            self.curvature.fill(height.constant(0.0));
            for (k, &weight) in self.weights.iter().enumerate() {
                triangle::add_scaled(weight, &self.slopes[k * d..][..d], &mut self.step);
                triangle::add_scaled(weight, &self.precisions[k * size(d)..][..size(d)], &mut self.curvature);
            }
            triangle::factorise(d, &mut self.curvature);
            triangle::solve_lower(d, &self.curvature, &mut self.step);
            climbing =
                climbing & triangle::dot(d, &self.step, &self.step).above(SHORTEST_STEP * SHORTEST_STEP);
            if !climbing.any() {
                break;
            }
            triangle::solve_upper(d, &self.curvature, &mut self.step);
            for a in 0..d {
                self.x[a] = climbing.select(self.x[a] + self.step[a], self.x[a]);
            }
            height = self.height(d, means);
        }
        height
    }
}
