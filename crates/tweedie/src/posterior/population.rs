//! The law of one coordinate's true values over all the fitted rows, against which a row is ranked.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::OnceLock;

use tweedie_kde::density::mixture::Kernel;
use tweedie_kde::numeric::columns::Columns;

use crate::posterior::marginal::{Statistic, of_first_row};
use crate::posterior::normal_mixture::NormalMixture;

/// The table of quantiles has this many steps, which bounds a percentile's error by 100/(2·STEPS).
pub const STEPS: usize = 1 << 13;
/// A sum this much smaller than its terms is the rounding error of 0.
const ROUNDING: f64 = 1e-12;

pub struct Population {
    normals: Vec<[f64; 3]>,
    quantile: Box<dyn Fn(f64) -> f64 + Send + Sync + RefUnwindSafe>,
    table: OnceLock<Vec<f64>>,
}

impl Population {
    /// From the weight, mean and variance of each normal law or atom.
    pub fn of_normals(normals: Vec<[f64; 3]>) -> Self {
        let [weights, means, variances] = [0, 1, 2].map(|field| {
            let mut columns = Columns::new(normals.len());
            columns.push(&normals.iter().map(|normal| normal[field]).collect::<Vec<_>>());
            columns
        });
        let quantile = move |probability| {
            of_first_row(&NormalMixture::new(&weights, &means, &variances), Statistic::quantile(probability))
        };
        Self { normals, ..Self::of_quantiles(quantile) }
    }

    /// Any other law. Only a [`LawMixture`](crate::posterior::law_mixture::LawMixture) can be ranked in it.
    pub fn of_quantiles(quantile: impl Fn(f64) -> f64 + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self { normals: Vec::new(), quantile: Box::new(quantile), table: OnceLock::new() }
    }

    /// For a probability strictly between 0 and 1.
    pub fn quantile(&self, probability: f64) -> f64 {
        (self.quantile)(probability)
    }

    /// P(X ≤ x), for a population of normal laws.
    pub fn cdf(&self, x: f64) -> f64 {
        let below = |&[weight, mean, variance]: &[f64; 3]| match variance > 0.0 || x.is_nan() {
            true => weight * libm::erfc((mean - x) / (2.0 * variance).sqrt()) / 2.0,
            false => weight * f64::from(mean <= x),
        };
        self.normals().iter().map(below).sum::<f64>().clamp(0.0, 1.0)
    }

    pub(crate) fn normals(&self) -> &[[f64; 3]] {
        assert!(!self.normals.is_empty(), "a posterior of normal laws comes from a prior of them");
        &self.normals
    }

    /// The quantiles at 1/STEPS, 2/STEPS, …, between −∞ and ∞.
    pub(crate) fn table(&self) -> &[f64] {
        self.table.get_or_init(|| {
            let inner = (1..STEPS).map(|step| self.quantile(step as f64 / STEPS as f64));
            [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect()
        })
    }
}

impl fmt::Debug for Population {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Population").field("normals", &self.normals).finish_non_exhaustive()
    }
}

/// The mean and variance of wᵀX under one kernel. What is 0 but for rounding is exactly 0, so that a kernel
/// of equal effects makes their difference an atom at 0.
pub fn kernel_along(kernel: &Kernel, contrast: &[f64]) -> (f64, f64) {
    let terms = || contrast.iter().copied().enumerate().filter(|term| term.1 != 0.0);
    let sum = |terms: &mut dyn Iterator<Item = f64>| {
        let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term: f64| (sum + term, size + term.abs()));
        if f64::abs(sum) <= ROUNDING * size { 0.0 } else { sum }
    };
    let along = |vector: &[f64]| sum(&mut terms().map(|(a, w)| w * vector[a]));
    let variance = match kernel.covariance.as_low_rank() {
        Some(thin) => {
            let own = terms().map(|(a, w)| w * w * thin.floor()[a]);
            own.chain(thin.factors().map(|factor| along(factor).powi(2))).sum()
        }
        None => {
            sum(&mut terms().flat_map(|(a, v)| terms().map(move |(b, w)| v * w * kernel.covariance[(a, b)])))
        }
    };
    (along(&kernel.mean), variance.max(0.0))
}
