//! The package's `Noise` and `Rows`, borrowed as the engine's.

use numpy::ndarray::{ArrayView2, ArrayViewD, Axis};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tweedie::Model;
use tweedie::front_end::{self, Argument, Correlation};

use crate::error::to_python;

const ARGUMENTS: &[(Argument, &str)] = &[
    (Argument::Se, "sigma"),
    (Argument::UnknownSigma, "sigma='auto'"),
    (Argument::Corr, "corr"),
    (Argument::SharedCorr, "corr as a matrix or 'none'"),
    (Argument::Cov, "cov"),
    (Argument::Df, "df"),
    (Argument::Exposure, "exposure"),
    (Argument::Trials, "trials"),
    (Argument::Replicates, "replicates"),
    (Argument::Covariates, "covariates"),
];

/// Refuses arguments, given by name, that do not go together or do not suit so many value columns.
#[pyfunction]
pub fn check_arguments(given: Vec<String>, columns: usize) -> PyResult<()> {
    let offered = ARGUMENTS.iter().map(|&(kind, name)| (kind, name, given.iter().any(|one| one == name)));
    front_end::check_arguments(&Vec::from_iter(offered), Some(columns)).map_err(to_python)
}

#[pyfunction]
pub fn is_reordered(first: Vec<String>, second: Vec<String>) -> bool {
    front_end::is_reordered(&first, &second)
}

/// An array's number of axes says whether it is for all rows or has an entry for each.
#[derive(FromPyObject)]
enum Noise<'py> {
    Estimated { sigma: PyReadonlyArrayDyn<'py, f64>, df: PyReadonlyArrayDyn<'py, f64> },
    CorrelatedByRow { sigma: PyReadonlyArray2<'py, f64>, corr: PyReadonlyArray2<'py, f64> },
    SharedCorrelated { sigma: PyReadonlyArray1<'py, f64>, corr: PyReadonlyArray1<'py, f64> },
    SigmaByRow { sigma: PyReadonlyArray2<'py, f64> },
    SharedSigma { sigma: Vec<f64> },
    CovByRow { cov: PyReadonlyArray3<'py, f64> },
    SharedCov { cov: PyReadonlyArray2<'py, f64> },
    Exposure { exposure: PyReadonlyArrayDyn<'py, f64> },
    Trials { trials: PyReadonlyArrayDyn<'py, f64> },
}

impl Noise<'_> {
    /// `correlated` completes a noise that is given as sds.
    fn view<'a>(
        &'a self,
        correlated: impl Fn(tweedie::Noise<'a>) -> tweedie::Noise<'a>,
    ) -> tweedie::Noise<'a> {
        match self {
            Self::CorrelatedByRow { sigma, corr } => {
                tweedie::Noise::se_with_correlations(sigma.as_array(), corr.as_array())
            }
            Self::SharedCorrelated { sigma, corr } => tweedie::Noise::sigmas_with_correlations(
                &sigma.as_array().to_vec(),
                &corr.as_array().to_vec(),
            ),
            Self::SigmaByRow { sigma } => correlated(tweedie::Noise::se(sigma.as_array())),
            Self::SharedSigma { sigma } if sigma.len() == 1 => correlated(tweedie::Noise::sigma(sigma[0])),
            Self::SharedSigma { sigma } => correlated(tweedie::Noise::sigmas(sigma)),
            Self::CovByRow { cov } => tweedie::Noise::covariances(cov.as_array()),
            Self::SharedCov { cov } => tweedie::Noise::covariance(cov.as_array()),
            Self::Estimated { sigma, df } => tweedie::Noise::se_with_df(column(sigma), column(df)),
            Self::Exposure { exposure } => tweedie::Noise::exposure(column(exposure)),
            Self::Trials { trials } => tweedie::Noise::trials(column(trials)),
        }
    }
}

/// The package gives the number of all rows the shape (1), and the engine wants no axes.
fn column<'a>(array: &'a PyReadonlyArrayDyn<'_, f64>) -> ArrayViewD<'a, f64> {
    let view = array.as_array();
    if view.shape() == [1] { view.remove_axis(Axis(0)) } else { view }
}

#[derive(FromPyObject)]
enum Covariate<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Labels(Vec<String>, PyReadonlyArray1<'py, u32>),
}

/// What is said of the noise beside its arrays.
#[derive(FromPyObject)]
pub struct Assumptions<'py> {
    is_sigma_unknown: bool,
    is_uncorrelated: bool,
    correlation: Option<PyReadonlyArray2<'py, f64>>,
}

impl Assumptions<'_> {
    pub fn correlation(&self) -> Correlation {
        match &self.correlation {
            Some(matrix) => Correlation::Stated(matrix.as_array().to_owned()),
            None if self.is_uncorrelated => Correlation::None,
            None => Correlation::Auto,
        }
    }
}

#[derive(FromPyObject)]
pub struct Rows<'py> {
    y: PyReadonlyArray2<'py, f64>,
    noise: Option<Noise<'py>>,
    groups: Option<(Vec<String>, PyReadonlyArray1<'py, u32>)>,
    covariates: Vec<(String, Covariate<'py>)>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    pub assumptions: Assumptions<'py>,
    first_row: u64,
}

impl Rows<'_> {
    /// The noise that is stated, or else that of the model that the rows are for.
    pub fn noise(&self, model: Option<&Model>) -> PyResult<tweedie::Noise<'_>> {
        let correlation = self.assumptions.correlation().or_that_of(model);
        let noise = match (&self.noise, model) {
            (Some(noise), _) => Some(noise.view(|sds| correlation.given_to(sds, self.values().ncols()))),
            (None, Some(model))
                if self.assumptions.is_sigma_unknown && model.info().inferred_noise.sd.is_none() =>
            {
                return Err(PyValueError::new_err(
                    "sigma='auto' is for a fit, or a model that was fitted with it",
                ));
            }
            (None, Some(model)) => model.shared_noise(),
            (None, None) => self.assumptions.is_sigma_unknown.then(tweedie::Noise::unknown),
        };
        noise.ok_or_else(|| {
            PyValueError::new_err(
                "give the noise as sigma or cov; for counts, as exposure or trials; or say replicates=True",
            )
        })
    }

    pub fn view(&self, model: Option<&Model>) -> PyResult<tweedie::Rows<'_>> {
        let mut rows = tweedie::Rows::new(self.y.as_array(), self.noise(model)?).starting_at(self.first_row);
        if let Some(weights) = &self.weights {
            rows = rows.weighted(weights.as_array());
        }
        for (name, covariate) in &self.covariates {
            rows = match covariate {
                Covariate::Numbers(numbers) => rows.covariate(name, numbers.as_array()),
                Covariate::Labels(labels, codes) => rows.labelled_covariate(name, labels, codes.as_slice()?),
            };
        }
        Ok(match &self.groups {
            Some((labels, codes)) => rows.grouped(labels, codes.as_slice()?),
            None => rows,
        })
    }

    pub fn is_grouped(&self) -> bool {
        self.groups.is_some()
    }

    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.y.as_array()
    }

    pub fn len(&self) -> usize {
        self.y.as_array().nrows()
    }
}
