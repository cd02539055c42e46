//! `denoise`, `fit` and `apply`: their passes over the rows, and all that they write.

mod computation;
pub mod console;
pub mod job;
mod outputs;
mod passes;
mod result_columns;
pub mod summary;
