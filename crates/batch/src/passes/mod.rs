//! The two passes over the rows, and what the second returns.

pub mod blocks;
pub mod denoise;
pub mod group_sketches;
pub mod results;
pub mod summarise;
pub mod svalues;
pub mod tally;
