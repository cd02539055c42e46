//! Flags that name the columns and state the noise.

use std::path::PathBuf;

use clap::Args;
use tweedie::front_end::{Argument, Offered};

use super::numbers::{level, positive};

#[derive(Args)]
#[command(next_help_heading = "Columns and noise")]
pub struct ColumnFlags {
    /// Columns that together form one observation, such as x,y or 'y_*'; optional if only one is numeric
    #[arg(long, value_name = "A[,B…]", value_delimiter = ',')]
    pub value: Vec<String>,
    /// Columns that measure one quantity, and may have gaps; they give both the value and its noise
    #[arg(long, value_name = "A,B…", value_delimiter = ',')]
    pub replicates: Vec<String>,
    /// Noise sd for all rows: one, or one for each value column; auto learns one for all cells of a wide table
    #[arg(long, value_name = "S[,S…]", value_delimiter = ',')]
    #[arg(value_parser = noise_sd, allow_negative_numbers = true)]
    pub sigma: Vec<Sd>,
    /// Columns of standard errors, one for each value column
    #[arg(long, value_name = "A[,B…]", value_delimiter = ',')]
    pub se: Vec<String>,
    /// Columns of noise variances, one for each value column
    #[arg(long, value_name = "A[,B…]", value_delimiter = ',')]
    pub variance: Vec<String>,
    /// With --se or --variance: columns of noise correlations, the upper triangle by rows
    #[arg(long, value_name = "A[,B…]", value_delimiter = ',')]
    pub corr: Vec<String>,
    /// With --sigma, --se or --variance: one noise correlation matrix for all rows, as text, JSON or .npy; auto
    /// learns one where the rows show it, and none takes the noise for independent [default: auto]
    #[arg(long, value_name = "auto|none|FILE")]
    pub noise_corr: Option<PathBuf>,
    /// One noise covariance matrix for all rows, as text, JSON or .npy
    #[arg(long, value_name = "FILE")]
    pub noise_cov: Option<PathBuf>,
    /// Column of z or t statistics, from which the standard error is |value / z|; with no value column, they
    /// are denoised themselves
    #[arg(long, value_name = "COL")]
    pub z: Option<String>,
    /// Column of two-sided p-values, from which the standard error is derived
    #[arg(long, value_name = "COL")]
    pub p: Option<String>,
    /// Column of −log₁₀ of two-sided p-values
    #[arg(long, value_name = "COL")]
    pub log10p: Option<String>,
    /// Columns of a confidence interval's ends, from which the standard error is derived
    #[arg(long, value_name = "LO,HI", value_delimiter = ',', requires = "ci_level")]
    pub ci: Vec<String>,
    /// Column of margins of error: the half-widths of confidence intervals
    #[arg(long, value_name = "COL", requires = "ci_level")]
    pub margin: Option<String>,
    /// The level of --ci or --margin, such as 0.95
    #[arg(long, value_name = "L", value_parser = level)]
    pub ci_level: Option<f64>,
    /// Degrees of freedom on which the standard errors were estimated; --z, --p, --ci and --margin then refer to Student's t
    #[arg(long, value_name = "N|COL")]
    pub df: Option<String>,
    /// The value is a Poisson count in this exposure; results are rates for each unit of it
    #[arg(long, value_name = "N|COL")]
    pub exposure: Option<String>,
    /// The value is a number of successes out of these trials; results are probabilities
    #[arg(long, value_name = "N|COL")]
    pub trials: Option<String>,
    /// The values, and the ends of --ci, are ratios, and the noise is that of their logarithm; so are the results
    #[arg(long)]
    pub log: bool,
    /// Columns on which the prior may depend; write site:label if a column's numbers are only codes
    #[arg(long, value_name = "A[,B…]", value_delimiter = ',')]
    pub covariates: Vec<String>,
    /// A prior for each value of this column, or combination of these; small groups borrow from the others
    #[arg(long, value_name = "A[,B…]")]
    pub by: Option<String>,
    /// Column with the number of rows that each row stands for in the fit; a row of weight 0 is still denoised
    #[arg(long, value_name = "COL")]
    pub weight: Option<String>,
}

impl ColumnFlags {
    /// The flags that are subject to the rules on what goes together.
    pub fn offered(&self) -> Vec<Offered<'static>> {
        vec![
            (Argument::Sigma, "--sigma", self.sigma.iter().any(|sd| *sd != Sd::Auto)),
            (Argument::UnknownSigma, "--sigma auto", self.sigma.contains(&Sd::Auto)),
            (Argument::SharedCorr, "--noise-corr", self.noise_corr.is_some()),
            (Argument::Se, "--se", !self.se.is_empty()),
            (Argument::Se, "--variance", !self.variance.is_empty()),
            (Argument::Corr, "--corr", !self.corr.is_empty()),
            (Argument::Cov, "--noise-cov", self.noise_cov.is_some()),
            (Argument::DerivedSe, "--z", self.z.is_some()),
            (Argument::DerivedSe, "--p", self.p.is_some()),
            (Argument::DerivedSe, "--log10p", self.log10p.is_some()),
            (Argument::DerivedSe, "--ci", !self.ci.is_empty()),
            (Argument::DerivedSe, "--margin", self.margin.is_some()),
            (Argument::Replicates, "--replicates", !self.replicates.is_empty()),
            (Argument::Df, "--df", self.df.is_some()),
            (Argument::Exposure, "--exposure", self.exposure.is_some()),
            (Argument::Trials, "--trials", self.trials.is_some()),
            (Argument::Log, "--log", self.log),
            (Argument::Covariates, "--covariates", !self.covariates.is_empty()),
        ]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sd {
    Auto,
    Stated(f64),
}

fn noise_sd(text: &str) -> Result<Sd, String> {
    if text == "auto" {
        return Ok(Sd::Auto);
    }
    positive(text)
        .map(Sd::Stated)
        .map_err(|problem| problem + " (decimals take a point); for a column of standard errors, use --se")
}

/// A list of names was cut at every comma, but one after a backslash is part of a name.
pub fn rejoined(parts: &[String]) -> Vec<String> {
    let name = |parts: &[String]| parts.join(",").replace("\\,", ",");
    parts.chunk_by(|part, _| part.ends_with('\\')).map(name).collect()
}
