//! `deconv`: an average of a few mixtures, each with fitted weights, centres and shapes.

pub mod average;
pub mod multivariate;
mod univariate;

use crate::data::summary::Observations;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::populations::{Partition, with_tails};
use crate::estimators::settings::Settings;
use crate::progress::Progress;

/// The prior of one population.
pub struct Deconvolved {
    kernels: Vec<Kernel>,
    converged: bool,
    /// By how much its log-likelihood on its own rows flatters it: the penalty of AIC.
    optimism: f64,
}

/// The prior, and whether every optimisation that it rests on converged.
pub fn fit(
    observations: &Observations,
    partition: &Partition,
    settings: &Settings,
    effort: multivariate::Effort,
    progress: &Progress,
) -> Result<(Mixture, bool)> {
    let (mut trend, mut converged) = (None, true);
    let mut may_trend = settings.noise_trend && partition.bulk().len() == 1;
    let mut mixture = partition.assemble(|population| {
        let fitted = if observations.cells.is_empty() {
            let points = population.points(&observations.points);
            let scales =
                multivariate::Scales { noise: &observations.typical_noise, median: &partition.median };
            multivariate::fit(&points, scales, settings.seed, effort, progress)?
        } else {
            let cells: Vec<_> = population.members.iter().map(|&cell| observations.cells[cell]).collect();
            let (fitted, found) = univariate::fit(&cells, std::mem::take(&mut may_trend), progress)?;
            trend = trend.take().or(found);
            fitted
        };
        converged &= fitted.converged;
        Ok(fitted.kernels)
    })?;
    mixture.trend = trend;
    Ok((with_tails(mixture, observations), converged))
}
