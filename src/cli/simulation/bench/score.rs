//! Scores the raw values, each method and the exact posterior on the same data sets.

use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use tweedie::ndarray::{Array2, ArrayView1, Zip};
use tweedie::{CountFamily, Estimator, Method, Model, Noise, Quantity, Request, Rows};

use crate::cli::simulation::draw::{Draw, Stated};

#[derive(Serialize)]
pub struct Score {
    pub method: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Measured(Measures),
    Refused { refused: String },
}

#[derive(Serialize)]
pub struct Measures {
    /// Mean over the rows of the squared distance from the truth.
    pub error: f64,
    /// Mean squared distance from the exact posterior mean, over the Bayes risk. None if that risk is 0.
    pub regret_percent: Option<f64>,
    pub coverage: f64,
    pub interval_width: f64,
    pub rows_per_second: Option<f64>,
}

/// One contestant's answer for one data set.
struct Answer {
    mean: Array2<f64>,
    lower: Array2<f64>,
    upper: Array2<f64>,
    total_variance: f64,
    seconds: f64,
}

/// Sums over all the values that a contestant has seen.
#[derive(Clone, Default)]
struct Totals {
    error: f64,
    regret: f64,
    covered: f64,
    width: f64,
    seconds: f64,
}

pub struct Contest {
    exact_model: Model,
    level: f64,
    rows: usize,
    bayes_risk: f64,
    raw: Totals,
    /// A method that refuses one data set is out, with its reason.
    methods: Vec<(Method, Result<Totals, String>)>,
    exact: Totals,
}

impl Contest {
    pub fn new(exact_model: Model, methods: &[Method], level: f64) -> Self {
        Self {
            exact_model,
            level,
            rows: 0,
            bayes_risk: 0.0,
            raw: Totals::default(),
            methods: methods.iter().map(|&method| (method, Ok(Totals::default()))).collect(),
            exact: Totals::default(),
        }
    }

    pub fn play(&mut self, draw: &Draw) -> Result<()> {
        let rows = draw.rows();
        // The exact answer knows the true noise, and what the covariates add.
        let noise = match &draw.stated {
            Stated::Estimated { sds, .. } => Noise::se(sds.view()),
            stated => stated.noise(),
        };
        let shift = draw.covariates.as_ref().map(|covariates| &covariates.shift);
        let residuals = shift.map(|shift| &draw.observed - shift);
        let known = Rows::new(residuals.as_ref().unwrap_or(&draw.observed).view(), noise);
        let mut exact = answer(&known, self.level, || Ok(self.exact_model.clone()))?;
        if let Some(shift) = shift {
            [&mut exact.mean, &mut exact.lower, &mut exact.upper]
                .into_iter()
                .for_each(|result| *result += shift);
        }
        self.rows += draw.truth.nrows();
        self.bayes_risk += exact.total_variance;
        self.exact.add(&exact, &draw.truth, &exact.mean);
        let exact_mean = { exact }.mean;
        self.raw.add(&face_value(draw, self.level), &draw.truth, &exact_mean);
        for (method, standing) in &mut self.methods {
            let Ok(totals) = standing else { continue };
            match answer(&rows, self.level, || Estimator::new(*method).fit(&rows)) {
                Ok(answer) => totals.add(&answer, &draw.truth, &exact_mean),
                Err(error) => *standing = Err(error.to_string()),
            }
        }
        Ok(())
    }

    /// The raw values first, and the exact answer last.
    pub fn scores(&self) -> Vec<Score> {
        let rows = self.rows as f64;
        let values = rows * self.exact_model.dimensions() as f64;
        let measured = |totals: &Totals| {
            Outcome::Measured(Measures {
                error: totals.error / rows,
                regret_percent: (self.bayes_risk > 0.0).then(|| 100.0 * totals.regret / self.bayes_risk),
                coverage: totals.covered / values,
                interval_width: totals.width / values,
                rows_per_second: (totals.seconds > 0.0).then(|| rows / totals.seconds),
            })
        };
        let mut scores = vec![Score { method: "raw".into(), outcome: measured(&self.raw) }];
        scores.extend(
            self.methods.iter().map(|(method, standing)| Score {
                method: method.to_string(),
                outcome: standing
                    .as_ref()
                    .map_or_else(|reason| Outcome::Refused { refused: reason.clone() }, measured),
            }),
        );
        scores.push(Score { method: "exact".into(), outcome: measured(&self.exact) });
        scores
    }
}

impl Totals {
    fn add(&mut self, answer: &Answer, truth: &Array2<f64>, exact_mean: &Array2<f64>) {
        let all = Zip::from(&answer.mean).and(&answer.lower).and(&answer.upper).and(truth).and(exact_mean);
        all.for_each(|mean, &lower, &upper, truth, exact_mean| {
            self.error += (mean - truth).powi(2);
            self.regret += (mean - exact_mean).powi(2);
            self.covered += f64::from((lower..=upper).contains(truth));
            self.width += upper - lower;
        });
        self.seconds += answer.seconds;
    }
}

/// Times the usual job, which is a fit, then the mean and sd. The intervals are computed off the clock.
fn answer(rows: &Rows, level: f64, fit: impl Fn() -> tweedie::Result<Model>) -> tweedie::Result<Answer> {
    let start = Instant::now();
    let model = fit()?;
    let posterior = model.denoise(rows)?;
    let seconds = start.elapsed().as_secs_f64();

    let total_variance = posterior.sd.iter().map(|sd| sd * sd).sum();
    let (mut lower, mut upper) = (Array2::zeros(posterior.sd.raw_dim()), posterior.sd);
    let request = Request::new(&[Quantity::Lower, Quantity::Upper]).level(level);
    model.compute_into(rows, &request, &mut [lower.view_mut(), upper.view_mut()])?;
    Ok(Answer { mean: posterior.mean, lower, upper, total_variance, seconds })
}

/// The raw estimates, with their textbook intervals: normal, Student's, or Wald's for counts.
fn face_value(draw: &Draw, level: f64) -> Answer {
    let (mean, upper_tail) = (draw.raw(), 0.5 + level / 2.0);
    let z = Normal::standard().inverse_cdf(upper_tail);
    let margin = match &draw.stated {
        Stated::Sigmas(sds) => Array2::zeros(mean.raw_dim()) + z * &ArrayView1::from(sds),
        Stated::Se(se) => z * se,
        Stated::Estimated { se, df, .. } => {
            StudentsT::new(0.0, 1.0, df[[0, 0]]).expect("df is positive").inverse_cdf(upper_tail) * se
        }
        Stated::Counts { family: CountFamily::Poisson, sizes } => z * (&mean / sizes).sqrt(),
        Stated::Counts { sizes, .. } => z * (&mean * (1.0 - &mean) / sizes).sqrt(),
    };
    Answer { lower: &mean - &margin, upper: margin + &mean, mean, total_variance: 0.0, seconds: 0.0 }
}
