//! The prior of counts: the [fit](crate::fit), with gamma or beta kernels.

pub mod regression;
pub mod warnings;

use regression::Freedom;

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::covariates::CovariateRows;
use crate::data::summary::count_histogram::CountCells;
use crate::density::counts::{CountKernel, CountMixture, FARTHEST_CENTRE};
use crate::error::Result;
use crate::estimators::regression::design::Design;
use crate::estimators::tuning::counts::{POLISH_CELLS, SEARCH_CELLS};
use crate::fit::search::search;
use crate::fit::{Average, conclude};
use crate::likelihood::Binned;
use crate::progress::Progress;

pub struct CountFit {
    pub bulk: CountMixture,
    /// Whether every optimisation that it rests on converged.
    pub converged: bool,
    /// The optimism of its log-likelihood on its own rows: the penalty of AIC.
    pub optimism: f64,
}

/// There is at least one cell.
pub fn fit(cells: &CountCells, progress: &Progress) -> Result<CountFit> {
    let [coarse, fine] =
        [SEARCH_CELLS, POLISH_CELLS].map(|(width, most)| Binned::counts(&cells.pooled(width, most).points()));
    fit_binned(cells.family, &coarse, &fine, progress)
}

/// A prior that depends on the covariates; `None` if they do not help.
pub fn regress(family: CountFamily, rows: &CovariateRows, progress: &Progress) -> Result<Option<CountFit>> {
    let design = Design::with_counts(rows.points.weights.column(0)).with_covariates(rows);
    regression::fit(&CountPoints::of(family, &rows.points), &design, Freedom::ShiftAndStretch, progress)
}

fn fit_binned(family: CountFamily, coarse: &Binned, fine: &Binned, progress: &Progress) -> Result<CountFit> {
    let Average { kernels, converged, optimism } = conclude(search(coarse, progress)?, fine, progress)?;
    let kernels = kernels.into_iter().map(CountKernel::from_link_scale).collect();
    Ok(CountFit { bulk: CountMixture::normalised(family, kernels), converged, optimism })
}

/// Adds two light, very wide kernels, so that a new row far from all others keeps its own value.
pub fn with_tails(mut mixture: CountMixture, rows: f64) -> CountMixture {
    let (family, centre) = (mixture.family, mixture.centre());
    for (weight, reach) in [((0.01 / rows).min(1e-5), 10f64.ln()), (1e-16, 1e6f64.ln())] {
        // A shape of 1/2 is Jeffreys' prior, up to `reach` beyond the bulk.
        let centre = match family {
            CountFamily::Poisson => (centre + reach).min(FARTHEST_CENTRE),
            CountFamily::Binomial => centre - centre.clamp(-reach, reach),
        };
        let variance = if family == CountFamily::Poisson { 2.0 } else { 2.0 + 2.0 * (-centre.abs()).exp() };
        mixture.kernels.push(CountKernel { weight, centre, variance, outlier: true });
    }
    CountMixture { trend: mixture.trend, ..CountMixture::normalised(family, mixture.kernels) }
}
