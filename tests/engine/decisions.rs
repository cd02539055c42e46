//! The population, percentiles and s-values, against closed forms and a plain sort.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use statrs::distribution::{ContinuousCDF, Normal};
use tweedie::Quantity::{self, Exceedance, Lfdr, Lfsr, Mean, Percentile, Sd, Svalue};
use tweedie::ndarray::{Array1, Array2, Axis, arr1, arr2, s};
use tweedie::{Estimator, Method, Model, Noise, Prior, Request, Rows, SignRates};

use crate::support::*;

fn with(model: &Model, rows: &Rows, request: Request) -> tweedie::Result<Array2<f64>> {
    Ok(model.compute(rows, &request)?.take(request.quantities()[0]).unwrap())
}

#[test]
fn a_prior_s_quantiles_invert_its_distribution_function_and_stay_on_an_atom() {
    let (prior, slab) = (sparse(2), Normal::new(0.0, 3.0).unwrap());
    let quantiles = prior.quantile(arr1(&[1e-9, 0.02, 0.06, 0.5, 0.94, 0.99]).view()).unwrap();
    let expected = [slab.inverse_cdf(1e-8), slab.inverse_cdf(0.2), 0.0, 0.0, 0.0, slab.inverse_cdf(0.9)];
    assert_all_close(&quantiles.column(1), &arr1(&expected), 1e-8);
    assert_eq!(quantiles.slice(s![2..5, ..]), Array2::<f64>::zeros((3, 2)));
    assert_all_close(
        &prior.cdf(quantiles.view()).unwrap().column(0),
        &arr1(&[1e-9, 0.02, 0.95, 0.95, 0.95, 0.99]),
        1e-12,
    );
    assert!(prior.quantile(arr1(&[1.0]).view()).is_err() && prior.cdf(arr2(&[[0.0]]).view()).is_err());
}

#[test]
fn under_a_normal_prior_a_percentile_and_the_chance_of_the_top_tenth_have_closed_forms() {
    let (prior, unit) = (round(&[(1.0, vec![1.0, -4.0], 2.0)]), Normal::standard());
    let (model, values, se) =
        (Model::from_prior(&prior), with_unit_noise(&prior, 50, 1).observed, standard_errors(50, 2));
    let rows = Rows::new(values.view(), Noise::se(se.view()));
    for (contrast, centre, spread) in
        [(None, arr1(&[1.0, -4.0]), 2.0), (Some([1.0, -1.0]), arr1(&[5.0]), 8f64.sqrt())]
    {
        let get = |quantity| {
            let request = Request::new(&[quantity]).population_threshold(0.9);
            with(&model, &rows, contrast.map_or(request.clone(), |weights| request.contrast(&weights)))
                .unwrap()
        };
        let (offset, sd) = (get(Mean) - centre, get(Sd));
        let percentile = (&offset / sd.mapv(|sd| sd.hypot(spread))).mapv(|z| 100.0 * unit.cdf(z));
        assert_all_close(&get(Percentile), &percentile, 1e-7);
        let chance = ((offset - spread * unit.inverse_cdf(0.9)) / sd).mapv(|z| unit.cdf(z));
        assert_all_close(&get(Exceedance), &chance, 1e-8);
    }
}

#[test]
fn percentiles_average_fifty_and_a_row_in_an_atom_is_ranked_in_its_middle() {
    let (model, values) = (Model::from_prior(&sparse(1)), with_unit_noise(&sparse(1), 20_000, 2).observed);
    assert_close(one(&model, &unit_rows(&values), Percentile).mean().unwrap(), 50.0, 0.3);
    let (values, se) = (arr2(&[[0.0], [1e-9], [-1e-9]]), Array1::zeros(3));
    let percentiles = one(&model, &Rows::new(values.view(), Noise::se(se.view())), Percentile);
    assert_all_close(&percentiles, &arr2(&[[50.0], [95.0], [5.0]]), 1e-6);
}

fn by_sorting(rates: &[f64]) -> Array1<f64> {
    let mut sorted: Vec<f64> = rates.iter().copied().filter(|rate| !rate.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let sums: Vec<f64> =
        sorted.iter().scan(0.0, |sum, rate| Some(std::mem::replace(sum, *sum + rate) + rate)).collect();
    let svalue = |rate: &f64| match sorted.partition_point(|other| other <= rate) {
        0 => f64::NAN,
        rows => sums[rows - 1] / rows as f64,
    };
    rates.iter().map(svalue).collect()
}

#[test]
fn s_values_equal_those_of_a_sort_with_ties_and_missing_rows() {
    let mut values = with_unit_noise(&sparse(2), 3000, 3).observed.mapv(|y| (y * 10.0).round() / 10.0);
    values.row_mut(7).fill(f64::NAN);
    let model = Model::from_prior(&sparse(2));
    let [rates, svalues] = [Lfsr, Svalue].map(|quantity| one(&model, &unit_rows(&values), quantity));
    assert!(svalues.row(7).iter().all(|x| x.is_nan()));
    for (rates, svalues) in rates.columns().into_iter().zip(svalues.columns()) {
        assert_all_close(&svalues.slice(s![8..]), &by_sorting(&rates.to_vec()).slice(s![8..]), 1e-12);
    }
}

/// Half of the rows are sure, so a mistake in the ranks of the rest shows most.
#[test]
fn s_values_of_more_rows_than_are_listed_are_near_and_do_not_depend_on_the_chunks() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(1);
    let rates =
        Array2::from_shape_fn((1_300_000, 1), |(row, _)| match (row % 6, generator.random::<f64>()) {
            (0..3, u) => (-200.0 * u).exp(),
            (3, u) => 1.0 - (-30.0 * u).exp(),
            (4, u) => 0.9 - 0.1 * u * u,
            (_, u) => (u * 4.0).round() / 4.0,
        });
    let (mut whole, mut merged) = (SignRates::new(1), SignRates::new(1));
    whole.add(rates.view()).unwrap();
    for chunk in rates.axis_chunks_iter(Axis(0), 1_100_000).rev() {
        let mut part = SignRates::new(1);
        part.add(chunk).unwrap();
        merged.merge(&SignRates::from_bytes(&part.to_bytes()).unwrap()).unwrap();
    }
    let [svalues, from_chunks] = [&whole, &merged].map(|all| {
        let mut svalues = rates.clone();
        all.svalues().convert(svalues.view_mut()).unwrap();
        svalues
    });
    let exact = by_sorting(rates.as_slice().unwrap());
    assert!(svalues == from_chunks);
    assert_all_close(&svalues.column(0), &exact, 5e-4);
    assert!(svalues.iter().zip(&exact).all(|(got, exact)| (got - exact).abs() <= 0.02 * exact + 1e-87));
    assert_eq!(whole.discoveries(0.05), [svalues.iter().filter(|&&svalue| svalue <= 0.05).count() as u64]);
}

#[test]
fn what_a_decision_cannot_be_made_of_is_refused_by_name() {
    let values = with_unit_noise(&bimodal(2), 60, 4).observed;
    let (known, kde) =
        (Model::from_prior(&bimodal(2)), Estimator::new(Method::Kde).fit(&unit_rows(&values)).unwrap());
    let of = |quantity| Request::new(&[quantity]);
    for (model, request, words) in [
        (&kde, of(Lfdr), "exact zeros"),
        (&kde, of(Percentile), "no population"),
        (&kde, of(Exceedance).population_threshold(0.9), "no population"),
        (&known, of(Exceedance).population_threshold(90.0), "between 0 and 1"),
        (&known, of(Mean).contrast(&[1.0]), "each of the 2"),
        (&known, of(Mean).contrast(&[0.0, 0.0]), "not all 0"),
        (&known, of(Mean).contrast(&[1.0, f64::NAN]), "weights"),
        (&known, of(Quantity::Score).contrast(&[1.0, -1.0]), "no score"),
        (&known, of(Quantity::Draw).draws(0), "0 draws"),
    ] {
        let message = with(model, &unit_rows(&values), request).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert!(
        with(&known, &unit_rows(&values).starting_at(60), of(Svalue))
            .unwrap_err()
            .to_string()
            .contains("chunk")
    );
    assert!(SignRates::new(1).add(arr2(&[[1.5]]).view()).is_err());
    assert_eq!(
        Model::from_prior(&Prior::normal(1.0, 2.0).unwrap()).population().unwrap(),
        Prior::normal(1.0, 2.0).unwrap()
    );
}

#[test]
fn a_kde_s_contrast_follows_from_its_covariance() {
    let values = with_unit_noise(&bimodal(2), 200, 5).observed;
    let model = Estimator::new(Method::Kde).fit(&unit_rows(&values)).unwrap();
    let get = |quantity| {
        with(&model, &unit_rows(&values), Request::new(&[quantity]).contrast(&[1.0, -1.0])).unwrap()
    };
    assert_all_close(&get(Mean), &one(&model, &unit_rows(&values), Mean).dot(&arr2(&[[1.0], [-1.0]])), 1e-12);
    let variance = one(&model, &unit_rows(&values), Quantity::Cov).dot(&arr2(&[[1.0], [-2.0], [1.0]]));
    assert_all_close(&get(Sd).pow2(), &variance, 1e-12);
}

#[test]
fn results_have_names() {
    let values = ["a", "b"].map(String::from);
    assert_eq!("log_density".parse::<Quantity>().unwrap().column_names(&values), ["log_density"]);
    assert_eq!(
        Mean.to_string().parse::<Quantity>().unwrap().column_names(&values),
        ["a_post_mean", "b_post_mean"]
    );
    assert_eq!(Quantity::Cov.column_names(&values), ["post_cov_a_a", "post_cov_a_b", "post_cov_b_b"]);
    assert!("average".parse::<Quantity>().is_err());
}

#[test]
fn lfdr_is_the_atom_s_posterior_weight_and_a_fit_finds_the_share_of_zeros() {
    let values = with_unit_noise(&sparse(1), 20_000, 5).observed;
    let (known, rows) = (Model::from_prior(&sparse(1)), unit_rows(&values));
    let odds_against = |y: f64| (0.45 * y * y).exp() / (9.0 * 10f64.sqrt());
    assert_all_close(&one(&known, &rows, Lfdr), &values.mapv(|y| 1.0 / (1.0 + odds_against(y))), 1e-6);
    let fitted = Estimator::new(Method::Deconv).fit(&rows).unwrap();
    let (lfdr, share) = (one(&fitted, &rows, Lfdr), fitted.info().share_of_zeros[0]);
    assert!(lfdr.iter().zip(&one(&fitted, &rows, Lfsr)).all(|(lfdr, lfsr)| lfdr <= lfsr));
    // The fit shares the null rows between the atom and kernels that are too narrow to tell from it.
    assert!((0.6..0.92).contains(&share), "{share}");
    assert_close(lfdr.mean().unwrap(), share, 0.01);
}

#[test]
fn by_default_two_tables_do_not_share_their_random_numbers() {
    let (model, request) =
        (Model::from_prior(&Prior::normal(0.0, 1.0).unwrap()), Request::new(&[Quantity::Draw]));
    let [first, second] = [0.1, 0.0]
        .map(|y| with(&model, &unit_rows(&Array2::from_elem((40_000, 1), y)), request.clone()).unwrap());
    // Their difference is N(0.05, 1).
    let wins = (first - second).mapv(|lead| f64::from(lead > 0.0)).mean().unwrap();
    assert_close(wins, Normal::standard().cdf(0.05), 0.02);
}
