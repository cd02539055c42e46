//! Decides whether the prior depends on the standard error or on covariates, and fits how.
//!
//! Steps of Fisher scoring for the shift and the stretch alternate with fits of the mixture. The mixture
//! is fitted, and the whole judged, on leave-one-out residuals, so a flexible trend cannot flatter itself.

use rayon::prelude::*;

use super::location_scale::{Evidence, Views, evidence, shifted, standardised};
use crate::data::summary::cells::{self, Cell, Pooling};
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Effect;
use crate::error::Result;
use crate::estimators::deconv::Deconvolved;
use crate::estimators::regression::additive::{AdditiveModel, Role};
use crate::estimators::regression::ascent::{Objective, climb};
use crate::estimators::regression::design::Design;
use crate::estimators::regression::population;
use crate::estimators::tuning::parameter_cost;
use crate::estimators::tuning::regression::{
    DROPPING_MARGIN, MOST_ROUNDS, NEARLY_NULL, POPULATION_ROWS, ROWS_TO_SEARCH,
};
use crate::fit::conclude;
use crate::fit::newton::{Optimum, optimise};
use crate::fit::search::{Family, search, spike_rows};
use crate::fit::tuning::{FINE, SEARCH_TOLERANCE, coarse};
use crate::likelihood::units::Units;
use crate::likelihood::{Binned, Component, Constraint};
use crate::progress::Progress;

/// The prior with a trend, if one beats `plain`, the best fit to `data` without.
pub fn fit(
    cells: &[Cell],
    design: &Design,
    data: &Binned,
    plain: &Optimum,
    progress: &Progress,
) -> Result<Option<(Deconvolved, Trend)>> {
    if design.is_empty() {
        return Ok(None);
    }
    let components: Vec<Component> = plain.components.iter().map(|one| data.units.restore(one)).collect();
    // Real rows are a little dependent, which among null rows can look like a shift with the noise.
    let is_nearly_null = cells::quantile(cells, 1.0 - NEARLY_NULL.0, |cell| cell.value.powi(2) / cell.noise)
        < NEARLY_NULL.1.powi(2);
    let whole = Problem { cells, design, shifts_with_noise: !is_nearly_null, progress };
    let mut origins = vec![None];
    origins.extend((!is_nearly_null || design.has_covariates()).then_some(Some(data.units.origin)));

    // Rows with covariates are a sample in random order, so the search can use the first.
    let is_large = design.is_shuffled && cells.len() > 2 * ROWS_TO_SEARCH;
    let first = is_large.then(|| design.first(ROWS_TO_SEARCH));
    let part =
        first.as_ref().map_or(whole, |design| Problem { cells: &cells[..ROWS_TO_SEARCH], design, ..whole });
    let mut starts = Vec::from_iter(part.proportional_start()?);
    if design.has_covariates() || whole.shows_trend(&components, &origins)? {
        for origin in origins {
            starts.push(part.start(part.flat(origin, Vec::new()))?);
        }
    } else if starts.is_empty() {
        return Ok(None);
    }
    let mut rivals = starts.into_par_iter().map(|start| part.solve(start)).collect::<Result<Vec<_>>>()?;
    if is_large {
        let least = rivals.iter().map(|rival| rival.loss).fold(f64::MAX, f64::min);
        rivals.retain(|rival| rival.loss <= least + DROPPING_MARGIN);
        rivals = rivals.into_par_iter().map(|rival| whole.extend(rival)).collect::<Result<_>>()?;
    }
    let plain_loss =
        plain.penalty - whole.log_likelihood(&evidence(cells, &components, |_| (Effect::NONE, 0.0)));
    rivals.retain(|rival| rival.has_terms() && rival.loss < plain_loss);
    rivals.into_iter().min_by(|x, y| x.loss.total_cmp(&y.loss)).map(|best| whole.conclude(best)).transpose()
}

#[derive(Clone, Copy)]
struct Problem<'a> {
    cells: &'a [Cell],
    design: &'a Design,
    shifts_with_noise: bool,
    progress: &'a Progress,
}

#[derive(Clone)]
struct Solution {
    /// `None` if the prior only stretches about 0.
    shift: Option<AdditiveModel>,
    stretch: AdditiveModel,
    /// The mixture Z, in the data's units.
    components: Vec<Component>,
    /// The costs of the mixture and of the terms, less the leave-one-out log-likelihood.
    loss: f64,
}

impl Objective for Solution {
    fn loss(&self) -> f64 {
        self.loss
    }
}

impl Solution {
    fn has_terms(&self) -> bool {
        self.shift.iter().chain([&self.stretch]).any(AdditiveModel::has_terms)
    }

    fn left_out(&self, cell: usize) -> (Effect, f64) {
        (
            self.shift.as_ref().map_or(Effect::NONE, |shift| shift.left_out[cell]),
            self.stretch.left_out[cell].value,
        )
    }
}

impl Problem<'_> {
    fn log_likelihood(&self, evidence: &[Evidence]) -> f64 {
        self.cells.iter().zip(evidence).map(|(cell, evidence)| cell.count * evidence.log_density).sum()
    }

    /// With no terms yet. `origin` is where a shift starts from.
    fn flat(&self, origin: Option<f64>, components: Vec<Component>) -> Solution {
        let role = Role::Shift { with_noise: self.shifts_with_noise };
        let shift = origin.map(|origin| AdditiveModel::new(self.design, role, origin));
        Solution {
            shift,
            stretch: AdditiveModel::new(self.design, Role::Stretch, 0.0),
            components,
            loss: f64::MAX,
        }
    }

    /// A score test at the plain fit, which spares most data the search.
    fn shows_trend(&self, plain: &[Component], origins: &[Option<f64>]) -> Result<bool> {
        for &origin in origins {
            let centred = |one: &Component| match origin {
                Some(origin) => {
                    Component { centre: one.centre - origin, constraint: Constraint::Free, ..*one }
                }
                None => *one,
            };
            let mut solution = self.flat(origin, plain.iter().map(centred).collect());
            self.score(&mut solution, 1.0)?;
            if solution.has_terms() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// True values in proportion to the noise, if with one kernel that beats no trend. Where they are weak, it is
    /// too far from no trend for a score to show it, or for scoring steps to reach it.
    fn proportional_start(&self) -> Result<Option<Solution>> {
        let Some(stretch) = AdditiveModel::proportional_to_noise(self.design) else { return Ok(None) };
        let flat = self.flat(None, Vec::new());
        let proportional = self.start(Solution { stretch, ..flat.clone() })?;
        Ok((proportional.loss < self.start(flat)?.loss).then_some(proportional))
    }

    /// Gives it one kernel, since the plain fit may have spent its kernels on mimicking the trend.
    fn start(&self, mut solution: Solution) -> Result<Solution> {
        let data = self.residuals(&solution, None, false);
        self.adopt(
            &mut solution,
            &data,
            &optimise(&data, Family::Free.simplest(&data), SEARCH_TOLERANCE, self.progress)?,
        );
        Ok(solution)
    }

    fn solve(&self, start: Solution) -> Result<Solution> {
        let mut solution = self.climb(start)?;
        for _ in 0..MOST_ROUNDS {
            let (data, mut next) = (self.residuals(&solution, None, true), solution.clone());
            self.adopt(&mut next, &data, &search(&data, self.progress)?[0]);
            if next.loss > solution.loss - parameter_cost(data.rows) {
                break;
            }
            solution = self.climb(next)?;
        }
        Ok(solution)
    }

    /// Carries the solution of the first rows over to all.
    fn extend(&self, mut solution: Solution) -> Result<Solution> {
        solution.shift.iter_mut().chain([&mut solution.stretch]).for_each(|model| model.predict(self.design));
        let growth = (self.cells.len() as f64 / ROWS_TO_SEARCH as f64).ln();
        solution.components.iter_mut().for_each(|component| component.log_rows += growth);
        self.climb(Solution { loss: f64::MAX, ..solution })
    }

    /// The best solution that alternating steps reach.
    fn climb(&self, start: Solution) -> Result<Solution> {
        climb(start, self.design.rows(), |solution, length| {
            self.score(solution, length)?;
            let data = self.residuals(solution, None, spike_rows(&solution.components) > 0.0);
            let start = solution.components.iter().map(|one| data.units.standardise(one)).collect();
            self.adopt(solution, &data, &optimise(&data, start, SEARCH_TOLERANCE, self.progress)?);
            Ok(())
        })
    }

    /// One step of Fisher scoring for the shift, and then one for the stretch.
    fn score(&self, solution: &mut Solution, length: f64) -> Result<()> {
        let Solution { shift, stretch, components, .. } = solution;
        let Some(shift) = shift else {
            let at = evidence(self.cells, components, |cell| (Effect::NONE, stretch.fitted[cell].value));
            return stretch.update(self.design, &Vec::from_iter(at.iter().map(|one| one.stretch)), length);
        };
        let fitted =
            |cell: usize| (Effect { variance: 0.0, ..shift.fitted[cell] }, stretch.fitted[cell].value);
        let at = evidence(self.cells, components, fitted);
        shift.update(self.design, &Vec::from_iter(at.iter().map(|one| one.shift)), length)?;
        self.progress.check()?;
        let at = evidence(self.cells, components, |cell| (shift.left_out[cell], stretch.fitted[cell].value));
        stretch.update_about(shift, self.design, &Vec::from_iter(at.iter().map(|one| one.stretch)), length)
    }

    /// Takes the mixture of `fit`, and judges the result.
    fn adopt(&self, solution: &mut Solution, data: &Binned, fit: &Optimum) {
        solution.components = fit.components.iter().map(|one| data.units.restore(one)).collect();
        let terms: f64 = solution.shift.iter().chain([&solution.stretch]).map(AdditiveModel::cost).sum();
        let left_out = evidence(self.cells, &solution.components, |cell| solution.left_out(cell));
        solution.loss = fit.penalty + terms - self.log_likelihood(&left_out);
    }

    /// The leave-one-out observations of Z: coarse, or fine in the given units.
    fn residuals(&self, solution: &Solution, fine: Option<Units>, with_zero: bool) -> Binned {
        let views = self.cells.iter().enumerate().map(|(index, cell)| -> Views {
            let (shift, log_stretch) = solution.left_out(index);
            standardised(cell, shift, log_stretch)
        });
        let pooling: Pooling = if fine.is_some() { FINE } else { coarse(cells::total(self.cells)) };
        match (solution.shift.is_some(), with_zero) {
            (true, true) => shifted(&views.collect::<Vec<_>>(), pooling, fine),
            _ => Binned::pooled_normal(&views.map(|views| views[0]).collect::<Vec<_>>(), pooling, fine),
        }
    }

    fn conclude(&self, solution: Solution) -> Result<(Deconvolved, Trend)> {
        let data = self.residuals(&solution, None, true);
        let fine = self.residuals(&solution, Some(data.units), true);
        let mut fitted = Deconvolved::from(conclude(search(&data, self.progress)?, &fine, self.progress)?);
        let (mut shift, mut stretch) = (
            solution.shift.as_ref().map(|shift| shift.predictor(self.design)).unwrap_or_default(),
            solution.stretch.predictor(self.design),
        );
        // The kernels take over both constants, so that they are the prior of an average row.
        let (pivot, scale) =
            (std::mem::take(&mut shift.constant.value), std::mem::take(&mut stretch.constant.value).exp());
        for kernel in &mut fitted.kernels {
            kernel.mean[0] = if kernel.mean[0] == 0.0 { 0.0 } else { pivot + scale * kernel.mean[0] };
            kernel.covariance = kernel.covariance.scaled(scale * scale);
        }
        let mut trend = Trend { pivot, shift, stretch, ..Trend::default() };
        let stride = if self.design.is_shuffled { self.cells.len().div_ceil(POPULATION_ROWS) } else { 1 };
        let placed = (0..self.cells.len()).step_by(stride).map(|cell| {
            let shift = solution.shift.as_ref().map_or(Effect::NONE, |shift| shift.fitted[cell]);
            let stretch = solution.stretch.fitted[cell];
            (
                self.cells[cell].count,
                trend.placement(
                    Effect { value: shift.value - pivot, ..shift },
                    Effect { value: stretch.value - scale.ln(), ..stretch },
                ),
            )
        });
        trend.population = population::of(
            &fitted.kernels.iter().map(ScalarKernel::of).collect::<Vec<_>>(),
            placed.collect(),
        );
        fitted.optimism += solution
            .shift
            .iter()
            .chain([&solution.stretch])
            .map(AdditiveModel::degrees_of_freedom)
            .sum::<f64>();
        Ok((fitted, trend))
    }
}
