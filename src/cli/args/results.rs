//! Flags that choose the results, and where they go.

use std::path::PathBuf;

use clap::Args;

use super::numbers::level;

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
