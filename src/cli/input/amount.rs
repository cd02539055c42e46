//! What a flag of the form `N|COL` gives: one number for all rows, or a column.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cli::messages::quoting::shown;
use crate::cli::table::Layout;

/// Saved in models, so its JSON must stay readable.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    /// As typed, since JSON has no infinity.
    Number(String),
    Column(String),
}

impl Amount {
    /// A number may yet turn out to [name a column](Self::prefer_column).
    pub fn new(text: &str) -> Self {
        match text.parse::<f64>() {
            Ok(number) if !number.is_nan() => Self::Number(text.into()),
            _ => Self::Column(text.into()),
        }
    }

    pub fn prefer_column(&mut self, layout: &Layout) {
        if let Self::Number(text) = self
            && layout.columns.iter().any(|column| column.name == *text)
        {
            *self = Self::Column(text.clone());
        }
    }

    pub fn column(&self) -> Option<&String> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(text) = self { Some(text.parse().unwrap_or(f64::NAN)) } else { None }
    }
}

/// Such as `of 4`, or `in "df"`.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(_) => write!(f, "of {}", self.number().unwrap_or_default()),
            Self::Column(name) => write!(f, "in {}", shown(name)),
        }
    }
}
