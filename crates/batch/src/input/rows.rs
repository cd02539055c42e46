//! A batch of observations, with all that is known of them.

use ndarray::{ArrayView, ArrayView1, Dimension, Ix1, Ix2};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::progress::Progress;

use crate::input::covariates::{Column, Given};
use crate::input::noise::{Noise, View};

/// Observations with their noise. It borrows the caller's arrays, in any memory order.
#[derive(Clone, Debug)]
pub struct Rows<'a, D: Dimension = Ix2> {
    pub(crate) values: View<'a, D>,
    pub(crate) noise: Noise<'a>,
    pub(crate) groups: Option<Labelled<'a>>,
    pub(crate) covariates: Vec<Given<'a>>,
    pub(crate) weights: Option<View<'a, Ix1>>,
    pub(crate) first_row: Option<u64>,
    pub(crate) progress: Option<&'a Progress>,
}

/// Row i has the label `labels[codes[i]]`.
#[derive(Clone, Copy, Debug)]
pub struct Labelled<'a> {
    pub labels: &'a [String],
    pub codes: &'a [u32],
}

impl<'a, D: Dimension> Rows<'a, D> {
    /// `values` has the shape (n) or (n, d). NaN is a missing value.
    pub fn new(values: ArrayView<'a, f64, D>, noise: Noise<'a>) -> Self {
        Self {
            values,
            noise,
            groups: None,
            covariates: Vec::new(),
            weights: None,
            first_row: None,
            progress: None,
        }
    }

    /// Puts row i in the group `labels[codes[i]]`. Each group gets a prior of its own.
    #[must_use]
    pub fn grouped(self, labels: &'a [String], codes: &'a [u32]) -> Self {
        Self { groups: Some(Labelled { labels, codes }), ..self }
    }

    /// Adds a column of numbers on which a 1-D prior may depend. NaN is a gap.
    /// A model is later given the same covariates, by name.
    #[must_use]
    pub fn covariate(mut self, name: &'a str, numbers: ArrayView1<'a, f64>) -> Self {
        self.covariates.push(Given { name, column: Column::Numbers(numbers) });
        self
    }

    /// Adds a [covariate](Self::covariate) in which row i has the level `labels[codes[i]]`.
    #[must_use]
    pub fn labelled_covariate(mut self, name: &'a str, labels: &'a [String], codes: &'a [u32]) -> Self {
        self.covariates.push(Given { name, column: Column::Labels(Labelled { labels, codes }) });
        self
    }

    /// Makes row i stand for `weights[i]` rows in a fit, as in a table of frequencies. A weight lies from 0 to 10¹⁵,
    /// and may be fractional. It has no bearing on the row's own results, so a row of weight 0 is still denoised.
    #[must_use]
    pub fn weighted(self, weights: ArrayView1<'a, f64>) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Says that these rows are a chunk of a larger input, and gives the number of the first.
    ///
    /// Numbers appear in errors, seed the draws and pick the sample of a fit in several
    /// dimensions, so no two chunks of one input should share any. By default they start at 0
    /// or, in a [`Summary`](crate::Summary), after the rows that it holds.
    #[must_use]
    pub fn starting_at(self, first_row: u64) -> Self {
        Self { first_row: Some(first_row), ..self }
    }

    /// Lets another thread follow and cancel the work on these rows.
    #[must_use]
    pub fn watched(self, progress: &'a Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }
}

impl Labelled<'_> {
    /// `name` is such as "group".
    pub fn check(&self, name: &str, rows: usize) -> Result<()> {
        Err(Error::Invalid(match self.codes.iter().find(|&&code| code as usize >= self.labels.len()) {
            _ if self.codes.len() != rows => format!(
                "the {name} codes have the shape [{}], but the values need [{rows}]",
                self.codes.len()
            ),
            Some(code) => format!("the {name} code {code} has no label"),
            None => return Ok(()),
        }))
    }

    /// These rows, gathered by group: each code with its rows, in rising order.
    pub fn gather(&self, rows: impl Iterator<Item = usize>) -> Vec<(usize, Vec<usize>)> {
        let mut sorted: Vec<(u32, usize)> = rows.map(|row| (self.codes[row], row)).collect();
        sorted.sort_unstable();
        let runs = sorted.chunk_by(|x, y| x.0 == y.0);
        runs.map(|run| (run[0].0 as usize, run.iter().map(|entry| entry.1).collect())).collect()
    }
}
