//! What holds for any data: seeded cases over priors, scales, dimensions and kinds of noise.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tweedie::ndarray::{Array2, Axis};
use tweedie::{Estimator, Method, Model, Noise, Quantity, Request, Rows};
use tweedie_kde::numeric::linalg::{Eigen, Matrix};

use crate::support::*;

const CASES: u64 = 96;

#[derive(Clone)]
struct Case {
    seed: u64,
    method: Method,
    values: Array2<f64>,
    se: Option<Array2<f64>>,
    /// The size of the noise.
    unit: f64,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (method, d) = (METHODS[seed as usize % 4], [1, 1, 1, 2, 3, 5][generator.random_range(0..6)]);
        let (n, signal) = (
            10f64.powf(generator.random_range(0.0..2.7)) as usize,
            10f64.powf(generator.random_range(-1.0..2.5)),
        );
        let kernel = |_| {
            let centre = (0..d).map(|_| signal * generator.random_range(-2.0..2.0)).collect();
            (generator.random_range(0.1..1.0), centre, signal * generator.random_range(-0.5..1.0f64).max(0.0))
        };
        let prior = round(&(0..1 + seed % 3).map(kernel).collect::<Vec<_>>());
        let se = (method != Method::Kde && generator.random()).then(|| standard_errors(n, d).pow2());
        let noise = se.as_ref().map_or(Noise::sigma(1.0), |se| Noise::se(se.view()));
        let values = tweedie::simulate(&prior, n, &noise, seed).unwrap().observed;
        Self { seed, method, values, se: se.clone(), unit: 1.0 }
            .in_units(10f64.powi(generator.random_range(-30..30)))
    }

    fn in_units(&self, factor: f64) -> Self {
        let se = self.se.as_ref().map(|se| se * factor);
        Self { values: &self.values * factor, se, unit: self.unit * factor, ..*self }
    }

    fn rows(&self) -> Rows<'_> {
        Rows::new(
            self.values.view(),
            self.se.as_ref().map_or(Noise::sigma(self.unit), |se| Noise::se(se.view())),
        )
    }

    fn model(&self) -> Model {
        Estimator::new(self.method).fit(&self.rows()).unwrap()
    }

    /// The root mean square distance between the posterior means, in noise sds.
    fn distance(&self, means: &Array2<f64>) -> f64 {
        ((one(&self.model(), &self.rows(), Quantity::Mean) - means) / self.unit).pow2().mean().unwrap().sqrt()
    }
}

#[test]
fn results_are_finite_ordered_and_positive_semidefinite_and_models_reopen() {
    use Quantity::*;
    let all =
        [Mean, Sd, Cov, Mmse, Noise, LogDensity, Score, Hessian, Lower, Upper, Median, Mode, Lfsr, Draw];
    for case in (0..CASES).map(Case::new) {
        let (model, d) = (Model::from_json(&case.model().to_json().unwrap()).unwrap(), case.values.ncols());
        let results = model.compute(&case.rows(), &Request::new(&all)).unwrap();
        let get = |quantity| results.get(quantity).unwrap();
        for quantity in all {
            assert!(get(quantity).iter().all(|x| x.is_finite()), "case {}: {quantity:?}", case.seed);
        }
        let slack = 1e-7 * case.unit;
        assert!(
            (&get(Median) - &get(Lower))
                .iter()
                .chain(&(&get(Upper) - &get(Median)))
                .all(|&step| step >= -slack)
        );
        assert!(get(Lfsr).iter().all(|rate| (0.0..=1.0).contains(rate)), "case {}", case.seed);
        for upper in get(Cov).axis_iter(Axis(0)) {
            let (mut matrix, mut entries) = (Matrix::zeros(d), upper.iter());
            (0..d).for_each(|a| {
                (a..d).for_each(|b| matrix[(a, b)] = entries.next().unwrap() / case.unit.powi(2))
            });
            assert!(Eigen::of(&matrix.mirrored()).unwrap().values[0] >= -1e-9, "case {}", case.seed);
        }
    }
}

#[test]
fn results_follow_a_change_of_units() {
    for case in (0..CASES).map(Case::new) {
        let means = one(&case.model(), &case.rows(), Quantity::Mean);
        let distance = case.in_units(37.0).distance(&(means * 37.0));
        assert!(distance < 0.02, "case {}: {distance}", case.seed);
    }
}

#[test]
fn results_follow_a_change_of_origin_away_from_zero() {
    for case in (0..CASES).map(Case::new) {
        let moved = |offset: f64| Case { values: &case.values + offset * case.unit, ..case.clone() };
        let (near, far) = (moved(1e4), moved(-3e5));
        let distance = far.distance(&(one(&near.model(), &near.rows(), Quantity::Mean) - 3.1e5 * case.unit));
        assert!(distance < 0.02, "case {}: {distance}", case.seed);
    }
}

#[test]
fn under_one_noise_a_prior_s_mean_rises_with_the_value() {
    for case in
        (0..CASES).map(Case::new).filter(|case| case.values.ncols() == 1 && case.method != Method::Kde)
    {
        let places = Array2::from_shape_fn((4001, 1), |(i, _)| (i as f64 / 200.0 - 10.0).sinh() * case.unit);
        let means = one(&case.model(), &Rows::new(places.view(), Noise::sigma(case.unit)), Quantity::Mean);
        assert!(means.diff(1, Axis(0)).iter().all(|&step| step >= -1e-9 * case.unit), "case {}", case.seed);
    }
}
