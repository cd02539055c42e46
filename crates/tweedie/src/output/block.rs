//! The way in: a block of rows and an estimate of p give a block of results.

use tweedie_kde::data::points::Points;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::interface::Density;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::Level;

use crate::output::request::{Quantity, Request};
use crate::output::{from_density, from_mixture};

/// An estimate of p.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Mixture(&'a Mixture),
    /// It needs one noise for all rows, each of which is complete or wholly missing.
    Density(&'a dyn Density),
}

impl<'a> From<&'a Estimate> for Source<'a> {
    fn from(estimate: &'a Estimate) -> Self {
        match estimate {
            Estimate::Mixture(mixture) => Self::Mixture(mixture),
            Estimate::Kde(kde) => Self::Density(kde.as_ref()),
        }
    }
}

impl Source<'_> {
    /// `number` gives a point's place in the whole input.
    pub fn evaluate(self, points: &Points, request: &Request, number: &dyn Fn(usize) -> u64) -> ResultBlock {
        self.evaluate_at_level(Level::best(), points, request, number)
    }

    pub fn evaluate_at_level(
        self,
        level: Level,
        points: &Points,
        request: &Request,
        number: &dyn Fn(usize) -> u64,
    ) -> ResultBlock {
        let mut block = ResultBlock::new(points, request);
        match self {
            Self::Mixture(mixture) => from_mixture::fill(level, mixture, points, request, number, &mut block),
            Self::Density(density) => from_density::fill(density, points, request, number, &mut block),
        }
        block
    }
}

/// The columns of each requested quantity, side by side.
pub struct ResultBlock {
    pub columns: Columns,
    /// Each quantity with its first column.
    pub layout: Vec<(Quantity, usize)>,
    /// The points whose covariance had to be made positive semidefinite.
    pub projected: Vec<usize>,
    /// The points at which a density gave no finite derivatives.
    pub failed: Vec<usize>,
}

impl ResultBlock {
    pub(crate) fn new(points: &Points, request: &Request) -> Self {
        let (mut layout, mut width) = (Vec::new(), 0);
        for &quantity in &request.quantities {
            layout.push((quantity, width));
            width += quantity.width(points.dimensions());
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
