//! The fit to 1-D rows whose standard errors were estimated.
//!
//! The law of the true noise comes from the standard errors alone. The prior is then fitted under the
//! [likelihood](crate::likelihood::student) that this law gives each row.

mod expansion;
mod noise_law;
mod stated_cells;

use expansion::Expansion;
use noise_law::{noise_law, predicted_noise_law};
use stated_cells::StatedCells;

use crate::data::covariates::CovariateRows;
use crate::data::summary::Observations;
use crate::data::summary::cells::{self, Cell};
use crate::data::summary::df_histogram::DfBand;
use crate::density::noise_law::NoiseLaw;
use crate::error::Result;
use crate::estimators::deconv::{self, Fitted};
use crate::estimators::deconvolve;
use crate::estimators::partition::Partition;
use crate::estimators::tuning::estimated_errors::{EXPANDED_CELLS, STATED_CELLS};
use crate::likelihood::Binned;
use crate::numeric::simd::Level;
use crate::progress::Progress;
use crate::settings::Settings;

/// The prior with its noise law.
pub fn fit(
    observations: &Observations,
    bands: &[DfBand],
    settings: &Settings,
    progress: &Progress,
) -> Result<(Fitted, NoiseLaw)> {
    let (law, law_converged) = noise_law(bands, progress)?;
    let stated = StatedCells::of(observations, bands, &law);
    let (cells, levels) = stated.with_levels(STATED_CELLS, |_| true);
    let moderated = cells.iter().enumerate().map(|(i, cell)| Cell { noise: levels.moderated(i), ..*cell });
    let moderated = observations.with_cells(moderated.collect());
    let binning = |piece: &[Cell], pooling, units| {
        let [low, high] = cells::quantiles(piece, [0.0, 1.0], |cell| cell.value);
        let (cells, levels) = stated.with_levels(pooling, |cell| (low..=high).contains(&cell.value));
        Binned::student(&cells, &levels, units)
    };
    let mut fitted = deconv::fit_line(&moderated, &Partition::of(&moderated), &binning, false, progress)?;
    if settings.noise_trend {
        let expansion = Expansion { stated: cells, levels };
        let trended = expansion.iterate(&fitted.prior, |shares| {
            deconvolve(&observations.with_cells(expansion.cells(shares)), settings, progress)
        })?;
        fitted = if trended.prior.trend.is_some() { trended } else { fitted };
    }
    Ok((Fitted { converged: fitted.converged && law_converged, ..fitted }, law))
}

/// Likewise, where covariates may predict the prior and the noise; `None` if they help with neither.
///
/// Rows with covariates cannot be pooled, so each is put at one of its levels, drawn by weight: stochastic EM.
pub fn regress(
    observations: &Observations,
    bands: &[DfBand],
    rows: &CovariateRows,
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<(Fitted, NoiseLaw)>> {
    let (plain, _) =
        fit(observations, bands, &Settings { noise_trend: false, ..settings.clone() }, progress)?;
    let (law, law_converged) = predicted_noise_law(bands, rows, progress)?;
    let expansion = Expansion { levels: law.levels(Level::best(), &rows.points), stated: rows.cells() };
    let fitted = expansion.iterate(&plain.prior, |shares| {
        let drawn = rows.with_points(expansion.drawn(shares));
        let known = observations.with_cells(EXPANDED_CELLS.apply_levelled(&drawn.cells()));
        deconv::regress(&known, &drawn, settings, progress)?
            .map_or_else(|| deconvolve(&known, settings, progress), Ok)
    })?;
    let helps = fitted.prior.trend.iter().chain(&law.precisions.trend).any(|trend| trend.has_covariates());
    Ok(helps.then_some((Fitted { converged: fitted.converged && law_converged, ..fitted }, law)))
}
