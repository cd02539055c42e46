//! The law of the true noise, from the stated standard errors alone.

use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::gamma::digamma;

use super::listed;
use crate::data::cells::{self, Cell};
use crate::data::counts::CountFamily;
use crate::data::covariates::CovariateRows;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::count_histogram::CountCells;
use crate::data::summary::df_histogram::DfBand;
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::noise_law::{DfTrend, NoiseLaw};
use crate::error::Result;
use crate::estimators::counts;
use crate::estimators::regression::design::Design;
use crate::estimators::regression::forms::{self, Freedom, Regressed};
use crate::estimators::regression::response::Response;
use crate::estimators::tuning::estimated_errors::{
    FEWEST_TAIL_ROWS, LEAST_SPREAD, MISSING_TAIL, MOST_LAW_ROWS, MOST_REGRESSION_DF, VAGUE_VARIANCE,
};
use crate::listing::Listing;
use crate::progress::Progress;

/// A law that the covariates shift, if they predict the noise better than `plain` does.
pub fn predicted_noise_law(
    bands: &[DfBand],
    plain: &NoiseLaw,
    rows: &CovariateRows,
    progress: &Progress,
) -> Result<Option<NoiseLaw>> {
    if moderated(bands).is_some() {
        return Ok(None);
    }
    let (family, given) = (CountFamily::Poisson, &rows.points);
    let mut precisions = Points::new(1, NoiseForm::Counts(family));
    for row in 0..given.len() {
        let (variance, df) = (given.noise.get(row, 0), given.noise.get(row, 1));
        let events = df.min(MOST_REGRESSION_DF) / 2.0;
        let (value, noise) =
            family.raw_estimate(events, events * variance * (-plain.trend.log_factor(df)).exp());
        precisions.push(&[value], &noise, given.weight(row));
    }
    let (response, design) = (
        Response { points: &precisions, law: None },
        Design::of(given, given.weights.column(0), &rows.levels),
    );
    let Some(Regressed { kernels, trend, .. }) =
        forms::fit(response, design, None, Freedom::Shift, progress)?.0
    else {
        return Ok(None);
    };
    let kernels = kernels.into_iter().map(CountKernel::from_link_scale).collect();
    let bulk = CountMixture { trend: Some(trend), ..CountMixture::normalised(family, kernels) };
    Ok(Some(with_noisier_rows(bulk, plain.trend, given.total_weight())))
}

/// Also says whether its fit converged.
pub fn noise_law(
    bands: &[DfBand],
    listing: Option<&Listing>,
    progress: &Progress,
) -> Result<(NoiseLaw, bool)> {
    if let Some(law) = moderated(bands) {
        return Ok((law, true));
    }
    let trend = df_trend(bands);
    if let Some(listing) = listing.filter(|listing| listing.z.is_some()) {
        // Selection lowers the errors most where they rest on few values, which would pass for a rising trend.
        let trend = DfTrend { power: trend.power.min(0.0), ..trend };
        let rows = bands.iter().map(DfBand::rows).sum();
        return Ok((
            with_noisier_rows(listed::precisions(bands, listing, trend, progress)?, trend, rows),
            true,
        ));
    }
    let blurred = |cell: &Cell| {
        if cell.noise < 4.0 * LEAST_SPREAD { cell.spread.max(LEAST_SPREAD) } else { cell.spread }
    };
    let without_trend = |band: &DfBand| {
        let shift = trend.log_factor(band.df);
        band.precisions
            .cells
            .iter()
            .map(|cell| Cell { value: cell.value + shift, spread: blurred(cell), ..*cell })
            .collect::<Vec<_>>()
    };
    let mut cells: Vec<Cell> = bands.iter().flat_map(without_trend).collect();
    let rows = cells::total(&cells);
    cells.iter_mut().for_each(|cell| cell.count *= (MOST_LAW_ROWS / rows).min(1.0));
    let fitted = counts::fit(&CountCells { family: CountFamily::Poisson, cells }, None, progress)?;
    Ok((with_noisier_rows(fitted.bulk, trend, rows), fitted.converged))
}

/// A vague law, which leaves each row its own Student's t, if the standard errors have been moderated already.
///
/// ln χ² is log-concave, so under any law the lower tail of ln s² is at least as long as its own. Moderation cuts that tail off.
fn moderated(bands: &[DfBand]) -> Option<NoiseLaw> {
    let (mut rows, mut low_rows, mut log_variances) = (0.0, 0.0, 0.0);
    for band in bands.iter().filter(|band| band.rows() >= FEWEST_TAIL_ROWS) {
        let (law, own_rows) = (ChiSquared::new(band.df).ok()?, band.rows());
        let median = cells::quantile(&band.cells, 0.5, |cell| cell.noise);
        let decile = median * law.inverse_cdf(0.1) / law.inverse_cdf(0.5);
        low_rows += band.cells.iter().filter(|cell| cell.noise <= decile).map(|cell| cell.count).sum::<f64>();
        (rows, log_variances) = (rows + own_rows, log_variances + own_rows * median.ln());
    }
    let expected = 0.1 * rows;
    (low_rows < (MISSING_TAIL.0 * expected).min(expected - MISSING_TAIL.1 * expected.sqrt())).then(|| {
        let kernels = vec![CountKernel::new(1.0, -log_variances / rows, VAGUE_VARIANCE)];
        NoiseLaw::new(
            CountMixture::normalised(CountFamily::Poisson, kernels),
            DfTrend { power: 0.0, range: [1.0; 2] },
        )
    })
}

/// The next row may be far noisier than any so far, and Laplace's rule of succession gives the chance of that.
fn with_noisier_rows(mut bulk: CountMixture, trend: DfTrend, rows: f64) -> NoiseLaw {
    bulk.kernels.push(CountKernel {
        weight: 1.0 / (rows + 1.0),
        centre: bulk.centre(),
        variance: 2.0,
        outlier: true,
    });
    let precisions =
        CountMixture { trend: bulk.trend, ..CountMixture::normalised(bulk.family, bulk.kernels) };
    NoiseLaw::new(precisions, trend)
}

/// The regression of ln σ² on ln(ν + 1), with its slope shrunk as James and Stein would.
fn df_trend(bands: &[DfBand]) -> DfTrend {
    // A cell's value is ln((y + ½)/(y s²)) with y = ν/2, and the mean of ln(y s²/σ²) is ψ(y).
    let unbiased = |cell: &Cell| -cell.noise.ln() - cell.value - digamma(1.0 / cell.noise - 0.5);
    let of_band = |band: &DfBand| {
        band.precisions
            .cells
            .iter()
            .map(|cell| [cell.count, band.df.ln_1p(), unbiased(cell)])
            .collect::<Vec<_>>()
    };
    let points: Vec<[f64; 3]> = bands.iter().flat_map(of_band).collect();
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&[rows, x, y]| rows * term(x, y)).sum::<f64>();
    let rows = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / rows, sum(&|_, y| y) / rows);
    let (squares, products) = (sum(&|x, _| (x - mean_x).powi(2)), sum(&|x, y| (x - mean_x) * (y - mean_y)));
    let slope = products / squares;
    let slope_variance = sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2)) / (rows - 2.0) / squares;
    let is_clear = bands.len() > 1 && rows > 2.0 && slope * slope > slope_variance;
    let power = if is_clear { (slope - slope_variance / slope).clamp(-2.0, 2.0) } else { 0.0 };
    DfTrend { power, range: [bands[0].df.max(1.0), bands[bands.len() - 1].df.max(1.0)] }
}
