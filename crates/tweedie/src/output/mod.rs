//! From a request and a block of rows to a block of results.

pub mod assessment;
pub mod block;
mod names;
pub mod request;
pub mod result_block;
pub mod table;
pub mod writer;
