//! Observations with their noise, and bounded summaries of them.

pub mod counts;
pub mod covariates;
pub mod points;
pub mod range;
pub mod summary;

/// The most coordinates in one observation.
pub const MAX_DIMENSIONS: usize = 128;

/// The most coordinates for which a d × d matrix is ever made.
pub const MAX_DENSE_DIMENSIONS: usize = 128;
