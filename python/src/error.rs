//! The engine's errors as Python exceptions, and its warnings as text.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tweedie::{Error, ErrorKind, Field, Warning};

pyo3::create_exception!(
    tweedie_eb._native,
    RowError,
    PyValueError,
    "A refused number, as (argument, row, column, value, problem), for the package to put into words."
);

pyo3::create_exception!(
    tweedie_eb._native,
    SharedNoiseError,
    PyValueError,
    "The noise of all rows is refused."
);

pub fn to_python(error: Error) -> PyErr {
    if let Error::Row { row, field, column, value, problem, .. } = error
        && let Some(argument) = argument_of(field)
    {
        return RowError::new_err((argument, row, column, value, problem));
    }
    match error.kind() {
        ErrorKind::SharedNoise => SharedNoiseError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn argument_of(field: Field) -> Option<&'static str> {
    match field {
        Field::Value => Some("y"),
        Field::Se => Some("sigma"),
        Field::Correlation => Some("corr"),
        Field::Covariance => Some("cov"),
        Field::Df => Some("df"),
        Field::Exposure => Some("exposure"),
        Field::Trials => Some("trials"),
        Field::Weight => Some("weights"),
        Field::Covariate => Some("covariates"),
        _ => None,
    }
}

pub fn in_words(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}
