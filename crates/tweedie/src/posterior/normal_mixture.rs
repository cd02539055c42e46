//! A univariate mixture of normal laws and atoms for each row: its tails, quantiles and loss.

use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::random::Generator;
use tweedie_kde::numeric::simd::{Lanes, Level, Mask, Simd, Vectorised};

use crate::posterior::marginal::{Marginal, Place, Statistic, Tail, choose};
use crate::posterior::mode;

/// A quantile is left one Newton step after the logarithm of its tail is this near.
const NEAR_ENOUGH: f64 = 1e-7;
/// Or after a step of the fourth order that is this share of the narrowest component's sd, and changes the tail as little.
const SHORT_ENOUGH: f64 = 1e-2;
/// Bisection stops at this share of the posterior sd.
const NARROW_ENOUGH: f64 = 1e-13;
/// Enough to bisect any bracket down to that, with a Newton step between each two halvings.
const MOST_STEPS: usize = 200;
/// A quantile ignores components that hold less than this share of its tail.
const NEGLIGIBLE: f64 = 1e-11;

/// The columns `first`, `first + step`, …: one for each component.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub columns: &'a Columns,
    pub first: usize,
    pub step: usize,
}

impl<'a> Strided<'a> {
    pub fn whole(columns: &'a Columns) -> Self {
        Self { columns, first: 0, step: 1 }
    }

    fn get(self, row: usize, k: usize) -> f64 {
        self.columns.get(row, self.first + k * self.step)
    }

    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, row: usize, k: usize) -> Lanes<S> {
        self.columns.load(simd, row, self.first + k * self.step)
    }
}

/// A row's weights sum to 1. A component of variance 0 is an atom.
#[derive(Clone, Copy)]
pub struct NormalMixture<'a> {
    weights: &'a Columns,
    means: Strided<'a>,
    variances: Strided<'a>,
    /// The share of each component that the false sign and discovery rates count as a point at 0.
    as_zero: Option<&'a Columns>,
}

impl<'a> NormalMixture<'a> {
    /// Each table has a column for each component.
    pub fn new(weights: &'a Columns, means: &'a Columns, variances: &'a Columns) -> Self {
        Self::strided(weights, Strided::whole(means), Strided::whole(variances))
    }

    pub fn strided(weights: &'a Columns, means: Strided<'a>, variances: Strided<'a>) -> Self {
        Self { weights, means, variances, as_zero: None }
    }

    pub(crate) fn counting_as_zero(self, as_zero: Option<&'a Columns>) -> Self {
        Self { as_zero, ..self }
    }
}

impl Marginal for NormalMixture<'_> {
    fn rows(&self) -> usize {
        self.weights.rows()
    }

    fn evaluate(
        &self,
        level: Level,
        statistic: Statistic<'_>,
        Place { columns, first_row, column }: Place<'_>,
    ) {
        self.evaluate_all(level, &[(statistic, column)], columns, first_row);
    }

    fn evaluate_all(
        &self,
        level: Level,
        statistics: &[(Statistic<'_>, usize)],
        columns: &mut Columns,
        first_row: usize,
    ) {
        let mut statistics = statistics.to_vec();
        for (_, column) in statistics.extract_if(.., |entry| matches!(entry.0, Statistic::Mode)) {
            let (weights, means, covariances) = (self.weights, self.means, self.variances);
            let components = mode::Components { dimensions: 1, weights, means, covariances };
            mode::find(level, components, mode::MAJORITY, Place { columns, first_row, column });
        }
        // A quantile drops components, so it comes last.
        statistics.sort_by_key(|entry| {
            matches!(entry.0, Statistic::LowerQuantile(_) | Statistic::UpperQuantile(_))
        });
        if !statistics.is_empty() {
            level.run_as::<1, _>(Evaluating { mixture: self, statistics: &statistics, columns, first_row });
        }
    }

    fn draw(&self, row: usize, generator: &mut Generator) -> f64 {
        let normal: f64 = generator.sample(StandardNormal);
        let k = choose((0..self.weights.width()).map(|k| self.weights.get(row, k)), generator.random());
        self.means.get(row, k) + self.variances.get(row, k).max(0.0).sqrt() * normal
    }
}

struct Evaluating<'a> {
    mixture: &'a NormalMixture<'a>,
    statistics: &'a [(Statistic<'a>, usize)],
    columns: &'a mut Columns,
    first_row: usize,
}

impl Vectorised for Evaluating<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { mixture, statistics, columns, first_row } = self;
        let components = Vec::with_capacity(mixture.weights.width());
        let mut laws = Laws { zero: Lanes::splat(simd, 0.0), components, atoms: Vec::new() };
        for row in (0..mixture.rows()).step_by(Lanes::<S>::COUNT) {
            laws.load(simd, mixture, row);
            let mut search = None::<Search<S>>;
            for &(statistic, column) in statistics {
                let result = match statistic {
                    Statistic::Mean => laws.moments().0,
                    Statistic::Variance => laws.moments().1,
                    Statistic::LowerQuantile(tail) | Statistic::UpperQuantile(tail) => {
                        if search.take_if(|last| last.tail.probability != tail.probability).is_some() {
                            laws.load(simd, mixture, row);
                        }
                        let prepared =
                            if let Some(prepared) = search { prepared } else { laws.prepare(tail) };
                        search = Some(prepared);
                        // An upper quantile is a lower one of −X, so that a small tail is never found as 1 − F.
                        let sign = if matches!(statistic, Statistic::UpperQuantile(_)) { -1.0 } else { 1.0 };
                        laws.quantile(prepared, sign) * sign + 0.0
                    }
                    Statistic::FalseSignRate => laws.false_sign_rate(simd, mixture.as_zero, row),
                    Statistic::ChanceOfZero => laws.chance_of_zero(simd, mixture.as_zero, row),
                    Statistic::Exceedance(threshold) => laws.beside(threshold).0,
                    Statistic::Loss(threshold) => laws.beside(threshold).1,
                    Statistic::Percentile(population) => laws.percentile(population.normals()),
                    Statistic::Mode => unreachable!("the mode has a job of its own"),
                };
                columns.store(first_row + row, column, result);
            }
        }
    }
}

/// What the searches for both quantiles of a tail share.
#[derive(Clone, Copy)]
struct Search<S: Simd> {
    tail: Tail,
    mean: Lanes<S>,
    sd: Lanes<S>,
    /// The greatest 1/sd of a component.
    sharpest: Lanes<S>,
}

#[derive(Clone, Copy)]
struct NormalLaw<S: Simd> {
    weight: Lanes<S>,
    mean: Lanes<S>,
    variance: Lanes<S>,
    /// 1/sd, or 0 for an atom.
    inverse_sd: Lanes<S>,
}

impl<S: Simd> NormalLaw<S> {
    #[inline(always)]
    fn is_continuous(&self) -> Mask<S> {
        self.inverse_sd.above(0.0)
    }
}

/// The mixtures of the rows in the lanes.
struct Laws<S: Simd> {
    zero: Lanes<S>,
    components: Vec<NormalLaw<S>>,
    /// For a quantile, the places and weights of the components that are atoms in any lane. The place is NaN in the others.
    atoms: Vec<[Lanes<S>; 2]>,
}

impl<S: Simd> Laws<S> {
    #[inline(always)]
    fn load(&mut self, simd: S, mixture: &NormalMixture<'_>, row: usize) {
        self.components.clear();
        for k in 0..mixture.weights.width() {
            let weight = mixture.weights.load(simd, row, k);
            let (mean, variance) = (mixture.means.load(simd, row, k), mixture.variances.load(simd, row, k));
            let inverse_sd = variance.above(0.0).select(variance.max(f64::MIN_POSITIVE).recip_sqrt(), 0.0);
            self.components.push(NormalLaw { weight, mean, variance, inverse_sd });
        }
    }

    /// The mean and variance, from offsets to the heaviest component, so that nothing large cancels.
    #[inline(always)]
    fn moments(&self) -> (Lanes<S>, Lanes<S>) {
        let (mut anchor, mut heaviest, mut first, mut second) = (self.zero, self.zero, self.zero, self.zero);
        for component in &self.components {
            anchor = component.weight.above(heaviest).select(component.mean, anchor);
            heaviest = heaviest.max(component.weight);
        }
        for component in &self.components {
            let offset = component.mean - anchor;
            first = component.weight.mul_add(offset, first);
            second = component.weight.mul_add(offset.mul_add(offset, component.variance), second);
        }
        (anchor + first, second.sub_product(first, first).max(0.0))
    }

    /// P(X > t) and E max(t − X, 0). For N(m, s²), with z = (t − m)/s, they are Φ(−z) and (t − m)Φ(z) + sφ(z).
    #[inline(always)]
    fn beside(&self, threshold: f64) -> (Lanes<S>, Lanes<S>) {
        let (mut exceedance, mut loss) = (self.zero, self.zero);
        for component in &self.components {
            let (gap, continuous) = (-component.mean + threshold, component.is_continuous());
            let (below, above, density) = (gap * component.inverse_sd).normal_law();
            let above = continuous.select(above, gap.below(0.0).select(1.0, 0.0));
            let own = gap.mul_add(below, component.variance * component.inverse_sd * density);
            exceedance = component.weight.mul_add(above, exceedance);
            loss = component.weight.mul_add(continuous.select(own, gap).max(0.0), loss);
        }
        (exceedance.min(1.0), loss)
    }

    /// min(P(X ≤ 0), P(X ≥ 0)). An atom at 0 counts in both.
    #[inline(always)]
    fn false_sign_rate(&self, simd: S, as_zero: Option<&Columns>, row: usize) -> Lanes<S> {
        let (mut low, mut high) = (self.zero, self.zero);
        for (k, component) in self.components.iter().enumerate() {
            let (mut weight, continuous) = (component.weight, component.is_continuous());
            if let Some(as_zero) = as_zero {
                let both = weight * as_zero.load(simd, row, k);
                (weight, low, high) = (weight - both, low + both, high + both);
            }
            let (above, below, _) = (component.mean * component.inverse_sd).normal_law();
            low = weight.mul_add(continuous.select(below, component.mean.above(0.0).select(0.0, 1.0)), low);
            high = weight.mul_add(continuous.select(above, component.mean.below(0.0).select(0.0, 1.0)), high);
        }
        low.min(high).min(1.0)
    }

    #[inline(always)]
    fn chance_of_zero(&self, simd: S, as_zero: Option<&Columns>, row: usize) -> Lanes<S> {
        let mut chance = self.zero;
        for (k, component) in self.components.iter().enumerate() {
            let flagged = if let Some(as_zero) = as_zero { as_zero.load(simd, row, k) } else { self.zero };
            let is_zero = !component.is_continuous() & component.mean.equals(0.0);
            chance = component.weight.mul_add(is_zero.select(1.0, flagged), chance);
        }
        chance.min(1.0)
    }

    /// For X ~ N(m, v) and X′ ~ N(m′, v′), P(X′ < X) = Φ((m − m′)/√(v + v′)). Two equal atoms give 1/2.
    #[inline(always)]
    fn percentile(&self, population: &[[f64; 3]]) -> Lanes<S> {
        let mut sum = self.zero;
        for component in &self.components {
            let counts = component.weight.above(NEGLIGIBLE);
            if !counts.any() {
                continue;
            }
            let mut share = self.zero;
            for &[weight, mean, variance] in population {
                let inverse_sd = (component.variance + variance).max(f64::MIN_POSITIVE).recip_sqrt();
                let (below, _, _) = ((component.mean - mean) * inverse_sd).normal_law();
                share = below.mul_add(weight, share);
            }
            sum = counts.select(component.weight.mul_add(share, sum), sum);
        }
        sum.min(1.0) * 100.0
    }

    /// Sets the atoms apart, and drops what is negligible beside the tail.
    #[inline(always)]
    fn prepare(&mut self, tail: Tail) -> Search<S> {
        let ((mean, variance), mut sharpest, mut kept) = (self.moments(), self.zero, 0);
        self.atoms.clear();
        for k in 0..self.components.len() {
            let component = self.components[k];
            let counts = !component.weight.below(tail.probability * NEGLIGIBLE);
            let (is_atom, is_slab) =
                (counts & !component.is_continuous(), counts & component.is_continuous());
            if is_atom.any() {
                self.atoms.push([is_atom.select(component.mean, f64::NAN), component.weight]);
            }
            if is_slab.any() {
                let (weight, inverse_sd) =
                    (is_slab.select(component.weight, 0.0), is_slab.select(component.inverse_sd, 0.0));
                self.components[kept] = NormalLaw { weight, inverse_sd, ..component };
                (sharpest, kept) = (sharpest.max(inverse_sd), kept + 1);
            }
        }
        self.components.truncate(kept);
        Search { tail, mean, sd: variance.sqrt(), sharpest }
    }

    /// Once it is prepared, for `sign` times X: P(X < x), P(X ≤ x), and the density at x with its first two derivatives.
    #[inline(always)]
    fn distribution(&self, x: Lanes<S>, sign: f64) -> (Lanes<S>, Lanes<S>, [Lanes<S>; 3]) {
        let [mut open, mut density, mut slope, mut curvature] = [self.zero; 4];
        for component in &self.components {
            let (scale, z) =
                (component.inverse_sd, x.sub_product(component.mean, sign) * component.inverse_sd);
            let (below, _, bell) = z.normal_law();
            let own = component.weight * scale * bell;
            (open, density) = (component.weight.mul_add(below, open), density + own);
            slope = slope.sub_product(own * scale, z);
            curvature = (own * scale * scale).mul_add(z.mul_add(z, -1.0), curvature);
        }
        let mut on_atoms = self.zero;
        for &[place, weight] in &self.atoms {
            open += (place * sign).below(x).select(weight, 0.0);
            on_atoms += (place * sign).equals(x).select(weight, 0.0);
        }
        (open, open + on_atoms, [density, slope, curvature])
    }

    /// The atom strictly between the ends that is nearest to their middle, or else the middle; and the lanes that have one.
    #[inline(always)]
    fn atom_between(&self, low: Lanes<S>, high: Lanes<S>, sign: f64) -> (Lanes<S>, Mask<S>) {
        let middle = (low + high) * 0.5;
        let (mut atom, mut least) = (middle, self.zero + f64::INFINITY);
        for &[place, _] in &self.atoms {
            let place = place * sign;
            let distance = (place - middle).abs();
            let nearer = place.above(low) & place.below(high) & distance.below(least);
            (atom, least) = (nearer.select(place, atom), nearer.select(distance, least));
        }
        (atom, least.below(f64::INFINITY))
    }

    /// For `sign` times X, the least x for which P(X ≤ x) reaches the tail, by Householder's method on ln P within a bracket. A step stops
    /// at an atom that it would cross, since that may be the answer.
    #[inline(always)]
    fn quantile(&self, Search { tail, mean, sd, sharpest }: Search<S>, sign: f64) -> Lanes<S> {
        let (p, mean, (down, up)) = (tail.probability, mean * sign, tail.bracket());
        let narrow = (sd * NARROW_ENOUGH).max(mean.abs() * f64::EPSILON);
        let (mut low, mut high) = (mean - sd.mul_add(down, narrow), mean + sd.mul_add(up, narrow));
        let (mut x, mut searching, mut last_step) = (mean - sd * tail.sds, sd.above(0.0), high - low);
        for _ in 0..MOST_STEPS {
            if !searching.any() {
                break;
            }
            let (open, closed, densities) = self.distribution(x, sign);
            let short = closed.below(p);
            searching = searching & (short | !open.below(p));
            (low, high) = (short.select(x, low), short.select(high, x));
            let probability = short.select(closed, open);
            let excess = (probability.max(f64::MIN_POSITIVE) / p).ln();
            let step = householder_step(excess, probability, densities);
            let aim = x - step;
            let sound =
                step.abs().below(last_step) & !(aim.below(low) | aim.above(high)) & probability.above(0.0);
            let (atom, stops) =
                self.atom_between(sound.select(x.min(aim), low), sound.select(x.max(aim), high), sign);
            let steps = sound & !stops;
            (x, last_step) =
                (searching.select(steps.select(aim, atom), x), steps.select(step.abs() * 0.75, high - low));
            let is_short = (step.abs() * sharpest).max(excess.abs()).below(SHORT_ENOUGH);
            let is_done = steps & (is_short | excess.abs().below(NEAR_ENOUGH));
            searching = searching & !is_done & (stops | (high - low).above(narrow));
        }
        x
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
