//! The tables of results, held to the exact posterior.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, ChiSquared, Poisson, StandardNormal, StudentT};
use tweedie::Quantity::{
    self, Draw, Exceedance, Lfdr, Lfsr, LogDensity, Loss, Lower, Mean, Median, Mode, Percentile,
    PredictiveQuantile, Score, Sd, Upper,
};
use tweedie::ndarray::{Array2, s};
use tweedie::{Estimator, Method, Model, Noise, Request, Rows};

use crate::support::*;

const OF_COUNTS: [Quantity; 8] = [Mean, Sd, Lower, Upper, Median, Exceedance, Loss, LogDensity];
const OF_VALUES: [Quantity; 7] = [Lfsr, Lfdr, Percentile, Mode, Score, Quantity::Noise, PredictiveQuantile];

/// A model has a table if it was fitted to many rows, and the more, the further the table reaches.
fn as_if_fitted_to(rows: u64, model: &Model) -> Model {
    let mut saved: serde_json::Value = serde_json::from_str(&model.to_json().unwrap()).unwrap();
    saved["fit"]["info"]["rows_used"] = rows.into();
    Model::from_json(&saved.to_string()).unwrap()
}

/// Checks the promised accuracy, and that the table served at least this share of each result.
/// A polynomial's small error is how a table shows from outside.
fn assert_twins(model: &Model, rows: &Rows, noise: &Array2<f64>, quantities: &[Quantity], served: f64) {
    let request = Request::new(quantities).level(0.9).threshold(0.25);
    let [exact, tabulated] =
        [1, 20_000_000].map(|many| as_if_fitted_to(many, model).compute(rows, &request).unwrap());
    assert_eq!(exact.tally().missing(), tabulated.tally().missing());
    for &quantity in quantities {
        let [exact, tabulated] = [&exact, &tabulated].map(|results| results.get(quantity).unwrap());
        for ((&exact, &got), &sd) in exact.iter().zip(tabulated).zip(noise) {
            let tolerance = match quantity {
                Lfsr | Lfdr | Exceedance | PredictiveQuantile => f64::min(1e-6, 1e-4 * exact),
                LogDensity | Percentile => 1e-6,
                Score => 1e-6 / sd,
                _ => 1e-6 * sd,
            };
            let is_same = got.to_bits() == exact.to_bits();
            assert!(is_same || (got - exact).abs() <= tolerance, "{quantity}: {got} is not {exact}");
        }
        let is_served = |(&exact, &got): (&f64, &f64)| got != exact || [0.0, 1.0].contains(&exact);
        let share =
            exact.iter().zip(tabulated).filter(|&pair| is_served(pair)).count() as f64 / exact.len() as f64;
        assert!(share >= served, "{quantity}: the table served {share} of the rows");
    }
}

/// Columns of values and of what goes with them.
fn drawn<const N: usize>(rows: usize, row: impl Fn(&mut Xoshiro256PlusPlus) -> [f64; N]) -> [Array2<f64>; N] {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(7);
    let all: Vec<[f64; N]> = (0..rows).map(|_| row(&mut rng)).collect();
    std::array::from_fn(|column| Array2::from_shape_fn((rows, 1), |(i, _)| all[i][column]))
}

/// Sparse and heavy-tailed, under this noise.
fn observed(rng: &mut Xoshiro256PlusPlus, scale: f64, se: f64) -> f64 {
    let effect =
        f64::from(rng.random_bool(0.4)) * scale * (1.0 + 2.0 * rng.sample(StudentT::new(3.0).unwrap()));
    effect + se * rng.sample::<f64, _>(StandardNormal)
}

#[test]
fn under_one_noise_every_method_s_table_holds_at_kinks_at_its_edges_and_far_in_the_tails() {
    let [values] = drawn(3000, |rng| [observed(rng, 1.0, 1.0)]);
    let mut places = Array2::from_shape_fn((6001, 1), |(i, _)| (i as f64 / 1000.0 - 3.0).sinh());
    for (row, y) in [f64::NAN, 0.0, 0.25, 30.0, -255.9, -256.0, 256.0, 1e9].into_iter().enumerate() {
        places[[row, 0]] = y;
    }
    let (rows, ones) = (unit_rows(&places), Array2::ones(places.dim()));
    for method in METHODS {
        let model = Estimator::new(method).fit(&unit_rows(&values)).unwrap();
        assert_twins(&model, &rows, &ones, &OF_COUNTS, if method == Method::Deconv { 0.8 } else { 0.0 });
        if method == Method::Deconv {
            assert_twins(&model, &rows, &ones, &OF_VALUES, 0.7);
        }
    }
}

#[test]
fn with_an_se_for_each_row_a_table_holds_under_a_trend_too() {
    for power in [0.0, 1.5] {
        let [values, mut se] = drawn(2500, |rng| {
            let se = 1e-3 * 4f64.powf(rng.random());
            [observed(rng, 2e-3 * (se / 2e-3).powf(power), se), se]
        });
        let model = Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
        assert_eq!(model.info().noise_trend.is_some(), power > 0.0);
        for (row, special) in [0.0, f64::NAN, f64::INFINITY, 1e-60, 1e60, 1.0].into_iter().enumerate() {
            se[[row, 0]] = special;
        }
        let rows = Rows::new(values.slice(s![..800, ..]), Noise::se(se.slice(s![..800, ..])));
        assert_twins(&model, &rows, &se, &[Mean, Sd, Lower, Upper, Lfsr, Lfdr, Loss], 0.7);
    }
}

#[test]
fn a_table_holds_for_one_number_of_degrees_of_freedom_and_for_many() {
    for (spread, rows) in [(0.0, 200), (8.0, 30)] {
        let [values, se, df] = drawn(1500, |rng| {
            let df = 6.5 + spread * rng.random::<f64>();
            [observed(rng, 1.0, 1.0), (rng.sample(ChiSquared::new(df).unwrap()) / df).sqrt(), df]
        });
        let first = |rows: usize| {
            let [values, se, df] = [&values, &se, &df].map(|all| all.slice(s![..rows, ..]));
            Rows::new(values, Noise::se_with_df(se, df))
        };
        let model = Estimator::default().fit(&first(1500)).unwrap();
        assert_twins(&model, &first(rows), &se, &[Mean, Sd, Upper, Lfsr], 0.5);
    }
}

#[test]
fn a_table_holds_for_counts_from_none_to_all() {
    let [events, exposure, successes, trials] = drawn(1500, |rng| {
        let (exposure, trials) = (30f64.powf(rng.random()), rng.random_range(1..40));
        let (rate, chance) = (rng.sample::<f64, _>(StandardNormal).exp() / 4.0, rng.random());
        let events = rng.sample(Poisson::new(rate * exposure).unwrap());
        [events, exposure, rng.sample(Binomial::new(trials, chance).unwrap()) as f64, trials as f64]
    });
    let chance = (&successes + 0.5) / (&trials + 1.0);
    for (rows, noise) in [
        (Rows::new(events.view(), Noise::exposure(exposure.view())), (&events + 0.5).sqrt() / &exposure),
        (
            Rows::new(successes.view(), Noise::trials(trials.view())),
            (&chance * (1.0 - &chance) / &trials).sqrt(),
        ),
    ] {
        assert_twins(&Estimator::default().fit(&rows).unwrap(), &rows, &noise, &OF_COUNTS, 0.7);
    }
}

#[test]
fn a_tabulated_result_depends_on_no_other_row_and_on_no_other_request() {
    let [values, se] = drawn(1200, |rng| [observed(rng, 1.0, 1.0), 1.0 + rng.random::<f64>() / 4.0]);
    for is_shared in [true, false] {
        let noise = |se| if is_shared { Noise::sigma(1.0) } else { Noise::se(se) };
        let rows = Rows::new(values.view(), noise(se.view()));
        let fitted = Estimator::default().fit(&rows).unwrap();
        let [first, second] = [(); 2].map(|()| as_if_fitted_to(1_000_000, &fitted));
        let together = first.compute(&rows, &Request::new(&[Mean, Lower, Lfsr, Lfdr, Draw]).seed(0)).unwrap();
        assert!(
            together
                .get(Lfdr)
                .unwrap()
                .iter()
                .zip(together.get(Lfsr).unwrap())
                .all(|(lfdr, lfsr)| lfdr <= lfsr)
        );
        assert_eq!(together.get(Draw).unwrap(), one(&as_if_fitted_to(1, &fitted), &rows, Draw));
        second.compute(&rows, &Request::new(&[Lower]).level(0.5)).unwrap();
        let some = s![3..;-7, ..];
        for quantity in [Lfdr, Lfsr, Lower, Mean] {
            let alone = one(&second, &Rows::new(values.slice(some), noise(se.slice(some))), quantity);
            assert_eq!(alone, together.get(quantity).unwrap().slice(some));
            assert_eq!(one(&second, &rows, quantity), together.get(quantity).unwrap());
        }
    }
}

#[test]
fn a_narrow_kernel_cannot_hide_between_the_nodes_of_a_table() {
    for place in [100.3, 400.0] {
        let model = Model::from_prior(&round(&[
            (1.0, vec![place], 0.0),
            (1.0, vec![0.0], 1e7),
            (1.0, vec![0.0], 1e7),
        ]));
        let posterior = model.denoise(&unit_rows(&Array2::from_elem((1, 1), place + 1.0))).unwrap();
        assert_close(posterior.mean.sum(), place, 1e-5);
    }
}
