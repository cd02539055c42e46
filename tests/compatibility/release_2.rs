//! A program written against release 2 of the library. It is never edited: see docs/architecture.md.
//!
//! It names every export that release 2 added, and holds results only to closed forms, since a new fit may give
//! other numbers.

use tweedie::ndarray::{Array1, Array2, arr1, arr2, aview0};
use tweedie::{
    CountFamily, CountPrior, CovariateEffect, Error, Estimator, Field, Model, Noise, Prior, Quantity, Report,
    Request, Result, Rows, SignRates, Svalues, Tally, Warning, se_from_interval_with_df, se_from_log10_p,
    se_from_log10_p_with_df, se_from_p, simulate,
};

#[track_caller]
fn close(got: f64, expected: f64) {
    assert!((got - expected).abs() < 1e-4, "{got} is not {expected}");
}

/// X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2).
#[test]
fn a_known_prior_gives_each_decision() -> Result<()> {
    let (model, y) = (Model::from_prior(&Prior::normal(0.0, 1.0)?), arr1(&[2.0]));
    let rows = Rows::new(y.view(), Noise::sigma(1.0));
    let first = |request: Request| -> Result<f64> {
        Ok(model.compute(&rows, &request)?.get(request.quantities()[0]).unwrap()[[0, 0]])
    };
    close(first(Request::new(&[Quantity::Svalue]))?, 0.078650);
    close(first(Request::new(&[Quantity::Percentile]))?, 79.289191);
    close(first(Request::new(&[Quantity::Loss]).threshold(1.0))?, 0.282095);
    close(first(Request::new(&[Quantity::Exceedance]).population_threshold(0.5))?, 0.921350);
    assert_eq!((Quantity::Loss.to_string(), "svalue".parse::<Quantity>()?), ("loss".into(), Quantity::Svalue));

    let draws = Request::new(&[Quantity::Draw]).draws(3);
    assert_eq!(draws.width(Quantity::Draw, 2), 6);
    assert_eq!(first(draws.clone().seed(1))?, first(draws.clone().seed(1))?);
    assert_ne!(first(draws.clone().fresh_seed())?, first(draws.fresh_seed())?);

    let population: Prior = model.population()?.marginal(0);
    close(population.cdf(arr2(&[[1.0]]).view())?[[0, 0]], 0.841345);
    close(population.quantile(arr1(&[0.975]).view())?[[0, 0]], 1.959964);

    let results = model.compute(&rows, &Request::new(&[]).assess(true))?;
    let tally = Tally::from_bytes(&results.tally().to_bytes())?;
    let mut report = Report::new("title", &["y".into()]).level(0.9).fresh_rows(true);
    report.add(&rows, &|row| format!("row {row}"))?;
    assert!(report.into_html(&model, &tally)?.contains("<html"));
    Ok(())
}

#[test]
fn a_contrast_is_of_the_joint_posterior() -> Result<()> {
    let unit = Array2::eye(2).into_shape_with_order((1, 2, 2)).unwrap();
    let prior = Prior::mixture(arr1(&[1.0]).view(), arr2(&[[0.0, 0.0]]).view(), unit.view())?;
    let y = arr2(&[[2.0, -4.0]]);
    let rows = Rows::new(y.view(), Noise::sigmas_with_correlations(&[1.0, 1.0], &[0.0]));
    let request = Request::new(&[Quantity::Mean, Quantity::Sd]).contrast(&[1.0, -1.0]);
    let results = Model::from_prior(&prior).compute(&rows, &request)?;
    close(results.get(Quantity::Mean).unwrap()[[0, 0]], 3.0);
    close(results.get(Quantity::Sd).unwrap()[[0, 0]], 1.0);
    Ok(())
}

#[test]
fn sign_rates_of_chunks_give_svalues() -> Result<()> {
    let [mut whole, mut part] = [(); 2].map(|()| SignRates::new(1));
    whole.add(arr2(&[[0.01]]).view())?;
    part.add(arr2(&[[0.05], [0.3]]).view())?;
    whole.merge(&SignRates::from_bytes(&part.to_bytes())?)?;
    assert_eq!(whole.discoveries(0.05), [2]);
    let (svalues, mut rates): (Svalues, _) = (whole.svalues(), arr2(&[[0.05]]));
    svalues.convert(rates.view_mut())?;
    close(rates[[0, 0]], 0.03);
    Ok(())
}

#[test]
fn known_priors_of_counts_are_conjugate() -> Result<()> {
    let (count, size) = (arr1(&[3.0]), arr1(&[4.0]));
    for (family, noise, mean) in [
        (CountFamily::Poisson, Noise::exposure(size.view()), 0.8),
        (CountFamily::Binomial, Noise::trials(aview0(&4.0)), 2.0 / 3.0),
    ] {
        let model = Model::from_count_prior(&CountPrior::new(family, &[1.0], &[1.0], &[1.0])?);
        assert_eq!(model.count_family(), Some(family));
        close(model.denoise(&Rows::new(count.view(), noise))?.mean[0], mean);
    }
    let uniform = CountPrior::new(CountFamily::Binomial, &[1.0], &[1.0], &[1.0])?;
    assert_eq!(uniform.family(), CountFamily::Binomial);
    close(uniform.weights()[0] + uniform.alphas()[0] + uniform.betas()[0], 3.0);
    close(uniform.mean() + uniform.sd(), 0.788675);
    close(uniform.cdf(0.3) + uniform.quantile(0.2)?, 0.5);
    Ok(())
}

#[test]
fn standard_errors_follow_from_what_tables_report() -> Result<()> {
    close(se_from_p(2.0, 0.045500264)?, 1.0);
    close(se_from_log10_p(2.0, 1.341986084)?, 1.0);
    // Half of Student's t on 1 degree of freedom lies within 1 of 0.
    close(se_from_log10_p_with_df(2.0, 2f64.log10(), 1.0)?, 2.0);
    close(se_from_interval_with_df(-2.0, 2.0, 0.5, 1.0)?, 2.0);
    Ok(())
}

#[test]
fn counts_estimated_errors_and_covariates_fit_save_and_open() -> Result<()> {
    let n = 400;
    let age = Array1::from_shape_fn(n, |i| (i * 37 % 50) as f64 / 5.0);
    let (labels, codes) = (["a".to_string(), "b".to_string()], Vec::from_iter((0..n as u32).map(|i| i % 2)));
    let y = &simulate(&Prior::normal(0.0, 1.0)?, n, &Noise::sigma(1.0), 1)?.observed.column(0) + &age;
    let (counts, se) = (age.round(), Array1::from_shape_fn(n, |i| 0.7 + (i % 7) as f64 / 10.0));
    let with_covariates = Rows::new(y.view(), Noise::sigma(1.0))
        .covariate("age", age.view())
        .labelled_covariate("site", &labels, &codes);
    let mut models = Vec::new();
    for rows in [
        Rows::new(counts.view(), Noise::trials(aview0(&12.0))),
        Rows::new(y.view(), Noise::se_with_df(se.view(), aview0(&8.0))),
        with_covariates,
    ] {
        let model = Estimator::default().fit(&rows)?;
        assert_eq!(Model::from_json(&model.to_json()?)?.denoise(&rows)?.mean, model.denoise(&rows)?.mean);
        models.push(model);
    }
    assert!((models[0].count_prior()?.mean() - 0.41).abs() < 0.05);
    let effect = &models[2].info().covariates[0];
    let CovariateEffect { name, is_label, shift, stretch, noise, .. } = effect;
    assert!(name == "age" && !is_label && *shift > 2.0 && stretch + noise < 1.0 && effect.matters());
    Ok(())
}

#[test]
fn errors_and_warnings_can_be_matched() {
    let fitted = Estimator::default().fit(&Rows::new(arr1(&[1.0]).view(), Noise::exposure(arr1(&[-1.0]).view())));
    assert!(matches!(fitted, Err(Error::Row { field: Field::Exposure, .. })));
    assert!(![Field::Trials, Field::Df, Field::Covariate].contains(&Field::Exposure));

    let is_of_release_2 = |warning: &Warning| {
        matches!(
            warning,
            Warning::LooksLikeRatios
                | Warning::Selected { least_z: _, column: _, .. }
                | Warning::Rounded { step: _, column: _, .. }
                | Warning::Repeated { value: _, share: _, column: _, .. }
                | Warning::Stein { ratio: _, .. }
                | Warning::OutsideFit { rows: _, in_noise: _, .. }
                | Warning::NewCovariates { rows: _, .. }
                | Warning::RunawayTrend
                | Warning::Underdispersed { ratio: _, .. }
                | Warning::DependsOnSize { rises: _, .. }
        )
    };
    assert!(is_of_release_2(&Warning::RunawayTrend) && !is_of_release_2(&Warning::NotConverged));
}
