//! Over-relaxed EM for a mixture seen through noise, with each kernel's form chosen by AIC.

use rayon::prelude::*;

use super::component::{Choice, SpectralKernel, Subspace, Target};
use super::precise_rows;
use super::sample::Sample;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::{Error, Result};
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{difference, moved};

#[derive(Clone)]
pub struct EmFit {
    pub components: Vec<SpectralKernel>,
    /// What its parameters cost in log-likelihood.
    pub penalty: f64,
    /// One M-step ago.
    pub log_likelihood: f64,
    /// The penalty less the log-likelihood, as both were then; lower is better.
    pub criterion: f64,
    pub converged: bool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    /// A gain in log-likelihood that counts as none: in all, and for each unit of penalty.
    pub tolerance: [f64; 2],
    /// A run that still gains too much to count as converged may take more.
    pub most_steps: usize,
}

pub struct Em<'a> {
    pub sample: &'a Sample<'a>,
    pub subspace: &'a Subspace,
    /// The one kernel that fits best, once that is known.
    pub whole: Option<&'a SpectralKernel>,
    /// What one parameter costs in log-likelihood.
    pub cost: f64,
}

impl Em<'_> {
    /// With a broad, fixed kernel that takes the odd row, which would otherwise distort a fitted one.
    pub fn mixture(&self, kernels: &[Kernel]) -> Mixture {
        let mut mixture = Mixture::new(kernels.to_vec()).normalised();
        if let Some(whole) = self.whole {
            let (kernel, widening) = (self.kernel(whole), tuning::BACKGROUND_WIDENINGS[0]);
            let noise = |a: usize| self.sample.typical_noise[a].powi(2);
            // A start may be wider than the rows in their narrow directions, and must still hold them.
            let narrowest =
                |a: usize| kernels.iter().map(|own| own.covariance[(a, a)]).fold(f64::MAX, f64::min);
            let variance =
                |a: usize| widening * (kernel.covariance[(a, a)].max(narrowest(a)) + noise(a)) - noise(a);
            let covariance = Covariance::diagonal((0..kernel.mean.len()).map(variance).collect());
            mixture.kernels.push(Kernel::new(background_weight(self.sample.rows), kernel.mean, covariance));
        }
        mixture.normalised()
    }

    /// With the radial coordinate, if the points have one.
    pub fn kernel(&self, component: &SpectralKernel) -> Kernel {
        if self.sample.radial.is_none() {
            return component.kernel();
        }
        let (m, loadings) =
            (component.mean.len(), component.loadings(|j| component.variances[j] - component.floor));
        let loadings =
            loadings.chunks(m.max(1)).flat_map(|factor| factor.iter().copied().chain([0.0])).collect();
        let covariance = Covariance::low_rank(vec![component.floor - 1.0; m + 1], loadings);
        Kernel::new(component.weight, [&component.mean[..], &[0.0]].concat(), covariance)
    }

    pub fn kernels(&self, components: &[SpectralKernel]) -> Vec<Kernel> {
        components.iter().map(|component| self.kernel(component)).collect()
    }

    /// The multiply-adds, or their equal in time, of one step for these kernels on one point.
    pub fn point_work(&self, components: &[SpectralKernel]) -> f64 {
        components.iter().map(|component| self.sample.point_work(component.form.rank)).sum()
    }

    /// Likewise on all points, with the eigendecompositions.
    pub fn step_work(&self, components: &[SpectralKernel]) -> f64 {
        let eigen = 20.0 * (self.sample.dimensions() as f64 + 16.0).powi(3);
        self.sample.points.len() as f64 * self.point_work(components) + components.len() as f64 * eigen
    }

    pub fn resume(&self, fit: &EmFit, stop: Stop) -> Result<EmFit> {
        let resumed = self.iterate(self.kernels(&fit.components), Some(fit.components.clone()), stop)?;
        // One step has no gain to judge by.
        Ok(EmFit {
            converged: if stop.most_steps > 1 { resumed.converged } else { fit.converged },
            ..resumed
        })
    }

    /// It takes two steps at least, since a start has no criterion.
    pub fn run(&self, start: Vec<Kernel>, stop: Stop) -> Result<EmFit> {
        self.iterate(start, None, Stop { most_steps: stop.most_steps.max(2), ..stop })
    }

    /// Takes one more step from wider kernels, if a few precise rows dominate any.
    pub fn reweighted(&self, fit: EmFit) -> Result<EmFit> {
        let count = fit.components.len();
        let mixture = self.mixture(&self.kernels(&fit.components));
        let Some(start) = precise_rows::widened(self.sample, mixture, count)? else { return Ok(fit) };
        Ok(EmFit { components: self.maximise(&self.expect(&start.kernels[..count])?.1, None)?, ..fit })
    }

    fn iterate(
        &self,
        kernels: Vec<Kernel>,
        mut current: Option<Vec<SpectralKernel>>,
        stop: Stop,
    ) -> Result<EmFit> {
        let (mut log_likelihood, mut targets) = self.expect(&kernels)?;
        let mut criterion =
            current.as_ref().map_or(f64::INFINITY, |known| self.penalty(known) - log_likelihood);
        let (mut length, mut small_steps, mut gain) = (1.0, 0, 0.0);
        let unsettled = tuning::UNSETTLED_GAIN * self.sample.rows * self.subspace.inside.max(1) as f64;
        for step in 1..stop.most_steps.max(tuning::STEPS[1]) {
            if step >= stop.most_steps && gain <= unsettled {
                break;
            }
            let relaxed = current.as_ref().filter(|current| length > 1.0 && current.len() == targets.len());
            let next = self.maximise(&targets, relaxed.map(|current| (&current[..], length)))?;
            let ((attained, reached), penalty) = (self.expect(&self.kernels(&next))?, self.penalty(&next));
            if relaxed.is_some() && penalty - attained > criterion {
                length = 1.0;
                continue;
            }
            log_likelihood = attained;
            gain = criterion - (penalty - log_likelihood);
            (current, targets, criterion) = (Some(next), reached, penalty - log_likelihood);
            // With noise by row, two forms can alternate for ever, so a loss counts as small.
            small_steps =
                if gain < stop.tolerance[0] + stop.tolerance[1] * penalty { small_steps + 1 } else { 0 };
            if small_steps == tuning::SMALL_STEPS || gain.abs() < 1e-3 * stop.tolerance[0] {
                gain = 0.0;
                break;
            }
            let lengthens = step > 1 && gain > 0.0 && length < tuning::LONGEST_STEP;
            length = if lengthens { length * tuning::STEP_GROWTH } else { 1.0 };
        }
        let components = self.maximise(&targets, None)?;
        let converged = gain <= unsettled;
        Ok(EmFit { penalty: self.penalty(&components), components, log_likelihood, criterion, converged })
    }

    /// The log-likelihood, and the targets of the kernels that hold enough rows to stay.
    fn expect(&self, kernels: &[Kernel]) -> Result<(f64, Vec<Target>)> {
        let (log_likelihood, targets) = self.sample.targets(&self.mixture(kernels), kernels.len())?;
        let mut targets: Vec<Target> = targets.into_iter().flatten().collect();
        // A scoring step on a few rows can overshoot until the broad kernel has them all. Without it they come back.
        if targets.is_empty() && self.whole.is_some() {
            return Self { whole: None, ..*self }.expect(kernels);
        }
        let fewest = targets.iter().map(|target| target.rows).fold(0.0, f64::max).min(tuning::FEWEST_ROWS);
        targets.retain(|target| target.rows >= fewest);
        match targets.is_empty() || !log_likelihood.is_finite() {
            true => Err(Error::Data("no kernel could be fitted to the rows".into())),
            false => Ok((log_likelihood, targets)),
        }
    }

    /// A step longer than 1 from the current components keeps their forms, since it exaggerates.
    fn maximise(
        &self,
        targets: &[Target],
        relaxed: Option<(&[SpectralKernel], f64)>,
    ) -> Result<Vec<SpectralKernel>> {
        let component = |(k, target): (usize, &Target)| {
            self.sample.progress.check()?;
            let Some((current, length)) = relaxed else {
                return SpectralKernel::of(target, self.subspace, Choice::Any(self.cost));
            };
            let (old, beyond) = (&current[k], length - 1.0);
            let mut covariance = target.covariance.clone().scaled(length);
            if covariance.size() > 0 {
                covariance = covariance.plus(-beyond, old.kernel().covariance.dense());
            }
            let mean = moved(&target.mean, beyond, &difference(&target.mean, &old.mean));
            let outside = target.outside + beyond * (target.outside - old.floor);
            let farther =
                Target { rows: target.rows, mean, covariance, noise: target.noise.clone(), outside };
            let weight = target.rows * (target.rows / old.weight).clamp(0.5, 2.0).powf(beyond);
            Ok(SpectralKernel {
                weight,
                ..SpectralKernel::of(&farther, self.subspace, Choice::Fixed(old.form))?
            })
        };
        let at_once = 256 / self.sample.points.dimensions().pow(2) + 1;
        let mut components: Vec<SpectralKernel> =
            targets.par_iter().with_min_len(at_once).enumerate().map(component).collect::<Result<_>>()?;
        let scale = self.sample.rows / components.iter().map(|component| component.weight).sum::<f64>();
        components.iter_mut().for_each(|component| component.weight *= scale);
        Ok(components)
    }

    /// AIC. But a thin kernel in widely spread data could have passed through any 1 + rank of its rows, so if it
    /// would take more to say where they lie, it pays that: its description length.
    fn penalty(&self, components: &[SpectralKernel]) -> f64 {
        let (m, d) = (self.subspace.inside, self.subspace.inside + self.subspace.outside);
        let whole = self.whole.map_or(0.0, |whole| whole.log_volume(d));
        let penalty = |component: &SpectralKernel| {
            let place = (whole - component.log_volume(d) - tuning::FREE_LOG_WIDTH * d as f64).max(0.0);
            self.cost
                * (1.0 + m as f64 + component.form.parameters(m) + (1 + component.form.rank) as f64 * place)
        };
        components.iter().map(penalty).sum()
    }

    /// The one kernel that fits best. `fallback` is its centre where a coordinate is never observed.
    pub fn single(&self, fallback: &[f64], stop: Stop) -> Result<EmFit> {
        let (points, typical) = (self.sample.points, self.sample.typical_noise);
        let observed = |(mean, &fallback): (f64, &f64)| if mean.is_nan() { fallback } else { mean };
        let mean: Vec<f64> = points.mean().into_iter().zip(fallback).map(observed).collect();
        let spread = |a: usize| {
            let (mut squares, mut weights) = (0.0, f64::MIN_POSITIVE);
            for row in points.observed(a) {
                let weight =
                    points.weight(row) * (typical[a].powi(2) / points.noise_entry(row, a, a)).min(1.0);
                squares += weight * (points.values.get(row, a) - mean[a]).powi(2);
                weights += weight;
            }
            squares / weights
        };
        let covariance = Covariance::diagonal((0..mean.len()).map(spread).collect());
        self.run(vec![Kernel::new(1.0, mean, covariance)], stop)
    }
}

/// Half a row's worth.
pub fn background_weight(rows: f64) -> f64 {
    0.5 / rows.max(100.0)
}
