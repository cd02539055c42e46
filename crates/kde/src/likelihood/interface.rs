//! What a fit asks of a kind of data.

use crate::numeric::simd::{Lanes, Simd};

/// The marginal density f of a cell under a kernel with the centre m and the variance C, up to a factor of the cell's own.
#[derive(Clone, Copy)]
pub struct Term<S: Simd> {
    /// f = factor·exp(exponent), which spares a normal law its logarithm.
    pub exponent: Lanes<S>,
    pub factor: Lanes<S>,
    /// The derivatives of f in m, C, mm, mC and CC, each divided by f.
    pub derivatives: [Lanes<S>; 5],
}

/// The cells of one kind of data. Kernels lie on its own scale, such as that of the link.
pub trait Likelihood: Send + Sync + 'static {
    /// What can be worked out of a kernel before any cell is seen.
    type Kernel<S: Simd>: Copy;

    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> Self::Kernel<S>;

    /// Of the cells from `cell` on. Derivatives that go unused cost nothing.
    fn term<S: Simd>(&self, simd: S, kernel: &Self::Kernel<S>, cell: usize) -> Term<S>;

    fn geometry(&self, _centre: f64) -> Geometry {
        Geometry { noise: 1.0, variances: [0.0, f64::MAX], log_prior: 0.0, skew: 0.0, negligible: None }
    }
}

/// What the scale is like around a kernel's centre. The default is a line, in units of the typical noise.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The noise variance of a typical row whose true value lies there.
    pub noise: f64,
    /// The least and the greatest variance of a kernel.
    pub variances: [f64; 2],
    /// ln of the prior density of a kernel's centre.
    pub log_prior: f64,
    /// The second derivative of the true value along the scale, over the first.
    pub skew: f64,
    /// On a scale that has no 0: the centre and variance of a kernel whose values are as good as 0, if some rows' might be.
    pub negligible: Option<[f64; 2]>,
}
