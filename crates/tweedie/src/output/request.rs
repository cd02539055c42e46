//! Which results are wanted.

use statrs::function::erf::erfc_inv;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::simd::triangle;

/// A result for each row. It has one column for each coordinate, unless stated otherwise.
///
/// A KDE or a user's density implies no prior, so its quantiles, probabilities, mode and draws are
/// those of a normal law with the posterior's mean and covariance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quantity {
    /// The posterior mean: the denoised value.
    Mean,
    /// The posterior standard deviation.
    Sd,
    /// The posterior covariance: its upper triangle with the diagonal, by rows.
    Cov,
    /// One column: the trace of the posterior covariance, which is the mean's expected squared error.
    Mmse,
    /// The predicted noise: the observation less its posterior mean.
    Noise,
    /// One column: ln p of the coordinates that were observed.
    LogDensity,
    /// ∇ ln p.
    Score,
    /// ∇² ln p: its upper triangle with the diagonal, by rows.
    Hessian,
    /// The lower end of the equal-tailed posterior interval; see [`Request::level`].
    Lower,
    /// The upper end of that interval.
    Upper,
    /// The posterior median.
    Median,
    /// The joint posterior mode; the heaviest atom, if the posterior has atoms.
    Mode,
    /// The local false sign rate, min(P(X ≤ 0), P(X ≥ 0)).
    Lfsr,
    /// P(X > t); see [`Request::threshold`].
    Exceedance,
    /// One joint draw from the posterior; see [`Request::seed`].
    Draw,
    /// P(Y ≤ y) for a new row with the same noise. Over rows, it is uniform if the model fits.
    PredictiveQuantile,
}

impl Quantity {
    /// Its number of columns, for observations with this many coordinates.
    pub fn width(self, dimensions: usize) -> usize {
        match self {
            Self::Cov | Self::Hessian => triangle::size(dimensions),
            Self::Mmse | Self::LogDensity => 1,
            _ => dimensions,
        }
    }
}

/// The results to compute, and their settings.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) quantities: Vec<Quantity>,
    level: f64,
    pub(crate) threshold: f64,
    pub(crate) seed: u64,
    assess: bool,
}

impl Request {
    /// Asks for these quantities, in this order.
    pub fn new(quantities: &[Quantity]) -> Self {
        Self { quantities: quantities.to_vec(), level: 0.95, threshold: 0.0, seed: 0, assess: false }
    }

    /// The posterior probability between `Lower` and `Upper`: above 0 and below 1, and 0.95 by default.
    #[must_use]
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// The t of `Exceedance`, for every coordinate; 0 by default.
    #[must_use]
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold, ..self }
    }

    /// The seed of `Draw`; 0 by default. A row's draw depends on the seed and on the row's number.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether to make an [`Assessment`](crate::Assessment) of the rows too; off by default.
    #[must_use]
    pub fn assess(self, assess: bool) -> Self {
        Self { assess, ..self }
    }

    /// The quantities that were asked for.
    pub fn quantities(&self) -> &[Quantity] {
        &self.quantities
    }

    #[doc(hidden)]
    pub fn assesses(&self) -> bool {
        self.assess
    }

    /// This request, with whatever its assessment needs added at the end.
    #[doc(hidden)]
    pub fn prepared(&self) -> Result<Self> {
        if !(self.level > 0.0 && self.level < 1.0) {
            return Err(Error::Invalid(format!("the level {} is not between 0 and 1", self.level)));
        }
        if !self.threshold.is_finite() {
            return Err(Error::Invalid(format!("the threshold {} is not finite", self.threshold)));
        }
        let mut prepared = self.clone();
        let needed = [Quantity::Mean, Quantity::Sd, Quantity::LogDensity].into_iter();
        prepared.quantities.extend(needed.filter(|&needed| self.assess && !self.wants(&[needed])));
        Ok(prepared)
    }

    pub(crate) fn wants(&self, any_of: &[Quantity]) -> bool {
        self.quantities.iter().any(|quantity| any_of.contains(quantity))
    }

    /// What the interval leaves out at each end.
    pub(crate) fn tail(&self) -> Tail {
        Tail::new((1.0 - self.level) / 2.0)
    }
}

/// A probability of at most 1/2, and how many sds below its mean a normal law leaves that much.
#[derive(Clone, Copy)]
pub(crate) struct Tail {
    pub probability: f64,
    pub sds: f64,
}

impl Tail {
    pub const HALF: Self = Self { probability: 0.5, sds: 0.0 };

    fn new(probability: f64) -> Self {
        Self { probability, sds: std::f64::consts::SQRT_2 * erfc_inv(2.0 * probability) }
    }
}
