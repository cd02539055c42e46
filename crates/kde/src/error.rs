//! What can go wrong, for all three engine crates.

use std::fmt;

/// The result of anything that can fail in this library.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One row holds a number that cannot be used.
    #[error("row {row}, column {column}: the {field} {value:?} {problem}")]
    #[non_exhaustive]
    Row {
        /// The row's place in the whole input, from 0.
        row: u64,
        /// The array that holds the number.
        field: Field,
        /// The number's column in that array, from 0.
        column: usize,
        /// The number itself.
        value: f64,
        /// What is wrong with it, such as "is negative".
        problem: &'static str,
    },
    /// The call is wrong whatever the data: mismatched shapes, or a setting out of range.
    #[error("{0}")]
    Invalid(String),
    /// The data as a whole cannot be fitted: no usable rows, or past a limit of size.
    #[error("{0}")]
    Data(String),
    /// A saved model or summary is damaged, or comes from a newer version.
    #[error("{0}")]
    Model(String),
    /// The job was cancelled through its `Progress`.
    #[error("cancelled")]
    Cancelled,
}

/// What an [`Error`] is about, so that a caller need not read its wording.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// [`Error::Row`].
    Row,
    /// [`Error::Invalid`], about a noise that all rows share.
    SharedNoise,
    /// Any other [`Error::Invalid`].
    Invalid,
    /// [`Error::Data`].
    Data,
    /// [`Error::Model`].
    Model,
    /// [`Error::Cancelled`].
    Cancelled,
}

/// How the message of each [`ErrorKind::SharedNoise`] begins. Programs match those errors as
/// `Invalid(String)`, which has no other place for a kind.
const SHARED_NOISE: &str = "the noise ";

impl Error {
    /// What it is about.
    #[doc(hidden)]
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Row { .. } => ErrorKind::Row,
            Self::Invalid(message) if message.starts_with(SHARED_NOISE) => ErrorKind::SharedNoise,
            Self::Invalid(_) => ErrorKind::Invalid,
            Self::Data(_) => ErrorKind::Data,
            Self::Model(_) => ErrorKind::Model,
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }

    /// `problem` follows the words "the noise".
    #[doc(hidden)]
    pub fn shared_noise(problem: &str) -> Self {
        Self::Invalid(format!("{SHARED_NOISE}{problem}"))
    }

    #[doc(hidden)]
    pub fn row(row: u64, field: Field, column: usize, value: f64, problem: &'static str) -> Self {
        Self::Row { row, field, column, value, problem }
    }
}

/// A part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// The observations.
    Value,
    /// Their standard errors.
    Se,
    /// The correlations of their noise.
    Correlation,
    /// The covariances of their noise.
    Covariance,
    /// The exposures of Poisson counts.
    Exposure,
    /// The trials of binomial counts.
    Trials,
    /// The degrees of freedom of the standard errors.
    Df,
    /// The covariates, whose columns are counted in the order in which they were given.
    Covariate,
    /// The weights of the rows.
    Weight,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value => "value",
            Self::Se => "standard error",
            Self::Correlation => "correlation",
            Self::Covariance => "noise covariance",
            Self::Exposure => "exposure",
            Self::Trials => "number of trials",
            Self::Df => "number of degrees of freedom",
            Self::Covariate => "covariate",
            Self::Weight => "weight",
        })
    }
}

/// `Ok` if the condition holds, and otherwise the complaint about a saved model.
pub(crate) fn require(holds: bool, complaint: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Model(complaint.into())) }
}
