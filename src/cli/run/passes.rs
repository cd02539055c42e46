//! The two passes over a table: one to fit a model, and one to apply it.

use anyhow::{Context, Result};
use tweedie::{Estimator, Model, Report, Request, Tally};

use super::result_columns::ResultColumns;
use crate::cli::input::cautions::Cautions;
use crate::cli::input::observations::{Observations, locate};
use crate::cli::input::selection::Selection;
use crate::cli::table::{Encoder, Sink, Table};

/// A table whose columns have been picked.
pub struct Data {
    pub table: Table,
    pub selection: Selection,
    /// From the latest pass.
    pub cautions: Cautions,
}

impl Data {
    pub fn fit(&mut self, estimator: &Estimator) -> Result<Model> {
        let mut summary = estimator.summary();
        self.table.scan_numbers(|chunk| {
            self.cautions.watch(chunk, &self.selection);
            let observations = Observations::new(chunk, &self.selection)?;
            summary.add(&observations.rows()).map_err(|error| locate(error, chunk, &self.selection))
        })?;
        self.table.progress.set_message("fitting");
        summary.fit().with_context(|| self.table.layout.name.clone())
    }

    /// `request` must be for the quantities of `results`. Without `output`, the rows are only counted and sampled.
    pub fn apply(
        &mut self,
        model: &Model,
        (request, results): (&Request, &ResultColumns),
        output: Option<(&Encoder, &mut Sink)>,
        mut report: Option<&mut Report>,
    ) -> Result<Tally> {
        let (encoder, sink) = output.unzip();
        let (mut tally, mut storage) = (Tally::default(), Vec::new());
        self.cautions = Cautions::default();
        self.table.progress.set_message("denoising");
        self.table.scan_rows(results.names.len(), sink, |chunk, blocks, encoded| {
            self.cautions.watch(chunk, &self.selection);
            let observations = Observations::new(chunk, &self.selection)?;
            let mut arrays = results.arrays(&mut storage, chunk.rows());
            let outcome = model.compute_into(&observations.rows(), request, &mut arrays);
            tally.merge(&outcome.map_err(|error| locate(error, chunk, &self.selection))?);
            if let Some(report) = &mut report {
                report.add(&observations.rows(), &|row| chunk.name_of(blocks, row))?;
            }
            encoder
                .map_or(Ok(()), |encoder| encoder.encode(chunk, blocks, &results.columns(&arrays), encoded))
        })?;
        Ok(tally)
    }
}
