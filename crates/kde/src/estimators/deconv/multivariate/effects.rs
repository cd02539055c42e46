//! A prior for effects across conditions, as in mash (Urbut, Wang, Carbonetto and Stephens).
//!
//! Every kernel is centred at 0, and is one of a few shapes at one of many sizes. The fixed shapes are each column
//! alone, all columns independently, and all equally. The others are learned, by factor analysis.

use rayon::prelude::*;

use super::atoms::Zeros;
use super::component::{Choice, SpectralKernel, Subspace, Target};
use super::em::background_weight;
use super::free::backgrounds;
use super::sample::Sample;
use super::uncertainty::{Spike, chi_squares, integrated_variance};
use super::{Fitting, directions, grid, precise_rows, weights};
use crate::data::points::Points;
use crate::density::e_step::EStep;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::Deconvolved;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, dot, moved};
use crate::numeric::random;
use crate::progress::Activity;

/// A learned shape.
#[derive(Clone)]
struct Shape {
    /// Of size 1: its variances, in units of the typical noise, sum to 1.
    covariance: Covariance,
    /// One for each size.
    weights: Vec<f64>,
    /// The factors as last fitted, with the noise and the residual variances that they were fitted at, and the size.
    fitted: Option<(SpectralKernel, Vec<f64>, Vec<f64>, f64)>,
}

#[derive(Clone)]
struct Effects {
    null_weight: f64,
    null_target: Option<Target>,
    learned: Vec<Shape>,
    fixed: Vec<Kernel>,
    penalty: f64,
    criterion: f64,
    converged: bool,
}

struct Fitter<'a> {
    sample: Sample<'a>,
    sizes: &'a [f64],
    background: &'a Kernel,
    cost: f64,
}

/// `None` if it has no hope of beating the `free` mixture. `whole` is the one kernel of all rows.
pub fn fit(problem: &Fitting, free: &Deconvolved, whole: &SpectralKernel) -> Result<Option<Deconvolved>> {
    problem.progress.report(Activity::FittingEffects);
    let (d, noise, rows) = (problem.points.dimensions(), problem.scales.noise, problem.points.total_weight());
    let sample = |most: usize| {
        let points = problem.points.first(most.max(tuning::EFFECT_CELLS[0] / d));
        grid::binned(&points, tuning::CELL_WIDTH).unwrap_or(points)
    };
    let (first, last) = (sample(0), sample(tuning::EFFECT_CELLS[1] / d));
    let (sizes, broad) = (sizes(&last, noise), backgrounds(whole, rows).collect::<Vec<_>>());
    let fitter = |points| {
        let sample = Sample::new(points, noise, None, problem.progress);
        Fitter { cost: problem.cost(sample.rows), sample, sizes: &sizes, background: &broad[0] }
    };
    let searching = fitter(&first);
    let plain = searching.run(start(noise, &sizes, Vec::new()), 1)?;
    let strong = searching.strong_rows(&plain)?;
    let (mut best, most) = (plain.clone(), (strong.iter().sum::<f64>() / (d as f64 + 10.0)) as usize);
    let logs = EStep::new(&Mixture::new(free.kernels.clone()).normalised(), &first)
        .log_densities(problem.progress)?;
    let to_beat = free.optimism - dot(&logs, &first.weights.column(0));
    for counts in tuning::LEARNED_SHAPES {
        // One start may miss a shape, so the search goes on to about twice as many as it has found.
        if counts[0] > 2 * best.learned.len() + 1 {
            break;
        }
        let attempt = |count: usize| {
            let mut generator = random::stream(problem.seed, count as u64);
            let learned = directions::clustered(&first, noise, &strong, count, &mut generator);
            searching.run(searching.with_shapes(&plain, learned), tuning::EFFECT_ROUNDS[0])
        };
        let fits =
            counts.into_par_iter().filter(|&count| count <= most).map(attempt).collect::<Result<Vec<_>>>()?;
        let before = best.criterion;
        best =
            fits.into_iter().fold(best, |best, fit| if fit.criterion < best.criterion { fit } else { best });
        if best.criterion - to_beat > before - best.criterion + tuning::HOPELESS_LEAD {
            return Ok(None);
        }
    }
    // A shape that the first sample had no use for may suit a few rows of the last.
    let polishing = fitter(&last);
    let mut revived = start(noise, &sizes, best.learned);
    revived.fixed.iter_mut().for_each(|kernel| kernel.weight *= 0.01);
    revived.fixed.extend(best.fixed.iter().cloned());
    revived.null_weight = best.null_weight;
    let mut best = polishing.run(merged_twins(revived), tuning::EFFECT_ROUNDS[1])?;
    let shaped = 1 + best.learned.len() * sizes.len();
    if let Some(start) = precise_rows::widened(&polishing.sample, polishing.mixture(&best), shaped)? {
        polishing.reshape(&mut best, &start)?;
    }
    let mut kernels = polishing.averaged(&best);
    kernels.extend(broad.iter().cloned());
    Ok(Some(Deconvolved {
        kernels,
        optimism: best.penalty * rows / polishing.sample.rows,
        converged: best.converged,
    }))
}

/// A geometric grid of total variances, in units of the noise, up to that of the largest row.
fn sizes(points: &Points, noise: &[f64]) -> Vec<f64> {
    let excess = |row: usize| {
        let observed = (0..noise.len()).filter(|&a| !points.values.get(row, a).is_nan());
        let excess = |a| {
            (points.values.get(row, a).powi(2)
                - 4.0 * (points.noise_entry(row, a, a) - noise[a].powi(2)).max(0.0))
                / noise[a].powi(2)
        };
        observed.map(|a| excess(a) - 1.0).sum::<f64>()
    };
    let span = (0..points.len()).map(excess).fold(4.0, f64::max) / tuning::SMALLEST_SIZE;
    let steps = span.log2().ceil().min(tuning::MOST_SIZES as f64 - 1.0);
    (0..=steps as usize).map(|step| tuning::SMALLEST_SIZE * span.powf(step as f64 / steps)).collect()
}

/// Half the weight is the null's, and the three kinds of fixed shape share the rest.
fn start(noise: &[f64], sizes: &[f64], learned: Vec<Shape>) -> Effects {
    let (d, weight) = (noise.len(), 1.0 / (6 * sizes.len()) as f64);
    let kernel = |weight: f64, covariance| Kernel::new(weight, vec![0.0; d], covariance);
    let mut fixed = Vec::new();
    for (step, size) in sizes.iter().enumerate() {
        let each: Vec<f64> = noise.iter().map(|sd| sd * (size / d as f64).sqrt()).collect();
        fixed.push(kernel(weight, Covariance::diagonal(each.iter().map(|sd| sd * sd).collect())));
        fixed.push(kernel(weight, Covariance::low_rank(vec![0.0; d], each)));
        // One value says little of its variance, so a coarser grid serves.
        for column in (0..d).filter(|_| step % 2 == (sizes.len() - 1) % 2) {
            let variances = (0..d).map(|a| f64::from(a == column) * size * noise[a].powi(2)).collect();
            fixed.push(kernel(2.0 * weight / d as f64, Covariance::diagonal(variances)));
        }
    }
    Effects {
        null_weight: 0.5,
        null_target: None,
        learned,
        fixed,
        penalty: 0.0,
        criterion: f64::INFINITY,
        converged: false,
    }
}

fn merged_twins(mut effects: Effects) -> Effects {
    for kernel in std::mem::take(&mut effects.fixed) {
        let same_rank = |other: &Kernel| other.covariance.is_diagonal() == kernel.covariance.is_diagonal();
        match effects.fixed.iter_mut().find(|other| same_rank(other) && other.covariance == kernel.covariance)
        {
            Some(twin) => twin.weight += kernel.weight,
            None => effects.fixed.push(kernel),
        }
    }
    effects
}

impl Fitter<'_> {
    fn dimensions(&self) -> usize {
        self.sample.typical_noise.len()
    }

    /// The null, the learned shapes, the fixed ones and the background, in that order.
    fn mixture(&self, effects: &Effects) -> Mixture {
        let origin = || vec![0.0; self.dimensions()];
        let mut kernels = vec![Kernel::atom(effects.null_weight, origin())];
        for shape in &effects.learned {
            let sized = |(&size, &weight)| Kernel::new(weight, origin(), shape.covariance.scaled(size));
            kernels.extend(self.sizes.iter().zip(&shape.weights).map(sized));
        }
        kernels.extend(effects.fixed.iter().cloned());
        kernels.push(Kernel { weight: background_weight(self.sample.rows), ..self.background.clone() });
        Mixture::new(kernels).normalised()
    }

    /// For each point, its weight times the chance that it has a clear effect in several columns.
    fn strong_rows(&self, plain: &Effects) -> Result<Vec<f64>> {
        let (mixture, points) = (self.mixture(plain), self.sample.points);
        let is_strong = |kernel: &Kernel| {
            let variances = kernel.covariance.variances();
            variances.iter().all(|&variance| variance > 0.0)
                && self.size_of(&variances) > 2.0 * (self.dimensions() as f64).sqrt()
        };
        let strong: Vec<usize> =
            (0..mixture.kernels.len()).filter(|&k| is_strong(&mixture.kernels[k])).collect();
        let tasks = self.sample.e_step(&mixture, points)?.fold(
            self.sample.progress,
            &|chances: &mut Vec<f64>, table| {
                let chance = |at: usize| strong.iter().map(|&k| table.responsibilities(k)[at]).sum::<f64>();
                chances
                    .extend(table.rows.clone().enumerate().map(|(at, row)| chance(at) * points.weight(row)));
            },
        )?;
        Ok(tasks.concat())
    }

    fn size_of(&self, variances: &[f64]) -> f64 {
        variances.iter().zip(self.sample.typical_noise).map(|(variance, sd)| variance / (sd * sd)).sum()
    }

    /// `directions` are unit vectors, in units of the noise.
    fn with_shapes(&self, plain: &Effects, directions: Vec<Vec<f64>>) -> Effects {
        let (noise, weight) = (
            self.sample.typical_noise,
            (1.0 - plain.null_weight) / (directions.len() * self.sizes.len()) as f64,
        );
        let shape = |direction: Vec<f64>| {
            let loadings: Vec<f64> =
                direction.iter().zip(noise).map(|(entry, sd)| 0.9 * entry * sd).collect();
            let floor = loadings.iter().map(|loading| 0.2 * loading * loading).collect();
            Shape {
                covariance: Covariance::low_rank(floor, loadings),
                weights: vec![weight; self.sizes.len()],
                fitted: None,
            }
        };
        Effects {
            learned: directions.into_iter().map(shape).collect(),
            criterion: f64::INFINITY,
            ..plain.clone()
        }
    }

    /// Alternates many steps of EM for the weights with one for the shapes.
    fn run(&self, mut effects: Effects, rounds: usize) -> Result<Effects> {
        let (count, mut last, mut gain) = (self.sizes.len(), f64::INFINITY, 0.0);
        for _ in 0..rounds {
            let (weights, freedom) = weights::improved(&self.sample, &self.mixture(&effects))?;
            let least = tuning::NEGLIGIBLE_ROWS / self.sample.rows;
            let mut weights = weights.into_iter().map(|weight| weight.max(least));
            effects.null_weight = weights.next().expect("the null is first");
            effects
                .learned
                .iter_mut()
                .for_each(|shape| shape.weights = weights.by_ref().take(count).collect());
            effects.fixed.iter_mut().zip(weights).for_each(|(kernel, weight)| kernel.weight = weight);
            effects.fixed.retain(|kernel| kernel.weight * self.sample.rows > tuning::LEAST_EFFECT_ROWS);

            let mixture = self.mixture(&effects);
            let log_likelihood = self.reshape(&mut effects, &mixture)?;
            let parameters = |shape: &Shape| {
                let (factors, _, residuals, _) = shape.fitted.as_ref().expect("it was just fitted");
                factors.form.parameters(self.dimensions())
                    + residuals.iter().filter(|&&residual| residual > 0.0).count() as f64
            };
            effects.penalty = self.cost * (freedom + effects.learned.iter().map(parameters).sum::<f64>());
            effects.criterion = effects.penalty - log_likelihood;
            if (last - effects.criterion).abs()
                < tuning::EFFECT_TOLERANCE[0] + tuning::EFFECT_TOLERANCE[1] * effects.penalty
            {
                gain = 0.0;
                break;
            }
            (gain, last) = (last - effects.criterion, effects.criterion);
        }
        effects.converged = gain <= tuning::UNSETTLED_GAIN * self.sample.rows * self.dimensions() as f64;
        Ok(effects)
    }

    /// Takes a step for the null's width and the learned shapes, and returns the log-likelihood of its `start`.
    fn reshape(&self, effects: &mut Effects, start: &Mixture) -> Result<f64> {
        let count = self.sizes.len();
        let (log_likelihood, mut targets) = self.sample.targets(start, 1 + effects.learned.len() * count)?;
        let shapes = effects.learned.iter().zip(targets[1..].chunks(count));
        let shapes =
            shapes.map(|(shape, targets)| self.refitted(shape, targets)).collect::<Result<Vec<_>>>()?;
        (effects.learned, effects.null_target) =
            (shapes.into_iter().flatten().collect(), targets.swap_remove(0));
        Ok(log_likelihood)
    }

    /// Pools the sizes, each weighted by its Fisher information about the shape's axes, and takes a step of
    /// principal-axis factoring. `None` if the shape holds too few rows.
    fn refitted(&self, shape: &Shape, targets: &[Option<Target>]) -> Result<Option<Shape>> {
        let (d, floor) =
            (self.dimensions(), shape.covariance.as_low_rank().expect("a shape is factored").floor());
        let mean_floor = self.size_of(floor) / d as f64;
        let information = |size: f64| size / (1.0 + size) / (1.0 + size * mean_floor);
        let (mut covariance, mut noise, [mut total, mut size, mut rows]) =
            (Matrix::zeros(d), Matrix::zeros(d), [0.0; 3]);
        for (&own_size, target) in
            self.sizes.iter().zip(targets).filter_map(|(size, target)| Some((size, target.as_ref()?)))
        {
            let weight = information(own_size) * target.rows;
            covariance = covariance.plus(weight, &target.covariance);
            covariance.add_outer(weight, &target.mean);
            noise = noise.plus(weight, target.noise.dense());
            (total, size, rows) = (total + weight, size + weight * own_size, rows + target.rows);
        }
        if rows < 2.0 * tuning::FEWEST_ROWS {
            return Ok(None);
        }
        let (covariance, noise, size) =
            (covariance.scaled(1.0 / total), noise.scaled(1.0 / total), size / total);
        let unique = Matrix::diagonal(d, |a| size * floor[a]);
        let target = Target {
            rows: rows.min(total / information(size)),
            mean: vec![0.0; d],
            covariance: covariance.clone().plus(-1.0, &unique),
            noise: unique.plus(1.0, &noise).into(),
            outside: 1.0,
        };
        let factors = SpectralKernel::of(&target, &Subspace::whole(d), Choice::WithoutFloor(self.cost))?;
        let common =
            Covariance::low_rank(vec![0.0; d], factors.loadings(|j| factors.variances[j] - factors.floor));
        let residuals: Vec<f64> = (0..d).map(|a| covariance[(a, a)] - common[(a, a)]).collect();
        let fitted = common.plus_diagonal(|a| residuals[a].max(0.0));
        let own_size = self.size_of(&fitted.variances());
        Ok((own_size > 0.0).then(|| Shape {
            covariance: fitted.scaled(1.0 / own_size),
            weights: shape.weights.clone(),
            fitted: Some((factors, (0..d).map(|a| noise[(a, a)]).collect(), residuals, own_size)),
        }))
    }

    /// The kernels, averaged over what the rows leave open of the null's width and of the learned shapes.
    fn averaged(&self, effects: &Effects) -> Vec<Kernel> {
        let d = self.dimensions();
        let mut kernels = effects.fixed.clone();
        let null = Kernel::atom(effects.null_weight, vec![0.0; d]);
        kernels.extend(match &effects.null_target {
            Some(target) => {
                let excess =
                    |a: usize| (target.covariance[(a, a)] + target.mean[a].powi(2)) / target.noise[(a, a)];
                let variance = integrated_variance(
                    1.0 + (0..d).map(excess).sum::<f64>() / d as f64,
                    target.rows * d as f64,
                );
                // The rows cannot tell the null from the smallest sizes, so its width is not theirs to set alone.
                let floor = target.noise.scaled(variance.min(tuning::SMALLEST_SIZE)).variances();
                let wide = Kernel { covariance: Covariance::diagonal(floor.clone()), ..null };
                Zeros::of(&vec![0.0; d], 1, 0.0, target.rows).split(wide, &floor)
            }
            None => vec![null],
        });
        for shape in &effects.learned {
            let Some((factors, noise, residuals, own_size)) = &shape.fitted else { continue };
            let (rows, rank) = (factors.rows, factors.variances.len());
            let spikes: Vec<Spike> = factors
                .variances
                .iter()
                .map(|&variance| Spike::of(variance, (d - rank) as f64 / rows))
                .collect();
            let leakage = spikes.iter().map(|spike| spike.leakage).sum::<f64>() / rows;
            let excess: Vec<f64> =
                residuals.iter().zip(noise).map(|(residual, noise)| residual / noise).collect();
            let floor = |a: usize| {
                noise[a]
                    * ((1.0 + integrated_variance(1.0 + excess[a], rows - rank as f64)) * (1.0 + leakage)
                        - 1.0)
            };
            let floor: Vec<f64> = (0..d).map(floor).collect();
            let covariance =
                Covariance::low_rank(floor.clone(), factors.loadings(|j| spikes[j].variance - 1.0));
            let of_floors: Vec<f64> =
                excess.iter().map(|excess| excess.max(0.0) - excess.max(0.0).ln_1p()).collect();
            let zeros = Zeros::of(&moved(&chi_squares(factors), rows, &of_floors), rank + 1, 0.0, rows);
            for part in zeros.split(Kernel::new(1.0, vec![0.0; d], covariance), &floor) {
                let sized = |(size, weight): (&f64, &f64)| {
                    Kernel::new(
                        weight * part.weight,
                        part.mean.clone(),
                        part.covariance.scaled(size / own_size),
                    )
                };
                let held = self
                    .sizes
                    .iter()
                    .zip(&shape.weights)
                    .filter(|(_, weight)| **weight * self.sample.rows > tuning::LEAST_EFFECT_ROWS);
                kernels.extend(held.map(sized));
            }
        }
        kernels
    }
}
