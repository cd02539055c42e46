//! The library, held to independent answers.

mod accuracy;
mod back_ends;
mod batches;
mod counts;
mod covariates;
mod decisions;
mod estimated_errors;
mod formulas;
mod hard_numbers;
mod hierarchy;
mod honesty;
mod kde;
mod many_columns;
mod posterior;
mod propagation;
mod properties;
mod real_noise;
mod refusals;
#[allow(warnings, clippy::all, reason = "it is never edited")]
#[path = "../compatibility/release_1.rs"]
#[rustfmt::skip]
mod release_1;
#[cfg(feature = "report")]
#[allow(warnings, clippy::all, reason = "it is never edited")]
#[path = "../compatibility/release_2.rs"]
#[rustfmt::skip]
mod release_2;
mod saved;
mod selection;
mod support;
mod tables;
mod twins;
mod unknown_noise;
mod warnings;
mod weights;
