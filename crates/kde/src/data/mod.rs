//! Observations with their noise, and bounded summaries of them.

pub mod points;
pub mod summary;

/// The most coordinates in one observation.
pub const MAX_DIMENSIONS: usize = 128;
