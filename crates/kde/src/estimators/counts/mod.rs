//! The prior of counts: the [fit](crate::fit), with gamma or beta kernels.

pub mod warnings;

use crate::data::counts::CountFamily;
use crate::data::summary::count_histogram::CountCells;
use crate::density::counts::{CountKernel, CountMixture, FARTHEST_CENTRE};
use crate::error::Result;
use crate::estimators::tuning::counts::{POLISH_CELLS, SEARCH_CELLS};
use crate::fit::search::search;
use crate::fit::{Average, conclude};
use crate::likelihood::Binned;
use crate::listing::Listing;
use crate::progress::Progress;

pub struct CountFit {
    pub bulk: CountMixture,
    /// Whether every optimisation that it rests on converged.
    pub converged: bool,
    /// The optimism of its log-likelihood on its own rows: the penalty of AIC.
    pub optimism: f64,
}

/// There is at least one cell.
pub fn fit(cells: &CountCells, listing: Option<&Listing>, progress: &Progress) -> Result<CountFit> {
    let [coarse, fine] = [SEARCH_CELLS, POLISH_CELLS].map(|(width, most)| {
        let points = cells.pooled(width, most).points();
        Binned::counts(&points).selected_counts(listing, &points)
    });
    let Average { kernels, converged, optimism, .. } = conclude(search(&coarse, progress)?, &fine, progress)?;
    let kernels = kernels.into_iter().map(CountKernel::from_link_scale).collect();
    Ok(CountFit { bulk: CountMixture::normalised(cells.family, kernels), converged, optimism })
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
    CountMixture::normalised(family, mixture.kernels)
}
