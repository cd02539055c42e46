//! The points of one stage of a fit, and each kernel's [`Target`] among them.

use rayon::prelude::*;

use super::component::Target;
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::EStep;
use crate::density::e_step::products::{FEWEST_DIMENSIONS, Products};
use crate::density::e_step::single::LARGEST_VALUE;
use crate::density::e_step::statistics::KernelStatistics;
use crate::density::e_step::table::ResponsibilityTable;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, breakdown, dot, moved};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};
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
    /// The values row after row, and a spare vector, if the rows are complete and share a diagonal noise.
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
        let by_rows = (radial.is_some() || is_plain()).then(|| points.values.to_rows(WIDEST));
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
            if count >= tuning::FEWEST_KERNELS_FOR_MEMBERS && self.points.dimensions() >= FEWEST_DIMENSIONS {
                return self.scored_on_members(&e_step, kernels);
            }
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
            let (mut gathered, level) = (vec![0.0; GATHERED * (width + 1) + WIDEST], Level::best());
            for task in &tasks {
                for ((kernel, moments), members) in
                    kernels.iter().zip(&mut moments).zip(&task.of_kernels[part * at_once..])
                {
                    self.progress.check()?;
                    for members in members.chunks(GATHERED) {
                        level.run_as::<0, _>(Gathering {
                            values,
                            members,
                            mean: &kernel.mean,
                            into: &mut gathered,
                        });
                        moments.add_outers(&gathered[..members.len() * (width + 1)]);
                    }
                }
            }
            Ok(kernels.iter().zip(&moments).map(|(kernel, moments)| self.averaged(kernel, moments)).collect())
        };
        let parts = kernels.par_chunks(at_once).enumerate().map(targets).collect::<Result<Vec<Vec<_>>>>()?;
        Ok((tasks.iter().map(|task| task.log_likelihood).sum(), parts.into_iter().flatten().collect()))
    }

    /// A row belongs to few of many kernels, and a kernel's statistics cost more than its density. So each is
    /// scored on its own members alone.
    fn scored_on_members(&self, e_step: &EStep, kernels: &[Kernel]) -> Result<(f64, Vec<Option<Target>>)> {
        let tasks = self.members_by_task(e_step, kernels.len())?;
        let target = |(k, kernel): (usize, &Kernel)| {
            let members = || tasks.iter().flat_map(|task| &task.of_kernels[k]);
            let mut own = self.points.select(members().map(|member| member.0 as usize));
            members()
                .enumerate()
                .for_each(|(at, member)| own.weights.set(at, 0, f64::from(member.1).powi(2)));
            let alone = Mixture::new(vec![kernel.clone()]).normalised();
            self.scored(kernel, &EStep::new(&alone, &own).statistics(1, self.progress)?.kernels[0])
        };
        let targets = kernels.par_iter().enumerate().map(target).collect::<Result<_>>()?;
        Ok((tasks.iter().map(|task| task.log_likelihood).sum(), targets))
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
        let noise: Vec<f64> = (0..m).map(|a| self.points.noise_entry(0, a, a)).collect();
        let (mut covariance, share) = (Matrix::zeros(m), rows.recip());
        for a in 0..m {
            for (b, (moment, other)) in moments.row(a).iter().zip(&step).enumerate().skip(a) {
                let entry = moment * share - step[a] * other;
                (covariance[(a, b)], covariance[(b, a)]) = (entry, entry);
            }
            covariance[(a, a)] -= noise[a];
        }
        (rows > 0.0).then(|| Target {
            rows,
            mean: moved(&step, 1.0, &kernel.mean),
            covariance,
            noise: Covariance::diagonal(noise),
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

/// Each member's (y − m, 1), times the root of its weight. A row's last vector runs into the next row, so `values`
/// and `into` end with a spare one.
struct Gathering<'a> {
    values: &'a [f64],
    members: &'a [(u32, f32)],
    mean: &'a [f64],
    into: &'a mut [f64],
}

impl Vectorised for Gathering<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (width, count) = (self.mean.len(), Lanes::<S>::COUNT);
        let (padded, mut mean) = (width.next_multiple_of(count), self.mean.to_vec());
        mean.resize(padded, 0.0);
        for (at, &(row, root)) in self.members.iter().enumerate() {
            let (row, root) = (&self.values[row as usize * width..][..padded], f64::from(root));
            let into = &mut self.into[at * (width + 1)..];
            let parts = row.chunks_exact(count).zip(mean.chunks_exact(count));
            for ((values, mean), into) in parts.zip(into.chunks_exact_mut(count)) {
                ((Lanes::load(simd, values) - Lanes::load(simd, mean)) * root).store(into);
            }
            into[width] = root;
        }
    }
}

impl Members {
    /// A small membership is raised to the least or dropped, by a threshold that the row's number spreads evenly. That
    /// saves most of the moments' cost and adds no bias.
    fn add(&mut self, table: &ResponsibilityTable, points: &Points, count: usize) {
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
