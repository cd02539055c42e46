//! Tweedie's formulas, which turn the density p of noisy observations into each row's posterior.
//!
//! With Y = X + ε, ε ~ N(0, Σ), the score s = ∇ ln p and the Hessian H = ∇² ln p:
//!
//! | Quantity | Formula |
//! |---|---|
//! | Predicted noise | −Σ s |
//! | Posterior mean | y + Σ s |
//! | Posterior covariance | Σ + Σ H Σ |
//!
//! Use this crate through `tweedie`. What is hidden from these docs serves its sibling crates, and
//! may change in any release.

#![allow(
    clippy::needless_range_loop,
    reason = "vector code indexes several arrays at once, without closures"
)]

mod conjugate;
#[doc(hidden)]
pub mod formulas;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod posterior;

#[doc(inline)]
pub use output::{
    assessment::Assessment,
    request::{Quantity, Request},
};
