//! The law of the true noise before selection, for rows that were listed by their t.
//!
//! Such a list favours standard errors that are too small by chance. A law that was learnt from them alone would understate
//! the noise, and take listed zeros for effects. So it is fitted together with a rough prior, to the truncated likelihood
//! Σⱼₖ gⱼ wₖ p(y, s | σⱼ, k) / Σⱼₖ gⱼ wₖ P(listed | σⱼ, k) of noise levels j and kernels k on fixed grids.

mod grid;
mod weights;

use grid::Grid;
use weights::{Truncated, Weights};

use crate::data::cells::Cell;
use crate::data::counts::CountFamily;
use crate::data::summary::df_histogram::{DfBand, typical_df};
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::noise_law::DfTrend;
use crate::error::{Error, Result};
use crate::estimators::tuning::estimated_errors::listed::{NULL_SHARE_IN_DOUBT, POINTS};
use crate::listing::Listing;
use crate::progress::Progress;

/// A level that holds less than this share, both before selection and after it, is dropped.
const LEAST_SHARE: f64 = 1e-4;

/// The law of f(ν)/σ², for a `listing` that has a cut in t.
pub fn precisions(
    bands: &[DfBand],
    listing: &Listing,
    trend: DfTrend,
    progress: &Progress,
) -> Result<CountMixture> {
    let rows = bands.iter().map(DfBand::rows).sum();
    let points = points(bands, trend, rows);
    let df = typical_df(bands);
    let grid = Grid::of(&points, df, listing.for_df(df).z.unwrap_or(0.0));
    let Weights { levels, listed_levels, listed_zeros } =
        Truncated::of(&points, &grid, listing).fit(rows, progress)?;
    if listing.others == 0.0 && listing.is_far(df) && listed_zeros > NULL_SHARE_IN_DOUBT {
        return Err(Error::Data(format!(
            "the rows were selected by {listing}; with so few degrees of freedom, true effects in such a list cannot be told \
             from zeros whose standard errors were small by chance; fit the whole table, and select afterwards"
        )));
    }
    let kernels = (0..levels.len())
        .filter(|&j| levels[j].max(listed_levels[j]) > LEAST_SHARE)
        .map(|j| CountKernel::new(levels[j], -grid.levels[j].ln(), grid.step * grid.step / 2.0));
    Ok(CountMixture::normalised(CountFamily::Poisson, kernels.collect()))
}

struct Point {
    /// Its count is its share of the rows.
    cell: Cell,
    df: f64,
    /// f(ν), by which the row's noise exceeds the law's.
    factor: f64,
}

/// The cells on which even steps through the rows of all bands fall.
fn points(bands: &[DfBand], trend: DfTrend, rows: f64) -> Vec<Point> {
    let (mut points, mut passed) = (Vec::new(), 0.0);
    for band in bands {
        let (df, factor) = (band.df, trend.log_factor(band.df).exp());
        for cell in &band.cells {
            let before = f64::round(passed);
            passed += POINTS * cell.count / rows;
            let count = (passed.round() - before) / POINTS;
            points.extend((count > 0.0).then_some(Point { cell: Cell { count, ..*cell }, df, factor }));
        }
    }
    points
}
