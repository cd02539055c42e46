//! Reasons to doubt a result, each with what to do about it.

mod ratios;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::summary::Observations;
use crate::numeric::linalg::{Axes, Matrix};

/// Something that the user of a result should know. Its wording may change between releases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// The data spread less than the stated noise alone would make them.
    #[non_exhaustive]
    SpreadBelowNoise {
        /// The data's sd over the noise sd.
        ratio: f64,
        /// The column, from 0; `None` in 1-D, or if it is so only of a combination of columns.
        column: Option<usize>,
        /// Whether it is so only of a combination of columns.
        combined: bool,
    },
    /// The values look like odds or hazard ratios, whose standard errors are those of their logarithms.
    LooksLikeRatios,
    /// The fit stopped at its limit of work.
    NotConverged,
    /// There are too few rows to learn much of a prior.
    #[non_exhaustive]
    FewRows {
        /// The rows that were fitted.
        rows: u64,
        /// The number of columns.
        dimensions: usize,
    },
    /// Many rows have both value and standard error 0.
    #[non_exhaustive]
    ZeroRows {
        /// How many.
        rows: u64,
    },
    /// The estimated density implied a negative variance on many rows.
    #[non_exhaustive]
    Projected {
        /// How many.
        rows: u64,
    },
    /// Rows of tiny or unseen groups were denoised with the fit of all groups together.
    #[non_exhaustive]
    Pooled {
        /// How many.
        rows: u64,
    },
    /// The fits of some groups have warnings of their own.
    #[non_exhaustive]
    InGroups {
        /// How many groups have one.
        groups: usize,
        /// The first such group.
        label: String,
        /// Its first warning.
        first: Box<Warning>,
    },
    /// Counts vary less than they would if every row had the same rate.
    #[non_exhaustive]
    Underdispersed {
        /// Their sd over the one that chance alone would give.
        ratio: f64,
    },
}

impl Warning {
    #[doc(hidden)]
    pub fn projected(rows: u64) -> Self {
        Self::Projected { rows }
    }

    #[doc(hidden)]
    pub fn pooled(rows: u64) -> Self {
        Self::Pooled { rows }
    }

    #[doc(hidden)]
    pub fn in_groups(groups: usize, label: &str, first: &Self) -> Self {
        Self::InGroups { groups, label: label.into(), first: Box::new(first.clone()) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SpreadBelowNoise { ratio, combined: true, .. } => write!(
                f,
                "a combination of the columns spreads less than the stated noise alone would ({ratio:.2} times \
                 as much); drop any column that is computed from the others, or state the noise's correlations"
            ),
            Self::SpreadBelowNoise { ratio, column, .. } => write!(
                f,
                "the values{} spread less than the stated noise alone would ({ratio:.2} times as much), so rows \
                 are pulled almost to one point; check that the noise is a standard error, in the values' units",
                column.map(|column| format!(" in value column {}", column.saturating_add(1))).unwrap_or_default()
            ),
            Self::LooksLikeRatios => f.write_str(
                "the values are all positive and scatter about 1, as odds or hazard ratios do; if the standard \
                 errors are those of their logarithms, denoise the logarithms (in the command, give --log), and in \
                 any case note that signs are judged against 0, not 1",
            ),
            Self::Underdispersed { ratio } => write!(
                f,
                "the counts vary less than chance alone would make them ({ratio:.2} times as much), so rows are \
                 pulled almost to one rate; check that they are raw counts, neither scaled nor smoothed"
            ),
            Self::NotConverged => f.write_str(
                "the fit did not converge within its limit of work, so results may be less accurate than they \
                 could be; compare them with those of another method or seed",
            ),
            Self::FewRows { rows, dimensions } => write!(
                f,
                "too few rows ({rows}) to learn a prior in {dimensions} dimension{}, so the results say little and \
                 their sds may be too small; add rows, use fewer columns, or give a known prior",
                if *dimensions == 1 { "" } else { "s" }
            ),
            Self::ZeroRows { rows } => write!(
                f,
                "{rows} rows have both value and standard error 0, and were taken as exact; if they are missing, \
                 leave their cells empty"
            ),
            Self::Projected { rows } => write!(
                f,
                "the density implied a negative variance on {rows} rows, which was raised to 0; their sds and \
                 intervals are too small, so use a wider bandwidth or the deconv method"
            ),
            Self::Pooled { rows } => write!(
                f,
                "{rows} rows are in groups that were too small for a fit of their own, or that the model has never \
                 seen, and got the fit of all groups together; merge such groups if that does not suit them"
            ),
            Self::InGroups { groups, label, first } => {
                write!(f, "the fit has a warning in {groups} of the groups, such as {label:?}: {first}")
            }
        }
    }
}

/// Points that are enough to judge the spread.
const POINTS_FOR_SPREAD: usize = 20_000;

pub fn about(observations: &Observations) -> Vec<Warning> {
    let (counts, dimensions) = (observations.counts, observations.points.dimensions());
    let few = counts.used < 10 * dimensions as u64;
    let zeros = observations.zero_rows >= (counts.total() / 100).clamp(3, 100);
    let warnings = [
        few.then_some(Warning::FewRows { rows: counts.used, dimensions }),
        ratios::look_like_ratios(observations).then_some(Warning::LooksLikeRatios),
        spread_below_noise(observations),
        zeros.then_some(Warning::ZeroRows { rows: observations.zero_rows }),
    ];
    warnings.into_iter().flatten().collect()
}

/// Deviations divided by their own standard errors should vary at least as much as the noise's correlations say.
fn spread_below_noise(observations: &Observations) -> Option<Warning> {
    let points = observations.representatives(POINTS_FOR_SPREAD);
    let (d, rows) = (points.dimensions(), points.total_weight());
    let centre = |a: usize| {
        let origin = points.observed(a).next().map_or(0.0, |row| points.values.get(row, a));
        let weights =
            || points.observed(a).map(|row| (row, points.weight(row) / points.noise_entry(row, a, a)));
        let moment: f64 = weights().map(|(row, weight)| weight * (points.values.get(row, a) - origin)).sum();
        origin + moment / weights().map(|pair| pair.1).sum::<f64>()
    };
    let centres: Vec<f64> = (0..d).map(centre).collect();
    let (mut seen, mut expected) = (Matrix::zeros(d), Matrix::zeros(d));
    let (mut scales, mut deviations) = (vec![0.0; d], vec![0.0; d]);
    for row in 0..points.len() {
        for a in 0..d {
            let deviation = points.values.get(row, a) - centres[a];
            scales[a] = if deviation.is_nan() { 0.0 } else { points.noise_entry(row, a, a).sqrt().recip() };
            // Wild rows would drown the others in rounding.
            deviations[a] = if deviation.is_nan() { 0.0 } else { (deviation * scales[a]).clamp(-1e5, 1e5) };
            for b in 0..=a {
                expected[(b, a)] +=
                    points.weight(row) * points.noise_entry(row, a, b) * scales[a] * scales[b];
            }
        }
        seen.add_outer(points.weight(row), &deviations);
    }
    // The least sd that chance gives in `directions` dimensions, with room for its fluctuations.
    let least =
        |directions: usize, rows: f64| (1.0 - ((directions as f64).sqrt() + 1.5) / rows.sqrt()).min(0.95);
    for a in 0..d {
        let ratio = (seen[(a, a)] / expected[(a, a)]).sqrt();
        if ratio < least(1, expected[(a, a)]) {
            return Some(Warning::SpreadBelowNoise { ratio, column: (d > 1).then_some(a), combined: false });
        }
    }
    let fewest = (0..d).map(|a| expected[(a, a)]).fold(rows, f64::min);
    if d == 1 || fewest < 2.0 {
        return None;
    }
    let ratio = Axes::of(&seen, &expected.mirrored()).ok()?.variances[0].max(0.0).sqrt();
    (ratio < least(d, fewest)).then_some(Warning::SpreadBelowNoise { ratio, column: None, combined: true })
}
