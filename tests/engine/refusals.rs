//! Bad input gets an error that names the cause and the place.

use tweedie::ndarray::{Array2, Array3, arr1, arr2, arr3};
use tweedie::{
    Error, ErrorKind, Estimator, Field, Method, Model, Noise, Prior, Quantity, Request, Result, Rows, Summary,
};

use crate::support::*;

#[track_caller]
fn assert_says<T>(outcome: Result<T>, words: &str) {
    let message = outcome.err().expect("it should be refused").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn the_first_bad_number_is_named_in_both_passes() {
    let model = Model::from_prior(&bimodal(3));
    let spoilers = [
        (Field::Value, 1, f64::INFINITY),
        (Field::Value, 0, -1e61),
        (Field::Se, 2, -1.0),
        (Field::Se, 2, 1e-70),
        (Field::Correlation, 1, 1.0),
        (Field::Correlation, 0, f64::NAN),
        (Field::Correlation, 2, -0.9),
    ];
    for (bad_field, bad_column, number) in spoilers {
        let mut arrays = [0.0, 1.0, 0.6].map(|usual| Array2::from_elem((3000, 3), usual));
        let spoilt = [Field::Value, Field::Se, Field::Correlation]
            .iter()
            .position(|&field| field == bad_field)
            .unwrap();
        (arrays[spoilt][[1500, bad_column]], arrays[spoilt][[2900, bad_column]]) = (number, number);
        let noise = Noise::se_with_correlations(arrays[1].view(), arrays[2].view());
        let rows = Rows::new(arrays[0].view(), noise).starting_at(10);
        for error in [Estimator::default().fit(&rows).unwrap_err(), model.denoise(&rows).unwrap_err()] {
            let Error::Row { row, field, column, .. } = error else { panic!("{error}") };
            assert_eq!((row, field, column), (1510, bad_field, bad_column));
        }
    }
}

#[test]
fn covariances_by_row_equal_their_correlations_and_are_checked() {
    let (model, values) = (Model::from_prior(&bimodal(2)), arr2(&[[1.0, -0.5]]));
    let mean = |noise: Noise| model.denoise(&Rows::new(values.view(), noise)).map(|posterior| posterior.mean);
    let expected =
        mean(Noise::se_with_correlations(arr2(&[[2.0, 3.0]]).view(), arr2(&[[0.5]]).view())).unwrap();
    assert_all_close(
        &mean(Noise::covariances(arr3(&[[[4.0, 3.0], [3.0, 9.0]]]).view())).unwrap(),
        &expected,
        1e-12,
    );
    assert_all_close(
        &mean(Noise::covariance(arr2(&[[4.0, 3.0], [3.0, 9.0]]).view())).unwrap(),
        &expected,
        1e-12,
    );
    assert_says(mean(Noise::covariances(arr3(&[[[4.0, 3.0], [1.0, 9.0]]]).view())), "mirror image");
    assert_says(mean(Noise::covariances(arr3(&[[[-4.0, 0.0], [0.0, 9.0]]]).view())), "negative");
    assert_says(mean(Noise::covariance(arr2(&[[1.0, 2.0], [2.0, 1.0]]).view())), "positive definite");
}

#[test]
fn shared_sds_with_correlations_equal_their_covariance_and_a_bad_shared_noise_has_a_kind() {
    let covariance =
        Noise::sigmas_with_correlations(&[1.0, 2.0, 4.0], &[0.5, -0.25, 0.0]).shared_covariance(3);
    assert_eq!(covariance, Some(arr2(&[[1.0, 1.0, -1.0], [1.0, 4.0, 0.0], [-1.0, 0.0, 16.0]])));

    let (model, values) = (Model::from_prior(&bimodal(2)), arr2(&[[1.0, -0.5]]));
    let kind = |noise: Noise| model.denoise(&Rows::new(values.view(), noise)).unwrap_err().kind();
    for noise in [
        Noise::sigma(0.0),
        Noise::sigmas(&[1.0; 3]),
        Noise::covariance(arr2(&[[1.0, 0.0]]).view()),
        Noise::sigmas_with_correlations(&[-1.0, 1.0], &[0.0]),
        Noise::sigmas_with_correlations(&[1.0, 1.0], &[1.0]),
        Noise::sigmas_with_correlations(&[1.0, 1.0], &[f64::NAN]),
        Noise::sigmas_with_correlations(&[1.0, 1.0], &[]),
    ] {
        assert_eq!(kind(noise), ErrorKind::SharedNoise);
    }
    assert_eq!(kind(Noise::se(arr1(&[-1.0]).view())), ErrorKind::Row);
    assert_eq!(kind(Noise::se(arr1(&[1.0, 1.0]).view())), ErrorKind::Invalid);
}

#[test]
fn wrong_calls_say_what_is_wrong() {
    let (values, wide) = (with_unit_noise(&bimodal(2), 50, 1).observed, Array2::zeros((2, 4097)));
    let fit = |estimator: Estimator, noise: Noise| estimator.fit(&Rows::new(values.view(), noise));
    assert_says(fit(Estimator::default(), Noise::sigma(0.0)), "not a positive number");
    assert_says(fit(Estimator::default(), Noise::sigmas(&[1.0; 3])), "3 columns, but there are 2");
    assert_says(fit(Estimator::default(), Noise::se(arr1(&[1.0]).view())), "shape");
    assert_says(fit(Estimator::default().bandwidth(1.0), Noise::sigma(1.0)), "only the kde method");
    assert_says(
        fit(Estimator::new(Method::Kde), Noise::se(Array2::ones((50, 2)).view())),
        "one noise for all",
    );
    assert_says(Estimator::default().fit(&unit_rows(&wide)), "1 to 4096");
    assert_says(Estimator::default().fit(&unit_rows(&Array2::zeros((0, 1)))), "no rows");
    assert_says(
        Estimator::default().fit(&Rows::new(Array3::zeros((2, 2, 2)).view(), Noise::sigma(1.0))),
        "3 axes",
    );
    assert_says(tweedie::se_from_interval(0.0, 1.0, 95.0), "level 95");
    assert_says(tweedie::simulate(&bimodal(1), 1 << 60, &Noise::sigma(1.0), 0), "memory");
    assert_says(Prior::normal(0.0, -1.0), "sd -1.0");
    let bytes = Estimator::default().summary().to_bytes();
    assert_says(Summary::from_bytes(&bytes[..bytes.len() - 2]), "damaged");
    // Release 1's empty summary. Its layout is another, and must never be read as this one.
    assert_says(
        Summary::from_bytes(b"tweedie-summary 0.1.0\n\0\0\x01\0\0"),
        "not a summary from this version",
    );

    let kde = fit(Estimator::new(Method::Kde), Noise::sigma(1.0)).unwrap();
    assert_says(kde.denoise(&Rows::new(values.view(), Noise::sigma(2.0))), "fitted with: sd 1");
    assert_says(kde.denoise(&unit_rows(&arr2(&[[1.0, f64::NAN]]))), "complete rows");
    assert_says(kde.denoise(&unit_rows(&arr2(&[[1.0]]))), "2 value columns");
    assert_says(kde.prior(None), "no prior");
    assert_says(kde.compute(&unit_rows(&values), &Request::new(&[Quantity::Lower]).level(1.0)), "level");
    assert_says(kde.compute_into(&unit_rows(&values), &Request::new(&[Quantity::Mean]), &mut []), "shapes");
}
