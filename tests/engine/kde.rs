//! The tiled kernel sum beside the direct one, and the automatic KDE beside the exact posterior.

use tweedie::ndarray::{Array2, Axis, s};
use tweedie::{Estimator, Method, Noise, Quantity, Request, Rows};
use tweedie_kde::density::e_step::kernel_sum::Order;
use tweedie_kde::density::kde::Kde;
use tweedie_kde::density::reference::KernelSum;
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::numeric::simd::Level;

use crate::support::*;

/// Holds every order, at every instruction set, to the direct sum.
fn assert_direct(centres: &Array2<f64>, covariance: &Matrix, places: &Array2<f64>) {
    let d = centres.ncols();
    let weights = (0..centres.nrows()).map(|k| 1.0 + (k % 7).pow(4) as f64).collect();
    let noise = Matrix::diagonal(d, |_| 1e-4);
    let kde = Kde::new(&noise, covariance.clone(), centres.iter().copied().collect(), weights);
    let kernels = kde.weights.iter().zip(centres.rows());
    let mut twin =
        KernelSum::new(d, kernels.map(|(&weight, row)| (weight, row.to_vec(), covariance.clone())));
    for level in Level::available() {
        let found = [Order::First, Order::Diagonal, Order::Full]
            .map(|order| kde.differentiate(level, places.view(), order));
        for (row, y) in places.rows().into_iter().enumerate() {
            let log_density = twin.evaluate(&y.to_vec());
            // The twin's own rounding grows with the squared distance.
            let tolerance = (1e-7 + 1e-12 * log_density.abs()) / covariance[(0, 0)].min(1.0);
            for found in &found {
                assert_close(found.log_densities[row], log_density, tolerance);
                (0..d).for_each(|a| assert_close(found.scores[row * d + a], twin.score[a], tolerance));
            }
            for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
                assert_close(found[1].hessians[row * d + a], twin.hessian[(a, a)], 10.0 * tolerance);
                assert_close(
                    found[2].hessians[(row * d + a) * d + b],
                    twin.hessian[(a, b)],
                    10.0 * tolerance,
                );
            }
        }
    }
}

#[test]
fn the_tiled_sum_equals_the_direct_one_for_any_shape() {
    for (d, kernels, rows) in
        [(1, 900, 50), (2, 1, 1), (2, 1500, 25), (3, 193, 13), (4, 7, 0), (9, 700, 31), (33, 400, 5)]
    {
        let centres = with_unit_noise(&bimodal(d), kernels, 3).observed;
        let mut places = with_unit_noise(&bimodal(d), rows + 1, 4).observed.slice_move(s![1.., ..]);
        places.rows_mut().into_iter().step_by(5).for_each(|mut far| far *= 70.0);
        for variance in [0.01, 0.49, 9.0] {
            let mut covariance = Matrix::diagonal(d, |a| variance * (1.0 + a as f64 / 4.0));
            assert_direct(&centres, &covariance, &places);
            covariance.add_outer(variance, &vec![0.8; d]);
            assert_direct(&centres, &covariance, &places);
        }
    }
}

#[test]
fn far_populations_and_strays_cost_no_digits() {
    let mut centres = with_unit_noise(&bimodal(5), 600, 1).observed;
    centres.slice_mut(s![..290, 0]).mapv_inplace(|x| x + 1e9);
    (centres[[300, 3]], centres[[301, 1]]) = (-1e13, 4e4);
    let places = &centres.slice(s![270..310, ..]) + 0.25;
    assert_direct(&centres, &Matrix::diagonal(5, |_| 1.0), &places);
}

#[test]
fn a_row_s_bits_do_not_depend_on_its_neighbours() {
    for (d, bandwidth) in [(2, 0.2), (6, 1.0)] {
        let values = with_unit_noise(&bimodal(d), 2000, 2).observed;
        let model = Estimator::new(Method::Kde).bandwidth(bandwidth).fit(&unit_rows(&values)).unwrap();
        let chosen: Vec<usize> = (0..2000).rev().step_by(37).collect();
        let (all, few) =
            (model.denoise(&unit_rows(&values)), model.denoise(&unit_rows(&values.select(Axis(0), &chosen))));
        let (all, few) = (all.unwrap(), few.unwrap());
        assert_eq!((all.mean.select(Axis(0), &chosen), all.sd.select(Axis(0), &chosen)), (few.mean, few.sd));
    }
}

#[test]
fn a_result_does_not_depend_on_what_else_was_requested() {
    let mut values = with_unit_noise(&bimodal(5), 800, 2).observed;
    values[[0, 1]] = 40.0;
    let rows = Rows::new(values.view(), Noise::sigmas(&[1.0, 0.5, 1.0, 0.8, 1.0]));
    let automatic = Estimator::new(Method::Kde);
    for estimator in [automatic.clone().bandwidth(0.7), automatic.clone().bandwidth(1.3), automatic] {
        let model = estimator.fit(&rows).unwrap();
        let together =
            model.compute(&rows, &Request::new(&[Quantity::Mean, Quantity::Sd, Quantity::Cov])).unwrap();
        for quantity in [Quantity::Mean, Quantity::Sd] {
            assert_all_close(&one(&model, &rows, quantity), &together.get(quantity).unwrap(), 1e-9);
        }
    }
}

#[test]
fn the_automatic_kde_is_near_the_exact_posterior_and_is_never_projected() {
    let levels = round(&(0..60).map(|k| (1.0, vec![12.0 * f64::from(k)], 0.0)).collect::<Vec<_>>());
    let tilted_ring = round(
        &(0..100)
            .map(|k| {
                let (x, y) = (f64::from(k) * std::f64::consts::TAU / 100.0).sin_cos();
                (1.0, (0..12).map(|a| 2.5 * [x, y][a % 2]).collect(), 0.0)
            })
            .collect::<Vec<_>>(),
    );
    // For separate levels the Bayes risk is nearly 0, so the limits are in % of the noise variance.
    for (prior, rows, most) in
        [(sparse(1), 20_000, 0.5), (ring(), 5000, 1.5), (tilted_ring, 5000, 0.5), (levels, 20_000, 1.0)]
    {
        let values = with_unit_noise(&prior, rows, 6).observed;
        let rows = unit_rows(&values);
        let request = Request::new(&[Quantity::Mean, Quantity::Cov]);
        let results = Estimator::new(Method::Kde).fit(&rows).unwrap().compute(&rows, &request).unwrap();
        let exact = tweedie::Model::from_prior(&prior).denoise(&rows).unwrap().mean;
        let excess = 100.0 * (exact - results.get(Quantity::Mean).unwrap()).pow2().mean().unwrap();
        assert!(excess < most, "{excess}% in {}-D", prior.dimensions());
        assert_eq!(results.tally().projected(), 0);
    }
}

#[test]
fn the_automatic_kde_of_pure_noise_finds_no_signs() {
    for (d, seed) in [1, 4].into_iter().flat_map(|d| (0..5).map(move |seed| (d, seed))) {
        let values = with_unit_noise(&round(&[(1.0, vec![0.0; d], 0.0)]), 1000, seed).observed;
        let model = Estimator::new(Method::Kde).fit(&unit_rows(&values)).unwrap();
        assert!(one(&model, &unit_rows(&values), Quantity::Lfsr).iter().all(|&lfsr| lfsr > 0.05));
    }
}
