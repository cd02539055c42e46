//! A label's effects are a denoising problem of their own: each level has an estimate and a standard error.

use rayon::prelude::*;

use super::shrinkage::{Coefficient, Spread, spread};
use super::smoother::PartPrior;
use crate::data::cells::Cell;
use crate::density::merging::ScalarKernel;
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::estimators::deconv;
use crate::estimators::tuning::regression::{NON_NORMAL, ODD_SDS};
use crate::progress::Progress;

/// Levels in one parallel task.
const TASK: usize = 1024;

pub struct Learned {
    pub effects: Vec<Effect>,
    /// For each level, the posterior chance that it is odd.
    pub odd_chances: Vec<f64>,
    /// Against no effects.
    pub log_bayes_factor: f64,
}

/// The levels' posteriors under a prior that is learned from them.
///
/// Most levels share a normal law, and a few may be odd. If that does not describe them, the 1-D fit is asked.
pub fn under_learned_prior(
    levels: &[Coefficient],
    mut normal: Spread,
    prior: PartPrior,
    progress: &Progress,
) -> Result<Learned> {
    let informed = Vec::from_iter(levels.iter().copied().filter(|level| level.information > 0.0));
    let centred = |weight, variance| ScalarKernel { weight, mean: 0.0, variance };
    let odd_share = prior.odd_share(informed.len());
    let odd = ODD_SDS.map(|sds| centred(odd_share / 2.0, (sds * prior.sd[0]).powi(2)));
    let is_usual =
        |level: &Coefficient| posterior(level, &odd).1 < posterior(level, &[centred(1.0, normal.variance)]).1;
    let usual = Vec::from_iter(informed.iter().copied().filter(is_usual));
    normal = spread(&usual, prior.sd[0], prior.sd[1]).unwrap_or(normal);
    let bulk = centred(1.0 - odd_share, prior.inclusion(normal.log_bayes_factor) * normal.variance);
    let log_likelihood =
        |prior: &[ScalarKernel]| informed.iter().map(|level| posterior(level, prior).1).sum::<f64>();
    let mut kernels = vec![bulk, odd[0], odd[1]];
    let mut gain = (log_likelihood(&kernels) - log_likelihood(&[centred(1.0, bulk.variance)])).max(0.0);
    if jarque_bera(&usual, normal.variance) > NON_NORMAL {
        let cell = |level: &Coefficient| Cell {
            count: 1.0,
            value: level.score / level.information,
            spread: 0.0,
            noise: level.information.recip(),
        };
        let (mut learned, optimism) = deconv::prior_of(&Vec::from_iter(informed.iter().map(cell)), progress)?;
        learned.iter_mut().for_each(|kernel| kernel.weight *= bulk.weight);
        learned.extend(odd);
        let lead = log_likelihood(&learned) - optimism - log_likelihood(&kernels);
        if lead > 0.0 {
            (kernels, gain) = (learned, gain + lead);
        }
    }
    let conclude = |level: &Coefficient| {
        let (effect, log_likelihood) = posterior(level, &kernels);
        (effect, (posterior(level, &odd).1 - log_likelihood).exp())
    };
    let (effects, odd_chances) = levels.par_iter().with_min_len(TASK).map(conclude).unzip();
    let log_bayes_factor =
        if gain > 1.0 { normal.log_bayes_factor.max(0.0) + gain } else { normal.log_bayes_factor };
    Ok(Learned { effects, odd_chances, log_bayes_factor })
}

/// Of the estimates, in units of their sds under a normal prior. It is χ² on two degrees of freedom if that holds.
fn jarque_bera(levels: &[Coefficient], prior_variance: f64) -> f64 {
    let (mut third, mut fourth) = (0.0, 0.0);
    for level in levels {
        let z = level.score / level.information / (level.information.recip() + prior_variance).sqrt();
        (third, fourth) = (third + z * (z * z - 3.0), fourth + z * z * (z * z - 6.0) + 3.0);
    }
    (third * third / 6.0 + fourth * fourth / 24.0) / levels.len() as f64
}

/// The mean and variance of a level's effect, and its log marginal likelihood up to a term of its own.
fn posterior(level: &Coefficient, prior: &[ScalarKernel]) -> (Effect, f64) {
    let Coefficient { score, information } = *level;
    let estimate = if information > 0.0 { score / information } else { 0.0 };
    let of_kernel = |kernel: &ScalarKernel| {
        let (kept, residual) = ((1.0 + kernel.variance * information).recip(), estimate - kernel.mean);
        ScalarKernel {
            weight: kernel.weight.ln() + (kept.ln() - residual * residual * information * kept) / 2.0,
            mean: estimate - kept * residual,
            variance: kernel.variance * kept,
        }
    };
    let parts = prior.iter().map(of_kernel);
    let highest = parts.clone().map(|part| part.weight).fold(f64::MIN, f64::max);
    let weighed =
        parts.map(|part| ScalarKernel { weight: (part.weight - highest).exp().max(1e-300), ..part });
    let ScalarKernel { weight, mean, variance } =
        weighed.reduce(ScalarKernel::merged).expect("a prior has a kernel");
    (Effect { value: mean, variance }, highest + weight.ln())
}
