//! Several columns to thousands: the low-rank back ends, the families of priors, and their honesty.

use tweedie::ndarray::{Array1, Array2, Array3, Axis, Zip, s};
use tweedie::{Estimator, Method, Model, Noise, Prior, Progress, Quantity, Request, Rows};
use tweedie_formula::output::block::Source;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::product::Product;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::simd::Level;

use crate::support::*;

fn normals(rows: usize, d: usize, seed: u64) -> Array2<f64> {
    let draws = with_unit_noise(&Prior::normal(0.0, 0.0).unwrap(), rows * d, seed).observed;
    draws.into_shape_with_order((rows, d)).unwrap()
}

fn uneven_noise(d: usize) -> Covariance {
    Covariance::diagonal((0..d).map(|a| 0.5 + a as f64 / 4.0).collect())
}

/// The same points, with a shared noise given by row. Under dense kernels they go through the lanes.
fn by_row(points: &Points) -> Points {
    let Some(noise) = points.form.shared() else { return points.clone() };
    let mut copy = Points::new(points.dimensions(), NoiseForm::Full);
    (0..points.len()).for_each(|row| copy.push(&points.values.row(row), &noise.dense().to_triangle(), 1.0));
    copy
}

/// With the `shared` noise, and by row with gaps, infinite and exact cells.
fn varied_points(shared: &Covariance, rows: usize) -> [Points; 2] {
    let d = shared.size();
    [NoiseForm::Shared(shared.clone()), NoiseForm::Diagonal].map(|form| {
        let mut points = Points::new(d, form);
        for i in 0..rows {
            let mut values = wave(100 + i, d, if i % 5 == 4 { 40.0 } else { 3.0 });
            let mut noise: Vec<f64> = wave(200 + i, d, 2.0).into_iter().map(f64::exp).collect();
            match i % 7 {
                1 => values[i % d] = f64::NAN,
                3 => noise[i % d] = f64::INFINITY,
                5 => noise[i % d] = 1e12,
                6 if i > 7 => values.fill(f64::NAN),
                _ if i == 9 => noise[0] = 0.0,
                _ => {}
            }
            points.push(&values, &noise[..points.noise.width()], 1.0);
        }
        points
    })
}

/// `dense` goes through the lanes, which `twins` holds to the textbook.
fn assert_same_results(fast: Source, dense: &Mixture, noise: &Covariance, weights: &[f64]) {
    use Quantity::*;
    let moments = [Mean, Sd, Mmse, Noise, LogDensity, Score, PredictiveQuantile];
    let laws = [Lower, Upper, Median, Lfsr, Exceedance, Loss, Mean, Sd];
    let requests = [
        Request::new(&moments),
        Request::new(&laws),
        Request::new(&[Cov, Hessian]),
        Request::new(&laws).contrast(weights),
    ];
    for (level, rows) in
        Level::available().into_iter().flat_map(|level| [1, 7, 17, 70].map(|rows| (level, rows)))
    {
        for (points, request) in varied_points(noise, rows)
            .iter()
            .flat_map(|points| requests.iter().map(move |request| (points, request)))
        {
            let [got, expected] = [(fast, points), (Source::Mixture(dense), &by_row(points))]
                .map(|(source, points)| source.evaluate_at_level(level, points, request, &|_| 0).columns);
            for (row, column) in (0..rows).flat_map(|row| (0..got.width()).map(move |column| (row, column))) {
                let (got, expected) = (got.get(row, column), expected.get(row, column));
                let is_close = (got - expected).abs() <= 1e-6 * (1.0 + expected.abs());
                assert!(
                    is_close || (got.is_nan() && expected.is_nan()),
                    "{got} is not {expected} at {row}, {column} of {request:?}"
                );
            }
        }
    }
}

#[test]
fn matrix_products_and_woodbury_s_identity_give_the_results_of_the_lanes() {
    let d = 6;
    let kernel = |(rank, floor): (usize, f64)| {
        let loadings = (0..rank).flat_map(|j| wave(7 + j, d, 1.5)).collect();
        Kernel::new(1.0 + floor, wave(rank, d, 2.0), Covariance::low_rank(vec![floor; d], loadings))
    };
    let mut kernels = Vec::from([(1, 0.3), (2, 0.05), (6, 0.1)].map(kernel));
    kernels.push(Kernel::atom(1.0, vec![0.0; d]));
    kernels.push(Kernel::new(1.0, vec![0.0; d], Covariance::low_rank(vec![0.0; d], vec![1.3; d])));
    kernels.push(Kernel::new(1e-3, vec![0.0; d], Covariance::diagonal(vec![900.0; d])).for_outliers());
    let (typical_noise, informative_noise) = (Some(vec![1.0; d]), Some(vec![1e3; d]));
    let thin = Mixture { typical_noise, informative_noise, ..Mixture::new(kernels).normalised() };
    let mut dense = thin.clone();
    dense.kernels.iter_mut().for_each(|kernel| kernel.covariance = kernel.covariance.dense().clone().into());
    let correlated =
        |size| Covariance::low_rank(uneven_noise(d).variances(), wave(9, d, size)).dense().clone();
    // The last is too near to singular for an inverse.
    let noises = [uneven_noise(d), correlated(1.0).into(), correlated(2e3).scaled(1e-6).into()];
    for (noise, has_products) in noises.iter().zip([true, true, false]) {
        for fast in [&thin, &dense] {
            let prepared = Source::Mixture(fast).prepare(&NoiseForm::Shared(noise.clone()));
            assert_eq!(prepared.is_some(), has_products);
            assert_same_results(Source::Mixture(fast), &dense, noise, &[1.0, 0.0, -1.0, 0.0, 0.0, 0.0]);
        }
    }
}

#[test]
fn a_far_and_broad_kernel_leaves_the_values_their_digits() {
    let (d, request) = (5, Request::new(&[Quantity::Mean, Quantity::Median]));
    let broad = Covariance::diagonal(vec![1e60; d]);
    let correlated = Covariance::low_rank(vec![1.0; d], vec![1.0; d]).dense().clone().into();
    for (covariance, noise) in [
        (broad.clone(), uneven_noise(d)),
        (broad.dense().clone().into(), uneven_noise(d)),
        (broad, correlated),
    ] {
        let mixture = Mixture::new(vec![Kernel::new(1.0, vec![1e17; d], covariance)]);
        for mut points in [NoiseForm::Shared(noise), NoiseForm::Diagonal].map(|form| Points::new(d, form)) {
            let values = wave(1, d, 1.0);
            points.push(&values, &vec![1.0; points.noise.width()], 1.0);
            let results = Source::Mixture(&mixture).evaluate(&points, &request, &|_| 0).columns.row(0);
            results
                .iter()
                .zip(values.iter().cycle())
                .for_each(|(&got, &value)| assert_close(got, value, 1e-9));
        }
    }
}

#[test]
fn a_product_of_priors_gives_the_results_of_all_its_combinations() {
    let parts = |a: usize| [(0.5, 0.0, 0.01), (0.3, a as f64, 2.0), (0.2, -2.0, 0.5 + a as f64)];
    let fitted = |d: usize, kernels| Mixture { typical_noise: Some(vec![1.0; d]), ..Mixture::new(kernels) };
    let column =
        |a| fitted(1, parts(a).map(|(weight, mean, variance)| Kernel::scalar(weight, mean, variance)).into());
    let combination = |k: usize| {
        let chosen = [parts(0)[k % 3], parts(1)[k / 3 % 3], parts(2)[k / 9]];
        let covariance = Covariance::diagonal(chosen.map(|part| part.2).into());
        Kernel::new(chosen.iter().map(|part| part.0).product(), chosen.map(|part| part.1).into(), covariance)
    };
    let product = Product {
        propagates: true,
        columns: (0..3).map(column).collect(),
        joint: fitted(3, vec![Kernel::atom(1.0, vec![0.0; 3])]),
    };
    assert_same_results(
        Source::Product(&product),
        &fitted(3, (0..27).map(combination).collect()),
        &uneven_noise(3),
        &[1.0, -2.0, 0.5],
    );
}

/// How many cells have an lfsr under 0.05, how many of those are false, and the coverage of 90% intervals.
fn calibration(model: &Model, rows: &Rows, truth: &Array2<f64>) -> (f64, f64, f64) {
    let wanted = [Quantity::Mean, Quantity::Lfsr, Quantity::Lower, Quantity::Upper];
    let results = model.compute(rows, &Request::new(&wanted).level(0.9)).unwrap();
    let [mean, lfsr, lower, upper] = wanted.map(|quantity| results.get(quantity).unwrap());
    let wrong = Zip::from(&mean)
        .and(&lfsr)
        .and(truth)
        .map_collect(|mean, &lfsr, x| f64::from(lfsr < 0.05 && mean * x <= 0.0));
    let covered =
        Zip::from(&lower).and(&upper).and(truth).map_collect(|low, high, x| f64::from(low <= x && x <= high));
    (lfsr.mapv(|lfsr| f64::from(lfsr < 0.05)).sum(), wrong.sum(), covered.mean().unwrap())
}

#[test]
fn columns_with_no_signal_give_hardly_a_call() {
    for (rows, d) in [(12, 3), (300, 2), (1000, 10), (60, 200)] {
        let values = normals(rows, d, d as u64);
        let model = Estimator::default().fit(&unit_rows(&values)).unwrap();
        let (calls, _, coverage) = calibration(&model, &unit_rows(&values), &Array2::zeros((rows, d)));
        // At a false sign rate of 5%, about one such table in twenty has a call.
        assert!(calls <= 1.0 && coverage > 0.99, "{calls} calls and {coverage} covered in {rows} x {d}");
    }
}

#[test]
fn weak_effects_in_several_columns_are_covered() {
    let coverage = |seed| {
        let data = with_unit_noise(&round(&[(1.0, vec![0.0; 5], 0.3)]), 400, seed);
        let rows = unit_rows(&data.observed);
        calibration(&Estimator::default().fit(&rows).unwrap(), &rows, &data.truth).2
    };
    let mean = (0..8).map(coverage).sum::<f64>() / 8.0;
    assert!((0.8..0.97).contains(&mean), "{mean}");
}

#[test]
fn a_few_precise_cells_do_not_shorten_the_intervals_of_the_rest() {
    // Far from 0 the free mixture is fitted; about 0, with an atom, the effects.
    let far = round(&[(1.0, vec![20.0; 2], 0.3)]);
    let effects = round(&[(0.9, vec![0.0; 2], 0.3), (0.1, vec![0.0; 2], 4.0)]);
    let ways = [(0.0, 0.0), (0.02, 0.0), (1.0, 0.999_99)];
    for (prior, (precise, correlation)) in
        [&far, &effects].into_iter().flat_map(|prior| ways.map(|way| (prior, way)))
    {
        let (mut se, mut correlations) = (standard_errors(150, 2), Array2::zeros((150, 1)));
        (se[[0, 0]], se[[1, 1]], correlations[[2, 0]]) = (precise, precise, correlation);
        let noise = || match correlation {
            0.0 => Noise::se(se.view()),
            _ => Noise::se_with_correlations(se.view(), correlations.view()),
        };
        let coverage = |seed| {
            let data = tweedie::simulate(prior, 150, &noise(), seed).unwrap();
            let rows = Rows::new(data.observed.view(), noise());
            calibration(&Estimator::default().fit(&rows).unwrap(), &rows, &data.truth).2
        };
        let coverages: Array1<f64> = (0..30).map(coverage).collect();
        assert!(
            coverages.mean().unwrap() > 0.85 && coverages.iter().all(|&share| share > 0.6),
            "{coverages}"
        );
    }
}

#[test]
fn independent_sparse_columns_get_a_prior_each_which_is_saved() {
    let (shape, cells) = ((1000, 8), with_unit_noise(&sparse(1), 8000, 1));
    let [values, truth] =
        [&cells.observed, &cells.truth].map(|cells| cells.clone().into_shape_with_order(shape).unwrap());
    let (rows, exact) =
        (unit_rows(&values), Model::from_prior(&sparse(1)).denoise(&unit_rows(&cells.observed)).unwrap());
    let model = Estimator::default().fit(&rows).unwrap();
    let means = model.denoise(&rows).unwrap().mean;
    let regret =
        (&means - exact.mean.into_shape_with_order(shape).unwrap()).pow2().sum() / exact.sd.pow2().sum();
    let (calls, wrong, _) = calibration(&model, &rows, &truth);
    assert!(regret < 0.04 && calls > 100.0 && wrong < 0.04 * calls, "{regret}; {wrong} of {calls}");
    assert_eq!(Model::from_json(&model.to_json().unwrap()).unwrap().denoise(&rows).unwrap().mean, means);
    assert_eq!(
        model.population().unwrap().quantile(Array1::from(vec![0.5]).view()).unwrap().abs().sum(),
        0.0
    );
}

#[test]
fn effects_that_are_shared_or_single_at_several_sizes_are_learnt() {
    let d = 10;
    let shape = |k: usize, a: usize, b: usize| match k {
        0 => 0.0,
        1..=3 => (0.9 + 0.1 * f64::from(a == b)) * [1.0, 4.0, 25.0][k - 1],
        _ => f64::from(a == b && a == 2 * k - 7) * 16.0,
    };
    let (weights, covariances) = (
        Array1::from(vec![0.8, 0.05, 0.05, 0.04, 0.03, 0.03]),
        Array3::from_shape_fn((6, d, d), |(k, a, b)| shape(k, a, b)),
    );
    let prior = Prior::mixture(weights.view(), Array2::zeros((6, d)).view(), covariances.view()).unwrap();
    let se = standard_errors(3000, d);
    for noise in [Noise::sigma(1.0), Noise::se(se.view())] {
        let data = tweedie::simulate(&prior, 3000, &noise, 1).unwrap();
        let rows = Rows::new(data.observed.view(), noise);
        let model = Estimator::default().fit(&rows).unwrap();
        let (regret, (calls, wrong, _)) =
            (regret(&model, &prior, &rows), calibration(&model, &rows, &data.truth));
        assert!(regret < 10.0 && calls > 500.0 && wrong < 0.03 * calls, "{regret}%; {wrong} of {calls}");
    }
}

#[test]
fn the_most_columns_are_denoised_and_their_model_stays_thin() {
    let (rows, d, rank) = (300, tweedie::MAX_DIMENSIONS, 3);
    let truth = normals(rows, rank, 1).dot(&normals(rank, d, 2));
    let values = &truth + normals(rows, d, 3);
    let model = Estimator::default().fit(&unit_rows(&values)).unwrap();
    let posterior = model.denoise(&unit_rows(&values)).unwrap();
    // Least squares at the true rank leaves (rank + 1)/rows + rank/d.
    let (error, stated) =
        ((&posterior.mean - &truth).pow2().mean().unwrap(), posterior.sd.pow2().mean().unwrap());
    assert!(error < 0.017 && (0.7..2.0).contains(&(stated / error)), "{error}, stated as {stated}");
    assert!(
        model.warnings().iter().all(|warning| matches!(warning, tweedie::Warning::FewRows { .. })),
        "{model}"
    );
    let json = model.to_json().unwrap();
    assert!(json.len() < 2000 * d, "{} bytes", json.len());
    let some = values.slice(s![5..9, ..]).to_owned();
    let again = Model::from_json(&json).unwrap().denoise(&unit_rows(&some)).unwrap();
    assert_eq!(again.mean, posterior.mean.slice(s![5..9, ..]));

    let draws = model
        .compute(&unit_rows(&some), &Request::new(&[Quantity::Draw]).seed(0))
        .unwrap()
        .take(Quantity::Draw)
        .unwrap();
    let squares = ((draws - again.mean) / again.sd).pow2().mean_axis(Axis(1)).unwrap();
    assert!(squares.iter().all(|square| (0.7..1.4).contains(square)), "{squares}");
}

#[test]
fn many_clusters_are_found_and_more_than_the_kernels_draw_a_warning() {
    for (clusters, converges) in [(40, true), (400, false)] {
        let centres = normals(clusters, 16, 1) * 3.0;
        let truth = centres.select(Axis(0), &Vec::from_iter((0..8000).map(|row| row % clusters)));
        let values = &truth + normals(8000, 16, 2);
        let model = Estimator::default().fit(&unit_rows(&values)).unwrap();
        let error = (model.denoise(&unit_rows(&values)).unwrap().mean - &truth).pow2().mean().unwrap();
        assert_eq!(model.info().converged, converges);
        // Knowing each row's cluster would leave clusters/rows.
        assert!(!converges || error < 0.015, "{error}");
    }
}

#[test]
fn groups_shift_a_product_of_priors() {
    let (cells, labels) =
        (with_unit_noise(&sparse(1), 9600, 1), Vec::from_iter((0..150).map(|code| code.to_string())));
    let codes = Vec::from_iter((0..1200).map(|row| row % 150));
    let shifts =
        normals(150, 8, 2).select(Axis(0), &Vec::from_iter(codes.iter().map(|&code| code as usize))) * 2.0;
    let [values, truth] =
        [cells.observed, cells.truth].map(|cells| cells.into_shape_with_order((1200, 8)).unwrap() + &shifts);
    let rows = unit_rows(&values).grouped(&labels, &codes);
    let error = (Estimator::default().fit(&rows).unwrap().denoise(&rows).unwrap().mean - truth)
        .pow2()
        .mean()
        .unwrap();
    assert!(error < 0.6, "{error}");
}

#[test]
fn what_needs_dense_matrices_is_refused_past_128_columns() {
    let mut values = normals(30, 129, 1);
    let (model, se) = (Estimator::default().fit(&unit_rows(&values)).unwrap(), Array2::ones((30, 129)));
    let mut errors = vec![Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view()))).err()];
    errors.extend(
        [Method::Kde, Method::Npmle, Method::Gaussian]
            .map(|method| Estimator::new(method).fit(&unit_rows(&values)).err()),
    );
    errors.extend(
        [Quantity::Cov, Quantity::Hessian, Quantity::Mode]
            .map(|dense| model.compute(&unit_rows(&values), &Request::new(&[dense])).err()),
    );
    values[[3, 7]] = f64::NAN;
    errors.push(model.denoise(&unit_rows(&values)).err());
    assert!(
        errors
            .iter()
            .all(|error| error.as_ref().is_some_and(|error| error.to_string().contains("128 columns"))),
        "{errors:?}"
    );
}

#[test]
fn a_fit_says_what_it_is_doing_and_stops_when_cancelled() {
    let (mut summary, progress) = (Estimator::default().summary(), Progress::new());
    summary.add(&unit_rows(&with_unit_noise(&bimodal(8), 500, 1).observed)).unwrap();
    assert!(
        progress.activity().is_none()
            && summary.fit_watched(&progress).is_ok()
            && progress.activity().is_some()
    );
    progress.cancel();
    assert!(matches!(summary.fit_watched(&progress), Err(tweedie::Error::Cancelled)));
}

#[test]
fn a_large_table_gets_a_finer_prior_than_its_quarter() {
    let cluster = |k: usize| (1.0, wave(k, 8, 4.0), 0.0);
    let prior = round(&Vec::from_iter((0..400).map(cluster)));
    let values = with_unit_noise(&prior, 280_000, 9).observed;
    let [quarter, whole] = [70_000, 280_000].map(|rows| {
        let model = Estimator::default().fit(&unit_rows(&values.slice(s![..rows, ..]).to_owned())).unwrap();
        let is_warned = model.warnings().contains(&tweedie::Warning::NotConverged);
        assert_eq!(is_warned, !model.info().converged);
        regret(&model, &prior, &unit_rows(&with_unit_noise(&prior, 4000, 10).observed))
    });
    assert!(whole < 0.9 * quarter, "{whole}% against {quarter}%");
}
