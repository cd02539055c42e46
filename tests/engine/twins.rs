//! Each fast path, held to a plain one at every instruction set that this processor has.

use tweedie::ndarray::Array2;
use tweedie::{Estimator, Method, Model, Noise, Quantity, Request, Rows};
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::reference::KernelSum;
use tweedie_kde::numeric::linalg::{Matrix, dot};
use tweedie_kde::numeric::simd::Level;

use crate::support::*;

fn wave(i: usize, d: usize, size: f64) -> Vec<f64> {
    (0..d).map(|a| size * ((1 + i * d + a) as f64).powi(2).sin()).collect()
}

fn tilted(i: usize, d: usize, floor: f64) -> Matrix {
    let mut covariance = Matrix::diagonal(d, |_| floor);
    covariance.add_outer(1.0, &wave(i, d, 1.5));
    covariance
}

/// Every fifth lies far out in the tails.
fn place(i: usize, d: usize) -> Vec<f64> {
    wave(100 + i, d, if i % 5 == 4 { 300.0 } else { 4.0 })
}

#[test]
fn a_mixture_gives_the_textbook_formulas_at_every_level_and_length() {
    let wanted = [Quantity::LogDensity, Quantity::Score, Quantity::Hessian, Quantity::Mean, Quantity::Cov];
    for (d, by_row) in [1, 2, 3, 5].into_iter().flat_map(|d| [(d, false), (d, true)]) {
        let kernel =
            |k: usize| Kernel::new(1.0 + k as f64, wave(k, d, 3.0), tilted(k, d, 0.3).scaled(k as f64));
        let mixture = Mixture::new((0..4).map(kernel).collect()).normalised();
        let noise = |row: usize| tilted(50 + row * usize::from(by_row), d, 0.5);
        let textbook = |row: usize| {
            let (y, noise) = (place(row, d), noise(row));
            let seen = |kernel: &Kernel| {
                (kernel.weight, kernel.mean.clone(), noise.clone().plus(1.0, kernel.covariance.dense()))
            };
            let mut twin = KernelSum::new(d, mixture.kernels.iter().map(seen));
            let log_density = twin.evaluate(&y);
            let upper =
                |matrix: &Matrix| (0..d).flat_map(|a| matrix.row(a)[a..].to_vec()).collect::<Vec<_>>();
            let mean = (0..d).map(|a| y[a] + dot(noise.row(a), &twin.score)).collect();
            let covariance = noise.sandwich(&twin.hessian).plus(1.0, &noise);
            [vec![log_density], twin.score.clone(), upper(&twin.hessian), mean, upper(&covariance)].concat()
        };
        for (level, rows) in
            Level::available().into_iter().flat_map(|level| (0..=17).map(move |rows| (level, rows)))
        {
            let mut points =
                Points::new(d, if by_row { NoiseForm::Full } else { NoiseForm::Shared(noise(0).into()) });
            let width = points.noise.width();
            (0..rows).for_each(|row| points.push(&place(row, d), &noise(row).to_triangle()[..width], 1.0));
            let block =
                Source::Mixture(&mixture).evaluate_at_level(level, &points, &Request::new(&wanted), &|_| 0);
            for row in 0..rows {
                for (got, expected) in block.columns.row(row).into_iter().zip(textbook(row)) {
                    assert_close(got, expected, 1e-9 * (1.0 + expected.abs()));
                }
            }
        }
    }
}

#[test]
fn a_binned_kde_of_a_named_bandwidth_is_within_a_thousandth_of_the_direct_sum() {
    let values = with_unit_noise(&sparse(1), 60_000, 4).observed;
    let model = Estimator::new(Method::Kde).bandwidth(0.4).fit(&unit_rows(&values)).unwrap();
    let mut twin =
        KernelSum::new(1, values.iter().map(|&y| (1.0 / 6e4, vec![y], Matrix::diagonal(1, |_| 0.16))));
    let places = Array2::from_shape_fn((30, 1), |(i, _)| i as f64 - 14.7);
    let [logs, means] =
        [Quantity::LogDensity, Quantity::Mean].map(|wanted| one(&model, &unit_rows(&places), wanted));
    for (row, &y) in places.iter().enumerate() {
        assert_close(logs[[row, 0]], twin.evaluate(&[y]), 1e-3);
        assert_close(means[[row, 0]], y + twin.score[0], 1e-3);
    }
}

#[test]
fn the_look_up_table_equals_the_exact_loop_within_it_and_beyond() {
    let values = with_unit_noise(&sparse(1), 60_000, 5).observed;
    let places = Array2::from_shape_fn((20_001, 1), |(i, _)| (i as f64 / 2000.0 - 5.0).sinh());
    let ones = Array2::ones(places.dim());
    for method in [Method::Deconv, Method::Npmle, Method::Gaussian] {
        let model = Estimator::new(method).fit(&unit_rows(&values)).unwrap();
        // Noise by row is never tabulated.
        let (tabulated, exact) = (unit_rows(&places), Rows::new(places.view(), Noise::se(ones.view())));
        for quantity in [Quantity::Mean, Quantity::Sd, Quantity::LogDensity] {
            assert_all_close(&one(&model, &tabulated, quantity), &one(&model, &exact, quantity), 5e-7);
        }
        let by_slices = model.denoise(&tabulated).unwrap();
        assert_eq!(
            (by_slices.mean, by_slices.sd),
            (one(&model, &tabulated, Quantity::Mean), one(&model, &tabulated, Quantity::Sd))
        );
    }
}

/// A cubic's small error is how a table shows from outside. A model of few rows has no table.
#[test]
fn the_look_up_table_is_what_serves_a_model_of_many_rows() {
    let places = Array2::from_shape_fn((4000, 1), |(i, _)| i as f64 * 0.001_999 - 4.0);
    let ones = Array2::ones(places.dim());
    for (rows, expected) in [(60_000, 0.8..=1.0), (6000, 0.0..=0.0)] {
        let model =
            Estimator::default().fit(&unit_rows(&with_unit_noise(&sparse(1), rows, 5).observed)).unwrap();
        let exact = one(&model, &Rows::new(places.view(), Noise::se(ones.view())), Quantity::Mean);
        for means in [
            model.denoise(&unit_rows(&places)).unwrap().mean,
            one(&model, &unit_rows(&places), Quantity::Mean),
        ] {
            let interpolated = (means - &exact).mapv(|error| f64::from(error.abs() > 1e-13)).mean().unwrap();
            assert!(expected.contains(&interpolated), "{interpolated} of the rows, in a model of {rows}");
        }
    }
}

#[test]
fn a_narrow_kernel_cannot_hide_between_the_nodes_of_a_table() {
    let model =
        Model::from_prior(&round(&[(2.0, vec![400.0], 0.0), (1.0, vec![0.0], 1e7), (1.0, vec![0.0], 1e7)]));
    let posterior = model.denoise(&unit_rows(&Array2::from_elem((1, 1), 401.0))).unwrap();
    assert_close(posterior.mean[[0, 0]], 400.0, 1e-5);
}
