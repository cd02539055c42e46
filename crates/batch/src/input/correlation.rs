//! One correlation matrix for the noise of all rows.

use ndarray::ArrayView2;
use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::numeric::linalg::Matrix;

/// How far a matrix that was written with few digits may be from symmetric, and its diagonal from 1.
const ROUNDING: f64 = 1e-6;

/// The matrix without that rounding, or what is wrong with the noise that has it.
pub fn checked(given: ArrayView2<'_, f64>) -> Result<Matrix, String> {
    let refuse = |problem: String| Err(format!("has a correlation matrix that {problem}"));
    let (size, columns) = given.dim();
    if size != columns {
        return refuse(format!("is {size} x {columns}, which is not square"));
    } else if !(1..=MAX_DENSE_DIMENSIONS).contains(&size) {
        return refuse(format!("has {size} rows; the range is 1 to {MAX_DENSE_DIMENSIONS}"));
    }
    let is_near = |x: f64, y: f64| (x - y).abs() <= ROUNDING;
    if let Some((a, entry)) = given.diag().iter().enumerate().find(|(_, entry)| !is_near(**entry, 1.0)) {
        return refuse(format!(
            "holds {entry:?}, not 1, on the diagonal in row {}; is it a covariance?",
            a + 1
        ));
    }
    for ((a, b), &entry) in given.indexed_iter().filter(|((a, b), _)| a != b) {
        let place = || format!("{entry:?} in row {}, column {}", a + 1, b + 1);
        if entry.is_nan() || entry.abs() >= 1.0 {
            return refuse(format!("holds {}, which is not strictly between -1 and 1", place()));
        } else if (entry - given[[b, a]]).abs() > ROUNDING {
            return refuse(format!(
                "is not symmetric: it holds {}, and {:?} opposite",
                place(),
                given[[b, a]]
            ));
        }
    }
    let matrix = Matrix::from_fn(size, |a, b| if a == b { 1.0 } else { given[[a.min(b), a.max(b)]] });
    match matrix.clone().cholesky() {
        Some(_) => Ok(matrix),
        None => refuse("is not positive definite, so no noise has all of its correlations at once".into()),
    }
}
