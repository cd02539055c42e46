//! The ways to state the noise.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tweedie::ndarray::Array2;
use tweedie::wording::counted;
use tweedie::{Model, Noise};

use crate::cli::args::columns::{ColumnFlags, rejoined};
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;

pub const NO_NOISE: &str = "say how noisy the values are, since that cannot be told from the data: --sigma S for one sd in \
                        all rows, --se COL for a column of standard errors, or --z, --ci or --noise-cov";

/// Saved in models, so its JSON must stay readable.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseSource {
    Sigma(Vec<f64>),
    NoiseCov(Vec<Vec<f64>>),
    Se { columns: Vec<String>, corr: Vec<String> },
    Z(String),
    Ci { lower: String, upper: String, level: f64 },
}

impl NoiseSource {
    /// For a model that was not saved by the command.
    pub fn fitted_to(model: &Model) -> Option<Self> {
        let covariance = model.shared_noise()?.shared_covariance(model.dimensions())?;
        Some(Self::NoiseCov(covariance.outer_iter().map(|row| row.to_vec()).collect()))
    }

    /// `--noise-cov` is read later, once the value columns are known.
    pub fn from_flags(flags: &ColumnFlags) -> Result<Option<Self>> {
        Ok(Some(match (&rejoined(&flags.ci)[..], flags.ci_level, &flags.z) {
            ([lower, upper], Some(level), _) => {
                Self::Ci { lower: lower.clone(), upper: upper.clone(), level }
            }
            ([_, ..], ..) => return Err(usage("--ci takes two columns: LO,HI")),
            (_, _, Some(z)) => Self::Z(z.clone()),
            _ if !flags.se.is_empty() => {
                Self::Se { columns: rejoined(&flags.se), corr: rejoined(&flags.corr) }
            }
            _ if !flags.sigma.is_empty() => Self::Sigma(flags.sigma.clone()),
            _ if flags.noise_cov.is_some() => Self::NoiseCov(Vec::new()),
            _ => return Ok(None),
        }))
    }

    /// In the order in which they follow the values in a chunk.
    pub fn columns(&self) -> Vec<&String> {
        match self {
            Self::Sigma(_) | Self::NoiseCov(_) => Vec::new(),
            Self::Se { columns, corr } => columns.iter().chain(corr).collect(),
            Self::Z(z) => vec![z],
            Self::Ci { lower, upper, .. } => vec![lower, upper],
        }
    }

    /// The noise, if it is the same for all rows.
    pub fn shared(&self) -> Option<Noise<'static>> {
        match self {
            Self::Sigma(sds) if sds.len() == 1 => Some(Noise::sigma(sds[0])),
            Self::Sigma(sds) => Some(Noise::sigmas(sds)),
            Self::NoiseCov(rows) => Some(Noise::covariance(
                Array2::from_shape_fn((rows.len(), rows.len()), |(i, j)| rows[i][j]).view(),
            )),
            Self::Se { .. } | Self::Z(_) | Self::Ci { .. } => None,
        }
    }

    pub fn ensure_suits(&self, dimensions: usize) -> Result<()> {
        let pairs = dimensions * (dimensions - 1) / 2;
        let problem = match self {
            Self::Sigma(sds) if sds.len() != 1 && sds.len() != dimensions => {
                format!(
                    "--sigma needs one sd, or one for each, and has {} (decimals take a point)",
                    sds.len()
                )
            }
            Self::NoiseCov(rows)
                if rows.len() != dimensions || rows.iter().any(|row| row.len() != dimensions) =>
            {
                format!("--noise-cov needs a {dimensions} × {dimensions} matrix")
            }
            Self::Se { columns, .. } if columns.len() != dimensions => {
                format!("--se needs a column for each, and has {}", columns.len())
            }
            Self::Se { corr, .. } if !corr.is_empty() && corr.len() != pairs => {
                format!("--corr needs {pairs}, one for each pair, and has {}", corr.len())
            }
            Self::Ci { level, .. } if tweedie::se_from_interval(0.0, 1.0, *level).is_err() => {
                format!("--ci needs a level between 0 and 1, and has {level}")
            }
            Self::Z(_) | Self::Ci { .. } if dimensions > 1 => {
                "--z and --ci are for one only; use --se".into()
            }
            _ => return Ok(()),
        };
        Err(usage(format!("with {}, {problem}", counted(dimensions as u64, "value column"))))
    }

    pub fn in_words(&self) -> String {
        let names = |names: &[String]| listed(names.iter().map(String::as_str));
        match self {
            Self::Se { columns, corr } if corr.is_empty() => format!("standard errors in {}", names(columns)),
            Self::Se { columns, corr } => {
                format!("standard errors in {}, correlations in {}", names(columns), names(corr))
            }
            Self::Z(z) => format!("standard errors from the z statistics in {}", shown(z)),
            Self::Ci { lower, upper, level } => {
                format!(
                    "standard errors from the intervals {} to {}, of level {level}",
                    shown(lower),
                    shown(upper)
                )
            }
            Self::Sigma(_) | Self::NoiseCov(_) => {
                self.shared().map(|noise| noise.to_string()).unwrap_or_default()
            }
        }
    }
}
