//! Chooses the number of kernels, the bandwidth and the number of sharpening steps.

use super::seeding::Seeding;
use super::sharpening::{Sharpener, Weighted};
use crate::error::Result;
use crate::estimators::tuning::kde::{
    FIRST_EXCESS, KERNELS, LEAST_GAIN, MOST_CENTRE_NUMBERS, MOST_STEPS, RESOLVED_VARIANCE, SHARPENING_WORK,
    SURELY_TRIED_KERNELS,
};
use crate::progress::Progress;

pub struct Candidate {
    pub kernels: Weighted,
    /// Of a kernel along each axis, in units of the noise.
    pub variances: Vec<f64>,
    /// The bandwidth's place in the sequence of [`squared_bandwidth`].
    bandwidth: u32,
    /// The mean squared distance of its posterior means from the pilot's, in noise variances.
    loss: f64,
}

impl Candidate {
    fn beats(&self, other: &Self) -> bool {
        self.loss < (1.0 - LEAST_GAIN) * other.loss
    }
}

/// h² in units of the noise: 1, and then an excess over 1 that about doubles each time.
fn squared_bandwidth(index: u32) -> f64 {
    1.0 + FIRST_EXCESS * (f64::from(index).exp2() - 1.0)
}

/// The first bandwidth that is at least as wide as this variance.
fn bandwidth_for(variance: f64) -> u32 {
    (1.0 + (variance - 1.0).max(0.0) / FIRST_EXCESS).log2().ceil() as u32
}

pub struct BandwidthSearch<'a> {
    /// Of the rows along each axis.
    pub variances: &'a [f64],
    pub judged: Weighted,
    pub pilot_scores: Vec<f64>,
    pub progress: &'a Progress,
}

impl BandwidthSearch<'_> {
    /// Doubles the kernels until that no longer pays. `within_cells` is the variance that binning took from `rows`.
    pub fn run(&self, rows: &Weighted, within_cells: f64, seed: u64) -> Result<Candidate> {
        let (d, total) = (self.variances.len(), rows.total());
        let mut best = self.judge(Weighted { places: vec![0.0; d], weights: vec![total] }, self.widest());
        let most =
            KERNELS[1].min(MOST_CENTRE_NUMBERS / d).min(total as usize / 2).min(2 * rows.weights.len());
        let (mut seeding, mut count, mut previous) = (Seeding::new(rows, seed), KERNELS[0], None);
        // A loss of d/n is that of estimating one mean, so the pilot can tell nothing finer.
        while count <= most && best.loss > d as f64 / total {
            while seeding.seeds() < count {
                self.progress.check()?;
                seeding.add_seed();
            }
            let (start, within_clusters) = seeding.clusters();
            let spacing = bandwidth_for(within_clusters / RESOLVED_VARIANCE);
            let sharpened = |bandwidth| self.sharpen(&start, bandwidth, rows, within_cells);
            let found = self.best_bandwidth([spacing, previous.unwrap_or(spacing)], &sharpened)?;
            previous = Some(found.bandwidth);
            if found.beats(&best) {
                best = found;
            } else if spacing == 0 && count >= SURELY_TRIED_KERNELS {
                break;
            }
            count *= 2;
        }
        Ok(best)
    }

    /// Sharpens the best of a sample's candidates on all rows.
    pub fn polish(&self, best: Candidate, rows: &Weighted) -> Result<Candidate> {
        let polished = self.sharpen(&best.kernels, best.bandwidth, rows, 0.0)?;
        Ok(if polished.loss < best.loss { polished } else { best })
    }

    /// From this bandwidth on, one kernel is the Gaussian fit.
    fn widest(&self) -> u32 {
        bandwidth_for(self.variances.iter().copied().fold(1.0, f64::max))
    }

    /// A local search from the better of two starts.
    fn best_bandwidth(
        &self,
        starts: [u32; 2],
        sharpened: &dyn Fn(u32) -> Result<Candidate>,
    ) -> Result<Candidate> {
        let (mut best, mut tried, mut next) = (sharpened(starts[0])?, vec![starts[0]], starts[1]);
        loop {
            if !tried.contains(&next) {
                tried.push(next);
                let other = sharpened(next)?;
                if other.beats(&best) {
                    best = other;
                }
            }
            let neighbours = [best.bandwidth.saturating_sub(1), self.widest().min(best.bandwidth + 1)];
            match neighbours.into_iter().find(|bandwidth| !tried.contains(bandwidth)) {
                Some(untried) => next = untried,
                None => return Ok(best),
            }
        }
    }

    /// Doubles the steps until that no longer pays, since EM run to its end fits the noise.
    fn sharpen(
        &self,
        start: &Weighted,
        bandwidth: u32,
        rows: &Weighted,
        within_cells: f64,
    ) -> Result<Candidate> {
        let sds = self.kernel_variances(bandwidth).map(|variance| (variance - within_cells).sqrt()).collect();
        let mut sharpener = Sharpener::new(rows, sds);
        let step_work = rows.weights.len() * start.weights.len() * (self.variances.len() + 8);
        let most_steps = (SHARPENING_WORK / step_work).clamp(2, MOST_STEPS);
        let mut best = self.judge(sharpener.step(start), bandwidth);
        let mut steps = 1;
        while 2 * steps <= most_steps {
            let mut kernels = best.kernels.clone();
            for _ in 0..steps {
                self.progress.check()?;
                kernels = sharpener.step(&kernels);
            }
            let further = self.judge(kernels, bandwidth);
            if !further.beats(&best) {
                return Ok(if further.loss < best.loss { further } else { best });
            }
            (best, steps) = (further, 2 * steps);
        }
        Ok(best)
    }

    /// No kernel is wider than the rows themselves.
    fn kernel_variances(&self, bandwidth: u32) -> impl Iterator<Item = f64> {
        self.variances.iter().map(move |variance| variance.clamp(1.0, squared_bandwidth(bandwidth)))
    }

    fn judge(&self, kernels: Weighted, bandwidth: u32) -> Candidate {
        // A centre is the mean of n/K rows, and the kernels are widened by its variance.
        let widening = 1.0 + kernels.weights.len() as f64 / kernels.total();
        let variances: Vec<f64> =
            self.kernel_variances(bandwidth).map(|variance| variance * widening).collect();
        let gaps = kernels.scores(&variances, &self.judged).into_iter().zip(&self.pilot_scores).enumerate();
        let loss: f64 = gaps
            .map(|(at, (own, pilot))| self.judged.weights[at / variances.len()] * (own - pilot).powi(2))
            .sum();
        Candidate { kernels, variances, bandwidth, loss: loss / self.judged.total() }
    }
}
