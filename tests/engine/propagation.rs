//! A product of priors under correlated noise, held to the mixture of all its combinations, which is exact.

use tweedie::ndarray::Array2;
use tweedie::{Quantity, Request};
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::product::Product;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::Matrix;

use crate::support::{assert_close, sparse, standard_errors, with_unit_noise};

const ROWS: usize = 300;

/// The results by propagation, and the exact ones. Each column's prior has these weights, means and variances.
fn both(parts: &[[f64; 3]], d: usize, correlation: f64, request: &Request) -> [Array2<f64>; 2] {
    let fitted = |d: usize, kernels| Mixture { typical_noise: Some(vec![1.0; d]), ..Mixture::new(kernels) };
    let column = fitted(
        1,
        parts.iter().map(|&[weight, mean, variance]| Kernel::scalar(weight, mean, variance)).collect(),
    );
    let combination = |k: usize| {
        let field = |field: usize| {
            Vec::from_iter((0..d as u32).map(|a| parts[k / parts.len().pow(a) % parts.len()][field]))
        };
        Kernel::new(field(0).iter().product(), field(1), Covariance::diagonal(field(2)))
    };
    let joint = fitted(d, (0..parts.len().pow(d as u32)).map(combination).collect());
    let product = Product { columns: vec![column; d], joint: joint.clone(), propagates: true };

    let (values, se) = (with_unit_noise(&sparse(d), ROWS, 1).observed, standard_errors(ROWS, d));
    let mut points = Points::new(d, NoiseForm::Diagonal);
    for row in 0..ROWS {
        let (mut values, mut noise) = (values.row(row).to_vec(), se.row(row).pow2().to_vec());
        match row % 10 {
            1 => values[row % d] = f64::NAN,
            3 => noise[row % d] = f64::INFINITY,
            _ => {}
        }
        points.push(&values, &noise, 1.0);
    }
    let points = points.correlated(&Matrix::from_fn(d, |a, b| correlation.powi(a.abs_diff(b) as i32)));
    [Source::Product(&product), Source::Mixture(&joint)].map(|source| {
        let columns = source.evaluate(&points, request, &|row| row as u64).columns;
        Array2::from_shape_fn((ROWS, columns.width()), |(row, column)| columns.get(row, column))
    })
}

/// The root mean square difference.
fn error([found, exact]: [Array2<f64>; 2]) -> f64 {
    assert!(found.iter().zip(&exact).all(|(found, exact)| found.is_nan() == exact.is_nan()));
    (found - exact).mapv(|gap| if gap.is_nan() { 0.0 } else { gap * gap }).mean().unwrap().sqrt()
}

const SPIKE_AND_SLAB: [[f64; 3]; 2] = [[0.85, 0.0, 0.0], [0.15, 0.5, 6.0]];

#[test]
fn every_result_is_exact_under_normal_priors() {
    use Quantity::*;
    let all = [Mean, Sd, Cov, Noise, LogDensity, Score, Hessian, Lower, Lfsr, Mode, PredictiveQuantile];
    for request in [Request::new(&all), Request::new(&[Mean, Sd, Upper]).contrast(&[1.0, 0.0, -2.0, 0.5])] {
        assert_close(error(both(&[[1.0, 0.7, 2.0]], 4, 0.7, &request)), 0.0, 1e-7);
    }
}

#[test]
fn moments_and_contrasts_of_two_columns_are_exact_under_any_correlation() {
    use Quantity::*;
    for request in [
        Request::new(&[Mean, Sd, Noise, Lfdr]),
        Request::new(&[Mean, Sd, Lfsr, Lower]).contrast(&[1.0, -1.0]),
    ] {
        assert_close(error(both(&SPIKE_AND_SLAB, 2, 0.95, &request)), 0.0, 1e-6);
    }
}

#[test]
fn sparse_columns_are_near_to_exact() {
    use Quantity::*;
    for quantity in [Mean, Cov, Lfsr, LogDensity, Score] {
        let error = error(both(&SPIKE_AND_SLAB, 5, 0.5, &Request::new(&[quantity])));
        assert!(error < 0.05, "{quantity:?} is off by {error}");
    }
}

#[test]
fn draws_have_the_posterior_s_means_and_dependence() {
    let (count, weights) = (400, [1.0, -1.0, 0.0]);
    let request =
        Request::new(&[Quantity::Mean, Quantity::Sd, Quantity::Draw]).contrast(&weights).draws(count).seed(1);
    let [found, exact] = both(&[[1.0, 0.7, 2.0]], 3, 0.8, &request);
    let z = Array2::from_shape_fn((ROWS, count), |(row, draw)| {
        (found[[row, 2 + draw]] - exact[[row, 0]]) / exact[[row, 1]]
    });
    assert_close(z.mean().unwrap(), 0.0, 0.02);
    assert_close(z.pow2().mean().unwrap(), 1.0, 0.02);
}
