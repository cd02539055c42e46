//! How well a model fits a batch, and how much error it is estimated to leave.

use serde::{Deserialize, Serialize};
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::data::summary::RowKind;
use tweedie_kde::warning::Warning;

use crate::output::request::Quantity;
use crate::output::result_block::ResultBlock;

/// Winners crowd against their least |z|: their mean lies within this many of their sds of it, where that of a
/// hundred normal values lies 2.5 away.
const CROWDING: f64 = 1.7;

/// Means over the rows that are noisy measurements. Each error is a squared error, summed over
/// the observed coordinates. All of them flatter a model that is judged on the rows it was fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Assessment {
    /// ln p.
    pub log_likelihood: f64,
    /// The error of the raw values: the noise variance.
    pub error_before: f64,
    /// The error of the posterior means, if the model is right.
    pub posterior_variance: f64,
    /// The same error by Stein's unbiased estimate, which holds whether or not the model is right.
    /// It is noisy on few rows, and can be negative. With estimated standard errors it is approximate, and
    /// counts have no such estimate, so that for them it repeats `posterior_variance`.
    pub stein_estimate: f64,
}

impl Assessment {
    #[doc(hidden)]
    pub fn new(log_likelihood: f64, [error_before, posterior_variance, stein_estimate]: [f64; 3]) -> Self {
        Self { log_likelihood, error_before, posterior_variance, stein_estimate }
    }
}

/// The sums behind an [`Assessment`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    rows: f64,
    log_density: f64,
    noise: f64,
    noise_squared: f64,
    variance: f64,
    moved: f64,
    /// What projections added to `variance`.
    added: f64,
    /// The sums of 1, |z| and z² over the cells, and the greatest 1/|z|.
    z_sums: [f64; 3],
    inverse_least_z: f64,
    /// Whether the standard errors were estimated.
    is_estimated: bool,
}

impl Totals {
    /// `ceilings` holds the noise variance past which each coordinate says nothing.
    pub fn add(&mut self, points: &Points, block: &ResultBlock, ceilings: &[f64]) {
        let [mean, sd, log_density] =
            [Quantity::Mean, Quantity::Sd, Quantity::LogDensity].map(|q| block.start(q));
        for row in (0..points.len()).filter(|&row| points.kind(row, ceilings) == RowKind::Usable) {
            let weight = points.weight(row);
            self.rows += weight;
            self.log_density += weight * block.columns.get(row, log_density);
            for (a, &ceiling) in ceilings.iter().enumerate() {
                let (value, noise) = (points.values.get(row, a), points.noise_entry(row, a, a));
                if !value.is_nan() && noise <= ceiling {
                    let variance = block.columns.get(row, sd + a).powi(2);
                    let moved = (block.columns.get(row, mean + a) - value).powi(2);
                    // A count's noise depends on its true value, so its raw error is the posterior's own estimate.
                    let noise =
                        if matches!(points.form, NoiseForm::Counts(_)) { moved + variance } else { noise };
                    self.noise += weight * noise;
                    self.noise_squared += weight * noise * noise;
                    self.variance += weight * variance;
                    self.moved += weight * moved;
                    let z = value.abs() / noise.sqrt();
                    self.z_sums.iter_mut().zip([1.0, z, z * z]).for_each(|(sum, term)| *sum += weight * term);
                    self.inverse_least_z = self.inverse_least_z.max(z.recip());
                }
            }
        }
        self.is_estimated |= points.form == NoiseForm::Estimated;
        self.added += block.projected.iter().map(|&(row, added)| points.weight(row) * added).sum::<f64>();
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.log_density += other.log_density;
        self.noise += other.noise;
        self.noise_squared += other.noise_squared;
        self.variance += other.variance;
        self.moved += other.moved;
        self.added += other.added;
        self.z_sums.iter_mut().zip(other.z_sums).for_each(|(sum, more)| *sum += more);
        self.inverse_least_z = self.inverse_least_z.max(other.inverse_least_z);
        self.is_estimated |= other.is_estimated;
    }

    /// If Stein's estimate is out of bounds. Its standard error is rough: a squared normal error has the variance 2σ⁴.
    pub fn warning(&self) -> Option<Warning> {
        let Assessment { stein_estimate, error_before, .. } =
            self.assessment().filter(|_| !self.are_winners())?;
        Warning::stein(stein_estimate, (2.0 * self.noise_squared).sqrt() / self.rows, error_before)
    }

    /// Whether the rows look selected for significance, which makes Stein's estimate far too high.
    fn are_winners(&self) -> bool {
        let ([_, mean, square], least) =
            (self.z_sums.map(|sum| sum / self.z_sums[0]), self.inverse_least_z.recip());
        least > 1.0 && mean - least < CROWDING * (square - mean * mean).sqrt()
    }

    /// Stein's estimate is |mean − y|² + 2 tr(Σ ∂mean/∂y) − tr Σ, and Σ ∂mean/∂y is Σ + ΣHΣ as it
    /// was before any projection.
    pub fn assessment(&self) -> Option<Assessment> {
        // Where the model expects more noise than was stated, its posterior variances are too large by as much.
        let excess =
            if self.is_estimated { ((self.moved + self.variance) / self.noise).max(1.0) } else { 1.0 };
        let stein = self.moved + 2.0 * (self.variance - self.added) / excess - self.noise;
        (self.rows > 0.0 && (self.log_density + stein).is_finite()).then(|| Assessment {
            log_likelihood: self.log_density / self.rows,
            error_before: self.noise / self.rows,
            posterior_variance: self.variance / excess / self.rows,
            stein_estimate: stein / self.rows,
        })
    }
}
