//! `deconv` in one dimension: the [fit](crate::fit) of each piece of the values, with a trend if they show one.

mod location_scale;
mod trend;
mod valleys;

use rayon::prelude::*;

use super::Deconvolved;
use crate::data::summary::cells::{self, Cell, Pooling};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::regression::design::Design;
use crate::fit::newton::optimise;
use crate::fit::search::{Family, search};
use crate::fit::tuning::{FINE, POLISH_TOLERANCE, coarse};
use crate::fit::{Average, conclude};
use crate::likelihood::Binned;
use crate::likelihood::units::Units;
use crate::progress::Progress;

/// Gives some of the cells their likelihood, as [`Binned::pooled_normal`] does.
pub type Binning<'a> = &'a (dyn Fn(&[Cell], Pooling, Option<Units>) -> Binned + Sync);

impl From<Average> for Deconvolved {
    fn from(Average { kernels, converged, optimism }: Average) -> Self {
        Self { kernels: kernels.into_iter().map(|kernel| kernel.kernel()).collect(), converged, optimism }
    }
}

/// With `may_trend`, the prior may depend on the standard error.
pub fn fit(
    cells: &[Cell],
    binning: Binning,
    may_trend: bool,
    progress: &Progress,
) -> Result<(Deconvolved, Option<Trend>)> {
    if let Some(pieces) = valleys::pieces(cells) {
        return Ok((fit_pieces(&pieces, binning, cells::total(cells), progress)?, None));
    }
    let data = binning(cells, coarse(cells::total(cells)), None);
    let fits = search(&data, progress)?;
    match trend::fit(cells, &Design::new(cells, may_trend), &data, &fits[0], progress)? {
        Some((fitted, trend)) => Ok((fitted, Some(trend))),
        None => Ok((conclude(fits, &binning(cells, FINE, Some(data.units)), progress)?.into(), None)),
    }
}

/// A prior that depends on the covariates of `design`, which has a row for each cell, if one beats the plain prior.
pub fn regress(cells: &[Cell], design: &Design, progress: &Progress) -> Result<Option<(Deconvolved, Trend)>> {
    let data = Binned::pooled_normal(cells, coarse(cells::total(cells)), None);
    // A search for many separate levels is slow, and covariates are their likely cause.
    let plain = match valleys::pieces(cells) {
        Some(_) => optimise(&data, Family::Free.simplest(&data), POLISH_TOLERANCE, progress)?,
        None => search(&data, progress)?.swap_remove(0),
    };
    Ok(trend::fit(cells, design, &data, &plain, progress)?.filter(|(_, trend)| trend.has_covariates()))
}

fn fit_pieces(pieces: &[Vec<Cell>], binning: Binning, rows: f64, progress: &Progress) -> Result<Deconvolved> {
    let fits =
        pieces.par_iter().map(|piece| fit(piece, binning, false, progress)).collect::<Result<Vec<_>>>()?;
    let mut whole = Deconvolved { kernels: Vec::new(), converged: true, optimism: 0.0 };
    for ((mut fit, _), piece) in fits.into_iter().zip(pieces) {
        fit.kernels.iter_mut().for_each(|kernel| kernel.weight *= cells::total(piece) / rows);
        whole.kernels.extend(fit.kernels);
        (whole.converged, whole.optimism) = (whole.converged && fit.converged, whole.optimism + fit.optimism);
    }
    Ok(whole)
}
