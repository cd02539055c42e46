//! One fit: its estimate, and what is known of how it was reached.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tweedie_kde::data::range::Range;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::product::Product;
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::density::trend::predictor::Term;
use tweedie_kde::error::Result;
use tweedie_kde::warning::Warning;

use crate::format::v3::counts::SavedCounts;
use crate::format::v3::kde::SavedKde;
use crate::format::v3::mixture::SavedMixture;
use crate::format::v3::trend::TermList;
use crate::model::fit::Fit;
use crate::model::info::FitInfo;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedFit {
    estimate: SavedEstimate,
    info: FitInfo,
    warnings: Vec<Warning>,
    /// For each coordinate, the least and greatest value, and likewise noise sd.
    ranges: Vec<[[f64; 2]; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedEstimate {
    Mixture(Box<SavedMixture>),
    Kde(Box<SavedKde>),
    Counts(Box<SavedCounts>),
}

impl SavedFit {
    pub fn of(fit: &Fit, terms: &mut TermList) -> Self {
        let estimate = match &fit.estimate {
            Estimate::Normal(RowPrior { mixture, .. })
            | Estimate::EstimatedErrors(RowPrior { mixture, .. }, _)
            | Estimate::Product(Product { joint: mixture, .. }) => {
                SavedEstimate::Mixture(Box::new(SavedMixture::of_estimate(&fit.estimate, mixture, terms)))
            }
            Estimate::Kde(kde) => SavedEstimate::Kde(Box::new(SavedKde::of(kde))),
            Estimate::Counts(mixture) => SavedEstimate::Counts(Box::new(SavedCounts::of(mixture, terms))),
        };
        let ranges = fit.ranges.iter().map(|range| [range.values, range.noise]).collect();
        Self { estimate, info: fit.info.clone(), warnings: fit.warnings.clone(), ranges }
    }

    pub fn open(self, dimensions: usize, terms: &[Arc<Term>]) -> Result<Fit> {
        let estimate = match self.estimate {
            SavedEstimate::Mixture(mixture) => mixture.open_estimate(dimensions, terms)?,
            SavedEstimate::Kde(kde) => Estimate::Kde(Arc::new(kde.open(dimensions)?)),
            SavedEstimate::Counts(mixture) => Estimate::Counts(mixture.open(terms)?),
        };
        let mut fit = Fit::new(estimate, self.info, self.warnings);
        fit.ranges = self.ranges.into_iter().map(|[values, noise]| Range { values, noise }).collect();
        Ok(fit)
    }
}
