//! What results are called: by the caller, and as columns of a table. Every front end uses these names.

use std::fmt;
use std::str::FromStr;

use tweedie_kde::error::Error;

use crate::output::request::Quantity;

/// Each quantity's name, and the word in the names of its columns.
const NAMES: [(Quantity, &str, &str); 20] = [
    (Quantity::Mean, "mean", "post_mean"),
    (Quantity::Sd, "sd", "post_sd"),
    (Quantity::Cov, "cov", "post_cov"),
    (Quantity::Mmse, "mmse", "mmse"),
    (Quantity::Noise, "noise", "noise"),
    (Quantity::LogDensity, "log_density", "log_density"),
    (Quantity::Score, "score", "score"),
    (Quantity::Hessian, "hessian", "hessian"),
    (Quantity::Lower, "lower", "lower"),
    (Quantity::Upper, "upper", "upper"),
    (Quantity::Median, "median", "post_median"),
    (Quantity::Mode, "mode", "post_mode"),
    (Quantity::Lfsr, "lfsr", "lfsr"),
    (Quantity::Exceedance, "exceedance", "exceedance"),
    (Quantity::Draw, "draw", "draw"),
    (Quantity::PredictiveQuantile, "predictive_quantile", "predictive_quantile"),
    (Quantity::Loss, "loss", "loss"),
    (Quantity::Percentile, "percentile", "percentile"),
    (Quantity::Svalue, "svalue", "svalue"),
    (Quantity::Lfdr, "lfdr", "lfdr"),
];

impl Quantity {
    fn names(self) -> (&'static str, &'static str) {
        let (_, name, word) = NAMES.iter().find(|entry| entry.0 == self).expect("every quantity has a name");
        (name, word)
    }

    /// The names of its [`width`](Self::width) columns, from those of the values: `y_post_mean`,
    /// `post_cov_a_b`, `log_density`.
    #[doc(hidden)]
    pub fn column_names(self, values: &[String]) -> Vec<String> {
        let word = self.names().1;
        match self {
            Self::Mmse | Self::LogDensity => vec![word.into()],
            Self::Cov | Self::Hessian => (values.iter().enumerate())
                .flat_map(|(first, a)| values[first..].iter().map(move |b| format!("{word}_{a}_{b}")))
                .collect(),
            _ => values.iter().map(|value| format!("{value}_{word}")).collect(),
        }
    }
}

/// Its name in snake case, such as `log_density`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names().0)
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = || {
            let known = NAMES.map(|entry| entry.1).join(", ");
            Error::Invalid(format!("there is no result named {name:?}; choose from {known}"))
        };
        NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(unknown)
    }
}
