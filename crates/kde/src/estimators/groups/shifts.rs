//! In several dimensions, each coordinate has a random effect for each group, and the rest is one mixture.

use super::{Borrowed, some_rows};
use crate::data::points::{Points, weighted_quantile};
use crate::data::summary::Observations;
use crate::density::estimate::Estimate;
use crate::density::mixture::Mixture;
use crate::density::trend::predictor::{Effect, Input};
use crate::error::Result;
use crate::estimators;
use crate::estimators::regression::additive::{AdditiveModel, Role, Working};
use crate::estimators::regression::design::Design;
use crate::estimators::tuning::groups::{HUBER_SDS, SHIFT_STEPS};
use crate::progress::Progress;
use crate::settings::Settings;

pub fn borrow(
    pooled: &Observations,
    groups: &[&Observations],
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Borrowed>> {
    let d = pooled.points.dimensions();
    let (mut points, mut codes, mut first_rows) =
        (Points::new(d, pooled.form.clone()), Vec::new(), Vec::new());
    for (code, own) in groups.iter().map(|group| some_rows(group, groups.len())).enumerate() {
        first_rows.push(points.len());
        (0..own.len())
            .for_each(|row| points.push(&own.values.row(row), &own.noise.row(row), own.weight(row)));
        codes.resize(points.len(), code as u32);
    }
    let mut design = Design::with_counts(points.weights.column(0));
    design.add_label(Input::Covariate(0), groups.len(), codes.into_iter());
    let (mut shifts, mut optimism) = (vec![vec![Effect::NONE; d]; groups.len()], 0.0);
    for a in 0..d {
        progress.check()?;
        let Some(model) = random_effects(&points, a, &design)? else { continue };
        optimism += model.degrees_of_freedom();
        // The residuals already hold the error of a typical shift.
        let typical = model.left_out.iter().map(|effect| effect.variance).sum::<f64>() / points.len() as f64;
        for (shift, &row) in shifts.iter_mut().zip(&first_rows) {
            shift[a] = Effect {
                value: model.fitted[row].value,
                variance: (model.fitted[row].variance - typical).max(0.0),
            };
        }
        (0..points.len())
            .for_each(|row| points.values.set(row, a, points.values.get(row, a) - model.left_out[row].value));
    }
    if optimism == 0.0 {
        return Ok(None);
    }
    let common =
        estimators::fit(&pooled.with_points(points.shuffled(settings.seed)), settings, progress)?.estimate;
    let estimates = shifts.iter().map(|shift| shifted(common.clone(), shift));
    Ok(Some(Borrowed { estimates: estimates.collect(), optimism }))
}

fn shifted(mut estimate: Estimate, shift: &[Effect]) -> Estimate {
    shift_kernels(estimate.mixture_mut().expect("deconv gives a mixture"), shift);
    if let Estimate::Product(product) = &mut estimate {
        product.columns.iter_mut().zip(shift).for_each(|(column, &effect)| shift_kernels(column, &[effect]));
    }
    estimate
}

fn shift_kernels(mixture: &mut Mixture, shift: &[Effect]) {
    for kernel in &mut mixture.kernels {
        kernel.mean.iter_mut().zip(shift).for_each(|(mean, effect)| *mean += effect.value);
        kernel.covariance = kernel.covariance.plus_diagonal(|a| shift[a].variance);
    }
}

/// The one-way model of coordinate a, with Huber's weights; `None` if the groups' means are alike.
fn random_effects(points: &Points, a: usize, design: &Design) -> Result<Option<AdditiveModel>> {
    let median = |of: &dyn Fn(usize) -> f64| {
        weighted_quantile(
            &mut points.observed(a).map(|row| (of(row), points.weight(row))).collect::<Vec<_>>(),
            0.5,
        )
    };
    let (origin, noise) =
        (median(&|row| points.values.get(row, a)), median(&|row| points.noise_entry(row, a, a)));
    let mut model = AdditiveModel::new(design, Role::Shift { with_noise: false }, origin);
    for _ in 0..SHIFT_STEPS {
        // The median of χ²₁ is 0.455.
        let within = (median(&|row| (points.values.get(row, a) - model.left_out[row].value).powi(2)) / 0.455
            - noise)
            .max(0.0);
        let working = |row: usize| {
            let (residual, variance) =
                (points.values.get(row, a) - model.fitted[row].value, within + points.noise_entry(row, a, a));
            let information = (HUBER_SDS * variance.sqrt() / residual.abs()).min(1.0) / variance;
            if residual.is_nan() {
                Working { score: 0.0, information: 0.0 }
            } else {
                Working { score: residual * information, information }
            }
        };
        let working: Vec<Working> = (0..points.len()).map(working).collect();
        model.update(design, &working, 1.0)?;
        if !model.has_terms() {
            return Ok(None);
        }
    }
    Ok(Some(model))
}
