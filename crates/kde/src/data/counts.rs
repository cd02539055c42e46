//! Counts with their sizes, ready for the vector loops.

use serde::{Deserialize, Serialize};

use crate::data::points::Points;
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// The largest count or number of trials. Every whole number up to it is exact.
pub const LARGEST_COUNT: f64 = 1e15;

/// The law of a count, given its true rate or probability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CountFamily {
    /// Events in an exposure. The true value is a rate for each unit of exposure.
    Poisson,
    /// Successes out of trials. The true value is a probability.
    Binomial,
}

#[doc(hidden)]
impl CountFamily {
    /// The empirical log rate or logit, with half an event added, and roughly its variance.
    /// [`CountHistogram`](super::summary::count_histogram::CountHistogram) inverts this.
    #[inline]
    #[doc(hidden)]
    pub fn on_link_scale(self, count: f64, size: f64) -> (f64, f64) {
        match self {
            Self::Poisson => (((count + 0.5) / size).ln(), 1.0 / (count + 0.5)),
            Self::Binomial => {
                (((count + 0.5) / (size - count + 0.5)).ln(), 1.0 / (count.min(size - count) + 0.5))
            }
        }
    }

    /// The value and the noise of a row, as [`NoiseForm::Counts`](super::points::NoiseForm::Counts) has them.
    #[inline]
    #[doc(hidden)]
    pub fn raw_estimate(self, count: f64, size: f64) -> (f64, [f64; 3]) {
        let events = count + 0.5;
        let variance = match self {
            Self::Poisson => events / (size * size),
            Self::Binomial => events * (size - count + 0.5) / ((size + 1.0) * (size + 1.0) * size),
        };
        (if size > 0.0 { count / size } else { 0.0 }, [variance, count, size])
    }

    /// The rate or probability with this logarithm or logit.
    #[doc(hidden)]
    pub fn inverse_link(self, link: f64) -> f64 {
        match self {
            Self::Poisson => link.exp(),
            Self::Binomial => 1.0 / (1.0 + (-link).exp()),
        }
    }

    /// The variance of a count of size 1 at this link, which is also its information about the link.
    #[doc(hidden)]
    pub fn unit_variance(self, link: f64) -> f64 {
        match self {
            Self::Poisson => link.exp(),
            Self::Binomial => self.inverse_link(link) * self.inverse_link(-link),
        }
    }

    #[inline(always)]
    pub(crate) fn unit_variances<S: Simd>(self, link: Lanes<S>) -> Lanes<S> {
        let odds = link.exp();
        if self == Self::Poisson { odds } else { (odds + odds.recip() + 2.0).recip() }
    }
}

/// A size is an exposure or a number of trials. A size of 0 says nothing.
#[derive(Clone, Debug)]
pub struct CountPoints {
    pub family: CountFamily,
    pub counts: Columns,
    pub sizes: Columns,
    /// How many rows each point stands for.
    pub weights: Columns,
    /// Under a trend, what each point adds to a kernel's centre, multiplies its variance by, and then adds to that.
    /// Otherwise no columns.
    pub placements: Columns,
}

impl CountPoints {
    pub fn new(family: CountFamily) -> Self {
        Self {
            family,
            counts: Columns::new(1),
            sizes: Columns::new(1),
            weights: Columns::new(1),
            placements: Columns::new(0),
        }
    }

    /// `points` have the form [`NoiseForm::Counts`](super::points::NoiseForm::Counts).
    pub fn of(family: CountFamily, points: &Points) -> Self {
        let mut counts = Self::new(family);
        for row in 0..points.len() {
            counts.push(points.noise.get(row, 1), points.noise.get(row, 2), points.weight(row));
        }
        counts
    }

    pub fn len(&self) -> usize {
        self.counts.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn push(&mut self, count: f64, size: f64, weight: f64) {
        self.counts.push(&[count]);
        self.sizes.push(&[size]);
        self.weights.push_padded(&[weight], Some(0.0));
    }

    /// Adds a point of `other`, with its placement.
    pub fn push_from(&mut self, other: &Self, row: usize, weight: f64) {
        if self.is_empty() {
            self.placements = Columns::new(other.placements.width());
        }
        self.push(other.count(row), other.size(row), weight);
        other.placement(row).iter().for_each(|placement| self.placements.push(placement));
    }

    pub fn placement(&self, row: usize) -> Option<[f64; 3]> {
        (self.placements.width() > 0).then(|| [0, 1, 2].map(|column| self.placements.get(row, column)))
    }

    pub fn count(&self, row: usize) -> f64 {
        self.counts.get(row, 0)
    }

    pub fn size(&self, row: usize) -> f64 {
        self.sizes.get(row, 0)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row, 0)
    }

    pub fn total_weight(&self) -> f64 {
        (0..self.len()).map(|row| self.weight(row)).sum()
    }

    /// The empirical link, less the point's shift.
    pub fn link(&self, row: usize) -> f64 {
        self.family.on_link_scale(self.count(row), self.size(row)).0
            - self.placement(row).map_or(0.0, |placement| placement[0])
    }
}
