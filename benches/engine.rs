//! The kernel sum beside its scalar twin, fits, and the batch loop: `cargo bench --bench engine`.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tweedie::ndarray::{Array1, Array2, Array3};
use tweedie::{Estimator, Method, Model, Noise, Prior, Quantity, Request, Rows};
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::reference::KernelSum;
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::numeric::simd::Level;

fn centre(k: usize, a: usize) -> f64 {
    5.0 * ((1 + 7 * k + a) as f64).powi(2).sin()
}

fn clusters(kernels: usize, d: usize) -> Prior {
    let means = Array2::from_shape_fn((kernels, d), |(k, a)| centre(k, a));
    let covariances = Array3::from_shape_fn((kernels, d, d), |(_, a, b)| f64::from(a == b));
    Prior::mixture(Array1::ones(kernels).view(), means.view(), covariances.view()).unwrap()
}

fn observed(prior: &Prior, rows: usize, noise: &Noise) -> Array2<f64> {
    tweedie::simulate(prior, rows, noise, 1).unwrap().observed
}

fn standard_errors(rows: usize) -> Array1<f64> {
    Array1::from_shape_fn(rows, |i| 1.25 + 0.75 * (i as f64).sin())
}

/// ln p, score and Hessian of 16 kernels.
fn kernel_sum(criterion: &mut Criterion) {
    for d in [1, 3, 8] {
        let (values, unit) =
            (observed(&clusters(16, d), 1024, &Noise::sigma(1.0)), Matrix::diagonal(d, |_| 1.0));
        let kernel = |k| Kernel::new(1.0 / 16.0, (0..d).map(|a| centre(k, a)).collect(), unit.clone());
        let mixture = Mixture::new((0..16).map(kernel).collect());
        let mut points = Points::new(d, NoiseForm::Shared(unit.clone().into()));
        let rows = || values.as_slice().unwrap().chunks(d);
        rows().for_each(|row| points.push(row, &[], 1.0));

        let mut group = criterion.benchmark_group(format!("kernel sum, {d}-D"));
        group.throughput(Throughput::Elements(1024));
        let widened = |kernel: &Kernel| (kernel.weight, kernel.mean.clone(), unit.clone().scaled(2.0));
        let mut twin = KernelSum::new(d, mixture.kernels.iter().map(widened));
        group.bench_function("scalar twin", |b| b.iter(|| rows().map(|row| twin.evaluate(row)).sum::<f64>()));
        let request = Request::new(&[Quantity::LogDensity, Quantity::Score, Quantity::Hessian]);
        for level in Level::available() {
            let sum =
                || Source::Mixture(&mixture).evaluate_at_level(level, black_box(&points), &request, &|_| 0);
            group.bench_function(level.name(), |b| b.iter(sum));
        }
    }
}

fn fit(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fit");
    for (method, d, n, by_row) in [
        (Method::Deconv, 1, 1_000, false),
        (Method::Deconv, 1, 1_000, true),
        (Method::Deconv, 1, 1_000_000, true),
        (Method::Deconv, 3, 10_000, false),
        (Method::Kde, 1, 1_000_000, false),
        (Method::Npmle, 1, 5_000, true),
    ] {
        let se = standard_errors(n);
        let noise = if by_row { Noise::se(se.view()) } else { Noise::sigma(1.0) };
        let values = observed(&clusters(3, d), n, &noise);
        let name = format!("{method}, {d}-D, {n} rows, noise {noise}");
        let rows = Rows::new(values.view(), noise);
        group.bench_function(name, |b| b.iter(|| Estimator::new(method).fit(&rows).unwrap()));
    }
}

fn batch_loop(criterion: &mut Criterion) {
    const ROWS: usize = 500_000;
    for d in [1, 3] {
        let (prior, se) = (clusters(8, d), standard_errors(ROWS));
        let (model, values) = (Model::from_prior(&prior), observed(&prior, ROWS, &Noise::se(se.view())));
        let rows = Rows::new(values.view(), Noise::se(se.view()));
        let (mut means, mut sds, request) =
            (values.clone(), values.clone(), Request::new(&[Quantity::Mean, Quantity::Sd]));
        let mut group = criterion.benchmark_group(format!("batch loop, {d}-D, noise by row"));
        group.throughput(Throughput::Elements(ROWS as u64));
        for threads in [1, 2] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut denoise =
                || model.compute_into(&rows, &request, &mut [means.view_mut(), sds.view_mut()]).unwrap();
            group.bench_function(format!("{threads} threads"), |b| b.iter(|| pool.install(&mut denoise)));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = kernel_sum, fit, batch_loop
}
criterion_main!(benches);
