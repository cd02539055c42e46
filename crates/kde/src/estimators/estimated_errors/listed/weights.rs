//! The weights of the levels and the kernels, by EM.

use super::Point;
use super::grid::Grid;
use crate::error::Result;
use crate::estimators::tuning::estimated_errors::listed::{FIRST_NULL_SHARE, STEPS};
use crate::likelihood::selected::NULL_ROWS;
use crate::listing::Listing;
use crate::numeric::linalg::dot;
use crate::progress::Progress;

/// The likelihood of listed rows. Each table has a number for each level and kernel.
pub struct Truncated {
    kernels: usize,
    /// For each point, its share of the rows and its likelihoods.
    likelihoods: Vec<(f64, Vec<f64>)>,
    /// For each band, its share and its chances of being listed.
    chances: Vec<(f64, Vec<f64>)>,
}

pub struct Weights {
    /// The levels' shares before selection, and after it.
    pub levels: Vec<f64>,
    pub listed_levels: Vec<f64>,
    /// The share of the listed rows that are exactly 0.
    pub listed_zeros: f64,
}

impl Truncated {
    pub fn of(points: &[Point], grid: &Grid, listing: &Listing) -> Self {
        let of_band = |band: &[Point]| {
            (band.iter().map(|point| point.cell.count).sum(), grid.chances(&band[0], listing))
        };
        Self {
            kernels: grid.kernels.len(),
            likelihoods: points.iter().map(|point| (point.cell.count, grid.likelihoods(point))).collect(),
            chances: points.chunk_by(|x, y| x.df == y.df).map(of_band).collect(),
        }
    }

    /// Takes steps for the levels and for the kernels in turn. It starts from mostly zeros, so that what the rows leave
    /// open is put down to noise.
    pub fn fit(&self, rows: f64, progress: &Progress) -> Result<Weights> {
        let count = self.chances[0].1.len() / self.kernels;
        let (mut levels, mut listed_levels) = (vec![1.0 / count as f64; count], Vec::new());
        let mut listed_kernels = vec![(1.0 - FIRST_NULL_SHARE) / (self.kernels - 1) as f64; self.kernels];
        listed_kernels[0] = FIRST_NULL_SHARE;
        let chances = self.over_levels(&self.chances[0].1, &levels);
        let mut kernels =
            normalised(listed_kernels.iter().zip(chances).map(|(share, chance)| share / chance));
        for _ in 0..STEPS {
            progress.check()?;
            (levels, listed_levels) = self.step(&levels, 0.0, |table| self.over_kernels(table, &kernels));
            (kernels, listed_kernels) =
                self.step(&kernels, NULL_ROWS / rows, |table| self.over_levels(table, &levels));
        }
        Ok(Weights { levels, listed_levels, listed_zeros: listed_kernels[0] })
    }

    /// A step of EM for one set of weights, with the other summed out by `summed`: each weight becomes its share of the
    /// listed rows over its chance of being listed. Also gives those shares, of which the first is raised by `favour`.
    fn step(
        &self,
        weights: &[f64],
        favour: f64,
        summed: impl Fn(&[f64]) -> Vec<f64>,
    ) -> (Vec<f64>, Vec<f64>) {
        let [likelihoods, chances] = [&self.likelihoods, &self.chances].map(|tables| {
            let mut sums = vec![0.0; weights.len()];
            for (share, table) in tables {
                let own = summed(table);
                let scale = share / dot(&own, weights);
                sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += scale * own);
            }
            sums
        });
        let mut shares = Vec::from_iter(weights.iter().zip(likelihoods).map(|(weight, own)| weight * own));
        shares[0] += favour;
        (
            normalised(shares.iter().zip(chances).map(|(share, chance)| share / chance)),
            normalised(shares.into_iter()),
        )
    }

    fn over_kernels(&self, table: &[f64], kernels: &[f64]) -> Vec<f64> {
        table.chunks(self.kernels).map(|level| dot(level, kernels)).collect()
    }

    fn over_levels(&self, table: &[f64], levels: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.kernels];
        for (level, weight) in table.chunks(self.kernels).zip(levels) {
            sums.iter_mut().zip(level).for_each(|(sum, own)| *sum += weight * own);
        }
        sums
    }
}

/// No weight is left to fade into subnormal numbers, which are slow.
fn normalised(weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights = Vec::from_iter(weights);
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| (weight / total).max(1e-70)).collect()
}
