//! Holds what a fit says of one problem against the truth.

use serde::Serialize;
use tweedie::ndarray::{ArrayView2, Axis, Zip, aview1};
use tweedie::{Estimator, Quantity, Request};

use super::problem::Problem;

/// A value is called if its lfsr is below this.
const CALL: f64 = 0.05;
/// Intervals are short if they miss this many times as often as their level allows.
const SHORT_MISSES: f64 = 3.0;
/// A calibrated count of false signs is about Poisson. A flood is over twice the promise by this many sds of that.
const FLOOD_SDS: f64 = 5.0;
/// An error this many times the raw one is more than chance.
const HARMFUL_ERROR: f64 = 1.1;

#[derive(Serialize)]
pub struct Verdict {
    pub number: u32,
    pub description: String,
    pub coverage: f64,
    pub calls: u64,
    /// Calls whose true value is 0, or has the other sign.
    pub false_signs: u64,
    /// The sum of the calls' lfsr.
    pub promised_false_signs: f64,
    /// The squared error, over that of the raw values.
    pub relative_error: f64,
    pub warnings: Vec<String>,
}

impl Verdict {
    pub fn of(problem: &Problem, number: u32, estimator: &Estimator, level: f64) -> tweedie::Result<Self> {
        let judged = |values: ArrayView2<f64>| match &problem.contrast {
            Some(weights) => values.dot(&aview1(weights)).insert_axis(Axis(1)),
            None => values.to_owned(),
        };
        let (rows, truth) = (problem.rows(), &judged(problem.draw.truth.view()));
        let model = estimator.fit(&rows)?;
        // A rate has no sign, so its calls are of lying above or below the mean of the true values.
        let (origin, sureness) = match model.count_family() {
            Some(_) => (truth.sum() / truth.len() as f64, Quantity::Exceedance),
            None => (0.0, Quantity::Lfsr),
        };
        let needed = [Quantity::Mean, Quantity::Lower, Quantity::Upper, sureness];
        let request = Request::new(&needed).level(level).threshold(origin);
        let request = problem.contrast.iter().fold(request, |request, weights| request.contrast(weights));
        let results = model.compute(&rows, &request)?;
        let [mean, lower, upper, tail] =
            needed.map(|quantity| results.get(quantity).expect("it was requested"));
        let (mut covered, mut calls, mut false_signs, mut promised_false_signs) = (0.0, 0, 0, 0.0);
        Zip::from(truth).and(mean).and(lower).and(upper).and(tail).for_each(
            |truth, &mean, &lower, &upper, &tail| {
                covered += f64::from((lower..=upper).contains(truth));
                let (lfsr, side) = if sureness == Quantity::Lfsr {
                    (tail, mean)
                } else {
                    (tail.min(1.0 - tail), tail - 0.5)
                };
                if lfsr < CALL {
                    calls += 1;
                    false_signs += u64::from((truth - origin) * side <= 0.0);
                    promised_false_signs += lfsr;
                }
            },
        );
        let warnings = model.warnings().into_iter().chain(results.tally().warnings());
        Ok(Self {
            number,
            description: problem.description.clone(),
            coverage: covered / mean.len() as f64,
            calls,
            false_signs,
            promised_false_signs,
            relative_error: (&mean - truth).pow2().sum()
                / (judged(problem.draw.raw().view()) - truth).pow2().sum(),
            warnings: warnings.map(|warning| warning.to_string()).collect(),
        })
    }

    pub fn is_short(&self, level: f64) -> bool {
        1.0 - self.coverage > SHORT_MISSES * (1.0 - level)
    }

    pub fn is_flood(&self) -> bool {
        let allowed = 2.0 * self.promised_false_signs;
        self.false_signs as f64 > allowed + FLOOD_SDS * (allowed + 1.0).sqrt()
    }

    pub fn is_harmful(&self) -> bool {
        self.relative_error > HARMFUL_ERROR
    }
}
