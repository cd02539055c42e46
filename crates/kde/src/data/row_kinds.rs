//! Which rows can be used, and how many of each kind there are.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    Usable,
    /// Missing in every coordinate.
    Missing,
    /// Without noise wherever it is informative.
    Exact,
    /// With too much noise wherever it is present.
    Uninformative,
}

impl RowKind {
    /// From each coordinate's value, noise variance, and the variance past which it says nothing.
    #[inline(always)]
    pub fn of(coordinates: impl Iterator<Item = (f64, f64, f64)>) -> Self {
        let mut kind = Self::Missing;
        for (_, variance, ceiling) in coordinates.filter(|coordinate| !coordinate.0.is_nan()) {
            if variance == 0.0 {
                kind = Self::Exact;
            } else if variance <= ceiling {
                return Self::Usable;
            } else if kind == Self::Missing {
                kind = Self::Uninformative;
            }
        }
        kind
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowCounts {
    pub used: u64,
    pub missing: u64,
    pub exact: u64,
    pub uninformative: u64,
}

impl RowCounts {
    #[inline(always)]
    pub fn add(&mut self, kind: RowKind, rows: u64) {
        let count = match kind {
            RowKind::Usable => &mut self.used,
            RowKind::Missing => &mut self.missing,
            RowKind::Exact => &mut self.exact,
            RowKind::Uninformative => &mut self.uninformative,
        };
        *count = count.saturating_add(rows);
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(RowKind::Usable, other.used);
        self.add(RowKind::Missing, other.missing);
        self.add(RowKind::Exact, other.exact);
        self.add(RowKind::Uninformative, other.uninformative);
    }

    pub fn total(&self) -> u64 {
        [self.missing, self.exact, self.uninformative].into_iter().fold(self.used, u64::saturating_add)
    }
}
