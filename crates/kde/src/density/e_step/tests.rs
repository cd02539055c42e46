//! Every back end, at every instruction set, against Bayes' rule one number at a time.

use statrs::consts::LN_SQRT_2PI;

use super::statistics::KernelStatistics;
use super::*;
use crate::data::points::NoiseForm;
use crate::density::mixture::Kernel;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, dot, moved};

fn wave(i: usize, d: usize) -> Vec<f64> {
    (0..d).map(|a| ((1 + i * d + a) as f64).powi(2).sin()).collect()
}

fn mixture(d: usize) -> Mixture {
    let kernel = |(rank, floor): (usize, f64)| {
        let loadings = (0..rank).flat_map(|j| wave(7 + j, d)).map(|loading| loading / 2.0).collect();
        let covariance = Covariance::low_rank((0..d).map(|a| floor * (a % 3) as f64).collect(), loadings);
        Kernel::new(1.0 + rank as f64, moved(&vec![50.0; d], 0.5, &wave(3 + rank, d)), covariance)
    };
    Mixture::new([(0, 0.0), (1, 0.4), (2, 0.0), (d, 0.1)].map(kernel).into()).normalised()
}

fn points(d: usize, rows: usize, form: NoiseForm, with_gaps: bool) -> Points {
    let mut points = Points::new(d, form);
    for i in 0..rows {
        let mut values = moved(&vec![50.0; d], 2.0, &wave(i, d));
        if with_gaps && i % 4 == 1 {
            values[i % d] = f64::NAN;
        }
        points.push(
            &values,
            &moved(&vec![2.0; d], 1.0, &wave(i + 9, d))[..points.noise.width()],
            1.0 + (i % 3) as f64,
        );
    }
    points
}

/// The kernel's weight times its density at the row, z and P, from the coordinates that are present.
fn textbook(kernel: &Kernel, points: &Points, row: usize) -> (f64, Vec<f64>, Matrix) {
    let (d, y) = (points.dimensions(), points.values.row(row));
    let present = |a: usize, b: usize| !y[a].is_nan() && !y[b].is_nan();
    let entry = |a, b| {
        if present(a, b) {
            kernel.covariance[(a, b)] + points.noise_entry(row, a, b)
        } else {
            f64::from(a == b)
        }
    };
    let root = Matrix::from_fn(d, entry).cholesky().unwrap();
    let inverse = root.inverse();
    let precision = Matrix::from_fn(d, |a, b| if present(a, b) { inverse[(a, b)] } else { 0.0 });
    let offset: Vec<f64> = (0..d).map(|a| if present(a, a) { y[a] - kernel.mean[a] } else { 0.0 }).collect();
    let (z, observed) = (precision.apply(&offset), (0..d).filter(|&a| present(a, a)).count());
    let log = -dot(&z, &offset) / 2.0 - root.log_volume() - observed as f64 * LN_SQRT_2PI;
    (kernel.weight * log.exp(), z, precision)
}

fn flattened(sums: &KernelStatistics) -> Vec<f64> {
    [&[sums.rows], &sums.first[..], sums.second.entries(), sums.precision.entries(), &sums.precision_squares]
        .concat()
}

#[track_caller]
fn assert_close(got: f64, expected: f64) {
    assert!((got - expected).abs() <= 1e-10 * (1.0 + expected.abs()), "{got} is not {expected}");
}

fn check(mixture: &Mixture, points: &Points, uses: impl Fn(&BackEnd<'_>) -> bool) {
    let (d, kernels) = (points.dimensions(), mixture.kernels.len());
    for level in Level::available() {
        let e_step = EStep { level, ..EStep::new(mixture, points) };
        assert!(uses(&e_step.back_end));
        let mut table = ResponsibilityTable::new(0..points.len(), kernels, 0);
        e_step.fill(&mut table);
        let (mut sums, mut log_likelihood) = (vec![vec![0.0; 1 + 2 * d + 2 * d * d]; kernels], 0.0);
        for row in 0..points.len() {
            let terms: Vec<_> = mixture.kernels.iter().map(|kernel| textbook(kernel, points, row)).collect();
            let density: f64 = terms.iter().map(|term| term.0).sum();
            assert_close(table.log_densities()[row], density.ln());
            log_likelihood += points.weight(row) * density.ln();
            for (k, (height, z, precision)) in terms.into_iter().enumerate() {
                assert_close(table.responsibilities(k)[row], height / density);
                let second = Matrix::from_fn(d, |a, b| z[a] * z[b]);
                let precision_squares = (0..d).map(|a| precision[(a, a)].powi(2)).collect();
                let term = flattened(&KernelStatistics {
                    rows: 1.0,
                    first: z,
                    second,
                    precision,
                    precision_squares,
                });
                sums[k] = moved(&sums[k], points.weight(row) * height / density, &term);
            }
        }
        let statistics = e_step.statistics(kernels, &Progress::new()).unwrap();
        assert_close(statistics.log_likelihood, log_likelihood);
        for (got, expected) in statistics.kernels.iter().flat_map(flattened).zip(sums.concat()) {
            assert_close(got, expected);
        }
    }
}

#[test]
fn every_back_end_gives_the_textbook_table_and_statistics() {
    for (d, rows) in (1..=18).map(|rows| (5, rows)).chain([(2, 21), (3, 21), (4, 70), (9, 1100)]) {
        let diagonal = Covariance::diagonal((0..d).map(|a| 1.0 + a as f64).collect());
        let correlated: Covariance =
            Covariance::low_rank(diagonal.variances(), wave(1, d)).dense().clone().into();
        let is_small = |back_end: &BackEnd<'_>| d < 4 && matches!(back_end, BackEnd::Dense);
        let by_products =
            |back_end: &BackEnd<'_>| is_small(back_end) || matches!(back_end, BackEnd::Products(_));
        let by_woodbury =
            |back_end: &BackEnd<'_>| is_small(back_end) || matches!(back_end, BackEnd::Woodbury(_));
        let mixture = mixture(d);
        check(&mixture, &points(d, rows, NoiseForm::Shared(diagonal.clone()), false), by_products);
        check(&mixture, &points(d, rows + 1, NoiseForm::Shared(diagonal), true), by_woodbury);
        check(&mixture, &points(d, rows, NoiseForm::Diagonal, true), by_woodbury);
        check(&mixture, &points(d, rows, NoiseForm::Shared(correlated.clone()), false), by_products);
        check(&mixture, &points(d, rows + 1, NoiseForm::Shared(correlated), true), |used| {
            matches!(used, BackEnd::Dense)
        });
    }
}

#[test]
fn a_radial_coordinate_stands_for_those_whose_length_it_is() {
    let unit = |d: usize| NoiseForm::Shared(Covariance::diagonal(vec![1.0; d]));
    let mixture = |d: usize| {
        let padded = |first: f64| (0..d).map(|a| if a == 0 { first } else { 0.0 }).collect::<Vec<f64>>();
        let kernel =
            |floor: f64| Kernel::new(0.5, padded(floor), Covariance::low_rank(vec![floor; d], padded(2.0)));
        Mixture::new(vec![kernel(0.0), kernel(1.5)])
    };
    let (mut whole, mut reduced) = (Points::new(7, unit(7)), Points::new(2, unit(2)));
    for y in (0..20).map(|i| moved(&[0.0; 7], 2.0, &wave(i, 7))) {
        whole.push(&y, &[], 1.0);
        reduced.push(&[y[0], dot(&y[1..], &y[1..]).sqrt()], &[], 1.0);
    }
    let (small, expected) = (mixture(2), log_densities(&mixture(7), &whole).column(0));
    let e_step = EStep::by_products(&small, &reduced, Products::radial(&small, &reduced, 6).unwrap());
    for (got, expected) in e_step.log_densities(&Progress::new()).unwrap().into_iter().zip(expected) {
        assert_close(got, expected);
    }
}

#[test]
fn single_precision_is_near_the_textbook_and_is_declined_where_rounding_would_count() {
    for (d, rows) in [(4, 1), (5, 33), (9, 64), (9, 200)] {
        let form = NoiseForm::Shared(Covariance::diagonal(vec![1.0; d]));
        let (mixture, points) = (mixture(d), points(d, rows, form, false));
        assert!(matches!(EStep::new(&mixture, &points).roughly(1e9).back_end, BackEnd::Products(_)));
        for level in Level::available() {
            let e_step = EStep { level, ..EStep::new(&mixture, &points) }.roughly(rows as f64);
            assert!(matches!(e_step.back_end, BackEnd::Single(_)));
            let mut table = ResponsibilityTable::new(0..rows, mixture.kernels.len(), 0);
            e_step.fill(&mut table);
            for row in 0..rows {
                let heights =
                    Vec::from_iter(mixture.kernels.iter().map(|kernel| textbook(kernel, &points, row).0));
                let density: f64 = heights.iter().sum();
                assert!((table.log_densities()[row] - density.ln()).abs() < 1e-4);
                assert!(
                    (0..heights.len())
                        .all(|k| (table.responsibilities(k)[row] - heights[k] / density).abs() < 1e-4)
                );
            }
        }
    }
}
