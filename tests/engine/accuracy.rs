//! Fits, beside the estimator that knows the prior.

use tweedie::ndarray::{Array1, Array2, Array3, Zip, s};
use tweedie::{Estimator, Method, Noise, Prior, Quantity, Request, Rows};

use crate::support::*;

#[test]
fn each_method_comes_near_the_exact_posterior() {
    let cases = [
        (Method::Deconv, sparse(1), 0.3),
        (Method::Deconv, bimodal(1), 0.3),
        (Method::Deconv, ring(), 2.0),
        (Method::Deconv, bimodal(8), 0.5),
        (Method::Npmle, bimodal(1), 1.0),
        (Method::Kde, bimodal(1), 3.0),
        (Method::Gaussian, Prior::normal(100.0, 3.0).unwrap(), 0.05),
    ];
    for (method, prior, limit) in cases {
        let [fitted, fresh] = [1, 2].map(|seed| with_unit_noise(&prior, 10_000, seed).observed);
        let model = Estimator::new(method).fit(&unit_rows(&fitted)).unwrap();
        for values in [fitted, fresh] {
            let regret = regret(&model, &prior, &unit_rows(&values));
            assert!(regret < limit, "{method} in {}-D: {regret}%", prior.dimensions());
        }
        assert!(model.warnings().is_empty(), "{model}");
    }
}

#[test]
fn sixty_four_columns_that_vary_along_one_direction_lose_most_of_their_noise() {
    let direction = Array1::from_shape_fn(64, |a| (a as f64).sin());
    let means = Array2::from_shape_fn((2, 64), |(k, a)| (2.0 * k as f64 - 1.0) * direction[a]);
    let covariances = Array3::from_shape_fn((2, 64, 64), |(_, a, b)| 0.1 * direction[a] * direction[b]);
    let prior = Prior::mixture(Array1::ones(2).view(), means.view(), covariances.view()).unwrap();
    let data = with_unit_noise(&prior, 2000, 1);
    let error =
        (denoised(Method::Deconv, &unit_rows(&data.observed)).mean - data.truth).pow2().mean().unwrap();
    assert!(error < 1.0 / 64.0, "{error}");
}

#[test]
fn ninety_percent_intervals_cover() {
    let slightly_spread = round(&[(0.5, vec![-2.0; 5], 0.3), (0.5, vec![2.0; 5], 0.3)]);
    for prior in [sparse(1), bimodal(1), ring(), slightly_spread] {
        let coverage = |seed| {
            let se = standard_errors(2000, prior.dimensions());
            let data = tweedie::simulate(&prior, 2000, &Noise::se(se.view()), seed).unwrap();
            let rows = Rows::new(data.observed.view(), Noise::se(se.view()));
            let request = Request::new(&[Quantity::Lower, Quantity::Upper]).level(0.9);
            let ends = Estimator::default().fit(&rows).unwrap().compute(&rows, &request).unwrap();
            let ends = Zip::from(ends.get(Quantity::Lower).unwrap()).and(ends.get(Quantity::Upper).unwrap());
            ends.and(&data.truth).map_collect(|low, high, x| f64::from(low <= x && x <= high)).mean().unwrap()
        };
        let mean = (0..4).map(coverage).sum::<f64>() / 4.0;
        assert!((0.86..0.98).contains(&mean), "{mean} in {}-D", prior.dimensions());
    }
}

#[test]
fn a_prior_that_moves_with_the_standard_error_is_found() {
    let se = standard_errors(5000, 1);
    let data = tweedie::simulate(&Prior::normal(10.0, 0.5).unwrap(), 5000, &Noise::se(se.view()), 1).unwrap();
    let values = data.observed - 2.0 * se.ln();
    let rows = Rows::new(values.view(), Noise::se(se.view()));
    let model = Estimator::default().fit(&rows).unwrap();
    assert_close(model.info().noise_trend.unwrap().shift, -2.0, 0.15);
    assert_close(model.prior(Some(0.6)).unwrap().mean()[0], 10.0 - 2.0 * 0.6f64.ln(), 0.1);
    assert_eq!(Estimator::default().noise_trend(false).fit(&rows).unwrap().info().noise_trend, None);
}

/// The most that Σᵢ N(yᵢ; θ, Σᵢ)/f(yᵢ) exceeds n on a grid of θ bounds what any prior could gain.
#[test]
fn a_dense_search_confirms_the_npmle_s_optimality_gap() {
    for (prior, steps) in [(bimodal(1), 4000), (ring(), 200)] {
        let (d, se) = (prior.dimensions(), standard_errors(5000, prior.dimensions()));
        let values = tweedie::simulate(&prior, 5000, &Noise::se(se.view()), 1).unwrap().observed;
        let rows = Rows::new(values.view(), Noise::se(se.view()));
        let model = Estimator::new(Method::Npmle).fit(&rows).unwrap();
        let heights = |a: usize| {
            Array2::from_shape_fn((5000, steps), |(i, step)| {
                let z = (values[[i, a]] + 10.0 - 20.0 * step as f64 / steps as f64) / se[[i, a]];
                (-z * z / 2.0).exp() / (se[[i, a]] * std::f64::consts::TAU.sqrt())
            })
        };
        let weighed = heights(0) / one(&model, &rows, Quantity::LogDensity).exp().slice(s![.., ..1]);
        let gradient = weighed.t().dot(&if d == 2 { heights(1) } else { Array2::ones((5000, 1)) });
        let gap = gradient.fold(0.0, |highest: f64, &height| highest.max(height)) - 5000.0;
        assert!(gap <= 1.0 && model.info().optimality_gap.unwrap() <= 1.0, "{gap} in {d}-D; {model}");
    }
}

#[test]
fn the_npmle_converges_only_within_its_target_gap() {
    // The second needs more atoms than there may be.
    for (prior, rows, converges) in
        [(bimodal(1), 3000, true), (round(&[(1.0, vec![0.0], 400.0)]), 3000, false)]
    {
        let values = with_unit_noise(&prior, rows, 1).observed;
        let model = Estimator::new(Method::Npmle).fit(&unit_rows(&values)).unwrap();
        let info = model.info();
        assert_eq!((info.converged, info.optimality_gap.unwrap() <= 0.2), (converges, converges), "{model}");
        assert_eq!(model.warnings().contains(&tweedie::Warning::NotConverged), !converges);
    }
}
