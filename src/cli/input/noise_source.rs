//! The ways to state the noise.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tweedie::ndarray::Array2;
use tweedie::wording::{counted, rounded};
use tweedie::{Method, Model, Noise};

use super::amount::Amount;
use crate::cli::args::columns::{ColumnFlags, Sd, rejoined};
use crate::cli::messages::quoting::{ABRIDGED, abridged, shown};
use crate::cli::messages::usage::usage;
use crate::cli::table::names::Finder;

pub const NO_NOISE: &str = "say how noisy the values are, since that cannot be told from the data: --sigma S for one sd in \
                        all rows, --se COL for a column of standard errors, or one of --variance, --z, --p, \
                            --log10p, --ci, --margin and --noise-cov; for repeated measurements, --replicates; for counts, \
                            --exposure or --trials";

const TWO_ENDS: &str = "--ci takes two columns: LO,HI";

/// Saved in models, so its JSON must stay readable.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseSource {
    Sigma(Vec<f64>),
    /// One sd for all cells, once a fit has learned it.
    UnknownSigma(Option<f64>),
    NoiseCov(Vec<Vec<f64>>),
    Se {
        columns: Vec<String>,
        corr: Vec<String>,
    },
    Variance {
        columns: Vec<String>,
        corr: Vec<String>,
    },
    Z(String),
    P(String),
    Log10P(String),
    Ci {
        lower: String,
        upper: String,
        level: f64,
    },
    Margin {
        column: String,
        level: f64,
    },
    Exposure(Amount),
    Trials(Amount),
    Replicates(Vec<String>),
}

impl NoiseSource {
    /// For a model that was not saved by the command.
    pub fn fitted_to(model: &Model) -> Option<Self> {
        let covariance = model.shared_noise()?.shared_covariance(model.dimensions())?;
        let is_diagonal = || covariance.indexed_iter().all(|((a, b), &entry)| a == b || entry == 0.0);
        // A KDE serves only its own noise, which a square root could round.
        if model.method() != Method::Kde && is_diagonal() {
            return Some(Self::Sigma(covariance.diag().sqrt().to_vec()));
        }
        Some(Self::NoiseCov(covariance.outer_iter().map(|row| row.to_vec()).collect()))
    }

    /// `--noise-cov` is read later, once the value columns are known.
    pub fn from_flags(flags: &ColumnFlags) -> Result<Option<Self>> {
        let (ends, corr) = (rejoined(&flags.ci), rejoined(&flags.corr));
        let interval = match (&ends[..], flags.ci_level) {
            ([], None) => None,
            ([], Some(_)) if flags.margin.is_some() => None,
            ([], Some(_)) => return Err(usage("--ci-level is for --ci or --margin")),
            ([lower, upper], Some(level)) => Some((lower, upper, level)),
            ([both], Some(level)) if both.contains('*') => Some((both, both, level)),
            _ => return Err(usage(TWO_ENDS)),
        };
        let listed = |names: &[String]| (!names.is_empty()).then(|| rejoined(names));
        let stated = |sd: &Sd| if let Sd::Stated(sd) = sd { Some(*sd) } else { None };
        let sds: Vec<f64> = flags.sigma.iter().filter_map(stated).collect();
        // More than one of these is refused later.
        let sources = [
            (!sds.is_empty()).then_some(Self::Sigma(sds)),
            flags.sigma.contains(&Sd::Auto).then_some(Self::UnknownSigma(None)),
            flags.noise_cov.as_ref().map(|_| Self::NoiseCov(Vec::new())),
            listed(&flags.se).map(|columns| Self::Se { columns, corr: corr.clone() }),
            listed(&flags.variance).map(|columns| Self::Variance { columns, corr }),
            flags.exposure.as_deref().map(Amount::new).map(Self::Exposure),
            flags.trials.as_deref().map(Amount::new).map(Self::Trials),
            listed(&flags.replicates).map(Self::Replicates),
            flags.z.clone().map(Self::Z),
            flags.p.clone().map(Self::P),
            flags.log10p.clone().map(Self::Log10P),
            flags.margin.clone().zip(flags.ci_level).map(|(column, level)| Self::Margin { column, level }),
            interval.map(|(lower, upper, level)| Self::Ci {
                lower: lower.clone(),
                upper: upper.clone(),
                level,
            }),
        ];
        Ok(sources.into_iter().flatten().next())
    }

    /// Takes the sd that a model learned, if this asks for it.
    pub fn complete(&mut self, model: &Model) -> Result<()> {
        if let Self::UnknownSigma(sd) = self {
            let refusal =
                || usage("--sigma auto is for a fit, or a model that was fitted with it; state the noise sd");
            *sd = Some(model.info().inferred_noise.sd.ok_or_else(refusal)?);
        }
        Ok(())
    }

    /// The flag that states it.
    pub fn flag(&self) -> &'static str {
        match self {
            Self::Sigma(_) => "--sigma",
            Self::UnknownSigma(_) => "--sigma auto",
            Self::NoiseCov(_) => "--noise-cov",
            Self::Se { .. } => "--se",
            Self::Variance { .. } => "--variance",
            Self::Z(_) => "--z",
            Self::P(_) => "--p",
            Self::Log10P(_) => "--log10p",
            Self::Ci { .. } => "--ci",
            Self::Margin { .. } => "--margin",
            Self::Exposure(_) => "--exposure",
            Self::Trials(_) => "--trials",
            Self::Replicates(_) => "--replicates",
        }
    }

    /// Replaces each pattern by the names that it matches.
    pub fn expand(&mut self, finder: &Finder) -> Result<()> {
        match self {
            Self::Se { columns, corr } | Self::Variance { columns, corr } => {
                (*columns, *corr) = (finder.expand(columns, &[])?, finder.expand(corr, &[])?);
            }
            Self::Replicates(columns) => *columns = finder.expand(columns, &[])?,
            Self::Ci { lower, upper, .. } => {
                let mut ends = vec![lower.clone(), upper.clone()];
                ends.dedup();
                [*lower, *upper] = finder.expand(&ends, &[])?.try_into().map_err(|_| usage(TWO_ENDS))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The list that has a column for each value column.
    pub fn paired_columns(&mut self) -> Option<&mut Vec<String>> {
        match self {
            Self::Se { columns, .. } | Self::Variance { columns, .. } => Some(columns),
            _ => None,
        }
    }

    /// Whether it gives sds, and says nothing of their correlations.
    pub fn is_sds_alone(&self) -> bool {
        match self {
            Self::Se { corr, .. } | Self::Variance { corr, .. } => corr.is_empty(),
            _ => matches!(self, Self::Sigma(_)),
        }
    }

    /// The exposure or the trials, if the values are counts.
    pub fn size(&self) -> Option<&Amount> {
        if let Self::Exposure(size) | Self::Trials(size) = self { Some(size) } else { None }
    }

    pub fn replicates(&self) -> Option<&[String]> {
        if let Self::Replicates(columns) = self { Some(columns) } else { None }
    }

    /// Whether each row has a standard error of its own, which may have been estimated.
    pub fn has_standard_errors(&self) -> bool {
        self.size().is_none() && self.replicates().is_none() && !self.columns().is_empty()
    }

    /// In the order in which they follow the values in a chunk.
    pub fn columns(&self) -> Vec<&String> {
        match self {
            Self::Sigma(_) | Self::UnknownSigma(_) | Self::NoiseCov(_) => Vec::new(),
            Self::Se { columns, corr } | Self::Variance { columns, corr } => {
                columns.iter().chain(corr).collect()
            }
            Self::Z(column) | Self::P(column) | Self::Log10P(column) | Self::Margin { column, .. } => {
                vec![column]
            }
            Self::Ci { lower, upper, .. } => vec![lower, upper],
            Self::Replicates(columns) => columns.iter().collect(),
            Self::Exposure(size) | Self::Trials(size) => size.column().into_iter().collect(),
        }
    }

    /// The noise, if it is the same for all rows.
    pub fn shared(&self) -> Option<Noise<'static>> {
        match self {
            Self::Sigma(sds) if sds.len() == 1 => Some(Noise::sigma(sds[0])),
            Self::Sigma(sds) => Some(Noise::sigmas(sds)),
            Self::UnknownSigma(learned) => Some(learned.map_or_else(Noise::unknown, Noise::sigma)),
            Self::NoiseCov(rows) => Some(Noise::covariance(
                Array2::from_shape_fn((rows.len(), rows.len()), |(i, j)| rows[i][j]).view(),
            )),
            _ => None,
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
            Self::Variance { columns, .. } if columns.len() != dimensions => {
                format!("--variance needs a column for each, and has {}", columns.len())
            }
            Self::Se { corr, .. } | Self::Variance { corr, .. }
                if !corr.is_empty() && corr.len() != pairs =>
            {
                format!("--corr needs {pairs}, one for each pair, and has {}", corr.len())
            }
            Self::Ci { level, .. } | Self::Margin { level, .. }
                if tweedie::se_from_interval(0.0, 1.0, *level).is_err() =>
            {
                format!("{} needs a level between 0 and 1, and has {level}", self.flag())
            }
            _ => return Ok(()),
        };
        Err(usage(format!("with {}, {problem}", counted(dimensions as u64, "value column"))))
    }

    pub fn is_derived_from_value(&self) -> bool {
        matches!(self, Self::Z(_) | Self::P(_) | Self::Log10P(_) | Self::Ci { .. } | Self::Replicates(_))
    }

    pub fn in_words(&self) -> String {
        let with_correlations = |what: &str, columns: &[String], corr: &[String]| match corr {
            [] => format!("{what} in {}", abridged(columns)),
            _ => format!("{what} in {}, correlations in {}", abridged(columns), abridged(corr)),
        };
        match self {
            Self::Se { columns, corr } => with_correlations("standard errors", columns, corr),
            Self::Variance { columns, corr } => with_correlations("variances", columns, corr),
            Self::Exposure(size) => format!("Poisson counts, with exposures {size}"),
            Self::Trials(size) => format!("successes, out of trials {size}"),
            Self::Replicates(columns) => format!("from the replicates in {}", abridged(columns)),
            Self::P(p) => format!("standard errors from the p-values in {}", shown(p)),
            Self::Log10P(p) => format!("standard errors from −log₁₀ p in {}", shown(p)),
            Self::Z(z) => format!("standard errors from the z statistics in {}", shown(z)),
            Self::Ci { lower, upper, level } => {
                format!(
                    "standard errors from the intervals {} to {}, of level {level}",
                    shown(lower),
                    shown(upper)
                )
            }
            Self::Margin { column, level } => {
                format!("standard errors from the margins of error in {}, of level {level}", shown(column))
            }
            Self::UnknownSigma(None) => Noise::unknown().to_string(),
            Self::UnknownSigma(Some(sd)) => format!("sd {}, as learned from the table", rounded(*sd)),
            Self::Sigma(sds) if sds.len() > ABRIDGED => {
                let (least, most) =
                    sds.iter().fold((f64::INFINITY, 0.0), |(a, b), &sd| (sd.min(a), sd.max(b)));
                format!("sds from {least} to {most}")
            }
            Self::NoiseCov(rows) if rows.len() > ABRIDGED => format!("a {0} x {0} covariance", rows.len()),
            Self::Sigma(_) | Self::NoiseCov(_) => {
                self.shared().map(|noise| noise.to_string()).unwrap_or_default()
            }
        }
    }
}
