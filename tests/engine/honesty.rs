//! Stated uncertainty, held against the truth on seeded problems.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use tweedie::ndarray::{Array1, Array2};
use tweedie::{Estimator, Model, Noise, Quantity, Request, Rows};

use crate::support::*;

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }
}

pub struct Problem {
    pub truth: Array1<f64>,
    pub se: Array1<f64>,
    pub values: Array1<f64>,
}

/// Sums over rows. A call is a row with lfsr < 0.05.
#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: f64,
    pub covered: f64,
    pub calls: f64,
    pub promised: f64,
    pub wrong: f64,
    pub error: f64,
}

impl Outcome {
    pub fn coverage(&self) -> f64 {
        self.covered / self.rows
    }
}

impl Problem {
    /// `row` gives a row's true value and standard error.
    pub fn new(rows: usize, seed: u64, mut row: impl FnMut(usize, &mut Random) -> (f64, f64)) -> Self {
        let mut random = Random::new(seed);
        let (truth, se): (Vec<f64>, Vec<f64>) = (0..rows).map(|index| row(index, &mut random)).unzip();
        let values = truth.iter().zip(&se).map(|(truth, se)| truth + se * random.normal()).collect();
        Self { truth: truth.into(), se: se.into(), values }
    }

    pub fn rows(&self) -> Rows<'_, tweedie::ndarray::Ix1> {
        Rows::new(self.values.view(), Noise::se(self.se.view()))
    }

    pub fn fit(&self) -> Model {
        Estimator::default().fit(&self.rows()).unwrap()
    }

    /// Also checks that no row's interval and lfsr disagree.
    pub fn judge(&self, model: &Model, rows: &Rows<'_, tweedie::ndarray::Ix1>, outcome: &mut Outcome) {
        let quantities = [Quantity::Mean, Quantity::Lower, Quantity::Upper, Quantity::Lfsr];
        let mut results = model.compute(rows, &Request::new(&quantities).level(0.9)).unwrap();
        let [mean, lower, upper, lfsr]: [Array2<f64>; 4] =
            quantities.map(|quantity| results.take(quantity).unwrap());
        for (row, &truth) in self.truth.iter().enumerate() {
            let [mean, lower, upper, lfsr] = [&mean, &lower, &upper, &lfsr].map(|result| result[[row, 0]]);
            assert!((lfsr < 0.05) == (lower > 0.0 || upper < 0.0) || (lfsr - 0.05).abs() < 1e-6);
            outcome.rows += 1.0;
            outcome.covered += f64::from((lower..=upper).contains(&truth));
            outcome.error += (mean - truth).powi(2);
            if lfsr < 0.05 {
                (outcome.calls, outcome.promised) = (outcome.calls + 1.0, outcome.promised + lfsr);
                outcome.wrong += f64::from(mean * truth <= 0.0);
            }
        }
    }
}

fn over_seeds(seeds: u64, rows: usize, row: impl Fn(usize, &mut Random) -> (f64, f64)) -> Outcome {
    let mut outcome = Outcome::default();
    for problem in (0..seeds).map(|seed| Problem::new(rows, seed, &row)) {
        problem.judge(&problem.fit(), &problem.rows(), &mut outcome);
    }
    outcome
}

#[test]
fn weak_effects_are_covered() {
    for (rows, sd) in [(150, 0.4), (2000, 0.2), (20_000, 0.08)] {
        let outcome = over_seeds(30, rows, |_, random| (sd * random.normal(), 1.0));
        assert!((0.82..0.97).contains(&outcome.coverage()), "{rows}: {outcome:?}");
    }
}

#[test]
fn null_rows_get_no_sign() {
    let outcome = over_seeds(100, 300, |_, random| (0.0, 1.0 + random.uniform()));
    assert!(outcome.calls <= 10.0, "{outcome:?}");
}

#[test]
fn false_signs_are_about_as_common_as_promised() {
    for null_share in [0.0, 0.5, 0.9] {
        let outcome = over_seeds(20, 3000, |_, random| {
            (2.5 * random.normal() * f64::from(random.uniform() >= null_share), 0.5 + random.uniform())
        });
        assert!(
            outcome.promised > 5.0 && (0.5..1.7).contains(&(outcome.wrong / outcome.promised)),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_precise_row_has_a_sign_and_gives_none_to_the_others() {
    let outcome =
        over_seeds(30, 80, |row, random| if row == 0 { (0.4, 0.01) } else { (0.2 * random.normal(), 1.0) });
    assert!((30.0..45.0).contains(&outcome.calls), "{outcome:?}");
}

#[test]
fn a_trend_follows_relative_errors_and_curves() {
    let relative = |_, random: &mut Random| {
        let truth = (2.0 * random.normal()).exp();
        (truth, 0.1 * truth * (0.3 * random.normal()).exp())
    };
    let curved = |_, random: &mut Random| {
        let log_se = random.normal();
        (2.0 * (1.5 * log_se).sin() + 0.4 * random.normal(), log_se.exp())
    };
    for outcome in [over_seeds(3, 3000, relative), over_seeds(3, 3000, curved)] {
        assert!((0.86..0.94).contains(&outcome.coverage()), "{outcome:?}");
    }
    // Knowing the prior leaves an error of 0.121. The few noisiest rows add 0.01 to 0.2, by the luck of the table.
    let error = over_seeds(24, 3000, curved).error / (24.0 * 3000.0);
    assert!(error < 0.175, "{error}");
    // With the prior's variance of 0.16 known, rows with ln se < 1.5 have an error of 0.118.
    let within = |row, random: &mut Random| {
        std::iter::repeat_with(|| curved(row, random)).find(|pair| pair.1.ln() < 1.5).unwrap()
    };
    assert!(over_seeds(3, 3000, within).error / 9000.0 < 0.135);
}

#[test]
fn weak_effects_in_proportion_to_the_noise_are_covered_in_every_table() {
    for seed in 0..20 {
        let problem = Problem::new(1500, seed, |_, random| {
            let se = random.normal().exp();
            (-0.2 * random.uniform().ln() * se, se)
        });
        let mut outcome = Outcome::default();
        problem.judge(&problem.fit(), &problem.rows(), &mut outcome);
        assert!(outcome.coverage() > 0.75, "seed {seed}: {outcome:?}");
    }
}

#[test]
fn a_trend_leaves_null_rows_at_zero() {
    let outcome = over_seeds(5, 5000, |_, random| {
        let log_se = 0.5 * random.normal();
        (f64::from(random.uniform() < 0.3) * (5.0 * log_se + random.normal()), 0.5 * log_se.exp())
    });
    assert!(outcome.calls > 2000.0 && outcome.wrong < 2.0 * outcome.promised + 10.0, "{outcome:?}");
}

#[test]
fn chance_seldom_earns_a_trend() {
    let has_trend = |&seed: &u64| {
        let problem =
            Problem::new(200, seed, |_, random| (3.0 + random.normal(), (0.5 * random.normal()).exp()));
        problem.fit().info().noise_trend.is_some()
    };
    assert!((0..200).filter(has_trend).count() <= 3);
}

#[test]
fn pooling_many_rows_into_cells_makes_no_trend() {
    for spread in [0.1, 0.4, 1.0] {
        let problem = Problem::new(300_000, 1, |row, random| {
            (5.0 * (row % 2) as f64 + 0.5 * random.normal(), 0.5 + spread * random.uniform())
        });
        assert_eq!(problem.fit().info().noise_trend, None, "{spread}");
    }
}

#[test]
fn the_population_averages_the_trend_over_the_rows() {
    let problem = Problem::new(20_000, 1, |_, random| {
        let log_se = 0.5 * random.normal();
        (10.0 + 4.0 * log_se + random.normal(), log_se.exp())
    });
    let model = problem.fit();
    assert_close(model.prior(None).unwrap().covariance()[[0, 0]], 1.0, 0.1);
    assert_close(model.population().unwrap().covariance()[[0, 0]], 5.0, 0.2);
}

#[test]
fn noise_says_nothing_only_where_it_dwarfs_the_data() {
    let uninformative = |se: fn(usize) -> f64| {
        let problem = Problem::new(1000, 2, |row, random| (3.0 * random.normal(), se(row)));
        let model = problem.fit();
        assert!(model.info().assessment.unwrap().error_before <= 1.0 + 1e-5);
        model.info().rows_uninformative
    };
    assert_eq!(uninformative(|row| if row < 700 { 1e-9 } else { 1.0 }), 0);
    assert_eq!(uninformative(|row| if row < 700 { 9999.0 } else { 1.0 }), 700);
}

#[test]
fn fits_end_at_any_ratio_of_signal_to_noise_and_any_number_of_levels() {
    for (scale, se) in [(1e40, 1e-40), (1e8, 1e-8), (1e-40, 1e40)] {
        let problem =
            Problem::new(300, 3, |_, random| (scale * random.normal(), se * (1.0 + random.uniform())));
        assert!(problem.fit().denoise(&problem.rows()).unwrap().sd.iter().all(|sd| sd.is_finite()));
    }
    // Knowing the levels leaves an error of 0 and of 0.07.
    for (gap, limit) in [(11.0, 0.05), (6.0, 0.16)] {
        let outcome = over_seeds(1, 40_000, |row, _| (gap * (row % 100) as f64, 1.0));
        assert!(outcome.error / outcome.rows < limit, "{outcome:?}");
    }
}

#[test]
fn a_slight_shift_stays_in_the_means_but_signs_no_row() {
    for (rows, shift, follows_se) in [(2000, 0.3, false), (50_000, -0.2, false), (50_000, 0.25, true)] {
        let problem = Problem::new(rows, 1, |_, random| {
            let se = (0.3 * random.normal()).exp();
            (if follows_se { shift * se } else { shift }, se)
        });
        let (model, mut outcome) = (problem.fit(), Outcome::default());
        problem.judge(&model, &problem.rows(), &mut outcome);
        assert!(outcome.calls < 0.005 * outcome.rows && outcome.coverage() > 0.85, "{rows}: {outcome:?}");
        let kept = model.denoise(&problem.rows()).unwrap().mean.sum() / problem.values.sum();
        assert_close(kept, 1.0, 0.15);
    }
    let clear = over_seeds(1, 2000, |_, random| (1.8 + 0.3 * random.normal(), 1.0));
    assert!(clear.calls > 0.9 * clear.rows, "{clear:?}");
}

#[test]
fn tiny_effects_beside_large_ones_are_not_taken_for_zeros() {
    let outcome =
        over_seeds(12, 5000, |row, random| (if row % 10 == 0 { 3.0 } else { 0.15 } * random.normal(), 1.0));
    assert!(outcome.coverage() > 0.8, "{outcome:?}");
}

#[test]
fn a_prior_that_grows_with_the_noise_is_saved_and_averaged_over_the_rows() {
    let problem = Problem::new(4000, 4, |_, random| {
        let se = (0.6 * random.normal()).exp();
        (0.7 * se * random.normal(), se)
    });
    let model = problem.fit();
    let opened = Model::from_json(&model.to_json().unwrap()).unwrap();
    assert_eq!(opened.denoise(&problem.rows()).unwrap().mean, model.denoise(&problem.rows()).unwrap().mean);
    for se in [0.5, 2.0] {
        assert_close(opened.prior(Some(se)).unwrap().covariance()[[0, 0]].sqrt() / se, 0.7, 0.12);
    }
    assert_close(opened.population().unwrap().covariance()[[0, 0]] / problem.truth.var(0.0), 1.0, 0.3);
}

#[test]
fn a_standard_error_that_is_a_share_of_the_value_predicts_nothing() {
    let true_noise = Problem::new(2000, 2, |_, random| {
        let truth = random.normal().exp();
        (truth, 0.2 * truth)
    });
    let problem = Problem { se: true_noise.values.mapv(|value| 0.2 * value.abs()), ..true_noise };
    let mut outcome = Outcome::default();
    problem.judge(&problem.fit(), &problem.rows(), &mut outcome);
    assert!(outcome.coverage() > 0.75, "{outcome:?}");
}
