//! What a run writes: the table, and then its summary and report. All are opened first, so that a wrong path
//! costs no time.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tweedie::{Model, Report, Tally};

use super::computation::{Audience, Computation};
use super::passes::Data;
use super::summary::RunSummary;
use crate::cli::args::results::{Outcome, Results};
use crate::cli::files::destination::Destination;
use crate::cli::table::{self, Encoder, Sink};

/// The table that is being written.
pub struct Output {
    computation: Computation,
    encoder: Encoder,
    sink: Sink,
}

impl Output {
    pub fn create(flags: &Results, audience: Audience, data: &mut Data) -> Result<Self> {
        let computation = Computation::new(flags, &data.selection, audience)?;
        let results = &computation.columns;
        let path = flags.output.as_deref();
        if !path.is_some_and(table::is_npy) {
            results.ensure_new(&data.table.layout)?;
        }
        let (encoder, sink) =
            table::create(path, &data.table.layout, &results.names, &mut data.table.warnings)?;
        Ok(Self { computation, encoder, sink })
    }

    pub fn write(
        mut self,
        data: &mut Data,
        model: &Model,
        assess: bool,
        report: Option<&mut Report>,
    ) -> Result<(Tally, Destination)> {
        let output = Some((&self.encoder, &mut self.sink));
        let tally = data.apply(model, (self.computation, assess), output, report)?;
        Ok((tally, self.sink.finish()?))
    }
}

/// What is written once the rows are done.
pub struct Ending {
    summary: Option<Destination>,
    report: Option<(Destination, Report)>,
}

impl Ending {
    /// `level` is that of the report's intervals.
    pub fn create(outcome: &Outcome, data: &Data, level: f64) -> Result<Self> {
        let open =
            |path: &Option<PathBuf>| path.as_deref().map(|path| Destination::create(Some(path))).transpose();
        let report = open(&outcome.report)?.map(|file| (file, empty_report(data).level(level)));
        Ok(Self { summary: open(&outcome.summary)?, report })
    }

    /// What the rows must be shown to, if there is to be a report.
    pub fn report(&mut self) -> Option<&mut Report> {
        self.report.as_mut().map(|(_, report)| report)
    }

    /// No file takes its place until all have been written.
    pub fn finish(
        self,
        summary: &RunSummary,
        (model, tally): (&Model, &Tally),
        main: Destination,
        data: Data,
    ) -> Result<()> {
        let mut files = vec![main];
        if let Some(mut file) = self.summary {
            writeln!(file, "{}", serde_json::to_string_pretty(summary)?)?;
            files.push(file);
        }
        if let Some((mut file, mut report)) = self.report {
            data.table.progress.set_message("drawing");
            let cautions = data.cautions.warnings(&data.selection, &model.warnings());
            cautions.iter().for_each(|warning| report.warn(warning));
            for found in data.discoveries.iter().flatten() {
                report.add_discoveries(&found.column, found.rows);
            }
            let page = report.fresh_rows(summary.command == "apply").into_html(model, tally)?;
            file.write_all(page.as_bytes())?;
            files.push(file);
        }
        data.table.progress.finish_and_clear();
        // The output may be replacing the input, which some systems allow only once that is closed.
        drop(data);
        files.into_iter().try_for_each(Destination::commit)
    }
}

fn empty_report(data: &Data) -> Report {
    let selection = &data.selection;
    // A page is passed on to others, who have no need of the folders on its maker's machine.
    let title = Path::new(&data.table.layout.name).file_name().unwrap_or_default().to_string_lossy();
    Report::new(&title, &selection.quantities())
        .noise_in_words(&selection.noise_in_words())
        .group_name(selection.by.as_deref().unwrap_or_default())
}
