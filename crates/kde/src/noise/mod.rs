//! What the rows themselves show of their noise, and the changes to the observations that allow for it.
//!
//! All of it comes before the fit, which sees only cells and their weights. So each change serves every kind of data.

mod core;
pub mod dependence;
mod empirical_null;
mod overstated;

use std::borrow::Cow;

pub use empirical_null::EmpiricalNull;
use serde::{Deserialize, Serialize};

use crate::data::summary::Observations;
use crate::data::summary::runs::Runs;
use crate::error::{Result, require};
use crate::settings::{Method, Settings};
use crate::warning::Warning;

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
    /// The noise's bias and scale, if they were asked for.
    pub empirical_null: Option<EmpiricalNull>,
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
    pub fn of(stated: Observations, runs: &Runs, settings: &Settings) -> Result<(Self, Observations)> {
        let mut found = Self::default();
        if settings.method != Method::Deconv {
            return Ok((found, stated));
        }
        found.design_effect = dependence::design_effect(&runs.joined());
        let observations = found.corrected(stated);
        if settings.empirical_null {
            let null = EmpiricalNull::of(&observations)?;
            return Ok((Self { empirical_null: Some(null), ..found }, null.correct_all(observations)));
        }
        found.overstated = overstated::ratios(&observations);
        Ok((found, observations))
    }

    /// All the rows, or a group of them, as they are taken to be: on these a fit is judged.
    pub fn corrected(&self, mut observations: Observations) -> Observations {
        if let Some(effect) = self.design_effect {
            observations = observations.discounted(effect);
        }
        match self.empirical_null {
            Some(null) => null.correct_all(observations),
            None => observations,
        }
    }

    /// Corrected observations, as a prior is fitted to them.
    pub fn for_fitting<'a>(&self, corrected: &'a Observations) -> Cow<'a, Observations> {
        match &self.overstated {
            Some(ratios) => Cow::Owned(overstated::topped_up(corrected, ratios)),
            None => Cow::Borrowed(corrected),
        }
    }

    /// One for each finding.
    pub fn warnings(&self) -> Vec<Warning> {
        let overstated = self.overstated.as_ref().and_then(|ratios| {
            let (column, &ratio) = ratios.iter().enumerate().min_by(|x, y| x.1.total_cmp(y.1))?;
            Some(Warning::Overstated { ratio, column: (ratios.len() > 1).then_some(column) })
        });
        let warnings = [
            self.design_effect.map(|design_effect| Warning::Dependent { design_effect }),
            overstated,
            self.empirical_null.map(|EmpiricalNull { bias, scale }| Warning::EmpiricalNull { bias, scale }),
        ];
        warnings.into_iter().flatten().collect()
    }

    /// Whether a finding already says what this warning would.
    pub fn explains(&self, warning: &Warning) -> bool {
        self.overstated.is_some() && matches!(warning, Warning::Stein { ratio } if *ratio < 0.0)
    }

    /// Checks what a saved model holds.
    pub fn validate(&self, dimensions: usize) -> Result<()> {
        let is_sound = self.empirical_null.is_none_or(|null| dimensions == 1 && null.is_sound());
        require(is_sound, "its empirical null is out of range")
    }
}
