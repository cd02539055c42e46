//! The population of true values under a trend: the prior, averaged over the fitted rows.

use crate::data::points::Points;
use crate::density::counts::CountKernel;
use crate::density::estimate::Estimate;
use crate::density::merging::{ScalarKernel, merge_alike};
use crate::density::trend::Trend;
use crate::density::trend::placement::Placed;
use crate::estimators::tuning::regression::{POPULATION_LOSS, POPULATION_STRATA};

/// Gives the estimate's trend, if it has one, the population of these rows.
pub fn record(estimate: &mut Estimate, points: &Points) {
    let Some(trend) = estimate.trend() else { return };
    let rows = (0..points.len()).map(|row| (points.weight(row), trend.at_row(points, row))).collect();
    let (population, trend): (_, &mut Option<Trend>) = match estimate {
        Estimate::Normal(prior) | Estimate::EstimatedErrors(prior, _) => {
            (of(&prior.mixture.bulk().map(ScalarKernel::of).collect::<Vec<_>>(), rows), &mut prior.trend)
        }
        Estimate::Counts(mixture) => (of_counts(mixture.bulk(), rows), &mut mixture.trend),
        Estimate::Product(_) | Estimate::Kde(_) => return,
    };
    trend.iter_mut().for_each(|trend| trend.population.clone_from(&population));
}

/// `rows` holds each row's weight and placement. Within strata of like rows, a kernel's copies merge.
fn of(kernels: &[ScalarKernel], rows: Vec<(f64, Placed<f64>)>) -> Vec<ScalarKernel> {
    merge_alike(
        stratified(rows, POPULATION_STRATA, |placed| placed.prior(kernels)),
        |_| f64::MIN_POSITIVE,
        POPULATION_LOSS,
        false,
    )
}

/// On the scale of the link. Gamma laws do not merge as normal ones do, so strata alone keep the kernels few.
fn of_counts<'a>(
    kernels: impl Iterator<Item = &'a CountKernel> + Clone,
    rows: Vec<(f64, Placed<f64>)>,
) -> Vec<ScalarKernel> {
    let prior = |placed: &Placed<f64>| {
        kernels.clone().map(|kernel| kernel.placed(placed.on_link_scale()).on_link_scale()).collect()
    };
    stratified(rows, [POPULATION_STRATA[0], 1], prior)
}

fn stratified(
    mut rows: Vec<(f64, Placed<f64>)>,
    strata: [usize; 2],
    prior: impl Fn(&Placed<f64>) -> Vec<ScalarKernel>,
) -> Vec<ScalarKernel> {
    let total: f64 = rows.iter().map(|row| row.0).sum();
    let weighted = |(weight, placed): &(f64, Placed<f64>)| {
        let mut kernels = prior(placed);
        kernels.iter_mut().for_each(|kernel| kernel.weight *= weight / total);
        kernels
    };
    let merged =
        |sums: Vec<ScalarKernel>, more| sums.into_iter().zip(more).map(|(x, y)| x.merged(y)).collect();
    let mut population = Vec::new();
    let stratum = |rows: usize, strata: usize| rows.div_ceil(strata).max(1);
    rows.sort_by(|x, y| x.1.centre.total_cmp(&y.1.centre).then(x.1.scale.total_cmp(&y.1.scale)));
    let length = stratum(rows.len(), strata[0]);
    for rows in rows.chunks_mut(length) {
        rows.sort_by(|x, y| x.1.scale.total_cmp(&y.1.scale));
        for rows in rows.chunks(stratum(rows.len(), strata[1])) {
            population.extend(rows.iter().map(weighted).reduce(merged).into_iter().flatten());
        }
    }
    population
}
