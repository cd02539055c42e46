//! The package's `Noise` and `Rows`, borrowed as the engine's.

use numpy::ndarray::{ArrayView2, ArrayViewD, Axis};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tweedie::front_end::{self, Argument};

use crate::error::to_python;

const ARGUMENTS: &[(Argument, &str)] = &[
    (Argument::Se, "sigma"),
    (Argument::Corr, "corr"),
    (Argument::Cov, "cov"),
    (Argument::Df, "df"),
    (Argument::Exposure, "exposure"),
    (Argument::Trials, "trials"),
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
pub enum Noise<'py> {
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
    pub fn view(&self) -> tweedie::Noise<'_> {
        match self {
            Self::CorrelatedByRow { sigma, corr } => {
                tweedie::Noise::se_with_correlations(sigma.as_array(), corr.as_array())
            }
            Self::SharedCorrelated { sigma, corr } => tweedie::Noise::sigmas_with_correlations(
                &sigma.as_array().to_vec(),
                &corr.as_array().to_vec(),
            ),
            Self::SigmaByRow { sigma } => tweedie::Noise::se(sigma.as_array()),
            Self::SharedSigma { sigma } if sigma.len() == 1 => tweedie::Noise::sigma(sigma[0]),
            Self::SharedSigma { sigma } => tweedie::Noise::sigmas(sigma),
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

#[derive(FromPyObject)]
pub struct Rows<'py> {
    y: PyReadonlyArray2<'py, f64>,
    noise: Option<Noise<'py>>,
    groups: Option<(Vec<String>, PyReadonlyArray1<'py, u32>)>,
    covariates: Vec<(String, Covariate<'py>)>,
    first_row: u64,
}

impl Rows<'_> {
    /// `fallback` serves rows that state no noise.
    pub fn view(&self, fallback: Option<tweedie::Noise<'static>>) -> PyResult<tweedie::Rows<'_>> {
        let noise = match &self.noise {
            Some(noise) => noise.view(),
            None => fallback.ok_or_else(|| {
                PyValueError::new_err("give the noise as sigma or cov, or for counts as exposure or trials: it cannot be estimated from y")
            })?,
        };
        let mut rows = tweedie::Rows::new(self.y.as_array(), noise).starting_at(self.first_row);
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
