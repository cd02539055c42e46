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
/// A group of at least so many rows is misled if their mean error is this many of their posterior sds. Its rows share one
/// uncertain centre, so its coverage says little: their intervals hit or miss together.
const MISLED: (usize, f64) = (5, 4.0);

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
    /// The largest mean error of a group, in its posterior sds, and whether any group has a flood of false calls.
    pub worst_group_bias: f64,
    pub has_flooded_group: bool,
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
        let needed = [Quantity::Mean, Quantity::Lower, Quantity::Upper, sureness, Quantity::Sd];
        let request = Request::new(&needed).level(level).threshold(origin);
        let request = problem.contrast.iter().fold(request, |request, weights| request.contrast(weights));
        let results = model.compute(&rows, &request)?;
        let [mean, lower, upper, tail, sd] =
            needed.map(|quantity| results.get(quantity).expect("it was requested"));
        let covered = Zip::from(truth)
            .and(lower)
            .and(upper)
            .fold(0.0, |sum, truth, &lower, &upper| sum + f64::from((lower..=upper).contains(truth)));
        // For each cell: whether it is called, whether falsely, and the chance that it was said to have of that.
        let signs = Zip::from(truth).and(mean).and(tail).map_collect(|truth, &mean, &tail| {
            let (lfsr, side) =
                if sureness == Quantity::Lfsr { (tail, mean) } else { (tail.min(1.0 - tail), tail - 0.5) };
            if lfsr < CALL { [1.0, f64::from((truth - origin) * side <= 0.0), lfsr] } else { [0.0; 3] }
        });
        let [calls, false_signs, promised_false_signs]: [f64; 3] =
            [0, 1, 2].map(|k| signs.iter().map(|sign| sign[k]).sum());
        let strata = Vec::from_iter(problem.strata().into_iter().filter(|rows| rows.len() >= MISLED.0));
        let sum = |rows: &[usize], of: &dyn Fn([usize; 2]) -> f64| {
            rows.iter().map(|&row| of([row, 0])).sum::<f64>()
        };
        let bias = |rows: &Vec<usize>| sum(rows, &|at| mean[at] - truth[at]).abs() / sum(rows, &|at| sd[at]);
        let is_flooded =
            |rows: &Vec<usize>| is_flood(sum(rows, &|at| signs[at][1]), sum(rows, &|at| signs[at][2]));
        let warnings = model.warnings().into_iter().chain(results.tally().warnings());
        Ok(Self {
            number,
            description: problem.description.clone(),
            coverage: covered / mean.len() as f64,
            calls: calls as u64,
            false_signs: false_signs as u64,
            promised_false_signs,
            relative_error: (&mean - truth).pow2().sum()
                / (judged(problem.draw.raw().view()) - truth).pow2().sum(),
            worst_group_bias: strata.iter().map(bias).fold(0.0, f64::max),
            has_flooded_group: strata.iter().any(is_flooded),
            warnings: warnings.map(|warning| warning.to_string()).collect(),
        })
    }

    pub fn is_short(&self, level: f64) -> bool {
        1.0 - self.coverage > SHORT_MISSES * (1.0 - level)
    }

    pub fn is_flood(&self) -> bool {
        is_flood(self.false_signs as f64, self.promised_false_signs)
    }

    pub fn misleads_a_group(&self) -> bool {
        self.worst_group_bias > MISLED.1 || self.has_flooded_group
    }

    pub fn is_harmful(&self) -> bool {
        self.relative_error > HARMFUL_ERROR
    }
}

fn is_flood(false_signs: f64, promised: f64) -> bool {
    false_signs > 2.0 * promised + FLOOD_SDS * (2.0 * promised + 1.0).sqrt()
}
