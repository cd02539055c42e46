//! What the rows themselves show of their noise, and the changes to the observations that allow for it.
//!
//! All of it comes before the fit, which sees only cells and their weights. So each change serves every kind of data.

mod core;
mod correction;
mod correlation;
pub mod dependence;
mod dither;
mod empirical_null;
mod from_value;
mod marchenko_pastur;
mod null_covariance;
mod overstated;
mod rounding;
mod selection;
pub mod steep_trend;

use std::borrow::Cow;

pub use correction::Correction;
pub use empirical_null::EmpiricalNull;
use serde::{Deserialize, Serialize};

use crate::data::points::NoiseForm;
use crate::data::summary::runs::Runs;
use crate::data::summary::{Observations, Sampling};
use crate::error::{Error, Result, require};
use crate::listing::{Listing, Selection};
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::Matrix;
use crate::progress::Progress;
use crate::settings::{Method, Settings};
use crate::warning::Warning;

/// The rows from which a group is searched for a cut of its own, and from which it would show a step.
const ROWS_TO_SHOW: [f64; 2] = [60.0, 500.0];
/// Rows that were listed by their t show the law of their noise only roughly. More of them count as this many, or the
/// prior would follow the law's errors.
const MOST_LISTED_ROWS: f64 = 4000.0;

/// What the rows leave unsaid of their noise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unstated {
    Nothing,
    /// The sds of several columns are given, but not their correlation.
    Correlation,
    /// All cells have one sd, for which the rows' form of noise holds 1.
    Sd,
}

/// What a fit inferred about the noise, beyond what was stated. On clean data every field is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct InferredNoise {
    /// If neighbouring rows depend on one another: how many of them are worth one independent row.
    pub design_effect: Option<f64>,
    /// If the central rows spread less than the stated noise allows: for each column, their sd over the
    /// stated one, or 1 where nothing is amiss.
    pub overstated: Option<Vec<f64>>,
    /// The rule by which the rows were selected, whether it was stated or found. The prior is that before selection.
    pub selection: Option<Listing>,
    /// The noise's bias and scale, if they were asked for.
    pub empirical_null: Option<EmpiricalNull>,
    /// The step to which the values were rounded, if that is coarser than their noise.
    pub rounding: Option<f64>,
    /// The one noise sd of all cells, if it was given as unknown.
    pub sd: Option<f64>,
    /// The correlation matrix of every row's noise, if none was stated and the rows show one.
    pub correlation: Option<Vec<Vec<f64>>>,
}

impl InferredNoise {
    /// Whether nothing was inferred.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[doc(hidden)]
impl InferredNoise {
    /// Also gives the observations, [corrected](Self::corrected). Methods other than `deconv` take the noise as stated.
    pub fn of(
        stated: Observations,
        unstated: Unstated,
        runs: &Runs,
        settings: &Settings,
        progress: &Progress,
    ) -> Result<(Self, Observations)> {
        let mut found = Self::default();
        if unstated == Unstated::Sd {
            // The other findings rest on a stated noise.
            found.sd = Some(marchenko_pastur::noise_sd(&stated.points, progress)?);
            let observations = found.corrected(stated);
            return Ok((found, observations));
        } else if settings.method != Method::Deconv {
            return Ok((found, stated));
        }
        found.design_effect = dependence::design_effect(&runs.joined());
        if !settings.empirical_null && matches!(settings.selection, Selection::Auto | Selection::None) {
            found.rounding = rounding::step(&stated);
        }
        let mut observations = found.corrected(stated);
        if unstated == Unstated::Correlation
            && settings.learn_correlation
            && let Some(learned) = correlation::learn(&observations, progress)?
        {
            observations = observations.correlated(&learned);
            found.correlation = Some((0..learned.size()).map(|a| learned.row(a).to_vec()).collect());
        }
        if settings.empirical_null {
            if let Some(rule) = selection::found(&observations)
                .filter(|rule| settings.selection == Selection::Auto && rule.others == 0.0)
            {
                return Err(Error::Data(format!(
                    "an empirical null needs the central rows, but the table was selected by {rule}"
                )));
            }
            found.empirical_null = Some(EmpiricalNull::of(&observations)?);
            observations = found.correction().expect("there is a null").apply(observations);
        }
        // Steps of rounding would pass for edges, or for a narrow core.
        if found.correction().is_some() {
            return Ok((found, observations));
        }
        if !observations.cells.is_empty() {
            found.selection = match settings.selection {
                Selection::Auto => selection::found(&observations),
                Selection::None => None,
                Selection::Stated(rule) => Some(selection::check(&observations, rule)?),
            };
            observations = selection::under(found.selection, observations);
        }
        // A cut narrows the rows too.
        found.overstated = found.selection.is_none().then(|| overstated::ratios(&observations)).flatten();
        Ok((found, observations))
    }

    /// All the rows, or a group of them, as they are taken to be: on these a fit is judged.
    pub fn corrected(&self, mut observations: Observations) -> Observations {
        if let Some(effect) = self.design_effect {
            observations = observations.discounted(effect);
        }
        if let Some(sd) = self.sd {
            observations = observations.with_noise_sd(sd);
        }
        if let Some(correlation) = self.correlation_matrix() {
            observations = observations.correlated(&correlation);
        }
        observations.noise_is_from_value = from_value::is_shown(&observations);
        match self.correction() {
            Some(correction) => correction.apply(observations),
            None => observations,
        }
    }

    /// A group's corrected rows, under the rule by which they were selected: their own, if they show one.
    ///
    /// A cut that all rows pass holds for every group. A step may be that of other groups, which a large one can show.
    pub fn selected_within(&self, group: Observations, settings: &Settings) -> Observations {
        let may_differ = (settings.method, settings.selection) == (Method::Deconv, Selection::Auto)
            && self.correction().is_none()
            && !group.cells.is_empty();
        let own = (may_differ && group.weight >= ROWS_TO_SHOW[0]).then(|| selection::found(&group)).flatten();
        let common = self.selection.filter(|rule| rule.others == 0.0 || group.weight < ROWS_TO_SHOW[1]);
        selection::under(own.or(common), group)
    }

    pub fn correction(&self) -> Option<Correction> {
        let of_null = |EmpiricalNull { bias, scale }| Correction { bias, scale, added_variance: 0.0 };
        self.empirical_null.map(of_null).or(self.rounding.map(rounding::correction))
    }

    pub fn correlation_matrix(&self) -> Option<Matrix> {
        self.correlation.as_ref().map(|rows| Matrix::from_fn(rows.len(), |a, b| rows[a][b]))
    }

    /// The noise that all rows share, if they do, with what they left unsaid.
    pub fn shared(&self, stated: &NoiseForm) -> Option<Covariance> {
        let noise = stated.shared()?;
        match (self.sd, self.correlation_matrix()) {
            (Some(sd), _) => Some(noise.scaled(sd * sd)),
            (_, Some(correlation)) => stated.correlated(&correlation).shared().cloned(),
            _ => Some(noise.clone()),
        }
    }

    /// Corrected observations, as a prior is fitted to them.
    pub fn for_fitting<'a>(&self, corrected: &'a Observations) -> Cow<'a, Observations> {
        let is_listed_by_t = matches!(corrected.sampling, Sampling::Estimated(_))
            && corrected.listing.is_some_and(|rule| rule.z.is_some());
        match (&self.overstated, self.rounding) {
            (Some(ratios), _) => Cow::Owned(overstated::topped_up(corrected, ratios)),
            (_, Some(step)) => Cow::Owned(rounding::blurred(corrected, step)),
            _ if is_listed_by_t && corrected.weight > MOST_LISTED_ROWS => {
                Cow::Owned(corrected.clone().discounted(corrected.weight / MOST_LISTED_ROWS))
            }
            _ => Cow::Borrowed(corrected),
        }
    }

    /// One for each finding. A rule of selection that was stated is none.
    pub fn warnings(&self, settings: &Settings, form: &NoiseForm) -> Vec<Warning> {
        let found_rule = self.selection.filter(|_| settings.selection == Selection::Auto);
        let overstated = self.overstated.as_ref().and_then(|ratios| {
            let (column, &ratio) = ratios.iter().enumerate().min_by(|x, y| x.1.total_cmp(y.1))?;
            let column = (ratios.len() > 1).then_some(column);
            Some(match form {
                NoiseForm::Counts(_) => Warning::Underdispersed { ratio },
                _ => Warning::SpreadBelowNoise { ratio, column, combined: false, is_allowed_for: true },
            })
        });
        let warnings = [
            self.design_effect.map(|design_effect| Warning::Dependent { design_effect }),
            overstated,
            found_rule.map(|rule| Warning::SelectionFound { rule }),
            self.rounding.map(|step| Warning::Rounded { step, column: None, is_allowed_for: true }),
            self.sd.map(|sd| Warning::LearnedSd { sd }),
            self.correlation_matrix().as_ref().map(correlation::warning),
            self.empirical_null.map(|EmpiricalNull { bias, scale }| Warning::EmpiricalNull { bias, scale }),
        ];
        warnings.into_iter().flatten().collect()
    }

    /// Whether a finding already says what this warning would.
    pub fn explains(&self, warning: &Warning) -> bool {
        match warning {
            // Stein's identity fails at a cut.
            Warning::Stein { ratio } => {
                self.selection.is_some() || (self.overstated.is_some() && *ratio < 0.0)
            }
            Warning::Selected { .. }
            | Warning::SpreadBelowNoise { .. }
            | Warning::Underdispersed { .. }
            | Warning::DependsOnSize { .. }
            | Warning::LooksLikeRatios => self.selection.is_some(),
            _ => false,
        }
    }

    /// Checks what a saved model holds.
    pub fn validate(&self, dimensions: usize) -> Result<()> {
        require(
            self.sd.is_none_or(|sd| (1e-60..=1e60).contains(&sd)),
            "its learned noise sd is out of range",
        )?;
        let is_square =
            |rows: &Vec<Vec<f64>>| rows.len() == dimensions && rows.iter().all(|row| row.len() == dimensions);
        require(
            self.correlation.as_ref().is_none_or(is_square)
                && self.correlation_matrix().is_none_or(correlation::is_sound),
            "its learned noise correlation is no correlation matrix of its columns",
        )?;
        let is_step = |step: f64| dimensions == 1 && (1e-60..=1e60).contains(&step);
        require(self.rounding.is_none_or(is_step), "its step of rounding is out of range")?;
        let is_sound = self.empirical_null.is_none_or(|null| dimensions == 1 && null.is_sound());
        require(is_sound, "its empirical null is out of range")
    }
}
