//! The population of true values under a trend: the prior, averaged over the fitted rows.

use crate::density::merging::{ScalarKernel, merge_alike};
use crate::density::mixture::Kernel;
use crate::density::trend::Placed;
use crate::estimators::tuning::regression::{POPULATION_LOSS, POPULATION_STRATA};

/// `rows` holds each row's weight and placement. Within strata of like rows, a kernel's copies merge.
pub fn of(kernels: &[Kernel], mut rows: Vec<(f64, Placed<f64>)>) -> Vec<ScalarKernel> {
    let total: f64 = rows.iter().map(|row| row.0).sum();
    let mut population = Vec::new();
    let stratum = |rows: usize, strata: usize| rows.div_ceil(strata).max(1);
    rows.sort_by(|x, y| x.1.centre.total_cmp(&y.1.centre).then(x.1.scale.total_cmp(&y.1.scale)));
    let length = stratum(rows.len(), POPULATION_STRATA[0]);
    for rows in rows.chunks_mut(length) {
        rows.sort_by(|x, y| x.1.scale.total_cmp(&y.1.scale));
        for rows in rows.chunks(stratum(rows.len(), POPULATION_STRATA[1])) {
            for kernel in kernels.iter().map(ScalarKernel::of) {
                let copies = rows.iter().map(|(weight, placed)| {
                    placed.apply(ScalarKernel { weight: kernel.weight * weight / total, ..kernel })
                });
                population.extend(copies.reduce(ScalarKernel::merged));
            }
        }
    }
    merge_alike(population, 0.0, POPULATION_LOSS, false)
}
