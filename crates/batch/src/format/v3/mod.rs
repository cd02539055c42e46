//! Format 3, which this release writes. Each kind of thing that is saved has a file, with its keys,
//! `of` to make them from the engine's type, and `open` to go back.
//!
//! It is format 2 with more keys, all optional, so these types read both. A key that is absent must
//! mean what format 2 meant, and no key may change its meaning.
//!
//! `Method`, `FitInfo` and `Warning` are saved in their public serde forms, which only ever grow.

mod counts;
mod covariates;
mod fit;
mod kde;
mod matrix;
mod mixture;
mod trend;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tweedie_kde::error::Result;
use tweedie_kde::settings::Method;

use self::covariates::SavedCovariate;
use self::fit::SavedFit;
use self::matrix::SavedMatrix;
use self::trend::{SavedTerm, TermList};
use crate::model::Model;

pub const VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedModel {
    format: String,
    version: u64,
    method: Method,
    dimensions: usize,
    noise: Option<SavedMatrix>,
    metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    covariates: Vec<SavedCovariate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    terms: Vec<SavedTerm>,
    fit: SavedFit,
    groups: Option<BTreeMap<String, SavedFit>>,
}

impl SavedModel {
    pub fn of(model: &Model, format: &str) -> Self {
        let mut terms = TermList::default();
        let fit = SavedFit::of(&model.fit, &mut terms);
        let group = |(label, group): (&str, &Model)| (label.to_owned(), SavedFit::of(&group.fit, &mut terms));
        let groups = model.is_grouped().then(|| model.groups().map(group).collect());
        Self {
            format: format.into(),
            version: VERSION,
            method: model.method,
            dimensions: model.dimensions,
            noise: model.noise.as_deref().map(SavedMatrix::of),
            metadata: model.metadata.clone(),
            covariates: model.covariates.iter().map(SavedCovariate::of).collect(),
            terms: terms.saved,
            fit,
            groups,
        }
    }

    pub fn open(self) -> Result<Model> {
        let (d, terms): (_, Vec<_>) =
            (self.dimensions, self.terms.into_iter().map(SavedTerm::open).collect());
        let group = |(label, fit): (String, SavedFit)| Ok((label, fit.open(d, &terms)?));
        let groups = self.groups.map(|groups| groups.into_iter().map(group).collect()).transpose()?;
        let noise = self.noise.map(|noise| noise.open(d)).transpose()?;
        let covariates = self.covariates.into_iter().map(SavedCovariate::open).collect();
        let model =
            Model::with_covariates(self.method, d, noise, covariates, self.fit.open(d, &terms)?, groups);
        Ok(Model { metadata: self.metadata, ..model })
    }
}
