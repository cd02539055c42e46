//! Reasons to doubt a result, each with what to do about it.

mod ratios;
mod spread;
mod values;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::summary::Observations;
use crate::listing::Listing;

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
        /// Whether it is so of the central rows, and the fit has allowed for it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_allowed_for: bool,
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
    /// Many cells have both value and standard error 0.
    #[non_exhaustive]
    ZeroRows {
        /// How many.
        rows: u64,
    },
    /// No row has a small |z|, and many are just past the least, as if selected for significance.
    #[non_exhaustive]
    Selected {
        /// The least |z|.
        least_z: f64,
        /// The column, from 0; `None` in 1-D.
        column: Option<usize>,
    },
    /// The density of the rows has an edge or a step, which only selection makes, and the fit has allowed for that.
    #[non_exhaustive]
    SelectionFound {
        /// By what the rows were selected.
        rule: Listing,
    },
    /// Rows were selected, so their covariates were left out of the prior.
    CovariatesUnused,
    /// The values are rounded more coarsely than the noise.
    #[non_exhaustive]
    Rounded {
        /// The distance between neighbouring values.
        step: f64,
        /// Whether the fit has counted the rounding as noise.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_allowed_for: bool,
        /// The column, from 0; `None` in 1-D.
        column: Option<usize>,
    },
    /// Far more rows have one value than the noise allows.
    #[non_exhaustive]
    Repeated {
        /// About that value.
        value: f64,
        /// Their share of the rows.
        share: f64,
        /// The column, from 0; `None` in 1-D.
        column: Option<usize>,
    },
    /// Stein's estimate of the error is clearly above that of the raw values, or clearly below 0.
    #[non_exhaustive]
    Stein {
        /// The estimate over the raw values' error.
        ratio: f64,
    },
    /// Many rows lie far outside those that the model was fitted to.
    #[non_exhaustive]
    OutsideFit {
        /// How many.
        rows: u64,
        /// Whether it is their noise that does, and not their values.
        in_noise: bool,
    },
    /// Rows have a level of a covariate that the fit never saw, a number far beyond its numbers, or a gap where it saw none.
    #[non_exhaustive]
    NewCovariates {
        /// How many.
        rows: u64,
    },
    /// The model was saved in format 1, with a noise trend that is likely to be chance.
    RunawayTrend,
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
    /// A covariate, or the group, predicts the values better than their noise allows, and was left out of the prior.
    #[non_exhaustive]
    ComputedFromValue {
        /// Its name; `None` for the group.
        covariate: Option<String>,
    },
    /// The values spread with so high a power of their standard errors that those must follow them. No noise trend was fitted.
    #[non_exhaustive]
    SteepTrend {
        /// That power.
        power: f64,
    },
    /// In a model of format 2, the rates of counts depend on their exposure or trials, and the prior does not.
    #[non_exhaustive]
    DependsOnSize {
        /// Whether larger rows have higher rates.
        rises: bool,
    },
    /// Neighbouring rows depend on one another, and the fit has allowed for that.
    #[non_exhaustive]
    Dependent {
        /// How many rows are worth one independent row.
        design_effect: f64,
    },
    /// The noise's bias and scale were learnt from the central rows, as was asked.
    #[non_exhaustive]
    EmpiricalNull {
        /// In stated standard errors.
        bias: f64,
        /// The noise sd over the stated one.
        scale: f64,
    },
    /// The noise sd was learned from the table's eigenvalues, as was asked.
    #[non_exhaustive]
    LearnedSd {
        /// That of every cell.
        sd: f64,
    },
    /// The noise of different columns was found to be correlated, and the fit allows for it.
    #[non_exhaustive]
    CorrelatedNoise {
        /// The least correlation of a pair of columns.
        least: f64,
        /// The greatest.
        greatest: f64,
    },
}

impl Warning {
    #[doc(hidden)]
    pub fn selection_found(rule: Listing) -> Self {
        Self::SelectionFound { rule }
    }

    #[doc(hidden)]
    pub fn projected(rows: u64) -> Self {
        Self::Projected { rows }
    }

    #[doc(hidden)]
    pub fn outside_fit(rows: u64, in_noise: bool) -> Self {
        Self::OutsideFit { rows, in_noise }
    }

    #[doc(hidden)]
    pub fn new_covariates(rows: u64) -> Self {
        Self::NewCovariates { rows }
    }

    /// If Stein's estimate, with this standard error, is too far outside 0 to `raw` to be chance.
    #[doc(hidden)]
    pub fn stein(estimate: f64, standard_error: f64, raw: f64) -> Option<Self> {
        let margin = (4.0 * standard_error).max(0.05 * raw);
        (estimate < -margin || estimate > raw + margin).then_some(Self::Stein { ratio: estimate / raw })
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
            Self::SpreadBelowNoise { ratio, column, is_allowed_for: true, .. } => write!(
                f,
                "the central values{} spread less than the stated noise allows ({ratio:.2} times as much), so some or all of \
                 the noise is overstated; the prior allows for that, but each row keeps its stated noise, and may be \
                 shrunk too far; check the noise and its units, or if most true values are 0, learn an empirical null \
                 (in the command, give --empirical-null)",
                in_column(*column)
            ),
            Self::SpreadBelowNoise { ratio, column, .. } => write!(
                f,
                "the values{} spread less than the stated noise alone would ({ratio:.2} times as much), so rows \
                 are pulled almost to one point; check that the noise is a standard error, in the values' units",
                in_column(*column)
            ),
            Self::Dependent { design_effect } => write!(
                f,
                "neighbouring rows share their noise, as linked variants or duplicates do, and about {design_effect:.1} \
                 of them are worth one independent row; the prior is that much less certain, and a list of discoveries \
                 may hold many copies of one finding"
            ),
            Self::EmpiricalNull { bias, scale } => write!(
                f,
                "the central rows were taken to have no effect, which gives the noise a bias of {bias:.2} standard \
                 errors and {scale:.2} times its stated size; every row was corrected by that, so any effect that most \
                 rows share was removed with it"
            ),
            Self::LearnedSd { sd } => write!(
                f,
                "the noise sd was learned as {sd:.3e}, from the directions in which the table varies least; any \
                 signal that is spread evenly over all directions was taken for noise too"
            ),
            Self::CorrelatedNoise { least, greatest } => write!(
                f,
                "the noise of different columns is correlated ({}), as when they share a control or samples; the \
                 results allow for that, and if you know the correlations you can state them (in the command, with \
                 --noise-corr)",
                match [least, greatest].map(|end| format!("{end:.2}")) {
                    [least, greatest] if least == greatest => format!("by {least}"),
                    [least, greatest] => format!("from {least} to {greatest}"),
                }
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
            Self::ComputedFromValue { covariate } => write!(
                f,
                "{} predicts the values better than their noise allows, so it was left out; it seems to have been \
                 computed from them, or else the noise is overstated",
                covariate.as_ref().map_or("the group".into(), |name| format!("the covariate {name:?}"))
            ),
            Self::SteepTrend { power } => write!(
                f,
                "the values spread as their standard errors to the power {power:.1}, so those seem to have been computed \
                 from the values, as from a t-test's p-value; the prior was fitted with no trend in them"
            ),
            Self::DependsOnSize { rises } => write!(
                f,
                "rows with more exposure or trials have {} rates, so small rows are pulled too {} and their intervals \
                 may miss; fit the model again",
                if *rises { "higher" } else { "lower" },
                if *rises { "high" } else { "low" }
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
                "{rows} cells have both value and standard error 0, and were taken as exact; if they are missing, \
                 leave them empty"
            ),
            Self::Selected { least_z, column } => write!(
                f,
                "no value{} is within {least_z:.1} standard errors of 0, so the rows look selected for significance, \
                 and the results keep that bias and are too sure; denoise all rows, and select afterwards",
                in_column(*column)
            ),
            Self::SelectionFound { rule } => write!(
                f,
                "the rows were selected: {}; the results allow for that, which makes them less certain; if you know the \
                 rule, state it, and if no row is missing, say so (in the command, with --selected RULE or --selected none)",
                match rule.others {
                    0.0 => format!("all have {rule}, and they crowd against that edge"),
                    others => format!("those that fail {rule} are only {others:.2} times as common as they should be"),
                }
            ),
            Self::CovariatesUnused => f.write_str(
                "the rows were selected, which can fake or hide the effect of a covariate, so the covariates were not \
                 used; give all rows to use them",
            ),
            Self::Rounded { step, is_allowed_for: true, .. } => write!(
                f,
                "the values are rounded to steps of {step:.2e}, which is coarser than their noise, so step²/12 was added \
                 to each noise variance; unrounded values would give shorter intervals"
            ),
            Self::Rounded { step, column, .. } => write!(
                f,
                "the values{} are rounded to steps of {step:.2e}, which is coarser than their noise, so the steps are \
                 taken for real and intervals are too short; give unrounded values, or add to each a random \
                 number within half a step of 0, and add step²/6 to its noise variance",
                in_column(*column)
            ),
            Self::Repeated { value, share, column } => write!(
                f,
                "{:.1}% of the values{} are one number, about {value:.3e}, which noise would not allow; if it stands for a \
                 missing or censored value, mark it as missing (in the command, with --missing)",
                100.0 * share,
                in_column(*column)
            ),
            Self::Stein { ratio } if *ratio < 0.0 => write!(
                f,
                "Stein's estimate of the error is clearly below 0 ({ratio:.2} of the raw error), so the noise is likely \
                 overstated, and rows are shrunk too far; check the standard errors"
            ),
            Self::Stein { ratio } => write!(
                f,
                "Stein's estimate of the error is {ratio:.2} times that of the raw values, so the model does not suit \
                 these rows, and denoising may have harmed them; fit these rows themselves, with the deconv method"
            ),
            Self::OutsideFit { rows, in_noise } => write!(
                f,
                "{} {} far outside those that the model was fitted to, so it says little of them; check \
                 their units, or fit again with such rows included",
                rows_have(*rows),
                if *in_noise { "exposures, trials or standard errors" } else { "values" }
            ),
            Self::NewCovariates { rows } => write!(
                f,
                "{} covariates unlike any that the model was fitted to; a new level or a gap was given the \
                 average effect, and a far number that of the nearest end; check their spelling and units, or fit again",
                rows_have(*rows)
            ),
            Self::RunawayTrend => f.write_str(
                "this model was saved by release 1 with a noise trend that is likely to be chance, and that can give \
                 confident signs to rows with no effect; fit it again",
            ),
            Self::Projected { rows } => write!(
                f,
                "the density implied a negative variance on {rows} rows, which was raised to 0; their sds and \
                 intervals are too small, so use a wider bandwidth or the deconv method"
            ),
            Self::Pooled { rows } => write!(
                f,
                "{} a group that the model has never seen, or in which it had too few usable rows, and got the \
                 fit of all groups together; merge such groups if that does not suit them",
                rows_have(*rows)
            ),
            Self::InGroups { groups, label, first } => {
                write!(f, "the fit has a warning in {groups} of the groups, such as {label:?}: {first}")
            }
        }
    }
}

fn rows_have(rows: u64) -> String {
    if rows == 1 { "1 row has".into() } else { format!("{rows} rows have") }
}

fn in_column(column: Option<usize>) -> String {
    column.map(|column| format!(" in value column {}", column.saturating_add(1))).unwrap_or_default()
}

pub fn about(observations: &Observations) -> Vec<Warning> {
    let (counts, dimensions) = (observations.counts, observations.points.dimensions());
    // Past that many columns, the fit works in a subspace.
    let rows = observations.weight.round() as u64;
    let few = rows < 10 * dimensions.min(MAX_DENSE_DIMENSIONS) as u64;
    let zeros = observations.zero_rows >= (counts.total() / 100).clamp(3, 100);
    let spread = spread::below_noise(observations);
    // Overstated noise makes any narrow peak look like a tie.
    let is_distinct = |warning: &Warning| spread.is_none() || !matches!(warning, Warning::Repeated { .. });
    let of_values: Vec<Warning> = values::about(observations).into_iter().filter(is_distinct).collect();
    let warnings = [
        few.then_some(Warning::FewRows { rows, dimensions }),
        ratios::look_like_ratios(observations).then_some(Warning::LooksLikeRatios),
        spread,
        zeros.then_some(Warning::ZeroRows { rows: observations.zero_rows }),
    ];
    warnings.into_iter().flatten().chain(of_values).collect()
}
