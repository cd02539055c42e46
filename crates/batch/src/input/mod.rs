//! The caller's arrays, and the checks on them.

pub mod copied;
mod correlation;
pub mod covariates;
pub mod labels;
pub mod noise;
pub mod p_values;
pub mod reader;
pub mod replicates;
pub mod rows;
pub mod sampling;
pub mod student;
