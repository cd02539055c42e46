//! A program written against release 1 of the library. It is never edited: see docs/architecture.md.
//!
//! It names every export, and holds results only to closed forms, since a new fit may give other numbers.

use tweedie::ndarray::{Array1, Array2, Array3, ArrayView2, Ix1, arr1, arr2, arr3};
use tweedie::{
    Assessment, Density, Derivatives, Error, Estimator, Field, FitInfo, MAX_DIMENSIONS, MAX_GROUPS,
    MAX_MODEL_BYTES, Method, Model, Noise, NoiseTrend, Posterior, Prior, Progress, Quantity, Request, Result,
    Results, Rows, Simulated, Summary, Tally, Warning, compute_with_density, se_from_interval, se_from_z,
    simulate,
};

#[track_caller]
fn close(got: f64, expected: f64) {
    assert!((got - expected).abs() < 1e-5, "{got} is not {expected}");
}

/// X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2), and p is N(0, 2).
#[test]
fn a_known_prior_gives_each_result() -> Result<()> {
    let (model, y) = (Model::from_prior(&Prior::normal(0.0, 1.0)?), arr1(&[2.0]));
    let rows: Rows<'_, Ix1> = Rows::new(y.view(), Noise::sigma(1.0));
    let posterior: Posterior<Ix1> = model.denoise(&rows)?;
    close(posterior.mean[0], 1.0);
    close(posterior.sd[0], 0.707107);

    let expected = [
        (Quantity::Cov, 0.5),
        (Quantity::Mmse, 0.5),
        (Quantity::Noise, 1.0),
        (Quantity::LogDensity, -2.265512),
        (Quantity::Score, -1.0),
        (Quantity::Hessian, -0.5),
        (Quantity::Lower, -0.163087),
        (Quantity::Upper, 2.163087),
        (Quantity::Median, 1.0),
        (Quantity::Mode, 1.0),
        (Quantity::Lfsr, 0.078650),
        (Quantity::Exceedance, 0.5),
        (Quantity::PredictiveQuantile, 0.921350),
    ];
    let request = Request::new(&expected.map(|pair| pair.0)).level(0.9).threshold(1.0).assess(true);
    assert_eq!((request.quantities().len(), Quantity::Cov.width(3)), (13, 6));
    let results: Results = model.compute(&rows, &request)?;
    for (quantity, value) in expected {
        close(results.get(quantity).unwrap()[[0, 0]], value);
    }
    let Assessment { log_likelihood, error_before, posterior_variance, stein_estimate, .. } =
        results.tally().assessment().unwrap();
    close(log_likelihood + error_before + posterior_variance + stein_estimate, 0.234488);

    let draw = || model.compute(&rows, &Request::new(&[Quantity::Draw]).seed(3));
    assert_eq!(draw()?.take(Quantity::Draw).unwrap(), draw()?.take(Quantity::Draw).unwrap());

    let [mut means, mut sds] = [(); 2].map(|()| Array2::zeros((1, 1)));
    let request = Request::new(&[Quantity::Mean, Quantity::Sd]);
    let mut tally = Tally::default();
    tally.merge(&model.compute_into(&rows, &request, &mut [means.view_mut(), sds.view_mut()])?);
    close(means[[0, 0]], 1.0);
    let unusual = [tally.missing(), tally.exact(), tally.uninformative(), tally.projected(), tally.pooled()];
    assert_eq!((tally.rows(), unusual), (1, [0; 5]));
    let _: Vec<Warning> = tally.warnings();
    Ok(())
}

#[test]
fn every_way_to_state_the_noise_agrees() -> Result<()> {
    let unit: Array3<f64> = arr3(&[[[1.0, 0.0], [0.0, 1.0]]]);
    let prior = Prior::mixture(arr1(&[1.0]).view(), arr2(&[[0.0, 0.0]]).view(), unit.view())?;
    assert_eq!((prior.dimensions(), prior.weights(), prior.mean()), (2, arr1(&[1.0]), Array1::zeros(2)));
    assert_eq!((prior.means(), prior.covariances()), (Array2::zeros((1, 2)), unit.clone()));
    close(prior.density(Array2::zeros((1, 2)).view())?[0], 0.159155);

    let (y, se, uncorrelated) = (arr2(&[[2.0, -4.0]]), Array2::ones((1, 2)), Array2::zeros((1, 1)));
    assert_eq!(Noise::sigma(1.0).shared_covariance(2), Some(prior.covariance()));
    for noise in [
        Noise::sigmas(&[1.0, 1.0]),
        Noise::covariance(prior.covariance().view()),
        Noise::se(se.view()),
        Noise::se_with_correlations(se.view(), uncorrelated.view()),
        Noise::covariances(unit.view()),
    ] {
        assert!(!noise.to_string().is_empty());
        close(Model::from_prior(&prior).denoise(&Rows::new(y.view(), noise))?.mean[[0, 1]], -2.0);
    }
    close(se_from_z(3.0, -2.0), 1.5);
    close(se_from_interval(-1.959964, 1.959964, 0.95)?, 1.0);
    Ok(())
}

#[test]
fn each_method_fits_saves_and_opens() -> Result<()> {
    let Simulated { truth, observed, .. } = simulate(&Prior::normal(5.0, 1.0)?, 2000, &Noise::sigma(1.0), 1)?;
    let rows = Rows::new(observed.view(), Noise::sigma(1.0));
    for method in [Method::Deconv, Method::Kde, Method::Npmle, Method::Gaussian] {
        assert_eq!(method.to_string().parse::<Method>()?, method);
        let model = Estimator::new(method).seed(1).noise_trend(false).fit(&rows)?.with_metadata("by", "me");
        let model = Model::from_json(&model.to_json()?)?;
        assert!((model.denoise(&rows)?.mean - &truth).pow2().mean().unwrap() < 0.6);
        assert_eq!((model.method(), model.dimensions(), model.metadata()["by"].as_str()), (method, 1, "me"));
        assert!(model.shared_noise().is_some() && !model.to_string().is_empty());

        let info: &FitInfo = model.info();
        assert_eq!([info.rows, info.rows_used], [2000; 2]);
        assert_eq!([info.rows_missing, info.rows_exact, info.rows_uninformative], [0; 3]);
        assert!(info.kernels > 0 && info.converged && info.assessment.is_some());
        assert_eq!(info.bandwidth.is_some(), method == Method::Kde);
        assert_eq!(info.optimality_gap.is_some(), method == Method::Npmle);
        assert_eq!(info.noise_trend.map(|NoiseTrend { shift, stretch, .. }| shift + stretch), None::<f64>);
    }
    assert_eq!(Estimator::new(Method::Kde).bandwidth(0.8).fit(&rows)?.info().bandwidth, Some(0.8));
    let prior: Prior = Estimator::default().fit(&rows)?.prior(None)?;
    assert!((prior.mean()[0] - 5.0).abs() < 0.2);
    assert_eq!(Model::from_prior(&prior).method(), Method::Known);
    Ok(())
}

#[test]
fn summaries_of_grouped_chunks_merge() -> Result<()> {
    let y = simulate(&Prior::normal(0.0, 2.0)?, 400, &Noise::sigma(1.0), 2)?.observed;
    let (labels, progress) = (["a".to_string(), "b".to_string()], Progress::new());
    let codes: Vec<u32> = (0..400).map(|row| row % 2).collect();
    let rows = Rows::new(y.view(), Noise::sigma(1.0)).grouped(&labels, &codes).watched(&progress);
    let [mut whole, mut part]: [Summary; 2] = [(); 2].map(|()| Estimator::default().summary());
    whole.add(&rows)?;
    part.add(&rows.clone().starting_at(400))?;
    whole.merge(Summary::from_bytes(&part.to_bytes())?)?;
    let model = whole.fit()?;
    assert!(model.is_grouped() && progress.rows() == 800);
    assert_eq!(model.groups().map(|(label, _)| label).collect::<Vec<&str>>(), ["a", "b"]);
    assert_eq!(model.group("a").unwrap().info().rows, 400);

    progress.cancel();
    assert!(progress.is_cancelled() && matches!(whole.fit_watched(&progress), Err(Error::Cancelled)));
    Ok(())
}

/// N(0, 2)
struct Normal;

impl Density for Normal {
    fn dimensions(&self) -> usize {
        1
    }

    fn evaluate(&self, points: ArrayView2<'_, f64>, mut into: Derivatives<'_>) {
        into.log_density.assign(&points.column(0).mapv(|y| -y * y / 4.0 - 1.265512));
        into.score.assign(&(&points / -2.0));
        into.hessian.fill(-0.5);
    }
}

#[test]
fn a_density_of_one_s_own_is_used() -> Result<()> {
    let y = arr2(&[[2.0]]);
    let rows = Rows::new(y.view(), Noise::sigma(1.0));
    let results = compute_with_density(&Normal, &rows, &Request::new(&[Quantity::Mean]))?;
    close(results.get(Quantity::Mean).unwrap()[[0, 0]], 1.0);

    let (mut logs, mut scores, mut hessians) = (Array1::zeros(1), y.clone(), Array3::zeros((1, 1, 1)));
    Normal.evaluate(y.view(), Derivatives::new(logs.view_mut(), scores.view_mut(), hessians.view_mut()));
    Normal.distribution(y.view(), scores.view_mut());
    assert!(scores[[0, 0]].is_nan());
    Ok(())
}

#[test]
fn errors_and_warnings_can_be_matched() -> Result<()> {
    let fit = |y: &[f64], se: &[f64]| {
        Estimator::default().fit(&Rows::new(arr1(y).view(), Noise::se(arr1(se).view())))
    };
    let Err(Error::Row { row, field, column, value, problem, .. }) = fit(&[1.0, 2.0], &[1.0, -1.0]) else {
        panic!("a negative standard error was accepted")
    };
    assert_eq!((row, field, column, value, problem.is_empty()), (1, Field::Se, 0, -1.0, false));
    assert!(![Field::Value, Field::Correlation, Field::Covariance].contains(&field));
    assert!(matches!(fit(&[1.0, 2.0], &[1.0; 3]), Err(Error::Invalid(_))));
    assert!(matches!(fit(&[f64::NAN], &[1.0]), Err(Error::Data(_))));
    assert!(matches!(Model::from_json("{}"), Err(Error::Model(_))));

    let few = |warning: &Warning| match warning {
        Warning::FewRows { rows, dimensions, .. } => (*rows, *dimensions) == (3, 1),
        Warning::SpreadBelowNoise { ratio: _, column: _, combined: _, .. }
        | Warning::InGroups { groups: _, label: _, first: _, .. }
        | Warning::ZeroRows { rows: _, .. }
        | Warning::Projected { rows: _, .. }
        | Warning::Pooled { rows: _, .. }
        | Warning::NotConverged => false,
        _ => false,
    };
    assert!(fit(&[1.0, 5.0, -3.0], &[1.0; 3])?.warnings().iter().any(few));
    assert!(MAX_DIMENSIONS >= 128 && MAX_GROUPS >= 100_000 && MAX_MODEL_BYTES >= 1 << 30);

    fn shared_among_threads<T: Send + Sync + std::fmt::Debug>() {}
    shared_among_threads::<(Model, Estimator, Summary, Prior, Results, Request, Progress, Error, Warning)>();
    Ok(())
}
