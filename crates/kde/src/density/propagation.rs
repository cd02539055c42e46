//! One row's posterior under a product of 1-D priors and correlated noise, by expectation propagation (Minka).
//!
//! Each column's prior is stood in for by a normal *site* N(μ, τ), so that y ~ N(μ, Σ + diag τ). Leaving one site out
//! gives its *cavity*: a measurement of that column alone, from which the others have removed what they can of the
//! noise. The site is then moved until it gives the same mean and variance there as the true prior does.

use statrs::consts::LN_SQRT_2PI;

use crate::data::points::Points;
use crate::density::mixture::Mixture;
use crate::numeric::linalg::{Matrix, dot, moved};

/// Undamped steps swing between the two explanations of a discordant pair of columns.
const DAMPING: f64 = 0.7;
const SWEEPS: usize = 6;
/// A posterior with two modes can be wider than its cavity, which no site gives. It gets this many times the
/// cavity's variance.
const WIDEST_SITE: f64 = 1e3;

/// The weight, mean and variance of a normal law within a mixture.
pub type Normal = [f64; 3];

/// The kernels of a 1-D mixture.
pub fn normals(prior: &Mixture) -> Vec<Normal> {
    prior.kernels.iter().map(|kernel| [kernel.weight, kernel.mean[0], kernel.covariance[(0, 0)]]).collect()
}

/// The total weight, mean and variance of some normal laws.
pub fn moments(laws: &[Normal]) -> Normal {
    let total: f64 = laws.iter().map(|law| law[0]).sum();
    let mean: f64 = laws.iter().map(|[weight, mean, _]| weight / total * mean).sum();
    [
        total,
        mean,
        laws.iter().map(|[weight, own, variance]| weight / total * (variance + (own - mean).powi(2))).sum(),
    ]
}

/// A measurement of one column, and the variance of its noise.
#[derive(Clone, Copy)]
struct Cavity {
    value: f64,
    noise: f64,
}

impl Cavity {
    /// ln of its density under one kernel, with the kernel's weight.
    fn log_density(self, [weight, mean, variance]: Normal) -> f64 {
        let total = variance + self.noise;
        ((weight * weight / total).ln() - (self.value - mean).powi(2) / total) / 2.0 - LN_SQRT_2PI
    }

    /// ln p, and its first two derivatives with their signs changed.
    fn derivatives(self, prior: &[Normal]) -> [f64; 3] {
        let square = |&[_, mean, variance]: &Normal| (self.value - mean).powi(2) / (variance + self.noise);
        let least = prior.iter().map(square).fold(f64::INFINITY, f64::min);
        let [mut total, mut first, mut second] = [0.0; 3];
        for &[weight, mean, variance] in prior {
            let precision = (variance + self.noise).recip();
            let pull = (self.value - mean) * precision;
            let density = weight * precision.sqrt() * ((least - pull * (self.value - mean)) / 2.0).exp();
            (total, first, second) =
                (total + density, first + density * pull, second + density * (precision - pull * pull));
        }
        [total.ln() - least / 2.0 - LN_SQRT_2PI, first / total, second / total + (first / total).powi(2)]
    }

    /// The pull and the precision of the site that matches the prior here.
    fn matched(self, prior: &[Normal]) -> (f64, f64) {
        let [_, pull, precision] = self.derivatives(prior);
        (pull, precision.max((WIDEST_SITE * self.noise).recip()))
    }

    /// The mean and variance of the site with this pull and precision.
    fn site(self, pull: f64, precision: f64) -> (f64, f64) {
        (self.value - pull / precision, (precision.recip() - self.noise).max(0.0))
    }
}

#[derive(Clone)]
pub struct Propagation<'a> {
    /// The columns that take part. Everything else here is indexed by places in this list.
    pub columns: Vec<usize>,
    priors: Vec<&'a [Normal]>,
    measured: Vec<Cavity>,
    noise: Matrix,
    sites: Vec<(f64, f64)>,
    /// P = (Σ + diag τ)⁻¹, and ln of its determinant.
    precision: Matrix,
    log_determinant: f64,
    /// P(y − μ).
    pulls: Vec<f64>,
}

impl<'a> Propagation<'a> {
    /// A cell takes no part if it is missing, exact, noisier than its ceiling, or beyond the widest kernel. `None` if
    /// under two are left, so that the columns are independent.
    pub fn of(priors: &'a [Vec<Normal>], ceilings: &[f64], points: &Points, row: usize) -> Option<Self> {
        let cell =
            |a: usize| Cavity { value: points.values.get(row, a), noise: points.noise_entry(row, a, a) };
        let takes_part = |&a: &usize| {
            let Cavity { value, noise } = cell(a);
            let is_near = |&[_, mean, variance]: &Normal| (value - mean).powi(2) < 1e2 * (variance + noise);
            noise > 0.0 && noise <= ceilings[a] && priors[a].iter().any(is_near)
        };
        let columns: Vec<usize> = (0..priors.len()).filter(takes_part).collect();
        if columns.len() < 2 {
            return None;
        }
        let (priors, measured): (Vec<&[Normal]>, Vec<Cavity>) =
            columns.iter().map(|&a| (&priors[a][..], cell(a))).unzip();
        let first_site = |(cell, prior): (&Cavity, &&[Normal])| {
            let (pull, precision) = cell.matched(prior);
            cell.site(pull, precision)
        };
        let sites: Vec<(f64, f64)> = measured.iter().zip(&priors).map(first_site).collect();
        let noise = Matrix::from_fn(columns.len(), |i, j| points.noise_entry(row, columns[i], columns[j]));
        let factor =
            Matrix::diagonal(columns.len(), |i| sites[i].1).plus(1.0, &noise).ridged_cholesky().ok()?;
        let (precision, log_determinant) = (factor.inverse(), -2.0 * factor.log_volume());
        let pulls = precision
            .apply(&Vec::from_iter(measured.iter().zip(&sites).map(|(cell, site)| cell.value - site.0)));
        let mut state = Self { columns, priors, measured, noise, sites, precision, log_determinant, pulls };
        for i in (0..SWEEPS).flat_map(|_| 0..state.columns.len()).collect::<Vec<_>>() {
            let (pull, precision) = state.cavity(i).matched(state.priors[i]);
            let damped = |old: f64, new: f64| old + DAMPING * (new - old);
            state.move_site(i, damped(state.pulls[i], pull), damped(state.precision[(i, i)], precision));
        }
        Some(state)
    }

    fn cavity(&self, i: usize) -> Cavity {
        let (total, (mean, variance)) = (self.precision[(i, i)].recip(), self.sites[i]);
        Cavity { value: mean + total * self.pulls[i], noise: (total - variance).max(f64::EPSILON * total) }
    }

    /// A change of rank one, after which column i has this pull and precision.
    fn move_site(&mut self, i: usize, pull: f64, precision: f64) {
        self.sites[i] = self.cavity(i).site(pull, precision);
        let (old, step) = (self.precision[(i, i)], pull - self.pulls[i]);
        let slopes: Vec<f64> = self.precision.row(i).iter().map(|entry| entry / old).collect();
        self.pulls.iter_mut().zip(&slopes).for_each(|(pull, slope)| *pull += step * slope);
        self.precision.add_outer(precision - old, &slopes);
        self.log_determinant += (precision / old).ln();
    }

    /// Column i's value, less what the other columns tell of its noise, and the variance of the noise that is left.
    pub fn measurement(&self, i: usize) -> (f64, f64) {
        let Cavity { value, noise } = self.cavity(i);
        (value, noise)
    }

    /// Conditions on the true value of column i.
    pub fn fix(&mut self, i: usize, truth: f64) {
        let Cavity { value, noise } = self.cavity(i);
        self.move_site(i, (value - truth) / noise, noise.recip());
    }

    /// ln p(y) − Σ ln p(yᵢ): what the row's density gains over that with independent noise.
    pub fn log_dependence(&self) -> f64 {
        let of_column = |i: usize| {
            let (pull, precision) = (self.pulls[i], self.precision[(i, i)]);
            let log_density = |cell: Cavity| cell.derivatives(self.priors[i])[0];
            let of_site =
                precision.ln() - pull * pull / precision + pull * (self.measured[i].value - self.sites[i].0);
            log_density(self.cavity(i)) - log_density(self.measured[i]) - of_site / 2.0
        };
        self.log_determinant / 2.0 + (0..self.columns.len()).map(of_column).sum::<f64>()
    }

    /// Entry i of ∇ ln p.
    pub fn score(&self, i: usize) -> f64 {
        -self.cavity(i).derivatives(self.priors[i])[1]
    }

    /// Entry (i, j) of ∇² ln p.
    pub fn hessian(&self, i: usize, j: usize) -> f64 {
        if i == j { -self.cavity(i).derivatives(self.priors[i])[2] } else { -self.precision[(i, j)] }
    }

    /// The posterior correlation of two different columns.
    pub fn correlation(&self, i: usize, j: usize) -> f64 {
        if self.columns.len() == 2 {
            // Here the posterior is exact, and so is the variance of a sum.
            let [own, other] = [i, j].map(|i| moments(&self.marginal(i, 0))[2].sqrt());
            let weights = if i < j { [own.recip(), other.recip()] } else { [other.recip(), own.recip()] };
            return if own * other > 0.0 {
                (moments(&self.combination(&weights, usize::MAX))[2] / 2.0 - 1.0).clamp(-1.0, 1.0)
            } else {
                0.0
            };
        }
        let scale = |i: usize| (self.sites[i].1 / (self.cavity(i).noise * self.precision[(i, i)])).sqrt();
        -self.precision[(i, j)] * scale(i) * scale(j)
    }

    /// The posterior of column i, with one normal law for each kernel of its prior.
    ///
    /// A site cannot say that either of two columns has an effect, but not both. So the true prior is also used for
    /// the column, from `first` on, whose noise is most like that of column i.
    pub fn marginal(&self, i: usize, first: usize) -> Vec<Normal> {
        let likeness = |j: usize| self.noise[(i, j)].powi(2) / self.noise[(j, j)];
        let others = (first..self.columns.len()).filter(|&j| j != i);
        let partner =
            others.reduce(|best, j| if likeness(j) > likeness(best) * (1.0 + 1e-9) { j } else { best });
        let cavities = partner.map_or_else(|| vec![(0.0, self.cavity(i))], |j| self.cavities_given(i, j));
        let logs =
            |&kernel: &Normal| cavities.iter().map(move |(log, cavity)| log + cavity.log_density(kernel));
        let weights = from_logs(self.priors[i].iter().flat_map(logs).collect());
        let merged = |(&[_, mean, variance], weights): (&Normal, &[f64])| {
            let total: f64 = weights.iter().sum();
            let [mut first, mut second, mut within] = [0.0; 3];
            let step = |cavity: Cavity| variance / (variance + cavity.noise) * (cavity.value - mean);
            let anchor = step(cavities[0].1);
            for (&(_, cavity), weight) in cavities.iter().zip(weights).filter(|_| total > 0.0) {
                let (share, offset) = (weight / total, step(cavity) - anchor);
                (first, second) = (first + share * offset, second + share * offset * offset);
                within += share * variance / (variance + cavity.noise) * cavity.noise;
            }
            [total, mean + anchor + first, within + (second - first * first).max(0.0)]
        };
        self.priors[i].iter().zip(weights.chunks(cavities.len())).map(merged).collect()
    }

    /// For each kernel of column j, its log-probability up to a constant, and the cavity of column i under it.
    fn cavities_given(&self, i: usize, j: usize) -> Vec<(f64, Cavity)> {
        // The inverse of a 2 × 2 block, by way of column j's variance once column i is left out.
        let slope = self.precision[(i, j)] / self.precision[(i, i)];
        let total = (self.precision[(j, j)] - slope * self.precision[(i, j)]).recip();
        let (own, (mean, variance)) = (self.cavity(i), self.sites[j]);
        let residual = total * (self.pulls[j] - slope * self.pulls[i]);
        let other = Cavity { value: mean + residual, noise: (total - variance).max(f64::EPSILON * total) };
        let covariance = -slope * total;
        let under = |&kernel: &Normal| {
            let gain = covariance / (kernel[2] + other.noise);
            let value = own.value - slope * residual - gain * (other.value - kernel[1]);
            let noise = (own.noise - covariance * (slope + gain)).max(f64::EPSILON * own.noise);
            (other.log_density(kernel), Cavity { value, noise })
        };
        self.priors[j].iter().map(under).collect()
    }

    /// The posterior of Σ wᵢXᵢ, in at most `most` normal laws. The true priors replace the sites of its columns, as far
    /// as that allows, by a step of Kalman's filter for each choice of a kernel.
    pub fn combination(&self, weights: &[f64], most: usize) -> Vec<Normal> {
        let used: Vec<usize> = (0..weights.len()).filter(|&i| weights[i] != 0.0).collect();
        let (size, of_used) =
            (used.len(), |of: &dyn Fn(usize) -> f64| Vec::from_iter(used.iter().map(|&i| of(i))));
        let block = Matrix::from_fn(size, |a, b| self.precision[(used[a], used[b])]);
        let total = block.inverse().expect("it is a block of the inverse of a covariance");
        let (residuals, weights) = (total.apply(&of_used(&|i| self.pulls[i])), of_used(&|i| weights[i]));
        let values =
            Vec::from_iter(used.iter().zip(residuals).map(|(&i, residual)| self.sites[i].0 + residual));
        let noise = total.plus(-1.0, &Matrix::diagonal(size, |a| self.sites[used[a]].1));

        let mut branches = vec![Branch { log_chance: 0.0, means: vec![0.0; size], noise, atom: Some(0.0) }];
        for (a, &i) in used.iter().enumerate() {
            let site = [[1.0, self.sites[i].0, self.sites[i].1]];
            let prior = if branches.len() * self.priors[i].len() <= most { self.priors[i] } else { &site };
            let choices =
                branches.iter().flat_map(|branch| prior.iter().map(move |&kernel| (branch, kernel)));
            branches =
                choices.map(|(branch, kernel)| branch.under(kernel, a, values[a], weights[a])).collect();
        }
        let chances = from_logs(branches.iter().map(|branch| branch.log_chance).collect());
        let law = |(Branch { means, noise, atom, .. }, chance): (&Branch, f64)| match *atom {
            Some(sum) => [chance, sum, 0.0],
            None => [
                chance,
                dot(&weights, &values) - dot(&weights, means),
                dot(&weights, &noise.apply(&weights)).max(0.0),
            ],
        };
        branches.iter().zip(chances).map(law).collect()
    }
}

/// One choice of kernels for some columns of a sum.
struct Branch {
    log_chance: f64,
    /// The law of the noise of the columns' joint cavity, given that choice.
    means: Vec<f64>,
    noise: Matrix,
    /// The sum so far, if all the kernels are atoms.
    atom: Option<f64>,
}

impl Branch {
    /// With this kernel for column a, whose cavity has this value, and which has this weight in the sum.
    fn under(&self, kernel: Normal, a: usize, value: f64, weight: f64) -> Self {
        let ([_, mean, variance], covariances) = (kernel, self.noise.row(a));
        let cavity = Cavity { value: value - self.means[a], noise: covariances[a] };
        let (precision, mut noise) = ((variance + cavity.noise).recip(), self.noise.clone());
        noise.add_outer(-precision, covariances);
        Self {
            log_chance: self.log_chance + cavity.log_density(kernel),
            means: moved(&self.means, precision * (cavity.value - mean), covariances),
            noise,
            atom: self.atom.filter(|_| variance == 0.0).map(|sum| sum + weight * mean),
        }
    }
}

/// Probabilities, from their logarithms up to a constant.
fn from_logs(mut logs: Vec<f64>) -> Vec<f64> {
    let highest = logs.iter().copied().fold(f64::MIN, f64::max);
    logs.iter_mut().for_each(|log| *log = (*log - highest).exp());
    let total: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|chance| *chance /= total);
    logs
}
