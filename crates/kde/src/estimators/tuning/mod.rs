//! The constants of each estimator, with their units and reasons.

pub mod kde;
pub mod npmle;
