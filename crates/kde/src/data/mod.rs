//! Observations with their noise, and bounded summaries of them.

pub mod cells;
pub mod counts;
pub mod covariates;
mod family;
pub mod points;
pub mod range;
mod row_kinds;
pub mod summary;
pub mod ties;

/// The most coordinates in one observation. Past 128, rows must be complete and share one diagonal noise.
pub const MAX_DIMENSIONS: usize = 4096;

/// The most coordinates for anything that needs a d × d matrix for each kernel or row.
pub const MAX_DENSE_DIMENSIONS: usize = 128;
