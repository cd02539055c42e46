//! The law of the true noise, where each standard error s was estimated on ν degrees of freedom.
//!
//! Given the true variance σ², νs²/σ² is χ²_ν. So the precision 1/σ² has the likelihood of a Poisson rate with
//! ν/2 events in the exposure νs²/2, and a mixture of gamma laws is conjugate to it. One kernel is limma's model.

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::{NoiseForm, Points};
use crate::density::counts::CountMixture;
use crate::density::counts::likelihood::softmax;
use crate::error::{Result, require};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// More degrees of freedom count as this many, at which a standard error is known to 10⁻⁴.
pub const LARGEST_DF: f64 = 1e8;
/// The noise levels of a row: the nodes of a trapezoid rule in ln σ².
pub const LEVELS: usize = 10;
/// The nodes are this many posterior sds apart, at which the rule's error is about 10⁻⁴, and this many lie below the mean.
const SPACING: f64 = 1.15;
const NODES_BELOW: f64 = 2.5;
/// The upper nodes spread out, each gap's excess by this power of e, until the last leaves out about e^(−TAIL) of the
/// posterior. A null row among 10⁷ can then still be explained by its noise.
const GROWTH: f64 = 0.6;
const TAIL: f64 = 17.0;
/// A stated variance of 0 stands for this share of the typical one, which changes no posterior.
const LEAST_SHARE: f64 = 1e-30;

#[derive(Clone, Debug, PartialEq)]
pub struct NoiseLaw {
    /// The law of f(ν)/σ². If covariates predict the noise, its trend has their shift.
    pub precisions: CountMixture,
    pub trend: DfTrend,
}

/// f(ν) = (ν + 1)^power, within a range of ν. The mean of a larger sample has less noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DfTrend {
    pub power: f64,
    pub range: [f64; 2],
}

impl DfTrend {
    /// No row of a fit is a sample of one, so such a row is given the noise of one member of the largest sample.
    pub fn log_factor(&self, df: f64) -> f64 {
        if df == 0.0 {
            return self.log_factor(self.range[1]) + self.range[1].ln_1p();
        }
        if self.power == 0.0 { 0.0 } else { self.power * df.clamp(self.range[0], self.range[1]).ln_1p() }
    }
}

/// The posterior of each row's noise variance, given its standard error alone.
pub struct NoiseLevels {
    /// The rows at each level, as though that noise were known.
    pub points: Vec<Points>,
    /// A column for each level.
    pub log_weights: Columns,
}

impl NoiseLevels {
    /// The harmonic mean of a row's noise variance, which under one kernel is limma's moderated variance.
    pub fn moderated(&self, row: usize) -> f64 {
        let precision = |j: usize| self.log_weights.get(row, j).exp() / self.points[j].noise.get(row, 0);
        (0..LEVELS).map(precision).sum::<f64>().recip()
    }
}

impl NoiseLaw {
    /// `rows` have the form [`NoiseForm::Estimated`].
    pub fn levels(&self, level: Level, rows: &Points) -> NoiseLevels {
        let (mut points, least) =
            (CountPoints::new(CountFamily::Poisson), LEAST_SHARE * (-self.precisions.centre()).exp());
        let mut factors = Columns::new(1);
        for row in 0..rows.len() {
            let (variance, df) = (rows.noise.get(row, 0), rows.noise.get(row, 1));
            let variance = if variance.is_finite() { variance } else { least };
            let shift = self
                .precisions
                .trend
                .as_ref()
                .map_or(0.0, |trend| trend.at_row(rows, row).centre.clamp(-200.0, 200.0));
            let log_factor = self.trend.log_factor(df) - shift;
            let factor = if log_factor == 0.0 { 1.0 } else { log_factor.exp() };
            points.push(df / 2.0, df / 2.0 * (variance / factor).max(least), 1.0);
            factors.push(&[factor]);
        }
        let shares = self.precisions.responsibilities(level, &points).of_kernels;
        let kernels: Vec<_> =
            self.precisions.kernels.iter().map(|kernel| kernel.parameters(CountFamily::Poisson)).collect();
        let quadrature =
            Quadrature { kernels: &kernels, rows, points: &points, shares: &shares, factors: &factors };
        let (variances, log_weights) = level.run_as::<1, _>(quadrature);
        let at_level = |noise| Points { form: NoiseForm::Diagonal, noise, ..rows.clone() };
        NoiseLevels { points: variances.into_iter().map(at_level).collect(), log_weights }
    }

    pub fn validate(&self) -> Result<()> {
        let DfTrend { power, range: [low, high] } = self.trend;
        require(power.abs() <= 2.0 && 1.0 <= low && low <= high, "the noise law's trend is out of range")?;
        require(self.precisions.family == CountFamily::Poisson, "the noise law is not of gamma kernels")?;
        self.precisions.validate()
    }
}

struct Quadrature<'a> {
    kernels: &'a [[f64; 2]],
    rows: &'a Points,
    points: &'a CountPoints,
    shares: &'a Columns,
    factors: &'a Columns,
}

impl Vectorised for Quadrature<'_> {
    /// The variances at each level, and the logarithms of their weights.
    type Output = (Vec<Columns>, Columns);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let Self { kernels, rows, points, shares, factors } = self;
        let mut variances = vec![Columns::zeros(1, points.len()); LEVELS];
        let mut log_weights = Columns::zeros(LEVELS, points.len());
        let (zero, last) = (Lanes::splat(simd, 0.0), (LEVELS - 1) as f64);
        let bends: [f64; LEVELS] = std::array::from_fn(|j| (GROWTH * (j as f64 - last)).exp());
        // Each kernel's posterior: its share, its shape, and the mode of ln σ².
        let mut posteriors = vec![[zero; 3]; kernels.len()];
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let (mut centre, mut spread, mut reach) = (zero, zero, zero);
            for (k, &[alpha, beta]) in kernels.iter().enumerate() {
                let (share, shape) = (shares.load(simd, row, k), points.counts.load(simd, row, 0) + alpha);
                posteriors[k] = [share, shape, ((points.sizes.load(simd, row, 0) + beta) / shape).ln()];
                centre = share.mul_add(posteriors[k][2], centre);
            }
            for &[share, shape, mode] in &posteriors {
                let (offset, variance) = (mode - centre, shape.recip());
                spread = share.mul_add(offset.mul_add(offset, variance), spread);
                // Δ above its mode, the log density has fallen by shape·(Δ + e^(−Δ) − 1).
                let depth = (share.max(f64::MIN_POSITIVE).ln() + TAIL).max(0.0);
                let fall = depth * variance;
                reach = reach.max((offset + fall + (fall * 2.0).sqrt().min(1.0)) * depth.min(1.0));
            }
            let step = spread.sqrt() * SPACING;
            let stretch = (reach - step * (last - NODES_BELOW)).max(0.0);
            let ([mut nodes, mut precisions, mut gaps, mut sums, mut own], factor) =
                ([[zero; LEVELS]; 5], factors.load(simd, row, 0));
            for j in 0..LEVELS {
                nodes[j] = stretch.mul_add(bends[j], step * (j as f64 - NODES_BELOW));
                (precisions[j], gaps[j]) = ((-nodes[j]).exp(), stretch.mul_add(GROWTH * bends[j], step).ln());
            }
            // Each kernel keeps its share, even one that is too narrow for the nodes.
            for &[share, shape, mode] in &posteriors {
                let ratio = (mode - centre).min(300.0).exp();
                for j in 0..LEVELS {
                    own[j] = gaps[j].sub_product(shape, precisions[j].mul_add(ratio, nodes[j]));
                }
                softmax(&mut own);
                for j in 0..LEVELS {
                    sums[j] = share.mul_add(own[j], sums[j]);
                }
            }
            let typical = rows
                .noise
                .load(simd, row, 0)
                .below(f64::INFINITY)
                .select(centre.exp() * factor, f64::INFINITY);
            for j in 0..LEVELS {
                variances[j].store(row, 0, typical / precisions[j]);
                log_weights.store(row, j, sums[j].max(f64::MIN_POSITIVE).ln());
            }
        }
        (variances, log_weights)
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, Normal, StudentsT};

    use super::*;
    use crate::density::counts::CountKernel;

    /// Under limma's prior, the noise is Student's t on ν + ν₀ degrees of freedom, scaled by the moderated se.
    #[test]
    fn the_levels_of_one_kernel_give_the_moderated_t() {
        for (df, prior_df, tolerance) in
            [(1.0, 2.0, 0.1), (2.0, 4.0, 0.03), (4.0, 6.0, 0.01), (300.0, 9.0, 0.002)]
        {
            let kernels = vec![CountKernel::new(1.0, -4f64.ln(), 2.0 / prior_df)];
            let precisions = CountMixture::normalised(CountFamily::Poisson, kernels);
            let law = NoiseLaw { precisions, trend: DfTrend { power: 0.0, range: [df; 2] } };
            for (level, stated) in
                Level::available().into_iter().flat_map(|level| [0.0, 3.0, 900.0].map(|s| (level, s)))
            {
                let mut row = Points::new(1, NoiseForm::Estimated);
                row.push(&[0.0], &[stated, df], 1.0);
                let levels = law.levels(level, &row);
                let moderated = ((prior_df * 4.0 + df * stated) / (prior_df + df)).sqrt();
                let student = StudentsT::new(0.0, moderated, df + prior_df).unwrap();
                for y in [0.0, 1.0, 3.0, 6.0].map(|t| t * moderated) {
                    let normal =
                        |j: usize| Normal::new(0.0, levels.points[j].noise.get(0, 0).sqrt()).unwrap().pdf(y);
                    let density: f64 =
                        (0..LEVELS).map(|j| levels.log_weights.get(0, j).exp() * normal(j)).sum();
                    assert!(
                        (density / student.pdf(y) - 1.0).abs() < tolerance,
                        "{df}, {stated}, {y}: {density}"
                    );
                }
            }
        }
    }
}
