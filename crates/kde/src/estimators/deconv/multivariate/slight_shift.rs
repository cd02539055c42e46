//! In several columns too, a slight shift keeps its place in the means, but [signs no row](crate::fit::zero).
//!
//! One atom for all columns would not do, since many slight shifts together tell a row from 0. So the narrow kernels are
//! dealt out among patterns, each of which is 0 in other columns. That stands in for independent zeros in each column.

use crate::density::mixture::Kernel;
use crate::estimators::tuning::multivariate as tuning;
use crate::fit::zero::{share_to_zero, unsigned_share};
use crate::numeric::random::scramble;

/// The kernels, with zeros in each column whose mean is slight beside its typical `noise` sd. The means are kept.
pub fn with_zeros(kernels: Vec<Kernel>, noise: &[f64]) -> Vec<Kernel> {
    let total: f64 = kernels.iter().map(|kernel| kernel.weight).sum();
    let average = |of: &dyn Fn(&Kernel) -> f64| {
        kernels.iter().map(|kernel| kernel.weight / total * of(kernel)).sum::<f64>()
    };
    let is_narrow = |kernel: &Kernel, a: usize| {
        !kernel.outlier
            && kernel.covariance[(a, a)] < kernel.mean[a].powi(2)
            && kernel.mean[a].abs() < noise[a]
    };
    // The share of a column's narrow kernels that must become 0.
    let lacking = |a: usize| {
        let (narrow, sum) =
            (average(&|k| f64::from(is_narrow(k, a))), average(&|k| f64::from(is_narrow(k, a)) * k.mean[a]));
        let unsigned = average(&|kernel| match kernel.covariance[(a, a)] < noise[a].powi(2) {
            true => unsigned_share(sum.signum(), kernel.mean[a], kernel.covariance[(a, a)]),
            false => 0.0,
        });
        let share = share_to_zero(sum / narrow / noise[a], unsigned);
        if narrow > 0.5 && share >= tuning::LEAST_ATOM_SHARE { share } else { 0.0 }
    };
    let shares: Vec<f64> = (0..noise.len()).map(lacking).collect();
    let [fewest, most] = tuning::SHIFT_PATTERNS;
    let patterns = (2 * shares.iter().filter(|&&share| share > 0.0).count()).clamp(fewest, most);
    let dealt = |(index, kernel): (usize, &Kernel)| {
        let count = (patterns as f64 * kernel.weight / total).ceil() as usize;
        let zeros_in =
            |a: usize| if is_narrow(kernel, a) { (shares[a] * count as f64).round() as usize } else { 0 };
        let zeros: Vec<usize> = (0..noise.len()).map(|a| zeros_in(a).min(count - 1)).collect();
        match zeros.iter().any(|&zeros| zeros > 0) {
            true => in_patterns(kernel, count, &zeros, index as u64),
            false => vec![kernel.clone()],
        }
    };
    kernels.iter().enumerate().flat_map(dealt).collect()
}

/// `count` equal parts of a kernel, of which `zeros[a]` are 0 in column a. Those that come out alike are joined.
fn in_patterns(kernel: &Kernel, count: usize, zeros: &[usize], seed: u64) -> Vec<Kernel> {
    let mut kept = vec![vec![1.0; zeros.len()]; count];
    for (a, &zeros) in zeros.iter().enumerate() {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&part| scramble(scramble(seed) ^ (a * count + part) as u64));
        order[..zeros].iter().for_each(|&part| kept[part][a] = 0.0);
    }
    kept.sort_by(|x, y| x.partial_cmp(y).expect("they are 0 or 1"));
    let part = |alike: &[Vec<f64>]| {
        let kept = &alike[0];
        let mean = |a: usize| kept[a] * kernel.mean[a] * (count as f64 / (count - zeros[a]) as f64) + 0.0;
        Kernel::new(
            kernel.weight * alike.len() as f64 / count as f64,
            (0..zeros.len()).map(mean).collect(),
            kernel.covariance.stretched(kept),
        )
    };
    kept.chunk_by(|x, y| x == y).map(part).collect()
}
