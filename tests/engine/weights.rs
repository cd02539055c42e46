//! A weighted row is fitted as its copies would be, whatever the kind of data.

use tweedie::ndarray::{Array1, Array2, Axis, aview0};
use tweedie::{Error, Estimator, Field, Noise, Rows};

use crate::support::*;

const ROWS: usize = 400;

/// Rows with large values weigh most, so that a fit which ignored the weights would be far off.
fn weights_of(values: &Array2<f64>) -> Array1<f64> {
    Array1::from_shape_fn(ROWS, |row| (row % 2) as f64 + 4.0 * f64::from(values[[row, 0]] > 2.0))
}

/// `denoise` is given the rows to fit, with their weights if any, and gives the posterior means of all rows.
#[track_caller]
fn assert_like_copies(
    weights: &Array1<f64>,
    tolerance: f64,
    denoise: impl Fn(&[usize], Option<&Array1<f64>>) -> Array2<f64>,
) {
    let all: Vec<usize> = (0..ROWS).collect();
    // A row's copies lie far apart, or they would be found to share their noise.
    let round = |copy: usize| (0..ROWS).filter(move |&row| weights[row] > copy as f64);
    let copies = denoise(&(0..5).flat_map(round).collect::<Vec<_>>(), None);
    let distance = |means: Array2<f64>| (means - &copies).pow2().mean().unwrap().sqrt();
    let (weighted, plain) = (distance(denoise(&all, Some(weights))), distance(denoise(&all, None)));
    assert!(weighted <= tolerance * plain, "{weighted} with the weights, and {plain} without");
}

fn means<'a>(fitted: Rows<'a>, weights: Option<&'a Array1<f64>>, all: &Rows) -> Array2<f64> {
    let fitted = weights.into_iter().fold(fitted, |rows, weights| rows.weighted(weights.view()));
    Estimator::default().fit(&fitted).unwrap().denoise(all).unwrap().mean
}

#[test]
fn in_one_column_with_each_kind_of_noise() {
    let values = with_unit_noise(&bimodal(1), ROWS, 1).observed;
    let (counts, weights) = (values.mapv(|y| (2.0 * y + 8.0).round().clamp(0.0, 20.0)), weights_of(&values));
    let (se, df, size) = (standard_errors(ROWS, 1), 6.0, 20.0);
    for kind in 0..5 {
        let values = if kind < 3 { &values } else { &counts };
        assert_like_copies(&weights, 1e-6, |rows, weights| {
            let (own_values, own_se) = (values.select(Axis(0), rows), se.select(Axis(0), rows));
            let [fitted, all] = [(&own_values, &own_se), (values, &se)].map(|(values, se)| {
                let noises = [
                    Noise::sigma(1.0),
                    Noise::se(se.view()),
                    Noise::se_with_df(se.view(), aview0(&df)),
                    Noise::exposure(aview0(&size)),
                    Noise::trials(aview0(&size)),
                ];
                Rows::new(values.view(), noises[kind].clone())
            });
            means(fitted, weights, &all)
        });
    }
}

#[test]
fn with_covariates_groups_or_several_columns() {
    let (values, labels) =
        (with_unit_noise(&bimodal(3), ROWS, 2).observed, ["a", "b", "c"].map(String::from));
    let codes = Array1::from_shape_fn(ROWS, |row| row as u32 % 3);
    let numbers = &values.column(1) + 2.0 * &values.column(2).sin();
    for kind in 0..3 {
        let own = values.select(Axis(1), if kind == 2 { &[0, 1, 2] } else { &[0] });
        let table = |rows: &[usize]| {
            (own.select(Axis(0), rows), numbers.select(Axis(0), rows), codes.select(Axis(0), rows).to_vec())
        };
        assert_like_copies(&weights_of(&values), 0.5, |rows, weights| {
            let tables = [table(rows), table(&Vec::from_iter(0..ROWS))];
            let [fitted, all] = tables.each_ref().map(|(values, numbers, codes)| match kind {
                0 => unit_rows(values).covariate("x", numbers.view()),
                1 => unit_rows(values).grouped(&labels, codes),
                _ => unit_rows(values),
            });
            means(fitted, weights, &all)
        });
    }
}

#[test]
fn a_row_may_be_split_into_fractions() {
    let values = with_unit_noise(&sparse(1), ROWS, 3).observed;
    let thrice = values.select(Axis(0), &Vec::from_iter((0..3 * ROWS).map(|row| row % ROWS)));
    let shares = Array1::from_shape_fn(3 * ROWS, |row| [0.2, 0.7, 0.1][row / ROWS]);
    let all = unit_rows(&values);
    assert_all_close(&means(unit_rows(&thrice), Some(&shares), &all), &means(all.clone(), None, &all), 1e-3);
}

#[test]
fn a_weight_that_is_no_number_of_rows_is_refused() {
    let values = with_unit_noise(&sparse(1), ROWS, 4).observed;
    let fit = |weights: Array1<f64>| Estimator::default().fit(&unit_rows(&values).weighted(weights.view()));
    for bad in [-1.0, f64::INFINITY, f64::NAN, 2e15] {
        let error = fit(Array1::from_shape_fn(ROWS, |row| if row == 7 { bad } else { 1.0 }));
        assert!(matches!(error, Err(Error::Row { row: 7, field: Field::Weight, .. })), "{bad}");
    }
    assert!(matches!(fit(Array1::ones(ROWS - 1)), Err(Error::Invalid(_))));
    assert!(matches!(fit(Array1::zeros(ROWS)), Err(Error::Data(_))));
    assert!(matches!(fit(Array1::from_elem(ROWS, 1e-9)), Err(Error::Data(_))));
    let info = fit(Array1::from_shape_fn(ROWS, |row| (row % 4) as f64)).unwrap().info().clone();
    assert_eq!((info.rows, info.rows_used, info.rows_uninformative), (400, 300, 100));
}
