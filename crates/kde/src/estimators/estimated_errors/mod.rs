//! The fit to 1-D rows whose standard errors were estimated.
//!
//! The law of the true noise comes from the standard errors alone. The prior is then fitted under the
//! [likelihood](crate::likelihood::student) that this law gives each row.

mod listed;
mod noise_law;
mod stated_cells;

use noise_law::noise_law;
pub use noise_law::predicted_noise_law;
use stated_cells::StatedCells;

use crate::data::cells::{self, Cell};
use crate::data::summary::Observations;
use crate::data::summary::df_histogram::DfBand;
use crate::density::noise_law::NoiseLaw;
use crate::error::Result;
use crate::estimators::deconv::{self, Fitted};
use crate::estimators::partition::Partition;
use crate::estimators::tuning::estimated_errors::STATED_CELLS;
use crate::likelihood::Binned;
use crate::progress::Progress;

/// The prior with its noise law.
pub fn fit(
    observations: &Observations,
    bands: &[DfBand],
    noise_trend: bool,
    progress: &Progress,
) -> Result<(Fitted, NoiseLaw)> {
    let (law, law_converged) = noise_law(bands, observations.listing.as_ref(), progress)?;
    let stated = StatedCells::of(observations, bands, &law);
    let (cells, levels, _) = stated.with_levels(STATED_CELLS, |_| true);
    let moderated = cells.iter().enumerate().map(|(i, cell)| Cell { noise: levels.moderated(i), ..*cell });
    let moderated = observations.with_cells(moderated.collect());
    let binning = |piece: &[Cell], pooling, units| {
        let [low, high] = cells::quantiles(piece, [0.0, 1.0], |cell| cell.value);
        let (cells, levels, dfs) = stated.with_levels(pooling, |cell| (low..=high).contains(&cell.value));
        Binned::student(&cells, &levels, units).selected(
            observations.listing.as_ref(),
            &cells,
            Some((&levels, &dfs)),
        )
    };
    let fitted = deconv::fit_line(&moderated, &Partition::of(&moderated), &binning, noise_trend, progress)?;
    Ok((Fitted { converged: fitted.converged && law_converged, ..fitted }, law))
}
