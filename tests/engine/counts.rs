//! Poisson and binomial counts.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Poisson, StandardNormal};
use statrs::distribution::{self as law, Continuous, ContinuousCDF};
use tweedie::CountFamily::{self, Binomial as Successes, Poisson as Events};
use tweedie::ndarray::{Array1, Ix1, arr1, aview0, s};
use tweedie::{
    CountPrior, Error, Estimator, Field, Method, Model, Noise, Quantity, Request, Rows, Summary, Warning,
};

use crate::support::{assert_all_close, assert_close};

struct Counts {
    family: CountFamily,
    counts: Array1<f64>,
    sizes: Array1<f64>,
}

impl Counts {
    fn new(family: CountFamily, rows: &[(f64, f64)]) -> Self {
        Self {
            family,
            counts: rows.iter().map(|row| row.0).collect(),
            sizes: rows.iter().map(|row| row.1).collect(),
        }
    }

    /// With sizes from `smallest` to 40 times that; and their true values.
    fn simulated(prior: &CountPrior, rows: usize, smallest: f64, seed: u64) -> (Self, Array1<f64>) {
        let (family, mut rng) = (prior.family(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let draws = Request::new(&[Quantity::Draw]).seed(seed);
        let truth = Self::new(family, &vec![(0.0, 0.0); rows]).under(&Model::from_count_prior(prior), draws);
        let row = |&truth: &f64| match (family, smallest * 40f64.powf(rng.random())) {
            (Events, size) => (rng.sample(Poisson::new(truth * size).unwrap()), size),
            (_, size) => (rng.sample(Binomial::new(size as u64, truth).unwrap()) as f64, size.floor()),
        };
        (Self::new(family, &truth.iter().map(row).collect::<Vec<_>>()), truth)
    }

    fn rows(&self) -> Rows<'_, Ix1> {
        let noise = if self.family == Events { Noise::exposure } else { Noise::trials };
        Rows::new(self.counts.view(), noise(self.sizes.view()))
    }

    fn fit(&self) -> Model {
        Estimator::default().fit(&self.rows()).unwrap()
    }

    fn under(&self, model: &Model, request: Request) -> Array1<f64> {
        model
            .compute(&self.rows(), &request)
            .unwrap()
            .get(request.quantities()[0])
            .unwrap()
            .column(0)
            .to_owned()
    }

    fn result(&self, model: &Model, quantity: Quantity) -> Array1<f64> {
        self.under(model, Request::new(&[quantity]).level(0.9).threshold(0.3))
    }

    fn coverage(&self, model: &Model, truth: &Array1<f64>) -> f64 {
        let [lower, upper] = [Quantity::Lower, Quantity::Upper].map(|end| self.result(model, end));
        (0..truth.len()).filter(|&i| (lower[i]..=upper[i]).contains(&truth[i])).count() as f64
            / truth.len() as f64
    }
}

fn two_parts(family: CountFamily) -> CountPrior {
    let betas = if family == Events { [4.0, 5.0] } else { [40.0, 20.0] };
    CountPrior::new(family, &[0.7, 0.3], &[2.0, 30.0], &betas).unwrap()
}

#[test]
fn one_kernel_gives_the_conjugate_closed_forms() {
    for (family, count, size) in
        [(Events, 0.0, 3.0), (Events, 2.5, 9.0), (Successes, 4.0, 11.0), (Successes, 0.0, 0.0)]
    {
        let model = Model::from_count_prior(&CountPrior::new(family, &[1.0], &[1.5], &[4.0]).unwrap());
        let result = |quantity| Counts::new(family, &[(count, size)]).result(&model, quantity)[0];
        let (a, b) = (1.5 + count, 4.0 + size - if family == Events { 0.0 } else { count });
        let (mean, variance, mode) = match family {
            Events => (a / b, a / b / b, (a - 1.0) / b),
            _ => (a / (a + b), a * b / (a + b).powi(2) / (a + b + 1.0), (a - 1.0) / (a + b - 2.0)),
        };
        let cdf = |x| match family {
            Events => law::Gamma::new(a, b).unwrap().cdf(x),
            _ => law::Beta::new(a, b).unwrap().cdf(x),
        };
        assert_close(result(Quantity::Mean), mean, 1e-12);
        assert_close(result(Quantity::Sd), variance.sqrt(), 1e-12);
        assert_close(result(Quantity::Mode), mode, 1e-8);
        assert_close(result(Quantity::Exceedance), 1.0 - cdf(0.3), 1e-10);
        for (quantile, below) in [(Quantity::Lower, 0.05), (Quantity::Median, 0.5), (Quantity::Upper, 0.95)] {
            assert_close(cdf(result(quantile)), below, 1e-8);
        }
    }
}

#[test]
fn a_mixture_s_posterior_equals_quadrature() {
    for family in [Events, Successes] {
        let (prior, (count, size)) =
            (two_parts(family), if family == Events { (2.0, 1.0) } else { (2.0, 7.0) });
        let (step, (weights, a, b)) =
            (if family == Events { 2e-3 } else { 1e-4 }, (prior.weights(), prior.alphas(), prior.betas()));
        let joint = |k: usize, x: f64| match family {
            Events => law::Gamma::new(a[k], b[k]).unwrap().pdf(x) * x * x * (-x).exp() / 2.0,
            _ => law::Beta::new(a[k], b[k]).unwrap().pdf(x) * 21.0 * x * x * (1.0 - x).powi(5),
        };
        let integral = |of: &dyn Fn(f64) -> f64| -> f64 {
            let nodes = (0..10_000).map(|i| (f64::from(i) + 0.5) * step);
            nodes.map(|x| of(x) * (weights[0] * joint(0, x) + weights[1] * joint(1, x)) * step).sum()
        };
        let (model, total) = (Model::from_count_prior(&prior), integral(&|_| 1.0));
        let result = |quantity| Counts::new(family, &[(count, size)]).result(&model, quantity)[0];
        let mean = integral(&|x| x) / total;
        assert_close(result(Quantity::LogDensity), total.ln(), 1e-6);
        assert_close(result(Quantity::Mean), mean, 1e-6);
        assert_close(result(Quantity::Noise), count / size - mean, 1e-6);
        assert_close(result(Quantity::Sd).powi(2), integral(&|x| (x - mean).powi(2)) / total, 1e-6);
        assert_close(result(Quantity::Loss), integral(&|x| (0.3 - x).max(0.0)) / total, 1e-6);
        assert_close(result(Quantity::Percentile), 100.0 * integral(&|x| prior.cdf(x)) / total, 0.05);
    }
}

#[test]
fn robbins_formula_is_an_identity_of_the_fitted_law() {
    let model = Counts::simulated(&two_parts(Events), 2_000, 0.2, 1).0.fit();
    let probes = Counts::new(Events, &(0..200).map(|count| (f64::from(count), 1.7)).collect::<Vec<_>>());
    let (means, logs) = (probes.result(&model, Quantity::Mean), probes.result(&model, Quantity::LogDensity));
    for y in 0..199 {
        assert_close((y + 1) as f64 * (logs[y + 1] - logs[y]).exp() / 1.7 / means[y], 1.0, 1e-9);
    }
    assert_close(logs.exp().sum(), 1.0, 1e-4);
}

#[test]
fn a_fit_is_near_the_exact_posterior_from_rare_events_to_counts_of_a_billion() {
    for (family, smallest) in [(Events, 0.05), (Events, 1e8), (Successes, 1.5), (Successes, 1e8)] {
        let (data, truth) = Counts::simulated(&two_parts(family), 5_000, smallest, 2);
        let (model, exact) =
            (data.fit(), Model::from_count_prior(&two_parts(family)).denoise(&data.rows()).unwrap());
        let regret = (data.result(&model, Quantity::Mean) - exact.mean).pow2().sum() / exact.sd.pow2().sum();
        assert!(
            regret < 0.01 && model.warnings().is_empty(),
            "{family:?} from {smallest}: {regret}, {model}"
        );
        assert_close(data.coverage(&model, &truth), 0.9, 0.025);
    }
}

/// The likelihood is then highest at a point, whose intervals would cover nothing.
#[test]
fn intervals_cover_where_the_rates_hardly_differ() {
    let prior = CountPrior::new(Events, &[1.0], &[50.0], &[50.0]).unwrap();
    let coverage = |seed| {
        let (data, truth) = Counts::simulated(&prior, 100, 0.2, seed);
        data.coverage(&data.fit(), &truth)
    };
    assert_close((0..40).map(coverage).sum::<f64>() / 40.0, 0.92, 0.06);
}

#[test]
fn zeros_outliers_and_far_rows_get_sensible_answers() {
    for (family, count) in [(Events, 0.0), (Successes, 0.0), (Successes, 10.0)] {
        let data = Counts::new(family, &[(count, 10.0); 200]);
        let far_end =
            data.result(&data.fit(), if count == 0.0 { Quantity::Upper } else { Quantity::Lower })[0];
        assert!((2e-4..1e-2).contains(&(far_end - count / 10.0).abs()), "{family:?}: {far_end}");
    }
    let (mut data, _) = Counts::simulated(&two_parts(Events), 2_000, 0.2, 3);
    let before = data.fit();
    (data.counts[0], data.sizes[0]) = (1e12, 1.0);
    let [without, with] = [before, data.fit()].map(|model| data.result(&model, Quantity::Mean));
    assert_close(without[0] / 1e12, 1.0, 1e-5);
    assert_close(with[0] / 1e12, 1.0, 1e-5);
    assert!((&with - &without).slice(s![1..]).pow2().mean().unwrap() < 1e-2);
}

#[test]
fn results_follow_the_unit_of_exposure() {
    let (mut data, _) = Counts::simulated(&two_parts(Events), 2_000, 0.2, 4);
    let usual = data.fit().denoise(&data.rows()).unwrap();
    data.sizes *= 1e40;
    let means = data.result(&data.fit(), Quantity::Mean) * 1e40;
    assert!(((means - usual.mean) / usual.sd).iter().all(|change| change.abs() < 0.15));
}

#[test]
fn chunks_bytes_and_saved_models_change_no_bit() {
    for family in [Events, Successes] {
        let (data, _) = Counts::simulated(&two_parts(family), 3_000, 1.0, 5);
        let mut summary = Estimator::default().summary();
        for part in [s![1_700..], s![..1_700]] {
            let chunk = Counts {
                family,
                counts: data.counts.slice(part).to_owned(),
                sizes: data.sizes.slice(part).to_owned(),
            };
            let mut own = Estimator::default().summary();
            own.add(&chunk.rows()).unwrap();
            summary.merge(Summary::from_bytes(&own.to_bytes()).unwrap()).unwrap();
        }
        let reopened = Model::from_json(&summary.fit().unwrap().to_json().unwrap()).unwrap();
        assert_all_close(
            &data.result(&reopened, Quantity::Upper),
            &data.result(&data.fit(), Quantity::Upper),
            0.0,
        );
    }
}

#[test]
fn gaps_are_kept_and_nothing_out_of_nothing_gets_the_prior() {
    let model = Counts::simulated(&two_parts(Successes), 500, 2.0, 6).0.fit();
    let posterior = model
        .denoise(&Counts::new(Successes, &[(0.0, 0.0), (f64::NAN, 3.0), (1.0, f64::NAN)]).rows())
        .unwrap();
    assert_close(posterior.mean[0], model.count_prior().unwrap().mean(), 1e-12);
    assert!(posterior.mean[1].is_nan() && posterior.sd[2].is_nan());
    assert_eq!((posterior.tally.uninformative(), posterior.tally.missing()), (1, 2));
}

#[test]
fn smoothed_counts_draw_a_warning() {
    let data = Counts::new(Events, &(0..100).map(|i| (50.0 + f64::from(i % 3), 1.0)).collect::<Vec<_>>());
    assert!(matches!(data.fit().warnings()[..], [Warning::Underdispersed { .. }]));
}

/// The log rate or logit has this slope in ln size, and the sd 0.15 about that line.
fn depending_on_size(family: CountFamily, rows: usize, slope: f64, seed: u64) -> Counts {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut row = || {
        let size = (20.0 * 200f64.powf(rng.random())).round();
        let odds = (slope * (size / 300.0).ln() - 2.0 + 0.15 * rng.sample::<f64, _>(StandardNormal)).exp();
        match family {
            Events => (rng.sample(Poisson::new(odds * size).unwrap()), size),
            _ => (rng.sample(Binomial::new(size as u64, odds / (1.0 + odds)).unwrap()) as f64, size),
        }
    };
    Counts::new(family, &Vec::from_iter((0..rows).map(|_| row())))
}

#[test]
fn rates_that_depend_on_the_size_get_a_trend_and_others_none() {
    for (family, slope) in [(Events, -0.2), (Successes, 0.2)] {
        let data = depending_on_size(family, 500, slope, 7);
        let idle = Array1::from_iter((0..500).map(|row| f64::from(row % 7)));
        for rows in [data.rows(), data.rows().covariate("idle", idle.view())] {
            let model = Estimator::default().fit(&rows).unwrap();
            // The trend is in -½ ln size.
            assert_close(model.info().noise_trend.unwrap().shift, -2.0 * slope, 0.08);
            assert_eq!(model.warnings(), []);
        }
    }
    let tables = (0..20).map(|seed| (500, seed)).chain([(200_000, 20), (200_000, 21)]);
    for ((rows, seed), family) in tables.zip([Events, Successes].into_iter().cycle()) {
        let model = depending_on_size(family, rows, 0.0, seed).fit();
        assert_eq!((model.info().noise_trend, model.warnings()), (None, Vec::new()), "seed {seed}");
    }
}

#[test]
fn what_is_not_a_count_or_has_no_meaning_for_one_is_refused() {
    for (family, bad, place) in [
        (Events, (-1.0, 1.0), Field::Value),
        (Events, (1.0, 0.0), Field::Value),
        (Events, (f64::INFINITY, 1.0), Field::Value),
        (Events, (1.0, -1.0), Field::Exposure),
        (Events, (1.0, f64::INFINITY), Field::Exposure),
        (Successes, (5.0, 4.0), Field::Value),
        (Successes, (0.25, 4.0), Field::Value),
        (Successes, (1.0, 4.5), Field::Trials),
    ] {
        let error = Estimator::default().fit(&Counts::new(family, &[(1.0, 2.0), bad]).rows()).unwrap_err();
        assert!(matches!(error, Error::Row { row: 1, field, .. } if field == place), "{bad:?}: {error}");
    }
    let (counts, model) = (arr1(&[1.0, 2.0]), Model::from_count_prior(&two_parts(Events)));
    let rows = Rows::new(counts.view(), Noise::exposure(aview0(&1.0)));
    for quantity in [Quantity::Lfsr, Quantity::Svalue, Quantity::Score, Quantity::Hessian] {
        let error = model.compute(&rows, &Request::new(&[quantity])).unwrap_err();
        assert!(error.to_string().contains(&quantity.to_string()), "{error}");
    }
    assert!(Estimator::new(Method::Npmle).fit(&rows).unwrap_err().to_string().contains("npmle"));
    for noise in [Noise::sigma(1.0), Noise::trials(aview0(&2.0))] {
        assert!(
            model.denoise(&Rows::new(counts.view(), noise)).unwrap_err().to_string().contains("exposure")
        );
    }
}

#[test]
fn rare_rates_are_covered_whatever_their_shape() {
    let shapes: [fn(f64) -> f64; 3] = [|u| 2.0 * u, |u| 4.0 * u.powi(3), |u| -u.ln()];
    for shape in shapes {
        let coverage = |seed| {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            let truth = Array1::from_shape_fn(2_000, |_| 0.005 * shape(rng.random()));
            let row = |&rate: &f64| (rng.sample(Binomial::new(20, rate).unwrap()) as f64, 20.0);
            let counts = Counts::new(Successes, &truth.iter().map(row).collect::<Vec<_>>());
            let model = counts.fit();
            let [lower, upper] = [Quantity::Lower, Quantity::Upper]
                .map(|end| counts.under(&model, Request::new(&[end]).level(0.9)));
            assert!(lower.iter().all(|&lower| lower > 1e-9));
            (0..truth.len()).filter(|&row| (lower[row]..=upper[row]).contains(&truth[row])).count() as f64
                / 2_000.0
        };
        let coverages = Array1::from_iter((0..30).map(coverage));
        assert!(coverages.mean().unwrap() > 0.8, "{coverages}");
    }
}
