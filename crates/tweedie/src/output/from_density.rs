//! Results from a density that implies no prior. Beyond its moments, the posterior is taken as normal.

use std::f64::consts::SQRT_2;

use ndarray::{Array1, Array2, Array3, Axis};
use tweedie_kde::data::points::Points;
use tweedie_kde::density::interface::{Density, Derivatives};
use tweedie_kde::numeric::linalg::dot;

use crate::formulas::{PosteriorCovariance, posterior_mean, predicted_noise};
use crate::output::block::ResultBlock;
use crate::output::request::{Quantity, Request};
use crate::posterior::draw;

pub fn fill(
    density: &dyn Density,
    points: &Points,
    request: &Request,
    number: &dyn Fn(usize) -> u64,
    block: &mut ResultBlock,
) {
    let (d, noise) = (points.dimensions(), points.form.shared().expect("a density has one noise").dense());
    let present: Vec<usize> = points.observed(0).collect();
    let n = present.len();
    let ys = Array2::from_shape_fn((n, d), |(i, a)| points.values.get(present[i], a));
    let (mut logs, mut scores, mut hessians) =
        (Array1::zeros(n), Array2::zeros((n, d)), Array3::zeros((n, d, d)));
    density.evaluate(ys.view(), Derivatives::new(logs.view_mut(), scores.view_mut(), hessians.view_mut()));
    let mut below = Array2::zeros((n, d));
    if request.wants(&[Quantity::PredictiveQuantile]) {
        density.distribution(ys.view(), below.view_mut());
    }

    block.columns.fill(f64::NAN);
    let (mut covariance, mut normals, reach) =
        (PosteriorCovariance::new(noise), vec![0.0; d], request.tail().sds);
    for (i, &row) in present.iter().enumerate() {
        let (y, score, hessian) = (ys.row(i), scores.row(i), hessians.index_axis(Axis(0), i));
        if logs[i].is_nan() || !score.iter().chain(&hessian).all(|number| number.is_finite()) {
            block.failed.push(row);
            continue;
        }
        match covariance.update(hessian) {
            Some(raised) => block.projected.extend(raised.then_some(row)),
            None => block.failed.push(row),
        }
        let (mean, sd) = (|a| posterior_mean(y, noise, score, a), |a| covariance.entry(a, a).sqrt());
        for &(quantity, start) in &block.layout {
            if quantity == Quantity::Draw {
                draw::variates(request.seed, number(row), &mut normals);
            }
            let mut pairs = (0..d).flat_map(|a| (a..d).map(move |b| (a, b)));
            for a in 0..quantity.width(d) {
                let result = match quantity {
                    Quantity::Mean | Quantity::Median | Quantity::Mode => mean(a),
                    Quantity::Sd => sd(a),
                    Quantity::Cov => pairs.next().map_or(f64::NAN, |(a, b)| covariance.entry(a, b)),
                    Quantity::Mmse => covariance.mmse(),
                    Quantity::Noise => predicted_noise(noise, score, a),
                    Quantity::LogDensity => logs[i],
                    Quantity::Score => score[a],
                    Quantity::Hessian => pairs.next().map_or(f64::NAN, |pair| hessian[pair]),
                    Quantity::Lower => mean(a) - reach * sd(a),
                    Quantity::Upper => mean(a) + reach * sd(a),
                    Quantity::Lfsr if mean(a) == 0.0 && sd(a) == 0.0 => 1.0,
                    Quantity::Lfsr => exceedance(-mean(a).abs(), sd(a)),
                    Quantity::Exceedance => exceedance(mean(a) - request.threshold, sd(a)),
                    Quantity::Draw => mean(a) + dot(covariance.factor.row(a), &normals),
                    Quantity::PredictiveQuantile => below[(i, a)],
                };
                block.columns.set(row, start + a, result);
            }
        }
    }
}

/// P(X > 0) for a normal X.
fn exceedance(mean: f64, sd: f64) -> f64 {
    if sd == 0.0 { f64::from(mean > 0.0) } else { libm::erfc(-mean / sd / SQRT_2) / 2.0 }
}
