//! Additive regression by penalised Fisher scoring, for any likelihood.
//!
//! It serves the noise trend, covariates and groups alike. A number gets a line and a smooth curve, and
//! a label an effect for each level. Each has a normal prior whose variance is set by marginal
//! likelihood, and is left out unless that gains more than a fixed cost of entry.

pub mod additive;
pub mod ascent;
pub mod design;
pub mod population;
mod shrinkage;
mod smoother;
