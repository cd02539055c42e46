//! `simulate` and `bench`: data whose truth is known.

pub mod bench;
mod draw;
mod named_priors;
pub mod simulate;
mod simulator;
