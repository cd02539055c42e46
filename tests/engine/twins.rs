//! Each fast path, held to a plain one at every instruction set that this processor has.

use tweedie::ndarray::Array2;
use tweedie::{Estimator, Method, Quantity, Request};
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::reference::KernelSum;
use tweedie_kde::numeric::linalg::{Matrix, dot};
use tweedie_kde::numeric::simd::Level;

use crate::support::*;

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
