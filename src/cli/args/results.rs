//! Flags that choose the results, and where they go.

use std::path::PathBuf;

use clap::Args;

use super::numbers::{level, number_where};

pub const USUAL_LEVEL: f64 = 0.95;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Results {
    /// The table with its results: .csv, .tsv, either with .gz or .zst, .parquet or .npy [default: standard output]
    #[arg(long, short, value_name = "OUTPUT")]
    pub output: Option<PathBuf>,
    /// Results to add
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "mean,sd")]
    pub emit: Vec<Emit>,
    /// Text to put before the name of each result
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub prefix: String,
    /// The level of --emit interval
    #[arg(long, value_name = "L", default_value_t = USUAL_LEVEL, value_parser = level)]
    pub level: f64,
    /// The t of --emit exceedance and loss: a number, or a quantile of the true values such as 90% [default: 0]
    #[arg(long, value_name = "T", value_parser = threshold, allow_hyphen_values = true)]
    pub threshold: Option<Threshold>,
    /// Give a row that has no value its prior, given its covariates and group, in place of empty results
    #[arg(long)]
    pub fill: bool,
    /// Also give the results for the difference A - B of two value columns; may be repeated
    #[arg(long, value_name = "A,B")]
    pub contrast: Vec<String>,
}

impl Results {
    /// An s-value depends on all the rows, which must be read once more to rank them.
    pub fn ranks_rows(&self) -> bool {
        self.emit.contains(&Emit::Svalue)
    }
}

#[derive(Clone, Copy)]
pub enum Threshold {
    Value(f64),
    /// The probability, in the population of true values.
    Quantile(f64),
}

fn threshold(text: &str) -> Result<Threshold, String> {
    match text.trim().strip_suffix('%') {
        Some(percent) => {
            number_where(percent, |x| x / 100.0 > 0.0 && x / 100.0 < 1.0, "it must lie between 0% and 100%")
                .map(|percent| Threshold::Quantile(percent / 100.0))
        }
        None => number_where(text, f64::is_finite, "it must be a number, or a quantile such as 90%")
            .map(Threshold::Value),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Outcome {
    /// Write the summary of the run as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Write a self-contained HTML page, with plots that show whether to trust the results
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

impl Outcome {
    pub fn is_wanted(&self) -> bool {
        self.summary.is_some() || self.report.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Emit {
    /// The posterior mean: the denoised value
    Mean,
    /// The posterior standard deviation
    Sd,
    /// The ends of the equal-tailed posterior interval
    Interval,
    /// The local false sign rate: the chance that the likelier sign is wrong
    Lfsr,
    /// The local false discovery rate: the chance that the true value is 0
    Lfdr,
    /// The false sign rate of the list of rows that are at least as sure as this one
    Svalue,
    /// The chance that the true value is above --threshold
    Exceedance,
    /// The expected loss of acting as though the true value were above --threshold
    Loss,
    /// The expected percentile of the true value among those of all rows
    Percentile,
    /// The posterior median
    Median,
    /// The posterior mode
    Mode,
    /// The posterior covariance, as its upper triangle
    Cov,
    /// The expected squared error of the mean: the covariance's trace
    Mmse,
    /// The predicted noise: the value less its posterior mean
    Noise,
    /// The log density of the observations
    LogDensity,
    /// The gradient of the log density
    Score,
    /// The second derivatives of the log density, as their upper triangle
    Hessian,
}
