//! The normal prior of a set of orthogonal coefficients, with its variance set by marginal likelihood.

use crate::density::trend::predictor::Effect;

/// What the data say of one coefficient β: its log-likelihood is score·β − information·β²/2.
#[derive(Clone, Copy)]
pub struct Coefficient {
    pub score: f64,
    pub information: f64,
}

impl Coefficient {
    /// Under the prior N(0, τ²).
    pub fn posterior(&self, prior_variance: f64) -> Effect {
        let variance = prior_variance / (1.0 + prior_variance * self.information);
        Effect { value: self.score * variance, variance }
    }
}

/// The trace of the hat matrix.
pub fn degrees_of_freedom(coefficients: &[Coefficient], prior_variance: f64) -> f64 {
    coefficients.iter().map(|one| one.information * one.posterior(prior_variance).variance).sum()
}

/// The τ², up to `largest`, of greatest marginal likelihood and the log odds in its favour, if it gains more than `entry_cost` over τ² = 0.
pub fn prior_variance(coefficients: &[Coefficient], entry_cost: f64, largest: f64) -> Option<(f64, f64)> {
    let informed = || coefficients.iter().filter(|one| one.information > 0.0);
    let gain = |log_variance: f64| {
        let variance = log_variance.exp();
        let each = |one: &Coefficient| {
            one.score * one.posterior(variance).value - (variance * one.information).ln_1p()
        };
        informed().map(each).sum::<f64>() / 2.0
    };
    // No coefficient favours a variance past its own (z² − 1)/information.
    let own = |one: &Coefficient| ((one.score / one.information).powi(2) - one.information.recip()).max(0.0);
    let most = informed().map(own).fold(0.0, f64::max).min(largest).ln();
    let least = -informed().map(|one| one.information).sum::<f64>().ln();
    if !(least < most && most.is_finite()) {
        return None;
    }
    // A grid, and then halvings of its step about the best node.
    let nodes = ((most - least) / 2.0).ceil().min(40.0);
    let mut step = (most - least) / nodes;
    let at = |log_variance: f64| (gain(log_variance), log_variance);
    let better = |x: (f64, f64), y: (f64, f64)| if y.0 > x.0 { y } else { x };
    let mut best = (0..=nodes as u32).map(|node| at(most - f64::from(node) * step)).reduce(better)?;
    while step > 0.05 {
        step /= 2.0;
        best = [best.1 - step, most.min(best.1 + step)].map(at).into_iter().fold(best, better);
    }
    (best.0 > entry_cost).then(|| (best.1.exp(), best.0 - entry_cost))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_equal_information_it_is_the_mean_square_less_the_noise() {
        let coefficients =
            [3.0, -1.0, 2.0, -4.0].map(|estimate| Coefficient { score: 2.0 * estimate, information: 2.0 });
        assert!(
            (prior_variance(&coefficients, 1.0, f64::INFINITY).unwrap().0 / (7.5 - 0.5) - 1.0).abs() < 0.03
        );
        assert_eq!(prior_variance(&coefficients, 50.0, f64::INFINITY), None);
    }
}
