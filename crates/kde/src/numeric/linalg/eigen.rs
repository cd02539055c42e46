//! The eigendecomposition of a symmetric matrix, and of a covariance relative to a noise.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd;
use faer::{ColMut, Par};

use super::{Matrix, breakdown};
use crate::error::Result;
use crate::numeric::simd::{self, Level};

/// The eigendecomposition of a symmetric matrix.
pub struct Eigen {
    /// In rising order.
    pub values: Vec<f64>,
    /// One in each row.
    pub vectors: Matrix,
}

impl Eigen {
    pub fn of(matrix: &Matrix) -> Result<Self> {
        match matrix.size {
            0 => Some(Self { values: Vec::new(), vectors: Matrix::zeros(0) }),
            1..=simd::eigen::LARGEST => Self::of_small(matrix, Level::best()),
            _ => Self::of_any(matrix),
        }
        .ok_or_else(|| breakdown("an eigendecomposition did not converge"))
    }

    fn of_small(matrix: &Matrix, level: Level) -> Option<Self> {
        let (values, entries) = simd::eigen::decompose(level, matrix.size, &matrix.entries)?;
        Some(Self { values, vectors: Matrix { size: matrix.size, entries } })
    }

    fn of_any(matrix: &Matrix) -> Option<Self> {
        let (size, wanted) = (matrix.size, evd::ComputeEigenvectors::Yes);
        let mut memory =
            MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, Default::default()));
        let mut eigen = Self { values: vec![0.0; size], vectors: Matrix::zeros(size) };
        let values = ColMut::from_slice_mut(&mut eigen.values).as_diagonal_mut();
        let (vectors, stack) = (eigen.vectors.transposed_view_mut(), MemStack::new(&mut memory));
        evd::self_adjoint_evd(matrix.view(), values, Some(vectors), Par::Seq, stack, Default::default())
            .ok()?;
        Some(eigen)
    }
}

/// A covariance as Σⱼ variancesⱼ·uⱼuⱼᵀ, along directions uⱼ in which the noise has variance 1.
pub struct Axes {
    /// In rising order.
    pub variances: Vec<f64>,
    /// One in each row.
    pub directions: Matrix,
}

impl Axes {
    pub fn of(covariance: &Matrix, noise: &Matrix) -> Result<Self> {
        let factor = noise.ridged_cholesky()?;
        let eigen = Eigen::of(&factor.whitener().sandwich(covariance))?;
        Ok(Self { variances: eigen.values, directions: eigen.vectors.times_transposed(&factor.root()) })
    }

    /// The covariance, with each variance replaced.
    pub fn rebuild(&self, replace: impl Fn(f64) -> f64) -> Matrix {
        let mut covariance = Matrix::zeros(self.variances.len());
        for (j, variance) in self.variances.iter().map(|&variance| replace(variance)).enumerate() {
            if variance != 0.0 {
                covariance.add_outer(variance, self.directions.row(j));
            }
        }
        covariance
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::linalg::difference;
    use crate::numeric::random;

    /// Dense, of low rank, with ties, graded either way, in blocks, already tridiagonal, and 0; in any unit.
    fn symmetric(case: usize) -> Matrix {
        let mut generator = random::stream(1, case as u64);
        let size = if case.is_multiple_of(11) {
            generator.random_range(1..=simd::eigen::LARGEST)
        } else {
            1 + case / 9 % 26
        };
        let dense = Matrix::from_fn(size, |_, _| generator.random::<f64>() - 0.5).mirrored();
        let outer = |a: usize, b: usize| dense[(0, a)] * dense[(0, b)];
        let grade = |a: usize| 10_f64.powf(-12.0 * a as f64 / size as f64);
        let entry = |a: usize, b: usize| match case % 9 {
            0 => dense[(a, b)],
            1 => outer(a, b),
            2 => 1e-9 * outer(a, b) + f64::from(a == b),
            3 => dense[(a, b)] * (grade(a) * grade(b)),
            4 => dense[(a, b)] / (grade(a) * grade(b)),
            5 => dense[(a % 3, b % 3)] * f64::from(a / 3 == b / 3),
            6 => f64::from(a.abs_diff(b) == 1),
            7 => dense[(a, b)] * 10_f64.powi(-40 * ((a + b) % 7) as i32),
            _ => 0.0,
        };
        Matrix::from_fn(size, entry).scaled(10_f64.powi(generator.random_range(-200..200)))
    }

    #[test]
    fn a_small_eigendecomposition_rebuilds_its_matrix_and_agrees_with_its_twin() {
        for (case, level) in
            (0..900).flat_map(|case| Level::available().into_iter().map(move |at| (case, at)))
        {
            let matrix = symmetric(case);
            let unit = matrix.entries.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
            let Eigen { values, vectors } = Eigen::of_small(&matrix, level).expect("it converges");
            let (size, matrix) = (matrix.size, matrix.scaled(unit.recip()));
            let near =
                |x: &[f64], y: &[f64]| difference(x, y).iter().all(|gap| gap.abs() < 1e-14 * size as f64);
            let values: Vec<f64> = values.iter().map(|value| value / unit).collect();
            let rebuilt = vectors.transposed().sandwich(&Matrix::diagonal(size, |j| values[j]));
            assert!(near(&values, &Eigen::of_any(&matrix).unwrap().values), "case {case}");
            assert!(near(&rebuilt.entries, &matrix.entries), "case {case}");
            let identity = Matrix::diagonal(size, |_| 1.0);
            assert!(near(&vectors.times_transposed(&vectors).entries, &identity.entries), "case {case}");
        }
    }

    #[test]
    fn a_matrix_that_is_not_finite_has_no_eigendecomposition() {
        for (size, bad) in [(1, f64::NAN), (2, f64::INFINITY), (5, f64::NAN), (9, f64::INFINITY)] {
            for (a, b) in [(0, 0), (size - 1, 0), (size - 1, size - 1)] {
                let mut matrix = Matrix::diagonal(size, |_| 1.0);
                (matrix[(a, b)], matrix[(b, a)]) = (bad, bad);
                assert!(Eigen::of(&matrix).is_err(), "{matrix:?}");
            }
        }
    }
}
