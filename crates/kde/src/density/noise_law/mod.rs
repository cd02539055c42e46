//! The law of the true noise, where each standard error s was estimated on ν degrees of freedom.
//!
//! Given the true variance σ², νs²/σ² is χ²_ν. So the precision 1/σ² has the likelihood of a Poisson rate with
//! ν/2 events in the exposure νs²/2, and a mixture of gamma laws is conjugate to it. One kernel is limma's model.

mod quadrature;

use std::f64::consts::FRAC_2_PI;

use quadrature::Quadrature;

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::{NoiseForm, Points};
use crate::density::counts::CountMixture;
use crate::error::{Result, require};
use crate::numeric::columns::Columns;
use crate::numeric::simd::Level;

/// More degrees of freedom count as this many, at which a standard error is known to 10⁻⁴.
pub const LARGEST_DF: f64 = 1e8;
/// The noise levels of a row.
pub const LEVELS: usize = 10;
/// A stated variance of 0 stands for this share of the typical one, which changes no posterior.
const LEAST_SHARE: f64 = 1e-30;

#[derive(Clone, Debug, PartialEq)]
pub struct NoiseLaw {
    /// The law of f(ν)/σ². If covariates predict the noise, its trend has their shift.
    pub precisions: CountMixture,
    pub trend: DfTrend,
    /// False in a model of format 2, whose levels are the nodes of one trapezoid rule for all kernels.
    pub resolves_kernels: bool,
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
    pub fn new(precisions: CountMixture, trend: DfTrend) -> Self {
        Self { precisions, trend, resolves_kernels: true }
    }

    /// `rows` have the form [`NoiseForm::Estimated`].
    pub fn levels(&self, level: Level, rows: &Points) -> NoiseLevels {
        // The nodes of a table of results come in runs of one noise.
        let is_repeat = |row: usize| {
            self.precisions.trend.is_none() && rows.noise.values_of(row).eq(rows.noise.values_of(row - 1))
        };
        let (mut firsts, mut runs) = (Vec::new(), Vec::with_capacity(rows.len()));
        for row in 0..rows.len() {
            firsts.extend((row == 0 || !is_repeat(row)).then_some(row));
            runs.push(firsts.len() - 1);
        }
        let (variances, log_weights) = if firsts.len() == rows.len() {
            self.quadrature(level, rows)
        } else {
            let (variances, log_weights) = self.quadrature(level, &rows.select(firsts));
            (variances.iter().map(|column| column.select(&runs)).collect(), log_weights.select(&runs))
        };
        let at_level = |noise| Points { form: NoiseForm::Diagonal, noise, ..rows.clone() };
        NoiseLevels { points: variances.into_iter().map(at_level).collect(), log_weights }
    }

    /// Roughly the density of ln s at the first row, blurred as though it had no more than `most_df`.
    pub fn log_se_density(&self, rows: &Points, most_df: f64) -> f64 {
        let (own, mut blurred) = (self.as_counts(rows).0, CountPoints::new(CountFamily::Poisson));
        let (count, size) = (own.counts.get(0, 0), own.sizes.get(0, 0));
        let kept = count.min(most_df / 2.0);
        blurred.push(kept, size * kept / count, 1.0);
        // It is 2c times the chance of c events, whose saturated value is 1/√(2πc) by Stirling's formula.
        let relative = self.precisions.responsibilities(Level::best(), &blurred).relative_log_density;
        relative.get(0, 0).exp() * (FRAC_2_PI * kept).sqrt()
    }

    /// The events and exposures that stand for the rows, and the factor by which each row's noise exceeds the law's.
    fn as_counts(&self, rows: &Points) -> (CountPoints, Columns) {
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
        (points, factors)
    }

    /// The variances at each level, and the logarithms of their weights.
    fn quadrature(&self, level: Level, rows: &Points) -> (Vec<Columns>, Columns) {
        let (points, factors) = self.as_counts(rows);
        let shares = self.precisions.responsibilities(level, &points).of_kernels;
        let quadrature = Quadrature {
            kernels: &self.precisions.kernels,
            rows,
            points: &points,
            shares: &shares,
            factors: &factors,
            resolves_kernels: self.resolves_kernels,
        };
        level.run_as::<1, _>(quadrature)
    }

    pub fn validate(&self) -> Result<()> {
        let DfTrend { power, range: [low, high] } = self.trend;
        require(power.abs() <= 2.0 && 1.0 <= low && low <= high, "the noise law's trend is out of range")?;
        require(self.precisions.family == CountFamily::Poisson, "the noise law is not of gamma kernels")?;
        self.precisions.validate()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

    use super::*;
    use crate::density::counts::CountKernel;
    use crate::numeric::random;

    /// Under limma's prior, the noise is Student's t on ν + ν₀ degrees of freedom, scaled by the moderated se.
    #[test]
    fn the_levels_of_one_kernel_give_the_moderated_t() {
        for (df, prior_df, tolerance) in
            [(1.0, 2.0, 0.1), (2.0, 4.0, 0.03), (4.0, 6.0, 0.01), (300.0, 9.0, 0.002)]
        {
            let kernels = vec![CountKernel::new(1.0, -4f64.ln(), 2.0 / prior_df)];
            let precisions = CountMixture::normalised(CountFamily::Poisson, kernels);
            let law = NoiseLaw::new(precisions, DfTrend { power: 0.0, range: [df; 2] });
            for (level, stated) in
                Level::available().into_iter().flat_map(|level| [0.0, 3.0, 900.0].map(|s| (level, s)))
            {
                let mut row = Points::new(1, NoiseForm::Estimated);
                row.push(&[0.0], &[stated, df], 1.0);
                let levels = law.levels(level, &row);
                let moderated = ((prior_df * 4.0 + df * stated) / (prior_df + df)).sqrt();
                let student = StudentsT::new(0.0, moderated, df + prior_df).unwrap();
                for y in [0.0, 1.0, 3.0, 6.0].map(|t| t * moderated) {
                    let density = density(&levels, y);
                    assert!(
                        (density / student.pdf(y) - 1.0).abs() < tolerance,
                        "{df}, {stated}, {y}: {density}"
                    );
                }
            }
        }
    }

    fn density(levels: &NoiseLevels, y: f64) -> f64 {
        let normal = |j: usize| Normal::new(0.0, levels.points[j].noise.get(0, 0).sqrt()).unwrap().pdf(y);
        (0..LEVELS).map(|j| levels.log_weights.get(0, j).exp() * normal(j)).sum()
    }

    /// Under several kernels the noise is a mixture of such laws, each weighted by its likelihood of the stated variance.
    #[test]
    fn the_levels_of_narrow_kernels_give_the_mixture_of_their_t_laws() {
        let mut rng = random::stream(1, 0);
        for round in 0..2000 {
            let mut uniform = |low: f64, high: f64| rng.random_range(low..high);
            let mut kernels = vec![CountKernel::new(uniform(-16.0, -5.0).exp(), 0.0, 2.0)];
            kernels.extend(
                (0..=round % 4).map(|_| {
                    CountKernel::new(uniform(0.1, 1.0), uniform(-1.5, 1.5), uniform(-6.0, -1.5).exp())
                }),
            );
            let (df, stated) = (uniform(0.7, 4.0).exp(), uniform(-2.0, 1.5).exp());
            let precisions = CountMixture::normalised(CountFamily::Poisson, kernels.clone());
            let law = NoiseLaw::new(precisions, DfTrend { power: 0.0, range: [df; 2] });
            let mut row = Points::new(1, NoiseForm::Estimated);
            row.push(&[0.0], &[stated, df], 1.0);
            let levels = Vec::from_iter(Level::available().into_iter().map(|level| law.levels(level, &row)));

            let student = |kernel: &CountKernel| {
                let (prior_df, variance) = (2.0 / kernel.variance, (-kernel.centre).exp());
                let moderated = ((prior_df * variance + df * stated) / (prior_df + df)).sqrt();
                let (prior, posterior) = (prior_df / 2.0, (prior_df + df) / 2.0);
                let normaliser =
                    |shape: f64, variance: f64| libm::lgamma(shape) - shape * (shape * variance).ln();
                let chance =
                    (normaliser(posterior, moderated * moderated) - normaliser(prior, variance)).exp();
                (kernel.weight * chance, StudentsT::new(0.0, moderated, df + prior_df).unwrap())
            };
            let students = Vec::from_iter(kernels.iter().map(student));
            let mean = |of: &dyn Fn(&StudentsT) -> f64| {
                students.iter().map(|(weight, law)| weight * of(law)).sum::<f64>()
                    / students.iter().map(|pair| pair.0).sum::<f64>()
            };
            for y in (0..24).map(|step| f64::from(step) / 2.0 * levels[0].moderated(0).sqrt()) {
                let (tail, found) = (2.0 * mean(&|law| law.sf(y)), density(&levels[0], y));
                let error = (found / mean(&|law| law.ln_pdf(y).exp())).ln().abs();
                let allowed = if tail > 1e-2 {
                    0.02
                } else if tail > 1e-4 {
                    0.2
                } else {
                    1.0
                };
                assert!(tail < 1e-6 || error < allowed, "{error} at {tail}: {df}, {stated}, {kernels:?}");
                for other in &levels[1..] {
                    let change = (density(other, y) / found - 1.0).abs();
                    assert!(tail < 1e-8 || change < 1e-8, "{change} at {tail}: {df}, {stated}, {kernels:?}");
                }
            }
        }
    }
}
