//! Which rows a table holds, where it does not hold all: a selection model.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// A summary keeps small counts apart, and Chao's bound needs the two that follow the cut.
pub const GREATEST_COUNT_CUT: u32 = 5;

/// How the rows of a table were chosen. It is read from `auto`, `none`, `|z|>C`, `z>C`, `z<C`, `value>C` or `value<C`,
/// where z is a value over its standard error. Counts can only be `value>C`, with a whole C from 0 to 5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Selection {
    /// A rule is looked for in the rows, and modelled if they prove one.
    #[default]
    Auto,
    /// The table holds all rows.
    None,
    /// It holds only those that pass this rule.
    Stated(Listing),
}

/// The direction in which a row must be extreme to be listed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Both,
    Above,
    Below,
}

impl Side {
    /// The number in which listed rows are large.
    pub fn oriented(self, number: f64) -> f64 {
        match self {
            Self::Both => number.abs(),
            Self::Above => number,
            Self::Below => -number,
        }
    }
}

/// A rule by which rows were listed. It prints as one, such as `|z| > 1.96`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    #[doc(hidden)]
    pub side: Side,
    /// The cuts that a row's z and its value pass.
    #[doc(hidden)]
    pub z: Option<f64>,
    #[doc(hidden)]
    pub value: Option<f64>,
    /// If the cut is one in p: the degrees of freedom on which it is at `z`.
    #[doc(hidden)]
    #[serde(default)]
    pub df: Option<f64>,
    /// The chance that a row is listed although it does not pass: 0 unless the selection was partial.
    pub others: f64,
}

#[doc(hidden)]
impl Listing {
    /// Counts with no row for this count or less.
    pub fn counts_above(count: u32) -> Self {
        Self { side: Side::Above, z: None, value: Some(count.into()), df: None, others: 0.0 }
    }

    /// The count of [`counts_above`](Self::counts_above), if it is such a rule.
    pub fn greatest_missing_count(&self) -> Option<u32> {
        (0..=GREATEST_COUNT_CUT).find(|&count| *self == Self::counts_above(count))
    }

    /// The rule for rows on these degrees of freedom.
    pub fn for_df(self, df: f64) -> Self {
        let Some(own) = self.df else { return self };
        Self { z: self.z.map(|t| t_of_score(normal_score(t, own), df)), df: Some(df), ..self }
    }

    /// Whether, on these degrees of freedom, its cut lies where the tail of t is nearly a power law. That tail has one shape
    /// with effects and without.
    pub fn is_far(&self, df: f64) -> bool {
        self.for_df(df).z.is_some_and(|t| t * t > 2.0 * df)
    }

    /// The cut on the oriented value of a row with this standard error.
    pub fn cut(&self, se: f64) -> f64 {
        let cuts = [self.z.map(|z| z * se), self.value].into_iter().flatten();
        cuts.map(|cut| self.side.oriented(cut)).fold(f64::MIN, f64::max)
    }
}

/// The z with about the p-value of this t, by Wallace's approximation.
pub fn normal_score(t: f64, df: f64) -> f64 {
    (wallace_factor(df) * (df * (t * t / df).ln_1p()).sqrt()).copysign(t)
}

/// The inverse of [`normal_score`].
pub fn t_of_score(z: f64, df: f64) -> f64 {
    (df * ((z / wallace_factor(df)).powi(2) / df).min(200.0).exp_m1()).sqrt().copysign(z)
}

fn wallace_factor(df: f64) -> f64 {
    (8.0 * df + 1.0) / (8.0 * df + 3.0)
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = |(name, cut): (&str, Option<f64>)| {
            let rounded: f64 = format!("{:.2e}", cut?).parse().ok()?;
            Some(match self.side {
                Side::Both => format!("|{name}| > {rounded}"),
                Side::Above => format!("{name} > {rounded}"),
                Side::Below => format!("{name} < {rounded}"),
            })
        };
        let rules: Vec<String> =
            [("z", self.z), ("value", self.value)].into_iter().filter_map(rule).collect();
        f.write_str(&rules.join(" and "))?;
        self.df.map_or(Ok(()), |df| write!(f, " on {df:.0} degrees of freedom, or an equal p-value"))
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(rule: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::Invalid(format!(
                "{rule:?} is not a rule of selection; give auto, none, |z|>C, z>C, z<C, value>C or value<C, with a number for C"
            ))
        };
        match rule.trim() {
            "auto" => return Ok(Self::Auto),
            "none" => return Ok(Self::None),
            _ => {}
        }
        let (name, number) = rule.split_once(['>', '<']).ok_or_else(unknown)?;
        let cut = number.trim().parse().ok().filter(|cut: &f64| cut.abs() <= 1e60).ok_or_else(unknown)?;
        let side = if rule.contains('<') { Side::Below } else { Side::Above };
        let (side, z, value) = match name.trim() {
            "|z|" if side == Side::Above && cut > 0.0 => (Side::Both, Some(cut), None),
            "z" => (side, Some(cut), None),
            "value" => (side, None, Some(cut)),
            _ => return Err(unknown()),
        };
        Ok(Self::Stated(Listing { side, z, value, df: None, others: 0.0 }))
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, StudentsT};

    use super::*;

    #[test]
    fn a_cut_in_p_follows_the_quantiles_of_t() {
        for tail in [0.05, 0.025, 0.0005] {
            let quantile = |df| StudentsT::new(0.0, 1.0, df).unwrap().inverse_cdf(tail);
            let rule = Listing {
                side: Side::Below,
                z: Some(quantile(100.0)),
                value: None,
                df: Some(100.0),
                others: 0.0,
            };
            for df in [6.0, 10.0, 30.0, 100.0, 500.0] {
                let cut = rule.for_df(df).z.unwrap();
                assert!((cut / quantile(df) - 1.0).abs() < 0.03, "{cut} at {tail}, {df}");
            }
        }
    }
}
