//! The law of a count under one kernel: negative binomial, or beta-binomial.
//!
//! Each is taken relative to the saturated likelihood, in the deviance form that stays exact for huge counts
//! and for kernels that are nearly points. With m the prior mean, p the posterior mean and ρ as in
//! `remainder`, a count y in the exposure E under a gamma law of shape α has
//!
//! ℓ = α ln(p/m) + y ln(pE/y) + ρ(α + y) − ρ(α).
//!
//! A binomial has that once for its successes and once for its failures, less ρ(α + β + n) − ρ(α + β).

use super::stirling::{ln_of_ratio, remainder};
use crate::data::counts::CountFamily;
use crate::numeric::simd::{Lanes, Simd};

/// A gamma law of shape α and rate β, or a beta law, in each lane.
#[derive(Clone, Copy)]
pub struct KernelLanes<S: Simd> {
    pub alpha: Lanes<S>,
    pub beta: Lanes<S>,
    /// ρ and its derivatives at α, β and α + β.
    remainders: [[Lanes<S>; 3]; 3],
}

/// ℓ, with its derivatives in the kernel's centre θ and in ω, the logarithm of its variance.
#[derive(Clone, Copy)]
pub struct LogLikelihood<S: Simd> {
    pub value: Lanes<S>,
    pub gradient: [Lanes<S>; 2],
    /// θθ, θω, ωω.
    pub hessian: [Lanes<S>; 3],
}

impl<S: Simd> KernelLanes<S> {
    #[inline(always)]
    pub fn new(alpha: Lanes<S>, beta: Lanes<S>) -> Self {
        let mut remainders = [[alpha; 3]; 3];
        for (place, argument) in remainders.iter_mut().zip([alpha, beta, alpha + beta]) {
            *place = remainder(argument);
        }
        Self { alpha, beta, remainders }
    }

    /// Derivatives that go unused cost nothing.
    #[inline(always)]
    pub fn log_likelihood(&self, family: CountFamily, count: Lanes<S>, size: Lanes<S>) -> LogLikelihood<S> {
        let (alpha, beta, zero) = (self.alpha, self.beta, count.constant(0.0));
        let is_poisson = family == CountFamily::Poisson;
        let prior_size = if is_poisson { beta } else { alpha + beta };
        let over_total = (prior_size + size).recip();
        let (kept, learnt) = (prior_size * over_total, size * over_total);
        let others = if is_poisson { size } else { size - count };
        let residual = (count * beta - others * alpha) * over_total;
        let events = Outcome::of(alpha, self.remainders[0], count, residual, kept, learnt);

        // Derivatives in a = ln α and b = ln β; `share` is da/dθ, and `rest` is −db/dθ.
        let (value, [a, b], [aa, ab, bb], share, rest);
        if is_poisson {
            (value, a, b, share, rest) = (events.value, alpha * events.first, -residual, zero, zero + 1.0);
            (aa, ab) = (alpha * alpha * events.second + a, alpha * learnt);
            bb = -(alpha + count) * kept * learnt;
        } else {
            let failures = Outcome::of(beta, self.remainders[1], others, -residual, kept, learnt);
            let (before, after) = (self.remainders[2], remainder(prior_size + size));
            let (first, second) = (after[1] - before[1], after[2] - before[2] - learnt / prior_size);
            value = events.value + failures.value - (after[0] - before[0]);
            (a, b) = (alpha * (events.first - first), beta * (failures.first - first));
            (aa, ab) = (alpha * alpha * (events.second - second) + a, -alpha * beta * second);
            bb = beta * beta * (failures.second - second) + b;
            (share, rest) = (alpha / prior_size, beta / prior_size);
        }
        LogLikelihood {
            value,
            gradient: [share * a - rest * b, -(a + b)],
            hessian: [
                share * share * aa + rest * rest * bb + share * rest * (a + b - ab * 2.0),
                rest * (ab + bb) - share * (aa + ab),
                aa + ab * 2.0 + bb,
            ],
        }
    }
}

/// The part of ℓ that belongs to one outcome, and of its first two derivatives in that outcome's α.
struct Outcome<S: Simd> {
    value: Lanes<S>,
    first: Lanes<S>,
    second: Lanes<S>,
}

impl<S: Simd> Outcome<S> {
    /// The posterior's α + y is `kept` of the prior's size and `learnt` of the row's; `residual` is (α + y)·kept − α.
    #[inline(always)]
    fn of(
        alpha: Lanes<S>,
        before: [Lanes<S>; 3],
        count: Lanes<S>,
        residual: Lanes<S>,
        kept: Lanes<S>,
        learnt: Lanes<S>,
    ) -> Self {
        let (total, has_events) = (alpha + count, count.above(0.0));
        let (after, over_alpha, over_count) =
            (remainder(total), alpha.recip(), has_events.select(count, 1.0).recip());
        let from_prior = ln_of_ratio(total * kept * over_alpha, residual * over_alpha);
        let from_row = ln_of_ratio(total * learnt * over_count, -residual * over_count);
        Self {
            value: alpha * from_prior + has_events.select(count * from_row, 0.0) + (after[0] - before[0]),
            first: from_prior + (after[1] - before[1]),
            second: after[2] - before[2] - count * over_alpha / total,
        }
    }
}

/// The logarithm of the probability of a count at the true value that suits it best, which ℓ leaves out.
#[inline(always)]
pub fn saturated<S: Simd>(family: CountFamily, count: Lanes<S>, size: Lanes<S>) -> Lanes<S> {
    let terms = [(count, 1.0), (size - count, 1.0), (size, -1.0)];
    let mut sum = count.constant(0.0);
    for &(events, sign) in &terms[..if family == CountFamily::Poisson { 1 } else { 3 }] {
        // y ln y − y − ln y!
        let positive = events.max(f64::MIN_POSITIVE.sqrt().sqrt());
        sum = sum - events.above(0.0).select(remainder(positive)[0] + positive.ln(), 0.0) * sign;
    }
    sum
}

/// Turns logarithms into shares that sum to 1, and returns the logarithm of the total.
#[inline(always)]
pub fn softmax<S: Simd>(terms: &mut [Lanes<S>]) -> Lanes<S> {
    let (mut highest, mut sum) = (terms[0], terms[0].constant(0.0));
    for &term in &*terms {
        highest = highest.max(term);
    }
    for term in &mut *terms {
        *term = (*term - highest).exp();
        sum += *term;
    }
    let scale = sum.recip();
    for term in terms {
        *term = *term * scale;
    }
    highest + sum.ln()
}
