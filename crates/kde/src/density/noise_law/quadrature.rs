//! The noise levels of a row: a few points that stand for its posterior of ln σ², which is a mixture.
//!
//! A trapezoid rule suits one kernel. Kernels that are narrower than the mixture would fall between its nodes, so each
//! has a rule of its own, and Gauss quadrature condenses all their nodes.

use super::LEVELS;
use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::Points;
use crate::density::counts::CountKernel;
use crate::density::counts::likelihood::softmax;
use crate::numeric::columns::Columns;
use crate::numeric::simd::gauss_rule::{Mass, gauss_rule};
use crate::numeric::simd::{Lanes, Simd, Vectorised};

/// The nodes are this many posterior sds apart, at which the rule's error is about 10⁻⁴, and this many lie below the mean.
const SPACING: f64 = 1.15;
const NODES_BELOW: f64 = 2.5;
/// The upper nodes spread out, each gap's excess by this power of e, until the last leaves out about e^(−TAIL) of the
/// posterior. A null row among 10⁷ can then still be explained by its noise.
const GROWTH: f64 = 0.6;
const TAIL: f64 = 17.0;
/// The moments that are kept are those of the precision to the power 2^(−this). Those of ln σ² would spend too many points on the tail.
const HALVINGS: i32 = 4;
/// A kernel that lies farther from the mixture's mean, in ln σ², is taken to lie this far.
const FARTHEST: f64 = 50.0;

pub struct Quadrature<'a> {
    pub kernels: &'a [CountKernel],
    pub rows: &'a Points,
    pub points: &'a CountPoints,
    pub shares: &'a Columns,
    pub factors: &'a Columns,
    pub resolves_kernels: bool,
}

/// One kernel's posterior.
#[derive(Clone, Copy)]
struct Posterior<S: Simd> {
    share: Lanes<S>,
    shape: Lanes<S>,
    /// The mode of ln σ², from the mean of all kernels' modes.
    offset: Lanes<S>,
}

/// At each level, the precision in units of that at the mean of the modes, and the weight.
type Rule<S> = [[Lanes<S>; 2]; LEVELS];

impl Vectorised for Quadrature<'_> {
    /// The variances at each level, and the logarithms of their weights.
    type Output = (Vec<Columns>, Columns);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let Self { kernels, rows, points, shares, factors, resolves_kernels } = self;
        let mut variances = vec![Columns::zeros(1, points.len()); LEVELS];
        let (mut log_weights, zero) = (Columns::zeros(LEVELS, points.len()), Lanes::splat(simd, 0.0));
        let mut posteriors = vec![Posterior { share: zero, shape: zero, offset: zero }; kernels.len()];
        let mut condenser = Condenser { kernels, own_rules: Vec::new(), law: Vec::new() };
        let parameters = Vec::from_iter(kernels.iter().map(|kernel| kernel.parameters(CountFamily::Poisson)));
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let mut centre = zero;
            for (k, &[alpha, beta]) in parameters.iter().enumerate() {
                let (share, shape) = (shares.load(simd, row, k), points.counts.load(simd, row, 0) + alpha);
                let mode = ((points.sizes.load(simd, row, 0) + beta) / shape).ln();
                (posteriors[k], centre) =
                    (Posterior { share, shape, offset: mode }, share.mul_add(mode, centre));
            }
            for posterior in &mut posteriors {
                posterior.offset = posterior.offset - centre;
            }
            let rule =
                if resolves_kernels { condenser.rule(&posteriors) } else { trapezoid(&posteriors, TAIL) };
            let is_finite = rows.noise.load(simd, row, 0).below(f64::INFINITY);
            let typical = is_finite.select(centre.exp() * factors.load(simd, row, 0), f64::INFINITY);
            for (j, [precision, weight]) in rule.into_iter().enumerate() {
                variances[j].store(row, 0, typical / precision);
                log_weights.store(row, j, weight.max(f64::MIN_POSITIVE).ln());
            }
        }
        (variances, log_weights)
    }
}

/// Kept from one vector of rows to the next.
struct Condenser<'a, S: Simd> {
    kernels: &'a [CountKernel],
    /// Each kernel's last shape, and its rule about its own mode, with the roots of the precisions and of the weights.
    own_rules: Vec<(Lanes<S>, Rule<S>)>,
    law: Vec<Mass<S>>,
}

impl<S: Simd> Condenser<'_, S> {
    #[inline(always)]
    fn rule(&mut self, posteriors: &[Posterior<S>]) -> Rule<S> {
        let zero = posteriors[0].share.constant(0.0);
        self.own_rules.resize(posteriors.len(), (zero, [[zero; 2]; LEVELS]));
        self.law.clear();
        for (k, &Posterior { share, shape, offset }) in posteriors.iter().enumerate() {
            let (last_shape, own) = &mut self.own_rules[k];
            if (!shape.equals(*last_shape)).any() {
                // The far tail of a light kernel would take levels from that of the others.
                let tail = (TAIL + self.kernels[k].weight.ln() / 2.0).max(1.0);
                (*last_shape, *own) =
                    (shape, trapezoid(&[Posterior { share: zero + 1.0, shape, offset: zero }], tail));
                for [precision, weight] in own.iter_mut() {
                    for _ in 0..HALVINGS {
                        *precision = precision.sqrt();
                    }
                    *weight = weight.sqrt();
                }
            }
            let (scale, root) =
                ((offset.max(-FARTHEST).min(FARTHEST) * -0.5f64.powi(HALVINGS)).exp(), share.sqrt());
            for &[place, weight] in own.iter() {
                self.law.push(Mass::new(place * scale, weight * root));
            }
        }
        let mut rule = gauss_rule(&mut self.law);
        for [precision, _] in &mut rule {
            for _ in 0..HALVINGS {
                *precision = *precision * *precision;
            }
        }
        rule
    }
}

/// One rule for all of these kernels. Each keeps its share, even one that is too narrow for the nodes.
#[inline(always)]
fn trapezoid<S: Simd>(posteriors: &[Posterior<S>], tail: f64) -> Rule<S> {
    let (zero, last) = (posteriors[0].share.constant(0.0), (LEVELS - 1) as f64);
    let (mut spread, mut reach) = (zero, zero);
    for &Posterior { share, shape, offset } in posteriors {
        let variance = shape.recip();
        spread = share.mul_add(offset.mul_add(offset, variance), spread);
        // Δ above its mode, the log density has fallen by shape·(Δ + e^(−Δ) − 1).
        let depth = (share.max(f64::MIN_POSITIVE).ln() + tail).max(0.0);
        let fall = depth * variance;
        reach = reach.max((offset + fall + (fall * 2.0).sqrt().min(1.0)) * depth.min(1.0));
    }
    let step = spread.sqrt() * SPACING;
    let stretch = (reach - step * (last - NODES_BELOW)).max(0.0);
    let ([mut nodes, mut gaps, mut own], mut rule) = ([[zero; LEVELS]; 3], [[zero; 2]; LEVELS]);
    for j in 0..LEVELS {
        let bend = (GROWTH * (j as f64 - last)).exp();
        nodes[j] = stretch.mul_add(bend, step * (j as f64 - NODES_BELOW));
        (rule[j][0], gaps[j]) = ((-nodes[j]).exp(), stretch.mul_add(GROWTH * bend, step).ln());
    }
    for &Posterior { share, shape, offset } in posteriors {
        let ratio = offset.min(300.0).exp();
        for j in 0..LEVELS {
            own[j] = gaps[j].sub_product(shape, rule[j][0].mul_add(ratio, nodes[j]));
        }
        softmax(&mut own);
        for j in 0..LEVELS {
            rule[j][1] = share.mul_add(own[j], rule[j][1]);
        }
    }
    rule
}
