//! In several dimensions, each coordinate has a random effect for each group, and the rest is one mixture.

use super::{Borrowed, some_rows};
use crate::data::points::{Points, weighted_quantile};
use crate::data::summary::Observations;
use crate::density::estimate::Estimate;
use crate::density::mixture::Mixture;
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::estimators;
use crate::estimators::regression::shrinkage::{Coefficient, spread};
use crate::estimators::tuning::groups::{HUBER_SDS, SHIFT_STEPS, rows_in_common_fit};
use crate::progress::Progress;
use crate::settings::Settings;

pub fn borrow(
    pooled: &Observations,
    groups: &[&Observations],
    settings: &Settings,
    progress: &Progress,
) -> Result<Option<Borrowed>> {
    let d = pooled.points.dimensions();
    let (mut points, mut codes) = (Points::new(d, pooled.form.clone()), Vec::new());
    for (code, own) in
        groups.iter().map(|group| some_rows(group, rows_in_common_fit(groups.len()))).enumerate()
    {
        (0..own.len())
            .for_each(|row| points.push(&own.values.row(row), &own.noise.row(row), own.weight(row)));
        codes.resize(points.len(), code);
    }
    let (mut shifts, mut optimism) = (vec![vec![Effect::NONE; d]; groups.len()], 0.0);
    for a in 0..d {
        progress.check()?;
        let Some(OneWay { fitted, left_out, freedom }) = random_effects(&points, a, &codes) else { continue };
        optimism += freedom;
        // The residuals already hold the error of a typical shift.
        let typical = left_out.iter().map(|effect| effect.variance).sum::<f64>() / points.len() as f64;
        for (shift, effect) in shifts.iter_mut().zip(fitted) {
            shift[a] = Effect { variance: (effect.variance - typical).max(0.0), ..effect };
        }
        (0..points.len())
            .for_each(|row| points.values.set(row, a, points.values.get(row, a) - left_out[row].value));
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

struct OneWay {
    /// Each group's mean, and that of each row's group without the row.
    fitted: Vec<Effect>,
    left_out: Vec<Effect>,
    freedom: f64,
}

/// The one-way model of coordinate a, with Huber's weights; `None` if the groups' means are alike.
fn random_effects(points: &Points, a: usize, codes: &[usize]) -> Option<OneWay> {
    let median = |of: &dyn Fn(usize) -> f64| {
        weighted_quantile(
            &mut points.observed(a).map(|row| (of(row), points.weight(row))).collect::<Vec<_>>(),
            0.5,
        )
    };
    let (origin, noise) =
        (median(&|row| points.values.get(row, a)), median(&|row| points.noise_entry(row, a, a)));
    let (groups, start) = (codes[codes.len() - 1] + 1, Effect { value: origin, variance: 0.0 });
    let mut model = OneWay { fitted: vec![start; groups], left_out: vec![start; codes.len()], freedom: 0.0 };
    for _ in 0..SHIFT_STEPS {
        // The median of χ²₁ is 0.455.
        let total = median(&|row| (points.values.get(row, a) - model.left_out[row].value).powi(2)) / 0.455;
        let own = |row: usize| {
            let (value, variance) =
                (points.values.get(row, a), (total - noise).max(0.0) + points.noise_entry(row, a, a));
            let huber =
                (HUBER_SDS * variance.sqrt() / (value - model.fitted[codes[row]].value).abs()).min(1.0);
            let information = if value.is_nan() { 0.0 } else { points.weight(row) * huber / variance };
            Coefficient {
                score: if value.is_nan() { 0.0 } else { (value - origin) * information },
                information,
            }
        };
        let plus = |x: Coefficient, sign: f64, y: Coefficient| Coefficient {
            score: x.score + sign * y.score,
            information: x.information + sign * y.information,
        };
        let mut sums = vec![Coefficient { score: 0.0, information: 0.0 }; groups];
        codes.iter().enumerate().for_each(|(row, &code)| sums[code] = plus(sums[code], 1.0, own(row)));
        let prior = spread(&sums, total.max(noise).sqrt() / 2.0, f64::INFINITY)
            .filter(|prior| prior.log_bayes_factor > 1.0)?;
        let mean = |sum: Coefficient| start.plus(sum.posterior(prior.variance));
        model = OneWay {
            left_out: codes
                .iter()
                .enumerate()
                .map(|(row, &code)| mean(plus(sums[code], -1.0, own(row))))
                .collect(),
            fitted: sums.iter().copied().map(mean).collect(),
            freedom: sums.iter().map(|&sum| mean(sum).variance * sum.information).sum(),
        };
    }
    Some(model)
}
