//! The normal prior N(0, τ²) of a set of orthogonal coefficients, where τ has a half-Cauchy prior.

use std::f64::consts::{FRAC_2_PI, TAU};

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

/// What the data say of τ.
pub struct Spread {
    /// τ² at the posterior mode of ln τ, which unlike the likelihood's is never 0.
    pub variance: f64,
    /// Against τ = 0, by Laplace's method.
    pub log_bayes_factor: f64,
}

/// `scale` is the prior median of τ, and `largest` its bound. `None` if the data say nothing.
pub fn spread(coefficients: &[Coefficient], scale: f64, largest: f64) -> Option<Spread> {
    let informed = || coefficients.iter().filter(|one| one.information > 0.0);
    let log_posterior = |log_sd: f64| {
        let (variance, ratio) = ((2.0 * log_sd).exp(), log_sd.exp() / scale);
        let each = |one: &Coefficient| {
            one.score * one.posterior(variance).value - (variance * one.information).ln_1p()
        };
        informed().map(each).sum::<f64>() / 2.0 + (FRAC_2_PI / (ratio + ratio.recip())).ln()
    };
    // No coefficient favours a τ past its own estimate, and together they cannot tell a smaller one from 0.
    let own = informed().map(|one| (one.score / one.information).abs()).fold(scale, f64::max);
    let least = informed().map(|one| one.information).sum::<f64>().sqrt().recip().min(scale).ln() - 1.0;
    let most = own.min(largest).ln();
    if !(most - least).is_finite() || informed().next().is_none() {
        return None;
    }
    // A grid, and then halvings of its step about the best node.
    let nodes = (most - least).ceil().clamp(1.0, 40.0);
    let mut step = (most - least) / nodes;
    let at = |log_sd: f64| (log_posterior(log_sd), log_sd);
    let better = |x: (f64, f64), y: (f64, f64)| if y.0 > x.0 { y } else { x };
    let mut best = (0..=nodes as u32).map(|node| at(most - f64::from(node) * step)).reduce(better)?;
    while step > 0.01 {
        step /= 2.0;
        best = [best.1 - step, most.min(best.1 + step)].map(at).into_iter().fold(best, better);
    }
    let variance = (2.0 * best.1).exp();
    // Fisher's information about ln τ. The prior's is about ½.
    let leverage = |one: &Coefficient| one.information * one.posterior(variance).variance;
    let curvature = 0.5 + 2.0 * informed().map(|one| leverage(one).powi(2)).sum::<f64>();
    Some(Spread { variance, log_bayes_factor: best.0 + (TAU / curvature).ln() / 2.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_coefficients_give_their_mean_square_less_the_noise_and_the_integral() {
        let coefficient = |estimate| Coefficient { score: 2.0 * estimate, information: 2.0 };
        let coefficients = [3.0, -1.0, 2.0, -4.0].map(coefficient).repeat(25);
        let found = spread(&coefficients, 1.0, f64::INFINITY).unwrap();
        assert!((found.variance / (7.5 - 0.5) - 1.0).abs() < 0.03, "{}", found.variance);
        let ratio = |sd: f64| {
            let gain = 50.0 * (15.0 - 7.5 / (sd * sd + 0.5) - (2.0 * sd * sd).ln_1p());
            (gain - found.log_bayes_factor).exp() * FRAC_2_PI / (1.0 + sd * sd)
        };
        let integral: f64 = (1..1000).map(|step| 0.01 * ratio(0.01 * f64::from(step))).sum();
        assert!((integral - 1.0).abs() < 0.05, "{integral}");
    }
}
