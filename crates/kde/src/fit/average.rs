//! The average of the best fits, each averaged over what the data leave open of its kernels.

use rayon::prelude::*;

use super::integration::{self, Part};
use super::newton::{Optimum, optimise};
use super::tuning::{
    AIC_MARGIN, EXPONENTS, MERGING_LOSS, MERGING_NOISE, MERGING_ROWS, MOST_FITS, POLISH_TOLERANCE,
    parameter_cost,
};
use super::{stacking, zero};
use crate::density::merging::{ScalarKernel, merge_alike};
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::likelihood::binned::Zero;
use crate::likelihood::{Binned, Component};
use crate::progress::Progress;

pub struct Average {
    /// In the data's units. Their weights sum to 1, with those of the next.
    pub kernels: Vec<ScalarKernel>,
    /// Those that grow with the standard error, if the data [allow](Binned::with_exponents) any.
    pub scaled: Vec<Kernel>,
    /// A row's chance of being listed.
    pub listed_share: f64,
    /// Whether every optimisation that it rests on converged.
    pub converged: bool,
    /// The optimism of its log-likelihood on its own rows: the penalty of AIC.
    pub optimism: f64,
}

/// `fits` are those of a search, the best first, in the units of `fine`.
pub fn conclude(fits: Vec<Optimum>, fine: &Binned, progress: &Progress) -> Result<Average> {
    let (margin, truncated) = (AIC_MARGIN * parameter_cost(fine.rows), fits[0].truncated);
    let finalists = stacking::candidates(fits, Optimum::aic, margin, MOST_FITS).into_par_iter();
    let polished = finalists.map(|fit| optimise(fine, fit.components, POLISH_TOLERANCE, progress));
    let fits = stacking::candidates(polished.collect::<Result<_>>()?, Optimum::aic, margin, MOST_FITS);
    let of_listed_rows = |fit: &Optimum| {
        let logs = fit.expansion.log_densities.column(0).into_iter().take(fine.len());
        (fit.aic(), logs.map(|log| log - fit.expansion.log_listed_share).collect())
    };
    let (aics, logs): (Vec<f64>, Vec<Vec<f64>>) = fits.iter().map(of_listed_rows).unzip();
    let weights = stacking::stack(&aics, &logs, &fine.weights.column(0), MOST_FITS);
    let weighed = fits.par_iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
    let parts = weighed.flat_map_iter(|(fit, weight)| {
        // The weights are those that the listed rows are to see.
        let total: f64 = fit.components.iter().map(Component::rows).sum();
        let log_weight =
            (weight / total).ln() + fits[0].expansion.log_listed_share - fit.expansion.log_listed_share;
        let mut parts = integration::averaged(fine, fit);
        parts.iter_mut().for_each(|part| part.kernel.log_rows += log_weight);
        parts
    });
    let mut parts: Vec<Part> = parts.collect();
    if fine.zero != Zero::Ordinary && !fine.is_shifted {
        leave_unsigned(&mut parts);
    }
    let listed_share = fits[0].expansion.log_listed_share.exp();
    let tolerance = MERGING_LOSS * listed_share / fine.rows.clamp(MERGING_ROWS[0], MERGING_ROWS[1]);
    let noise =
        |centre: f64| MERGING_NOISE * (fine.detail(fine.units.value(centre)) * fine.units.unit).powi(2);
    let total: f64 = parts.iter().map(|part| part.kernel.rows()).sum();
    let merged = |exponent: f64| {
        let kernels = parts.iter().filter(|part| part.kernel.exponent == exponent).map(|part| {
            let Component { log_rows, centre, variance, .. } = fine.units.restore(&part.kernel);
            ScalarKernel { weight: log_rows.exp() / total, mean: centre, variance }
        });
        merge_alike(kernels.collect(), noise, tolerance, fine.is_shifted)
    };
    let with_scaling = |&(exponent, _): &(f64, f64)| {
        let kernels = merged(exponent);
        let scaling = (!kernels.is_empty()).then(|| fine.scaling(exponent));
        kernels.into_iter().map(move |kernel| Kernel { scaling, ..kernel.kernel() })
    };
    Ok(Average {
        kernels: merged(0.0),
        scaled: EXPONENTS[1..].iter().flat_map(with_scaling).collect(),
        listed_share,
        converged: fits[0].converged && !truncated,
        optimism: fits[0].penalty,
    })
}

/// Gives the kernels that lie within the noise of 0 as large an atom as their mean [cannot rule out](zero).
fn leave_unsigned(parts: &mut Vec<Part>) {
    let is_weak = |part: &Part| part.kernel.centre.powi(2) + part.kernel.variance < part.noise;
    let sum = |term: &dyn Fn(&Part) -> f64| -> f64 {
        parts.iter().filter(|part| is_weak(part)).map(|part| part.kernel.rows() * term(part)).sum()
    };
    let weight = sum(&|_| 1.0);
    let z = sum(&|part| part.kernel.centre / part.noise.sqrt()) / weight;
    let unsigned =
        sum(&|part| zero::unsigned_share(z.signum(), part.kernel.centre, part.kernel.variance)) / weight;
    let share = zero::share_to_zero(z, unsigned);
    if share > 0.0 {
        for Part { kernel, .. } in parts.iter_mut().filter(|part| is_weak(part)) {
            kernel.variance /= 1.0 - share;
            (kernel.log_rows, kernel.centre) =
                (kernel.log_rows + (-share).ln_1p(), kernel.centre / (1.0 - share));
        }
        parts.push(Part { kernel: Component::spike(weight * share), noise: 1.0 });
    }
}
