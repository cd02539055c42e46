//! Several columns whose noise is correlated or of unknown size, and signs and contrasts that must stay honest.

use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand_distr::StandardNormal;
use tweedie::ndarray::{Array2, ArrayView2, Axis, Zip, arr2};
use tweedie::{Estimator, Method, Model, Noise, Quantity, Request, Rows, Warning};

use crate::support::{assert_all_close, assert_close, one, standard_errors, unit_rows};

fn normals(rng: &mut Generator, shape: (usize, usize)) -> Array2<f64> {
    Array2::from_shape_simple_fn(shape, || rng.sample(StandardNormal))
}

/// A tenth of the entries have an sd of 2.5, and the others are 0.
fn sparse(rng: &mut Generator, shape: (usize, usize)) -> Array2<f64> {
    normals(rng, shape).mapv(|x| if rng.random_bool(0.1) { 2.5 * x } else { 0.0 })
}

/// As from a control that all columns share.
fn shared_control(rng: &mut Generator, (rows, d): (usize, usize), correlation: f64) -> Array2<f64> {
    normals(rng, (rows, d)) * (1.0 - correlation).sqrt() + normals(rng, (rows, 1)) * correlation.sqrt()
}

fn equicorrelation(d: usize, correlation: f64) -> Array2<f64> {
    Array2::from_shape_fn((d, d), |(a, b)| if a == b { 1.0 } else { correlation })
}

/// How many results have an s-value of at most 0.05, and how many of those have the wrong sign or none.
fn found_and_false(model: &Model, rows: &Rows, truth: ArrayView2<f64>, contrast: Option<&[f64]>) -> [f64; 2] {
    let request = Request::new(&[Quantity::Mean, Quantity::Svalue]);
    let results =
        model.compute(rows, &contrast.map_or(request.clone(), |weights| request.contrast(weights))).unwrap();
    let [mean, svalue] = [Quantity::Mean, Quantity::Svalue].map(|quantity| results.get(quantity).unwrap());
    Zip::from(mean).and(svalue).and(truth).fold([0.0; 2], |[found, wrong], mean, &svalue, truth| {
        [found + f64::from(svalue <= 0.05), wrong + f64::from(svalue <= 0.05 && mean * truth <= 0.0)]
    })
}

#[track_caller]
fn assert_honest([found, wrong]: [f64; 2], fewest: f64) {
    assert!(found >= fewest && wrong <= 0.11 * found, "{wrong} of {found} discoveries are false");
}

fn total(counts: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    counts.fold([0.0; 2], |sum, counts| [sum[0] + counts[0], sum[1] + counts[1]])
}

#[test]
fn a_shared_control_is_learned_and_floods_no_list() {
    let rng = &mut Generator::seed_from_u64(1);
    for (d, correlation, is_common) in [(2, 0.5, false), (2, 0.9, false), (5, 0.3, false), (5, 0.3, true)] {
        let (shape, se) = ((3000, d), standard_errors(3000, d).powf(0.3));
        let truth =
            if is_common { sparse(rng, (3000, 1)) * Array2::<f64>::ones(shape) } else { sparse(rng, shape) };
        let values = &truth + &se * shared_control(rng, shape, correlation);
        let rows = Rows::new(values.view(), Noise::se(se.view()));
        let model = Estimator::default().fit(&rows).unwrap();
        assert_close(model.info().inferred_noise.correlation.as_ref().unwrap()[0][1], correlation, 0.06);
        assert!(matches!(model.warnings()[..], [Warning::CorrelatedNoise { .. }]));
        assert_honest(found_and_false(&model, &rows, truth.view(), None), 100.0);
    }
}

#[test]
fn correlated_signal_is_not_taken_for_noise() {
    let rng = &mut Generator::seed_from_u64(2);
    for d in [2, 6, 20] {
        let common = [0.3, 0.5, 2.0].map(|sd| normals(rng, (3000, 1)) * sd);
        for signal in common.into_iter().chain([sparse(rng, (3000, 1)), sparse(rng, (3000, 1)) * 0.5]) {
            let model = Estimator::default().fit(&unit_rows(&(normals(rng, (3000, d)) + signal))).unwrap();
            assert_eq!(model.info().inferred_noise.correlation, None, "in {d} columns");
        }
    }
}

#[test]
fn a_model_gives_its_learned_correlation_to_rows_that_state_none() {
    let rng = &mut Generator::seed_from_u64(3);
    let mut values = sparse(rng, (1500, 3)) + shared_control(rng, (1500, 3), 0.6);
    values.iter_mut().step_by(11).for_each(|value| *value = f64::NAN);
    let fitted = Estimator::default().fit(&unit_rows(&values)).unwrap();
    let model = Model::from_json(&fitted.to_json().unwrap()).unwrap();
    let learned = model.info().inferred_noise.correlation.clone().unwrap();
    let (learned, se) = (Array2::from_shape_fn((3, 3), |(a, b)| learned[a][b]), Array2::ones((1500, 3)));
    let means = |noise: Noise| model.denoise(&Rows::new(values.view(), noise)).unwrap().mean;
    let expected = fitted.denoise(&unit_rows(&values)).unwrap().mean;
    for noise in [
        Noise::sigma(1.0),
        Noise::se(se.view()),
        Noise::se(se.view()).with_correlation(learned.view()),
        Noise::covariance(learned.view()),
        model.shared_noise().unwrap(),
    ] {
        assert_all_close(&means(noise), &expected, 1e-8);
    }
    let independent = || Noise::sigma(1.0).with_correlation(Array2::eye(3).view());
    assert!((means(independent()) - expected).abs().mean().unwrap() > 0.01);
    let unlearned = [
        Estimator::default().learn_correlation(false).fit(&unit_rows(&values)),
        Estimator::default().fit(&Rows::new(values.view(), independent())),
    ];
    assert!(
        unlearned.iter().all(|model| model.as_ref().unwrap().info().inferred_noise.correlation.is_none())
    );
    let damaged = fitted.to_json().unwrap().replace("\"correlation\":[[1.0,", "\"correlation\":[[2.0,");
    assert!(Model::from_json(&damaged).unwrap_err().to_string().contains("no correlation matrix"));
}

#[test]
fn a_matrix_that_is_no_correlation_of_the_columns_is_refused() {
    let (values, se) = (Array2::zeros((4, 3)), Array2::ones((4, 3)));
    for (matrix, phrase) in [
        (Array2::eye(3) * 2.0, "on the diagonal"),
        (equicorrelation(3, 1.0), "strictly between"),
        (equicorrelation(3, f64::NAN), "strictly between"),
        (equicorrelation(3, -0.6), "positive definite"),
        (arr2(&[[1.0, 0.5, 0.0], [0.4, 1.0, 0.0], [0.0, 0.0, 1.0]]), "symmetric"),
        (Array2::ones((3, 2)), "square"),
        (Array2::eye(2), "2"),
    ] {
        for noise in [Noise::sigma(1.0), Noise::sigmas(&[1.0; 3]), Noise::se(se.view())] {
            let error =
                Estimator::default().fit(&Rows::new(values.view(), noise.with_correlation(matrix.view())));
            assert!(error.unwrap_err().to_string().contains(phrase), "{phrase}");
        }
    }
    let twice = Noise::covariance(Array2::eye(3).view()).with_correlation(Array2::eye(3).view());
    assert!(Estimator::default().fit(&Rows::new(values.view(), twice)).is_err());
}

#[test]
fn sparse_cells_stay_honest_under_a_stated_correlation_and_on_few_rows() {
    let rng = &mut Generator::seed_from_u64(4);
    for (shape, correlation, tables) in [((2000, 6), 0.5, 1), ((50, 8), 0.0, 60)] {
        let table = |_| {
            let truth = sparse(rng, shape);
            let values = &truth + shared_control(rng, shape, correlation);
            let noise = Noise::sigma(1.0).with_correlation(equicorrelation(shape.1, correlation).view());
            let rows = Rows::new(values.view(), noise);
            found_and_false(&Estimator::default().fit(&rows).unwrap(), &rows, truth.view(), None)
        };
        assert_honest(total((0..tables).map(table)), 200.0);
    }
}

#[test]
fn equal_arms_give_a_contrast_no_sign() {
    let rng = &mut Generator::seed_from_u64(5);
    for (d, centre) in [(2, 10.0), (2, 0.0), (4, 10.0)] {
        let (se, mut weights) = (standard_errors(1500, d).sqrt(), vec![0.0; d]);
        weights[..2].copy_from_slice(&[1.0, -1.0]);
        let table = |_| {
            let truth = sparse(rng, (1500, d)) + normals(rng, (1500, 1)) * 2.0 + centre;
            let values = &truth + &se * normals(rng, (1500, d));
            let (rows, gaps) =
                (Rows::new(values.view(), Noise::se(se.view())), &truth.column(0) - &truth.column(1));
            let model = Estimator::default().fit(&rows).unwrap();
            found_and_false(&model, &rows, gaps.insert_axis(Axis(1)).view(), Some(&weights))
        };
        assert_honest(total((0..8).map(table)), 100.0);
    }
}

#[test]
fn a_slight_common_shift_keeps_its_mean_and_signs_no_row() {
    let rng = &mut Generator::seed_from_u64(6);
    for (d, shift) in [(2, 0.3), (8, 0.2), (30, -0.3)] {
        let values = normals(rng, (10_000, d)) + shift;
        let (rows, model) = (unit_rows(&values), Estimator::default().fit(&unit_rows(&values)).unwrap());
        assert_close(one(&model, &rows, Quantity::Mean).mean().unwrap(), shift, 0.03);
        let [found, _] = found_and_false(&model, &rows, values.view(), None);
        assert!(found < 0.01 * values.len() as f64, "{found} signs in {d} columns");
    }
}

#[test]
fn an_unknown_sd_is_learned_from_a_signal_of_low_rank() {
    let rng = &mut Generator::seed_from_u64(7);
    for (rows, d, rank, sd, tolerance) in
        [(2000, 8, 2, 0.5, 0.03), (400, 150, 10, 1e-9, 0.02), (60, 300, 3, 1e7, 0.04)]
    {
        let values =
            (normals(rng, (rows, rank)).dot(&normals(rng, (rank, d))) + normals(rng, (rows, d))) * sd;
        let unknown = Rows::new(values.view(), Noise::unknown());
        let model =
            Model::from_json(&Estimator::default().fit(&unknown).unwrap().to_json().unwrap()).unwrap();
        let learned = model.info().inferred_noise.sd.unwrap();
        assert_close(learned / sd, 1.0, tolerance);
        let stated = Rows::new(values.view(), Noise::sigma(learned));
        let expected = Estimator::default().fit(&stated).unwrap().denoise(&stated).unwrap().mean;
        assert_all_close(&model.denoise(&unknown).unwrap().mean, &expected, 1e-6 * sd);
    }
}

#[test]
fn an_unknown_sd_is_refused_where_it_cannot_be_told_from_the_signal() {
    let rng = &mut Generator::seed_from_u64(8);
    let uneven = Array2::from_shape_fn((1, 24), |(_, a)| 1.15_f64.powi(a as i32));
    for (values, reason) in [
        (normals(rng, (500, 1)), "five or more columns"),
        (normals(rng, (3, 40)), "five or more columns"),
        (Array2::ones((500, 10)), "five or more columns"),
        (normals(rng, (2000, 24)) * uneven, "no set of directions"),
        (normals(rng, (500, 24)), "equally in all directions"),
    ] {
        for method in [Method::Deconv, Method::Gaussian] {
            let error = Estimator::new(method).fit(&Rows::new(values.view(), Noise::unknown())).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
    let (values, se) = (normals(rng, (50, 2)), standard_errors(50, 2));
    let by_row = Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
    assert!(by_row.denoise(&Rows::new(values.view(), Noise::unknown())).is_err());
}

#[test]
fn groups_with_no_effect_do_not_take_on_the_others() {
    let rng = &mut Generator::seed_from_u64(9);
    // The effects are about 2, about 0 with a wide spread, or in the first column alone of half of the groups that have any.
    for (size, centre, spread, is_partial) in
        [(8, 2.0, 0.5, false), (25, 0.0, 2.5, false), (25, 2.0, 1.0, true)]
    {
        let (labels, shape) = (Vec::from_iter((0..40).map(|group| format!("g{group}"))), (40 * size, 3));
        let codes = Vec::from_iter((0..shape.0 as u32).map(|row| row % 40));
        let has_effect =
            |(row, a): (usize, usize)| codes[row] < 16 && (!is_partial || a == 0 || codes[row] < 8);
        let table = |_| {
            let truth = (normals(rng, shape) * spread + centre)
                * Array2::from_shape_fn(shape, |at| f64::from(has_effect(at)));
            let values = &truth + normals(rng, shape);
            let rows = unit_rows(&values).grouped(&labels, &codes);
            found_and_false(&Estimator::default().fit(&rows).unwrap(), &rows, truth.view(), None)
        };
        // A group's rows are false together, so one table says little.
        assert_honest(total((0..4).map(table)), 800.0);
    }
}

#[test]
fn a_correlation_in_single_pairs_of_columns_is_learned() {
    let rng = &mut Generator::seed_from_u64(10);
    let shared = normals(rng, (800, 5)).select(Axis(1), &Vec::from_iter((0..10).map(|a| a / 2)));
    let values = shared * 0.35_f64.sqrt() + normals(rng, (800, 10)) * 0.65_f64.sqrt() + sparse(rng, (800, 1));
    let model = Estimator::default().fit(&unit_rows(&values)).unwrap();
    let learned = model.info().inferred_noise.correlation.as_ref().unwrap();
    for (a, b) in (0..10).flat_map(|a| (0..a).map(move |b| (a, b))) {
        assert_close(learned[a][b], if a / 2 == b / 2 { 0.35 } else { 0.0 }, 0.15);
    }
}
