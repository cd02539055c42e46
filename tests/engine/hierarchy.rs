//! A row gains from its kind, and never takes on another kind's effect.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, Poisson};
use tweedie::ndarray::{Array1, Axis, Ix1, aview0, s};
use tweedie::{Estimator, Method, Noise, Quantity, Request, Rows, Warning};

use crate::covariates::{dealt, fit, means, normals, squared_error};
use crate::honesty::{Outcome, Problem, Random};
use crate::support::{assert_all_close, assert_close};

/// The rows by group, and with the group as a covariate.
fn both_ways<'a>(rows: Rows<'a, Ix1>, (levels, codes): &'a (Vec<String>, Vec<u32>)) -> [Rows<'a, Ix1>; 2] {
    [rows.clone().grouped(levels, codes), rows.labelled_covariate("site", levels, codes)]
}

#[test]
fn arms_of_a_test_get_the_exact_two_level_posterior() {
    let (tests, arms, between) = (600, 4, 9.0);
    let (labels, effects) = (dealt(tests * arms, tests), 3.0 * normals(tests, 1));
    for within in [0.0, 0.25] {
        let problem = Problem::new(tests * arms, 1, |row, random| {
            (effects[row % tests] + f64::sqrt(within) * random.normal(), 1.0)
        });
        let variance = 1.0 / (1.0 / between + arms as f64 / (1.0 + within));
        let sums = problem.values.to_shape((arms, tests)).unwrap().sum_axis(Axis(0));
        let centres =
            Array1::from_shape_fn(tests * arms, |row| sums[row % tests] * variance / (1.0 + within));
        let kept = within / (1.0 + within);
        let exact = (&centres + (&problem.values - &centres) * kept, kept + (1.0 - kept).powi(2) * variance);
        for rows in both_ways(problem.rows(), &labels) {
            let posterior = fit(&rows).denoise(&rows).unwrap();
            assert_close(squared_error(&posterior.mean, &exact.0) / exact.1, 0.0, 0.025);
            assert_close(posterior.sd.pow2().mean().unwrap() / exact.1, 1.0, 0.2);
        }
    }
}

#[test]
fn counts_in_small_levels_are_not_counted_twice() {
    let (labels, mut rng) = (dealt(1500, 500), Xoshiro256PlusPlus::seed_from_u64(1));
    let rates = normals(500, 2).exp();
    let counts =
        Array1::from_shape_fn(1500, |row| rng.sample(Poisson::new(50.0 * rates[row % 500]).unwrap()));
    for rows in both_ways(Rows::new(counts.view(), Noise::exposure(aview0(&50.0))), &labels) {
        let mean = means(&rows);
        // The three rows of a level have one rate. Adding its uncertainty to the prior keeps a quarter of their differences.
        let gap = |of: &Array1<f64>| (&of.slice(s![..500]) - &of.slice(s![500..1000])).abs().sum();
        assert!(50.0 * gap(&mean) < 0.12 * gap(&counts), "{}", 50.0 * gap(&mean) / gap(&counts));
    }
}

#[test]
fn groups_with_no_effect_take_none_from_the_others() {
    for (groups, size) in [(10, 100), (100, 10)] {
        let (labels, mut outcome) = (dealt(groups * size, groups), Outcome::default());
        for seed in 0..3 {
            let problem = Problem::new(groups * size, seed, |row, random| {
                (f64::from(row % 5 >= 3) * (2.5 + 0.5 * random.normal()), 0.5 + random.uniform())
            });
            for rows in both_ways(problem.rows(), &labels) {
                let model = fit(&rows);
                assert!(model.info().covariates.iter().all(|site| site.zero > 2.0), "{:?}", model.info());
                problem.judge(&model, &rows, &mut outcome);
            }
        }
        assert!(outcome.calls > 0.85 * 2400.0 && outcome.wrong < 0.02 * outcome.calls, "{outcome:?}");
    }
}

#[test]
fn each_covariate_is_said_to_move_what_it_moves() {
    let ([a, b], labels) = ([3, 4].map(|seed| normals(6000, seed)), dealt(6000, 8));
    let problem = Problem::new(6000, 2, |row, random| {
        let is_real = random.uniform() * (1.0 + (-1.5 * a[row]).exp()) < 1.0;
        (f64::from(is_real) * (10.0 + (row % 8) as f64 + (0.4 * b[row]).exp() * random.normal()), 0.5)
    });
    let rows = problem.rows().covariate("a", a.view()).covariate("b", b.view());
    let model = fit(&rows.labelled_covariate("site", &labels.0, &labels.1));
    let found =
        Array1::from_iter(model.info().covariates.iter().flat_map(|one| [one.zero, one.stretch, one.shift]));
    assert_all_close(
        &found,
        &Array1::from(vec![1.5, 0.0, 0.0, 0.0, 0.4, 0.0, 0.0, 0.0, 5.25f64.sqrt()]),
        0.12,
    );
}

#[test]
fn a_slight_shift_of_a_group_keeps_its_mean_and_signs_no_row() {
    let labels = dealt(30_000, 3);
    let problem = Problem::new(30_000, 3, |row, _| ([0.25, -0.25, 3.0][row % 3], 1.0));
    let rows = problem.rows().labelled_covariate("site", &labels.0, &labels.1);
    let (model, mut outcome) = (fit(&rows), Outcome::default());
    problem.judge(&model, &rows, &mut outcome);
    assert!(
        (9_900.0..10_020.0).contains(&outcome.calls) && outcome.error < 0.005 * outcome.rows,
        "{outcome:?}"
    );
}

#[test]
fn an_odd_level_keeps_its_effect_in_a_table_of_any_length() {
    for (rows, levels, odd) in [(3000, 100, 10), (400_000, 20, 20)] {
        let (names, mut codes) = dealt(rows, levels);
        codes
            .iter_mut()
            .enumerate()
            .for_each(|(row, code)| *code = if row < odd { 0 } else { (*code).max(1) });
        let problem =
            Problem::new(rows, 4, |row, random| (3.0 * f64::from(row < odd) + 0.2 * random.normal(), 1.0));
        let mean = means(&problem.rows().labelled_covariate("site", &names, &codes));
        let own = problem.values.slice(s![..odd]).mean().unwrap();
        assert_close(mean.slice(s![..odd]).mean().unwrap(), own, 0.35);
    }
}

#[test]
fn an_odd_level_keeps_its_own_spread() {
    let (rows, odd) = (3000, 40);
    let (names, mut codes) = dealt(rows, 100);
    codes.iter_mut().enumerate().for_each(|(row, code)| *code = if row < odd { 0 } else { (*code).max(1) });
    for centre in [4.0, 6.5] {
        let problem = Problem::new(rows, 5, |row, random| match row < odd {
            true => (centre + 2.0 * random.normal(), 1.0),
            false => (4.0 + 0.2 * random.normal(), 1.0),
        });
        let rows = problem.rows().labelled_covariate("site", &names, &codes);
        let sd = fit(&rows).denoise(&rows).unwrap().sd;
        // The exact posterior sds are √(4/5) and √(0.04/1.04).
        assert_close(sd.slice(s![..odd]).mean().unwrap(), 0.894, 0.15);
        assert!(sd.slice(s![odd..]).mean().unwrap() < 0.35);
    }
}

#[test]
fn a_number_s_scale_matters_little() {
    let logs = 2.5 * normals(1500, 5);
    let problem = Problem::new(1500, 5, |row, random| (logs[row] + 0.3 * random.normal(), 1.0));
    let error =
        |c: &Array1<f64>| squared_error(&means(&problem.rows().covariate("c", c.view())), &problem.truth);
    for (scale, limit) in [(logs.exp(), 1.05), (logs.mapv(f64::sinh), 1.25)] {
        assert!(error(&scale) < limit * error(&logs), "{}", error(&scale) / error(&logs));
    }
}

#[test]
fn a_moderator_of_few_studies_is_used() {
    let (mut with, mut without) = (0.0, 0.0);
    for seed in 0..30 {
        let dose = normals(13, seed);
        let problem = Problem::new(13, seed, |row, random| (0.4 * dose[row] + 0.15 * random.normal(), 0.4));
        with += squared_error(&means(&problem.rows().covariate("dose", dose.view())), &problem.truth);
        without += squared_error(&means(&problem.rows()), &problem.truth);
    }
    assert!(with < 0.75 * without, "{with}, {without}");
}

#[test]
fn what_was_computed_from_the_value_is_left_out() {
    let mut random = Random::new(6);
    let scores = Array1::from_shape_simple_fn(80, || 0.25 + 0.08 * random.normal());
    let se = (&scores * (1.0 - &scores) / 300.0).sqrt();
    assert_eq!(fit(&Rows::new(scores.view(), Noise::se(se.view()))).info().noise_trend, None);

    let c = normals(500, 6);
    let problem = Problem::new(500, 6, |row, random| (c[row] + random.normal(), 1.0));
    let (leak, honest) = (problem.values.mapv(f64::tanh), problem.rows().covariate("c", c.view()));
    let rows = honest.clone().covariate("leak", leak.view());
    let model = fit(&rows);
    let is_leak = |name: &Option<String>| name.as_deref() == Some("leak");
    assert!(
        matches!(&model.warnings()[..], [Warning::ComputedFromValue { covariate, .. }] if is_leak(covariate))
    );
    assert_all_close(&model.denoise(&rows).unwrap().mean, &means(&honest), 0.02);
}

#[test]
fn a_row_with_no_value_is_filled_with_its_prior() {
    let c = normals(2000, 7);
    let mut problem = Problem::new(2000, 7, |row, random| (5.0 + 2.0 * c[row] + random.normal(), 0.5));
    problem.values.slice_mut(s![..20]).fill(f64::NAN);
    let rows = problem.rows().covariate("c", c.view());
    let request = Request::new(&[Quantity::Mean, Quantity::Sd, Quantity::Noise]).fill(true);
    let results = fit(&rows).compute(&rows, &request).unwrap();
    let [mean, sd, noise] =
        [0, 1, 2].map(|at| results.get(request.quantities()[at]).unwrap().slice(s![..20, 0]).to_owned());
    assert_all_close(&mean, &(5.0 + 2.0 * &c.slice(s![..20])), 0.15);
    assert_all_close(&sd, &Array1::ones(20), 0.08);
    assert!(noise.iter().all(|noise| noise.is_nan()));
    let plain = Rows::new(problem.values.view(), Noise::sigma(0.5));
    let refusal = Estimator::new(Method::Kde).fit(&plain).unwrap().compute(&plain, &request).unwrap_err();
    assert!(refusal.to_string().contains("no prior to fill"));
}

#[test]
fn neither_the_order_of_rows_nor_the_spelling_of_labels_matters() {
    let (c, (levels, codes), mut rng) =
        (normals(400, 8), dealt(400, 20), Xoshiro256PlusPlus::seed_from_u64(3));
    let problem =
        Problem::new(400, 8, |row, random| (c[row] + (row % 4) as f64 + 0.5 * random.normal(), 1.0));
    let se = Array1::from_shape_simple_fn(400, || f64::sqrt(rng.sample(ChiSquared::new(4.0).unwrap()) / 4.0));
    let denoised = |step: isize, levels: &[String], codes: &[u32]| {
        let [values, se, c] = [&problem.values, &se, &c].map(|column| column.slice(s![..;step]));
        let rows = Rows::new(values, Noise::se_with_df(se, aview0(&4.0))).covariate("c", c);
        means(&rows.labelled_covariate("site", levels, codes)).slice(s![..;step]).to_owned()
    };
    let respelt = Vec::from_iter((0..20).map(|level| format!("{}", 1000 - 7 * level)));
    let reversed = Vec::from_iter(codes.iter().rev().copied());
    assert_all_close(&denoised(-1, &respelt, &reversed), &denoised(1, &levels, &codes), 1e-6);
}

#[test]
fn a_row_is_too_noisy_only_beside_its_own_group() {
    let (levels, codes) =
        (["small", "large"].map(String::from), Vec::from_iter((0..3020).map(|row| u32::from(row < 20))));
    let problem = Problem::new(3020, 9, |row, random| {
        let unit = if row < 20 { 1e5 } else { 1.0 };
        (unit * random.normal(), unit)
    });
    let rows = problem.rows().grouped(&levels, &codes);
    let model = fit(&rows);
    let tally = model.denoise(&rows).unwrap().tally;
    assert_eq!((model.info().rows_used, tally.uninformative(), tally.warnings()), (3020, 0, Vec::new()));
}
