//! The simple view of a density: ln p and its derivatives, at one fixed noise.

use ndarray::{ArrayView2, ArrayViewMut1, ArrayViewMut2, ArrayViewMut3};

/// A density p of the *noisy* observations. Implement it to run your own estimate of p through
/// Tweedie's formulas and the batch loop.
pub trait Density: Sync {
    /// The number of coordinates in an observation.
    fn dimensions(&self) -> usize;

    /// Fills `into` for a block of n finite observations, one in each row of `points`.
    ///
    /// Write NaN for a row where p has no derivatives; the job then fails with an error that names it.
    fn evaluate(&self, points: ArrayView2<'_, f64>, into: Derivatives<'_>);

    /// Fills `into` with P(Yₐ ≤ yₐ) for each row and coordinate. By default that is unknown: NaN.
    fn distribution(&self, points: ArrayView2<'_, f64>, mut into: ArrayViewMut2<'_, f64>) {
        let _ = points;
        into.fill(f64::NAN);
    }
}

/// Where a [`Density`] writes its results for n rows of d coordinates.
#[derive(Debug)]
#[non_exhaustive]
pub struct Derivatives<'a> {
    /// ln p, of shape (n).
    pub log_density: ArrayViewMut1<'a, f64>,
    /// ∇ ln p, of shape (n, d).
    pub score: ArrayViewMut2<'a, f64>,
    /// ∇² ln p, of shape (n, d, d).
    pub hessian: ArrayViewMut3<'a, f64>,
}

impl<'a> Derivatives<'a> {
    /// Gathers the three arrays, for calling a [`Density`] directly.
    pub fn new(
        log_density: ArrayViewMut1<'a, f64>,
        score: ArrayViewMut2<'a, f64>,
        hessian: ArrayViewMut3<'a, f64>,
    ) -> Self {
        Self { log_density, score, hessian }
    }
}
