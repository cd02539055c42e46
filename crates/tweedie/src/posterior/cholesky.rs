//! The Cholesky factor of one row's small covariance. Unlike a library's, it allows variances of 0.

use tweedie_kde::numeric::simd::triangle::at;

/// The least share of a variance that its correlations with the other coordinates may leave.
const SMALLEST_PIVOT: f64 = 1e-13;

/// Replaces a triangle by its Cholesky factor, and returns the first coordinate with no variance of its own.
pub fn factorise(d: usize, triangle: &mut [f64]) -> Option<usize> {
    let mut singular = None;
    for b in 0..d {
        for a in 0..=b {
            let (given, pivot) = (triangle[at(a, b)], triangle[at(a, a)]);
            let left = given - (0..a).map(|c| triangle[at(a, c)] * triangle[at(b, c)]).sum::<f64>();
            triangle[at(a, b)] = if a < b {
                if pivot > 0.0 { left / pivot } else { 0.0 }
            } else if left > SMALLEST_PIVOT * given {
                left.sqrt()
            } else {
                singular = singular.or(Some(b));
                0.0
            };
        }
    }
    singular
}
