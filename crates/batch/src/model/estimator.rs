//! The settings of a fit.

use ndarray::Dimension;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::listing::Selection;
use tweedie_kde::progress::Progress;
use tweedie_kde::settings::{Method, Settings};

use crate::input::noise::{LARGEST, SMALLEST};
use crate::input::reader::Reader;
use crate::input::rows::Rows;
use crate::model::Model;
use crate::passes::summarise::Summary;

/// How to fit a [`Model`]. The default needs no tuning. Settings are checked when rows arrive.
#[derive(Clone, Debug)]
pub struct Estimator(Settings);

impl Default for Estimator {
    fn default() -> Self {
        Self::new(Method::default())
    }
}

impl Estimator {
    /// This method, with its defaults.
    pub fn new(method: Method) -> Self {
        Self(Settings {
            method,
            bandwidth: None,
            noise_trend: true,
            empirical_null: false,
            learn_correlation: true,
            selection: Selection::Auto,
            seed: 0,
        })
    }

    /// Makes [`Method::Kde`] the textbook estimator (1/n) Σᵢ N(y; yᵢ, h²I), with this positive h
    /// in the data's units. By default the bandwidth is automatic.
    #[must_use]
    pub fn bandwidth(self, bandwidth: f64) -> Self {
        Self(Settings { bandwidth: Some(bandwidth), ..self.0 })
    }

    /// Whether a 1-D [`Method::Deconv`] prior may depend on the standard error, where the data show
    /// that it does. It may by default.
    #[must_use]
    pub fn noise_trend(self, allowed: bool) -> Self {
        Self(Settings { noise_trend: allowed, ..self.0 })
    }

    /// Whether to take most true values for 0, and learn the noise's bias and scale from the central rows, as Efron does.
    /// The model then corrects every row that it is given. It is for one value column, not of counts, and is off by default.
    #[must_use]
    pub fn empirical_null(self, wanted: bool) -> Self {
        Self(Settings { empirical_null: wanted, ..self.0 })
    }

    /// Whether [`Method::Deconv`] may learn one correlation matrix for the noise of 2 to 128 columns, if the rows state
    /// only their sds, and show that it is correlated. It may by default. The model then gives that correlation to
    /// any rows that state none.
    #[must_use]
    pub fn learn_correlation(self, allowed: bool) -> Self {
        Self(Settings { learn_correlation: allowed, ..self.0 })
    }

    /// How the rows were chosen, if the table does not hold all: `"|z|>1.96".parse()?`, for example. By default
    /// [`Method::Deconv`] looks for a rule in one value column. The model holds the prior before selection, so it serves
    /// selected and unselected rows alike.
    #[must_use]
    pub fn selected(self, selection: Selection) -> Self {
        Self(Settings { selection, ..self.0 })
    }

    /// The seed of the sample and the starting points of a fit in several dimensions; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self(Settings { seed, ..self.0 })
    }

    /// Fits a model to rows that are all in memory.
    pub fn fit<D: Dimension>(&self, rows: &Rows<'_, D>) -> Result<Model> {
        let mut summary = self.summary();
        summary.add(rows)?;
        summary.fit_watched(rows.progress.unwrap_or(&Progress::new()))
    }

    /// An empty summary, for rows that come in chunks or lie on several machines.
    pub fn summary(&self) -> Summary {
        Summary::new(self.0.clone())
    }
}

pub(crate) fn check(settings: &Settings) -> Result<()> {
    Err(Error::Invalid(match (settings.method, settings.bandwidth) {
        (Method::Known, _) => "a known prior is not fitted; make its model from the prior".into(),
        (Method::Kde, Some(bandwidth)) if !(SMALLEST..=LARGEST).contains(&bandwidth) => {
            format!("the bandwidth {bandwidth:?} is not a positive number from 1e-60 to 1e60")
        }
        (Method::Kde, _) | (_, None) => return Ok(()),
        (method, Some(_)) => format!("only the kde method has a bandwidth; {method} has none"),
    }))
}

pub(crate) fn check_empirical_null(settings: &Settings, reader: &Reader<'_>) -> Result<()> {
    let unsuited = match reader.form {
        _ if !settings.empirical_null => return Ok(()),
        _ if settings.method != Method::Deconv => format!("the {} method", settings.method),
        NoiseForm::Counts(_) => "counts".into(),
        _ if reader.dimensions() > 1 => "several value columns".into(),
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("an empirical null is not for {unsuited}")))
}

pub(crate) fn check_selection(settings: &Settings, reader: &Reader<'_>) -> Result<()> {
    let Selection::Stated(rule) = settings.selection else { return Ok(()) };
    let unsuited = match reader.form {
        _ if settings.method != Method::Deconv => format!("the {} method", settings.method),
        _ if settings.empirical_null => "an empirical null, which needs the central rows".into(),
        NoiseForm::Counts(_) if rule.greatest_missing_count().is_none() => {
            "counts, whose only rules are value>0 to value>5".into()
        }
        _ if reader.dimensions() > 1 => "several value columns".into(),
        _ if !reader.covariates.is_empty() => "covariates".into(),
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("selection by {rule} cannot be modelled with {unsuited}")))
}

pub(crate) fn check_rows(method: Method, reader: &Reader<'_>) -> Result<()> {
    let rows = match reader.form {
        _ if method == Method::Deconv => return Ok(()),
        NoiseForm::Counts(_) => "counts",
        NoiseForm::Estimated => "degrees of freedom (df)",
        _ if !reader.covariates.is_empty() => "covariates",
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("the {method} method does not take {rows}; the deconv method does")))
}
