//! The summary of 1-D rows whose standard errors were estimated: histograms for each band of degrees of freedom.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::count_histogram::{CountCells, CountHistogram};
use super::histogram::{Grid, Histogram};
use crate::data::cells::{self, Cell};
use crate::data::counts::CountFamily;

const GRID: Grid = Grid {
    shared_noise: None,
    cells_per_sd: 8.0,
    band_bits: super::histogram::BAND_BITS,
    most_cells: 1 << 16,
};
/// From here on a band is an octave, and before it a quarter of one, so that 1/ν varies by under 0.03 within
/// a band of whole numbers.
const MANY_DF: f64 = 16.0;
/// All rows with more share one band.
const LAST_BAND: f64 = 16_384.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DfHistogram(BTreeMap<u64, Band>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Band {
    rows: f64,
    /// The sum of 1/ν in units of 2⁻³², which is exact in any order.
    inverse_df: u128,
    values: Histogram,
    precisions: CountHistogram,
}

/// Rows with nearly the same degrees of freedom.
#[derive(Clone)]
pub struct DfBand {
    pub df: f64,
    /// Their noise is the stated variance.
    pub cells: Vec<Cell>,
    /// As a function of the true precision, a variance s² has the likelihood of ν/2 events in the exposure νs²/2.
    pub precisions: CountCells,
}

impl DfBand {
    pub fn rows(&self) -> f64 {
        cells::total(&self.cells)
    }
}

/// The harmonic mean of the rows' degrees of freedom.
pub fn typical_df(bands: &[DfBand]) -> f64 {
    bands.iter().map(DfBand::rows).sum::<f64>() / bands.iter().map(|band| band.rows() / band.df).sum::<f64>()
}

const TICKS: f64 = (1u64 << 32) as f64;

impl DfHistogram {
    /// `variance` is positive and finite, and so is `df`, which is at least 1.
    #[inline]
    pub fn add(&mut self, value: f64, variance: f64, df: f64, weight: f64) {
        let dropped_bits = if df < MANY_DF { 50 } else { 52 };
        let band =
            self.0.entry(df.min(LAST_BAND).to_bits() >> dropped_bits << dropped_bits).or_insert_with(|| {
                Band {
                    rows: 0.0,
                    inverse_df: 0,
                    values: Histogram::new(GRID),
                    precisions: CountHistogram::new(CountFamily::Poisson),
                }
            });
        band.rows += 1.0;
        band.inverse_df += u128::from((TICKS / df) as u64);
        band.values.add(value, variance, weight);
        band.precisions.add(df / 2.0, df / 2.0 * variance, weight);
    }

    pub fn merge(&mut self, other: Self) {
        for (key, more) in other.0 {
            let Some(band) = self.0.get_mut(&key) else {
                self.0.insert(key, more);
                continue;
            };
            band.rows += more.rows;
            band.inverse_df += more.inverse_df;
            band.values.merge(more.values);
            band.precisions.merge(more.precisions);
        }
        self.keep_bounded();
    }

    pub fn keep_bounded(&mut self) {
        for band in self.0.values_mut() {
            band.values.keep_bounded();
            band.precisions.keep_bounded();
        }
    }

    pub fn is_intact(&self) -> bool {
        self.0
            .values()
            .all(|band| band.values.grid == GRID && band.precisions.is_intact() && band.inverse_df > 0)
    }

    pub fn bands(&self) -> Vec<DfBand> {
        let unpack = |band: &Band| DfBand {
            df: band.rows * TICKS / band.inverse_df as f64,
            cells: band.values.cells(),
            precisions: band.precisions.cells(),
        };
        self.0.values().map(unpack).collect()
    }
}
