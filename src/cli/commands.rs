//! The subcommands, and their examples.

use clap::{Parser, Subcommand};

use super::args::{Apply, Denoise, Fit};
use super::simulation::{bench, simulate};

const EXAMPLES: &str = "\
Examples:
  tweedie denoise scores.csv --value score --sigma 5 -o denoised.csv
  tweedie denoise trials.csv --value effect --se stderr --emit mean,interval,lfsr
  tweedie fit january.parquet --value lift --se se -o model.json
  tweedie apply model.json february.parquet -o denoised.parquet

Exit status: 0 for success, 1 for bad data or a failure to read or write, 2 for a wrong call.";

const DENOISE_EXAMPLES: &str = "\
Examples:
  One noise sd for all rows:
    tweedie denoise scores.csv --value score --sigma 5 -o denoised.csv
  A standard error for each row, with intervals and sign errors:
    tweedie denoise trials.csv --value effect --se stderr --emit mean,interval,lfsr
  With a page of plots that show whether to trust the results:
    tweedie denoise trials.csv --value effect --se stderr -o denoised.csv --report report.html
  Two columns at once, with correlated errors:
    tweedie denoise stars.parquet --value x,y --se x_err,y_err --corr xy_corr -o out.parquet
  From a pipe, with z statistics, and a fit for each chromosome:
    zcat gwas.tsv.gz | tweedie denoise - --value beta --z z --by chr > out.tsv";

const FIT_EXAMPLES: &str = "\
Examples:
  tweedie fit january.csv --value lift --se se -o model.json
  tweedie fit january.csv --value lift --se se --by metric -o model.json --summary fit.json";

const APPLY_EXAMPLES: &str = "\
Examples:
  With the columns and the noise that the model was fitted with:
    tweedie apply model.json february.csv -o denoised.csv
  With others:
    tweedie apply model.json pilot.csv --value uplift --sigma 0.4 --emit mean,interval";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  tweedie completions bash > ~/.local/share/bash-completion/completions/tweedie
  tweedie completions fish > ~/.config/fish/completions/tweedie.fish";

/// Empirical-Bayes denoising of many noisy measurements, with no prior to choose
#[derive(Parser)]
#[command(name = "tweedie", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Running")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print no summary or progress, only warnings and errors
    #[arg(long, short, global = true, help_heading = "Running")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model to a table, and add each row's denoised value to it
    #[command(after_help = DENOISE_EXAMPLES)]
    Denoise(Denoise),
    /// Fit a model to a table, and save it
    #[command(after_help = FIT_EXAMPLES)]
    Fit(Fit),
    /// Denoise a table with a saved model
    #[command(after_help = APPLY_EXAMPLES)]
    Apply(Apply),
    /// Make noisy data, with its true values, from a known prior
    Simulate(simulate::Args),
    /// Compare the methods' accuracy and speed on simulated data, against the exact answer
    Bench(bench::Args),
    /// Print a script that completes these flags in a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}
