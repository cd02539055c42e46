//! Neyman's smooth test of whether 1-D rows follow a given estimate of p.

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};
use tweedie_formula::output::block::Source;
use tweedie_formula::output::request::{Quantity, Request};
use tweedie_kde::data::points::Points;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::Result;

/// Standard errors whose logarithms have a smaller variance are taken as equal.
const LEAST_NOISE_VARIANCE: f64 = 1e-6;

/// If the estimate is right, the probits of the rows' predictive quantiles are N(0, 1) at every noise. So this tests
/// their first four Hermite moments, and the slopes of the first two in ln se.
pub fn p_value(estimate: &Estimate, points: &Points) -> Result<f64> {
    let request = Request::new(&[Quantity::PredictiveQuantile]).prepared(1)?;
    let quantiles = Source::from(estimate).evaluate(points, &request, &|_| 0).columns.column(0);
    let (rows, log_se) = (points.total_weight(), |row| points.noise_entry(row, 0, 0).ln() / 2.0);
    let mean = |of: &dyn Fn(usize) -> f64| {
        (0..points.len()).map(|row| points.weight(row) * of(row)).sum::<f64>() / rows
    };
    let centre = mean(&log_se);
    let variance = mean(&|row| (log_se(row) - centre).powi(2));
    let (terms, scale) =
        if variance > LEAST_NOISE_VARIANCE { (6, variance.sqrt().recip()) } else { (4, 0.0) };
    let mut sums = [0.0; 6];
    for (row, quantile) in quantiles.into_iter().enumerate() {
        if !(quantile > 0.0 && quantile < 1.0) {
            return Ok(0.0);
        }
        let (z, x) = (Normal::standard().inverse_cdf(quantile), (log_se(row) - centre) * scale);
        let [second, third, fourth] = [
            (z * z - 1.0) / 2f64.sqrt(),
            z * (z * z - 3.0) / 6f64.sqrt(),
            (z * z * (z * z - 6.0) + 3.0) / 24f64.sqrt(),
        ];
        let own = [z, second, third, fourth, x * z, x * second];
        sums.iter_mut().zip(own).for_each(|(sum, term)| *sum += points.weight(row) * term);
    }
    let statistic = sums.iter().map(|sum| sum * sum).sum::<f64>() / rows;
    Ok(ChiSquared::new(f64::from(terms)).expect("there are terms").sf(statistic))
}
