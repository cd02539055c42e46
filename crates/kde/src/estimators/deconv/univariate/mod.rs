//! `deconv` in one dimension: search on coarse cells, polish the best fits on fine ones, and average.

mod binned;
mod growth;
mod integration;
mod location_scale;
mod newton;
mod search;
mod trend;
mod valleys;

use binned::{Binned, Units};
use newton::{Optimum, optimise};
use rayon::prelude::*;

use super::{Deconvolved, average};
use crate::data::summary::cells::{self, Cell};
use crate::density::merging::{ScalarKernel, merge_alike};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::regression::design::Design;
use crate::estimators::tuning::parameter_cost;
use crate::estimators::tuning::univariate::{
    AIC_MARGIN, FINE, MERGING_LOSS, MERGING_NOISE, MERGING_ROWS, MOST_FITS, POLISH_TOLERANCE, coarse,
};
use crate::progress::Progress;

/// With `may_trend`, the prior may depend on the standard error.
pub fn fit(cells: &[Cell], may_trend: bool, progress: &Progress) -> Result<(Deconvolved, Option<Trend>)> {
    if let Some(pieces) = valleys::pieces(cells) {
        return Ok((fit_pieces(&pieces, cells::total(cells), progress)?, None));
    }
    let data = Binned::of(cells, coarse(cells::total(cells)), None);
    let fits = search::search(&data, progress)?;
    match trend::fit(cells, &Design::new(cells, may_trend), &data, &fits[0], progress)? {
        Some((fitted, trend)) => Ok((fitted, Some(trend))),
        None => Ok((conclude(fits, &Binned::of(cells, FINE, Some(data.units)), progress)?, None)),
    }
}

/// A prior that depends on the covariates of `design`, which has a row for each cell, if one beats the plain prior.
pub fn regress(cells: &[Cell], design: &Design, progress: &Progress) -> Result<Option<(Deconvolved, Trend)>> {
    let data = Binned::of(cells, coarse(cells::total(cells)), None);
    // A search for many separate levels is slow, and covariates are their likely cause.
    let plain = match valleys::pieces(cells) {
        Some(_) => optimise(&data, search::Family::Free.simplest(&data), POLISH_TOLERANCE, progress)?,
        None => search::search(&data, progress)?.swap_remove(0),
    };
    Ok(trend::fit(cells, design, &data, &plain, progress)?.filter(|(_, trend)| trend.has_covariates()))
}

fn fit_pieces(pieces: &[Vec<Cell>], rows: f64, progress: &Progress) -> Result<Deconvolved> {
    let fits = pieces.par_iter().map(|piece| fit(piece, false, progress)).collect::<Result<Vec<_>>>()?;
    let mut whole = Deconvolved { kernels: Vec::new(), converged: true, optimism: 0.0 };
    for ((mut fit, _), piece) in fits.into_iter().zip(pieces) {
        fit.kernels.iter_mut().for_each(|kernel| kernel.weight *= cells::total(piece) / rows);
        whole.kernels.extend(fit.kernels);
        (whole.converged, whole.optimism) = (whole.converged && fit.converged, whole.optimism + fit.optimism);
    }
    Ok(whole)
}

/// The average of the best fits, each averaged over what the data leave open of its kernels.
fn conclude(fits: Vec<Optimum>, fine: &Binned, progress: &Progress) -> Result<Deconvolved> {
    let (margin, truncated) = (AIC_MARGIN * parameter_cost(fine.rows), fits[0].truncated);
    let finalists = average::candidates(fits, Optimum::aic, margin, MOST_FITS).into_par_iter();
    let polished = finalists.map(|fit| optimise(fine, fit.components, POLISH_TOLERANCE, progress));
    let fits = average::candidates(polished.collect::<Result<_>>()?, Optimum::aic, margin, MOST_FITS);
    let (aics, logs): (Vec<f64>, Vec<Vec<f64>>) =
        fits.iter().map(|fit| (fit.aic(), fit.likelihood.log_densities.column(0))).unzip();
    let weights = average::stack(&aics, &logs, &fine.bins.counts.column(0), MOST_FITS);
    let weighed = fits.par_iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
    let kernels = weighed.flat_map_iter(|(fit, weight)| {
        let kernels = integration::averaged(fine, fit).into_iter();
        kernels.map(move |kernel| ScalarKernel { weight: weight * kernel.weight, ..kernel })
    });
    let Units { detail, unit, .. } = fine.units;
    let tolerance = MERGING_LOSS / fine.rows.clamp(MERGING_ROWS[0], MERGING_ROWS[1]);
    let kernels =
        merge_alike(kernels.collect(), MERGING_NOISE * (detail * unit).powi(2), tolerance, fine.is_shifted);
    let total: f64 = kernels.iter().map(|kernel| kernel.weight).sum();
    Ok(Deconvolved {
        kernels: kernels
            .into_iter()
            .map(|kernel| ScalarKernel { weight: kernel.weight / total, ..kernel }.kernel())
            .collect(),
        converged: fits[0].converged && !truncated,
        optimism: fits[0].penalty,
    })
}
