//! The parts of what we tell the user.

pub mod quoting;
pub mod usage;
