//! Which results are wanted.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::simd::triangle;

use crate::posterior::marginal::Tail;
use crate::posterior::population::Population;

/// The most draws for one row in one request.
const MOST_DRAWS: usize = 1_000_000;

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
    /// The joint posterior mode. It is the heaviest atom if atoms hold over half of the posterior or, under
    /// a known prior, any of it.
    Mode,
    /// The local false sign rate, min(P(X ≤ 0), P(X ≥ 0)).
    Lfsr,
    /// P(X > t); see [`Request::threshold`].
    Exceedance,
    /// A joint draw from the posterior; see [`Request::seed`] and [`Request::draws`].
    Draw,
    /// P(Y ≤ y) for a new row with the same noise. Over rows, it is uniform if the model fits.
    PredictiveQuantile,
    /// E max(t − X, 0): the expected loss of acting as though X > t; see [`Request::threshold`].
    Loss,
    /// The expected percentile of X in the population of true values, from 0 to 100. A tie counts half.
    Percentile,
    /// The mean `Lfsr` of the rows that are at least as sure as this one: the false sign rate of the list that
    /// ends here. It ranks the rows of one call; for rows in chunks, use `SignRates`.
    Svalue,
    /// The local false discovery rate, P(X = 0). It is never above `Lfsr`, and needs the `deconv` method or a known prior.
    Lfdr,
}

impl Quantity {
    /// Its number of columns, for observations with this many coordinates. A contrast, or several draws,
    /// changes that; see [`Request::width`].
    pub fn width(self, dimensions: usize) -> usize {
        match self {
            Self::Cov | Self::Hessian => triangle::size(dimensions),
            Self::Mmse | Self::LogDensity => 1,
            _ => dimensions,
        }
    }
}

pub(crate) fn fresh_seed() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

#[derive(Clone, Debug)]
enum Threshold {
    Value(f64),
    /// This quantile of the population.
    Probability(f64),
    /// That quantile of each coordinate, once it is known.
    Quantiles(Vec<f64>),
}

/// The results to compute, and their settings.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) quantities: Vec<Quantity>,
    level: f64,
    threshold: Threshold,
    pub(crate) populations: Arc<[Population]>,
    pub(crate) seed: Option<u64>,
    pub(crate) draws: usize,
    pub(crate) contrast: Option<Vec<f64>>,
    assess: bool,
    fill: bool,
}

impl Request {
    /// Asks for these quantities, in this order.
    pub fn new(quantities: &[Quantity]) -> Self {
        Self {
            quantities: quantities.to_vec(),
            level: 0.95,
            threshold: Threshold::Value(0.0),
            populations: Arc::default(),
            seed: None,
            draws: 1,
            contrast: None,
            assess: false,
            fill: false,
        }
    }

    /// The posterior probability between `Lower` and `Upper`: above 0 and below 1, and 0.95 by default.
    #[must_use]
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// The t of `Exceedance` and `Loss`, for every coordinate; 0 by default.
    #[must_use]
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold: Threshold::Value(threshold), ..self }
    }

    /// Makes t this quantile of each coordinate's population of true values: with 0.9, `Exceedance` is the
    /// chance of being in the top tenth. The probability is above 0 and below 1.
    #[must_use]
    pub fn population_threshold(self, probability: f64) -> Self {
        Self { threshold: Threshold::Probability(probability), ..self }
    }

    /// Makes `Draw` repeatable: a row's draw then depends on the seed and on the row's number. By default, every call
    /// has new random numbers.
    ///
    /// Two tables drawn with one seed share their random numbers, and their draws cannot be compared. Give each its own.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// A seed that differs at every call, and in every process.
    #[must_use]
    pub fn fresh_seed(self) -> Self {
        self.seed(fresh_seed())
    }

    /// How many draws `Draw` gives for each row, one after another in its columns: 1 to 10⁶, and 1 by default.
    #[must_use]
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Makes the results those of the one number Σ wₐXₐ, with a weight for each coordinate: `[1.0, -1.0]` gives
    /// the first less the second. They come exactly from the joint posterior.
    ///
    /// `LogDensity` stays that of the whole row. A contrast has no `Score`, `Hessian`, `PredictiveQuantile` or
    /// assessment.
    #[must_use]
    pub fn contrast(self, weights: &[f64]) -> Self {
        Self { contrast: Some(weights.to_vec()), ..self }
    }

    /// Whether to make an [`Assessment`](crate::Assessment) of the rows too; off by default.
    #[must_use]
    pub fn assess(self, assess: bool) -> Self {
        Self { assess, ..self }
    }

    /// Whether a row with no value gets its prior, given its covariates and group, in place of NaN; off by default.
    /// What describes the observation itself, such as `Noise` and `LogDensity`, stays NaN. It is for one value column,
    /// and a model that has a prior.
    #[must_use]
    pub fn fill(self, fill: bool) -> Self {
        Self { fill, ..self }
    }

    #[doc(hidden)]
    pub fn fills(&self) -> bool {
        self.fill
    }

    /// The quantities that were asked for.
    pub fn quantities(&self) -> &[Quantity] {
        &self.quantities
    }

    /// A quantity's number of columns under these settings, for observations with this many coordinates.
    pub fn width(&self, quantity: Quantity, dimensions: usize) -> usize {
        let width = quantity.width(if self.contrast.is_some() { 1 } else { dimensions });
        if quantity == Quantity::Draw { width.saturating_mul(self.draws) } else { width }
    }

    #[doc(hidden)]
    pub fn assesses(&self) -> bool {
        self.assess
    }

    /// This request, with whatever its assessment needs added at the end.
    #[doc(hidden)]
    pub fn prepared(&self, dimensions: usize) -> Result<Self> {
        if !(self.level > 0.0 && self.level < 1.0) {
            return Err(Error::Invalid(format!("the level {} is not between 0 and 1", self.level)));
        }
        match self.threshold {
            Threshold::Value(value) if !value.is_finite() => {
                return Err(Error::Invalid(format!("the threshold {value} is not finite")));
            }
            Threshold::Probability(probability) if !(probability > 0.0 && probability < 1.0) => {
                return Err(Error::Invalid(format!(
                    "the threshold's probability {probability} is not between 0 and 1"
                )));
            }
            _ => {}
        }
        if !(1..=MOST_DRAWS).contains(&self.draws) {
            return Err(Error::Invalid(format!(
                "{} draws were asked for; the range is 1 to {MOST_DRAWS}",
                self.draws
            )));
        }
        if let Some(problem) =
            self.contrast.as_ref().and_then(|weights| self.contrast_problem(weights, dimensions))
        {
            return Err(Error::Invalid(format!("a contrast {problem}")));
        }
        if dimensions > MAX_DENSE_DIMENSIONS
            && self.contrast.is_none()
            && self.wants(&[Quantity::Cov, Quantity::Hessian, Quantity::Mode])
        {
            return Err(Error::Invalid(format!(
                "the covariance, Hessian and mode are for at most {MAX_DENSE_DIMENSIONS} columns, but there are {dimensions}"
            )));
        }
        if self.fill && dimensions > 1 {
            return Err(Error::Invalid(format!("fill is for one value column, but there are {dimensions}")));
        }
        let mut prepared = self.clone();
        let needed = [Quantity::Mean, Quantity::Sd, Quantity::LogDensity].into_iter();
        prepared.quantities.extend(needed.filter(|&needed| self.assess && !self.wants(&[needed])));
        Ok(prepared)
    }

    /// This request, with the populations that `find` gives for its contrast or coordinates, if it needs them.
    #[doc(hidden)]
    pub fn with_populations(
        mut self,
        find: impl FnOnce(Option<&[f64]>) -> Result<Arc<[Population]>>,
    ) -> Result<Self> {
        let probability = match self.threshold {
            Threshold::Probability(probability) if self.wants(&[Quantity::Exceedance, Quantity::Loss]) => {
                Some(probability)
            }
            _ => None,
        };
        if probability.is_some() || self.wants(&[Quantity::Percentile]) {
            self.populations = find(self.contrast.as_deref())?;
        }
        if let Some(probability) = probability {
            let quantiles = self.populations.iter().map(|population| population.quantile(probability));
            self.threshold = Threshold::Quantiles(quantiles.collect());
        }
        Ok(self)
    }

    pub(crate) fn threshold_of(&self, a: usize) -> f64 {
        match &self.threshold {
            Threshold::Value(value) => *value,
            Threshold::Quantiles(quantiles) => quantiles[a],
            Threshold::Probability(_) => unreachable!("the request has been given its populations"),
        }
    }

    fn contrast_problem(&self, weights: &[f64], dimensions: usize) -> Option<String> {
        let is_sound = |weight: &f64| *weight == 0.0 || (1e-30..=1e30).contains(&weight.abs());
        Some(if dimensions == 1 {
            "needs two or more value columns".into()
        } else if weights.len() != dimensions {
            format!("needs a weight for each of the {dimensions} value columns, but has {}", weights.len())
        } else if !weights.iter().all(is_sound) || weights.iter().all(|&weight| weight == 0.0) {
            "needs weights that are 0 or from 1e-30 to 1e30 in size, and not all 0".into()
        } else if self.assess
            || self.wants(&[Quantity::Score, Quantity::Hessian, Quantity::PredictiveQuantile])
        {
            "has no score, Hessian, predictive quantile or assessment".into()
        } else {
            return None;
        })
    }

    /// With the same settings.
    pub(crate) fn only(&self, quantities: Vec<Quantity>) -> Self {
        Self { quantities, ..self.clone() }
    }

    /// For one value column, whether both have the same quantities, and agree in the settings that those depend on.
    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        let agrees = |quantity: &Quantity| match quantity {
            Quantity::Lower | Quantity::Upper => self.level == other.level,
            Quantity::Exceedance | Quantity::Loss => self.threshold_of(0) == other.threshold_of(0),
            Quantity::Percentile => self.populations[0].normals() == other.populations[0].normals(),
            _ => true,
        };
        self.quantities == other.quantities && self.quantities.iter().all(agrees)
    }

    pub(crate) fn wants(&self, any_of: &[Quantity]) -> bool {
        self.quantities.iter().any(|quantity| any_of.contains(quantity))
    }

    /// What the interval leaves out at each end.
    pub(crate) fn tail(&self) -> Tail {
        Tail::new((1.0 - self.level) / 2.0)
    }
}
