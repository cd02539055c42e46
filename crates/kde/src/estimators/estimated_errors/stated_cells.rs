//! Pools cells whose standard errors were estimated.

use crate::data::cells::{Cell, Pooling};
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::Observations;
use crate::data::summary::df_histogram::DfBand;
use crate::density::noise_law::{NoiseLaw, NoiseLevels};
use crate::estimators::tuning::estimated_errors::STATED_CELLS;
use crate::numeric::simd::Level;

pub struct StatedCells<'a> {
    law: &'a NoiseLaw,
    bands: Vec<Band>,
}

struct Band {
    df: f64,
    /// The moderated variance of a row whose stated one is 0. The cells' noise has this added, so that rows
    /// are pooled about as finely as their moderated noise asks, however small their standard error.
    offset: f64,
    cells: Vec<Cell>,
}

impl<'a> StatedCells<'a> {
    pub fn of(observations: &Observations, bands: &[DfBand], law: &'a NoiseLaw) -> Self {
        let noisiest = observations.cells.iter().map(|cell| cell.noise).fold(0.0, f64::max);
        let band = |band: &DfBand| {
            let mut exact = Points::new(1, NoiseForm::Estimated);
            exact.push(&[0.0], &[0.0, band.df], 1.0);
            let offset = law.levels(Level::best(), &exact).moderated(0);
            let informative = band.cells.iter().filter(|cell| cell.noise <= noisiest);
            let cells = Vec::from_iter(informative.map(|cell| Cell { noise: cell.noise + offset, ..*cell }));
            Band { df: band.df, offset, cells: for_df(STATED_CELLS, band.df).apply(&cells) }
        };
        Self { law, bands: bands.iter().map(band).collect() }
    }

    /// Those that are wanted, pooled and sorted by value, with their stated noise; the levels of their true noise; and their
    /// degrees of freedom.
    pub fn with_levels(
        &self,
        pooling: Pooling,
        is_wanted: impl Fn(&Cell) -> bool,
    ) -> (Vec<Cell>, NoiseLevels, Vec<f64>) {
        let mut all = Vec::new();
        for Band { df, offset, cells } in &self.bands {
            let wanted = Vec::from_iter(cells.iter().copied().filter(&is_wanted));
            let pooled =
                if pooling.width > STATED_CELLS.width { for_df(pooling, *df).apply(&wanted) } else { wanted };
            all.extend(
                pooled.into_iter().map(|cell| (Cell { noise: (cell.noise - offset).max(0.0), ..cell }, *df)),
            );
        }
        all.sort_by(|x, y| x.0.value.total_cmp(&y.0.value));
        let mut points = Points::new(1, NoiseForm::Estimated);
        all.iter().for_each(|(cell, df)| points.push(&[cell.value], &[cell.noise, *df], cell.count));
        let (cells, dfs) = all.into_iter().unzip();
        (cells, self.law.levels(Level::best(), &points), dfs)
    }
}

/// The less a standard error says of the true noise, the wider its bands may be.
fn for_df(pooling: Pooling, df: f64) -> Pooling {
    Pooling { bands_per_octave: pooling.bands_per_octave.min(2.0 * df.sqrt()), ..pooling }
}
