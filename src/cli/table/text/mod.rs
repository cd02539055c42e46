//! Delimited text.

pub mod blocks;
pub mod dialect;
mod digits;
mod faults;
pub mod file;
mod header;
mod ipac;
pub mod number;
pub mod parse;
mod plain_row;
pub mod quotes;
pub mod split;
pub mod write;
