//! Results in arrays of their own.

use ndarray::{Array, Array2, ArrayView2, Dimension, Ix2};
use tweedie_formula::output::request::Quantity;

use crate::passes::tally::Tally;

/// The denoised rows, shaped like their values. A missing row has NaN in both arrays.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Posterior<D: Dimension = Ix2> {
    /// The posterior means.
    pub mean: Array<f64, D>,
    /// The posterior standard deviations.
    pub sd: Array<f64, D>,
    /// What kinds of rows there were, and any [warnings](Tally::warnings) about them.
    pub tally: Tally,
}

/// An array of shape (n, [width](tweedie_formula::Request::width)) for each quantity that was requested. A result that
/// does not exist is NaN.
#[derive(Clone, Debug)]
pub struct Results {
    pub(crate) arrays: Vec<(Quantity, Array2<f64>)>,
    pub(crate) tally: Tally,
}

impl Results {
    /// A quantity's array, if it was requested and has not been taken.
    pub fn get(&self, quantity: Quantity) -> Option<ArrayView2<'_, f64>> {
        self.arrays.iter().find(|entry| entry.0 == quantity).map(|entry| entry.1.view())
    }

    /// Like [`get`](Self::get), but moves the array out.
    pub fn take(&mut self, quantity: Quantity) -> Option<Array2<f64>> {
        let place = self.arrays.iter().position(|entry| entry.0 == quantity)?;
        Some(self.arrays.remove(place).1)
    }

    /// What kinds of rows there were.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}
