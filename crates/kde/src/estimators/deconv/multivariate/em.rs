//! EM for a mixture seen through noise, with longer steps than extreme deconvolution takes.
//!
//! With z = V⁻¹(y − m) and P = V⁻¹, the gradient in a kernel's covariance is G = mean(z zᵀ − P)/2.
//! Extreme deconvolution (Bovy, Hogg and Roweis) steps by 2CGC, which stalls as C tends to 0. Under
//! shared noise 2VGV lands on the answer. We step by 2BGB, with B between C and V: the more the rows'
//! noise differs, the nearer to C.

use super::Scales;
use super::thinning::{Form, Subspace, Thinning};
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::{KernelStatistics, SufficientStatistics};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::numeric::linalg::{Matrix, moved};
use crate::progress::Progress;

/// A kernel that holds fewer rows is dropped.
const FEWEST_ROWS: f64 = 2.0;
/// Each successful step is this much longer than the last; past the longest, they begin again.
const STEP_GROWTH: f64 = 1.4;
const LONGEST_STEP: f64 = 8.0;

#[derive(Clone)]
pub struct Fitted {
    pub kernels: Vec<Kernel>,
    pub forms: Vec<Form>,
    pub log_likelihood: f64,
    /// The cost of the parameters, less the log-likelihood; lower is better.
    pub score: f64,
    pub converged: bool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    /// A change in log-likelihood that counts as none.
    pub tolerance: f64,
    pub most_steps: usize,
}

pub struct Em<'a> {
    pub points: &'a Points,
    pub rows: f64,
    pub scales: Scales<'a>,
    /// A broad, fixed kernel that takes the odd row, which would otherwise distort a fitted one.
    pub background: Option<&'a Kernel>,
    pub subspace: Option<&'a Subspace>,
    /// What one parameter costs in log-likelihood.
    pub cost: f64,
    pub progress: &'a Progress,
}

impl Em<'_> {
    pub fn mixture(&self, kernels: &[Kernel]) -> Mixture {
        let mut mixture = Mixture::new(kernels.to_vec()).normalised();
        let weight = 0.5 / self.rows.max(100.0);
        mixture.kernels.extend(self.background.map(|kernel| Kernel { weight, ..kernel.clone() }));
        mixture.normalised()
    }

    fn tally(&self, kernels: &[Kernel]) -> SufficientStatistics {
        SufficientStatistics::of(&self.mixture(kernels), self.points, self.scales.noise)
    }

    pub fn run(&self, kernels: Vec<Kernel>, stop: Stop) -> Result<Fitted> {
        let (mut statistics, d) = (self.tally(&kernels), self.points.dimensions());
        let forms = vec![Form { room: d, rank: d, has_floor: false }; kernels.len()];
        let mut fit = Fitted {
            kernels,
            forms,
            log_likelihood: statistics.log_likelihood,
            score: f64::INFINITY,
            converged: false,
        };
        let (mut length, mut small_steps) = (1.0, 0);
        for _ in 0..stop.most_steps {
            self.progress.check()?;
            let (kernels, forms) = self.step(&fit, &statistics, length)?;
            let reached = self.tally(&kernels);
            let parameters: f64 = kernels
                .iter()
                .zip(&forms)
                .map(|(kernel, &form)| self.parameters(kernel, form))
                .sum::<Result<f64>>()?;
            let score = self.cost * parameters - reached.log_likelihood;
            let gain = fit.score - score;
            if length > 1.0 && gain < 0.0 {
                length = 1.0;
                continue;
            }
            (fit, statistics) = (
                Fitted { kernels, forms, log_likelihood: reached.log_likelihood, score, converged: false },
                reached,
            );
            // With noise by row, two forms can alternate for ever, so a loss counts as small.
            small_steps = if gain < stop.tolerance { small_steps + 1 } else { 0 };
            if small_steps == 3 {
                fit.converged = true;
                break;
            }
            length = if gain > 0.0 && length < LONGEST_STEP { length * STEP_GROWTH } else { 1.0 };
        }
        Ok(fit)
    }

    fn step(
        &self,
        fit: &Fitted,
        statistics: &SufficientStatistics,
        length: f64,
    ) -> Result<(Vec<Kernel>, Vec<Form>)> {
        let statistics = &statistics.kernels[..fit.kernels.len()];
        let fewest = statistics.iter().map(|tally| tally.rows).fold(0.0, f64::max).min(FEWEST_ROWS);
        if fewest == 0.0 {
            return Ok((fit.kernels.clone(), fit.forms.clone()));
        }
        let total: f64 = fit.kernels.iter().map(|kernel| kernel.weight).sum();
        let kept =
            fit.kernels.iter().zip(&fit.forms).zip(statistics).filter(|(_, tally)| tally.rows >= fewest);
        kept.map(|((kernel, &form), tally)| {
            let (mut next, form) = self.step_kernel(kernel, form, tally, length)?;
            let growth = tally.rows / self.rows / (kernel.weight / total);
            next.weight = tally.rows / self.rows * growth.clamp(0.5, 2.0).powf(length - 1.0);
            Ok((next, form))
        })
        .collect()
    }

    /// Only a step of length 1 may change the kernel's form, since a longer one exaggerates.
    fn step_kernel(
        &self,
        kernel: &Kernel,
        form: Form,
        tally: &KernelStatistics,
        length: f64,
    ) -> Result<(Kernel, Form)> {
        let (d, rows) = (kernel.mean.len(), tally.rows);
        let precision = tally.mean_precision(kernel, self.scales.noise);
        let total = precision.inverse()?;
        let mut noise = total.clone().plus(-1.0, kernel.covariance.dense());
        // Where C dwarfs the noise, rounding swamps that difference.
        (0..d).for_each(|a| noise[(a, a)] = noise[(a, a)].max(0.0) + 1e-9 * total[(a, a)]);
        let unevenness = |a: usize| tally.precision_squares[a] / rows / precision[(a, a)].powi(2);
        let reach = (0..d).map(unevenness).fold(1.0, f64::max).sqrt().recip();

        let mut gradient = tally.second.clone().plus(-1.0, &tally.precision);
        gradient.add_outer(-1.0 / rows, &tally.first);
        let change = kernel.covariance.dense().clone().plus(reach, &noise).sandwich(&gradient);
        let mean = moved(&kernel.mean, length / rows, &total.apply(&tally.first));
        let wish =
            Kernel::new(kernel.weight, mean, kernel.covariance.dense().clone().plus(length / rows, &change));
        let floor_shape =
            if self.points.form == NoiseForm::Diagonal { self.scales.noise_matrix() } else { noise.clone() };
        let thinning = Thinning {
            subspace: self.subspace,
            noise: &noise,
            floor_shape: &floor_shape,
            rows,
            cost: self.cost,
        };
        if length == 1.0 { thinning.choose(&wish) } else { Ok((thinning.impose(&wish, form)?, form)) }
    }

    fn parameters(&self, kernel: &Kernel, form: Form) -> Result<f64> {
        let (d, rank) = (kernel.mean.len() as f64, form.rank as f64);
        // A thin kernel in widely spread data could have sat in many places, and some would fit by chance.
        let log_volume = |kernel: &Kernel| {
            self.scales
                .noise_matrix()
                .plus(1.0, kernel.covariance.dense())
                .ridged_cholesky()
                .map(|factor| factor.log_volume())
        };
        let Some(background) = self.background else { return Ok(form.parameters()) };
        let places = log_volume(background)? - log_volume(kernel)? - d * 30f64.ln();
        Ok(form.parameters() + (1.0 + rank) * places.max(0.0))
    }

    /// The one kernel that fits best.
    pub fn single(&self, stop: Stop) -> Result<Fitted> {
        let mut mean = self.points.mean();
        mean.iter_mut()
            .zip(self.scales.median)
            .filter(|pair| pair.0.is_nan())
            .for_each(|(mean, median)| *mean = *median);
        let spread = |a: usize| {
            let (mut squares, mut weights) = (0.0, f64::MIN_POSITIVE);
            for row in self.points.observed(a) {
                let usual = (self.scales.noise[a].powi(2) / self.points.noise_entry(row, a, a)).min(1.0);
                squares +=
                    self.points.weight(row) * usual * (self.points.values.get(row, a) - mean[a]).powi(2);
                weights += self.points.weight(row) * usual;
            }
            squares / weights
        };
        let covariance = Matrix::diagonal(mean.len(), spread);
        self.run(vec![Kernel::new(1.0, mean, covariance)], stop)
    }
}
