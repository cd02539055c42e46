//! `deconv`: an average of a few mixtures, each with fitted weights, centres and shapes.

mod independent;
pub mod multivariate;
mod univariate;

use univariate::Binning;

use crate::data::cells::Cell;
use crate::data::summary::Observations;
use crate::density::merging::ScalarKernel;
use crate::density::mixture::Kernel;
use crate::density::row_prior::RowPrior;
use crate::error::Result;
use crate::estimators::partition::{Partition, Piece, with_tails};
use crate::likelihood::Binned;
use crate::progress::Progress;
use crate::settings::Settings;

/// The prior of one piece.
pub struct Deconvolved {
    kernels: Vec<Kernel>,
    converged: bool,
    /// The optimism of its log-likelihood on its own rows: the penalty of AIC.
    optimism: f64,
}

/// The whole prior.
pub struct Fitted {
    pub prior: RowPrior,
    /// Whether every optimisation that it rests on converged.
    pub converged: bool,
    pub optimism: f64,
}

/// The fit of each of several columns, if their product describes the rows better than `joint` does.
pub fn fit_columns(
    observations: &Observations,
    joint: &Fitted,
    progress: &Progress,
) -> Result<Option<Vec<Fitted>>> {
    if !observations.cells.is_empty() {
        return Ok(None);
    }
    let fit_column = |column: &Observations| {
        fit_line(column, &Partition::of(column), &Binned::pooled_normal, false, progress)
    };
    independent::fit(observations, joint, &fit_column, progress)
}

pub fn fit(
    observations: &Observations,
    partition: &Partition,
    settings: &Settings,
    effort: multivariate::Effort,
    progress: &Progress,
) -> Result<Fitted> {
    if !observations.cells.is_empty() {
        let binning = |cells: &[Cell], pooling, units| {
            Binned::selected_normal(cells, observations.listing.as_ref(), pooling, units)
        };
        return fit_line(observations, partition, &binning, settings.noise_trend, progress);
    }
    let scales = multivariate::Scales { noise: &observations.typical_noise, median: &partition.median };
    joined(observations, partition, |piece| {
        multivariate::fit(&piece.points(&observations.points), scales, settings.seed, effort, progress)
    })
}

/// In one dimension, under any likelihood. With `noise_trend`, true values may grow with a power of the standard error.
pub fn fit_line(
    observations: &Observations,
    partition: &Partition,
    binning: Binning,
    noise_trend: bool,
    progress: &Progress,
) -> Result<Fitted> {
    // Only one piece can hold most rows, so all kernels that grow with the noise do so from one reference.
    let binning = &|cells: &[Cell], pooling, units| match binning(cells, pooling, units) {
        binned if noise_trend && binned.rows > 0.6 * observations.weight => binned.with_exponents(),
        binned => binned,
    };
    joined(observations, partition, |piece| {
        univariate::fit(&cells_of(piece, observations), binning, progress)
    })
}

/// The prior of some normal estimates, and its optimism.
pub fn prior_of(cells: &[Cell], progress: &Progress) -> Result<(Vec<ScalarKernel>, f64)> {
    let fitted = univariate::fit(cells, &Binned::pooled_normal, progress)?;
    Ok((fitted.kernels.iter().map(ScalarKernel::of).collect(), fitted.optimism))
}

/// The fits of all pieces, as one prior.
fn joined(
    observations: &Observations,
    partition: &Partition,
    fit: impl Fn(&Piece) -> Result<Deconvolved>,
) -> Result<Fitted> {
    let (mut converged, mut optimism) = (true, 0.0);
    let mixture = partition.assemble(|piece| {
        let fitted = fit(piece)?;
        (converged, optimism) = (converged && fitted.converged, optimism + fitted.optimism);
        Ok(fitted.kernels)
    })?;
    Ok(Fitted { prior: with_tails(mixture, observations).into(), converged, optimism })
}

fn cells_of(piece: &Piece, observations: &Observations) -> Vec<Cell> {
    piece.members.iter().map(|&cell| observations.cells[cell]).collect()
}
