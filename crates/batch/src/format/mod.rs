//! A model as JSON. Every released version of the format must open for good.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tweedie_kde::data::MAX_DIMENSIONS;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::estimators::settings::Method;
use tweedie_kde::numeric::linalg::Matrix;

use crate::input::noise::Shared;
use crate::model::Model;
use crate::model::fit::Fit;
use crate::passes::summarise::MAX_GROUPS;

/// The largest saved model, in bytes.
pub const MAX_MODEL_BYTES: usize = 1 << 30;

const FORMAT: &str = "tweedie-model";
const VERSION: u64 = 1;

/// What every version of the format has.
#[derive(Deserialize)]
struct Envelope {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved<F> {
    format: String,
    version: u64,
    method: Method,
    dimensions: usize,
    noise: Option<Matrix>,
    metadata: BTreeMap<String, String>,
    fit: F,
    groups: Option<BTreeMap<String, F>>,
}

impl Model {
    /// The model as JSON, which every later release can open. It is refused past [`MAX_MODEL_BYTES`].
    pub fn to_json(&self) -> Result<String> {
        let groups = || self.groups().map(|(label, group)| (label.to_owned(), &*group.fit)).collect();
        let saved = Saved {
            format: FORMAT.into(),
            version: VERSION,
            method: self.method,
            dimensions: self.dimensions,
            noise: self.noise.as_deref().cloned(),
            metadata: self.metadata.clone(),
            fit: &*self.fit,
            groups: self.is_grouped().then(groups),
        };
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
        if let Some(version) = envelope.version.filter(|&version| version > VERSION) {
            return Err(Error::Model(format!(
                "the model has format version {version}, which is newer than this release reads ({VERSION}); \
                 upgrade tweedie"
            )));
        }
        let saved: Saved<Fit> = serde_json::from_str(json).map_err(unreadable)?;
        saved.validate().map_err(|error| Error::Model(format!("the model is damaged: {error}")))?;
        let model = Self::new(saved.method, saved.dimensions, saved.noise, saved.fit, saved.groups);
        Ok(Self { metadata: saved.metadata, ..model })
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

impl Saved<Fit> {
    fn validate(&self) -> Result<()> {
        let fits = || self.groups.iter().flat_map(BTreeMap::values).chain([&self.fit]);
        let suits_method = |fit: &Fit| match &fit.estimate {
            Estimate::Kde(kde) => self.method == Method::Kde && self.noise.as_ref() == Some(&kde.noise),
            Estimate::Mixture(_) => self.method != Method::Kde,
        };
        let complaint = if self.version == 0 {
            "there is no format version 0"
        } else if !(1..=MAX_DIMENSIONS).contains(&self.dimensions) {
            "its number of dimensions is out of range"
        } else if fits().count() > MAX_GROUPS + 1 {
            "it has too many groups"
        } else if !fits().all(suits_method) {
            "its estimate does not match its method and noise"
        } else {
            self.noise
                .clone()
                .map(|noise| Shared::Covariance(noise).covariance(self.dimensions))
                .transpose()?;
            return fits().try_for_each(|fit| fit.estimate.validate(self.dimensions));
        };
        Err(Error::Model(complaint.into()))
    }
}
