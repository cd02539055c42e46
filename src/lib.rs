//! Empirical-Bayes denoising of many noisy measurements or counts.
//!
//! The density of the observations is estimated from the observations alone, and Tweedie's
//! formulas turn it into each row's posterior. There is no prior to choose, and nothing to tune.
//!
//! ```
//! use tweedie::{Estimator, Noise, Prior, Rows};
//!
//! let data = tweedie::simulate(&Prior::normal(0.0, 1.0)?, 5_000, &Noise::sigma(1.0), 7)?;
//!
//! let rows = Rows::new(data.observed.view(), Noise::sigma(1.0));
//! let model = Estimator::default().fit(&rows)?;
//! let posterior = model.denoise(&rows)?;
//!
//! let error = (&posterior.mean - &data.truth).pow2().mean().unwrap();
//! assert!(error < 0.55); // The raw values' error is 1.
//! # Ok::<(), tweedie::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Give a standard error or a covariance for each row | [`Noise`] |
//! | Denoise counts, or allow for estimated standard errors | [`Noise::exposure`], [`Noise::trials`], [`Noise::se_with_df`] |
//! | Take the noise from repeated measurements | [`Replicates`] |
//! | Add covariates, groups or weights; follow or cancel a job | [`Rows`] |
//! | Get intervals, sign probabilities or draws; reuse arrays | [`Request`], [`Model::compute_into`] |
//! | Rank rows, compare columns, or list discoveries | [`Model::population`], [`Request::contrast`], [`SignRates`] |
//! | Fit more rows than memory holds | [`Summary`] |
//! | Write the command's HTML report | `Report`, with the feature `report` |
//! | Save a fit | [`Model::to_json`] |
//! | Use a known prior, or your own density | [`Model::from_prior`], [`compute_with_density`] |
//!
//! All work runs on the caller's rayon pool, whose size changes no bit of a result. With
//! `default-features = false`, nothing of the command is built.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(feature = "report")]
#[doc(hidden)]
pub mod front_end;
#[cfg(feature = "report")]
mod report;
#[cfg(feature = "report")]
#[doc(hidden)]
pub mod wording;

pub use ndarray;
#[cfg(feature = "report")]
pub use report::Report;
pub use tweedie_batch::{
    CountPrior, CovariateEffect, Estimator, FitInfo, MAX_GROUPS, MAX_MODEL_BYTES, Model, Noise, NoiseTrend,
    Posterior, Prior, Replicates, Results, Rows, SignRates, Simulated, Summary, Svalues, Tally,
    compute_with_density, se_from_interval, se_from_interval_with_df, se_from_log10_p,
    se_from_log10_p_with_df, se_from_p, se_from_z, simulate,
};
pub use tweedie_formula::{Assessment, Quantity, Request};
pub use tweedie_kde::{
    CountFamily, Density, Derivatives, EmpiricalNull, Error, ErrorKind, Field, InferredNoise, Listing,
    MAX_DIMENSIONS, Method, Progress, Result, Selection, Warning,
};
