//! Each back end of a mixture prior, held to the formulas as `formulas.rs` prints them.

use tweedie::Quantity::{Mean, Noise, Sd};
use tweedie::{CountFamily, Request};
use tweedie_formula::formulas::{gaussian_posterior, posterior_covariance, posterior_mean, predicted_noise};
use tweedie_formula::output::writer::write;
use tweedie_formula::posterior::Posteriors;
use tweedie_formula::posterior::estimated_errors::OverNoiseLevels;
use tweedie_formula::posterior::independent::Independent;
use tweedie_formula::posterior::lanes::InLanes;
use tweedie_formula::posterior::products::ByProducts;
use tweedie_formula::posterior::products::prepared::Prepared;
use tweedie_formula::posterior::woodbury::ByWoodbury;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::counts::{CountKernel, CountMixture};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::noise_law::{DfTrend, NoiseLaw};
use tweedie_kde::density::reference::KernelSum;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::{Matrix, difference};
use tweedie_kde::numeric::simd::Level;

use crate::support::{assert_close, wave};

const D: usize = 5;

fn low_rank(kernels: usize) -> Mixture {
    let kernel = |k: usize| {
        let loadings = wave(7 + k, D * (2 - k % 3), 1.5);
        Kernel::new(1.0 + k as f64, wave(k, D, 2.0), Covariance::low_rank(vec![0.2; D], loadings))
    };
    Mixture::new((0..kernels).map(kernel).collect()).normalised()
}

fn variances(row: usize, d: usize) -> Vec<f64> {
    wave(row, d, 1.0).into_iter().map(f64::exp).collect()
}

fn points(d: usize, form: NoiseForm, noise: impl Fn(usize) -> Vec<f64>) -> Points {
    let mut points = Points::new(d, form);
    (0..19).for_each(|row| points.push(&wave(50 + row, d, 4.0), &noise(row), 1.0));
    points
}

/// The mean, covariance and predicted noise, by Tweedie's formulas on a plain sum of kernels.
fn by_the_formulas(prior: &Mixture, y: &[f64], noise: &Matrix) -> (Vec<f64>, Matrix, Vec<f64>) {
    let seen = |kernel: &Kernel| {
        (kernel.weight, kernel.mean.clone(), noise.clone().plus(1.0, kernel.covariance.dense()))
    };
    let mut p = KernelSum::new(y.len(), prior.kernels.iter().map(seen));
    p.evaluate(y);
    (
        posterior_mean(y, noise, &p.score),
        posterior_covariance(noise, &p.hessian),
        predicted_noise(noise, &p.score),
    )
}

fn assert_gives_the_formulas(back_end: &dyn Posteriors, prior: &Mixture, points: &Points, tolerance: f64) {
    let d = points.dimensions();
    for level in Level::available() {
        let results = write(level, back_end, points, &Request::new(&[Mean, Sd, Noise]), &|_| 0).columns;
        for row in 0..points.len() {
            let noise = Matrix::from_fn(d, |a, b| points.noise_entry(row, a, b));
            let (mean, covariance, predicted) = by_the_formulas(prior, &points.values.row(row), &noise);
            let expected = [mean, (0..d).map(|a| covariance[(a, a)].sqrt()).collect(), predicted].concat();
            difference(&results.row(row), &expected)
                .into_iter()
                .for_each(|gap| assert_close(gap, 0.0, tolerance));
        }
    }
}

#[test]
fn the_gaussian_case_is_tweedie_s_formulas_for_one_kernel() {
    let (prior, y, noise) = (low_rank(1), wave(50, D, 4.0), Matrix::diagonal(D, |a| 0.5 + a as f64));
    let Kernel { mean, covariance, .. } = &prior.kernels[0];
    let (got, expected) = (
        gaussian_posterior(&y, &noise, mean, covariance.dense()).unwrap(),
        by_the_formulas(&prior, &y, &noise),
    );
    let gaps = [difference(&got.0, &expected.0), difference(got.1.entries(), expected.1.entries())];
    gaps.concat().into_iter().for_each(|gap| assert_close(gap, 0.0, 1e-12));
}

#[test]
fn in_lanes_and_by_woodbury_give_the_formulas() {
    let (mixture, points) = (&low_rank(4), &points(D, NoiseForm::Diagonal, |row| variances(row, D)));
    assert_gives_the_formulas(&InLanes { mixture, trend: None, points }, mixture, points, 1e-10);
    assert_gives_the_formulas(&ByWoodbury::new(mixture, points).unwrap(), mixture, points, 1e-10);
}

#[test]
fn by_products_gives_the_formulas_under_a_diagonal_noise_and_a_dense_one() {
    let correlated = Covariance::low_rank(variances(0, D), wave(3, D, 1.0)).dense().clone();
    for noise in [Covariance::diagonal(variances(0, D)), correlated.into()] {
        let (mixture, points) = (low_rank(4), points(D, NoiseForm::Shared(noise), |_| Vec::new()));
        let prepared = Prepared::new(&mixture, &points.form).unwrap();
        assert_gives_the_formulas(&ByProducts::new(&mixture, &prepared, &points), &mixture, &points, 1e-10);
    }
}

#[test]
fn independent_gives_the_formulas() {
    let parts = [(0.6, 0.0, 0.1), (0.4, 2.0, 3.0)];
    let column =
        Mixture::new(parts.map(|(weight, mean, variance)| Kernel::scalar(weight, mean, variance)).into());
    let pair = |[x, y]: [(f64, f64, f64); 2]| {
        Kernel::new(x.0 * y.0, vec![x.1, y.1], Covariance::diagonal(vec![x.2, y.2]))
    };
    let joint = Mixture::new((0..4).map(|k| pair([parts[k % 2], parts[k / 2]])).collect());
    let points = &points(2, NoiseForm::Diagonal, |row| variances(row, 2));
    assert_gives_the_formulas(
        &Independent { priors: &[column.clone(), column], points },
        &joint,
        points,
        1e-10,
    );
}

#[test]
fn over_noise_levels_gives_the_formulas_where_the_errors_are_all_but_known() {
    let mixture = Mixture::new(vec![Kernel::scalar(0.7, 0.0, 0.0), Kernel::scalar(0.3, 1.0, 4.0)]);
    let precisions = CountMixture::normalised(CountFamily::Poisson, vec![CountKernel::new(1.0, 0.0, 1.0)]);
    let law = &NoiseLaw::new(precisions, DfTrend { power: 0.0, range: [1e8; 2] });
    let points = &points(1, NoiseForm::Estimated, |row| vec![variances(row, 1)[0], 1e8]);
    assert_gives_the_formulas(
        &OverNoiseLevels { prior: &mixture.clone().into(), law, points },
        &mixture,
        points,
        1e-4,
    );
}
