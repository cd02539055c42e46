//! The points of one stage of a fit, and each kernel's [`Target`] among them.

use rayon::prelude::*;

use super::component::Target;
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::EStep;
use crate::density::e_step::products::{FEWEST_DIMENSIONS, Products};
use crate::density::e_step::single::LARGEST_VALUE;
use crate::density::e_step::statistics::KernelStatistics;
use crate::density::e_step::table::Table;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, breakdown, dot, moved};
use crate::progress::Progress;

/// Rows that are gathered for one matrix product.
const GATHERED: usize = 128;
/// 2³² over the golden ratio, whose multiples are spread most evenly.
const GOLDEN_STEP: u32 = 0x9E37_79B9;

pub struct Sample<'a> {
    pub points: &'a Points,
    pub rows: f64,
    /// The typical noise sd of each coordinate.
    pub typical_noise: &'a [f64],
    /// If the points were projected, the number of dimensions whose length is their last coordinate.
    pub radial: Option<usize>,
    /// The values row after row, if the rows are complete and share a diagonal noise.
    by_rows: Option<Vec<f64>>,
    /// Whether the points were projected, and are small enough for single precision.
    is_compact: bool,
    pub progress: &'a Progress,
}

/// The rows of one task that each kernel holds, with the roots of their weights.
#[derive(Default)]
struct Members {
    log_likelihood: f64,
    of_kernels: Vec<Vec<(u32, f32)>>,
}

impl<'a> Sample<'a> {
    pub fn new(
        points: &'a Points,
        typical_noise: &'a [f64],
        radial: Option<usize>,
        progress: &'a Progress,
    ) -> Self {
        let is_plain = || {
            let shares_diagonal = points.form.shared().is_some_and(Covariance::is_diagonal);
            shares_diagonal && points.dimensions() >= FEWEST_DIMENSIONS && !points.has_gaps()
        };
        let by_rows = (radial.is_some() || is_plain()).then(|| points.values.to_rows());
        let is_compact = radial.is_some() && points.values.all(|value| value.abs() < LARGEST_VALUE);
        Self { points, rows: points.total_weight(), typical_noise, radial, by_rows, is_compact, progress }
    }

    /// Those of a kernel's centre, which has no radial coordinate.
    pub fn dimensions(&self) -> usize {
        self.points.dimensions() - usize::from(self.radial.is_some())
    }

    /// Whether its E-step is made of matrix products.
    pub fn is_quick(&self) -> bool {
        self.by_rows.is_some()
    }

    /// The multiply-adds, or their equal in time, that one kernel of this rank costs on one point.
    pub fn point_work(&self, rank: usize) -> f64 {
        let d = self.points.dimensions();
        let linear_algebra = match &self.points.form {
            _ if self.is_quick() => d * (rank + 4),
            form if form.is_diagonal() => d * (rank + 3).pow(2),
            NoiseForm::Shared(_) if !self.points.has_gaps() => 4 * d * d,
            _ => d * d * (d + 4),
        };
        // An exponential, and a look at the responsibility.
        (linear_algebra + 80) as f64
    }

    pub fn e_step<'b>(&self, mixture: &'b Mixture, points: &'b Points) -> Result<EStep<'b>> {
        let Some(dimensions) = self.radial else { return Ok(EStep::new(mixture, points)) };
        let products = Products::radial(mixture, points, dimensions);
        let e_step = EStep::by_products(
            mixture,
            points,
            products.ok_or_else(|| breakdown("a kernel has no factors"))?,
        );
        Ok(if self.is_compact { e_step.roughly(self.rows) } else { e_step })
    }

    /// The log-likelihood, and the targets of the first `count` kernels. One without rows has none.
    pub fn targets(&self, mixture: &Mixture, count: usize) -> Result<(f64, Vec<Option<Target>>)> {
        let e_step = self.e_step(mixture, self.points)?;
        let kernels = &mixture.kernels[..count];
        let Some(values) = &self.by_rows else {
            let statistics = e_step.statistics(count, self.progress)?;
            let at_once = 256 / self.points.dimensions().pow(2) + 1;
            let targets = kernels
                .par_iter()
                .with_min_len(at_once)
                .zip(&statistics.kernels)
                .map(|(kernel, sums)| self.scored(kernel, sums));
            return Ok((statistics.log_likelihood, targets.collect::<Result<_>>()?));
        };
        let tasks = self.members_by_task(&e_step, count)?;
        // Each thread takes some kernels through one task's rows at a time, which then stay in cache.
        let (width, at_once) = (self.points.dimensions(), count.div_ceil(rayon::current_num_threads()));
        let targets = |(part, kernels): (usize, &[Kernel])| {
            let mut moments = vec![Matrix::zeros(width + 1); kernels.len()];
            let mut gathered = vec![0.0; GATHERED * (width + 1)];
            for task in &tasks {
                for ((kernel, moments), members) in
                    kernels.iter().zip(&mut moments).zip(&task.of_kernels[part * at_once..])
                {
                    self.progress.check()?;
                    for members in members.chunks(GATHERED) {
                        moments.add_outers(gather(values, members, &kernel.mean, &mut gathered));
                    }
                }
            }
            Ok(kernels.iter().zip(&moments).map(|(kernel, moments)| self.averaged(kernel, moments)).collect())
        };
        let parts = kernels.par_chunks(at_once).enumerate().map(targets).collect::<Result<Vec<Vec<_>>>>()?;
        Ok((tasks.iter().map(|task| task.log_likelihood).sum(), parts.into_iter().flatten().collect()))
    }

    /// The rows that each of the first `count` kernels holds, with the roots of their weights.
    pub fn members(&self, mixture: &Mixture, count: usize) -> Result<Vec<Vec<(u32, f32)>>> {
        let tasks = self.members_by_task(&self.e_step(mixture, self.points)?, count)?;
        Ok((0..count).map(|k| tasks.iter().flat_map(|task| &task.of_kernels[k]).copied().collect()).collect())
    }

    fn members_by_task(&self, e_step: &EStep, count: usize) -> Result<Vec<Members>> {
        e_step.fold(self.progress, &|members: &mut Members, table| members.add(table, self.points, count))
    }

    /// With one noise, the target is the members' mean, and their covariance less the noise. `moments` are those of
    /// (y − m, 1).
    fn averaged(&self, kernel: &Kernel, moments: &Matrix) -> Option<Target> {
        let (width, m) = (self.points.dimensions(), self.dimensions());
        let rows = moments[(width, width)];
        let step: Vec<f64> = (0..m).map(|a| moments[(a, width)] / rows).collect();
        let noise = |a, b| self.points.noise_entry(0, a, b);
        (rows > 0.0).then(|| Target {
            rows,
            mean: moved(&step, 1.0, &kernel.mean),
            covariance: Matrix::from_fn(m, |a, b| {
                moments[(a.min(b), a.max(b))] / rows - step[a] * step[b] - noise(a, b)
            }),
            noise: Covariance::diagonal((0..m).map(|a| noise(a, a)).collect()),
            outside: self.radial.map_or(1.0, |outside| moments[(m, m)] / rows / outside.max(1) as f64),
        })
    }

    /// A step of Fisher scoring. With z = V⁻¹(y − m) and P = V⁻¹, the gradient in C is G = mean(z zᵀ − P)/2.
    ///
    /// Extreme deconvolution (Bovy, Hogg and Roweis) steps by 2CGC, which stalls as C tends to 0. With one noise,
    /// 2VGV lands on the answer. This steps by 2BGB, where B is C plus a noise that is the smaller, the more
    /// the rows' precisions differ.
    fn scored(&self, kernel: &Kernel, sums: &KernelStatistics) -> Result<Option<Target>> {
        let (d, rows, covariance) = (kernel.mean.len(), sums.rows, kernel.covariance.dense());
        if rows < tuning::NEGLIGIBLE_ROWS {
            return Ok(None);
        }
        let precision = sums.mean_precision(kernel, self.typical_noise);
        let total = precision.inverse()?;
        let unevenness = |a: usize| (sums.precision_squares[a] / rows / precision[(a, a)].powi(2)).max(1.0);
        let scales: Vec<f64> = (0..d).map(|a| unevenness(a).powf(-0.25)).collect();
        let mut noise =
            Matrix::from_fn(d, |a, b| (total[(a, b)] - covariance[(a, b)]) * (scales[a] * scales[b]));
        let mut gradient = sums.second.clone().plus(-1.0, &sums.precision);
        gradient.add_outer(-1.0 / rows, &sums.first);
        let step = noise.clone().plus(1.0, covariance).sandwich(&gradient);

        // Where C dwarfs the noise, rounding swamps their difference.
        (0..d).for_each(|a| noise[(a, a)] = noise[(a, a)].max(0.0) + 1e-9 * total[(a, a)]);
        let noise = match (noise.inverse(), self.points.form.is_diagonal()) {
            (Ok(inverse), true) => Covariance::diagonal((0..d).map(|a| inverse[(a, a)].recip()).collect()),
            (Ok(_), false) => noise.into(),
            (Err(_), _) => Covariance::diagonal(self.typical_noise.iter().map(|sd| sd * sd).collect()),
        };
        let mean = moved(&kernel.mean, 1.0 / rows, &total.apply(&sums.first));
        Ok(Some(Target {
            rows,
            mean,
            covariance: covariance.clone().plus(1.0 / rows, &step),
            noise,
            outside: 1.0,
        }))
    }
}

/// Each member's (y − m, 1), times the root of its weight. `values` are row after row.
fn gather<'a>(values: &[f64], members: &[(u32, f32)], mean: &[f64], into: &'a mut [f64]) -> &'a [f64] {
    let width = mean.len();
    for (into, &(row, root)) in into.chunks_exact_mut(width + 1).zip(members) {
        let (row, root) = (&values[row as usize * width..][..width], f64::from(root));
        for ((entry, value), mean) in into.iter_mut().zip(row).zip(mean) {
            *entry = root * (value - mean);
        }
        into[width] = root;
    }
    &into[..members.len() * (width + 1)]
}

impl Members {
    /// A small membership is raised to the least or dropped, by a threshold that the row's number spreads evenly. That
    /// saves most of the moments' cost and adds no bias.
    fn add(&mut self, table: &Table, points: &Points, count: usize) {
        let weights: Vec<f64> = table.rows.clone().map(|row| points.weight(row)).collect();
        self.log_likelihood += dot(&weights, table.log_densities());
        let least = tuning::LEAST_MEMBERSHIP;
        let uniform =
            |row: usize| f64::from((row as u32 + 1).wrapping_mul(GOLDEN_STEP)) / f64::from(u32::MAX);
        let thresholds: Vec<f64> =
            table.rows.clone().zip(&weights).map(|(row, weight)| least * uniform(row) / weight).collect();
        self.of_kernels.resize(count, Vec::new());
        let mut found = vec![0; weights.len()];
        for (k, members) in self.of_kernels.iter_mut().enumerate() {
            let (responsibilities, mut length) = (table.responsibilities(k), 0);
            for (at, (responsibility, threshold)) in responsibilities.iter().zip(&thresholds).enumerate() {
                found[length] = at;
                length += usize::from(responsibility > threshold);
            }
            let member = |&at: &usize| {
                (
                    (table.rows.start + at) as u32,
                    ((weights[at] * responsibilities[at]).max(least) as f32).sqrt(),
                )
            };
            members.extend(found[..length].iter().map(member));
        }
    }
}
