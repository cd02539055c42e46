//! The simple view of a density: ln p and its derivatives, at one fixed noise.

use ndarray::{Array3, ArrayView2, ArrayViewMut1, ArrayViewMut2, ArrayViewMut3};

/// A density p of the *noisy* observations. Implement it to run your own estimate of p through
/// Tweedie's formulas and the batch loop.
pub trait Density: Sync {
    /// The number of coordinates in an observation.
    fn dimensions(&self) -> usize;

    /// Fills `into` for a block of n finite observations, one in each row of `points`.
    ///
    /// Write NaN for a row where p has no derivatives; the job then fails with an error that names it.
    fn evaluate(&self, points: ArrayView2<'_, f64>, into: Derivatives<'_>);

    /// Fills ln p, of shape (n), and the score, of shape (n, d). It is called in place of
    /// [`evaluate`](Self::evaluate) when no result needs the Hessian; by default it calls that.
    fn evaluate_score(
        &self,
        points: ArrayView2<'_, f64>,
        mut log_density: ArrayViewMut1<'_, f64>,
        mut score: ArrayViewMut2<'_, f64>,
    ) {
        let (n, d) = points.dim();
        let mut hessian = Array3::zeros((n, d, d));
        self.evaluate(points, Derivatives::new(log_density.view_mut(), score.view_mut(), hessian.view_mut()));
    }

    /// Also fills the Hessian's diagonal, of shape (n, d), which is enough for sds under a diagonal noise.
    /// It returns false to decline, as it must unless Σ + ΣHΣ is sure to be positive semidefinite.
    #[doc(hidden)]
    fn evaluate_diagonal(
        &self,
        _points: ArrayView2<'_, f64>,
        _log_density: ArrayViewMut1<'_, f64>,
        _score: ArrayViewMut2<'_, f64>,
        _hessian_diagonal: ArrayViewMut2<'_, f64>,
    ) -> bool {
        false
    }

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
