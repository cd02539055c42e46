//! What was seen while denoising.

use tweedie_formula::output::assessment::{Assessment, Totals};
use tweedie_kde::data::summary::RowCounts;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::warning::Warning;

/// A KDE has a few projected rows in its tails at any bandwidth; more than this share is a warning.
const USUAL_PROJECTED_SHARE: f64 = 0.01;
/// Heavy tails put a few new rows beyond the fitted ones.
const USUAL_OUTSIDE_SHARE: f64 = 0.01;

/// Counts of the rows that were denoised, by kind. Those of several chunks can be merged.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub(crate) counts: RowCounts,
    pub(crate) projected: u64,
    pub(crate) pooled: u64,
    /// Rows far outside the fitted ones, in value and in noise.
    pub(crate) outside: [u64; 2],
    pub(crate) new_covariates: u64,
    pub(crate) totals: Totals,
}

impl Tally {
    /// Adds the rows of another chunk.
    pub fn merge(&mut self, other: &Self) {
        self.counts.merge(&other.counts);
        self.projected += other.projected;
        self.pooled += other.pooled;
        self.outside = [0, 1].map(|kind| self.outside[kind] + other.outside[kind]);
        self.new_covariates += other.new_covariates;
        self.totals.merge(&other.totals);
    }

    /// For another process that runs the same version.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { counts, projected, pooled, outside, new_covariates, totals } = self;
        postcard::to_stdvec(&(counts, projected, pooled, outside, new_covariates, totals))
            .expect("a tally is plain data")
    }

    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (counts, projected, pooled, outside, new_covariates, totals) =
            postcard::from_bytes(bytes).map_err(|_| Error::Model("the tally is damaged".into()))?;
        Ok(Self { counts, projected, pooled, outside, new_covariates, totals })
    }

    /// All rows.
    pub fn rows(&self) -> u64 {
        self.counts.total()
    }

    /// Rows that are missing in every coordinate, and have no results.
    pub fn missing(&self) -> u64 {
        self.counts.missing
    }

    /// Rows without noise, which keep their values.
    pub fn exact(&self) -> u64 {
        self.counts.exact
    }

    /// Rows with so much noise that they get the prior's mean and sd.
    pub fn uninformative(&self) -> u64 {
        self.counts.uninformative
    }

    /// Rows whose covariance, from a KDE or a user's density, had to be made positive semidefinite.
    pub fn projected(&self) -> u64 {
        self.projected
    }

    /// Rows to which a grouped model gave the fit of all groups together.
    pub fn pooled(&self) -> u64 {
        self.pooled
    }

    /// The model, judged on these rows, if the request [asked](tweedie_formula::Request::assess) for that.
    pub fn assessment(&self) -> Option<Assessment> {
        self.totals.assessment()
    }

    /// Reasons to doubt these results, beside the model's own.
    pub fn warnings(&self) -> Vec<Warning> {
        let many_projected = self.projected as f64 > USUAL_PROJECTED_SHARE * self.counts.used as f64;
        let projected = many_projected.then(|| Warning::projected(self.projected));
        let [values, noise] = [0, 1].map(|kind| {
            let many = self.outside[kind] as f64 > USUAL_OUTSIDE_SHARE * self.counts.used as f64;
            many.then(|| Warning::outside_fit(self.outside[kind], kind == 1))
        });
        let pooled = (self.pooled > 0).then(|| Warning::pooled(self.pooled));
        // Below 0, Stein's estimate may only flatter the rows of the fit, which has its own warning for that.
        let harm = self
            .totals
            .warning()
            .filter(|warning| matches!(warning, Warning::Stein { ratio, .. } if *ratio > 0.0));
        let covariates = (self.new_covariates > 0).then(|| Warning::new_covariates(self.new_covariates));
        [projected, pooled, values, noise, covariates, harm].into_iter().flatten().collect()
    }
}
