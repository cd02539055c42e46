//! What a fit needs to know of the rows: bounded in size, mergeable and serialisable.

pub mod count_histogram;
pub mod df_histogram;
pub(crate) mod histogram;
pub mod informative;
mod level_sample;
mod moments;
mod observations;
mod rewriting;
pub mod runs;
mod sample;
mod sketch;

pub use moments::Moments;
pub use observations::{Observations, Sampling};
pub use sketch::Sketch;

pub use crate::data::row_kinds::{RowCounts, RowKind};
