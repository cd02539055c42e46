//! The library, held to independent answers.

mod accuracy;
mod batches;
mod decisions;
mod formulas;
mod hard_numbers;
mod posterior;
mod properties;
mod refusals;
mod saved;
mod support;
mod twins;
