//! What holds for any data: seeded cases over priors, scales, dimensions, kinds of noise and special cells.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tweedie::ndarray::{Array2, Axis, Zip, s};
use tweedie::{Estimator, Method, Model, Noise, Quantity, Request, Rows};
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::numeric::linalg::eigen::Eigen;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Shared,
    SharedCorrelated,
    ByRow,
    ByRowCorrelated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Special {
    Gap,
    Exact,
    Infinite,
}

/// What proptest draws and shrinks.
#[derive(Clone, Debug)]
struct Recipe {
    method: Method,
    rows: usize,
    /// Each kernel's weight, centre and sd, in noise sds.
    kernels: Vec<(f64, Vec<f64>, f64)>,
    form: Form,
    /// That of neighbouring coordinates.
    correlation: f64,
    /// The place of each, among the cells after the first row.
    specials: Vec<(usize, Special)>,
    log10_unit: i32,
    seed: u64,
}

fn recipes() -> impl Strategy<Value = Recipe> {
    use prop::{collection::vec, sample::select};
    let kernels = (select(&[1, 1, 1, 2, 3, 5][..]), -1.0..2.5f64).prop_flat_map(|(d, log10_signal)| {
        let signal = 10f64.powf(log10_signal);
        vec(
            (0.1..1.0, vec(-2.0 * signal..2.0 * signal, d), prop_oneof![1 => Just(0.0), 2 => 0.0..signal]),
            1..4,
        )
    });
    let form = select(&[Form::Shared, Form::SharedCorrelated, Form::ByRow, Form::ByRowCorrelated][..]);
    let specials =
        vec((0..10_000_usize, select(&[Special::Gap, Special::Exact, Special::Infinite][..])), 0..8);
    (select(&METHODS[..]), 0.0..2.7f64, kernels, form, -0.9..0.9, specials, -30..30, any::<u64>()).prop_map(
        |(method, log10_rows, kernels, form, correlation, specials, log10_unit, seed)| {
            let rows = 10f64.powf(log10_rows) as usize;
            Recipe { method, rows, kernels, form, correlation, specials, log10_unit, seed }
        },
    )
}

#[derive(Clone)]
struct Case {
    method: Method,
    form: Form,
    values: Array2<f64>,
    se: Array2<f64>,
    correlations: Array2<f64>,
    /// The size of the noise.
    unit: f64,
}

impl Case {
    fn new(recipe: &Recipe) -> Self {
        let (n, d, method) = (recipe.rows, recipe.kernels[0].1.len(), recipe.method);
        let form = match recipe.form {
            Form::ByRow if method == Method::Kde => Form::Shared,
            Form::ByRowCorrelated if method == Method::Kde => Form::SharedCorrelated,
            form => form,
        };
        let by_row = matches!(form, Form::ByRow | Form::ByRowCorrelated);
        let se = if by_row { standard_errors(n, d).pow2() } else { Array2::ones((n, d)) };
        let lags: Vec<i32> = (0..d as i32).flat_map(|a| 1..d as i32 - a).collect();
        let correlation =
            |(row, pair): (usize, usize)| (recipe.correlation * (row as f64).cos()).powi(lags[pair]);
        let correlations = Array2::from_shape_fn((n, lags.len()), correlation);
        let mut case = Self { method, form, values: Array2::zeros((n, d)), se, correlations, unit: 1.0 };
        case.values =
            tweedie::simulate(&round(&recipe.kernels), n, &case.noise(), recipe.seed).unwrap().observed;
        for &(place, special) in recipe.specials.iter().filter(|_| n > 1) {
            let cell = (1 + place / d % (n - 1), place % d);
            match special {
                Special::Exact if by_row => case.se[cell] = 0.0,
                Special::Infinite if by_row => case.se[cell] = f64::INFINITY,
                _ if method == Method::Kde => case.values.row_mut(cell.0).fill(f64::NAN),
                _ => case.values[cell] = f64::NAN,
            }
        }
        case.in_units(10f64.powi(recipe.log10_unit))
    }

    fn in_units(&self, factor: f64) -> Self {
        Self {
            values: &self.values * factor,
            se: &self.se * factor,
            unit: self.unit * factor,
            ..self.clone()
        }
    }

    fn noise(&self) -> Noise<'_> {
        match self.form {
            Form::Shared => Noise::sigma(self.unit),
            Form::SharedCorrelated => {
                Noise::sigmas_with_correlations(&self.se.row(0).to_vec(), &self.correlations.row(0).to_vec())
            }
            Form::ByRow => Noise::se(self.se.view()),
            Form::ByRowCorrelated => Noise::se_with_correlations(self.se.view(), self.correlations.view()),
        }
    }

    fn rows(&self) -> Rows<'_> {
        Rows::new(self.values.view(), self.noise())
    }

    fn model(&self) -> Model {
        Estimator::new(self.method).fit(&self.rows()).unwrap()
    }

    /// The rows that are not wholly missing.
    fn present(&self) -> Vec<usize> {
        (0..self.values.nrows()).filter(|&row| !self.values.row(row).iter().all(|x| x.is_nan())).collect()
    }

    fn means(&self) -> Array2<f64> {
        one(&self.model(), &self.rows(), Quantity::Mean).select(Axis(0), &self.present())
    }

    /// The root mean square distance between the posterior means, in noise sds.
    fn distance(&self, means: &Array2<f64>) -> f64 {
        ((self.means() - means) / self.unit).pow2().mean().unwrap().sqrt()
    }
}

#[test]
fn a_few_rows_with_gaps_that_the_broad_kernel_takes_are_still_fitted() {
    use Special::Gap;
    let case = Case::new(&Recipe {
        method: Method::Deconv,
        rows: 8,
        kernels: vec![
            (0.531046, vec![-117.568412, -199.013777, -222.363920], 135.234234),
            (0.458654, vec![-156.786987, -297.238907, -61.279548], 157.841986),
        ],
        form: Form::SharedCorrelated,
        correlation: 0.734923,
        specials: [5542, 2171, 3720, 3884, 8594, 3347, 8069].map(|place| (place, Gap)).into(),
        log10_unit: -16,
        seed: 11_016_285_605_970_862_709,
    });
    for case in [case.in_units(37.0), case] {
        assert!(case.means().iter().all(|mean| mean.is_finite()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        max_shrink_iters: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn results_are_finite_ordered_and_positive_semidefinite_and_models_reopen(recipe in recipes()) {
        use Quantity::*;
        let all = [Mean, Sd, Cov, Mmse, Score, Hessian, Lower, Upper, Median, Mode, Lfsr, Svalue, Exceedance, Loss, Draw];
        let case = Case::new(&recipe);
        let (model, d) = (Model::from_json(&case.model().to_json().unwrap()).unwrap(), case.values.ncols());
        let results = model.compute(&case.rows(), &Request::new(&all).threshold(case.unit)).unwrap();
        let get = |quantity| results.get(quantity).unwrap().select(Axis(0), &case.present());
        for quantity in all {
            let blanks = results.get(quantity).unwrap().iter().filter(|x| x.is_nan()).count();
            prop_assert!(get(quantity).iter().all(|x| x.is_finite()), "{}", quantity);
            prop_assert_eq!(blanks as u64, results.tally().missing() * quantity.width(d) as u64);
        }
        let at_most = |low: Array2<f64>, high: Array2<f64>| (high - low).iter().all(|&step| step >= -1e-7 * case.unit);
        prop_assert!(at_most(get(Lower), get(Median)) && at_most(get(Median), get(Upper)));
        // A median is within one sd of the mean, and E max(t − X, 0) ≥ t − E X.
        prop_assert!(at_most((get(Median) - get(Mean)).abs(), get(Sd)));
        prop_assert!(at_most(case.unit - get(Mean), get(Loss)));
        prop_assert!(Zip::from(&get(Svalue)).and(&get(Lfsr)).all(|&mean, &own| 0.0 <= mean && mean <= own && own <= 1.0));
        for upper in get(Cov).axis_iter(Axis(0)) {
            let (mut matrix, mut entries) = (Matrix::zeros(d), upper.iter());
            (0..d).for_each(|a| (a..d).for_each(|b| matrix[(a, b)] = entries.next().unwrap() / case.unit.powi(2)));
            prop_assert!(Eigen::of(&matrix.mirrored()).unwrap().values[0] >= -1e-9);
        }
    }

    #[test]
    fn an_exact_cell_keeps_its_value_and_one_of_infinite_noise_counts_as_a_gap(recipe in recipes()) {
        use Quantity::*;
        let case = Case::new(&Recipe { method: Method::Deconv, form: Form::ByRowCorrelated, ..recipe });
        let (model, mut gaps) = (Model::from_prior(&case.model().prior(None).unwrap()), case.clone());
        Zip::from(&mut gaps.values).and(&case.se).for_each(|y, se| *y = if se.is_infinite() { f64::NAN } else { *y });
        for quantity in [Mean, Lower, Upper, Median, Draw] {
            let results = one(&model, &case.rows(), quantity);
            prop_assert!(Zip::from(&results).and(&case.values).and(&case.se).all(|x, y, &se| se > 0.0 || y.is_nan() || x == y));
            let [stated, blank] = [results, one(&model, &gaps.rows(), quantity)].map(|all| all.select(Axis(0), &gaps.present()));
            prop_assert_eq!(stated, blank);
        }
    }

    #[test]
    fn a_contrast_has_the_moments_of_the_joint_posterior(recipe in recipes().prop_filter("columns", |recipe| recipe.kernels[0].1.len() > 1)) {
        use Quantity::*;
        let case = Case::new(&recipe);
        let (model, d) = (case.model(), case.values.ncols());
        let weights: Vec<f64> = [1.0, -2.0].into_iter().chain([0.0; 3]).take(d).collect();
        let [joint, contrast] = [Request::new(&[Mean, Cov]), Request::new(&[Mean, Cov]).contrast(&weights)]
            .map(|request| model.compute(&case.rows(), &request).unwrap());
        for row in case.present() {
            let [mean, covariance] = [Mean, Cov].map(|quantity| joint.get(quantity).unwrap().slice_move(s![row, ..]));
            let variance = covariance[0] - 4.0 * covariance[1] + 4.0 * covariance[d];
            assert_close(contrast.get(Mean).unwrap()[[row, 0]], mean[0] - 2.0 * mean[1], 1e-6 * case.unit);
            assert_close(contrast.get(Cov).unwrap()[[row, 0]], variance, 1e-6 * case.unit.powi(2));
        }
    }

    #[test]
    fn results_follow_a_change_of_units(recipe in recipes()) {
        let case = Case::new(&recipe);
        let distance = case.in_units(37.0).distance(&(case.means() * 37.0));
        prop_assert!(distance < 0.02, "{}", distance);
    }

    #[test]
    fn results_follow_a_change_of_origin_away_from_zero(recipe in recipes()) {
        let case = Case::new(&recipe);
        let moved = |offset: f64| Case { values: &case.values + offset * case.unit, ..case.clone() };
        let distance = moved(-3e5).distance(&(moved(1e4).means() - 3.1e5 * case.unit));
        prop_assert!(distance < 0.02, "{}", distance);
    }

    #[test]
    fn under_one_noise_a_prior_s_mean_rises_with_the_value(mut recipe in recipes().prop_filter("prior", |recipe| recipe.method != Method::Kde)) {
        recipe.kernels.iter_mut().for_each(|kernel| kernel.1.truncate(1));
        let case = Case::new(&recipe);
        let places = Array2::from_shape_fn((4001, 1), |(i, _)| (i as f64 / 200.0 - 10.0).sinh() * case.unit);
        let means = one(&case.model(), &Rows::new(places.view(), Noise::sigma(case.unit)), Quantity::Mean);
        prop_assert!(means.diff(1, Axis(0)).iter().all(|&step| step >= -1e-9 * case.unit));
    }
}
