//! The prior of counts: search on coarse cells, polish the best fits on fine ones, and average over what they leave open.

mod growth;
mod integration;
mod newton;
pub mod regression;
pub mod warnings;

use rayon::prelude::*;
use regression::Freedom;

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::covariates::CovariateRows;
use crate::data::points::weighted_quantile;
use crate::data::summary::count_histogram::CountCells;
use crate::density::counts::{CountKernel, CountMixture, FARTHEST_CENTRE};
use crate::error::Result;
use crate::estimators::deconv::average;
use crate::estimators::regression::design::Design;
use crate::estimators::tuning::counts::{
    ALIKE, MARGIN, MOST_FITS, MOST_STEPS, POLISH_CELLS, POLISH_TOLERANCE, SEARCH_CELLS,
};
use crate::estimators::tuning::parameter_cost;
use crate::numeric::simd::Level;
use crate::progress::Progress;

/// What a fit climbs on.
struct Cells {
    points: CountPoints,
    /// The variance of the link that pooling added to each point's noise.
    blurs: Vec<f64>,
    rows: f64,
    parameter_cost: f64,
    /// The spread of the empirical links, which outliers cannot set.
    spread: f64,
    median_size: f64,
}

impl Cells {
    fn new(cells: &CountCells, (width, most): (f64, usize)) -> Self {
        let (points, blurs) = cells.pooled(width, most).points();
        Self::of_points(points, blurs)
    }

    fn of_points(points: CountPoints, blurs: Vec<f64>) -> Self {
        let (rows, sizes) =
            (points.total_weight(), (0..points.len()).map(|cell| (points.size(cell), points.weight(cell))));
        let median_size = weighted_quantile(&mut sizes.collect::<Vec<_>>(), 0.5);
        let mut new =
            Self { points, blurs, rows, parameter_cost: parameter_cost(rows), spread: 0.0, median_size };
        let mut links = new.links();
        let [low, middle, high] = [0.16, 0.5, 0.84].map(|share| weighted_quantile(&mut links, share));
        new.spread = ((high - low) / 2.0).max(new.noise_at(middle).sqrt().min(1.0));
        new
    }

    /// Each point's empirical link, with its rows.
    fn links(&self) -> Vec<(f64, f64)> {
        (0..self.points.len()).map(|cell| (self.points.link(cell), self.points.weight(cell))).collect()
    }

    /// The variance of the empirical link of a typical row with this true link.
    fn noise_at(&self, link: f64) -> f64 {
        1.0 / (self.median_size * self.points.family.unit_variance(link))
    }

    /// Each point's ln p, up to a term of its own.
    fn log_densities(&self, kernels: &[CountKernel]) -> Vec<f64> {
        let mixture = CountMixture::normalised(self.points.family, kernels.to_vec());
        mixture.responsibilities(Level::best(), &self.points).relative_log_density.column(0)
    }
}

pub struct Fitted {
    pub bulk: CountMixture,
    /// Whether every optimisation that it rests on converged.
    pub converged: bool,
    /// The optimism of its log-likelihood on its own rows: the penalty of AIC.
    pub optimism: f64,
}

/// There is at least one cell.
pub fn fit(cells: &CountCells, progress: &Progress) -> Result<Fitted> {
    fit_cells(&Cells::new(cells, SEARCH_CELLS), &Cells::new(cells, POLISH_CELLS), progress)
}

/// A prior that depends on the covariates; `None` if they do not help.
pub fn regress(family: CountFamily, rows: &CovariateRows, progress: &Progress) -> Result<Option<Fitted>> {
    let design = Design::with_counts(rows.points.weights.column(0)).with_covariates(rows);
    regression::fit(&CountPoints::of(family, &rows.points), &design, Freedom::ShiftAndStretch, progress)
}

fn fit_cells(coarse: &Cells, fine: &Cells, progress: &Progress) -> Result<Fitted> {
    let best = |fits| {
        average::candidates(fits, |fit: &newton::Optimum| fit.score, MARGIN * fine.parameter_cost, MOST_FITS)
    };
    let finalists = best(growth::search(coarse, progress)?).into_par_iter();
    let polished =
        finalists.map(|fit| newton::optimise(fine, fit.kernels, (POLISH_TOLERANCE, MOST_STEPS), progress));
    let fits = best(polished.collect::<Result<_>>()?);
    let (scores, logs): (Vec<f64>, Vec<Vec<f64>>) =
        fits.iter().map(|fit| (fit.score, fine.log_densities(&fit.kernels))).unzip();
    let weights = average::stack(&scores, &logs, &fine.points.weights.column(0), MOST_FITS);
    let weighed: Vec<_> = fits.iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect();
    let kernels = weighed.par_iter().flat_map_iter(|(fit, weight)| {
        let integrated = integration::integrated(fine, &fit.kernels).into_iter();
        integrated.map(move |kernel| CountKernel { weight: kernel.weight * weight, ..kernel })
    });
    Ok(Fitted {
        bulk: CountMixture::normalised(fine.points.family, merged(kernels.collect())),
        converged: weighed.iter().all(|(fit, _)| fit.converged),
        optimism: fits[0].score + fits[0].log_likelihood,
    })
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

/// The averaged fits repeat one another's kernels, and every kernel costs time for every row.
fn merged(mut kernels: Vec<CountKernel>) -> Vec<CountKernel> {
    let distance = |x: &CountKernel, y: &CountKernel| {
        (x.centre - y.centre).powi(2) / x.variance.min(y.variance).min(1.0)
            + (x.variance / y.variance).ln().powi(2) / 2.0
    };
    loop {
        let pairs = (0..kernels.len()).flat_map(|k| (0..k).map(move |j| (j, k)));
        let nearest =
            pairs.map(|(j, k)| (distance(&kernels[j], &kernels[k]), j, k)).min_by(|x, y| x.0.total_cmp(&y.0));
        let Some((_, j, k)) = nearest.filter(|pair| pair.0 < ALIKE) else { return kernels };
        let (other, kept) = (kernels.swap_remove(k), &mut kernels[j]);
        kept.weight += other.weight;
        let (share, step) = (other.weight / kept.weight, other.centre - kept.centre);
        kept.centre += share * step;
        kept.variance += share * (other.variance - kept.variance + (1.0 - share) * step * step);
    }
}
