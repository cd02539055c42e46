//! `deconv`: an average of a few mixtures, each with fitted weights, centres and shapes.

mod independent;
pub mod multivariate;
mod univariate;

use univariate::Binning;

use crate::data::covariates::CovariateRows;
use crate::data::summary::Observations;
use crate::data::summary::cells::Cell;
use crate::density::mixture::Kernel;
use crate::density::row_prior::RowPrior;
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::partition::{Partition, Piece, with_tails};
use crate::estimators::regression::design::Design;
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
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Vec<Fitted>>> {
    if !observations.cells.is_empty() {
        return Ok(None);
    }
    let (settings, effort) =
        (Settings { noise_trend: false, ..settings.clone() }, multivariate::Effort::Full);
    let fit_column = |column: &Observations| fit(column, &Partition::of(column), &settings, effort, progress);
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
        return fit_line(observations, partition, &Binned::pooled_normal, settings.noise_trend, progress);
    }
    let scales = multivariate::Scales { noise: &observations.typical_noise, median: &partition.median };
    joined(observations, partition, |piece| {
        Ok((
            multivariate::fit(&piece.points(&observations.points), scales, settings.seed, effort, progress)?,
            None,
        ))
    })
}

/// In one dimension, under any likelihood.
pub fn fit_line(
    observations: &Observations,
    partition: &Partition,
    binning: Binning,
    may_trend: bool,
    progress: &Progress,
) -> Result<Fitted> {
    let mut may_trend = may_trend && partition.bulk().len() == 1;
    joined(observations, partition, |piece| {
        univariate::fit(&cells_of(piece, observations), binning, std::mem::take(&mut may_trend), progress)
    })
}

/// The fits of all pieces, as one prior.
fn joined(
    observations: &Observations,
    partition: &Partition,
    mut fit: impl FnMut(&Piece) -> Result<(Deconvolved, Option<Trend>)>,
) -> Result<Fitted> {
    let (mut trend, mut converged, mut optimism) = (None, true, 0.0);
    let mixture = partition.assemble(|piece| {
        let (fitted, found) = fit(piece)?;
        (trend, converged, optimism) =
            (trend.take().or(found), converged && fitted.converged, optimism + fitted.optimism);
        Ok(fitted.kernels)
    })?;
    Ok(Fitted { prior: with_tails(RowPrior { mixture, trend }, observations), converged, optimism })
}

/// A 1-D prior that depends on the covariates of `rows`, which are among the observations; `None` if they do not help.
pub fn regress(
    observations: &Observations,
    rows: &CovariateRows,
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Fitted>> {
    let (partition, all) = (Partition::of(observations), &rows.points);
    let bulk_rows;
    let rows = match partition.has_outliers() {
        true => {
            bulk_rows = rows.with_points(
                all.select((0..all.len()).filter(|&row| partition.is_in_bulk(&all.values.row(row)))),
            );
            &bulk_rows
        }
        false => rows,
    };
    let cells = rows.cells();
    if cells.len() < 2 {
        return Ok(None);
    }
    let design = Design::new(&cells, settings.noise_trend).with_covariates(rows);
    let Some((Deconvolved { mut kernels, converged, optimism }, trend)) =
        univariate::regress(&cells, &design, progress)?
    else {
        return Ok(None);
    };
    // Covariates may explain the gaps in the bulk, so its first piece takes the kernels of all.
    let (bulk, mut index) = (partition.bulk(), 0);
    let scale = bulk.iter().map(|piece| piece.weight).sum::<f64>() / bulk[0].weight;
    kernels.iter_mut().for_each(|kernel| kernel.weight *= scale);
    let mixture = partition.assemble(|piece| {
        index += 1;
        match index <= bulk.len() {
            true => Ok(std::mem::take(&mut kernels)),
            false => {
                Ok(univariate::fit(&cells_of(piece, observations), &Binned::pooled_normal, false, progress)?
                    .0
                    .kernels)
            }
        }
    })?;
    Ok(Some(Fitted {
        prior: with_tails(RowPrior { mixture, trend: Some(trend) }, observations),
        converged,
        optimism,
    }))
}

fn cells_of(piece: &Piece, observations: &Observations) -> Vec<Cell> {
    piece.members.iter().map(|&cell| observations.cells[cell]).collect()
}
