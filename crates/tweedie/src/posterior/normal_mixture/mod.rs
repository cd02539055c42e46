//! A univariate mixture of normal laws and atoms for each row: its tails, quantiles and loss.

mod quantile;

use quantile::{Quantile, Solver};
use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::random::Generator;
use tweedie_kde::numeric::simd::{Lanes, Level, Mask, Simd, Vectorised};

use crate::posterior::marginal::{Marginal, Place, Statistic, choose};
use crate::posterior::mode;

/// A percentile ignores components that hold less than this, and a quantile those with less than this share of its tail.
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
        let (mut direct, mut quantiles) = (Vec::new(), Vec::new());
        for &(statistic, column) in statistics {
            match statistic {
                Statistic::Mode => {
                    let (weights, means, covariances) = (self.weights, self.means, self.variances);
                    let components = mode::Components { dimensions: 1, weights, means, covariances };
                    mode::find(level, components, mode::MAJORITY, Place { columns, first_row, column });
                }
                Statistic::LowerQuantile(tail) => quantiles.push(Quantile { tail, sign: 1.0, column }),
                Statistic::UpperQuantile(tail) => quantiles.push(Quantile { tail, sign: -1.0, column }),
                _ => direct.push((statistic, column)),
            }
        }
        if !(direct.is_empty() && quantiles.is_empty()) {
            let (statistics, quantiles) = (&direct[..], &quantiles[..]);
            level.run_as::<1, _>(Evaluating { mixture: self, statistics, quantiles, columns, first_row });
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
    quantiles: &'a [Quantile],
    columns: &'a mut Columns,
    first_row: usize,
}

impl Vectorised for Evaluating<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { mixture, statistics, quantiles, columns, first_row } = self;
        let components = Vec::with_capacity(mixture.weights.width());
        let mut laws = Laws { zero: Lanes::splat(simd, 0.0), components };
        let mut solver = Solver::new(laws.zero);
        for row in (0..mixture.rows()).step_by(Lanes::<S>::COUNT) {
            laws.load(simd, mixture, row);
            for &(statistic, column) in statistics {
                let result = match statistic {
                    Statistic::Mean => laws.moments().0,
                    Statistic::Variance => laws.moments().1,
                    Statistic::FalseSignRate => laws.false_sign_rate(simd, mixture.as_zero, row),
                    Statistic::ChanceOfZero => laws.chance_of_zero(simd, mixture.as_zero, row),
                    Statistic::Exceedance(threshold) => laws.beside(threshold).0,
                    Statistic::Loss(threshold) => laws.beside(threshold).1,
                    Statistic::Percentile(population) => laws.percentile(population.normals()),
                    Statistic::Mode | Statistic::LowerQuantile(_) | Statistic::UpperQuantile(_) => {
                        unreachable!("modes and quantiles are searched for")
                    }
                };
                columns.store(first_row + row, column, result);
            }
            for quantiles in quantiles.chunk_by(|x, y| x.tail.probability == y.tail.probability) {
                solver.prepare(&laws, quantiles[0].tail);
                for pair in quantiles.chunks(2) {
                    for (quantile, result) in pair.iter().zip(solver.solve(pair)) {
                        columns.store(first_row + row, quantile.column, result);
                    }
                }
            }
        }
    }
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
}
