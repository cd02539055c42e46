//! Groups that borrow strength from one another.
//!
//! Each group has two priors: its own fit, and a common one that is moved to suit it. The two are averaged,
//! with Akaike weights. So a group of a few rows is shrunk to the others, and one that differs in shape is not.

pub mod label;
mod shifts;

pub mod null_groups;

use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::estimate::Estimate;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::tuning::groups::{FEWEST_OWN_ROWS, NEGLIGIBLE_WEIGHT, OWN_FIT_COST};
use crate::progress::Progress;
use crate::settings::Settings;

pub struct Borrowed {
    /// For each group.
    pub estimates: Vec<Estimate>,
    /// The optimism of their log-likelihood over all groups: the degrees of freedom of the groups' effects.
    pub optimism: f64,
}

/// In several dimensions, the common prior as each group moves it; `None` if the groups are alike. `pooled` holds
/// all their rows.
pub fn borrow(
    pooled: &Observations,
    groups: &[&Observations],
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Borrowed>> {
    if groups.len() < 2 { Ok(None) } else { shifts::borrow(pooled, groups, settings, progress) }
}

/// The weight of a group's own fit, whose log-likelihood, less its optimism, leads by `lead`.
/// Its prior odds rise from 0 with the rows, so that no number of rows is a threshold.
pub fn own_weight(lead: f64, rows: u64) -> f64 {
    let odds = (1.0 - (FEWEST_OWN_ROWS - 1) as f64 / rows as f64) * (lead - OWN_FIT_COST).exp();
    1.0 - 1.0 / (1.0 + odds)
}

/// The average of two priors. If either depends on the row's noise or covariates, or is a product, no one mixture is
/// that, and the heavier stands for it.
pub fn average(own: Estimate, borrowed: Estimate, own_weight: f64) -> Estimate {
    let (heavy, light, share) =
        if own_weight > 0.5 { (own, borrowed, 1.0 - own_weight) } else { (borrowed, own, own_weight) };
    if share < NEGLIGIBLE_WEIGHT
        || [&heavy, &light].iter().any(|one| one.trend().is_some_and(Trend::has_terms))
    {
        return heavy;
    }
    match (placed(heavy), placed(light)) {
        (Estimate::Normal(heavy), Estimate::Normal(light)) => {
            Estimate::Normal(blend(heavy.mixture, &light.mixture, share).into())
        }
        (Estimate::EstimatedErrors(heavy, law), Estimate::EstimatedErrors(light, _)) => {
            Estimate::EstimatedErrors(blend(heavy.mixture, &light.mixture, share).into(), law)
        }
        (Estimate::Counts(heavy), Estimate::Counts(light)) => {
            let scaled =
                |kernel: &CountKernel, share: f64| CountKernel { weight: share * kernel.weight, ..*kernel };
            let kernels = heavy
                .kernels
                .iter()
                .map(|kernel| scaled(kernel, 1.0 - share))
                .chain(light.bulk().map(|kernel| scaled(kernel, share)));
            Estimate::Counts(CountMixture::normalised(heavy.family, kernels.collect()))
        }
        (heavy, _) => heavy,
    }
}

fn blend(heavy: Mixture, light: &Mixture, share: f64) -> Mixture {
    let scaled = |kernel: &Kernel, share: f64| Kernel { weight: share * kernel.weight, ..kernel.clone() };
    let kernels = (heavy.kernels.iter().map(|kernel| scaled(kernel, 1.0 - share)))
        .chain(light.bulk().map(|kernel| scaled(kernel, share)));
    Mixture { kernels: kernels.collect(), ..heavy }.normalised()
}

/// A trend that has no terms puts every row's prior in one place.
fn placed(mut estimate: Estimate) -> Estimate {
    match &mut estimate {
        Estimate::Normal(prior) | Estimate::EstimatedErrors(prior, _) => {
            let se = prior.mixture.typical_noise.as_ref().map_or(1.0, |sds| sds[0]);
            *prior = prior.at_noise(se).into();
        }
        Estimate::Counts(mixture) => {
            if let Some(placed) = mixture.trend.take().map(|trend| trend.at_noise(1.0).on_link_scale()) {
                mixture.kernels.iter_mut().for_each(|kernel| *kernel = kernel.placed(placed));
            }
        }
        Estimate::Product(_) | Estimate::Kde(_) => {}
    }
    estimate
}

/// At most about `most` rows of a group: the first of a sample, or a systematic sample of cells.
fn some_rows(group: &Observations, most: usize) -> Points {
    let points = group.representatives(most);
    let step = points.total_weight() / most as f64;
    if step <= 1.0 {
        return points;
    }
    let mut passed = step / 2.0;
    let picks = |row: usize| {
        let before = (passed / step) as usize;
        passed += points.weight(row);
        std::iter::repeat_n(row, (passed / step) as usize - before)
    };
    let mut chosen = points.select((0..points.len()).flat_map(picks));
    (0..chosen.len()).for_each(|row| chosen.weights.set(row, 0, 1.0));
    chosen
}
