//! A prior that depends on covariates, or on small groups.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, ChiSquared, Poisson};
use tweedie::ndarray::{Array1, Axis, Ix1, array, aview0, s};
use tweedie::{Error, Estimator, Field, Model, Noise, Rows, Summary, Warning};

use crate::honesty::{Outcome, Problem, Random};
use crate::support::{assert_all_close, assert_close};

pub fn normals(rows: usize, seed: u64) -> Array1<f64> {
    let mut random = Random::new(1000 + seed);
    Array1::from_shape_simple_fn(rows, || random.normal())
}

/// Rows dealt in turn to the levels.
pub fn dealt(rows: usize, levels: usize) -> (Vec<String>, Vec<u32>) {
    (
        (0..levels).map(|level| format!("s{level}")).collect(),
        (0..rows).map(|row| (row % levels) as u32).collect(),
    )
}

pub fn fit(rows: &Rows<'_, Ix1>) -> Model {
    Estimator::default().fit(rows).unwrap()
}

pub fn means(rows: &Rows<'_, Ix1>) -> Array1<f64> {
    fit(rows).denoise(rows).unwrap().mean
}

pub fn squared_error(estimates: &Array1<f64>, truth: &Array1<f64>) -> f64 {
    (estimates - truth).pow2().mean().unwrap()
}

#[test]
fn it_agrees_with_fay_herriot_where_that_is_the_truth() {
    let c = normals(5000, 1);
    let problem = Problem::new(5000, 1, |row, random| {
        (2.0 + 3.0 * c[row] + random.normal(), 0.5 + 1.5 * random.uniform())
    });
    // Weighted least squares, and then the best linear predictor, with the true variance of 1.
    let (y, weights) = (&problem.values, (problem.se.pow2() + 1.0).recip());
    let mean = |x: &Array1<f64>| (x * &weights).sum() / weights.sum();
    let centred = &c - mean(&c);
    let line = mean(y) + mean(&(&centred * y)) / mean(&centred.pow2()) * centred;
    let (expected, variances) = (&line + (y - &line) * &weights, problem.se.pow2() * &weights);

    let rows = problem.rows().covariate("c", c.view());
    let posterior = fit(&rows).denoise(&rows).unwrap();
    assert_close(squared_error(&posterior.mean, &expected) / variances.mean().unwrap(), 0.0, 0.003);
    assert_close((posterior.sd / variances.sqrt()).mean().unwrap(), 1.0, 0.03);
}

#[test]
fn a_curve_and_a_change_of_spread_are_found_and_reported() {
    let [a, b, idle] = [2, 3, 4].map(|seed| normals(8000, seed));
    let problem =
        Problem::new(8000, 2, |row, random| (a[row].powi(2) + (0.4 * b[row]).exp() * random.normal(), 0.7));
    let rows =
        problem.rows().covariate("a", a.view()).covariate("b", b.view()).covariate("idle", idle.view());
    let (model, mut outcome) = (fit(&rows), Outcome::default());
    let [a, b, idle] = &model.info().covariates[..] else { panic!() };
    assert_close(a.shift, 2.0_f64.sqrt(), 0.1);
    assert_close(b.stretch, 0.4, 0.05);
    assert!(a.stretch + b.shift + idle.shift + idle.stretch < 0.1, "{:?}", model.info());
    problem.judge(&model, &rows, &mut outcome);
    assert_close(outcome.coverage(), 0.9, 0.015);
    assert_close(model.population().unwrap().covariance()[[0, 0]], problem.truth.var(0.0), 0.2);
}

#[test]
fn units_a_collinear_copy_and_gaps_do_no_harm() {
    let c = normals(2000, 5);
    let problem = Problem::new(2000, 3, |row, random| (2.0 * c[row] + 0.5 * random.normal(), 1.0));
    let expected = means(&problem.rows().covariate("c", c.view()));
    let rescaled = 1e20 + 1e12 * &c;
    assert_all_close(&means(&problem.rows().covariate("c", rescaled.view())), &expected, 1e-3);
    let twice = means(&problem.rows().covariate("c", c.view()).covariate("copy", rescaled.view()));
    assert_close(squared_error(&twice, &expected), 0.0, 0.002);

    let gappy = Array1::from_shape_fn(2000, |row| if row % 4 == 0 { f64::NAN } else { c[row] });
    let (rows, mut outcome) = (problem.rows().covariate("c", gappy.view()), Outcome::default());
    problem.judge(&fit(&rows), &rows, &mut outcome);
    // Knowing the prior leaves 0.2 where c is known, and 0.81 where it is not.
    assert!(
        outcome.error / 2000.0 < 1.1 * (0.75 * 0.2 + 0.25 * 0.81) && outcome.coverage() > 0.87,
        "{outcome:?}"
    );
}

#[test]
fn rows_with_a_gap_are_covered_however_few_they_are() {
    for gaps in [1, 10, 100] {
        let covered = |seed: u64| {
            let mut c = normals(300, seed);
            let problem = Problem::new(300, seed, |row, random| (2.0 * c[row] + 0.3 * random.normal(), 1.0));
            c.slice_mut(s![..gaps]).fill(f64::NAN);
            let rows = problem.rows().covariate("c", c.view());
            let posterior = fit(&rows).denoise(&rows).unwrap();
            let scores = (posterior.mean - &problem.truth) / posterior.sd;
            scores.iter().take(gaps).filter(|z| z.abs() < 1.96).count()
        };
        let coverage = (0..40).map(covered).sum::<usize>() as f64 / (40 * gaps) as f64;
        assert!(coverage >= 0.87, "{gaps}: {coverage}");
    }
}

#[test]
fn idle_covariates_give_null_rows_no_sign() {
    let (mut outcome, (levels, codes)) = (Outcome::default(), dealt(500, 25));
    for seed in 0..30 {
        let (problem, [a, b, c]) =
            (Problem::new(500, seed, |_, _| (0.0, 1.0)), [0, 1, 2].map(|j| normals(500, 3 * seed + j)));
        let rows = problem.rows().covariate("a", a.view()).covariate("b", b.view()).covariate("c", c.view());
        let rows = rows.labelled_covariate("site", &levels, &codes);
        problem.judge(&fit(&rows), &rows, &mut outcome);
    }
    assert!(outcome.calls <= 15.0, "{outcome:?}");
}

#[test]
fn small_groups_and_levels_reach_the_error_of_the_hierarchical_model() {
    for (size, limit) in [(3, 1.15), (9, 1.08), (10, 1.08), (40, 1.08)] {
        let (count, (levels, codes)) = (3600 / size, dealt(3600, 3600 / size));
        let effects = 1.5 * normals(count, 6);
        let problem =
            Problem::new(3600, 4, |row, random| (effects[row % count] + 0.5 * random.normal(), 1.0));
        // The best linear predictor, which knows both variances.
        let averages = problem.values.to_shape((size, count)).unwrap().mean_axis(Axis(0)).unwrap();
        let centres =
            Array1::from_shape_fn(3600, |row| averages[row % count] * 2.25 / (2.25 + 1.25 / size as f64));
        let best = squared_error(&(&centres + (&problem.values - &centres) * 0.2), &problem.truth);
        for rows in [
            problem.rows().grouped(&levels, &codes),
            problem.rows().labelled_covariate("site", &levels, &codes),
        ] {
            let mut outcome = Outcome::default();
            problem.judge(&fit(&rows), &rows, &mut outcome);
            assert!(
                outcome.error / 3600.0 < limit * best && outcome.coverage() > 0.85,
                "{size}: {best}, {outcome:?}"
            );
        }
    }
}

/// So many groups are screened before any gets a fit of its own. The unlike ones have the others' mean and variance.
#[test]
fn among_thousands_of_groups_those_of_another_shape_keep_it() {
    let (count, rows) = (2_000, 200_000);
    let (levels, codes) = dealt(rows, count);
    let is_unlike = |row: usize| row % count < 20;
    let problem = Problem::new(rows, 8, |row, random| {
        let normal = random.normal();
        (4.0 * if is_unlike(row) { normal.signum() } else { normal }, 1.0)
    });
    let grouped = problem.rows().grouped(&levels, &codes);
    let errors = (fit(&grouped).denoise(&grouped).unwrap().mean - &problem.truth).pow2();
    let error = |unlike: bool| {
        Array1::from_iter((0..rows).filter(|&row| is_unlike(row) == unlike).map(|row| errors[row]))
            .mean()
            .unwrap()
    };
    // The Bayes risks are 0.002 and 16/17.
    assert!(error(true) < 0.1 && error(false) < 0.96, "{}, {}", error(true), error(false));
}

#[test]
fn chunks_and_a_saved_model_repeat_the_fit_and_new_rows_are_warned_of() {
    let (c, (levels, codes)) = (normals(1000, 7), dealt(1000, 4));
    let problem =
        Problem::new(1000, 5, |row, random| (c[row] + (row % 4) as f64 + 0.3 * random.normal(), 1.0));
    let part = |range: std::ops::Range<usize>| {
        let rows = Rows::new(problem.values.slice(s![range.clone()]), Noise::sigma(1.0))
            .starting_at(range.start as u64);
        rows.covariate("c", c.slice(s![range.clone()])).labelled_covariate("site", &levels, &codes[range])
    };
    let mut summaries = [0..3, 3..1000].map(|range| {
        let mut summary = Estimator::default().summary();
        summary.add(&part(range)).unwrap();
        Summary::from_bytes(&summary.to_bytes()).unwrap()
    });
    let first = summaries[0].clone();
    summaries[1].merge(first).unwrap();
    let model = Model::from_json(&summaries[1].fit().unwrap().to_json().unwrap()).unwrap();
    assert_all_close(&model.denoise(&part(0..1000)).unwrap().mean, &means(&part(0..1000)), 1e-6);

    let (values, far, sites) =
        (array![1.5, 1.5, 1.5, 1.5], array![0.0, 0.0, f64::NAN, 1e9], ["s1", "new"].map(String::from));
    let plain = Rows::new(values.view(), Noise::sigma(1.0));
    let posterior = model
        .denoise(&plain.clone().labelled_covariate("site", &sites, &[0, 1, 0, 0]).covariate("c", far.view()))
        .unwrap();
    assert!(matches!(posterior.tally.warnings()[..], [Warning::NewCovariates { rows: 3, .. }]));
    assert!(
        posterior.sd[1].min(posterior.sd[2]) > 1.5 * posterior.sd[0] && posterior.mean[3] < 5.0,
        "{posterior:?}"
    );
    assert!(model.denoise(&plain).unwrap_err().to_string().contains("needs the covariate \"c\""));
    let infinite = array![0.0, 0.0, f64::INFINITY, 0.0];
    let refusal = Estimator::default().fit(&plain.covariate("c", infinite.view())).unwrap_err();
    assert!(matches!(refusal, Error::Row { row: 2, field: Field::Covariate, .. }));
}

#[test]
fn counts_follow_a_covariate_on_the_scale_of_their_link() {
    let (c, mut rng) = (normals(4000, 8), Xoshiro256PlusPlus::seed_from_u64(1));
    let odds = (&c - 1.5 + 0.2 * normals(4000, 9)).exp();
    let shares = &odds / (1.0 + &odds);
    let events = odds.mapv(|rate| rng.sample(Poisson::new(20.0 * rate).unwrap()));
    let successes = shares.mapv(|share| rng.sample(Binomial::new(20, share).unwrap()) as f64);
    for (counts, noise, truth) in [
        (&events, Noise::exposure(aview0(&20.0)), &odds),
        (&successes, Noise::trials(aview0(&20.0)), &shares),
    ] {
        let plain = Rows::new(counts.view(), noise);
        let rows = plain.clone().covariate("c", c.view());
        assert_close(fit(&rows).info().covariates[0].shift, 1.0, 0.05);
        assert!(squared_error(&means(&rows), truth) < 0.5 * squared_error(&means(&plain), truth));
    }
}

#[test]
fn a_covariate_may_predict_an_estimated_noise() {
    let (c, mut rng) = (normals(5000, 10), Xoshiro256PlusPlus::seed_from_u64(2));
    let problem = Problem::new(5000, 6, |row, random| {
        (f64::from(row % 5 == 0) * 2.0 * random.normal(), (0.6 * c[row]).exp())
    });
    let stated = problem.se.mapv(|sd| sd * f64::sqrt(rng.sample(ChiSquared::new(3.0).unwrap()) / 3.0));
    let rows = Rows::new(problem.values.view(), Noise::se_with_df(stated.view(), aview0(&3.0)))
        .covariate("c", c.view());
    let (model, mut outcome) = (fit(&rows), Outcome::default());
    assert_close(model.info().covariates[0].noise, 0.6, 0.03);
    problem.judge(&model, &rows, &mut outcome);
    // The covariate tells the noise exactly, so little is lost by not knowing it.
    assert!(
        outcome.error / 5000.0 < 1.03 * squared_error(&means(&problem.rows()), &problem.truth),
        "{outcome:?}"
    );
}
