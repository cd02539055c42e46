//! The steps that improve a solution.

use std::ops::Range;

use rayon::prelude::*;

use super::additive::{AdditiveModel, Role, Working};
use super::ascent::climb;
use super::design::Design;
use super::forms::{Freedom, Regressed};
use super::response::Response;
use super::scores::{Cavity, Fitted, ODDS, SHIFT, STRETCH, Scores};
use super::solution::{Form, Shape, Solution};
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::tuning::regression::{MOST_ROUNDS, ROWS_FOR_MIXTURE, scoring_tolerance};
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
        self.assess(&mut solution);
        Ok(solution)
    }

    /// Whether one step from the plain fit finds a term.
    pub fn shows_trend(&self, plain: &Solution, forms: &[Form]) -> Result<bool> {
        for &form in forms {
            let mut solution = self.flat(form, plain.shape.clone());
            for kernel in solution.shape.kernels.iter_mut().filter(|_| form != Form::Stretched) {
                *kernel = Component {
                    centre: kernel.centre - self.origin,
                    constraint: Constraint::Free,
                    ..*kernel
                };
            }
            self.score(&mut solution, 1.0)?;
            if solution.has_terms() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// With one kernel that moves, since the plain fit may have spent its kernels on mimicking the trend.
    /// `None` if it should have zeros, and the data have none.
    pub fn start(&self, form: Form) -> Result<Option<Solution>> {
        let (mut solution, with_zeros) =
            (self.flat(form, Shape::default()), form == Form::ShiftedBesideZeros);
        self.begin(&mut solution, Effort::Simplest(if with_zeros { Family::Spike } else { Family::Free }))?;
        Ok((!with_zeros || solution.rows_by_kind().iter().all(|&rows| rows >= 1.0)).then_some(solution))
    }

    /// True values in proportion to the noise, if with one kernel that beats no trend. Where they are weak, it is
    /// too far from no trend for a score to show it, or for scoring steps to reach it.
    pub fn proportional_start(&self) -> Result<Option<Solution>> {
        let Some(stretch) =
            AdditiveModel::proportional_to_noise(self.design).filter(|_| !self.response.is_count())
        else {
            return Ok(None);
        };
        let [mut flat, mut proportional] = [(); 2].map(|()| self.flat(Form::Stretched, Shape::default()));
        proportional.predictors[STRETCH] = stretch;
        for solution in [&mut flat, &mut proportional] {
            self.begin(solution, Effort::Simplest(Family::Free))?;
            self.assess(solution);
        }
        Ok((proportional.loss < flat.loss).then_some(proportional))
    }

    /// Gives a first mixture to a solution whose predictors are certain.
    fn begin(&self, solution: &mut Solution, effort: Effort) -> Result<()> {
        let cavity = |row: usize| {
            let [odds, shift, stretch] =
                solution.predictors.each_ref().map(|model| model.at(self.design, row).0);
            Cavity {
                row,
                weight: self.design.counts[row],
                shift,
                log_stretch: stretch.value,
                log_odds: odds.value,
            }
        };
        solution.cavities = evenly(self.design.len(), ROWS_FOR_MIXTURE).map(cavity).collect();
        self.refit(solution, effort)
    }

    pub fn solve(&self, mut start: Solution) -> Result<Solution> {
        self.score(&mut start, 1.0)?;
        self.assess(&mut start);
        let mut solution = self.learn(self.climb(start)?)?;
        for _ in 0..MOST_ROUNDS {
            let mut next = solution.clone();
            self.step(&mut next, Effort::Search, 1.0)?;
            if next.loss > solution.loss - 5.0 * scoring_tolerance(self.design.rows()) {
                break;
            }
            solution = self.learn(self.climb(next)?)?;
        }
        Ok(solution)
    }

    /// Carries the solution of a sample over to all the rows.
    pub fn extend(&self, mut solution: Solution) -> Result<Solution> {
        self.score(&mut solution, 1.0)?;
        self.assess(&mut solution);
        self.learn(self.climb(solution)?)
    }

    /// Lets labels have learned priors, if that predicts better. Where levels have a row or two, it may not.
    fn learn(&self, solution: Solution) -> Result<Solution> {
        if solution.learns || self.design.variables.iter().all(|variable| !variable.knots.is_empty()) {
            return Ok(solution);
        }
        let mut next = Solution { learns: true, ..solution.clone() };
        self.step(&mut next, Effort::Climb, 1.0)?;
        match next.loss < solution.loss - scoring_tolerance(self.design.rows()) {
            true => self.climb(next),
            false => Ok(solution),
        }
    }

    fn climb(&self, start: Solution) -> Result<Solution> {
        climb(start, self.design.rows(), |solution, length| self.step(solution, Effort::Climb, length))
    }

    fn step(&self, solution: &mut Solution, effort: Effort, length: f64) -> Result<()> {
        self.refit(solution, effort)?;
        self.score(solution, length)?;
        self.assess(solution);
        Ok(())
    }

    fn refit(&self, solution: &mut Solution, effort: Effort) -> Result<()> {
        solution.rebase_odds();
        let [moved, at_zero] = solution.rows_by_kind();
        let has_zeros =
            effort != Effort::Simplest(Family::Free) && (effort != Effort::Climb || at_zero > 0.0);
        let data =
            self.response.residuals(&solution.cavities, has_zeros && solution.form != Form::Stretched, None);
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
        solution.centre();
        Ok(())
    }

    /// One step of Fisher scoring for each predictor in turn.
    fn score(&self, solution: &mut Solution, length: f64) -> Result<()> {
        let is_shifted = solution.form != Form::Stretched;
        let has_zeros = solution.rows_by_kind().iter().all(|&rows| rows > 0.0);
        let is_free = [
            is_shifted && has_zeros && self.design.covariates() > 0,
            is_shifted,
            self.freedom == Freedom::Full,
        ];
        for predictor in [ODDS, SHIFT, STRETCH].into_iter().filter(|&predictor| is_free[predictor]) {
            self.progress.check()?;
            let mut working =
                vec![Working { residual: 0.0, information: 0.0, dispersion: 0.0 }; self.design.len()];
            working.par_chunks_mut(TASK).enumerate().for_each(|(task, working)| {
                let (rows, scores) = self.scores(solution, task);
                working
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(working, row)| *working = scores.working(row, predictor));
            });
            let learning = (solution.learns && predictor == SHIFT).then_some(self.progress);
            let model = &mut solution.predictors[predictor];
            let constant = model.constant;
            model.update(self.design, working, length, learning)?;
            // A constant alone is the mixture's to fit.
            model.constant = if model.has_terms() { model.constant } else { constant };
        }
        Ok(())
    }

    fn scores(&self, solution: &Solution, task: usize) -> (Range<usize>, Scores) {
        let rows = task * TASK..self.design.len().min((task + 1) * TASK);
        let fitted = |row: usize| {
            let own = solution.predictors.each_ref().map(|model| model.at(self.design, row));
            Fitted { predictors: own.map(|(effect, _)| effect), unexplained: own[SHIFT].1 }
        };
        (rows.clone(), self.response.scores(rows, &solution.shape.kernels, fitted))
    }

    /// Finds the loss, and the cavities for the next fit of the mixture.
    fn assess(&self, solution: &mut Solution) {
        let counts = &self.design.counts;
        let of_task = |task: usize| {
            let (rows, scores) = self.scores(solution, task);
            let sums =
                [0, 1].map(|at| rows.clone().map(|row| counts[row] * scores.fit(row)[at]).sum::<f64>());
            let chosen = rows.filter(|&row| is_among(row, ROWS_FOR_MIXTURE, counts.len()));
            (sums, Vec::from_iter(chosen.map(|row| scores.cavity(row, counts[row]))))
        };
        let tasks: Vec<_> = (0..counts.len().div_ceil(TASK)).into_par_iter().map(of_task).collect();
        let [log_likelihood, misfit] = [0, 1].map(|at| tasks.iter().map(|task| task.0[at]).sum::<f64>());
        let loss = solution.shape.penalty + solution.smooths().map(|smooth| smooth.cost).sum::<f64>()
            - log_likelihood;
        solution.loss = if loss.is_nan() { f64::INFINITY } else { loss };
        solution.misfit = misfit / self.design.rows();
        solution.cavities = tasks.into_iter().flat_map(|task| task.1).collect();
        if std::env::var("TWD").is_ok() {
            eprintln!(
                "DBG n{} f{} l{} loss {:.2} mis {:.2} {:?} Z {:?}",
                counts.len(),
                solution.form as u8,
                solution.learns,
                solution.loss,
                solution.misfit,
                solution
                    .predictors
                    .iter()
                    .map(|p| format!(
                        "{:.2}:{}",
                        p.constant,
                        p.smooths
                            .iter()
                            .enumerate()
                            .filter_map(|(i, s)| s
                                .as_ref()
                                .map(|s| format!("[{i} ev{:.1} df{:.1}]", s.evidence, s.degrees_of_freedom)))
                            .collect::<String>()
                    ))
                    .collect::<Vec<_>>(),
                solution
                    .shape
                    .kernels
                    .iter()
                    .take(6)
                    .map(|k| format!("{:.1},{:.2},{:.2}", k.rows(), k.centre, k.variance.sqrt()))
                    .collect::<Vec<_>>()
            );
        } // DBG
        if self.freedom == Freedom::Shift {
            solution.cavities.iter_mut().for_each(|cavity| cavity.shift.variance = 0.0);
        }
    }

    /// The kernels take over the constants of the shift and the stretch, so that they are the prior of an average row.
    pub fn conclude(&self, mut solution: Solution, slight_noise: Option<f64>) -> Result<Regressed> {
        solution.rebase_odds();
        let [odds, mut shift, mut stretch] =
            solution.predictors.each_ref().map(|model| model.predictor(self.design));
        let [pivot, log_scale] =
            [&mut shift, &mut stretch].map(|predictor| std::mem::take(&mut predictor.constant.value));
        solution.cavities.iter_mut().for_each(|cavity| cavity.log_stretch -= log_scale);
        let is_shifted = solution.form != Form::Stretched;
        let coarse = self.response.residuals(&solution.cavities, is_shifted, None);
        let fine = self.response.residuals(&solution.cavities, is_shifted, Some(coarse.units));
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
