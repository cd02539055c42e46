//! What a fit yields, and what denoises.

pub mod count_prior;
pub mod estimator;
pub mod fit;
pub mod groups;
pub mod info;
pub mod loan;
mod members;
pub mod population;
pub mod prior;
mod smooth_test;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ndarray::{Array, ArrayViewMut2, Dimension};
use tweedie_formula::output::request::{Quantity, Request};
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::density::trend::predictor::Predictor;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::settings::Method;
use tweedie_kde::warning::Warning;

use crate::input::noise::{Given, Noise, Shared};
use crate::input::reader::Reader;
use crate::input::rows::Rows;
use crate::model::count_prior::NOT_GAUSSIAN;
use crate::model::fit::Fit;
use crate::model::info::FitInfo;
use crate::model::members::Members;
use crate::model::prior::Prior;
use crate::passes::denoise::DenoisePass;
use crate::passes::results::{Posterior, Results};
use crate::passes::tally::Tally;

/// An immutable estimate that denoises any rows from the source that it was fitted to. Clones are cheap.
#[derive(Clone)]
pub struct Model {
    pub(crate) method: Method,
    pub(crate) dimensions: usize,
    pub(crate) noise: Option<Arc<Covariance>>,
    pub(crate) covariates: Arc<[Covariate]>,
    pub(crate) fit: Arc<Fit>,
    pub(crate) groups: Option<Arc<Members>>,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Model {
    pub(crate) fn new(
        method: Method,
        dimensions: usize,
        noise: Option<Covariance>,
        fit: Fit,
        groups: Option<BTreeMap<String, Fit>>,
    ) -> Self {
        Self::with_covariates(method, dimensions, noise, Vec::new(), fit, groups)
    }

    pub(crate) fn with_covariates(
        method: Method,
        dimensions: usize,
        noise: Option<Covariance>,
        covariates: Vec<Covariate>,
        fit: Fit,
        groups: Option<BTreeMap<String, Fit>>,
    ) -> Self {
        let (noise, covariates): (_, Arc<[Covariate]>) = (noise.map(Arc::new), covariates.into());
        let ungrouped = |fit| Self {
            method,
            dimensions,
            noise: noise.clone(),
            covariates: covariates.clone(),
            fit: Arc::new(fit),
            groups: None,
            metadata: BTreeMap::new(),
        };
        let groups = groups
            .map(|fits| Arc::new(Members::new(fits.into_iter().map(|(label, fit)| (label, ungrouped(fit))))));
        Self { groups, ..ungrouped(fit) }
    }

    /// The exact posterior under a prior that is known, so that nothing is fitted.
    pub fn from_prior(prior: &Prior) -> Self {
        Self::new(Method::Known, prior.dimensions(), None, Fit::known(prior.0.joint.clone()), None)
    }

    /// The posterior mean and sd of each row, shaped like the values.
    pub fn denoise<D: Dimension>(&self, rows: &Rows<'_, D>) -> Result<Posterior<D>> {
        let mut results = self.compute(rows, &Request::new(&[Quantity::Mean, Quantity::Sd]))?;
        let mut shaped = |quantity| -> Array<f64, D> {
            let result = results.take(quantity).expect("it was requested");
            result.into_shape_with_order(rows.values.raw_dim()).expect("there is a result for each value")
        };
        Ok(Posterior { mean: shaped(Quantity::Mean), sd: shaped(Quantity::Sd), tally: results.tally })
    }

    /// Any results, in new arrays.
    pub fn compute<D: Dimension>(&self, rows: &Rows<'_, D>, request: &Request) -> Result<Results> {
        DenoisePass::of_model(self, self.reader(rows)?, request)?.into_new_arrays()
    }

    /// Any results, in the caller's arrays: one of shape (n, [`Request::width`]) for each quantity
    /// requested, in order. After an error they hold only some of the results.
    pub fn compute_into<D: Dimension>(
        &self,
        rows: &Rows<'_, D>,
        request: &Request,
        outputs: &mut [ArrayViewMut2<'_, f64>],
    ) -> Result<Tally> {
        DenoisePass::of_model(self, self.reader(rows)?, request)?.run(outputs)
    }

    /// The rows, with their noise as the fit found it to be.
    fn reader<'a, D: Dimension>(&self, rows: &'a Rows<'_, D>) -> Result<Reader<'a>> {
        let inferred = &self.info().inferred_noise;
        let reader =
            Reader::after(0, rows)?.completed(self.noise.as_deref(), inferred.correlation_matrix())?;
        Ok(reader.under(inferred.correction()))
    }

    /// The number of coordinates in an observation.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// How it was made.
    pub fn method(&self) -> Method {
        self.method
    }

    /// What it was fitted to, and what came of it.
    pub fn info(&self) -> &FitInfo {
        &self.fit.info
    }

    /// Reasons to doubt the fit, or those of its groups.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut doubted =
            self.members().filter_map(|(label, group)| Some((label, group.fit.warnings.first()?)));
        let in_groups =
            doubted.next().map(|(label, first)| Warning::in_groups(1 + doubted.count(), label, first));
        self.fit.warnings.iter().cloned().chain(in_groups).collect()
    }

    /// The noise of the fitted rows, if they all had the same. It includes an sd or a correlation that was learned.
    pub fn shared_noise(&self) -> Option<Noise<'static>> {
        self.noise.as_deref().map(|noise| Noise(Given::Shared(Shared::Covariance(noise.clone()))))
    }

    /// The deconvolved prior, without the broad kernels that serve far outliers. A KDE has none.
    ///
    /// If it has a [noise trend](FitInfo::noise_trend), it is the prior of the rows with this
    /// standard error, or by default with the median one. Covariates are at their average effect. For all rows together, see
    /// [`population`](Self::population).
    pub fn prior(&self, se: Option<f64>) -> Result<Prior> {
        let estimate = &self.fit.estimate;
        let Some(mixture) = estimate.mixture() else {
            return Err(Error::Invalid(match self.count_family() {
                Some(_) => NOT_GAUSSIAN.into(),
                None => "a KDE implies no prior; the deconv method does".into(),
            }));
        };
        let se = se.or(mixture.scaling().map(|scaling| scaling.reference));
        match (se.or(mixture.typical_noise.as_ref().map(|sds| sds[0])), estimate.row_prior()) {
            (Some(se), _) if se.is_nan() || se < 0.0 => {
                Err(Error::Invalid(format!("{se} is not a standard error")))
            }
            (Some(se), Some(prior)) => Ok(Prior::bulk_of(&prior.at_noise(se), &[])),
            _ => Ok(Prior::bulk_of(mixture, estimate.columns())),
        }
    }

    /// Whether it was fitted to grouped rows.
    pub fn is_grouped(&self) -> bool {
        self.groups.is_some()
    }

    /// The groups that have a prior of their own, in the order of their labels. Any other row gets
    /// the fit of all groups together, and is counted in [`Tally::pooled`].
    pub fn groups(&self) -> impl Iterator<Item = (&str, &Model)> {
        self.members().map(|(label, model)| (label, model.whole()))
    }

    /// The [`info`](Self::info) of each of the [`groups`](Self::groups), which is much quicker to get than their models.
    #[doc(hidden)]
    pub fn group_infos(&self) -> impl Iterator<Item = (&str, &FitInfo)> {
        self.members().map(|(label, model)| (label, model.info()))
    }

    /// The groups, some of which may be [on loan](loan).
    fn members(&self) -> impl Iterator<Item = (&str, &Model)> {
        self.groups.iter().flat_map(|groups| groups.iter())
    }

    /// One group's own fit, if it has one. A number, boolean or date may be spelt as another program would
    /// spell it: `1.0` finds `1`, and `true` finds `True`.
    pub fn group(&self, label: &str) -> Option<&Model> {
        self.member(label).map(Self::whole)
    }

    pub(crate) fn member(&self, label: &str) -> Option<&Model> {
        self.groups.as_ref()?.find(label)
    }

    /// Each covariate, and the predictors of the prior's centre, of ln of its spread, of the logit of its chance of 0,
    /// and of ln of the noise's precision.
    #[doc(hidden)]
    pub fn regression(&self) -> (&[Covariate], [Option<&Predictor>; 4]) {
        (&self.covariates, self.fit.estimate.predictors())
    }

    /// The caller's notes, which are saved with the model.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Sets one of the caller's notes.
    #[must_use]
    pub fn with_metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Model").field("method", &self.method).field("dimensions", &self.dimensions))
            .field("groups", &self.members().count())
            .field("info", self.info())
            .finish_non_exhaustive()
    }
}

/// A few lines for people. Their wording may change between releases.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "method: {}\ndimensions: {}\n{}", self.method, self.dimensions, self.info())?;
        if let Some(groups) = &self.groups {
            write!(f, "\ngroups with a fit of their own: {}", groups.iter().len())?;
        }
        self.warnings().iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}
