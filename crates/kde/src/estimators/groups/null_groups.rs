//! In several columns, a group that has no effect must not take on the effects of the others.
//!
//! So each group's borrowed prior gets a further share of zeros: of whole rows, and in each column. How common each share
//! is among the groups is learned from them all, and a group gets the posterior mean of its own.

use rayon::prelude::*;

use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::e_step::EStep;
use crate::density::estimate::Estimate;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::multivariate::slight_shift;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::dot;
use crate::progress::Progress;

/// The shares that a group may have, and the groups that are taken to have each before any is seen.
const SHARES: [f64; 4] = [0.0, 0.5, 0.9, 0.99];
const PRIOR_GROUPS: [f64; 4] = [1.0, 0.1, 0.1, 0.3];
const EM_STEPS: usize = 50;

/// Adds zeros to the `priors` that these groups borrow.
pub fn protect(priors: &mut [Estimate], groups: &[&Observations], progress: &Progress) -> Result<()> {
    let of_group = |(prior, rows): (&Estimate, &&Observations)| {
        let (points, joint) =
            (rows.points.first(tuning::JUDGES), prior.mixture().expect("deconv gives a mixture"));
        let of_column = |a: usize| {
            let (mixture, own) = prior.columns().get(a).map_or((joint, a), |column| (column, 0));
            let kernels =
                mixture.marginal(own).map(|[weight, mean, variance]| Kernel::scalar(weight, mean, variance));
            log_likelihoods(&Mixture::new(kernels.collect()), &points.coordinate(a), progress)
        };
        (0..points.dimensions()).map(of_column).chain([log_likelihoods(joint, &points, progress)]).collect()
    };
    let all: Vec<Vec<_>> = priors.par_iter().zip(groups).map(of_group).collect::<Result<_>>()?;
    let costs = shift_costs(priors, groups);
    let shares_of = |part: usize| {
        let of_group = |(logs, costs): (&Vec<[f64; SHARES.len()]>, &Vec<f64>)| {
            let cost = costs.get(part).copied().unwrap_or_else(|| costs.iter().sum());
            // Where nearly all rows are 0, the shift hardly matters.
            let logs: [f64; SHARES.len()] = std::array::from_fn(|k| logs[part][k] - cost * (1.0 - SHARES[k]));
            let highest = logs.into_iter().fold(f64::MIN, f64::max);
            logs.map(|log| (log - highest).exp())
        };
        posterior_shares(&Vec::from_iter(all.iter().zip(&costs).map(of_group)))
    };
    let mut by_column: Vec<Vec<f64>> = (0..all.first().map_or(0, Vec::len)).map(shares_of).collect();
    let of_rows = by_column.pop().unwrap_or_default();

    priors.par_iter_mut().zip(groups).enumerate().for_each(|(group, (prior, rows))| {
        let (whole, noise) = (of_rows[group], &rows.typical_noise);
        if let Estimate::Product(product) = prior {
            for (a, column) in product.columns.iter_mut().enumerate() {
                add_zeros(column, &[0.0], by_column[a][group].max(whole));
                column.kernels = slight_shift::with_zeros(std::mem::take(&mut column.kernels), &noise[a..=a]);
            }
        }
        let joint = prior.mixture_mut().expect("deconv gives a mixture");
        // One pattern serves the columns that are mostly 0 in the rows that are left.
        let further: Vec<f64> =
            by_column.iter().map(|shares| (shares[group] - whole) / (1.0 - whole)).collect();
        let kept: Vec<f64> = further.iter().map(|&share| f64::from(share < 0.5)).collect();
        if let Some(share) = further.into_iter().filter(|&share| share >= 0.5).reduce(f64::min) {
            add_zeros(joint, &kept, share);
        }
        add_zeros(joint, &vec![0.0; noise.len()], whole);
        joint.kernels = slight_shift::with_zeros(std::mem::take(&mut joint.kernels), noise);
    });
    Ok(())
}

/// For each group and column, the log-likelihood that its prior gains only by having been moved to its own rows:
/// the Occam factor of a normal shift.
fn shift_costs(priors: &[Estimate], groups: &[&Observations]) -> Vec<Vec<f64>> {
    let wholes: Vec<Kernel> = priors
        .iter()
        .filter_map(Estimate::mixture)
        .map(|prior| Kernel::merged_diagonal(prior.bulk()))
        .collect();
    let centres: Vec<Kernel> = wholes.iter().map(|whole| Kernel::atom(1.0, whole.mean.clone())).collect();
    let between = Kernel::merged_diagonal(centres.iter()).covariance;
    let of_group = |(whole, rows): (&Kernel, &&Observations)| {
        let cost = |(a, sd): (usize, &f64)| {
            let ratio = between[(a, a)] * rows.weight / (whole.covariance[(a, a)] + sd * sd);
            (ratio.ln_1p() + ratio / (1.0 + ratio)) / 2.0
        };
        rows.typical_noise.iter().enumerate().map(cost).collect()
    };
    wholes.iter().zip(groups).map(of_group).collect()
}

/// The log-likelihood of each share of zeros beside this prior, up to a constant.
fn log_likelihoods(prior: &Mixture, points: &Points, progress: &Progress) -> Result<[f64; SHARES.len()]> {
    let zero = Mixture::new(vec![Kernel::atom(1.0, vec![0.0; points.dimensions()])]);
    let [slab, zero] = [prior, &zero].map(|mixture| EStep::new(mixture, points).log_densities(progress));
    let log_ratios: Vec<f64> = zero?.iter().zip(slab?).map(|(zero, slab)| zero - slab).collect();
    Ok(SHARES.map(|share| {
        let of_row = |&log_ratio: &f64| (share * log_ratio.min(700.0).exp() + (1.0 - share)).ln();
        dot(&Vec::from_iter(log_ratios.iter().map(of_row)), &points.weights.column(0))
    }))
}

fn posterior_shares(likelihoods: &[[f64; SHARES.len()]]) -> Vec<f64> {
    let posterior = |counts: &[f64; SHARES.len()], own: &[f64; SHARES.len()]| -> [f64; SHARES.len()] {
        let total = dot(counts, own);
        std::array::from_fn(|k| counts[k] * own[k] / total)
    };
    let mut counts = PRIOR_GROUPS;
    for _ in 0..EM_STEPS {
        let posteriors = likelihoods.iter().map(|own| posterior(&counts, own));
        counts = posteriors.fold(PRIOR_GROUPS, |sums, own| std::array::from_fn(|k| sums[k] + own[k]));
    }
    likelihoods.iter().map(|own| dot(&posterior(&counts, own), &SHARES)).collect()
}

/// Makes a share of the prior's bulk 0 in each column for which `kept` is 0.
fn add_zeros(prior: &mut Mixture, kept: &[f64], share: f64) {
    if share < tuning::LEAST_ATOM_SHARE {
        return;
    }
    let zeroed = |kernel: &Kernel| {
        let mean = kernel.mean.iter().zip(kept).map(|(mean, kept)| mean * kept + 0.0).collect();
        Kernel::new(share * kernel.weight, mean, kernel.covariance.stretched(kept))
    };
    let zeros = match kept.contains(&1.0) {
        true => prior.bulk().map(zeroed).collect(),
        false => {
            vec![Kernel::atom(share * prior.bulk().map(|kernel| kernel.weight).sum::<f64>(), kept.to_vec())]
        }
    };
    prior.kernels.iter_mut().filter(|kernel| !kernel.outlier).for_each(|kernel| kernel.weight *= 1.0 - share);
    prior.kernels.extend(zeros);
}
