//! Format 1, which release 1 wrote. It is only read.

mod convert;
pub mod types;
