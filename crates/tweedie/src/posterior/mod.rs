//! One row's posterior, which is a mixture: its quantiles, sign, mode and draws.

pub mod draw;
pub mod marginal;
pub mod mode;
