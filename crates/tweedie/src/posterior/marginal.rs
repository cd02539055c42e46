//! One coordinate of the posterior, which is a mixture of normal laws and atoms: its tails and quantiles.

use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::numeric::simd::triangle::{at, size};
use tweedie_kde::numeric::simd::{Lanes, Simd};

use crate::conjugate::Posterior;
use crate::output::request::Tail;

/// A quantile is left one Newton step after the logarithm of its tail is this near.
const NEAR_ENOUGH: f64 = 1e-7;
/// Bisection stops at this share of the posterior sd.
const NARROW_ENOUGH: f64 = 1e-13;
/// Enough to bisect any bracket down to that, with a Newton step between each two halvings.
const MOST_STEPS: usize = 200;
/// A quantile ignores kernels that hold less than this share of its tail.
const NEGLIGIBLE: f64 = 1e-14;

#[derive(Clone, Copy)]
struct Part<S: Simd> {
    share: Lanes<S>,
    mean: Lanes<S>,
    /// 1/sd, or 0 for an atom.
    sharpness: Lanes<S>,
}

pub struct Marginal<S: Simd> {
    parts: Vec<Part<S>>,
    mean: Lanes<S>,
    sd: Lanes<S>,
}

impl<S: Simd> Marginal<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { parts: Vec::new(), mean: Lanes::splat(simd, 0.0), sd: Lanes::splat(simd, 0.0) }
    }

    /// Becomes the law of `sign` times coordinate a.
    #[inline(always)]
    pub fn load<const D: usize>(
        &mut self,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
        a: usize,
        sign: f64,
    ) {
        let (d, moments) = (responsibilities.dimensions(), &posterior.moments);
        self.parts.clear();
        for (k, &share) in responsibilities.of_kernels.iter().enumerate() {
            let variance = moments.matrices[k * size(d) + at(a, a)];
            let sharpness = variance.above(0.0).select(variance.sqrt().recip(), 0.0);
            self.parts.push(Part { share, mean: moments.vectors[k * d + a] * sign, sharpness });
        }
        (self.mean, self.sd) = (moments.mean[a] * sign, posterior.variance(a).sqrt());
    }

    /// P(X > threshold)
    #[inline(always)]
    pub fn exceedance(&self, threshold: f64) -> Lanes<S> {
        let mut sum = self.mean.constant(0.0);
        for part in &self.parts {
            let (above, _, _) = ((part.mean - threshold) * part.sharpness).normal_law();
            let atom_above = part.mean.above(threshold).select(1.0, 0.0);
            sum = part.share.mul_add(part.sharpness.above(0.0).select(above, atom_above), sum);
        }
        sum.min(1.0)
    }

    /// min(P(X ≤ 0), P(X ≥ 0)). A kernel that cannot be told from a point at 0 counts in both tails.
    #[inline(always)]
    pub fn false_sign_rate<const D: usize>(
        &self,
        responsibilities: &Responsibilities<S, D>,
        a: usize,
    ) -> Lanes<S> {
        let (mut low, mut high) = (self.mean.constant(0.0), self.mean.constant(0.0));
        for (part, kernel) in self.parts.iter().zip(&responsibilities.mixture.kernels) {
            let (mut above, mut below) = (low.constant(1.0), low.constant(1.0));
            if !kernel.null.contains(&a) {
                (above, below, _) = (part.mean * part.sharpness).normal_law();
            }
            let spread = part.sharpness.above(0.0);
            low = part.share.mul_add(spread.select(below, part.mean.above(0.0).select(0.0, 1.0)), low);
            high = part.share.mul_add(spread.select(above, part.mean.below(0.0).select(0.0, 1.0)), high);
        }
        low.min(high).min(1.0)
    }

    /// P(X ≤ x), and the density at x.
    #[inline(always)]
    fn law(&self, x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let (mut probability, mut density) = (x.constant(0.0), x.constant(0.0));
        for part in &self.parts {
            let (spread, mut below) = (part.sharpness.above(0.0), x.below(part.mean).select(0.0, 1.0));
            if (spread & part.share.above(0.0)).any() {
                let (normal_below, _, bell) = ((x - part.mean) * part.sharpness).normal_law();
                below = spread.select(normal_below, below);
                density = (part.share * part.sharpness).mul_add(bell, density);
            }
            probability = part.share.mul_add(below, probability);
        }
        (probability, density)
    }

    /// The least x for which P(X ≤ x) reaches the tail: Newton's method on ln P, kept in a bracket.
    #[inline(always)]
    pub fn quantile(&mut self, tail: Tail) -> Lanes<S> {
        let p = tail.probability;
        for part in &mut self.parts {
            part.share = part.share.below(p * NEGLIGIBLE).select(0.0, part.share);
        }
        // Cantelli's inequality gives the bracket; the margin keeps an atom off its ends.
        let odds = ((1.0 - p) / p).sqrt();
        let (mut low, mut high) = (self.mean - self.sd * (1.01 * odds), self.mean + self.sd * (1.01 / odds));
        let narrow = (self.sd * NARROW_ENOUGH).max(self.mean.abs() * f64::EPSILON);
        let (mut x, mut last_step) = (self.mean - self.sd * tail.sds, high - low);
        let mut searching = self.sd.above(0.0);
        let mut solved = !searching;
        for _ in 0..MOST_STEPS {
            if !searching.any() {
                break;
            }
            let (probability, density) = self.law(x);
            let short = probability.below(p);
            (low, high) = ((searching & short).select(x, low), (searching & !short).select(x, high));
            let excess = (probability.max(f64::MIN_POSITIVE) / p).ln();
            let step = excess * probability / density;
            let newton = x - step;
            let sound = step.abs().below(last_step)
                & !(newton.below(low) | newton.above(high))
                & probability.above(0.0);
            let next = sound.select(newton, (low + high) * 0.5);
            (x, last_step) = (searching.select(next, x), sound.select(step.abs() * 0.75, high - low));
            solved = solved | (searching & sound & excess.abs().below(NEAR_ENOUGH));
            searching = searching & !solved & (high - low).above(narrow);
        }
        // Where the bracket closed instead, it did so on an atom.
        for part in &self.parts {
            let outside = solved | part.mean.below(low) | part.mean.above(high) | part.sharpness.above(0.0);
            x = (!outside & part.share.above(0.0)).select(part.mean, x);
        }
        x
    }
}

/// P(Yₐ ≤ yₐ) under p.
#[inline(always)]
pub fn predictive_quantile<S: Simd, const D: usize>(
    responsibilities: &Responsibilities<S, D>,
    a: usize,
) -> Lanes<S> {
    let mut sum = Lanes::splat(responsibilities.simd, 0.0);
    for kernel in &responsibilities.mixture.kernels {
        let sd = (responsibilities.spread(kernel, a, a) + responsibilities.noise[at(a, a)]).sqrt();
        let (below, _, _) =
            ((responsibilities.values[a] - responsibilities.centre(kernel, a)) / sd).normal_law();
        sum = below.mul_add(kernel.weight, sum);
    }
    responsibilities.coordinates[a].absent.select(f64::NAN, sum.min(1.0))
}
