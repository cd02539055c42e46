//! The constants of each estimator, with their units and reasons.

pub mod counts;
pub mod estimated_errors;
pub mod kde;
pub mod npmle;
