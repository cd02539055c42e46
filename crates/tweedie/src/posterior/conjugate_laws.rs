//! The gamma and beta laws, for shapes from 10⁻³ to 10¹⁸.
//!
//! Series and continued fractions take about √shape terms, and ln Γ loses digits in proportion to the shape.
//! So large shapes use the deviance, and Barndorff-Nielsen's r* for their tails.

use std::f64::consts::{SQRT_2, TAU};

use rand::RngExt;
use statrs::function::beta::beta_reg;
use statrs::function::gamma::{gamma_lr, gamma_ur};
use tweedie_kde::numeric::random::Generator;

use crate::posterior::law_mixture::Law;

/// From this shape on, r* gives a tail to about 10⁻⁶ of itself.
const LARGE_SHAPE: f64 = 300.0;
/// From this second shape on, −ln(1 − X) of a beta law with a small first one is as near to a gamma law.
const HUGE_SHAPE: f64 = 1e6;

/// x ln(x/mean) + mean − x, where `excess` is mean − x.
fn deviance(x: f64, mean: f64, excess: f64) -> f64 {
    match excess / x {
        t if t.abs() < 1e-3 => x * t * t * (1.0 / 2.0 - t * (1.0 / 3.0 - t * (1.0 / 4.0 - t / 5.0))),
        _ => excess - x * (mean / x).ln(),
    }
}

/// ln Γ(x) − x ln x + x
fn remainder(x: f64) -> f64 {
    match x < LARGE_SHAPE {
        true => libm::lgamma(x) - x * x.ln() + x,
        false => (TAU / x).ln() / 2.0 + 1.0 / (12.0 * x),
    }
}

/// Both tails, from the deviance, the standardised score u, and the limit of r* − r where they vanish.
fn saddlepoint_tails(deviance: f64, score: f64, limit: f64) -> (f64, f64) {
    let root = (2.0 * deviance).sqrt().copysign(score);
    let adjusted =
        root + if root.abs() < 1e-4 || root.is_infinite() { limit } else { (score / root).ln() / root };
    (libm::erfc(-adjusted / SQRT_2) / 2.0, libm::erfc(adjusted / SQRT_2) / 2.0)
}

#[derive(Clone, Copy)]
pub struct Gamma {
    pub shape: f64,
    pub rate: f64,
}

impl Law for Gamma {
    fn mean(&self) -> f64 {
        self.shape / self.rate
    }

    fn variance(&self) -> f64 {
        self.mean() / self.rate
    }

    fn tails(&self, x: f64) -> (f64, f64) {
        let (shape, x) = (self.shape, (x * self.rate).clamp(f64::MIN_POSITIVE, 1e100));
        if shape >= LARGE_SHAPE {
            saddlepoint_tails(
                deviance(shape, x, x - shape),
                (x - shape) / shape.sqrt(),
                1.0 / (3.0 * shape.sqrt()),
            )
        } else if x < shape {
            let below = gamma_lr(shape, x);
            (below, 1.0 - below)
        } else {
            let above = gamma_ur(shape, x);
            (1.0 - above, above)
        }
    }

    fn ln_density(&self, x: f64) -> f64 {
        let scaled = (x * self.rate).min(1e100);
        -deviance(self.shape, scaled, scaled - self.shape) - remainder(self.shape) - x.ln()
    }

    fn elasticity(&self, x: f64) -> f64 {
        self.shape - 1.0 - self.rate * x
    }

    fn mode(&self) -> f64 {
        (self.shape - 1.0).max(0.0) / self.rate
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn loss(&self, threshold: f64) -> f64 {
        let height = (self.ln_density(threshold) + threshold.ln()).exp();
        (threshold - self.mean()) * self.tails(threshold).0 + height / self.rate
    }

    fn draw(&self, generator: &mut Generator) -> f64 {
        generator.sample(rand_distr::Gamma::new(self.shape, 1.0).expect("the shape is positive")) / self.rate
    }
}

#[derive(Clone, Copy)]
pub struct Beta {
    pub alpha: f64,
    pub beta: f64,
}

impl Beta {
    /// The deviance of x, and (α + β)x − α.
    fn deviance(&self, x: f64) -> (f64, f64) {
        let (total, excess) = (self.alpha + self.beta, self.beta * x - self.alpha * (1.0 - x));
        (deviance(self.alpha, total * x, excess) + deviance(self.beta, total * (1.0 - x), -excess), excess)
    }
}

impl Law for Beta {
    fn mean(&self) -> f64 {
        self.alpha / (self.alpha + self.beta)
    }

    fn variance(&self) -> f64 {
        let total = self.alpha + self.beta;
        self.mean() * (self.beta / total) / (total + 1.0)
    }

    fn tails(&self, x: f64) -> (f64, f64) {
        let Self { alpha, beta } = *self;
        if alpha.min(beta) >= LARGE_SHAPE {
            let ((deviance, excess), sd) = (self.deviance(x), (self.mean() * beta).sqrt());
            saddlepoint_tails(deviance, excess / sd, (1.0 - 2.0 * self.mean()) / (3.0 * sd))
        } else if beta >= HUGE_SHAPE {
            Gamma { shape: alpha, rate: beta + (alpha - 1.0) / 2.0 }.tails(-(-x).ln_1p())
        } else if alpha >= HUGE_SHAPE {
            let (above, below) = Gamma { shape: beta, rate: alpha + (beta - 1.0) / 2.0 }.tails(-x.ln());
            (below, above)
        } else if x < (alpha + 1.0) / (alpha + beta + 2.0) {
            let below = beta_reg(alpha, beta, x);
            (below, 1.0 - below)
        } else {
            let above = beta_reg(beta, alpha, 1.0 - x);
            (1.0 - above, above)
        }
    }

    fn ln_density(&self, x: f64) -> f64 {
        let constant = remainder(self.alpha + self.beta) - remainder(self.alpha) - remainder(self.beta);
        constant - self.deviance(x).0 - (x * (1.0 - x)).ln()
    }

    fn elasticity(&self, x: f64) -> f64 {
        self.alpha - 1.0 - (self.beta - 1.0) * x / (1.0 - x)
    }

    fn mode(&self) -> f64 {
        match self.alpha.min(self.beta) > 1.0 {
            true => (self.alpha - 1.0) / (self.alpha + self.beta - 2.0),
            false => f64::from(self.alpha > self.beta),
        }
    }

    fn support(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    fn loss(&self, threshold: f64) -> f64 {
        let height = (self.ln_density(threshold) + (threshold * (1.0 - threshold)).ln()).exp();
        (threshold - self.mean()) * self.tails(threshold).0 + height / (self.alpha + self.beta)
    }

    fn draw(&self, generator: &mut Generator) -> f64 {
        generator.sample(rand_distr::Beta::new(self.alpha, self.beta).expect("the shapes are positive"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Simpson's rule, from `from` to `to` sds about the mean, gives what the tails and the loss say lies there.
    fn agrees_with_quadrature(law: &dyn Law, from: f64, to: f64) {
        let [low, high] = [from, to].map(|sds| law.mean() + sds * law.variance().sqrt());
        let integral = |function: &dyn Fn(f64) -> f64| {
            let term = |i: u32| {
                let weight = if i.is_multiple_of(2000) { 1.0 } else { f64::from(2 + 2 * (i % 2)) };
                weight * function(low + (high - low) * f64::from(i) / 2000.0)
            };
            (0..=2000).map(term).sum::<f64>() * (high - low) / 6000.0
        };
        let mass = integral(&|x| law.ln_density(x).exp());
        let said = if from < 0.0 {
            law.tails(high).0 - law.tails(low).0
        } else {
            law.tails(low).1 - law.tails(high).1
        };
        assert!((said / mass - 1.0).abs() < 2e-5, "{} from {from} to {to}: {said}, {mass}", law.mean());
        let below = integral(&|x| law.tails(x).0);
        assert!(((law.loss(high) - law.loss(low)) / below - 1.0).abs() < 1e-3, "{} from {from}", law.mean());
    }

    #[test]
    fn tails_and_losses_are_integrals_of_the_density_at_any_shape() {
        let gammas = [30.0, 299.0, 301.0, 1e6, 1e14].map(|shape| Gamma { shape, rate: 7.0 });
        let betas = [(40.0, 90.0), (299.0, 9e5), (301.0, 400.0), (60.0, 1e13), (2e6, 70.0), (1e13, 3e12)];
        let betas = betas.map(|(alpha, beta)| Beta { alpha, beta });
        for law in gammas.iter().map(|law| law as &dyn Law).chain(betas.iter().map(|law| law as &dyn Law)) {
            for (from, to) in [(-4.0, -2.0), (-1.0, 0.0), (0.0, 0.5), (3.0, 6.0)] {
                agrees_with_quadrature(law, from, to);
            }
        }
        agrees_with_quadrature(&Gamma { shape: 0.05, rate: 1e-9 }, 0.1, 9.0);
        agrees_with_quadrature(&Beta { alpha: 0.3, beta: 0.6 }, -0.7, 1.5);
    }
}
