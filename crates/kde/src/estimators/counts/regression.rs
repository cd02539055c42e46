//! Counts whose prior moves with covariates on the scale of the link, and whose kernels widen with them.
//!
//! As for Gaussian rows, steps of Fisher scoring alternate with fits of the mixture, which sees each row's
//! leave-one-out placement.

use super::{CountFit, fit_binned};
use crate::data::counts::CountPoints;
use crate::density::counts::likelihood::softmax;
use crate::density::counts::{CountKernel, CountMixture, FARTHEST_CENTRE, VARIANCES};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::regression::additive::{AdditiveModel, Role, Working};
use crate::estimators::regression::ascent::{Objective, climb};
use crate::estimators::regression::design::Design;
use crate::estimators::tuning::counts::REGRESSION_ROWS;
use crate::estimators::tuning::regression::LEAST_OBSERVED_INFORMATION;
use crate::fit::newton::{Optimum, optimise};
use crate::fit::search::{Family, search};
use crate::fit::tuning::SEARCH_TOLERANCE;
use crate::likelihood::{Binned, Component, Constraint};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};
use crate::progress::Progress;

/// What covariates may do to the kernels.
#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    /// Move them, by an amount that is taken as known.
    Shift,
    ShiftAndStretch,
}

/// The bulk with its trend, whose population is left empty; `None` if no covariate pays its cost.
pub fn fit(
    points: &CountPoints,
    design: &Design,
    freedom: Freedom,
    progress: &Progress,
) -> Result<Option<CountFit>> {
    let problem = Problem { points, design, freedom, progress };
    let [shift, stretch] = [Role::Link, Role::Stretch].map(|role| AdditiveModel::new(design, role, 0.0));
    let mut solution = Solution { shift, stretch, kernels: Vec::new(), loss: f64::MAX };
    problem.refit(&mut solution)?;
    solution = problem.climb(solution)?;
    let best = search(&problem.cells(&solution, REGRESSION_ROWS[0]), progress)?.swap_remove(0);
    if best.components.len() > 1 {
        solution.kernels = kernels_of(&best);
        problem.refit(&mut solution)?;
        solution = problem.climb(solution)?;
    }
    if !solution.shift.has_terms() && !solution.stretch.has_terms() {
        return Ok(None);
    }
    // The kernels take over both constants, so that they are the prior of an average row. The stretch's goes
    // first, since the uncertainty of a centre joins its kernel's variance, and must not be rescaled.
    let [mut shift, mut stretch] = [&solution.shift, &solution.stretch].map(|model| model.predictor(design));
    let [offset, log_scale] =
        [&mut shift, &mut stretch].map(|predictor| std::mem::take(&mut predictor.constant.value));
    solution.stretch.left_out.iter_mut().for_each(|effect| effect.value -= log_scale);
    let [coarse, fine] = REGRESSION_ROWS.map(|most| problem.cells(&solution, most));
    let mut fitted = fit_binned(points.family, &coarse, &fine, progress)?;
    fitted.bulk.kernels.iter_mut().for_each(|kernel| *kernel = kernel.placed([offset, 1.0, 0.0]));
    fitted.bulk.trend = Some(Trend { pivot: 0.0, shift, stretch, ..Trend::default() });
    fitted.optimism += solution.shift.degrees_of_freedom() + solution.stretch.degrees_of_freedom();
    Ok(Some(fitted))
}

fn kernels_of(fit: &Optimum) -> Vec<CountKernel> {
    fit.components.iter().map(|one| CountKernel::new(one.rows(), one.centre, one.variance)).collect()
}

/// What each point says of a shift of these kernels.
pub fn shift_scores(mut points: CountPoints, kernels: &[CountKernel]) -> Vec<Working> {
    if points.placements.width() == 0 {
        points.placements = Columns::from_rows(points.len(), |_| &[0.0, 1.0, 0.0]);
    }
    working(&points, kernels, 0)
}

/// For the shift if `parameter` is 0, and for ln of the stretch if it is 1. The points are placed.
fn working(points: &CountPoints, kernels: &[CountKernel], parameter: usize) -> Vec<Working> {
    let table = Level::best().run_as::<1, _>(Scoring { points, kernels, parameter });
    (0..points.len())
        .map(|row| Working { score: table.get(row, 0), information: table.get(row, 1) })
        .collect()
}

struct Problem<'a> {
    points: &'a CountPoints,
    design: &'a Design,
    freedom: Freedom,
    progress: &'a Progress,
}

#[derive(Clone)]
struct Solution {
    shift: AdditiveModel,
    stretch: AdditiveModel,
    kernels: Vec<CountKernel>,
    loss: f64,
}

impl Objective for Solution {
    fn loss(&self) -> f64 {
        self.loss
    }
}

impl Problem<'_> {
    fn placed(&self, placement: impl Fn(usize) -> [f64; 3]) -> CountPoints {
        let mut placements = Columns::new(3);
        (0..self.points.len()).for_each(|row| placements.push(&placement(row)));
        CountPoints { placements, ..self.points.clone() }
    }

    fn left_out(&self, solution: &Solution) -> CountPoints {
        self.placed(|row| {
            let (shift, stretch) = (solution.shift.left_out[row], solution.stretch.left_out[row]);
            [
                shift.value,
                (2.0 * stretch.value).exp(),
                if self.freedom == Freedom::Shift { 0.0 } else { shift.variance },
            ]
        })
    }

    /// Up to `most` rows, evenly spaced.
    fn cells(&self, solution: &Solution, most: usize) -> Binned {
        let (all, mut some) = (self.left_out(solution), CountPoints::new(self.points.family));
        (0..all.len())
            .step_by(all.len().div_ceil(most))
            .for_each(|row| some.push_from(&all, row, all.weight(row)));
        Binned::counts(&some)
    }

    fn refit(&self, solution: &mut Solution) -> Result<()> {
        let cells = self.cells(solution, REGRESSION_ROWS[0]);
        let component =
            |one: &CountKernel| Component::new(one.weight, one.centre, one.variance.sqrt(), Constraint::Free);
        let start = match solution.kernels.is_empty() {
            true => Family::Free.simplest(&cells),
            false => solution.kernels.iter().map(component).collect(),
        };
        solution.kernels = kernels_of(&optimise(&cells, start, SEARCH_TOLERANCE, self.progress)?);
        let mixture = CountMixture::normalised(self.points.family, solution.kernels.clone());
        let logs = mixture.responsibilities(Level::best(), &self.left_out(solution)).relative_log_density;
        let log_likelihood: f64 =
            self.design.counts.iter().enumerate().map(|(row, rows)| rows * logs.get(row, 0)).sum();
        solution.loss = solution.shift.cost() + solution.stretch.cost() - log_likelihood;
        Ok(())
    }

    fn climb(&self, start: Solution) -> Result<Solution> {
        climb(start, self.design.rows(), |solution, length| {
            let factor = |stretch: &AdditiveModel, row: usize| (2.0 * stretch.fitted[row].value).exp();
            let Solution { shift, stretch, kernels, .. } = solution;
            let fitted = self.placed(|row| [shift.fitted[row].value, factor(stretch, row), 0.0]);
            shift.update(self.design, &working(&fitted, kernels, 0), length)?;
            if self.freedom == Freedom::ShiftAndStretch {
                let left_out = |row: usize| {
                    [shift.left_out[row].value, factor(stretch, row), shift.left_out[row].variance]
                };
                let scores = working(&self.placed(left_out), kernels, 1);
                stretch.update_about(shift, self.design, &scores, length)?;
            }
            self.refit(solution)
        })
    }
}

struct Scoring<'a> {
    points: &'a CountPoints,
    kernels: &'a [CountKernel],
    parameter: usize,
}

impl Vectorised for Scoring<'_> {
    /// Each row's score, and by Louis' identity its information.
    type Output = Columns;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Columns {
        let Self { points, kernels, parameter } = self;
        let (mut table, zero) = (Columns::zeros(2, points.len()), Lanes::splat(simd, 0.0));
        let (mut laws, mut shares) = (Vec::with_capacity(kernels.len()), Lanes::zeros(simd, kernels.len()));
        for kernel in kernels {
            laws.push(kernel.law(simd, points.family));
        }
        let mut terms = vec![[zero; 2]; kernels.len()];
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let (shift, factor) =
                (points.placements.load(simd, row, 0), points.placements.load(simd, row, 1));
            let added = points.placements.load(simd, row, 2);
            for (k, (kernel, law)) in kernels.iter().zip(&laws).enumerate() {
                let own = law.log_likelihood(simd, points, row);
                shares[k] = own.value + kernel.weight.ln();
                // The information is that of a normal law on the scale of the link.
                let centre = (shift + kernel.centre).max(-FARTHEST_CENTRE).min(FARTHEST_CENTRE);
                let variance = (factor * kernel.variance).max(VARIANCES[0]);
                let of_count = points.sizes.load(simd, row, 0) * points.family.unit_variances(centre);
                let precision = of_count / of_count.mul_add(variance + added, 1.0);
                terms[k] = match parameter {
                    0 => [own.gradient[0], precision],
                    _ => [
                        own.gradient[1] * variance / (variance + added) * 2.0,
                        variance * precision * variance * precision * 2.0,
                    ],
                };
            }
            softmax(&mut shares);
            let [mut score, mut square, mut complete] = [zero; 3];
            for (&share, &[own, information]) in shares.iter().zip(&terms) {
                (score, square) = (share.mul_add(own, score), (share * own).mul_add(own, square));
                complete = share.mul_add(information, complete);
            }
            table.store(row, 0, score);
            table.store(
                row,
                1,
                (complete - square + score * score).max(complete * LEAST_OBSERVED_INFORMATION),
            );
        }
        table
    }
}
