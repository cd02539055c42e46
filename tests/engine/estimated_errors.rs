//! Standard errors that were estimated on few degrees of freedom.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::ChiSquared;
use serde_json::json;
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};
use tweedie::ndarray::{Array1, Array2, Axis, arr2, aview0};
use tweedie::{Error, Estimator, Field, Model, Noise, Prior, Quantity, Request, Rows, Summary};

use crate::support::{assert_all_close, assert_close, bimodal, one, sparse, with_unit_noise};

struct Experiment {
    truth: Array2<f64>,
    values: Array2<f64>,
    se: Array1<f64>,
    df: Array1<f64>,
}

impl Experiment {
    /// The true precisions are χ²₆/6 times `precision(df)`.
    fn new(prior: &Prior, df: Array1<f64>, precision: fn(f64) -> f64, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut mean_square = |df: f64| rng.sample(ChiSquared::new(df).unwrap()) / df;
        let sds = df.mapv(|df| (mean_square(6.0) * precision(df)).powf(-0.5));
        let se = &sds * df.mapv(&mut mean_square).sqrt();
        let data = tweedie::simulate(prior, df.len(), &Noise::se(sds.view()), seed).unwrap();
        Self { truth: data.truth, values: data.observed, se, df }
    }

    fn of_four_df(prior: &Prior, rows: usize, seed: u64) -> Self {
        Self::new(prior, Array1::from_elem(rows, 4.0), |_| 1.0, seed)
    }

    fn rows(&self) -> Rows<'_> {
        Rows::new(self.values.view(), Noise::se_with_df(self.se.view(), self.df.view()))
    }

    fn fit(&self) -> Model {
        Estimator::default().fit(&self.rows()).unwrap()
    }
}

/// A known prior, with limma's law of the noise: precisions that are χ²₆/6.
fn exact_model(prior: &Prior) -> Model {
    let mut saved: serde_json::Value =
        serde_json::from_str(&Model::from_prior(prior).to_json().unwrap()).unwrap();
    let precisions =
        json!({"family": "poisson", "kernels": [{"weight": 1.0, "centre": 0.0, "variance": 1.0 / 3.0}]});
    saved["fit"]["estimate"]["mixture"]["noise_law"] =
        json!({"precisions": precisions, "df_power": 0.0, "df_range": [1.0, 1.0]});
    Model::from_json(&saved.to_string()).unwrap()
}

#[test]
fn the_posterior_equals_quadrature_over_the_moderated_t() {
    let model = exact_model(&sparse(1));
    for (y, se) in [(0.3, 1.0), (2.5, 0.2), (-4.0, 0.0), (9.0, 2.0)] {
        let noise = StudentsT::new(0.0, f64::sqrt((6.0 + 4.0 * se * se) / 10.0), 10.0).unwrap();
        let slab = Normal::new(0.0, 3.0).unwrap();
        let over_prior = |of: &dyn Fn(f64) -> f64| {
            let nodes = (-2500..2500).map(|i| (f64::from(i) + 0.5) / 100.0);
            0.9 * of(0.0) + nodes.map(|x| 0.1 * slab.pdf(x) * of(x) / 100.0).sum::<f64>()
        };
        let log_density = |y: f64| over_prior(&|x| noise.pdf(y - x)).ln();
        let expected =
            |of: &dyn Fn(f64) -> f64| over_prior(&|x| of(x) * noise.pdf(y - x)) / log_density(y).exp();
        let values = arr2(&[[y]]);
        let rows = Rows::new(values.view(), Noise::se_with_df(aview0(&se), aview0(&4.0)));
        let (result, mean) = (|quantity| one(&model, &rows, quantity)[[0, 0]], expected(&|x| x));
        let (before, here, after) = (log_density(y - 0.01), log_density(y), log_density(y + 0.01));
        for (quantity, value) in [
            (Quantity::Mean, mean),
            (Quantity::Noise, y - mean),
            (Quantity::Sd, expected(&|x| (x - mean).powi(2)).sqrt()),
            (Quantity::Lfsr, expected(&|x| f64::from(x * y <= 0.0))),
            (Quantity::Loss, expected(&|x| (-x).max(0.0))),
            (Quantity::LogDensity, here),
            (Quantity::Score, (after - before) / 0.02),
            (Quantity::Hessian, (after - 2.0 * here + before) / 1e-4),
            (Quantity::PredictiveQuantile, over_prior(&|x| noise.cdf(y - x))),
        ] {
            assert!(
                (result(quantity) - value).abs() < 5e-3,
                "{quantity} at {y}: {}, {value}",
                result(quantity)
            );
        }
    }
}

#[test]
fn a_fit_is_near_the_exact_posterior() {
    for prior in [sparse(1), bimodal(1)] {
        let data = Experiment::of_four_df(&prior, 10_000, 1);
        let (fitted, exact) =
            (data.fit().denoise(&data.rows()).unwrap(), exact_model(&prior).denoise(&data.rows()).unwrap());
        let regret = (fitted.mean - exact.mean).pow2().sum() / exact.sd.pow2().sum();
        assert!(regret < 0.015, "{regret}");
    }
}

#[test]
fn null_rows_are_not_called() {
    let null = Prior::normal(0.0, 0.0).unwrap();
    let calls = |seed| {
        let data = Experiment::of_four_df(&null, 3_000, seed);
        one(&data.fit(), &data.rows(), Quantity::Lfsr).iter().filter(|&&lfsr| lfsr < 0.05).count()
    };
    assert!((0..6).map(calls).sum::<usize>() <= 2);
}

/// One law of the noise for all would pull the errors of the small samples towards those of the large.
#[test]
fn the_means_of_small_samples_keep_their_larger_noise() {
    let df = Array1::from_shape_fn(4_000, |i| if i < 400 { 1.0 } else { 20.0 + (i % 50) as f64 });
    let data = Experiment::new(&Prior::normal(0.0, 2.0).unwrap(), df, |df| df + 1.0, 2);
    let model = data.fit();
    let [lower, upper] = [Quantity::Lower, Quantity::Upper].map(|end| one(&model, &data.rows(), end));
    let covered = (0..400).filter(|&i| (lower[[i, 0]]..=upper[[i, 0]]).contains(&data.truth[[i, 0]]));
    assert_close(covered.count() as f64 / 400.0, 0.95, 0.035);
}

#[test]
fn infinite_degrees_of_freedom_are_known_noise() {
    let mut data = Experiment::new(&bimodal(1), Array1::from_elem(2_000, 1e9), |_| 1.0, 3);
    data.df.fill(f64::INFINITY);
    let (model, known) = (data.fit(), Rows::new(data.values.view(), Noise::se(data.se.view())));
    let means = one(&model, &data.rows(), Quantity::Mean);
    assert_all_close(&means, &one(&model, &known, Quantity::Mean), 1e-3);
    assert!(
        (means - one(&Estimator::default().fit(&known).unwrap(), &known, Quantity::Mean))
            .pow2()
            .mean()
            .unwrap()
            < 1e-3
    );
}

#[test]
fn chunks_bytes_and_saved_models_change_no_bit() {
    let data =
        Experiment::new(&sparse(1), Array1::from_shape_fn(1_500, |i| 1.5 + (i % 30) as f64), |_| 1.0, 4);
    let mut summary = Estimator::default().summary();
    let chunks = data.values.axis_chunks_iter(Axis(0), 400).zip(data.se.axis_chunks_iter(Axis(0), 400));
    for ((values, se), df) in chunks.zip(data.df.axis_chunks_iter(Axis(0), 400)).rev() {
        let mut own = Estimator::default().summary();
        own.add(&Rows::new(values, Noise::se_with_df(se, df))).unwrap();
        summary.merge(Summary::from_bytes(&own.to_bytes()).unwrap()).unwrap();
    }
    let reopened = Model::from_json(&summary.fit().unwrap().to_json().unwrap()).unwrap();
    assert_all_close(
        &one(&reopened, &data.rows(), Quantity::Upper),
        &one(&data.fit(), &data.rows(), Quantity::Upper),
        0.0,
    );
}

#[test]
fn special_rows_get_answers_and_wrong_ones_are_refused() {
    let mut data = Experiment::of_four_df(&bimodal(1), 500, 5);
    (data.se[0], data.se[1], data.se[2], data.df[3], data.se[4], data.df[4]) =
        (0.0, f64::INFINITY, 1e30, f64::NAN, f64::NAN, 0.0);
    let model = data.fit();
    let (posterior, prior) = (model.denoise(&data.rows()).unwrap(), model.prior(None).unwrap());
    assert!(posterior.sd[[0, 0]] > 0.2, "a standard error of 0 from a few values is chance");
    assert_close(posterior.mean[[1, 0]], prior.mean()[0], 1e-3);
    assert_close(posterior.mean[[2, 0]], prior.mean()[0], 1e-3);
    assert!(posterior.mean[[3, 0]].is_nan());
    assert!(posterior.sd[[4, 0]] > 0.5, "a single value takes its noise from the others");

    let error = Model::from_prior(&prior).compute(&data.rows(), &Request::new(&[])).unwrap_err();
    assert!(error.to_string().contains("df"), "{error}");
    data.df[7] = 0.5;
    assert!(matches!(model.denoise(&data.rows()), Err(Error::Row { row: 7, field: Field::Df, .. })));
}

#[test]
fn equal_true_noise_makes_no_trend_and_no_calls() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
    for (rows, df) in [(300, 2.0), (3000, 3.0), (30_000, 8.0)] {
        let values = with_unit_noise(&Prior::normal(0.0, 0.0).unwrap(), rows, 1).observed;
        let se =
            Array1::from_shape_simple_fn(rows, || f64::sqrt(rng.sample(ChiSquared::new(df).unwrap()) / df));
        let rows = Rows::new(values.view(), Noise::se_with_df(se.view(), aview0(&df)));
        let model = Estimator::default().fit(&rows).unwrap();
        assert_eq!(model.info().noise_trend, None);
        assert!(one(&model, &rows, Quantity::Lfsr).iter().filter(|&&lfsr| lfsr < 0.05).count() <= 1);
    }
}

#[test]
fn moderated_errors_are_not_moderated_again() {
    let raw = Experiment::of_four_df(&sparse(1), 20_000, 3);
    // limma's, under the true law of 6 degrees of freedom. They then say all that the raw ones do.
    let se = ((6.0 + 4.0 * raw.se.pow2()) / 10.0).sqrt();
    let rows = Rows::new(raw.values.view(), Noise::se_with_df(se.view(), aview0(&10.0)));
    let model = Estimator::default().fit(&rows).unwrap();
    let exact = exact_model(&sparse(1)).denoise(&raw.rows()).unwrap();
    let regret = (model.denoise(&rows).unwrap().mean - exact.mean).pow2().sum() / exact.sd.pow2().sum();
    assert!(regret < 0.01, "{regret}");
}

/// Two batches, one with three times the noise of the other. The density of a value given its standard error is known.
#[test]
fn narrow_laws_of_the_noise_keep_their_places() {
    let (sds, rows, mut rng) = ([0.6, 1.8], 40_000, Xoshiro256PlusPlus::seed_from_u64(8));
    let true_sds = Array1::from_shape_fn(rows, |_| sds[usize::from(rng.random::<bool>())]);
    let se = true_sds.mapv(|sd| sd * f64::sqrt(rng.sample(ChiSquared::new(3.0).unwrap()) / 3.0));
    let prior = Prior::normal(0.0, 0.5).unwrap();
    let values = tweedie::simulate(&prior, rows, &Noise::se(true_sds.view()), 8).unwrap().observed;
    let rows = Rows::new(values.view(), Noise::se_with_df(se.view(), aview0(&3.0)));
    let model = Model::from_json(&Estimator::default().fit(&rows).unwrap().to_json().unwrap()).unwrap();
    let results = model.compute(&rows, &Request::new(&[Quantity::LogDensity])).unwrap();
    let errors = results.get(Quantity::LogDensity).unwrap().into_iter().zip(&values).zip(&se).map(
        |((found, &y), se)| {
            let chances = sds.map(|sd: f64| (-1.5 * (se / sd).powi(2)).exp() / sd.powi(3));
            let densities = sds.map(|sd| Normal::new(0.0, sd.hypot(0.5)).unwrap().pdf(y));
            (found
                - ((chances[0] * densities[0] + chances[1] * densities[1]) / (chances[0] + chances[1])).ln())
            .abs()
        },
    );
    let far_off = errors.filter(|&error| error > 0.1).count();
    assert!(far_off < 200, "{far_off}");
}
