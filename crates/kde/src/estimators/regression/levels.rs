//! A label's effects are a denoising problem of their own: each level has an estimate and a standard error.

use super::shrinkage::{Coefficient, Spread};
use crate::data::summary::cells::Cell;
use crate::density::merging::ScalarKernel;
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::estimators::deconv;
use crate::estimators::tuning::regression::NON_NORMAL;
use crate::progress::Progress;

/// The levels' posteriors under a prior that the 1-D fit learns from them, and its log Bayes factor against no
/// effects; `None` if the `normal` prior does as well.
pub fn under_learned_prior(
    levels: &[Coefficient],
    normal: &Spread,
    progress: &Progress,
) -> Result<Option<(Vec<Effect>, f64)>> {
    let informed = || levels.iter().filter(|level| level.information > 0.0);
    let cell = |level: &Coefficient| Cell {
        count: 1.0,
        value: level.score / level.information,
        spread: 0.0,
        noise: level.information.recip(),
    };
    let cells: Vec<Cell> = informed().map(cell).collect();
    if jarque_bera(&cells, normal.variance) < NON_NORMAL {
        return Ok(None);
    }
    let (prior, optimism) = deconv::prior_of(&cells, progress)?;
    let log_likelihood =
        |prior: &[ScalarKernel]| informed().map(|level| posterior(level, prior).1).sum::<f64>();
    let centred = |variance| log_likelihood(&[ScalarKernel { weight: 1.0, mean: 0.0, variance }]);
    let lead = log_likelihood(&prior) - optimism - centred(normal.variance);
    let effects = || levels.iter().map(|level| posterior(level, &prior).0).collect();
    Ok((lead > 0.0).then(|| (effects(), normal.log_bayes_factor + lead)))
}

/// Of the estimates, in units of their sds under a normal prior. It is χ² on two degrees of freedom if that holds.
fn jarque_bera(cells: &[Cell], prior_variance: f64) -> f64 {
    let (mut third, mut fourth) = (0.0, 0.0);
    for cell in cells {
        let z = cell.value / (cell.noise + prior_variance).sqrt();
        (third, fourth) = (third + z * (z * z - 3.0), fourth + z * z * (z * z - 6.0) + 3.0);
    }
    (third * third / 6.0 + fourth * fourth / 24.0) / cells.len() as f64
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
    let parts: Vec<ScalarKernel> = prior.iter().map(of_kernel).collect();
    let highest = parts.iter().map(|part| part.weight).fold(f64::MIN, f64::max);
    let weighed = parts
        .into_iter()
        .map(|part| ScalarKernel { weight: (part.weight - highest).exp().max(1e-300), ..part });
    let ScalarKernel { weight, mean, variance } =
        weighed.reduce(ScalarKernel::merged).expect("a prior has a kernel");
    // Between two modes the variance can pass the estimate's own, and then no normal law is the level less a row.
    (Effect { value: mean, variance: variance.min(information.recip()) }, highest + weight.ln())
}
