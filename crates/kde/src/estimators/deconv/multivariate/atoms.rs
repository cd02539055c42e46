//! Where a kernel may be exactly 0, in all coordinates or some, a share of it becomes so.
//!
//! No number of rows can tell a point at 0 from a very narrow spread about it, and only the point gives no sign.

use crate::density::mixture::Kernel;
use crate::estimators::tuning::multivariate as tuning;

pub struct Zeros {
    /// 0 for each coordinate that may be 0, and 1 for the others.
    kept: Vec<f64>,
    share: f64,
}

impl Zeros {
    /// From each coordinate's χ² against 0, on `freedom` degrees of freedom, and the z score of the kernel's floor.
    pub fn of(chi_squares: &[f64], freedom: usize, floor_z: f64, rows: f64) -> Self {
        let [plausible, implausible] = tuning::ZERO_Z;
        let scores: Vec<f64> = chi_squares.iter().map(|&square| z_score(square, freedom)).collect();
        let within = |limit: f64| {
            let limit = among_many(limit, &scores);
            let kept: Vec<f64> = scores.iter().map(|&z| f64::from(z >= limit)).collect();
            let zeros = kept.iter().filter(|&&kept| kept == 0.0).count();
            let joint: f64 =
                chi_squares.iter().zip(&kept).filter(|pair| *pair.1 == 0.0).map(|pair| pair.0).sum();
            let z = if zeros > 0 { z_score(joint, zeros * freedom).max(floor_z) } else { implausible };
            let share = exact_share(z, rows);
            (share * zeros as f64, Self { kept, share })
        };
        let (wide, narrow) = (within(implausible), within(plausible.midpoint(implausible)));
        if narrow.0 > wide.0 { narrow.1 } else { wide.1 }
    }

    /// A centre whose coordinates have these `chi_squares`, shrunk by James and Stein's rule in those that may be 0.
    /// With more columns than rows, its errors would otherwise draw the very rows that made them away from the atom.
    pub fn shrunk(&self, centre: &[f64], chi_squares: impl Iterator<Item = f64>) -> Vec<f64> {
        let doubtful: Vec<f64> =
            chi_squares.zip(&self.kept).filter(|pair| *pair.1 == 0.0).map(|pair| pair.0).collect();
        let factor = match doubtful.len() {
            count if count > 2 && self.share >= tuning::LEAST_ATOM_SHARE => {
                (1.0 - (count - 2) as f64 / doubtful.iter().sum::<f64>()).max(0.0)
            }
            _ => 1.0,
        };
        centre.iter().zip(&self.kept).map(|(mean, &kept)| mean * factor.max(kept) + 0.0).collect()
    }

    /// The kernel and its atom. The kernel's `floor` grows where the atom has none, so that their mean variance stays.
    pub fn split(&self, kernel: Kernel, floor: &[f64]) -> Vec<Kernel> {
        if self.share < tuning::LEAST_ATOM_SHARE {
            return vec![kernel];
        }
        let mean = kernel.mean.iter().zip(&self.kept).map(|(mean, kept)| mean * kept + 0.0).collect();
        let atom = match self.kept.contains(&1.0) {
            true => Kernel::new(kernel.weight * self.share, mean, kernel.covariance.stretched(&self.kept)),
            false => Kernel::atom(kernel.weight * self.share, mean),
        };
        let odds = self.share / (1.0 - self.share);
        let covariance = kernel.covariance.plus_diagonal(|a| (1.0 - self.kept[a]) * odds * floor[a]);
        vec![Kernel::new(kernel.weight - atom.weight, kernel.mean, covariance), atom]
    }
}

/// The share of a kernel that becomes exact, where the evidence against that has this z score.
pub fn exact_share(z: f64, rows: f64) -> f64 {
    let ([least, by_decade, most], [plausible, implausible]) = (tuning::ATOM_SHARE, tuning::ZERO_Z);
    ((implausible - z) / (implausible - plausible)).clamp(0.0, 1.0)
        * (least + by_decade * rows.log10()).clamp(least, most)
}

/// The limit for one z score, raised for there being many, by Benjamini and Hochberg's rule with tails like exp(−z²/2).
fn among_many(limit: f64, scores: &[f64]) -> f64 {
    let mut passing = scores.len();
    loop {
        let raised = (limit * limit + 2.0 * (scores.len() as f64 / passing as f64).ln()).sqrt();
        match scores.iter().filter(|&&z| z >= raised).count() {
            fewer if (1..passing).contains(&fewer) => passing = fewer,
            _ => return raised,
        }
    }
}

/// Wilson and Hilferty's normal approximation.
fn z_score(chi_square: f64, freedom: usize) -> f64 {
    let variance = 2.0 / (9.0 * freedom as f64);
    ((chi_square / freedom as f64).cbrt() - 1.0 + variance) / variance.sqrt()
}
