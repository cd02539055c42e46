//! Noise as real tables have it: shared between neighbouring rows, overstated, or biased.

use tweedie::ndarray::{Array1, Array2, Axis, aview0, s};
use tweedie::{
    Error, Estimator, InferredNoise, Method, Model, Noise, Prior, Quantity, Replicates, Rows, Warning,
};

use crate::support::*;

fn normal(rows: usize, seed: u64) -> Array2<f64> {
    with_unit_noise(&Prior::normal(0.0, 0.0).unwrap(), rows, seed).observed
}

/// Sums of `width` neighbouring terms, of variance 1. That many rows are worth one.
fn moving_average(rows: usize, width: usize, seed: u64) -> Array2<f64> {
    let terms = normal(rows + width, seed);
    Array2::from_shape_fn((rows, 1), |(row, _)| {
        terms.slice(s![row..row + width, 0]).sum() / (width as f64).sqrt()
    })
}

fn inferred(rows: &Rows) -> InferredNoise {
    Estimator::default().fit(rows).unwrap().info().inferred_noise.clone()
}

fn signed_rows(model: &Model, rows: &Rows) -> usize {
    one(model, rows, Quantity::Lfsr).iter().filter(|&&lfsr| lfsr < 0.05).count()
}

/// Of 95% intervals.
fn coverage(model: &Model, rows: &Rows, truth: &Array2<f64>) -> f64 {
    let [lower, upper] = [Quantity::Lower, Quantity::Upper].map(|end| one(model, rows, end));
    truth.indexed_iter().filter(|(at, truth)| (lower[*at]..=upper[*at]).contains(truth)).count() as f64
        / truth.len() as f64
}

#[test]
fn the_design_effect_of_a_moving_average_is_its_width_for_every_kind_of_noise() {
    let (values, se, number) = (moving_average(6000, 10, 1), Array2::ones((6000, 1)), 30.0);
    let counts = values.mapv(|z| (20.0 + z / 2.0).powi(2).round());
    let wide = Array2::from_shape_fn((3000, 2), |(row, a)| values[[row + 3000 * a, 0]]);
    for rows in [
        unit_rows(&values),
        unit_rows(&wide),
        Rows::new(values.view(), Noise::se_with_df(se.view(), aview0(&number))),
        Rows::new(counts.view(), Noise::exposure(aview0(&number))),
    ] {
        let effect = inferred(&rows).design_effect.unwrap();
        assert!((7.0..18.0).contains(&effect), "{effect}");
    }
}

#[test]
fn dependent_rows_with_no_effect_get_no_sign() {
    let floods = (0..30).filter(|&seed| {
        let values = moving_average(1000, 60, seed);
        signed_rows(&Estimator::default().fit(&unit_rows(&values)).unwrap(), &unit_rows(&values)) > 50
    });
    assert!(floods.count() <= 2);
}

#[test]
fn sorted_grouped_or_rounded_rows_are_not_dependent() {
    for n in [200, 1000, 5000] {
        let (se, blur) = (standard_errors(n, 1), normal(n, 3));
        let values = tweedie::simulate(&sparse(1), n, &Noise::se(se.view()), 2).unwrap().observed;
        let (y, z) = (|row: usize| values[[row, 0]], |row: usize| values[[row, 0]] / se[[row, 0]]);
        let group = |row: usize| 1e3 * (row / 50) as f64;
        let keys: [&dyn Fn(usize) -> f64; 8] = [
            &y,
            &z,
            &|row| -z(row).abs(),
            &|row| (10.0 * z(row).abs()).round(),
            &|row| z(row).abs().max(2.0),
            &|row| z(row).abs() * (0.2 * blur[[row, 0]]).exp(),
            &|row| group(row) + z(row).abs(),
            &|row| group(row) + y(row).abs(),
        ];
        for (index, key) in keys.iter().enumerate() {
            let mut order: Vec<usize> = (0..n).collect();
            order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
            let [values, se] = [&values, &se].map(|column| column.select(Axis(0), &order));
            assert_eq!(
                inferred(&Rows::new(values.view(), Noise::se(se.view()))).design_effect,
                None,
                "{n}, {index}"
            );
        }
        let grouped = Array2::from_shape_fn((n, 1), |(row, _)| 3.0 * blur[[row / 20, 0]]) + normal(n, 4);
        for values in [grouped.mapv(|y| 2.0 * (y / 2.0).round()), grouped.round(), grouped] {
            assert_eq!(inferred(&unit_rows(&values)).design_effect, None);
        }
    }
}

#[test]
fn a_few_copies_show_in_a_short_table_but_rounded_groups_do_not() {
    for seed in 0..10 {
        let (terms, centres) = (normal(120, seed), normal(300, seed + 100));
        // Each term comes four times, three rows apart, with either sign.
        let copied = |(row, _): (usize, usize)| terms[[row / 12 * 3 + row % 3, 0]] * [1.0, -1.0][row % 5 % 2];
        assert!(inferred(&unit_rows(&Array2::from_shape_fn((120, 1), copied))).design_effect.is_some());

        let se = Array2::from_shape_fn((3000, 1), |(row, _)| (0.7 * centres[[299 - row / 10, 0]]).exp());
        let values = Array2::from_shape_fn((3000, 1), |(row, _)| 3.0 * centres[[row / 10, 0]])
            + &se * normal(3000, seed);
        let two_digits = values.mapv(|y| format!("{y:.1e}").parse().unwrap());
        assert_eq!(inferred(&Rows::new(two_digits.view(), Noise::se(se.view()))).design_effect, None);
    }
}

#[test]
fn grossly_overstated_noise_is_no_selection() {
    for seed in 0..10 {
        let found = inferred(&unit_rows(&(5.0 + 0.1 * normal(100, seed))));
        assert!(found.overstated.is_some() && found.selection.is_none(), "{found:?}");
    }
}

#[test]
fn chunks_of_dependent_rows_give_the_same_model() {
    let (values, estimator) = (moving_average(70_000, 5, 5), Estimator::default());
    let mut merged = estimator.summary();
    for (index, chunk) in values.axis_chunks_iter(Axis(0), 9_001).enumerate().rev() {
        let mut part = estimator.summary();
        part.add(&Rows::new(chunk, Noise::sigma(1.0)).starting_at(9_001 * index as u64)).unwrap();
        merged.merge(tweedie::Summary::from_bytes(&part.to_bytes()).unwrap()).unwrap();
    }
    let whole = estimator.fit(&unit_rows(&values)).unwrap();
    assert!(matches!(whole.warnings()[..], [Warning::Dependent { .. }]));
    assert!(merged.fit().unwrap().to_json().unwrap() == whole.to_json().unwrap());
}

#[test]
fn overstated_noise_is_measured_for_every_kind_of_noise() {
    let (values, number) = (0.6 * normal(4000, 6) + 3.0, 1000.0);
    let (se, counts) = (Array2::ones((4000, 1)), values.mapv(|z| (300.0 + 14.5 * (z - 3.0)).round()));
    let wide = Array2::from_shape_fn((2000, 2), |(row, a)| values[[row + 2000 * a, 0]] * [3.0, 1.0][a]);
    for (rows, expected) in [
        (unit_rows(&values), vec![0.6]),
        (unit_rows(&wide), vec![1.0, 0.6]),
        (Rows::new(values.view(), Noise::se_with_df(se.view(), aview0(&number))), vec![0.6]),
        (Rows::new(counts.view(), Noise::trials(aview0(&number))), vec![0.6]),
        (Rows::new(counts.view(), Noise::exposure(aview0(&number))), vec![0.5]),
    ] {
        assert_all_close(&Array1::from(inferred(&rows).overstated.unwrap()), &Array1::from(expected), 0.04);
    }
}

#[test]
fn overstated_noise_leaves_the_prior_a_spread() {
    let data = tweedie::simulate(&Prior::normal(5.0, 0.25).unwrap(), 20_000, &Noise::sigma(0.6), 7).unwrap();
    let rows = unit_rows(&data.observed);
    let model = Estimator::default().fit(&rows).unwrap();
    assert!(coverage(&model, &rows, &data.truth) > 0.8);
    assert!(matches!(model.warnings()[..], [Warning::SpreadBelowNoise { is_allowed_for: true, .. }]));
}

#[test]
fn ties_and_edges_are_no_core() {
    let values = normal(3000, 8);
    let piled = Array2::from_shape_fn((3000, 1), |at| if at.0 % 3 == 0 { 0.0 } else { values[at] });
    for values in [piled, values.mapv(|y| 3.0 * (y / 3.0).round()), values.abs() + 2.0] {
        assert_eq!(inferred(&unit_rows(&values)).overstated, None);
    }
}

#[test]
fn an_empirical_null_is_the_fit_of_the_corrected_rows_and_is_saved() {
    let (se, df) = (standard_errors(8000, 1), 40.0);
    let truth = with_unit_noise(&round(&[(0.97, vec![0.0], 0.0), (0.03, vec![0.0], 6.0)]), 8000, 9).truth;
    let values = truth + &se * (1.3 * normal(8000, 10) + 0.4);
    let estimator = Estimator::default().empirical_null(true);
    let rows = Rows::new(values.view(), Noise::se(se.view()));
    let model = Model::from_json(&estimator.fit(&rows).unwrap().to_json().unwrap()).unwrap();
    let null = model.info().inferred_noise.empirical_null.unwrap();
    assert_close(null.bias, 0.4, 0.05);
    assert_close(null.scale, 1.3, 0.08);

    let (moved, scaled) = (&values - null.bias * &se, null.scale * &se);
    let by_hand = denoised(Method::Deconv, &Rows::new(moved.view(), Noise::se(scaled.view())));
    assert!((model.denoise(&rows).unwrap().mean - by_hand.mean).abs().mean().unwrap() < 0.005);

    let z = &values / &se;
    for rows in [unit_rows(&z), Rows::new(values.view(), Noise::se_with_df(se.view(), aview0(&df)))] {
        let signed = signed_rows(&estimator.fit(&rows).unwrap(), &rows);
        assert!((40..160).contains(&signed), "{signed} of some 240 real effects");
    }
}

#[test]
fn an_empirical_null_is_refused_where_it_has_no_meaning() {
    let (estimator, size) = (Estimator::default().empirical_null(true), 9.0);
    let (ones, wide) = (Array2::ones((100, 1)), with_unit_noise(&sparse(2), 100, 1).observed);
    for (estimator, rows, words) in [
        (&estimator, unit_rows(&wide), "several value columns"),
        (&estimator, Rows::new(ones.view(), Noise::trials(aview0(&size))), "counts"),
        (&Estimator::new(Method::Npmle).empirical_null(true), unit_rows(&ones), "npmle"),
        (&estimator, unit_rows(&ones), "central peak"),
        (&estimator, unit_rows(&normal(10, 1)), "at least 30"),
    ] {
        let Err(Error::Invalid(message) | Error::Data(message)) = estimator.fit(&rows) else {
            panic!("{words}")
        };
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn coarse_rounding_counts_as_noise_and_intervals_cover() {
    let data = tweedie::simulate(&Prior::normal(0.3, 2.0).unwrap(), 3000, &Noise::sigma(0.5), 11).unwrap();
    let values = data.observed.mapv(|y| 2.0 * (y / 2.0).round());
    let rows = Rows::new(values.view(), Noise::sigma(0.5));
    let model = Model::from_json(&Estimator::default().fit(&rows).unwrap().to_json().unwrap()).unwrap();
    assert!(matches!(model.warnings()[..], [Warning::Rounded { is_allowed_for: true, .. }]));
    assert_close(model.info().inferred_noise.rounding.unwrap(), 2.0, 1e-3);
    assert_close(coverage(&model, &rows, &data.truth), 0.95, 0.02);
    // Two values are no grid.
    assert_eq!(inferred(&unit_rows(&(5.0 * values.mapv(|y| (y - 1.0).signum())))).rounding, None);
}

#[test]
fn stein_s_estimate_allows_for_errors_that_were_moderated() {
    let data = with_unit_noise(&Prior::normal(0.0, 4.0).unwrap(), 1000, 12);
    let (se, df) = ((0.08 * normal(1000, 13)).exp(), 6.0);
    let rows = Rows::new(data.observed.view(), Noise::se_with_df(se.view(), aview0(&df)));
    let model = Estimator::default().fit(&rows).unwrap();
    let error = (model.denoise(&rows).unwrap().mean - data.truth).pow2().mean().unwrap();
    assert_eq!(model.warnings(), []);
    assert_close(model.info().assessment.unwrap().stein_estimate, error, 0.15);
}

#[test]
fn a_single_replicate_takes_the_noise_of_one_from_the_other_rows() {
    let truth = 5.0 + normal(3000, 14);
    let mut cells = normal(12_000, 15).into_shape_with_order((3000, 4)).unwrap() + &truth;
    cells.slice_mut(s![..1000, 1..]).fill(f64::NAN);
    cells.row_mut(0).fill(f64::NAN);
    let replicates = Replicates::of(cells.view()).unwrap();
    assert_close(replicates.se[2000], cells.row(2000).std(1.0) / 2.0, 1e-12);
    let model = Estimator::default().fit(&replicates.rows()).unwrap();
    let (info, posterior) = (model.info(), model.denoise(&replicates.rows()).unwrap());
    assert_eq!((info.rows_used, info.rows_missing, info.rows_uninformative), (2000, 1, 999));
    assert_eq!((posterior.tally.missing(), posterior.tally.exact()), (1, 0));
    // With a prior and a noise of variance 1, the posterior is N((5 + y)/2, 1/2).
    let singles = s![1..1000];
    assert!((&posterior.mean - (5.0 + &replicates.mean) / 2.0).slice(singles).abs().mean().unwrap() < 0.05);
    assert_close(posterior.sd.slice(singles).mean().unwrap(), 0.5f64.sqrt(), 0.04);

    cells[[9, 2]] = f64::INFINITY;
    assert!(matches!(Replicates::of(cells.view()), Err(Error::Row { row: 9, column: 2, .. })));
}

#[test]
fn a_standard_error_past_the_limit_is_refused_unless_it_is_infinite() {
    let (values, mut se) = (normal(50, 16), Array2::ones((50, 1)));
    for (large, is_refused) in [(1e60, false), (2e60, true), (f64::MAX, true), (f64::INFINITY, false)] {
        se[[3, 0]] = large;
        let fit = Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view())));
        assert_eq!(matches!(fit, Err(Error::Row { row: 3, .. })), is_refused, "{large}");
    }
}

#[test]
fn errors_taken_from_a_t_test_s_p_value_make_no_steep_trend() {
    let (mut listed, mut null) = (0, 0);
    for seed in 0..4 {
        let truth =
            with_unit_noise(&round(&[(0.95, vec![0.0], 0.0), (0.05, vec![0.0], 7.0)]), 3000, seed).truth;
        let (values, df) = (&truth + normal(3000, seed + 50), 12.0);
        let squares = normal(36_000, seed + 60).into_shape_with_order((3000, 12)).unwrap().pow2();
        let t = &values / squares.mean_axis(Axis(1)).unwrap().sqrt().insert_axis(Axis(1));
        // The z-value with the same p, by Wallace's approximation.
        let z = t.mapv(|t| (df * (t * t / df).ln_1p()).sqrt() * (8.0 * df + 1.0) / (8.0 * df + 3.0));
        let se = values.abs() / z;
        let rows = Rows::new(values.view(), Noise::se(se.view()));
        let model = Estimator::default().fit(&rows).unwrap();
        assert!(model.info().noise_trend.is_none_or(|trend| trend.stretch <= 2.0));
        for (_, &truth) in one(&model, &rows, Quantity::Lfsr).iter().zip(&truth).filter(|pair| *pair.0 < 0.05)
        {
            (listed, null) = (listed + 1, null + usize::from(truth == 0.0));
        }
    }
    assert!(listed > 150 && null * 20 < listed, "{null} of {listed}");
}
