//! Typed columns, as Parquet and `.npy` give them.

pub mod batch;
pub mod print;
