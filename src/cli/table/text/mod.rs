//! Delimited text.

pub mod blocks;
pub mod dialect;
mod faults;
pub mod file;
mod header;
mod ipac;
pub mod number;
pub mod parse;
pub mod quotes;
pub mod split;
pub mod write;
