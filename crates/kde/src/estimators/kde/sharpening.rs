//! Data sharpening by EM: each kernel moves to the mean of the rows that it explains, and takes their weight.

use rayon::prelude::*;

use crate::density::e_step::kernel_sum::panel::WIDEST_PANEL;
use crate::density::e_step::kernel_sum::tree::Tree;
use crate::density::e_step::kernel_sum::{KernelSums, Order};
use crate::estimators::tuning::kde::LIGHTEST_KERNEL;
use crate::numeric::simd::Level;

/// Rows for one task: where they are many, and where few.
const TASK_ROWS: [usize; 2] = [32 * WIDEST_PANEL, WIDEST_PANEL];

/// Rows or kernels in the subspace.
#[derive(Clone)]
pub struct Weighted {
    /// One after another.
    pub places: Vec<f64>,
    /// In rows.
    pub weights: Vec<f64>,
}

impl Weighted {
    pub fn dimensions(&self) -> usize {
        self.places.len() / self.weights.len()
    }

    pub fn place(&self, index: usize) -> &[f64] {
        &self.places[index * self.dimensions()..][..self.dimensions()]
    }

    pub fn total(&self) -> f64 {
        self.weights.iter().sum()
    }

    fn in_units_of(&self, sds: &[f64]) -> Vec<f64> {
        self.places.iter().zip(sds.iter().cycle()).map(|(z, sd)| z / sd).collect()
    }

    fn tree(&self, sds: &[f64]) -> Tree {
        Tree::new(sds.len(), &self.in_units_of(sds), None, &self.weights)
    }

    /// The score of these kernels, with these variances, at each of `points`.
    pub fn scores(&self, variances: &[f64], points: &Self) -> Vec<f64> {
        let sds: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let shifts = sums(&self.tree(&sds), &points.in_units_of(&sds)).shifts;
        shifts.iter().zip(sds.iter().cycle()).map(|(shift, sd)| shift / sd).collect()
    }
}

fn sums(tree: &Tree, points: &[f64]) -> KernelSums {
    let rows = TASK_ROWS[usize::from(points.len() < 2 * TASK_ROWS[0] * tree.dimensions)];
    let task = |points| KernelSums::of(Level::best(), tree, points, Order::First);
    let mut whole = KernelSums::default();
    for part in points.par_chunks(rows * tree.dimensions).map(task).collect::<Vec<_>>() {
        whole.log_sums.extend(part.log_sums);
        whole.shifts.extend(part.shifts);
    }
    whole
}

/// The rows, in units of one bandwidth.
pub struct Sharpener {
    sds: Vec<f64>,
    places: Vec<f64>,
    log_weights: Vec<f64>,
    tree: Tree,
}

impl Sharpener {
    pub fn new(rows: &Weighted, sds: Vec<f64>) -> Self {
        let log_weights = rows.weights.iter().map(|weight| weight.ln()).collect();
        Self { places: rows.in_units_of(&sds), log_weights, tree: rows.tree(&sds), sds }
    }

    /// A kernel's responsibilities, wₖ φ(yᵢ − xₖ)/p(yᵢ), sum to wₖ times a KDE of the rows with the
    /// weights 1/p(yᵢ), at xₖ. So the M-step is the same sum as the E-step, with rows and kernels exchanged.
    pub fn step(&mut self, kernels: &Weighted) -> Weighted {
        let log_densities = sums(&kernels.tree(&self.sds), &self.places).log_sums;
        let ratios: Vec<f64> = self.log_weights.iter().zip(log_densities).map(|(log, p)| log - p).collect();
        self.tree.set_log_weights(&ratios);
        let explained = sums(&self.tree, &kernels.in_units_of(&self.sds));

        let mut sharpened = Weighted { places: Vec::new(), weights: Vec::new() };
        for (k, shift) in explained.shifts.chunks_exact(self.sds.len()).enumerate() {
            let weight = kernels.weights[k] * explained.log_sums[k].exp();
            if weight > LIGHTEST_KERNEL {
                let steps = kernels.place(k).iter().zip(shift).zip(&self.sds);
                sharpened.places.extend(steps.map(|((z, shift), sd)| z + shift * sd));
                sharpened.weights.push(weight);
            }
        }
        sharpened
    }
}
