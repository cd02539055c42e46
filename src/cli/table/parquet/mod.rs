//! Parquet files, in and out.

pub mod cells;
mod footer;
pub mod read;
mod schema;
mod spill;
pub mod write;
