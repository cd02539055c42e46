//! One result over a chart: a grid of cells, each of which is halved until a polynomial fits it.
//!
//! A cell is made when a row first falls in it. What it holds depends on the model alone, so a row's result does not
//! depend on the rows before it, nor on the threads.

use std::sync::OnceLock;

use super::first_cells::{COUNTS, Indices};
use super::patch::Patch;
use super::scale::Scale;
use crate::output::request::{Quantity, Request};

pub enum Cell {
    Patch(Patch),
    /// The cells below the cut, and from it on.
    Halved(Cut, Box<[OnceLock<Cell>; 2]>),
    /// It leaves its rows to the exact posterior.
    Exact,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Cut {
    pub axis: usize,
    pub at: f64,
}

/// The first cells of one band, in the order of z.
type Strip = Box<[OnceLock<Cell>]>;

pub struct Surface {
    /// For this one result.
    pub request: Request,
    pub scale: Scale,
    strips: Vec<OnceLock<Strip>>,
}

impl Surface {
    pub fn new(request: Request, scale: Scale, axes: usize) -> Self {
        let bands: usize = COUNTS[1..axes].iter().product();
        Self { request, scale, strips: (0..bands).map(|_| OnceLock::new()).collect() }
    }

    pub fn quantity(&self) -> Quantity {
        self.request.quantities[0]
    }

    pub fn first_cell(&self, [z, se, df]: Indices) -> &OnceLock<Cell> {
        &self.strips[df * COUNTS[1] + se].get_or_init(|| (0..COUNTS[0]).map(|_| OnceLock::new()).collect())[z]
    }
}
