//! The E-step with rows in SIMD lanes: each kernel's responsibility for a row, and its derivatives, at that row's noise.
//!
//! Kernel k has the density N(y; mₖ, Vₖ), where Vₖ = Cₖ + Σ.

use statrs::consts::LN_SQRT_2PI;

use crate::data::points::{NoiseForm, Points};
use crate::data::summary::informative::TELLING_DISTANCE;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::scaling::Scaling;
use crate::density::trend::Trend;
use crate::density::trend::placement::{Placed, PlacedKernel, Placement};
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Mask, Simd, fixed_or, scratch};

/// Stands in for the infinite noise variance of a coordinate that was not observed: 2⁵⁰⁰.
const BOUNDLESS: f64 = f64::from_bits((1023 + 500) << 52);
const LN_BOUNDLESS_SD: f64 = 250.0 * std::f64::consts::LN_2;
/// The sd that stands in for a noise of 0, as a share of the typical noise.
const EXACT_SD: f64 = 1e-7;
const SMALLEST_VARIANCE: f64 = 1e-134;

/// What is special about one coordinate of the loaded rows.
#[derive(Clone, Copy)]
pub struct Coordinate<S: Simd> {
    /// As given, so NaN if missing.
    pub given: Lanes<S>,
    /// Missing, or with infinite noise.
    pub absent: Mask<S>,
    /// Absent, or with so much noise that it says nothing.
    pub vague: Mask<S>,
    /// Without noise.
    pub exact: Mask<S>,
}

pub struct Responsibilities<'a, S: Simd, const D: usize> {
    pub simd: S,
    pub mixture: &'a Mixture,
    dimensions: usize,
    log_weights: Vec<f64>,
    /// For each coordinate, the variance given to exact rows and that past which a row is vague.
    variance_bounds: Vec<(f64, f64)>,
    pub coordinates: Vec<Coordinate<S>>,
    /// y, with 0 where it is absent.
    pub values: Vec<Lanes<S>>,
    /// The triangle of Σ, with finite and positive variances.
    pub noise: Vec<Lanes<S>>,
    /// Whether the last `load` changed the noise, and with it whatever depends on the noise alone.
    pub noise_changed: bool,
    holds_shared_noise: bool,
    trend: Option<&'a Trend>,
    /// Where the trend put the next rows, if it has been asked already.
    placed: Option<Placed<Lanes<S>>>,
    placement: Placement<S>,
    /// In one dimension, each kernel as that places it.
    kernels: Vec<PlacedKernel<S>>,
    scaling: Option<Scaling>,
    factors: Vec<Lanes<S>>,
    heights: Vec<(Lanes<S>, Lanes<S>)>,
    whitened: Vec<Lanes<S>>,
    /// P(kernel | y)
    pub of_kernels: Vec<Lanes<S>>,
    /// p(y) ∝ sum·exp(exponent)
    sum: Lanes<S>,
    exponent: Lanes<S>,
}

impl<'a, S: Simd, const D: usize> Responsibilities<'a, S, D> {
    #[inline(always)]
    pub fn new(simd: S, mixture: &'a Mixture) -> Self {
        let (d, kernels, zero) = (mixture.dimensions(), mixture.kernels.len(), Lanes::splat(simd, 0.0));
        let none = Mask::none(simd);
        Self {
            simd,
            mixture,
            dimensions: d,
            log_weights: mixture.kernels.iter().map(|kernel| kernel.weight.ln()).collect(),
            variance_bounds: variance_bounds(mixture),
            coordinates: vec![Coordinate { given: zero, absent: none, vague: none, exact: none }; d],
            values: vec![zero; d],
            noise: vec![zero; size(d)],
            noise_changed: true,
            holds_shared_noise: false,
            trend: None,
            placed: None,
            placement: Placement::identity(simd),
            kernels: vec![
                PlacedKernel { weight: zero, centre: zero, spread: zero, reweighting: [zero; 2] };
                if D == 1 { kernels } else { 0 }
            ],
            scaling: mixture.scaling(),
            factors: vec![zero; kernels * size(d)],
            heights: vec![(zero, zero); kernels],
            whitened: vec![zero; kernels * d],
            of_kernels: vec![zero; kernels],
            sum: zero,
            exponent: zero,
        }
    }

    /// With each row's kernels where this trend puts them.
    #[inline(always)]
    pub fn placed_by(self, trend: Option<&'a Trend>) -> Self {
        Self { trend, ..self }
    }

    /// Has the trend read these rows, in place of those that are loaded next.
    #[inline(always)]
    pub fn place_as(&mut self, points: &Points, row: usize) {
        if let Some(trend) = self.trend.filter(|trend| trend.follows_stated_se) {
            self.placed = Some(trend.place(self.simd, points, row));
        }
    }

    #[inline(always)]
    pub fn dimensions(&self) -> usize {
        fixed_or::<D>(self.dimensions)
    }

    /// Evaluates the rows from `row` on, one in each lane. Every call must pass one form of noise.
    #[inline(always)]
    pub fn load(&mut self, points: &Points, row: usize) {
        let mut any_missing = Mask::none(self.simd);
        for a in 0..self.dimensions() {
            let given = points.values.load(self.simd, row, a);
            (self.coordinates[a].given, self.values[a]) = (given, given);
            any_missing = any_missing | given.is_nan();
        }
        let shared = points.form.shared().is_some() && self.trend.is_none() && !any_missing.any();
        self.noise_changed = !(shared && self.holds_shared_noise);
        self.holds_shared_noise = shared;
        if self.noise_changed {
            self.load_noise(points, row);
            self.factorise();
        }
        self.weigh();
    }

    #[inline(always)]
    fn load_noise(&mut self, points: &Points, row: usize) {
        for a in 0..self.dimensions() {
            for b in 0..=a {
                self.noise[at(a, b)] = match (&points.form, points.form.position(a, b)) {
                    (NoiseForm::Shared(covariance), _) => Lanes::splat(self.simd, covariance[(a, b)]),
                    (_, Some(position)) => points.noise.load(self.simd, row, position),
                    (_, None) => Lanes::splat(self.simd, 0.0),
                };
            }
            let (given, stated) = (self.coordinates[a].given, self.noise[at(a, a)]);
            let (floor, ceiling) = self.variance_bounds[a];
            let absent = given.is_nan() | !stated.below(f64::INFINITY);
            let exact = stated.equals(0.0) & !absent;
            // However noisy, a value that is far from the others says that it is not one of them.
            let offset = given - self.mixture.kernels[0].mean[a];
            let vague = stated.above(ceiling) & (offset * offset).below(stated * TELLING_DISTANCE.powi(2));
            self.coordinates[a] = Coordinate { given, absent, vague: absent | vague, exact };
            self.values[a] = absent.select(0.0, given);
            self.noise[at(a, a)] = absent.select(BOUNDLESS, exact.select(floor, stated));
            for b in 0..a {
                self.noise[at(a, b)] =
                    (absent | self.coordinates[b].absent).select(0.0, self.noise[at(a, b)]);
            }
        }
        if let Some(scaling) = self.scaling.filter(|_| D == 1) {
            let se = self.coordinates[0].vague.select(f64::INFINITY, self.noise[0].sqrt());
            self.placement.noise_factors = scaling.factors(se);
        }
        if let Some(trend) = self.trend {
            let placed =
                if let Some(placed) = self.placed { placed } else { trend.place(self.simd, points, row) };
            self.placement = match trend.is_plain() {
                true => Placement::plain(placed),
                false => Placement::new(placed, &self.mixture.kernels, self.values[0], self.noise[0]),
            };
        }
        for (placed, kernel) in self.kernels.iter_mut().zip(&self.mixture.kernels) {
            *placed = self.placement.of(kernel);
        }
    }

    #[inline(always)]
    fn factorise(&mut self) {
        let (d, placed, mut stack) = (self.dimensions(), &self.kernels, [self.sum; 9]);
        let (noise, kernels) = (&self.noise[..size(d)], self.mixture.kernels.iter().zip(&self.log_weights));
        let places = self.factors.chunks_exact_mut(size(d)).zip(&mut self.heights);
        for (k, ((kernel, &log_weight), (place, height))) in kernels.zip(places).enumerate() {
            let factor = scratch::<S, D>(&mut stack, place, size(d));
            for a in 0..d {
                for b in 0..=a {
                    factor[at(a, b)] = match D {
                        1 => noise[0] + placed[k].spread,
                        _ => noise[at(a, b)] + kernel.covariance.dense().entries()[a * d + b],
                    };
                }
            }
            triangle::factorise(d, factor);
            let (mantissa, exponent) = triangle::peak_height(d, factor);
            *height = (mantissa, exponent + log_weight);
            if D == 1 {
                let [factor, exponent] = placed[k].reweighting;
                *height = (height.0 * factor, height.1 + exponent);
            }
            if D != 0 {
                place.copy_from_slice(&stack[..size(d)]);
            }
        }
    }

    #[inline(always)]
    fn weigh(&mut self) {
        let (d, placed, mut stack) = (self.dimensions(), &self.kernels, [self.sum; 9]);
        let (values, mut highest) = (&self.values[..d], Lanes::splat(self.simd, f64::MIN));
        let kernels = self.mixture.kernels.iter().zip(self.factors.chunks_exact(size(d))).zip(&self.heights);
        let places = self.whitened.chunks_exact_mut(d).zip(&mut self.of_kernels);
        for (k, (((kernel, factor), height), (place, share))) in kernels.zip(places).enumerate() {
            let whitened = scratch::<S, D>(&mut stack, place, d);
            for a in 0..d {
                whitened[a] = if D == 1 { values[0] - placed[k].centre } else { values[a] - kernel.mean[a] };
            }
            triangle::solve_lower(d, factor, whitened);
            let exponent = triangle::dot(d, whitened, whitened).mul_add(-0.5, height.1);
            (*share, highest) = (exponent, highest.max(exponent));
            if D != 0 {
                place.copy_from_slice(&stack[..d]);
            }
        }
        let mut sum = highest.constant(0.0);
        for (share, height) in self.of_kernels.iter_mut().zip(&self.heights) {
            *share = (*share - highest).exp() * height.0;
            sum += *share;
        }
        let scale = sum.recip();
        for share in &mut self.of_kernels {
            *share = *share * scale;
        }
        (self.sum, self.exponent) = (sum, highest);
    }

    #[inline(always)]
    pub fn weight(&self, k: usize) -> Lanes<S> {
        (if D == 1 { self.kernels[k].weight } else { self.sum.constant(1.0) })
            * self.mixture.kernels[k].weight
    }

    /// Entry a of mₖ.
    #[inline(always)]
    pub fn centre(&self, k: usize, a: usize) -> Lanes<S> {
        if D == 1 { self.kernels[k].centre } else { self.sum.constant(self.mixture.kernels[k].mean[a]) }
    }

    /// Entry (a, b) of Cₖ.
    #[inline(always)]
    pub fn spread(&self, k: usize, a: usize, b: usize) -> Lanes<S> {
        match D {
            1 => self.kernels[k].spread,
            _ => self
                .sum
                .constant(self.mixture.kernels[k].covariance.dense().entries()[a * self.dimensions() + b]),
        }
    }

    /// Those two entries of any other kernel.
    #[inline(always)]
    pub fn entries_of(&self, kernel: &Kernel, a: usize, b: usize) -> [Lanes<S>; 2] {
        if D == 1 {
            let PlacedKernel { centre, spread, .. } = self.placement.of(kernel);
            return [centre, spread];
        }
        [self.sum.constant(kernel.mean[a]), self.sum.constant(kernel.covariance[(a, b)])]
    }

    /// The Cholesky factor of Vₖ.
    #[inline(always)]
    pub fn factor(&self, k: usize) -> &[Lanes<S>] {
        &self.factors[k * size(self.dimensions())..][..size(self.dimensions())]
    }

    /// Vₖ⁻¹(y − mₖ): the kernel's own score, negated.
    #[inline(always)]
    pub fn negated_score(&self, k: usize, into: &mut [Lanes<S>]) {
        let d = self.dimensions();
        into[..d].copy_from_slice(&self.whitened[k * d..][..d]);
        triangle::solve_upper(d, self.factor(k), into);
    }

    /// The triangle of Vₖ⁻¹: the kernel's own Hessian, negated.
    #[inline(always)]
    pub fn precision(&self, k: usize, into: &mut [Lanes<S>]) {
        into[..size(self.dimensions())].copy_from_slice(self.factor(k));
        triangle::invert(self.dimensions(), into);
    }

    /// ln p of the coordinates that were observed.
    #[inline(always)]
    pub fn log_density(&self) -> Lanes<S> {
        let mut log_density = self.sum.ln() + self.exponent;
        for coordinate in &self.coordinates[..self.dimensions()] {
            log_density += coordinate.absent.select(LN_BOUNDLESS_SD, -LN_SQRT_2PI);
        }
        log_density
    }
}

fn variance_bounds(mixture: &Mixture) -> Vec<(f64, f64)> {
    let bounds = |a: usize| match &mixture.typical_noise {
        Some(sds) => ((EXACT_SD * sds[a]).powi(2), mixture.noise_ceiling(a)),
        None => {
            let widest = mixture.kernels.iter().map(|kernel| kernel.covariance[(a, a)]).fold(0.0, f64::max);
            (SMALLEST_VARIANCE.max(EXACT_SD * EXACT_SD * widest), mixture.noise_ceiling(a))
        }
    };
    (0..mixture.dimensions()).map(bounds).collect()
}
