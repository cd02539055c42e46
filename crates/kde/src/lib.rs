//! Estimates the density p of noisy observations from the observations alone, and evaluates ln p
//! with its gradient and Hessian.
//!
//! Every estimate is a weighted sum of Gaussian kernels; the [`Method`]s differ in how they choose
//! them. Use this crate through `tweedie`. What is hidden from these docs serves its sibling
//! crates, and may change in any release.

#![allow(
    clippy::needless_range_loop,
    reason = "vector code indexes several arrays at once, without closures"
)]

#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod density;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod estimators;
#[doc(hidden)]
pub mod fit;
#[doc(hidden)]
pub mod likelihood;
#[doc(hidden)]
pub mod listing;
#[doc(hidden)]
pub mod noise;
#[doc(hidden)]
pub mod numeric;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod warning;

#[doc(inline)]
pub use {
    data::MAX_DIMENSIONS,
    data::counts::CountFamily,
    density::interface::{Density, Derivatives},
    error::{Error, ErrorKind, Field, Result},
    listing::{Listing, Selection},
    noise::{EmpiricalNull, InferredNoise},
    progress::Progress,
    settings::Method,
    warning::Warning,
};
