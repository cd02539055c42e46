//! A model as JSON. Every released version of the format must open for good.
//!
//! The formats have types of their own, so that a change to the engine cannot change a format.

mod v1;
mod v3;

use std::sync::Arc;

use serde::Deserialize;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::{MAX_DENSE_DIMENSIONS, MAX_DIMENSIONS};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::trend::predictor::{Input, Term};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::settings::Method;

use crate::input::noise::Shared;
use crate::model::Model;
use crate::model::fit::Fit;
use crate::passes::group_sketches::MAX_GROUPS;

/// The largest saved model, in bytes.
pub const MAX_MODEL_BYTES: usize = 1 << 30;

const FORMAT: &str = "tweedie-model";

/// What every version of the format has.
#[derive(Deserialize)]
struct Envelope {
    format: Option<String>,
    version: Option<u64>,
    #[serde(default)]
    dimensions: serde_json::Value,
}

impl Model {
    /// The model as JSON, which every later release can open. It is refused past [`MAX_MODEL_BYTES`].
    pub fn to_json(&self) -> Result<String> {
        let saved = v3::SavedModel::of(self, FORMAT);
        let json = serde_json::to_string(&saved).expect("a model holds only plain data") + "\n";
        check_size(&json).map(|()| json)
    }

    /// Opens what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        check_size(json)?;
        let unreadable =
            |error| Error::Model(format!("the model is damaged, or is not a tweedie model: {error}"));
        let envelope: Envelope = serde_json::from_str(json).map_err(unreadable)?;
        if envelope.format.as_deref() != Some(FORMAT) {
            return Err(Error::Model(format!("this is not a tweedie model: its format is not {FORMAT:?}")));
        }
        // Checked first, since it bounds the matrices that opening makes.
        let most = if envelope.version == Some(1) { MAX_DENSE_DIMENSIONS } else { MAX_DIMENSIONS };
        let sized = envelope.dimensions.as_u64().is_some_and(|d| (1..=most as u64).contains(&d));
        let opened = match envelope.version {
            Some(version) if version > v3::VERSION => {
                return Err(Error::Model(format!(
                    "the model has format version {version}, which is newer than this release reads ({}); \
                     upgrade tweedie",
                    v3::VERSION
                )));
            }
            None | Some(0) => Err(Error::Model("it has no format version".into())),
            _ if !sized => Err(Error::Model("its number of dimensions is out of range".into())),
            Some(1) => serde_json::from_str::<v1::types::SavedModel>(json).map_err(unreadable)?.open(),
            Some(_) => serde_json::from_str::<v3::SavedModel>(json).map_err(unreadable)?.open(),
        };
        let checked = opened.and_then(|model| validate(&model).map(|()| model));
        checked.map_err(|error| Error::Model(format!("the model is damaged: {error}")))
    }
}

fn check_size(json: &str) -> Result<()> {
    if json.len() > MAX_MODEL_BYTES {
        return Err(Error::Model(format!(
            "the model is larger than the limit, {} MiB",
            MAX_MODEL_BYTES >> 20
        )));
    }
    Ok(())
}

/// Checks all that using a model relies on, whichever version it came from.
fn validate(model: &Model) -> Result<()> {
    let fits = || model.groups().map(|(_, group)| &*group.fit).chain([&*model.fit]);
    let suits_method = |fit: &Fit| match &fit.estimate {
        Estimate::Kde(kde) => {
            model.method == Method::Kde
                && model.dimensions <= MAX_DENSE_DIMENSIONS
                && model.noise.as_deref().map(|noise| noise.dense()) == Some(&kde.noise)
        }
        _ => model.method != Method::Kde,
    };
    if model.groups().count() > MAX_GROUPS {
        return Err(Error::Model("it has too many groups".into()));
    }
    if !fits().all(suits_method) {
        return Err(Error::Model("its estimate does not match its method and noise".into()));
    }
    let sampling = |model: &Model| (model.count_family(), model.has_noise_law());
    let has_stray_noise = model.noise.is_some() && sampling(model) != (None, false);
    if has_stray_noise || model.groups().any(|(_, group)| sampling(group) != sampling(model)) {
        return Err(Error::Model("its parts are for different kinds of noise".into()));
    }
    let suits_covariate = |term: &Arc<Term>| match term.input {
        Input::LogSe => true,
        Input::Covariate(index) => {
            model.covariates.get(index).is_some_and(|covariate| match covariate.levels() {
                Some(levels) => term.knots.is_empty() && term.effects.len() == levels.len(),
                None => !term.knots.is_empty(),
            })
        }
    };
    let mut terms =
        fits().flat_map(|fit| fit.estimate.predictors()).flatten().flat_map(|predictor| &predictor.terms);
    let is_sorted =
        model.covariates.iter().filter_map(Covariate::levels).all(|levels| levels.is_sorted_by(|x, y| x < y));
    if !is_sorted || !terms.all(suits_covariate) {
        return Err(Error::Model("its trend does not match its covariates".into()));
    }
    if let Some(noise) = model.noise.as_deref() {
        Shared::Covariance(noise.clone()).covariance(model.dimensions)?;
    }
    fits().try_for_each(|fit| fit.info.inferred_noise.validate(model.dimensions))?;
    fits().try_for_each(|fit| fit.estimate.validate(model.dimensions))
}
