//! Averages a fitted kernel over what its rows leave open: its centre, its axes, and its variances.

use super::atoms::Zeros;
use super::component::{SpectralKernel, Subspace, covariance};
use crate::density::mixture::Kernel;
use crate::numeric::covariance::Covariance;

/// Nodes of the quadrature over a variance, and their reach in its standard errors.
const NODES: usize = 48;
const REACH: f64 = 6.0;

/// The variance of the true values that gives the posterior mean of the shrinkage factor C/(1 + C).
///
/// `sampled` is the variance of observations with unit noise, on `freedom` degrees of freedom. The prior of C is
/// flat up to 1, and then falls as C^(−3/2).
pub fn integrated_variance(sampled: f64, freedom: f64) -> f64 {
    let (sampled, freedom) = if freedom > 0.0 { (sampled.max(1e-9), freedom) } else { (1.0, 0.0) };
    let se = (2.0 / freedom).sqrt().min(2.0);
    let (low, high) = ((sampled.ln() - REACH * se).max(0.0), sampled.ln().max(0.0) + REACH * se);
    let node = |i: usize| {
        let log_total = low + (high - low) * (i as f64 + 0.5) / NODES as f64;
        let log_prior = log_total - 1.5 * log_total.exp_m1().max(1.0).ln();
        let ratio = sampled * (-log_total).exp();
        (log_prior + freedom / 2.0 * (ratio.ln() - ratio), ratio / sampled)
    };
    let nodes: [(f64, f64); NODES] = std::array::from_fn(node);
    let highest = nodes.iter().map(|node| node.0).fold(f64::MIN, f64::max);
    let add = |(total, sum), &(log, precision): &(f64, f64)| {
        let weight = (log - highest).exp();
        (total + weight, sum + weight * precision)
    };
    let (total, sum) = nodes.iter().fold((0.0, 0.0), add);
    (total / sum - 1.0).max(0.0)
}

/// What the spiked covariance model says of an axis along which the rows have this variance, in units of the
/// others', where `ratio` is the dimensions that it was chosen from, over the rows.
pub struct Spike {
    /// The variance, in those units, that shrinks the fitted rows best (Gavish and Donoho).
    pub variance: f64,
    /// The variance that the error of its direction adds to each other direction, times the rows.
    pub leakage: f64,
}

impl Spike {
    pub fn of(sampled: f64, ratio: f64) -> Self {
        let root = ((sampled - 1.0 - ratio).max(0.0).powi(2) - 4.0 * ratio).max(0.0).sqrt();
        let signal = ((sampled - 1.0 - ratio + root) / 2.0).max(ratio.sqrt());
        // sampled / (sampled − root), in a form that does not cancel.
        let variance = sampled * (sampled + root) / (2.0 * sampled * (1.0 + ratio) - (1.0 - ratio).powi(2));
        let leakage = if ratio > 0.0 { (signal + 1.0) / (signal + ratio) } else { 1.0 };
        Self { variance: if root > 0.0 { variance.max(1.0) } else { 1.0 }, leakage }
    }
}

/// What is shared by the kernels of one fit.
pub struct Uncertainty<'a> {
    subspace: &'a Subspace,
    /// The share of each coordinate that lies in the subspace.
    leverages: &'a [f64],
    /// The rows from which the subspace was found.
    rows: f64,
    /// The variance that the error of the subspace adds outside it.
    leakage: f64,
    /// The sampled variance outside it, and the rows, of the kernels that have no floor.
    pooled: (f64, f64),
}

impl<'a> Uncertainty<'a> {
    /// `whole` is the one kernel of the `rows` from which the subspace was found.
    pub fn new(
        subspace: &'a Subspace,
        leverages: &'a [f64],
        whole: &SpectralKernel,
        rows: f64,
        fit: &[SpectralKernel],
    ) -> Self {
        let ratio = subspace.outside as f64 / rows;
        let leakage: f64 =
            whole.variances.iter().map(|variance| Spike::of(variance / whole.floor, ratio).leakage).sum();
        let floorless = || fit.iter().filter(|component| !component.form.has_floor);
        let pooled_rows: f64 = floorless().map(|component| component.rows).sum();
        let sampled =
            floorless().map(|component| component.rows * component.rest[1]).sum::<f64>() / pooled_rows;
        Self { subspace, leverages, rows, leakage: (1.0 + leakage) / rows, pooled: (sampled, pooled_rows) }
    }

    /// The kernels that stand for a component in the data's coordinates. For each axis, `shares` holds the
    /// component's variance over that of all rows, which is how much of the subspace's error falls on it.
    pub fn average(&self, component: &SpectralKernel, shares: &[f64]) -> Vec<Kernel> {
        let (rows, rank, outside) = (component.rows, component.variances.len(), self.subspace.outside as f64);
        let inside = (self.subspace.inside - rank) as f64;
        let spike = |(variance, share): (&f64, &f64)| {
            Spike::of(variance / component.floor, inside / rows + share * outside / self.rows)
        };
        let spikes: Vec<Spike> = component.variances.iter().zip(shares).map(spike).collect();

        // The centre and each axis use up a row, as in REML.
        let unbiased = |sampled: f64, rows: f64, left: f64, directions: f64| match left > 0.0 {
            true => (sampled / left, rows * left * directions),
            false => (1.0, 0.0),
        };
        let (sampled, outside_rows) =
            if component.form.has_floor { (component.rest[1], rows) } else { self.pooled };
        let rests = [
            unbiased(component.rest[0], rows, 1.0 - (1 + rank) as f64 / rows, inside),
            unbiased(sampled, outside_rows, 1.0 - (1 + self.subspace.inside) as f64 / self.rows, outside),
        ];
        let leakages = [(1.0 + spikes.iter().map(|spike| spike.leakage).sum::<f64>()) / rows, self.leakage];
        let least = if component.form.has_floor { 1.0 } else { component.floor };
        let floor = |side: usize| {
            (1.0 + integrated_variance(rests[side].0, rests[side].1)).max(least) * (1.0 + leakages[side])
                - 1.0
        };
        let floors = match (inside > 0.0, outside > 0.0) {
            (true, true) => [floor(0), floor(1)],
            (true, false) => [floor(0); 2],
            (false, true) => [floor(1); 2],
            (false, false) => [0.0; 2],
        };
        let mean_floor = (inside * floors[0] + outside * floors[1]) / (inside + outside).max(1.0);

        let widening = (rows + 1.0) / (rows - 1.0).max(1.0);
        let loadings =
            component.loadings(|j| component.floor * spikes[j].variance * widening - 1.0 - mean_floor);
        let noise = &component.noise;
        let (floor, covariance): (Vec<f64>, _) = if noise.is_diagonal() {
            let floor = |(a, share): (usize, &f64)| {
                noise[(a, a)] * (floors[1] + share.min(1.0) * (floors[0] - floors[1]))
            };
            let floor: Vec<f64> = self.leverages.iter().enumerate().map(floor).collect();
            (floor.clone(), Covariance::low_rank(floor, loadings))
        } else {
            (noise.scaled(mean_floor).variances(), covariance(noise, mean_floor, loadings))
        };
        let freedom = rests[0].1 + rests[1].1;
        let excess = rests.iter().map(|(sampled, freedom)| (sampled - 1.0) * freedom).sum::<f64>();
        let zeros =
            Zeros::of(&chi_squares(component), 1 + rank, excess / (2.0 * freedom.max(1.0)).sqrt(), rows);
        let of_centre = |(a, mean): (usize, &f64)| rows * mean * mean / (component.floor * noise[(a, a)]);
        let centre = zeros.shrunk(&component.mean, component.mean.iter().enumerate().map(of_centre));
        zeros.split(Kernel::new(component.weight, centre, covariance), &floor)
    }
}

/// For each coordinate, Wald's statistic for its centre and all its loadings being 0.
pub fn chi_squares(component: &SpectralKernel) -> Vec<f64> {
    let mut squares: Vec<f64> = component.mean.iter().map(|mean| mean * mean / component.floor).collect();
    for (j, variance) in component.variances.iter().enumerate() {
        let information = (variance / component.floor - 1.0).powi(2) / (variance / component.floor);
        squares
            .iter_mut()
            .zip(component.axis(j))
            .for_each(|(square, entry)| *square += information * entry * entry);
    }
    squares.iter().enumerate().map(|(a, square)| component.rows * square / component.noise[(a, a)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integrated_variance_tends_to_the_sampled_one_and_is_never_zero() {
        assert!((integrated_variance(5.0, 1e6) - 4.0).abs() < 1e-3);
        assert!((integrated_variance(1e20, 1e6) / 1e20 - 1.0).abs() < 1e-3);
        // With no excess the posterior is half a normal law, of sd √(2/ν).
        let half_normal_mean = (2.0 / std::f64::consts::PI * 2.0 / 1e6).sqrt();
        assert!((integrated_variance(1.0, 1e6) / half_normal_mean - 1.0).abs() < 0.02);
        assert!(integrated_variance(0.0, 50.0) > 0.0 && integrated_variance(f64::NAN, 0.0) > 1.0);
    }

    #[test]
    fn a_spike_is_shrunk_by_the_optimal_factor_and_vanishes_at_the_edge() {
        let (signal, ratio) = (10.0, 20.0);
        let sampled = (1.0 + signal) * (1.0 + ratio / signal);
        assert!((1.0 - 1.0 / Spike::of(sampled, ratio).variance - 8.0 / 33.0).abs() < 1e-12);
        assert_eq!(Spike::of(3.9, 1.0).variance, 1.0);
        assert!((Spike::of(1e15, 0.0).variance / 1e15 - 1.0).abs() < 1e-12);
    }
}
