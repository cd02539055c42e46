//! The constants of each estimator, with their units and reasons.

pub mod counts;
pub mod estimated_errors;
pub mod groups;
pub mod kde;
pub mod multivariate;
pub mod npmle;
pub mod partition;
pub mod regression;

pub use crate::fit::tuning::parameter_cost;
