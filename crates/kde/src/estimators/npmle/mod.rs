//! `npmle`: the Kiefer–Wolfowitz estimate, a prior of atoms with the greatest likelihood of all priors.
//!
//! Each round adds atoms at the peaks of the gradient function, then reweighs all atoms.

mod peaks;

use peaks::{GradientFunction, Peak};

use crate::data::cells::{self, Pooling};
use crate::data::points::Points;
use crate::data::summary::Observations;
use crate::density::e_step::log_densities;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::multivariate::{Scales, starts};
use crate::estimators::partition::{Partition, with_tails};
use crate::estimators::tuning::npmle::{
    FIRST_SAMPLE, GAP_PER_ROW, MOST_ATOMS, ROUNDS, SAMPLE_WORK, TARGET_GAP, WORK,
};
use crate::fit::weights;
use crate::numeric::linalg::Matrix;
use crate::numeric::random::{self, Generator, weighted_choices};
use crate::progress::Progress;

pub struct Solution {
    pub mixture: Mixture,
    /// No prior's log-likelihood is higher by more than this.
    pub gap: f64,
    /// Whether the gap is within its target.
    pub converged: bool,
}

pub fn fit(
    observations: &Observations,
    partition: &Partition,
    seed: u64,
    progress: &Progress,
) -> Result<Solution> {
    let scales = Scales { noise: &observations.typical_noise, median: &partition.median };
    let most = sample_size(&observations.points);
    let sample = (observations.points.len() > most).then(|| observations.points.first(most));
    let all = sample.as_ref().unwrap_or(&observations.points);
    let first = match observations.cells.is_empty() {
        true => (all.len() > 2 * FIRST_SAMPLE).then(|| all.first(FIRST_SAMPLE)),
        false => (all.len() > FIRST_SAMPLE / 4).then(|| {
            cells::to_points(
                &Pooling { width: 0.2, bands_per_octave: 4.0, most: FIRST_SAMPLE }.apply(&observations.cells),
            )
        }),
    };
    let mut solver = Solver {
        kernels: vec![background(all, scales)],
        scales,
        generator: random::stream(seed, 0),
        progress,
    };
    let (atoms, _) = starts::spread_out(first.as_ref().unwrap_or(all), scales, 16, &mut solver.generator);
    solver.kernels.extend(atoms.into_iter().map(|place| Kernel::atom(1.0, place)));
    if let Some(first) = &first {
        solver.solve(first)?;
    }
    let rows = observations.weight;
    let gap = solver.solve(all)? * rows / all.total_weight();

    let mut mixture = weights::mixture(&solver.kernels);
    let is_outlier = |kernel: &Kernel| !kernel.covariance.is_zero() || !partition.is_in_bulk(&kernel.mean);
    if !mixture.kernels.iter().all(is_outlier) {
        mixture.kernels.iter_mut().for_each(|kernel| kernel.outlier = is_outlier(kernel));
    }
    let converged = gap <= target_gap(rows);
    Ok(Solution { mixture: with_tails(mixture, observations), gap, converged })
}

fn target_gap(rows: f64) -> f64 {
    TARGET_GAP * (rows / 1e5).max(1.0)
}

/// The most points that are fitted. Past three dimensions, the atoms run out long before the rows do.
fn sample_size(points: &Points) -> usize {
    match points.dimensions() {
        ..=3 => usize::MAX,
        d if points.form.shared().is_some() => (SAMPLE_WORK / (d * d)).max(MOST_ATOMS),
        d => (4 * SAMPLE_WORK / (d * d * d)).max(MOST_ATOMS),
    }
}

/// A kernel that covers every point, so that none has a density of 0 before it has an atom.
fn background(points: &Points, scales: Scales) -> Kernel {
    let widest = |a: usize| {
        let squares = points.observed(a).map(|row| (points.values.get(row, a) - scales.median[a]).powi(2));
        squares.fold(scales.noise[a].powi(2), f64::max)
    };
    Kernel::new(1.0, scales.median.to_vec(), Matrix::diagonal(scales.median.len(), widest))
}

struct Solver<'a> {
    /// The background, then the atoms.
    kernels: Vec<Kernel>,
    scales: Scales<'a>,
    generator: Generator,
    progress: &'a Progress,
}

impl Solver<'_> {
    /// Returns the gap that is left.
    fn solve(&mut self, points: &Points) -> Result<f64> {
        let rows = points.total_weight();
        let target = target_gap(rows).min(GAP_PER_ROW * rows);
        self.kernels[0].weight = self.kernels[0].weight.max(1.0 / rows);
        self.reweigh(points)?;
        let rounds = (WORK / (points.len() * points.dimensions().max(3))).clamp(ROUNDS[0], ROUNDS[1]);
        let mut crowded_rounds = 0;
        for _ in 0..rounds {
            let mut peaks = self.peaks(points, target, false)?;
            if gap(&peaks, rows) <= target {
                peaks = self.peaks(points, target, true)?;
                if gap(&peaks, rows) <= target {
                    return Ok(gap(&peaks, rows));
                }
            }
            let vacancies = (MOST_ATOMS + 1).saturating_sub(self.kernels.len());
            crowded_rounds += usize::from(vacancies < MOST_ATOMS / 10);
            if crowded_rounds > 2 {
                break;
            }
            // Newton's method only doubles a tiny weight, so an atom that is sorely needed starts with some.
            let atom = |peak: Peak| {
                Kernel::atom(if peak.height > 2.0 * rows { 0.5 / rows } else { 0.0 }, peak.place)
            };
            self.kernels
                .extend(peaks.into_iter().filter(|peak| peak.height > rows).take(vacancies).map(atom));
            self.reweigh(points)?;
        }
        // A quick search can show that the target was missed, but only a thorough one that it was met.
        let least = gap(&self.peaks(points, target, false)?, rows);
        if least > target && points.len() * points.dimensions() > 4 * FIRST_SAMPLE {
            return Ok(least);
        }
        Ok(gap(&self.peaks(points, target, true)?, rows).max(least))
    }

    fn reweigh(&mut self, points: &Points) -> Result<()> {
        for _ in 0..2 {
            weights::improve(&mut self.kernels, points, 0.0, self.progress)?;
        }
        let total: f64 = self.kernels.iter().map(|kernel| kernel.weight).sum();
        self.kernels.retain(|kernel| kernel.weight > 0.0 || !kernel.covariance.is_zero());
        self.kernels.iter_mut().for_each(|kernel| kernel.weight /= total);
        Ok(())
    }

    /// Climbs from each atom, from the worst fitted points and from random ones.
    fn peaks(&mut self, points: &Points, target: f64, thorough: bool) -> Result<Vec<Peak>> {
        let log_densities = &log_densities(&weights::mixture(&self.kernels), points);
        let (count, most_steps) = if thorough { (512, 30) } else { (16 + self.kernels.len() / 2, 8) };
        // ln of what an atom at the point itself would add to the gradient function.
        let own_height = |row: usize| {
            let observed = (0..points.dimensions()).filter(|&a| !points.values.get(row, a).is_nan());
            let log_volume: f64 = observed.map(|a| points.noise_entry(row, a, a).ln() / 2.0).sum();
            points.weight(row).ln() - log_volume - log_densities.get(row, 0)
        };
        let mut heights: Vec<f64> = (0..points.len()).map(own_height).collect();
        let highest = heights.iter().copied().fold(f64::MIN, f64::max);
        heights.iter_mut().for_each(|height| *height = (*height - highest).max(-20.0).exp());
        let chances = [heights, vec![1.0; points.len()]];
        let chosen = chances.iter().flat_map(|chances| weighted_choices(&mut self.generator, chances, count));
        let filled = |row: usize| {
            let values = points.values.row(row).into_iter().zip(self.scales.median);
            values.map(|(value, &median)| if value.is_nan() { median } else { value }).collect()
        };
        let starts =
            self.kernels[1..].iter().map(|atom| atom.mean.clone()).chain(chosen.map(filled)).collect();
        let (typical_noise, progress) = (self.scales.noise, self.progress);
        GradientFunction { points, log_densities, typical_noise, tolerance: target / 10.0, progress }
            .climb(starts, most_steps)
    }
}

fn gap(peaks: &[Peak], rows: f64) -> f64 {
    peaks.first().map_or(0.0, |peak| (peak.height - rows).max(0.0))
}
