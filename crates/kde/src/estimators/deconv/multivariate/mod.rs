//! `deconv` in two or more dimensions. A free mixture competes with a prior for effects across conditions.

mod atoms;
pub mod component;
mod departures;
mod directions;
mod effects;
pub mod em;
mod free;
pub mod grid;
mod precise_rows;
mod projection;
pub mod sample;
mod search;
pub mod slight_shift;
pub mod starts;
mod ties;
mod uncertainty;
mod weights;

use component::SpectralKernel;

use super::Deconvolved;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::EStep;
use crate::density::e_step::products::FEWEST_DIMENSIONS;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::{multivariate as tuning, parameter_cost};
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, dot};
use crate::progress::Progress;

/// What sets the scale of each coordinate.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// The typical noise sd.
    pub noise: &'a [f64],
    pub median: &'a [f64],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Full,
    /// The free mixture on the first sample alone, for a pilot estimate.
    Quick,
}

struct Fitting<'a> {
    points: &'a Points,
    scales: Scales<'a>,
    seed: u64,
    progress: &'a Progress,
}

impl Fitting<'_> {
    /// What one parameter costs in log-likelihood, on a sample of this many rows.
    fn cost(&self, rows: f64) -> f64 {
        let [least, by_dimension, most] = tuning::CHOICE_COST;
        parameter_cost(rows) * (least + by_dimension * self.points.dimensions() as f64).min(most)
    }
}

/// `points` are in random order.
pub fn fit(
    points: &Points,
    scales: Scales,
    seed: u64,
    effort: Effort,
    progress: &Progress,
) -> Result<Deconvolved> {
    let shared = with_shared_noise(points);
    let points = shared.as_ref().unwrap_or(points);
    let complete = nearly_all_complete(points);
    let problem = Fitting { points: complete.as_ref().unwrap_or(points), scales, seed, progress };
    let (mut chosen, whole) = free::fit(&problem, effort)?;
    if effort == Effort::Full
        && may_be_effects(&problem, &chosen, &whole)?
        && let Some(effects) = effects::fit(&problem, &chosen, &whole)?
    {
        chosen = averaged(&problem, [chosen, effects])?;
    }
    if effort == Effort::Full {
        let noise = typical_covariance(problem.points, scales.noise);
        chosen.kernels = ties::with_ties(chosen.kernels, &noise, problem.points.total_weight());
        chosen = departures::offer(&problem, chosen, &noise)?;
        chosen.kernels = slight_shift::with_zeros(chosen.kernels, scales.noise);
    }
    Ok(Deconvolved { kernels: Mixture::new(chosen.kernels).normalised().kernels, ..chosen })
}

/// The points with one noise, if each gives the same as its own. The fit should not depend on how that is written,
/// and its steps, grids and budgets all depend on the form.
fn with_shared_noise(points: &Points) -> Option<Points> {
    let (d, is_by_row) = (points.dimensions(), points.form.shared().is_none());
    let is_complete = |&row: &usize| !points.values.values_of(row).any(f64::is_nan);
    let model = (0..points.len()).take_while(|_| is_by_row).find(is_complete)?;
    let noise = Matrix::from_fn(d, |a, b| points.noise_entry(model, a, b));
    let agrees = |row: usize| {
        let observed: Vec<usize> = (0..d).filter(|&a| !points.values.get(row, a).is_nan()).collect();
        let pairs = observed.iter().flat_map(|&a| observed.iter().map(move |&b| (a, b)));
        pairs
            .filter(|&(a, b)| a == b || points.form == NoiseForm::Full)
            .all(|(a, b)| points.noise_entry(row, a, b) == noise[(a, b)])
    };
    (0..points.len()).all(agrees).then(|| {
        let noise = Covariance::from(noise);
        let noise = if noise.is_diagonal() { Covariance::diagonal(noise.variances()) } else { noise };
        let mut shared = Points::new(d, NoiseForm::Shared(noise));
        (shared.values, shared.weights) = (points.values.clone(), points.weights.clone());
        shared.noise.resize(points.len());
        shared
    })
}

/// The complete rows, if they share a noise and so few have gaps that the fit will not miss them. A gap would
/// otherwise deny all rows the grid or the matrix products.
fn nearly_all_complete(points: &Points) -> Option<Points> {
    if points.form.shared().is_none() || !points.has_gaps() {
        return None;
    }
    let complete = (0..points.len()).filter(|&row| !points.values.values_of(row).any(f64::is_nan));
    let complete: Vec<usize> = complete.collect();
    let worth_it = points.dimensions() >= FEWEST_DIMENSIONS || points.len() > tuning::FIRST_SAMPLE[0];
    (worth_it && complete.len() as f64 >= (1.0 - tuning::IGNORED_GAPS) * points.len() as f64)
        .then(|| points.select(complete))
}

/// The rows' shared noise, or one with these typical sds and the mean of their correlations.
fn typical_covariance(points: &Points, sds: &[f64]) -> Covariance {
    match &points.form {
        NoiseForm::Shared(noise) => noise.clone(),
        NoiseForm::Full => {
            let rows = points.len().min(tuning::SCREENED_ROWS);
            let correlation = |row: usize, a: usize, b: usize| match points.values.get(row, a)
                + points.values.get(row, b)
            {
                sum if sum.is_nan() => f64::from(a == b),
                _ => {
                    points.noise_entry(row, a, b)
                        / (points.noise_entry(row, a, a) * points.noise_entry(row, b, b)).sqrt()
                }
            };
            let mean = |a, b| (0..rows).map(|row| correlation(row, a, b)).sum::<f64>() / rows as f64;
            Covariance::from(Matrix::from_fn(sds.len(), mean)).stretched(sds)
        }
        _ => Covariance::diagonal(sds.iter().map(|sd| sd * sd).collect()),
    }
}

/// Whether 0 is near the rows' mean, and is a likelier place than most rows'.
fn may_be_effects(problem: &Fitting, free: &Deconvolved, whole: &SpectralKernel) -> Result<bool> {
    let (d, noise) = (problem.points.dimensions(), problem.scales.noise);
    if d > MAX_DENSE_DIMENSIONS {
        return Ok(false);
    }
    let judges = problem.points.first(tuning::JUDGES / 8);
    let mut places = Points::new(d, NoiseForm::Shared(typical_covariance(problem.points, noise)));
    places.push(&vec![0.0; d], &[], 1.0);
    places.push(&whole.mean, &[], 1.0);
    for row in 0..judges.len() {
        places.push(&judges.values.row(row), &[], 1.0);
    }
    let logs = |kernels: Vec<Kernel>, places: &Points| {
        EStep::new(&Mixture::new(kernels).normalised(), places).log_densities(problem.progress)
    };
    let normal = logs(vec![whole.kernel()], &places.first(2))?;
    if 2.0 * (normal[1] - normal[0]) > tuning::FARTHEST_EFFECT_MEAN + (2.0 * d as f64 + 6.0) / whole.rows {
        return Ok(false);
    }
    let logs = logs(free.kernels.clone(), &places)?;
    Ok(2 * logs[2..].iter().filter(|&&log| log <= logs[0]).count() >= judges.len())
}

/// By Akaike weights, leaving out a family that is far behind.
fn averaged(problem: &Fitting, candidates: [Deconvolved; 2]) -> Result<Deconvolved> {
    let judges = problem.points.first(4 * tuning::JUDGES);
    let scale = problem.points.total_weight() / judges.total_weight();
    let criterion = |candidate: &Deconvolved| {
        let mixture = Mixture::new(candidate.kernels.clone()).normalised();
        let logs = EStep::new(&mixture, &judges).log_densities(problem.progress)?;
        Ok::<_, crate::error::Error>(candidate.optimism - scale * dot(&logs, &judges.weights.column(0)))
    };
    let first = 1.0 / (1.0 + (criterion(&candidates[0])? - criterion(&candidates[1])?).exp());
    let mut average = Deconvolved { kernels: Vec::new(), optimism: 0.0, converged: true };
    for (candidate, weight) in candidates.into_iter().zip([first, 1.0 - first]) {
        if weight >= tuning::LEAST_FAMILY_WEIGHT {
            let scale = weight / candidate.kernels.iter().map(|kernel| kernel.weight).sum::<f64>();
            average.kernels.extend(
                candidate
                    .kernels
                    .into_iter()
                    .map(|kernel| Kernel { weight: scale * kernel.weight, ..kernel }),
            );
            average.optimism += weight * candidate.optimism;
            average.converged &= candidate.converged;
        }
    }
    Ok(average)
}
