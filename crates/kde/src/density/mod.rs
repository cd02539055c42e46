//! Estimates of p, and how to evaluate them.

pub mod counts;
pub mod e_step;
pub mod estimate;
// cargo-semver-checks takes a trait for sealed if any path to it is hidden from the docs, as this one would be.
pub(crate) mod interface;
pub mod kde;
pub mod merging;
pub mod mixture;
pub mod noise_law;
pub mod product;
pub mod propagation;
pub mod reference;
pub mod row_prior;
pub mod scaling;
pub mod trend;
