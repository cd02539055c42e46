//! Writing files so that none is lost.

pub mod destination;
pub mod interrupt;
pub mod overwrite;
mod syncer;
