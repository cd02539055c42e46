//! The search for the number of kernels, and for a few fits that are worth averaging.
//!
//! Work is counted, never timed, so the result is the same on any machine and any number of threads.

use rayon::prelude::*;

use super::component::SpectralKernel;
use super::em::{Em, EmFit, Stop};
use super::starts::{self, Split};
use crate::data::points::Points;
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::fit::stacking;
use crate::numeric::random;

/// The search on one sample.
pub struct Search<'a> {
    em: &'a Em<'a>,
    whole: &'a SpectralKernel,
    /// The points on which fits are compared row by row.
    judges: Points,
    /// The work that each of growing, varying and polishing may take.
    budget: f64,
    /// The rows that the fit is for, which may be more than the sample's.
    all_points: usize,
    seed: u64,
}

impl<'a> Search<'a> {
    pub fn new(em: &'a Em<'a>, whole: &'a SpectralKernel, all_points: usize, seed: u64) -> Self {
        let points = em.sample.points;
        let judges = points.select((0..points.len()).step_by(points.len().div_ceil(tuning::JUDGES)));
        let budget = tuning::STAGE_WORK * if em.sample.is_quick() { 1.0 } else { tuning::BY_ROW_ALLOWANCE };
        Self { em, whole, judges, budget, all_points, seed: seed ^ points.len() as u64 }
    }

    /// Whether the budget would pay for one more round of growth from these fits.
    pub fn can_grow(&self, fits: &[(EmFit, f64)]) -> bool {
        self.round_work(&fits[0].0, tuning::STEPS[0]) <= self.budget
    }

    /// Refits the fits of a smaller sample, tries more and fewer kernels, and keeps the best few. Also says whether
    /// a limit stopped the growth while it gained much.
    pub fn improve(&self, mut fits: Vec<(EmFit, f64)>) -> Result<(Vec<(EmFit, f64)>, bool)> {
        fits.truncate(self.affordable_runs(&fits[0].0, tuning::REFITTING_SHARE).max(1));
        let refit = |(fit, _): (EmFit, f64)| self.em.resume(&fit, self.stop(&fit, 1.0));
        let mut fits = fits.into_par_iter().map(refit).collect::<Result<Vec<_>>>()?;
        let before = best(&fits).components.len();
        let is_truncated = self.grow(&mut fits)?;
        if best(&fits).components.len() > before {
            self.prune(&mut fits)?;
            self.vary(&mut fits)?;
        }
        Ok((self.weighed(fits)?, is_truncated))
    }

    /// For a table that is too large to search: doubles the kernels of the best fits, on this sample of it, for as long
    /// as that would pay on all its rows. Returns whether a limit stopped it while it gained much.
    pub fn refine(&self, fits: &mut Vec<(EmFit, f64)>) -> Result<bool> {
        let (mut refined, mut is_truncated) = (Vec::new(), false);
        for (fit, _) in fits.iter().take(tuning::FITS[0]) {
            let Some((finer, gains_much)) = self.doubled(fit)? else { break };
            refined.push((finer, 1.0));
            is_truncated |= gains_much;
        }
        if !refined.is_empty() {
            *fits = refined;
        }
        Ok(is_truncated)
    }

    /// `None` if the first doubling does not pay.
    fn doubled(&self, fit: &EmFit) -> Result<Option<(EmFit, bool)>> {
        if self.finer_start(fit).is_none() {
            return Ok(None);
        }
        let steps = |most_steps| Stop { tolerance: [0.0; 2], most_steps };
        let (mut fit, mut last_gain) = (self.em.resume(fit, steps(2))?, None);
        let share = self.em.sample.points.len() as f64 / self.all_points as f64;
        while let Some(start) = self.finer_start(&fit) {
            let finer = self.em.run(start, steps(tuning::STEPS[0]))?;
            // Half of the penalty is what chance gains on the sample. The other half is the error of the
            // estimates, which all the rows will make smaller.
            let penalty = (finer.penalty - fit.penalty) * (1.0 + share) / 2.0;
            let gain = (finer.log_likelihood - fit.log_likelihood - penalty) / self.em.sample.rows;
            if gain < tuning::LEAST_REFINING_GAIN {
                return Ok(last_gain.map(|_| (fit, false)));
            }
            (fit, last_gain) = (finer, Some(gain));
        }
        Ok(last_gain.map(|gain| (fit, gain > tuning::LARGE_GAIN)))
    }

    /// With as many kernels split as the size of the table allows, if that is a quarter of them at least.
    fn finer_start(&self, fit: &EmFit) -> Option<Vec<Kernel>> {
        let (count, work) = (fit.components.len(), self.em.point_work(&fit.components));
        let allowed = count as f64 * tuning::REFINED_POINT_WORK * self.all_points as f64 / work;
        let more = (allowed as usize).min(tuning::MOST_KERNELS).saturating_sub(count);
        (4 * more >= count).then(|| starts::split(self.em, &fit.components, more, Split::SideBySide))?
    }

    /// The shortest runs, with the kernels of this fit, that a share of the budget pays for.
    fn affordable_runs(&self, fit: &EmFit, share: f64) -> usize {
        (share * self.budget / (tuning::STEPS[0] as f64 * self.em.step_work(&fit.components))) as usize
    }

    /// Takes the fits as near to convergence as the budget allows, which is one step at least.
    pub fn polish(&self, fits: Vec<(EmFit, f64)>) -> Result<Vec<(EmFit, f64)>> {
        let work: f64 = fits.iter().map(|(fit, _)| self.em.step_work(&fit.components)).sum();
        let stop = Stop {
            tolerance: self.tolerance(tuning::POLISH_TOLERANCE),
            most_steps: ((self.budget / work) as usize).clamp(1, tuning::MOST_POLISH_STEPS),
        };
        let polished = |(fit, _): &(EmFit, f64)| {
            let polished = self.em.resume(fit, stop)?;
            Ok([self.halved(&polished, fits.len())?, Some(polished)])
        };
        let pairs = fits.par_iter().map(polished).collect::<Result<Vec<_>>>()?;
        self.weighed(pairs.into_iter().flatten().flatten().collect())
    }

    /// Halves every kernel and takes only a few steps. The halves follow a bend in the rows, but have no time to fit
    /// what is chance, so each pair is charged for its bend alone.
    fn halved(&self, fit: &EmFit, fits: usize) -> Result<Option<EmFit>> {
        let (m, count) = (self.em.subspace.inside, fit.components.len());
        let work = (2 * tuning::HALVED_STEPS * fits) as f64 * self.em.step_work(&fit.components);
        if count < tuning::FEWEST_KERNELS_TO_HALVE
            || m > tuning::MOST_DIMENSIONS_TO_HALVE
            || work > self.budget
        {
            return Ok(None);
        }
        let Some(start) = starts::split(self.em, &fit.components, count, Split::SideBySide) else {
            return Ok(None);
        };
        let penalty = fit.penalty + self.em.cost * ((start.len() - count) * (m.max(2) - 1)) as f64;
        let halved = self.em.run(start, Stop { tolerance: [0.0; 2], most_steps: tuning::HALVED_STEPS })?;
        let criterion = penalty - halved.log_likelihood;
        Ok(Some(EmFit { penalty, criterion, converged: fit.converged, ..halved }))
    }

    fn growth(&self) -> f64 {
        tuning::GROWTH[usize::from(self.em.subspace.inside > tuning::FEW_DIMENSIONS)]
    }

    fn tolerance(&self, [least, by_row, by_parameter]: [f64; 3]) -> [f64; 2] {
        [least + by_row * self.em.sample.rows, by_parameter]
    }

    /// For a run with `growth` times the kernels of this fit.
    fn stop(&self, fit: &EmFit, growth: f64) -> Stop {
        let steps = self.budget / tuning::RUNS_IN_BUDGET / (growth * self.em.step_work(&fit.components));
        let most_steps = (steps as usize).clamp(tuning::STEPS[0], tuning::STEPS[1]);
        Stop { tolerance: self.tolerance(tuning::SEARCH_TOLERANCE), most_steps }
    }

    /// That of two runs with more kernels than this fit.
    fn round_work(&self, fit: &EmFit, steps: usize) -> f64 {
        2.0 * self.growth() * steps as f64 * self.em.step_work(&fit.components)
    }

    fn fresh(&self, count: usize, attempt: usize) -> Vec<Kernel> {
        starts::fresh(
            self.em,
            self.whole,
            count,
            &mut random::stream(self.seed, (count << 8 | attempt) as u64),
        )
    }

    /// Adds fits with ever more kernels, until they stop paying or the budget is spent. Returns whether they still
    /// paid much.
    fn grow(&self, fits: &mut Vec<EmFit>) -> Result<bool> {
        let most = tuning::MOST_KERNELS.min((self.em.sample.rows / tuning::ROWS_FOR_EACH_KERNEL) as usize);
        let (mut tip, mut spent, mut misses, mut nests) = (best(fits).clone(), 0.0, 0, true);
        let (mut count, mut gains_much) = (tip.components.len(), false);
        // A gain may first show at three or four kernels, as on a ring, and those cost little.
        while count < most && (misses == 0 || (misses == 1 && count <= tuning::FEW_KERNELS)) {
            let stop = self.stop(&tip, self.growth());
            let budget = if gains_much { tuning::LARGE_GAIN_WORK } else { self.budget };
            if spent + self.round_work(&tip, tuning::STEPS[0]) > budget && count > tuning::FEW_KERNELS {
                break;
            }
            spent += self.round_work(&tip, stop.most_steps);
            count = ((count as f64 * self.growth()).ceil() as usize).min(most);
            let attempt = |how: Option<Split>| {
                let start = match how {
                    Some(how) => starts::split(self.em, &tip.components, count - tip.components.len(), how),
                    None => Some(self.fresh(count, 0)),
                };
                start.map(|start| Ok((self.em.run(start, stop)?, how)))
            };
            let ways = [None, Some(Split::SideBySide), Some(Split::Nested)];
            let mut grown = ways[..2 + usize::from(nests)]
                .par_iter()
                .copied()
                .filter_map(attempt)
                .collect::<Result<Vec<_>>>()?;
            grown.sort_by(|x, y| x.0.criterion.total_cmp(&y.0.criterion));
            nests = count < tuning::FEW_KERNELS || grown[0].1 == Some(Split::Nested);
            gains_much = tip.criterion - grown[0].0.criterion > tuning::LARGE_GAIN * self.em.sample.rows;
            tip = grown[0].0.clone();
            misses = if tip.criterion < best(fits).criterion - self.em.cost { 0 } else { misses + 1 };
            fits.extend(grown.into_iter().map(|(fit, _)| fit));
        }
        // With fewer kernels it was the rows that ran out.
        Ok(gains_much && misses == 0 && (count < most || most == tuning::MOST_KERNELS))
    }

    /// Growth takes long strides, so the best fit may have kernels to spare.
    fn prune(&self, fits: &mut Vec<EmFit>) -> Result<()> {
        for _ in 0..tuning::MOST_PRUNINGS.min(self.affordable_runs(best(fits), tuning::PRUNING_SHARE)) {
            let fit = best(fits);
            let most = tuning::PRUNING_LOSS * fit.penalty / fit.components.len() as f64 / self.em.sample.rows;
            let Some(start) = starts::pruned(self.em, &fit.components, &self.judges, most)? else { break };
            let smaller = self.em.run(start, self.stop(fit, 1.0))?;
            let is_better = smaller.criterion < fit.criterion;
            fits.push(smaller);
            if !is_better {
                break;
            }
        }
        Ok(())
    }

    /// Adds fits from fresh starts. They err in other places, so their average errs less.
    fn vary(&self, fits: &mut Vec<EmFit>) -> Result<()> {
        let (fit, stop) = (best(fits), self.stop(best(fits), 1.0));
        let attempt = |attempt| self.em.run(self.fresh(fit.components.len(), attempt), stop);
        let count = self
            .most_fits(fit)
            .min(fit.components.len())
            .min(1 + self.affordable_runs(fit, tuning::VARYING_SHARE));
        let more = (1..count).into_par_iter().map(attempt);
        fits.extend(more.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Every fit in the average costs time for every row, when it is polished and when it denoises.
    fn most_fits(&self, fit: &EmFit) -> usize {
        let affordable = self.budget / (self.all_points as f64 * self.em.point_work(&fit.components));
        (affordable as usize).clamp(tuning::FITS[0], tuning::FITS[1])
    }

    /// The few fits that together describe the points best, with their weights, the best first.
    fn weighed(&self, fits: Vec<EmFit>) -> Result<Vec<(EmFit, f64)>> {
        let most = self.most_fits(best(&fits));
        let fits = stacking::candidates(fits, |fit| fit.criterion, f64::INFINITY, 2 * most);
        let logs = |fit: &EmFit| {
            let mixture = self.em.mixture(&self.em.kernels(&fit.components));
            self.em.sample.e_step(&mixture, &self.judges)?.log_densities(self.em.sample.progress)
        };
        let logs = fits.par_iter().map(logs).collect::<Result<Vec<_>>>()?;
        let scale = self.em.sample.rows / self.judges.total_weight();
        let counts: Vec<f64> = self.judges.weights.column(0).iter().map(|weight| scale * weight).collect();
        let criteria: Vec<f64> = fits.iter().map(|fit| fit.criterion).collect();
        let weights = stacking::stack(&criteria, &logs, &counts, most);
        Ok(fits.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect())
    }
}

fn best(fits: &[EmFit]) -> &EmFit {
    fits.iter().min_by(|x, y| x.criterion.total_cmp(&y.criterion)).expect("the search starts from one fit")
}
