//! The weights of kernels that are otherwise fixed, by EM on one table of their densities.
//!
//! The effects prior starts with several kernels for each column. From about 40 columns,
//! [Newton's method](crate::fit::weights) on so many makes the whole fit several times as slow.

use faer::{Mat, MatRef};

use super::sample::Sample;
use crate::density::mixture::Mixture;
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::{dot, product};

/// Each kernel's responsibility for each point.
fn table(sample: &Sample, mixture: &Mixture) -> Result<Vec<Vec<f64>>> {
    let count = mixture.kernels.len();
    let tasks = sample.e_step(mixture, sample.points)?.fold(
        sample.progress,
        &|kernels: &mut Vec<Vec<f64>>, table| {
            kernels.resize(count, Vec::new());
            // Products of tinier entries would be subnormal, which is slow.
            (0..count).for_each(|k| {
                kernels[k].extend(table.responsibilities(k).iter().map(|entry| entry + 1e-100))
            });
        },
    )?;
    Ok((0..count).map(|k| tasks.iter().flat_map(|task| &task[k]).copied().collect()).collect())
}

/// Better weights, and their effective number. The first kernel is the null, which a Dirichlet prior favours, and
/// the last is the background, which keeps its weight.
pub fn improved(sample: &Sample, mixture: &Mixture) -> Result<(Vec<f64>, f64)> {
    let (columns, count, n) = (table(sample, mixture)?.concat(), mixture.kernels.len(), sample.points.len());
    let (table, counts) =
        (MatRef::from_column_major_slice(&columns, n, count), sample.points.weights.column(0));
    // Each weight, over that with which the table was made.
    let mut ratios = Mat::from_fn(count, 1, |_, _| 1.0);
    let mut inverse_densities = Mat::zeros(n, 1);
    for step in 0..tuning::WEIGHT_STEPS {
        sample.progress.check()?;
        inverse_densities = product(table, ratios.as_ref());
        inverse_densities
            .col_as_slice_mut(0)
            .iter_mut()
            .zip(&counts)
            .for_each(|(density, count)| *density = count / *density);
        let gradient = product(table.transpose(), inverse_densities.as_ref());
        // Steps of under twice EM's length converge too, and faster.
        let length = if step == 0 || step + 1 == tuning::WEIGHT_STEPS { 1.0 } else { 1.9 };
        let mut total = 0.0;
        for (k, kernel) in mixture.kernels[..count - 1].iter().enumerate() {
            let (weight, prior) =
                (ratios[(k, 0)] * kernel.weight, if k == 0 { tuning::NULL_ROWS } else { 0.0 });
            let growth =
                (ratios[(k, 0)] * gradient[(k, 0)] + prior) / (sample.rows + tuning::NULL_ROWS) / weight;
            ratios[(k, 0)] = (ratios[(k, 0)] * growth * growth.clamp(0.5, 2.0).powf(length - 1.0)).max(1e-30);
            total += ratios[(k, 0)] * kernel.weight;
        }
        (0..count - 1).for_each(|k| ratios[(k, 0)] /= total);
    }
    // Σ r²/Σ r is the share of a weight's information that the rows keep; twins count as one.
    let freedom = |(k, column): (usize, &[f64])| {
        let held: Vec<f64> = column
            .iter()
            .zip(inverse_densities.col_as_slice(0))
            .map(|(entry, scale)| entry * scale * ratios[(k, 0)])
            .collect();
        let squares: Vec<f64> = held.iter().zip(&counts).map(|(held, count)| held / count).collect();
        dot(&held, &squares) / held.iter().sum::<f64>().max(1.0)
    };
    let weights =
        mixture.kernels.iter().enumerate().map(|(k, kernel)| ratios[(k, 0)] * kernel.weight).collect();
    Ok((weights, 1.0 + columns.chunks(n).enumerate().map(freedom).sum::<f64>()))
}
