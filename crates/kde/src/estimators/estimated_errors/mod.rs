//! The fit to 1-D rows whose standard errors were estimated.
//!
//! The law of the true noise comes from the standard errors alone. The prior is then fitted by EM, with each row's
//! true noise as the missing datum: the E-step spreads a cell over its noise levels, and the M-step is the
//! usual fit. So a noise trend is one in the true sd.

mod expansion;
mod noise_law;

use expansion::Expansion;
use noise_law::{noise_law, predicted_noise_law};

use crate::data::covariates::CovariateRows;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::Observations;
use crate::data::summary::cells::Cell;
use crate::data::summary::df_histogram::DfBand;
use crate::density::noise_law::NoiseLaw;
use crate::error::Result;
use crate::estimators::deconv::{self, Fitted};
use crate::estimators::deconvolve;
use crate::estimators::tuning::estimated_errors::{EXPANDED_CELLS, STATED_CELLS};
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
    let pooled = |band: &DfBand| STATED_CELLS.apply(&band.cells).into_iter().zip(std::iter::repeat(band.df));
    let noisiest = observations.cells.iter().map(|cell| cell.noise).fold(0.0, f64::max);
    let informative = bands.iter().flat_map(pooled).filter(|(cell, _)| cell.noise <= 2.0 * noisiest);
    let (stated, df): (Vec<Cell>, Vec<f64>) = informative.unzip();
    let mut points = Points::new(1, NoiseForm::Estimated);
    stated.iter().zip(df).for_each(|(cell, df)| points.push(&[cell.value], &[cell.noise, df], cell.count));
    let expansion = Expansion { levels: law.levels(Level::best(), &points), stated };
    let fitted = expansion.iterate(law_converged, settings, |shares, settings| {
        deconvolve(&observations.with_cells(expansion.cells(shares)), settings, progress)
    })?;
    Ok((fitted, law))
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
    let (law, law_converged) = predicted_noise_law(bands, rows, progress)?;
    let expansion = Expansion { levels: law.levels(Level::best(), &rows.points), stated: rows.cells() };
    let fitted = expansion.iterate(law_converged, settings, |shares, settings| {
        let drawn = rows.with_points(expansion.drawn(shares));
        let known = observations.with_cells(EXPANDED_CELLS.apply_levelled(&drawn.cells()));
        deconv::regress(&known, &drawn, settings, progress)?
            .map_or_else(|| deconvolve(&known, settings, progress), Ok)
    })?;
    let helps = fitted.prior.trend.iter().chain(&law.precisions.trend).any(|trend| trend.has_covariates());
    Ok(helps.then_some((fitted, law)))
}
