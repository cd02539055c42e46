//! From flags and a table to the library's rows, priors and models.

pub mod amount;
pub mod cautions;
pub mod covariates;
pub mod model;
pub mod noise_correlation;
mod noise_file;
pub mod noise_source;
pub mod observations;
pub mod prior;
pub mod selection;
