//! The passes over a table: one to fit a model, one to rank the rows if s-values are wanted, and one to apply it.

use anyhow::{Context, Result};
use tweedie::{Estimator, Model, Report, Tally};

use super::computation::{Computation, Discoveries};
use super::console;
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
    /// From the latest pass, if it counted them.
    pub discoveries: Option<Vec<Discoveries>>,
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
        console::showing_activity(&self.table.progress, |progress| summary.fit_watched(progress))
            .with_context(|| self.table.layout.name.clone())
    }

    /// Gathers every row's false sign rate, for the s-values.
    fn rank(&mut self, model: &Model, computation: &mut Computation) -> Result<()> {
        self.table.progress.set_message("ranking");
        self.table.scan_numbers(|chunk| {
            let observations = Observations::new(chunk, &self.selection)?;
            computation
                .rank(model, &observations.rows())
                .map_err(|error| locate(error, chunk, &self.selection))
        })
    }

    /// Without `output`, the rows are only counted and sampled.
    pub fn apply(
        &mut self,
        model: &Model,
        (mut computation, assess): (Computation, bool),
        output: Option<(&Encoder, &mut Sink)>,
        mut report: Option<&mut Report>,
    ) -> Result<Tally> {
        if computation.needs_ranks() {
            self.rank(model, &mut computation)?;
        }
        let (encoder, sink) = output.unzip();
        let (mut tally, mut storage) = (Tally::default(), Vec::new());
        self.cautions = Cautions::default();
        self.table.progress.set_message("denoising");
        self.table.scan_rows(computation.columns.names.len(), sink, |chunk, blocks, encoded| {
            self.cautions.watch(chunk, &self.selection);
            let observations = Observations::new(chunk, &self.selection)?;
            let mut arrays = computation.columns.arrays(&mut storage, chunk.rows());
            let outcome =
                computation.compute(model, (&observations.rows(), chunk.rows()), assess, &mut arrays);
            tally.merge(&outcome.map_err(|error| locate(error, chunk, &self.selection))?);
            if let Some(report) = &mut report {
                report.add(&observations.rows(), &|row| chunk.name_of(blocks, row))?;
            }
            encoder.map_or(Ok(()), |encoder| {
                encoder.encode(chunk, blocks, &computation.columns.columns(&arrays), encoded)
            })
        })?;
        self.discoveries = computation.discoveries();
        Ok(tally)
    }
}
