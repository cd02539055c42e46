//! Estimates of p, and how to evaluate them.

pub mod counts;
pub mod e_step;
pub mod estimate;
pub mod interface;
pub mod kde;
pub mod merging;
pub mod mixture;
pub mod noise_law;
pub mod reference;
pub mod trend;
