//! The parts of what we tell the user.

pub mod figures;
pub mod quoting;
pub mod usage;
