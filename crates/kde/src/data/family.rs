//! The laws of counts, with their links.

use serde::{Deserialize, Serialize};

use crate::numeric::simd::{Lanes, Simd};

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

    /// The variance of the empirical link, from that which [`on_link_scale`](Self::on_link_scale) gives roughly.
    pub(crate) fn link_variance(self, link: f64, rough: f64) -> f64 {
        if self == Self::Poisson { rough } else { rough * (1.0 + (-link.abs()).exp()) }
    }

    /// A count on the root or arcsine scale, where its noise sd is 1; infinite with fewer than `fewest` of either outcome.
    pub(crate) fn stabilised(self, count: f64, size: f64, fewest: f64) -> f64 {
        match self {
            Self::Poisson if count >= fewest => 2.0 * count.sqrt(),
            Self::Binomial if count.min(size - count) >= fewest => {
                2.0 * size.sqrt() * (count / size).sqrt().asin()
            }
            _ => f64::INFINITY,
        }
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
