//! Where a kernel's columns may be exactly equal, a share of it makes them so.
//!
//! No number of rows can tell equal columns from nearly equal ones, and only the equal ones give a contrast no sign.

use super::atoms::exact_share;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::density::mixture::Kernel;
use crate::density::trend::placement::NOISE_ALLOWANCE;
use crate::estimators::tuning::multivariate as tuning;
use crate::fit::zero::least_unsigned_share;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::Matrix;

/// The kernels of a fit to this many rows, each split in two where it may have equal columns.
pub fn with_ties(kernels: Vec<Kernel>, noise: &Covariance, rows: f64) -> Vec<Kernel> {
    let (d, total) = (noise.size(), kernels.iter().map(|kernel| kernel.weight).sum::<f64>());
    let may_split = |kernel: &&Kernel| {
        let is_centred = d <= MAX_DENSE_DIMENSIONS && kernel.mean.iter().all(|&mean| mean == 0.0);
        !kernel.outlier && (d <= tuning::MOST_TIED_COLUMNS || is_centred)
    };
    if !kernels.iter().any(|kernel| may_split(&kernel)) {
        return kernels;
    }
    let share = |kernel: &Kernel, a: usize, b: usize, differences: usize| {
        equal_share(kernel, noise, rows * kernel.weight / total, [a, b], differences)
    };
    // Among many kernels and columns, some agree by chance. A pair counts only if it often does, where it is not near 0.
    let is_often_equal = |a: usize, b: usize| {
        let acting = kernels.iter().filter(|kernel| 4.0 * second_moment(kernel, a) > noise[(a, a)]);
        let agrees = |kernel: &Kernel| may_split(&kernel) && share(kernel, a, b, 1) > 0.0;
        acting.map(|kernel| kernel.weight * (f64::from(agrees(kernel)) - tuning::OFTEN_EQUAL)).sum::<f64>()
            >= 0.0
    };
    let counts = Matrix::from_fn(d, |a, b| f64::from(a < b && is_often_equal(a, b)));
    let parts = |kernel: &Kernel| match may_split(&kernel) {
        true => split(kernel.clone(), noise, &|a, b, differences| {
            if counts[(a, b)] > 0.0 { share(kernel, a, b, differences) } else { 0.0 }
        }),
        false => vec![kernel.clone()],
    };
    kernels.iter().flat_map(parts).collect()
}

/// The share of a kernel of this many rows in which two columns may be equal, if so many like `differences` must all be 0.
fn equal_share(
    kernel: &Kernel,
    noise: &Covariance,
    rows: f64,
    [a, b]: [usize; 2],
    differences: usize,
) -> f64 {
    let square = mean_square(kernel, a, b);
    // Columns that are no nearer to each other than to 0 are the atoms' business.
    if 2.0 * square >= second_moment(kernel, a).min(second_moment(kernel, b)) {
        return 0.0;
    }
    // A variance from n values has the error √(2/n).
    let (rows, count) = (rows.max(tuning::FEWEST_ROWS), differences as f64);
    let excess = count * square / variance(noise, a, b);
    let by_chance = exact_share((excess - NOISE_ALLOWANCE) * (rows / count / 2.0).sqrt(), rows);
    let is_shift = 2.0 * variance(&kernel.covariance, a, b) < square;
    let slight = Some(least_unsigned_share(excess.sqrt()))
        .filter(|&share| is_shift && share >= tuning::LEAST_SLIGHT_SHARE);
    (by_chance * if differences == 1 { tuning::TIE_OVER_ATOM } else { 1.0 }).max(slight.unwrap_or(0.0))
}

/// The kernel and, if `share` says that some pairs of its columns may be equal, the part in which they are.
/// Together they keep its mean, and the variance of the differences.
fn split(kernel: Kernel, noise: &Covariance, share: &dyn Fn(usize, usize, usize) -> f64) -> Vec<Kernel> {
    let (sets, shares): (Vec<Vec<usize>>, Vec<f64>) = tied_sets(&kernel, share).into_iter().unzip();
    if sets.is_empty() {
        return vec![kernel];
    }
    let (share, ties) = (shares.iter().sum::<f64>() / shares.len() as f64, Ties { sets, noise });
    let widening = (1.0 - share).recip();
    vec![
        Kernel::new(
            kernel.weight * (1.0 - share),
            ties.stretched(&kernel.mean, widening),
            ties.stretched_covariance(&kernel.covariance, widening.sqrt()),
        ),
        Kernel::new(
            kernel.weight * share,
            ties.stretched(&kernel.mean, 0.0),
            ties.stretched_covariance(&kernel.covariance, 0.0),
        ),
    ]
}

fn second_moment(kernel: &Kernel, a: usize) -> f64 {
    kernel.covariance[(a, a)] + kernel.mean[a].powi(2)
}

/// That of the difference of two columns.
fn variance(covariance: &Covariance, a: usize, b: usize) -> f64 {
    let sum = covariance[(a, a)] + covariance[(b, b)];
    Some(sum - 2.0 * covariance[(a, b)]).filter(|&left| left > 16.0 * f64::EPSILON * sum).unwrap_or(0.0)
}

/// Likewise.
pub fn mean_square(kernel: &Kernel, a: usize, b: usize) -> f64 {
    variance(&kernel.covariance, a, b) + (kernel.mean[a] - kernel.mean[b]).powi(2)
}

/// The largest set of columns that are exactly equal under a kernel, but not 0.
pub fn equal_columns(kernel: &Kernel) -> Vec<usize> {
    let columns = (0..kernel.mean.len()).filter(|&a| second_moment(kernel, a) > 0.0);
    let equal_to = |a: usize| Vec::from_iter(columns.clone().filter(|&b| mean_square(kernel, a, b) == 0.0));
    columns.clone().map(equal_to).max_by_key(Vec::len).unwrap_or_default()
}

/// Sets of columns, each with the share of the kernel in which they may be equal.
fn tied_sets(kernel: &Kernel, pair_share: &dyn Fn(usize, usize, usize) -> f64) -> Vec<(Vec<usize>, f64)> {
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for a in 0..kernel.mean.len() {
        match sets.iter_mut().find(|set| pair_share(set[0], a, 1) >= tuning::LEAST_ATOM_SHARE) {
            Some(set) => set.push(a),
            None => sets.push(vec![a]),
        }
    }
    sets.retain(|set| set.iter().any(|&a| mean_square(kernel, set[0], a) > 0.0));
    let with_share = |set: Vec<usize>| {
        let share = set[1..].iter().map(|&a| pair_share(set[0], a, set.len() - 1)).sum::<f64>()
            / (set.len() - 1) as f64;
        (set, share)
    };
    sets.into_iter().map(with_share).filter(|set| set.1 >= tuning::LEAST_ATOM_SHARE).collect()
}

struct Ties<'a> {
    sets: Vec<Vec<usize>>,
    noise: &'a Covariance,
}

impl Ties<'_> {
    /// Each column's part in its set's mean.
    fn weights<'s>(&'s self, set: &'s [usize]) -> impl Iterator<Item = (usize, f64)> + 's {
        let total: f64 = set.iter().map(|&a| self.noise[(a, a)].recip()).sum();
        set.iter().map(move |&a| (a, (self.noise[(a, a)] * total).recip()))
    }

    /// Multiplies the distance of each tied entry from its set's mean.
    fn stretched(&self, vector: &[f64], factor: f64) -> Vec<f64> {
        let mut stretched = vector.to_vec();
        for set in &self.sets {
            let mean: f64 = self.weights(set).map(|(a, weight)| weight * vector[a]).sum();
            set.iter().for_each(|&a| stretched[a] = mean + factor * (vector[a] - mean));
        }
        stretched
    }

    fn stretched_covariance(&self, covariance: &Covariance, factor: f64) -> Covariance {
        let Some(thin) = covariance.as_low_rank() else {
            let by_rows = |matrix: &Matrix| {
                let rows: Vec<Vec<f64>> =
                    (0..matrix.size()).map(|a| self.stretched(matrix.row(a), factor)).collect();
                Matrix::from_fn(matrix.size(), |a, b| rows[b][a])
            };
            return by_rows(&by_rows(covariance.dense())).mirrored().into();
        };
        let mut floor = thin.floor().to_vec();
        let mut loadings: Vec<f64> =
            thin.factors().flat_map(|loading| self.stretched(loading, factor)).collect();
        for set in &self.sets {
            // Equal columns keep their mean's share of the floor, as one more factor.
            let sd = self.weights(set).map(|(a, weight)| weight * weight * floor[a]).sum::<f64>().sqrt();
            if factor == 0.0 && sd > 0.0 {
                loadings.extend((0..floor.len()).map(|a| if set.contains(&a) { sd } else { 0.0 }));
            }
            set.iter().for_each(|&a| floor[a] *= factor * factor);
        }
        Covariance::low_rank(floor, loadings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_keeps_the_mean_and_makes_only_the_near_columns_equal() {
        let thin = Covariance::low_rank(vec![0.02; 3], vec![2.0, 2.01, -1.0]);
        for covariance in [thin.dense().clone().into(), thin] {
            let kernel = Kernel::new(1.0, vec![10.0, 10.05, 10.0], covariance);
            let parts = with_ties(vec![kernel.clone()], &Covariance::diagonal(vec![1.0, 2.0, 1.0]), 1000.0);
            let [_, equal] = &parts[..] else { panic!("{parts:?}") };
            assert!(equal.mean[0] == equal.mean[1] && equal.covariance[(0, 0)] == equal.covariance[(1, 1)]);
            assert!(
                (equal.covariance[(0, 1)] - equal.covariance[(0, 0)]).abs() < 1e-14
                    && equal.covariance[(0, 2)] < 0.0
            );
            let whole = Kernel::merged(parts.iter());
            assert!(
                (0..3).all(|a| (whole.mean[a] - kernel.mean[a]).abs() < 1e-12)
                    && (whole.weight - 1.0).abs() < 1e-12
            );
        }
    }
}
