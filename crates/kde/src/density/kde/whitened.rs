//! A KDE's kernels in the coordinates z = W y that make them unit normals, and the way back.

use statrs::consts::LN_SQRT_2PI;

use crate::density::e_step::kernel_sum::tree::Tree;
use crate::density::e_step::kernel_sum::{KernelSums, Order};
use crate::numeric::linalg::{Matrix, dot};
use crate::numeric::simd::Level;

/// A bandwidth that equals the noise sd can come out this far below it, as a share of the variance.
const ROUNDING: f64 = 1e-13;

/// ln p and its derivatives for each row, one row after another.
pub struct LogDerivatives {
    pub log_densities: Vec<f64>,
    pub scores: Vec<f64>,
    /// None, the diagonal or the whole of each, by the [`Order`].
    pub hessians: Vec<f64>,
}

#[derive(Debug)]
pub struct Whitened {
    whitener: Matrix,
    transposed: Matrix,
    /// ln of a kernel's height at its centre.
    log_height: f64,
    /// Unless W is diagonal, each kernel carries the features Wᵀz, whose variances give the Hessian's diagonal.
    tree: Tree,
    pub covers_noise: bool,
}

impl Whitened {
    /// The kernels hold all but `outlier_share` of p.
    pub fn new(
        noise: &Matrix,
        covariance: &Matrix,
        centres: &[f64],
        weights: &[f64],
        outlier_share: f64,
    ) -> Self {
        let d = noise.size();
        let factor = covariance.ridged_cholesky().expect("the kernel was checked when it was made");
        let whitener = factor.whitener();
        let transposed = whitener.transposed();
        let covers_noise = covariance.clone().plus(ROUNDING - 1.0, noise).cholesky().is_some();
        let centres = times(centres, &transposed);
        let features = (covers_noise && !is_diagonal(&whitener)).then(|| times(&centres, &whitener));
        Self {
            tree: Tree::new(d, &centres, features.as_deref(), weights),
            log_height: (-outlier_share).ln_1p() - factor.log_volume() - d as f64 * LN_SQRT_2PI,
            whitener,
            transposed,
            covers_noise,
        }
    }

    /// With m and C the mean and covariance of the kernels' z at a point: s = Wᵀ(m − z), H = Wᵀ(C − I)W.
    ///
    /// [`Order::Diagonal`] needs kernels that cover the noise.
    pub fn differentiate(&self, level: Level, points: &[f64], order: Order) -> LogDerivatives {
        let d = self.whitener.size();
        let sums = KernelSums::of(level, &self.tree, &times(points, &self.transposed), order);
        let (mut log_densities, mut hessians) = (sums.log_sums, sums.covariances);
        log_densities.iter_mut().for_each(|log| *log += self.log_height);
        match order {
            Order::First => {}
            Order::Diagonal => {
                assert!(self.covers_noise, "narrow kernels carry no features");
                for a in 0..d {
                    let precision = dot(self.transposed.row(a), self.transposed.row(a));
                    let scale = if self.tree.has_features { 1.0 } else { precision };
                    let entries = hessians.iter_mut().skip(a).step_by(d);
                    entries.for_each(|entry| *entry = scale * entry.max(0.0) - precision);
                }
            }
            Order::Full => {
                hessians
                    .chunks_exact_mut(d * d)
                    .for_each(|matrix| (0..d).for_each(|a| matrix[a * d + a] -= 1.0));
                // Wᵀ(C − I)W = ((C − I)W)ᵀ W, by symmetry.
                let mut halves = times(&hessians, &self.whitener);
                for half in halves.chunks_exact_mut(d * d) {
                    (0..d).for_each(|a| (0..a).for_each(|b| half.swap(a * d + b, b * d + a)));
                }
                hessians = times(&halves, &self.whitener);
                for hessian in hessians.chunks_exact_mut(d * d) {
                    (0..d).for_each(|a| (0..a).for_each(|b| hessian[b * d + a] = hessian[a * d + b]));
                }
            }
        }
        LogDerivatives { log_densities, scores: times(&sums.shifts, &self.whitener), hessians }
    }
}

fn is_diagonal(matrix: &Matrix) -> bool {
    (0..matrix.size()).all(|a| matrix.row(a).iter().enumerate().all(|(b, &entry)| a == b || entry == 0.0))
}

/// Each of `rows`, which lie one after another, times the matrix. No row's bits depend on the others.
fn times(rows: &[f64], matrix: &Matrix) -> Vec<f64> {
    let (d, diagonal, mut products) = (matrix.size(), is_diagonal(matrix), vec![0.0; rows.len()]);
    for (row, product) in rows.chunks_exact(d).zip(products.chunks_exact_mut(d)) {
        for (a, x) in row.iter().enumerate() {
            match diagonal {
                true => product[a] = x * matrix[(a, a)],
                false => product.iter_mut().zip(matrix.row(a)).for_each(|(sum, entry)| *sum += x * entry),
            }
        }
    }
    products
}
