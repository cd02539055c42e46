//! `denoise`, `fit` and `apply`. Each checks all that it can before it reads the rows.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tweedie::front_end::{Correlation, column_names, is_reordered};
use tweedie::{Estimator, Method, Model};

use super::computation::{Audience, Computation};
use super::console::Console;
use super::outputs::{Ending, Output};
use super::passes::Data;
use super::summary::RunSummary;
use crate::cli::args::fitting::{Fitting, Trend};
use crate::cli::args::input::Input;
use crate::cli::args::results::{Outcome, Results, USUAL_LEVEL};
use crate::cli::args::{Apply, Denoise, Fit};
use crate::cli::files::destination::{Destination, file_path};
use crate::cli::files::overwrite::Paths;
use crate::cli::input::noise_correlation;
use crate::cli::input::selection::Selection;
use crate::cli::input::{model, prior};
use crate::cli::messages::quoting::abridged;
use crate::cli::messages::usage::usage;
use crate::cli::table::{Passes, Table, TextHints, is_npy};

pub fn denoise(args: &Denoise, console: Console) -> Result<()> {
    let selection = Selection::from_flags(&args.input.columns)?;
    paths(&args.input, &args.outcome, Some(&args.results))
        .reads(args.fitting.prior.as_ref())
        .ensure_apart()?;
    let passes =
        if args.fitting.prior.is_some() && !args.results.ranks_rows() { Passes::One } else { Passes::Two };
    let mut data = open(&args.input, selection, passes, progress(console, &args.results))?;
    let output = Output::create(&args.results, Audience::of(&args.outcome, console), &mut data)?;
    let mut ending = Ending::create(&args.outcome, &data, args.results.level)?;
    let model = model_of(&args.fitting, &args.input, &mut data)?;
    // The fit has judged these rows already, unless it was skipped, or has only their pooled figures.
    let assess = model.info().assessment.is_none() || model.is_grouped();
    let (tally, written) = output.write(&mut data, &model, assess, ending.report())?;
    let summary = RunSummary::new("denoise", &data, &model, Some(&tally));
    ending.finish(&summary, (&model, &tally), written, data).map(|()| console.conclude(&summary))
}

pub fn fit(args: &Fit, console: Console) -> Result<()> {
    let selection = Selection::from_flags(&args.input.columns)?;
    paths(&args.input, &args.outcome, None)
        .reads(args.fitting.prior.as_ref())
        .writes(&args.output)
        .ensure_apart()?;
    let (is_known, has_report) = (args.fitting.prior.is_some(), args.outcome.report.is_some());
    let passes = if has_report && !is_known { Passes::Two } else { Passes::One };
    let mut data = open(&args.input, selection, passes, console.progress())?;
    let mut saved = Destination::create(Some(&args.output))?;
    let mut ending = Ending::create(&args.outcome, &data, USUAL_LEVEL)?;
    let model = model_of(&args.fitting, &args.input, &mut data)?;
    let model = data.selection.saved_in(model)?;
    // A known prior has not seen the rows, which are still to be checked and counted.
    let tally = (is_known || has_report)
        .then(|| {
            let computation =
                Computation::without_results(&data.selection, Audience::of(&args.outcome, console))?;
            data.apply(&model, (computation, is_known || model.is_grouped()), None, ending.report())
        })
        .transpose()?;
    saved.write_all(model.to_json()?.as_bytes())?;
    let summary = RunSummary::new("fit", &data, &model, tally.as_ref());
    ending
        .finish(&summary, (&model, &tally.unwrap_or_default()), saved, data)
        .map(|()| console.conclude(&summary))
}

pub fn apply(args: &Apply, console: Console) -> Result<()> {
    let name = args.model.display().to_string();
    let model = model::read(&args.model).context(name.clone())?;
    let selection = Selection::for_model(&args.input.columns, &model).context(name)?;
    paths(&args.input, &args.outcome, Some(&args.results)).reads(Some(&args.model)).ensure_apart()?;
    let passes = if args.results.ranks_rows() { Passes::Two } else { Passes::One };
    let mut data = open(&args.input, selection, passes, progress(console, &args.results))?;
    ensure_suits(&model, &data, "model")?;
    if let Some(fitted) = column_names(&model).filter(|fitted| is_reordered(fitted, &data.selection.value)) {
        let fitted = abridged(&fitted);
        return Err(usage(format!(
            "the model was fitted to {fitted}; give --value its columns in that order"
        )));
    }
    let output = Output::create(&args.results, Audience::of(&args.outcome, console), &mut data)?;
    let mut ending = Ending::create(&args.outcome, &data, args.results.level)?;
    let (tally, written) = output.write(&mut data, &model, true, ending.report())?;
    let summary = RunSummary::new("apply", &data, &model, Some(&tally));
    ending.finish(&summary, (&model, &tally), written, data).map(|()| console.conclude(&summary))
}

/// The files that all three commands name.
fn paths<'a>(input: &'a Input, outcome: &'a Outcome, results: Option<&'a Results>) -> Paths<'a> {
    let paths = Paths::with_table(&input.paths).reads(input.columns.noise_cov.as_ref());
    let paths =
        paths.reads(input.columns.noise_corr.as_ref().filter(|word| noise_correlation::file(word).is_some()));
    let others = [&outcome.summary, &outcome.report].into_iter().flatten();
    let paths = others.fold(paths, |paths, path| paths.writes(path));
    match results.map(|results| results.output.as_deref().unwrap_or("-".as_ref())) {
        None => paths,
        // An array holds the results alone.
        Some(path) if is_npy(path) => paths.writes(path),
        Some(path) => paths.writes_whole_table(path),
    }
}

fn open(input: &Input, mut selection: Selection, passes: Passes, progress: ProgressBar) -> Result<Data> {
    selection.add_spellings(input);
    let hints = TextHints { no_header: selection.no_header, ..input.hints.clone() };
    let mut table = Table::open(&input.paths, &selection.names(), &hints, passes, progress)?;
    if input.no_header && !table.is_text() && !table.is_array() {
        return Err(usage("--no-header is for text; this file names its columns"));
    }
    selection.bind(&mut table, &input.columns)?;
    Ok(Data { table, selection, cautions: Default::default(), discoveries: None })
}

/// A bar would be drawn over a table that goes to the same terminal.
fn progress(console: Console, results: &Results) -> ProgressBar {
    let is_on_screen = file_path(results.output.as_deref()).is_none() && io::stdout().is_terminal();
    if is_on_screen { ProgressBar::hidden() } else { console.progress() }
}

fn model_of(fitting: &Fitting, input: &Input, data: &mut Data) -> Result<Model> {
    let can_learn = fitting.method == Method::Deconv
        && fitting.prior.is_none()
        && data.selection.value.len() <= Correlation::MOST_COLUMNS;
    if input.columns.noise_corr.is_some() && data.selection.correlation == Correlation::Auto && !can_learn {
        return Err(usage(format!(
            "--noise-corr auto is for a fit by the deconv method, in at most {} columns",
            Correlation::MOST_COLUMNS
        )));
    }
    let model = known_or_fitted(fitting, data)?;
    data.selection.noise.complete(&model).map(|()| model)
}

fn known_or_fitted(fitting: &Fitting, data: &mut Data) -> Result<Model> {
    if let Some(text) = &fitting.prior {
        let model = Model::from_prior(&prior::read(text, data.selection.value.len())?);
        return ensure_suits(&model, data, "prior").map(|()| model);
    }
    let mut estimator = Estimator::new(fitting.method)
        .noise_trend(fitting.noise_trend == Trend::Auto)
        .selected(fitting.selected)
        .empirical_null(fitting.empirical_null);
    if let Some(seed) = fitting.seed {
        estimator = estimator.seed(seed);
    }
    match fitting.bandwidth {
        Some(bandwidth) if fitting.method == Method::Kde => data.fit(&estimator.bandwidth(bandwidth)),
        Some(_) => Err(usage("--bandwidth is for --method kde")),
        None => data.fit(&estimator),
    }
}

fn ensure_suits(model: &Model, data: &Data, what: &str) -> Result<()> {
    let (has, given) = (model.dimensions(), data.selection.value.len());
    if has != given {
        return Err(usage(format!(
            "the {what} has dimension {has}, but the value columns number {given}; see --value"
        )));
    }
    Ok(())
}
