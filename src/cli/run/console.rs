//! What goes to standard error.

use std::f64::consts::LN_2;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tweedie::wording::{
    count, counted, discoveries, left_out, percent, printable, rounded, stein_estimate, with_unit, zeros,
};
use tweedie::{CountFamily, CovariateEffect, Method, NoiseTrend, Progress};

use super::summary::RunSummary;
use crate::cli::messages::quoting::{abridged, shown};

const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Console {
    pub is_quiet: bool,
}

impl Console {
    /// A bar that is drawn only on a terminal, and is cleared when dropped.
    pub fn progress(self) -> ProgressBar {
        if self.is_quiet {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{spinner} {msg:9} {wide_bar} {percent:>3}% {elapsed:>4}");
        let bar = ProgressBar::no_length()
            .with_style(style.expect("the template is valid"))
            .with_message("reading");
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        bar
    }

    pub fn conclude(self, summary: &RunSummary) {
        if !self.is_quiet {
            for (label, text) in lines(summary) {
                say(format_args!("{label:8}{text}"));
            }
        }
        for warning in &summary.warnings {
            say(format_args!("warning: {warning}"));
        }
    }
}

/// Runs a fit, while the bar says what it is doing.
pub fn showing_activity<T>(bar: &ProgressBar, fit: impl FnOnce(&Progress) -> T) -> T {
    let (progress, (running, ended)) = (&Progress::new(), mpsc::channel::<()>());
    thread::scope(|scope| {
        if !bar.is_hidden() {
            scope.spawn(move || {
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    bar.set_message(progress.activity().unwrap_or("fitting"));
                }
            });
        }
        let _running = running;
        fit(progress)
    })
}

/// The summary of a run, as labelled lines.
fn lines(summary: &RunSummary) -> Vec<(&'static str, String)> {
    let rows = &summary.rows;
    let left_out = left_out(rows.missing, rows.exact, rows.uninformative)
        .map(|others| format!(": {} used, {others}", count(rows.used)));
    let mut lines = vec![
        ("Rows", format!("{} in {}{}", count(rows.read), summary.input, left_out.unwrap_or_default())),
        ("Values", abridged(&summary.columns)),
        ("Noise", summary.noise.clone()),
        ("Method", method(summary)),
    ];
    lines.splice(1..1, summary.remarks.iter().cloned());
    if let Some(by) = &summary.by {
        let own = count(summary.groups.len() as u64);
        lines.push(("Groups", format!("by {}: {own} with a prior of their own", shown(by))));
    }
    if let Some((mean, sd)) = summary.prior {
        let (mean, sd) = (with_unit(mean, sd / 100.0), rounded(sd));
        let whose = match (summary.noise_trend, summary.covariates.iter().any(CovariateEffect::matters)) {
            (_, true) => "for an average row, ",
            (Some(_), _) if summary.count_family.is_none() => "at the median standard error, ",
            _ => "",
        };
        lines.push(("Prior", format!("{whose}the true values have mean {mean} and sd {sd}")));
        lines.extend(summary.noise_trend.map(|found| ("Trend", trend(found, summary.count_family))));
    }
    lines.extend(summary.share_of_zeros.as_deref().and_then(zeros).map(|text| ("Zeros", text)));
    lines.extend(["Effects"].into_iter().chain(std::iter::repeat("")).zip(effects(&summary.covariates)));
    if let Some(error) = &summary.squared_error {
        let (before, after) = (rounded(error.before), rounded(error.posterior_variance));
        let fit = if summary.is_pooled_error { " by one fit to all groups" } else { "" };
        let removed = percent(error.removed());
        lines.push((
            "Error",
            format!("mean squared error {before} raw, about {after} denoised{fit}: {removed} removed"),
        ));
        let has_stein = summary.count_family.is_none() && summary.inferred_noise.selection.is_none();
        lines.extend(has_stein.then(|| ("", stein_estimate(error.stein_estimate))));
    }
    if let Some(found) = &summary.discoveries {
        let counts: Vec<_> = found.iter().map(|found| (found.column.as_str(), found.rows)).collect();
        lines.extend(discoveries(&counts, shown).map(|text| ("Signs", text)));
    }
    lines
}

/// A line for each of the covariates that matter most, and one for those that do not.
fn effects(covariates: &[CovariateEffect]) -> Vec<String> {
    const LISTED: usize = 8;
    let (mut found, idle): (Vec<_>, Vec<_>) = covariates.iter().partition(|one| one.matters());
    found.sort_by(|a, b| b.shift.total_cmp(&a.shift));
    let line = |one: &&CovariateEffect| {
        let parts = [
            ("the centre", one.shift),
            ("ln spread", one.stretch),
            ("ln odds of being 0", one.zero),
            ("ln noise sd", one.noise),
        ];
        let parts = parts
            .into_iter()
            .filter(|part| part.1 > 0.0)
            .map(|(part, sd)| format!("{part} by sd {}", rounded(sd)));
        let kind = if one.is_label { "labels" } else { "numbers" };
        format!("{} ({kind}) moves {}", shown(&one.name), Vec::from_iter(parts).join(", and "))
    };
    let names =
        |some: &[&CovariateEffect]| abridged(&Vec::from_iter(some.iter().map(|one| one.name.clone())));
    let more = found
        .get(LISTED..)
        .filter(|more| !more.is_empty())
        .map(|more| format!("smaller ones: {}", names(more)));
    let idle = (!idle.is_empty()).then(|| format!("none found: {}", names(&idle)));
    found.iter().take(LISTED).map(line).chain(more).chain(idle).collect()
}

fn trend(NoiseTrend { shift, stretch, .. }: NoiseTrend, family: Option<CountFamily>) -> String {
    // A count's noise falls as the root of its size.
    let (input, centre, power) = match family {
        None => ("standard error", "centre", 1.0),
        Some(CountFamily::Poisson) => ("exposure", "ln rate", -0.5),
        Some(_) => ("trials", "logit", -0.5),
    };
    let (shift, stretch) = (power * shift, power * stretch);
    let direction = if shift < 0.0 { "lowers" } else { "raises" };
    let effects = [
        (shift != 0.0).then(|| format!("{direction} their {centre} by {}", rounded(shift.abs() * LN_2))),
        (stretch != 0.0).then(|| format!("multiplies their spread by {}", rounded(stretch.exp2()))),
    ];
    format!("doubling the {input} {}", Vec::from_iter(effects.into_iter().flatten()).join(", and "))
}

fn method(summary: &RunSummary) -> String {
    let kernels = |noun| counted(summary.kernels as u64, noun);
    match (summary.method, summary.bandwidth, summary.optimality_gap) {
        (Method::Known, ..) => "none: the prior was given".into(),
        (method, ..) if summary.by.is_some() => method.to_string(),
        (method, Some(bandwidth), _) => format!("{method}, with bandwidth {}", rounded(bandwidth)),
        (method, _, Some(gap)) => {
            format!("{method}, with {} and an optimality gap of {gap:.3}", kernels("atom"))
        }
        (method, ..) => match summary.count_family {
            Some(CountFamily::Poisson) => format!("{method}, with {}", kernels("gamma kernel")),
            Some(_) => format!("{method}, with {}", kernels("beta kernel")),
            None => format!("{method}, with {}", kernels("Gaussian kernel")),
        },
    }
}

/// One line, whatever it holds. Unlike `eprintln!`, this does not panic if nobody is listening.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}
