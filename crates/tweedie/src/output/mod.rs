//! From a request and a block of rows to a block of results.

pub mod assessment;
pub mod block;
mod from_density;
mod from_mixture;
pub mod request;
pub mod table;
