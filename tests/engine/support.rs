use tweedie::ndarray::{Array1, Array2, Array3, ArrayRef, Dimension};
use tweedie::{Estimator, Method, Model, Noise, Posterior, Prior, Quantity, Request, Rows, Simulated};

pub const METHODS: [Method; 4] = [Method::Deconv, Method::Kde, Method::Npmle, Method::Gaussian];

/// From each kernel's weight, centre and one sd for all coordinates.
pub fn round(kernels: &[(f64, Vec<f64>, f64)]) -> Prior {
    let (count, d) = (kernels.len(), kernels[0].1.len());
    let weights: Array1<f64> = kernels.iter().map(|kernel| kernel.0).collect();
    let means = Array2::from_shape_fn((count, d), |(k, a)| kernels[k].1[a]);
    let covariances =
        Array3::from_shape_fn((count, d, d), |(k, a, b)| f64::from(a == b) * kernels[k].2.powi(2));
    Prior::mixture(weights.view(), means.view(), covariances.view()).unwrap()
}

pub fn sparse(d: usize) -> Prior {
    round(&[(0.9, vec![0.0; d], 0.0), (0.1, vec![0.0; d], 3.0)])
}

pub fn bimodal(d: usize) -> Prior {
    round(&[(0.6, vec![-2.0; d], 0.5), (0.4, vec![3.0; d], 1.0)])
}

pub fn ring() -> Prior {
    let atom = |k: i32| (f64::from(k) * std::f64::consts::TAU / 100.0).sin_cos();
    round(&(0..100).map(atom).map(|(x, y)| (1.0, vec![6.0 * x, 6.0 * y], 0.0)).collect::<Vec<_>>())
}

/// The i-th of a series of unrelated vectors, whose entries reach up to `size`.
pub fn wave(i: usize, d: usize, size: f64) -> Vec<f64> {
    (0..d).map(|a| size * ((1 + i * d + a) as f64).powi(2).sin()).collect()
}

/// Scattered from 0.5 to 2.
pub fn standard_errors(rows: usize, d: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, d), |(i, a)| 0.5 + 1.5 * ((i * d + a) as f64 * 0.618_033_988_7).fract())
}

pub fn with_unit_noise(prior: &Prior, rows: usize, seed: u64) -> Simulated {
    tweedie::simulate(prior, rows, &Noise::sigma(1.0), seed).unwrap()
}

pub fn unit_rows(values: &Array2<f64>) -> Rows<'_> {
    Rows::new(values.view(), Noise::sigma(1.0))
}

pub fn denoised(method: Method, rows: &Rows) -> Posterior {
    Estimator::new(method).fit(rows).unwrap().denoise(rows).unwrap()
}

pub fn one(model: &Model, rows: &Rows, quantity: Quantity) -> Array2<f64> {
    model.compute(rows, &Request::new(&[quantity]).seed(0)).unwrap().take(quantity).unwrap()
}

/// The squared distance from the exact posterior mean, in % of the Bayes risk.
pub fn regret(model: &Model, prior: &Prior, rows: &Rows) -> f64 {
    let exact = Model::from_prior(prior).denoise(rows).unwrap();
    100.0 * (model.denoise(rows).unwrap().mean - exact.mean).pow2().sum() / exact.sd.pow2().sum()
}

/// NaN is close to nothing.
#[track_caller]
pub fn assert_close(got: f64, expected: f64, tolerance: f64) {
    assert!((got - expected).abs() <= tolerance, "{got} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_all_close<D: Dimension>(got: &ArrayRef<f64, D>, expected: &ArrayRef<f64, D>, tolerance: f64) {
    assert_eq!(got.shape(), expected.shape());
    for (&got, &expected) in got.iter().zip(expected) {
        assert_close(got, expected, tolerance);
    }
}
