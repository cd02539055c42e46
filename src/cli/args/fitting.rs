//! Flags that steer the fit.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tweedie::{Method, Selection};

use super::numbers::positive;

#[derive(Args)]
#[command(next_help_heading = "Fitting")]
pub struct Fitting {
    /// How to estimate the density of the observations
    #[arg(long, value_name = "M", default_value = "deconv", value_parser = method())]
    pub method: Method,
    /// With --method kde: the kernels' sd, in the data's units [default: automatic]
    #[arg(long, value_name = "H", value_parser = positive, allow_negative_numbers = true)]
    pub bandwidth: Option<f64>,
    /// A known prior, so that nothing is fitted: normal:MEAN,SD, or a JSON file of a Gaussian mixture
    #[arg(long, value_name = "P", conflicts_with_all = ["method", "bandwidth", "noise_trend", "by"])]
    #[arg(conflicts_with_all = ["covariates", "df", "exposure", "trials", "replicates", "weight"])]
    #[arg(conflicts_with_all = ["empirical_null", "selected"])]
    pub prior: Option<String>,
    /// Whether the prior of one column may depend on the standard error, or on the exposure or trials
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub noise_trend: Trend,
    /// Most true values are 0: learn the noise's bias and scale from the central rows, and correct all rows by them
    #[arg(long)]
    pub empirical_null: bool,
    /// How the rows were chosen: auto, none, '|z|>C', 'z>C', 'z<C', 'value>C' or 'value<C'
    #[arg(long, value_name = "RULE", default_value = "auto")]
    pub selected: Selection,
    /// Seed for the fit's sampling and starting points [default: fixed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Trend {
    Auto,
    Off,
}

fn method() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new([
        PossibleValue::new("deconv")
            .help("A few fitted kernels, none narrower than the noise; nothing to tune"),
        PossibleValue::new("kde")
            .help("A kernel density estimate; needs complete rows and one noise for all"),
        PossibleValue::new("npmle")
            .help("The nonparametric maximum-likelihood prior; its intervals are too short"),
        PossibleValue::new("gaussian").help("One normal prior, as in James–Stein shrinkage"),
    ])
    .try_map(|name| name.parse::<Method>())
}
