//! A prior under which the columns are independent.

use crate::density::mixture::Mixture;
use crate::error::{Result, require};

#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    /// The 1-D prior of each column.
    pub columns: Vec<Mixture>,
    /// A coarser fit, which stands in for the product where a joint mixture is needed.
    pub joint: Mixture,
    /// Whether the product itself serves correlated noise. In a model of format 2, `joint` does.
    pub propagates: bool,
}

impl Product {
    pub fn validate(&self, dimensions: usize) -> Result<()> {
        let has_kernels = self.columns.iter().all(|column| column.bulk().count() > 0);
        require(
            dimensions > 1 && self.columns.len() == dimensions && has_kernels,
            "the columns' own priors are not one plain prior for each",
        )?;
        self.columns.iter().try_for_each(|column| column.validate(1))?;
        self.joint.validate(dimensions)
    }
}
