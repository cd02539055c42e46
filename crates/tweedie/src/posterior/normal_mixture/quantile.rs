//! The least x for which P(X ≤ x) reaches a tail, by Householder's method on ln P within a bracket.

use tweedie_kde::numeric::simd::{Lanes, Mask, Simd};

use super::{Laws, NEGLIGIBLE, NormalLaw};
use crate::posterior::marginal::Tail;

/// A quantile is left one Newton step after the logarithm of its tail is this near.
const NEAR_ENOUGH: f64 = 1e-7;
/// Or after a step of the fourth order that is this share of the narrowest component's sd, and changes the tail as little.
const SHORT_ENOUGH: f64 = 1e-2;
/// Bisection stops at this share of the posterior sd.
const NARROW_ENOUGH: f64 = 1e-13;
/// Enough to bisect any bracket down to that, with a Newton step between each two halvings.
const MOST_STEPS: usize = 200;

pub struct Quantile {
    pub tail: Tail,
    /// An upper quantile has −1. It is a lower one of −X, so that a small tail is never found as 1 − F.
    pub sign: f64,
    pub column: usize,
}

/// The mixtures of the rows in the lanes, with their atoms set apart, and without what is negligible beside a tail.
pub struct Solver<S: Simd> {
    slabs: Vec<NormalLaw<S>>,
    /// The places and weights of the components that are atoms in any lane. The place is NaN in the others.
    atoms: Vec<[Lanes<S>; 2]>,
    mean: Lanes<S>,
    sd: Lanes<S>,
    /// The greatest 1/sd of a slab.
    sharpest: Lanes<S>,
}

/// The state of one quantile of `sign` times X.
#[derive(Clone, Copy)]
struct Search<S: Simd> {
    sign: f64,
    x: Lanes<S>,
    low: Lanes<S>,
    high: Lanes<S>,
    narrow: Lanes<S>,
    last_step: Lanes<S>,
    searching: Mask<S>,
}

/// P(X < x), P(X ≤ x), and the density at x with its first two derivatives.
#[derive(Clone, Copy)]
struct Distribution<S: Simd> {
    open: Lanes<S>,
    closed: Lanes<S>,
    densities: [Lanes<S>; 3],
}

impl<S: Simd> Solver<S> {
    #[inline(always)]
    pub fn new(zero: Lanes<S>) -> Self {
        Self { slabs: Vec::new(), atoms: Vec::new(), mean: zero, sd: zero, sharpest: zero }
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, laws: &Laws<S>, tail: Tail) {
        let (mean, variance) = laws.moments();
        (self.mean, self.sd, self.sharpest) = (mean, variance.sqrt(), laws.zero);
        self.slabs.clear();
        self.atoms.clear();
        for &component in &laws.components {
            let counts = !component.weight.below(tail.probability * NEGLIGIBLE);
            let (is_atom, is_slab) =
                (counts & !component.is_continuous(), counts & component.is_continuous());
            if is_atom.any() {
                self.atoms.push([is_atom.select(component.mean, f64::NAN), component.weight]);
            }
            if is_slab.any() {
                let (weight, inverse_sd) =
                    (is_slab.select(component.weight, 0.0), is_slab.select(component.inverse_sd, 0.0));
                self.slabs.push(NormalLaw { weight, inverse_sd, ..component });
                self.sharpest = self.sharpest.max(inverse_sd);
            }
        }
    }

    /// One or two quantiles of the prepared tail. Their steps alternate, since one alone would wait for each of its own.
    #[inline(always)]
    pub fn solve(&self, quantiles: &[Quantile]) -> [Lanes<S>; 2] {
        let (count, p, zero) = (quantiles.len(), quantiles[0].tail.probability, self.sd.constant(0.0));
        let mut searches = [self.start(&quantiles[0]), self.start(&quantiles[count - 1])];
        let mut distributions = [Distribution { open: zero, closed: zero, densities: [zero; 3] }; 2];
        for _ in 0..MOST_STEPS {
            let is_open = [searches[0].searching.any(), count > 1 && searches[1].searching.any()];
            if is_open == [false; 2] {
                break;
            }
            for side in 0..2 {
                if is_open[side] {
                    distributions[side] = self.distribution(searches[side].x, searches[side].sign);
                }
            }
            for side in 0..2 {
                if is_open[side] {
                    self.advance(&mut searches[side], distributions[side], p);
                }
            }
        }
        [searches[0].x * searches[0].sign + 0.0, searches[1].x * searches[1].sign + 0.0]
    }

    #[inline(always)]
    fn start(&self, &Quantile { tail, sign, .. }: &Quantile) -> Search<S> {
        let (mean, sd, (down, up)) = (self.mean * sign, self.sd, tail.bracket());
        let narrow = (sd * NARROW_ENOUGH).max(mean.abs() * f64::EPSILON);
        let (low, high) = (mean - sd.mul_add(down, narrow), mean + sd.mul_add(up, narrow));
        Search {
            sign,
            x: mean - sd * tail.sds,
            low,
            high,
            narrow,
            last_step: high - low,
            searching: sd.above(0.0),
        }
    }

    /// That of `sign` times X.
    #[inline(always)]
    fn distribution(&self, x: Lanes<S>, sign: f64) -> Distribution<S> {
        let [mut open, mut on_atoms, mut density, mut slope, mut curvature] = [x.constant(0.0); 5];
        for slab in &self.slabs {
            let (scale, z) = (slab.inverse_sd, x.sub_product(slab.mean, sign) * slab.inverse_sd);
            let (below, _, bell) = z.normal_law();
            let own = slab.weight * scale * bell;
            (open, density) = (slab.weight.mul_add(below, open), density + own);
            slope = slope.sub_product(own * scale, z);
            curvature = (own * scale * scale).mul_add(z.mul_add(z, -1.0), curvature);
        }
        for &[place, weight] in &self.atoms {
            open += (place * sign).below(x).select(weight, 0.0);
            on_atoms += (place * sign).equals(x).select(weight, 0.0);
        }
        Distribution { open, closed: open + on_atoms, densities: [density, slope, curvature] }
    }

    /// A step stops at an atom that it would cross, since that may be the answer.
    #[inline(always)]
    fn advance(
        &self,
        search: &mut Search<S>,
        Distribution { open, closed, densities }: Distribution<S>,
        p: f64,
    ) {
        let (Search { sign, x, narrow, .. }, short) = (*search, closed.below(p));
        let searching = search.searching & (short | !open.below(p));
        let (low, high) = (short.select(x, search.low), short.select(search.high, x));
        let probability = short.select(closed, open);
        let excess = (probability.max(f64::MIN_POSITIVE) * p.recip()).ln();
        let step = householder_step(excess, probability, densities);
        let aim = x - step;
        let sound =
            step.abs().below(search.last_step) & !(aim.below(low) | aim.above(high)) & probability.above(0.0);
        let (atom, stops) =
            self.atom_between(sound.select(x.min(aim), low), sound.select(x.max(aim), high), sign);
        let steps = sound & !stops;
        let is_short = (step.abs() * self.sharpest).max(excess.abs()).below(SHORT_ENOUGH);
        let is_done = steps & (is_short | excess.abs().below(NEAR_ENOUGH));
        *search = Search {
            x: searching.select(steps.select(aim, atom), x),
            low,
            high,
            last_step: steps.select(step.abs() * 0.75, high - low),
            searching: searching & !is_done & (stops | (high - low).above(narrow)),
            ..*search
        };
    }

    /// The atom strictly between the ends that is nearest to their middle, or else the middle; and the lanes that have one.
    #[inline(always)]
    fn atom_between(&self, low: Lanes<S>, high: Lanes<S>, sign: f64) -> (Lanes<S>, Mask<S>) {
        let middle = (low + high) * 0.5;
        let (mut atom, mut least) = (middle, middle.constant(f64::INFINITY));
        for &[place, _] in &self.atoms {
            let place = place * sign;
            let distance = (place - middle).abs();
            let nearer = place.above(low) & place.below(high) & distance.below(least);
            (atom, least) = (nearer.select(place, atom), nearer.select(distance, least));
        }
        (atom, least.below(f64::INFINITY))
    }
}

/// The step back to the root of g = ln P − ln p, from g, P, and the first three derivatives of P. It is Newton's, g/g′,
/// times a factor that makes its error of the fourth order. Far from the root, that factor is not trusted.
#[inline(always)]
fn householder_step<S: Simd>(excess: Lanes<S>, probability: Lanes<S>, densities: [Lanes<S>; 3]) -> Lanes<S> {
    let inverse = densities[0].recip();
    let newton = excess * probability * inverse;
    let (slope, curvature) = (newton * densities[1] * inverse, newton * newton * densities[2] * inverse);
    // newton·g″/g′ and newton²·g‴/g′
    let (second, third) = (slope - excess, curvature + excess * (excess * 2.0 - slope * 3.0));
    let factor = second.mul_add(-0.5, 1.0) / third.mul_add(1.0 / 6.0, -second + 1.0);
    (factor.above(0.25) & factor.below(4.0)).select(newton * factor, newton)
}
