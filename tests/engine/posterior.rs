//! Quantiles, modes, draws and sign probabilities, held to plain sums over the Gaussian case.

use statrs::distribution::{Continuous, Normal};
use statrs::function::erf::erfc;
use tweedie::Quantity::{self, Draw, Exceedance, Lfsr, Loss, Lower, Mean, Median, Mode, Sd, Upper};
use tweedie::ndarray::{Array2, arr2};
use tweedie::{Estimator, Method, Model, Request, Rows};
use tweedie_formula::formulas::gaussian_posterior;
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::numeric::linalg::{Matrix, difference, dot};
use tweedie_kde::numeric::simd::Level;

use crate::support::*;

/// A weight, a mean and a covariance.
type Component = (f64, Vec<f64>, Matrix);

fn tilted(i: usize, d: usize, floor: f64) -> Matrix {
    let axis = wave(i, d, 1.5);
    Matrix::from_fn(d, |a, b| axis[a] * axis[b] + floor * f64::from(a == b))
}

/// Three normal laws, and with `atoms` one more at 0 and one elsewhere.
fn prior(d: usize, atoms: bool) -> Vec<Component> {
    let normals = (1..4).map(|k| (0.1, wave(k, d, 3.0), tilted(k, d, 0.3)));
    let points =
        [(0.6, vec![0.0; d]), (0.1, wave(9, d, 2.0))].map(|(weight, at)| (weight, at, Matrix::zeros(d)));
    normals.chain(points.into_iter().filter(|_| atoms)).collect()
}

/// Up to a constant.
fn normal_density(x: &[f64], mean: &[f64], covariance: &Matrix) -> f64 {
    let (factor, offset) = (covariance.clone().cholesky().unwrap(), difference(x, mean));
    (-dot(&offset, &factor.solve(&offset)) / 2.0 - factor.log_volume()).exp()
}

struct Case {
    y: Vec<f64>,
    noise: Matrix,
    posterior: Vec<Component>,
}

fn cases(prior: &[Component], rows: usize) -> Vec<Case> {
    let d = prior[0].1.len();
    let case = |row: usize| {
        let (y, noise) = (wave(100 + row, d, 5.0), tilted(50 + row, d, 0.5));
        let component = |(weight, mean, covariance): &Component| {
            let likelihood = normal_density(&y, mean, &noise.clone().plus(1.0, covariance));
            let (mean, covariance) = gaussian_posterior(&y, &noise, mean, covariance).unwrap();
            (weight * likelihood, mean, covariance)
        };
        let mut posterior: Vec<Component> = prior.iter().map(component).collect();
        let total: f64 = posterior.iter().map(|component| component.0).sum();
        posterior.iter_mut().for_each(|component| component.0 /= total);
        Case { y, noise, posterior }
    };
    (0..rows).map(case).collect()
}

/// Each row's results from the fast path.
fn computed(level: Level, prior: &[Component], cases: &[Case], request: &Request) -> Vec<Vec<f64>> {
    let kernel =
        |(weight, mean, covariance): &Component| Kernel::new(*weight, mean.clone(), covariance.clone());
    let mixture = Mixture::new(prior.iter().map(kernel).collect()).normalised();
    let mut points = Points::new(mixture.dimensions(), NoiseForm::Full);
    cases.iter().for_each(|case| points.push(&case.y, &case.noise.to_triangle(), 1.0));
    let block = Source::Mixture(&mixture).evaluate_at_level(level, &points, request, &|row| row as u64);
    (0..cases.len()).map(|row| block.columns.row(row)).collect()
}

/// The weight, mean and sd of each component of wᵀX.
struct Along(Vec<[f64; 3]>);

impl Along {
    fn new(case: &Case, w: &[f64]) -> Self {
        let along = |(weight, mean, covariance): &Component| {
            [*weight, dot(w, mean), dot(w, &covariance.apply(w)).sqrt()]
        };
        Self(case.posterior.iter().map(along).collect())
    }

    fn average(&self, of: impl Fn(f64, f64) -> f64) -> f64 {
        self.0.iter().map(|&[weight, mean, sd]| weight * of(mean, sd)).sum()
    }

    /// P(sign·X ≤ sign·x)
    fn tail(&self, x: f64, sign: f64) -> f64 {
        self.average(|mean, sd| match sd {
            0.0 => f64::from(sign * mean <= sign * x),
            _ => erfc(sign * (mean - x) / sd / 2f64.sqrt()) / 2.0,
        })
    }

    /// By bisection down to the last bit.
    fn quantile(&self, probability: f64, sign: f64) -> f64 {
        let (mut short, mut enough) = (-sign * 100.0, sign * 100.0);
        for _ in 0..1200 {
            let middle = f64::midpoint(short, enough);
            if self.tail(middle, sign) < probability { short = middle } else { enough = middle }
        }
        enough
    }

    fn loss(&self, t: f64) -> f64 {
        self.average(|mean, sd| match sd {
            0.0 => (t - mean).max(0.0),
            _ => {
                (t - mean) * erfc((mean - t) / sd / 2f64.sqrt()) / 2.0
                    + sd * sd * Normal::new(mean, sd).unwrap().pdf(t)
            }
        })
    }

    /// In the order of `MARGINAL`, at the level 0.9 and the threshold 0.7.
    fn results(&self) -> [f64; 8] {
        let mean = self.average(|mean, _| mean);
        let sd = self.average(|own, sd| sd * sd + (own - mean).powi(2)).sqrt();
        let [lower, median, upper] =
            [(0.05, 1.0), (0.5, 1.0), (0.05, -1.0)].map(|(p, sign)| self.quantile(p, sign));
        let lfsr = self.tail(0.0, 1.0).min(self.tail(0.0, -1.0));
        [mean, sd, lower, median, upper, lfsr, self.tail(0.7, -1.0), self.loss(0.7)]
    }
}

const MARGINAL: [Quantity; 8] = [Mean, Sd, Lower, Median, Upper, Lfsr, Exceedance, Loss];

fn axis(d: usize, a: usize) -> Vec<f64> {
    (0..d).map(|b| f64::from(a == b)).collect()
}

#[test]
fn marginal_results_equal_plain_sums_and_a_quantile_in_an_atom_is_exactly_on_it() {
    let (request, mut on_atoms) = (Request::new(&MARGINAL).level(0.9).threshold(0.7), 0);
    // 221 rows fill more than one tile, and end within a vector.
    for (d, atoms, rows) in [(1, false, 21), (1, true, 221), (2, true, 37), (3, false, 9), (5, true, 35)] {
        let prior = prior(d, atoms);
        let cases = cases(&prior, rows);
        let levels: Vec<_> =
            Level::available().into_iter().map(|level| computed(level, &prior, &cases, &request)).collect();
        for (row, a) in (0..rows).flat_map(|row| (0..d).map(move |a| (row, a))) {
            for (index, expected) in Along::new(&cases[row], &axis(d, a)).results().into_iter().enumerate() {
                let is_atom = prior[3..].iter().any(|atom| atom.1[a] == expected) && (2..5).contains(&index);
                on_atoms += usize::from(is_atom);
                for results in &levels {
                    assert_close(results[row][index * d + a], expected, if is_atom { 0.0 } else { 1e-8 });
                }
            }
        }
    }
    assert!(on_atoms > 100, "{on_atoms}");
}

#[test]
fn a_contrast_equals_plain_sums_and_its_draws_are_those_of_the_coordinates() {
    let (prior, w) = (prior(3, true), [1.0, 0.0, -2.0]);
    let (cases, request) =
        (cases(&prior, 70), Request::new(&MARGINAL).level(0.9).threshold(0.7).contrast(&w));
    for level in Level::available() {
        for (case, results) in cases.iter().zip(computed(level, &prior, &cases, &request)) {
            results
                .into_iter()
                .zip(Along::new(case, &w).results())
                .for_each(|(got, expected)| assert_close(got, expected, 1e-8));
        }
        let draws = Request::new(&[Draw]).draws(3).seed(0);
        let [joint, contrasts] =
            [draws.clone(), draws.contrast(&w)].map(|request| computed(level, &prior, &cases, &request));
        for (joint, contrast) in joint.concat().chunks(3).zip(contrasts.concat()) {
            assert_close(contrast, dot(joint, &w), 1e-12);
        }
    }
}

#[test]
fn equal_effects_make_their_difference_an_atom_at_zero() {
    let prior = [(1.0, vec![0.3, 0.3], Matrix::from_fn(2, |_, _| 2.7))];
    let request = Request::new(&[Lfsr, Lower, Upper, Sd]).contrast(&[1.0, -1.0]);
    for results in computed(Level::best(), &prior, &cases(&prior, 20), &request) {
        assert_close(results[0], 1.0, 1e-15);
        assert_eq!(results[1..], [0.0; 3]);
    }
}

#[test]
fn no_point_of_a_grid_or_near_the_mode_is_higher_than_it() {
    for (d, side) in [(1, 2000_usize), (2, 80), (4, 6)] {
        let prior = prior(d, false);
        let cases = cases(&prior, 11);
        let levels: Vec<_> = Level::available()
            .into_iter()
            .map(|level| computed(level, &prior, &cases, &Request::new(&[Mode])))
            .collect();
        for (row, case) in cases.iter().enumerate() {
            let density = |x: &[f64]| -> f64 {
                case.posterior
                    .iter()
                    .map(|(weight, mean, covariance)| weight * normal_density(x, mean, covariance))
                    .sum()
            };
            let node = |i: usize| {
                (0..d).map(move |a| (i / side.pow(a as u32) % side) as f64 * 12.0 / side as f64 - 6.0)
            };
            let on_grid =
                (0..side.pow(d as u32)).map(|i| density(&node(i).collect::<Vec<_>>())).fold(0.0, f64::max);
            for mode in levels.iter().map(|modes| &modes[row]) {
                let nearby = (0..50).map(|i| density(&difference(mode, &wave(i, d, 1e-4))));
                assert!(
                    density(mode) >= nearby.fold(on_grid, f64::max) * (1.0 - 1e-13),
                    "d = {d}, row {row}"
                );
            }
        }
    }
}

#[test]
fn a_fitted_atom_is_the_mode_only_of_the_rows_that_it_holds() {
    let known = Model::from_prior(&sparse(1));
    let fitted = Model::from_json(
        &known.to_json().unwrap().replace("\"typical_noise\":null", "\"typical_noise\":[1.0]"),
    );
    let values = arr2(&[[1.0], [10.0]]);
    assert_all_close(&one(&fitted.unwrap(), &unit_rows(&values), Mode), &arr2(&[[0.0], [9.0]]), 1e-9);
    assert_eq!(one(&known, &unit_rows(&values), Mode), arr2(&[[0.0], [0.0]]));
}

/// The Kolmogorov–Smirnov distance passes 2.2/√n once in 8,000 tries.
#[test]
fn draws_follow_the_posterior_along_every_direction() {
    const DRAWS: usize = 4000;
    for d in [1, 3] {
        let prior = prior(d, true);
        let cases = cases(&prior, 5);
        let drawn = computed(Level::best(), &prior, &cases, &Request::new(&[Draw]).draws(DRAWS).seed(3));
        for ((case, draws), direction) in
            cases.iter().zip(drawn).flat_map(|pair| (0..3).map(move |i| (pair.clone(), i)))
        {
            let w = wave(direction, d, 1.0);
            let (law, along): (_, Vec<f64>) =
                (Along::new(case, &w), draws.chunks(d).map(|draw| dot(draw, &w)).collect());
            for x in (-60..60).map(|step| f64::from(step) / 10.0) {
                let share = along.iter().filter(|&&draw| draw <= x).count() as f64 / DRAWS as f64;
                assert_close(share, law.tail(x, 1.0), 2.2 / (DRAWS as f64).sqrt());
            }
        }
    }
}

#[test]
fn fresh_seeds_differ_and_more_draws_begin_with_the_first() {
    let (model, values) = (Model::from_prior(&bimodal(2)), Array2::zeros((9, 2)));
    let draw = |request: Request| model.compute(&unit_rows(&values), &request).unwrap().take(Draw).unwrap();
    let request = || Request::new(&[Draw]).seed(0);
    assert_ne!(draw(request().fresh_seed()), draw(request().fresh_seed()));
    assert_eq!(draw(request().draws(4)).slice(tweedie::ndarray::s![.., ..2]), draw(request()));
}

#[test]
fn a_kernel_that_release_1_flagged_is_not_zero_for_a_precise_row() {
    let saved = include_str!("../fixtures/format-1/deconv-groups.json");
    let (values, se) = (arr2(&[[0.38], [0.38]]), arr2(&[[0.01], [1.2]]));
    let rows = Rows::new(values.view(), tweedie::Noise::se(se.view()));
    let rates = one(&Model::from_json(saved).unwrap(), &rows, Lfsr);
    assert!(rates[[0, 0]] < 1e-100 && rates[[1, 0]] > 0.8, "{rates}");
}

#[test]
fn stein_s_estimate_for_a_narrow_kde_is_not_spoilt_by_the_projection() {
    for d in [1, 2] {
        let [fitted, fresh] =
            [(300, 1), (60_000, 2)].map(|(rows, seed)| with_unit_noise(&bimodal(d), rows, seed));
        let model = Estimator::new(Method::Kde).bandwidth(0.4).fit(&unit_rows(&fitted.observed)).unwrap();
        let results =
            model.compute(&unit_rows(&fresh.observed), &Request::new(&[Mean]).assess(true)).unwrap();
        let error = (&results.get(Mean).unwrap() - &fresh.truth).pow2().sum() / 6e4;
        assert!(results.tally().projected() > 3000);
        assert_close(results.tally().assessment().unwrap().stein_estimate, error, 0.05 * error);
    }
}
