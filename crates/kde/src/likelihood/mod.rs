//! The laws of an observation given a kernel of the prior, in one dimension. They are all that a fit knows of its data.
//!
//! A new kind of data needs a file here with a [`Likelihood`], and a constructor of [`Binned`] that uses it.

pub mod binned;
pub mod component;
pub mod counts;
pub mod interface;
pub mod normal;
pub mod placement;
pub mod selected;
pub mod student;
pub mod terms;
pub mod units;

#[cfg(test)]
pub(crate) mod tests;

pub use binned::Binned;
pub use component::{Component, Constraint};
pub use interface::Likelihood;
