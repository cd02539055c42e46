//! The steps that improve a solution.

use rayon::iter::repeat_n;
use rayon::prelude::*;

use super::additive::{AdditiveModel, Learning, Role, Working};
use super::ascent::climb;
use super::design::{Design, Variable};
use super::forms::{Freedom, Regressed};
use super::odd_spreads;
use super::response::Response;
use super::scores::{Cavity, ODDS, Predicted, SHIFT, STRETCH};
use super::solution::{Form, Shape, Solution};
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::estimators::tuning::regression::{
    LARGE_LEVEL_ROWS, MOST_ROUNDS, ROWS_FOR_MIXTURE, ROWS_TO_SEARCH, scoring_tolerance,
};
use crate::fit::newton::optimise;
use crate::fit::search::{Family, search};
use crate::fit::tuning::SEARCH_TOLERANCE;
use crate::fit::{Average, conclude};
use crate::likelihood::{Component, Constraint};
use crate::numeric::random::{evenly, is_among};
use crate::progress::Progress;

/// Rows in one parallel task.
const TASK: usize = 1024;

#[derive(Clone, Copy)]
pub struct Regression<'a> {
    pub response: Response<'a>,
    pub design: &'a Design,
    pub freedom: Freedom,
    /// Where a shift starts from.
    pub origin: f64,
    pub is_nearly_null: bool,
    /// Whether the odds and the stretch, if they have no terms, are to be left so.
    pub is_settled: bool,
    pub progress: &'a Progress,
}

/// How Z is fitted.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Simplest(Family),
    /// From its present kernels.
    Climb,
    Search,
}

impl Regression<'_> {
    /// With no terms.
    fn flat(&self, form: Form, shape: Shape) -> Solution {
        let role = if self.response.is_count() {
            Role::Link
        } else {
            Role::Shift { with_noise: !self.is_nearly_null }
        };
        let origin = if form == Form::Stretched { 0.0 } else { self.origin };
        let predictors = [(Role::Odds, 0.0), (role, origin), (Role::Stretch, 0.0)]
            .map(|(role, constant)| AdditiveModel::new(self.design, role, constant));
        Solution { form, predictors, shape, cavities: Vec::new(), learns: false, loss: f64::MAX, misfit: 1.0 }
    }

    /// The best mixture with no inputs, unless it is given.
    pub fn plain(&self, given: Option<Shape>) -> Result<Solution> {
        let mut solution = self.flat(Form::Stretched, given.clone().unwrap_or_default());
        if given.is_none() {
            self.begin(&mut solution, Effort::Search)?;
        }
        self.assess(&mut solution, None);
        Ok(solution)
    }

    /// Whether one step from the plain fit finds a term.
    pub fn shows_trend(&self, plain: &Solution) -> Result<bool> {
        let mut solution = Regression { origin: 0.0, ..*self }.flat(Form::Shifted, plain.shape.clone());
        solution.shape.kernels.iter_mut().for_each(|kernel| kernel.constraint = Constraint::Free);
        self.score(&mut solution, 1.0)?;
        Ok(solution.has_terms())
    }

    /// With one kernel that moves, since the plain fit may have spent its kernels on mimicking the trend.
    /// `None` if it should have zeros, and the data have none.
    pub fn start(&self, form: Form) -> Result<Option<Solution>> {
        let (mut solution, with_zeros) =
            (self.flat(form, Shape::default()), form == Form::ShiftedBesideZeros);
        self.begin(&mut solution, Effort::Simplest(if with_zeros { Family::Spike } else { Family::Free }))?;
        Ok((!with_zeros || solution.rows_by_kind().iter().all(|&rows| rows >= 1.0)).then_some(solution))
    }

    /// Gives a first mixture to a solution that has no terms.
    fn begin(&self, solution: &mut Solution, effort: Effort) -> Result<()> {
        let [log_odds, shift, log_stretch] = solution.predictors.each_ref().map(|model| model.constant);
        let shift = Effect { value: shift, variance: 0.0 };
        let cavity =
            |row: usize| Cavity { row, weight: self.design.counts[row], shift, log_stretch, log_odds };
        solution.cavities = evenly(self.design.len(), ROWS_FOR_MIXTURE)
            .filter(|&row| self.design.counts[row] > 0.0)
            .map(cavity)
            .collect();
        self.refit(solution, effort)
    }

    /// The best predictors for a start's kernels.
    pub fn ascend(&self, mut start: Solution) -> Result<Solution> {
        self.score(&mut start, 1.0)?;
        self.learn(self.climb(start)?)
    }

    /// Alternates searches for the mixture with ascents.
    pub fn refine(&self, mut solution: Solution) -> Result<Solution> {
        for _ in 0..MOST_ROUNDS {
            let mut next = solution.clone();
            self.step(&mut next, Effort::Search, 1.0)?;
            if next.loss > solution.loss - scoring_tolerance(self.design.rows()).max(1.0) {
                break;
            }
            solution = self.learn(self.climb(next)?)?;
        }
        Ok(solution)
    }

    /// Carries the solution of a sample over to all the rows.
    pub fn extend(&self, mut solution: Solution) -> Result<Solution> {
        self.score(&mut solution, 1.0)?;
        let settled = Self { is_settled: true, ..*self };
        settled.learn(settled.climb(solution)?)
    }

    /// Lets labels have learned priors, if that predicts better. Where levels have a row or two, it may not.
    fn learn(&self, solution: Solution) -> Result<Solution> {
        let labels = || self.design.variables.iter().filter(|variable| variable.knots.is_empty());
        if solution.learns || labels().next().is_none() {
            return Ok(solution);
        }
        let mut next = Solution { learns: true, ..solution.clone() };
        self.step(&mut next, Effort::Climb, 1.0)?;
        if next.loss < solution.loss - scoring_tolerance(0.0) {
            return self.climb(next);
        }
        let is_large = |label: &Variable| self.design.rows() >= LARGE_LEVEL_ROWS * label.unknown as f64;
        Ok(if labels().all(is_large) && next.loss.is_finite() { next } else { solution })
    }

    fn climb(&self, start: Solution) -> Result<Solution> {
        climb(start, self.design.rows(), |solution, length| self.step(solution, Effort::Climb, length))
    }

    fn step(&self, solution: &mut Solution, effort: Effort, length: f64) -> Result<()> {
        self.refit(solution, effort)?;
        self.score(solution, length)
    }

    fn refit(&self, solution: &mut Solution, effort: Effort) -> Result<()> {
        solution.rebase_odds();
        let [moved, at_zero] = solution.rows_by_kind();
        let is_wanted = match effort {
            Effort::Simplest(family) => family == Family::Spike,
            Effort::Climb => at_zero > 0.0,
            Effort::Search => at_zero > 0.0 || self.design.covariates() == 0,
        };
        let data = self.response.residuals(&solution.cavities, solution.zeros(is_wanted), None);
        let start = |kernel: &Component| {
            let log_rows = kernel.log_rows + (data.rows / (moved + at_zero)).ln();
            data.confined(Component { log_rows, ..data.units.standardise(kernel) })
        };
        let fit = match effort {
            Effort::Simplest(family) => {
                optimise(&data, family.simplest(&data), SEARCH_TOLERANCE, self.progress)?
            }
            Effort::Climb => optimise(
                &data,
                solution.shape.kernels.iter().map(start).collect(),
                SEARCH_TOLERANCE,
                self.progress,
            )?,
            Effort::Search => search(&data, self.progress)?.swap_remove(0),
        };
        let kernels = fit.components.iter().map(|kernel| data.units.restore(kernel)).collect();
        solution.shape = Shape { kernels, penalty: fit.penalty };
        solution.drop_stray_zeros();
        solution.centre();
        Ok(())
    }

    /// One step of Fisher scoring for each predictor in turn. It leaves the solution assessed.
    fn score(&self, solution: &mut Solution, length: f64) -> Result<()> {
        let is_shifted = solution.form != Form::Stretched;
        let has_zeros = solution.rows_by_kind().iter().all(|&rows| rows > 0.0);
        let is_free = [
            is_shifted && has_zeros && self.design.covariates() > 0,
            is_shifted,
            self.freedom == Freedom::Full,
        ];
        // The odds have the first claim. But no row can be left out until the shift's variances suit the new mixture.
        let order = if solution.predictors[SHIFT].has_terms() {
            [SHIFT, ODDS, STRETCH]
        } else {
            [ODDS, SHIFT, STRETCH]
        };
        let mut is_assessed = false;
        let is_idle = [ODDS, SHIFT, STRETCH]
            .map(|at| self.is_settled && at != SHIFT && !solution.predictors[at].has_terms());
        for predictor in order.into_iter().filter(|&at| is_free[at] && !is_idle[at]) {
            self.progress.check()?;
            let working = self.assess(solution, Some(predictor));
            let (before, loss) = (solution.predictors[predictor].clone(), solution.loss);
            let learning = (solution.learns && predictor == SHIFT).then_some(Learning {
                progress: self.progress,
                has_normal_rows: solution.shape.kernels.len() == 1,
            });
            solution.predictors[predictor].update(self.design, working, length, learning)?;
            is_assessed = predictor != SHIFT;
            if !before.has_terms() && !solution.predictors[predictor].has_terms() {
                // A constant alone is the mixture's to fit.
                solution.predictors[predictor] = before;
            } else if predictor != SHIFT && !self.backtrack(solution, predictor, &before, loss) {
                (solution.predictors[predictor], is_assessed) = (before, false);
            }
        }
        if !is_assessed {
            self.assess(solution, None);
        }
        Ok(())
    }

    /// Whether a predictor's step, or a third of it, leaves no more than this loss. The likelihood is far from quadratic
    /// in the odds and the stretch.
    fn backtrack(
        &self,
        solution: &mut Solution,
        predictor: usize,
        before: &AdditiveModel,
        loss: f64,
    ) -> bool {
        [1.0, 1.0 / 3.0].into_iter().any(|length| {
            solution.predictors[predictor].shorten(before, length);
            self.assess(solution, None);
            solution.loss <= loss
        })
    }

    /// Gives what the rows say of a predictor, if one is named. Unless that is the shift, for which no row need be left
    /// out, it also finds the loss and the cavities for the next fit of the mixture.
    fn assess(&self, solution: &mut Solution, predictor: Option<usize>) -> Vec<Working> {
        let (counts, leaves_out) = (&self.design.counts, predictor != Some(SHIFT));
        let of_task = |task: usize, working: &mut [Working]| {
            let rows = task * TASK..counts.len().min((task + 1) * TASK);
            let [odds, shifts, stretches] =
                solution.predictors.each_ref().map(|one| one.at(self.design, rows.clone()));
            let fitted = |row: usize| {
                let (shift, unexplained) = shifts[row % TASK];
                Predicted { predictors: [odds[row % TASK].0, shift, stretches[row % TASK].0], unexplained }
            };
            let scores = self.response.scores(rows.clone(), &solution.shape.kernels, leaves_out, fitted);
            let rows = rows.filter(|&row| counts[row] > 0.0);
            for row in rows.clone().filter(|_| predictor.is_some()) {
                working[row % TASK] = scores.working(row, predictor.unwrap_or_default());
            }
            let rows = rows.take(if leaves_out { TASK } else { 0 });
            let add = |sums: [f64; 2], row| {
                let [log_density, misfit] = scores.fit(row);
                [sums[0] + counts[row] * log_density, sums[1] + counts[row] * misfit]
            };
            let sums = rows.clone().fold([0.0; 2], add);
            let chosen = rows.filter(|&row| is_among(row, ROWS_FOR_MIXTURE, counts.len()));
            (sums, Vec::from_iter(chosen.map(|row| scores.cavity(row, counts[row]))))
        };
        let mut working: Vec<_> = repeat_n(Working::default(), predictor.map_or(0, |_| counts.len()))
            .with_min_len(16 * TASK)
            .collect();
        let tasks: Vec<_> = match predictor {
            Some(_) => {
                working.par_chunks_mut(TASK).enumerate().map(|(task, own)| of_task(task, own)).collect()
            }
            None => {
                (0..counts.len().div_ceil(TASK)).into_par_iter().map(|task| of_task(task, &mut [])).collect()
            }
        };
        if leaves_out {
            let [log_likelihood, misfit] = [0, 1].map(|at| tasks.iter().map(|task| task.0[at]).sum::<f64>());
            let loss = solution.shape.penalty + solution.smooths().map(|smooth| smooth.cost).sum::<f64>()
                - log_likelihood;
            solution.loss = if loss.is_nan() { f64::INFINITY } else { loss };
            solution.misfit = misfit / self.design.rows();
            solution.cavities = tasks.into_iter().flat_map(|task| task.1).collect();
            if self.freedom == Freedom::Shift {
                solution.cavities.iter_mut().for_each(|cavity| cavity.shift.variance = 0.0);
            }
        }
        working
    }

    /// The solution's misfit once its mixture has caught up with its predictors.
    pub fn settled_misfit(&self, solution: &Solution) -> Result<f64> {
        let mut next = solution.clone();
        self.step(&mut next, Effort::Climb, 1.0)?;
        Ok(next.misfit.max(solution.misfit))
    }

    /// The kernels take over the constants of the shift and the stretch, so that they are the prior of an average row.
    pub fn conclude(&self, mut solution: Solution, slight_noise: Option<f64>) -> Result<Regressed> {
        solution.rebase_odds();
        let [odds, mut shift, mut stretch] =
            solution.predictors.each_ref().map(|model| model.predictor(self.design));
        let [pivot, log_scale] =
            [&mut shift, &mut stretch].map(|predictor| std::mem::take(&mut predictor.constant.value));
        solution.cavities.iter_mut().for_each(|cavity| cavity.log_stretch -= log_scale);
        // Many rows that have shown no zeros leave room for none, but beside a slight shift.
        let zeros =
            solution.zeros(solution.rows_by_kind()[1] > 0.0 || self.design.rows() <= ROWS_TO_SEARCH as f64);
        let coarse = self.response.residuals(&solution.cavities, zeros, None);
        let fine = self.response.residuals(&solution.cavities, zeros, Some(coarse.units));
        let Average { mut kernels, converged, optimism, .. } =
            conclude(search(&coarse, self.progress)?, &fine, self.progress)?;
        let is_count = self.response.is_count();
        kernels
            .iter_mut()
            .filter(|kernel| is_count || kernel.mean != 0.0)
            .for_each(|kernel| kernel.mean += pivot);
        if slight_noise.is_some() && !kernels.iter().any(ScalarKernel::is_zero) {
            // It takes the share that slight shifts leave open.
            kernels.push(ScalarKernel { weight: 1e-12, mean: 0.0, variance: 0.0 });
        }
        let moved = kernels.iter().filter(|kernel| is_count || kernel.mean != 0.0);
        let square = |kernel: &ScalarKernel| {
            kernel.variance + if is_count { 0.0 } else { (kernel.mean - pivot).powi(2) }
        };
        let mean_square = moved.clone().map(|kernel| kernel.weight * square(kernel)).sum::<f64>()
            / moved.map(|kernel| kernel.weight).sum::<f64>();
        for (label, smooth) in self.design.variables.iter().zip(&solution.predictors[SHIFT].smooths) {
            if let Some(shift) =
                smooth.as_ref().filter(|one| label.knots.is_empty() && !one.scatter.is_empty())
            {
                odd_spreads::add_to(&mut stretch, (self.design, label), shift, mean_square);
            }
        }
        let trend = Trend {
            pivot: if is_count { 0.0 } else { pivot },
            shift,
            stretch,
            odds,
            counts_rows_once: self.design.covariates() > 0,
            slight_noise,
            follows_stated_se: self.response.law.is_some(),
            population: Vec::new(),
        };
        let optimism = optimism + solution.smooths().map(|smooth| smooth.degrees_of_freedom).sum::<f64>();
        Ok(Regressed { kernels, trend, converged, optimism })
    }
}
