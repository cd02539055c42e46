//! The fit of a 1-D prior to any [likelihood](crate::likelihood): search on coarse cells, polish the best fits on
//! fine ones, and average over what the data leave open. Fits in several dimensions share its stacking, its weight solver
//! and its reasoning about zero.

mod average;
mod conditional;
pub mod expansion;
mod growth;
mod integration;
pub mod newton;
pub mod search;
pub mod stacking;
pub mod tuning;
pub mod weights;
pub mod zero;

pub use average::{Average, conclude};
