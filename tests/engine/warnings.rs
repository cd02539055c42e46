//! Each warning on the data that should draw it, and none on clean data.

use tweedie::ndarray::{Array1, Array2, Axis};
use tweedie::{Estimator, Model, Noise, Quantity, Request, Rows, Warning};

use crate::honesty::Problem;
use crate::support::*;

fn spread_values(rows: usize) -> Array1<f64> {
    Problem::new(rows, 4, |_, random| (3.0 * random.normal(), 1.0)).values
}

fn warnings(values: &Array1<f64>) -> Vec<Warning> {
    Estimator::default().fit(&Rows::new(values.view(), Noise::sigma(1.0))).unwrap().warnings()
}

#[test]
fn clean_data_draw_none() {
    let warned = (0..150).filter(|&seed| {
        let (centre, sd) = ((seed % 7) as f64, (seed % 3) as f64);
        let problem = Problem::new(40 + 10 * seed as usize, seed, |_, random| {
            (centre + sd * random.normal(), 1.0 + (seed % 2) as f64 * random.uniform())
        });
        !problem.fit().warnings().is_empty()
    });
    assert!(warned.count() <= 4);
    assert_eq!(warnings(&spread_values(50_000).mapv(|value| (2.0 * value).round() / 2.0)), []);
}

#[test]
fn selected_rounded_and_repeated_values() {
    let values = spread_values(2000);
    let selected = warnings(&values.iter().copied().filter(|value| value.abs() > 1.96).collect());
    assert!(
        matches!(selected[..], [Warning::SelectionFound { rule, .. }] if rule.to_string() == "|z| > 1.96")
    );
    let pair = Array2::from_shape_fn((2000, 2), |(row, _)| values[row] + 1.96f64.copysign(values[row]));
    let in_columns = Estimator::default().learn_correlation(false).fit(&unit_rows(&pair)).unwrap().warnings();
    assert!(
        in_columns
            .iter()
            .any(|one| matches!(one, Warning::Selected { least_z, .. } if (1.95..2.05).contains(least_z)))
    );
    let rounded = warnings(&values.mapv(|value| 3.0 * (value / 3.0).round()));
    assert!(matches!(rounded[..], [Warning::Rounded { step, .. }, ..] if (step - 3.0).abs() < 1e-3));
    for placeholder in [0.0, -99.0] {
        let repeated = warnings(&values.iter().copied().chain([placeholder; 300]).collect());
        assert!(
            matches!(repeated[..], [Warning::Repeated { value, .. }, ..] if (value - placeholder).abs() < 0.1)
        );
    }
}

#[test]
fn cells_of_zero_plus_or_minus_zero_in_one_of_two_columns() {
    let (mut values, mut se) = (with_unit_noise(&bimodal(2), 400, 1).observed, Array2::ones((400, 2)));
    (0..30).for_each(|row| (values[[row, 1]], se[[row, 1]]) = (0.0, 0.0));
    let model = Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
    assert!(matches!(model.warnings()[..], [Warning::ZeroRows { rows: 30, .. }, ..]));
}

#[test]
fn a_narrow_core_and_stein_s_estimate_above_the_raw_error() {
    // A few large effects hide the overstated noise from the data's spread.
    let overstated =
        Problem::new(5000, 5, |row, random| (f64::from(row < 100) * 20.0 * random.normal(), 0.7)).values;
    assert!(matches!(warnings(&overstated)[..], [Warning::SpreadBelowNoise { ratio, .. }] if ratio < 0.75));

    let (wrong, values) =
        (Model::from_prior(&round(&[(1.0, vec![0.0], 0.3)])), spread_values(500).insert_axis(Axis(1)));
    let results = wrong.compute(&unit_rows(&values), &Request::new(&[Quantity::Mean]).assess(true)).unwrap();
    assert!(matches!(results.tally().warnings()[..], [Warning::Stein { ratio, .. }] if ratio > 5.0));
}

#[test]
fn new_rows_far_outside_the_fitted_ones() {
    let values = spread_values(1000);
    let fitted = Estimator::default().fit(&Rows::new(values.view(), Noise::sigma(1.0))).unwrap();
    let model = Model::from_json(&fitted.to_json().unwrap()).unwrap();
    let applied = |values: Array1<f64>, sd| {
        model.denoise(&Rows::new(values.view(), Noise::sigma(sd))).unwrap().tally.warnings()
    };
    assert_eq!(applied(spread_values(5000), 2.0), []);
    assert!(matches!(
        applied(&values + 100.0, 1.0)[..],
        [Warning::OutsideFit { rows: 1000, in_noise: false, .. }]
    ));
    assert!(matches!(applied(values, 0.01)[..], [Warning::OutsideFit { rows: 1000, in_noise: true, .. }]));
}

#[test]
fn a_runaway_trend_of_format_1() {
    let json = include_str!("../fixtures/format-1/deconv-trend.json");
    assert_eq!(Model::from_json(json).unwrap().warnings(), []);
    let steep = Model::from_json(&json.replace("\"stretch\":0.05", "\"stretch\":9.05")).unwrap();
    assert_eq!(Model::from_json(&steep.to_json().unwrap()).unwrap().warnings(), [Warning::RunawayTrend]);
}
