//! Parquet files, in and out.

pub mod cells;
mod footer;
mod joined;
pub mod read;
mod schema;
mod spill;
pub mod write;
