//! The results of one block of rows.

use tweedie_kde::data::points::Points;
use tweedie_kde::numeric::columns::Columns;

use crate::output::request::{Quantity, Request};

/// The columns of each requested quantity, side by side.
pub struct ResultBlock {
    pub columns: Columns,
    /// Each quantity with its first column.
    pub layout: Vec<(Quantity, usize)>,
    /// The points whose covariance had to be made positive semidefinite, and what that added to its trace.
    pub projected: Vec<(usize, f64)>,
    /// The points at which a density gave no finite derivatives.
    pub failed: Vec<usize>,
}

impl ResultBlock {
    pub(crate) fn new(points: &Points, request: &Request) -> Self {
        let (mut layout, mut width) = (Vec::new(), 0);
        for &quantity in &request.quantities {
            layout.push((quantity, width));
            width += request.width(quantity, points.dimensions());
        }
        Self {
            columns: Columns::zeros(width, points.len()),
            layout,
            projected: Vec::new(),
            failed: Vec::new(),
        }
    }

    /// The first column of a quantity that was requested.
    pub fn start(&self, quantity: Quantity) -> usize {
        self.layout.iter().find(|entry| entry.0 == quantity).expect("the quantity was requested").1
    }
}
