//! Standard errors from what a table reports instead. All the arrays of a call have one length.

use numpy::ndarray::Zip;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tweedie::{Error, Replicates};

use crate::error::to_python;

type Given<'py> = PyReadonlyArray1<'py, f64>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[pyfunction]
pub fn se_from_z<'py>(py: Python<'py>, y: Given<'py>, z: Given<'py>) -> Vector<'py> {
    Zip::from(y.as_array()).and(z.as_array()).map_collect(|&y, &z| tweedie::se_from_z(y, z)).into_pyarray(py)
}

#[pyfunction]
pub fn se_from_p<'py>(y: Given<'py>, p: Given<'py>, df: Option<Given<'py>>) -> PyResult<Vector<'py>> {
    each_entry(y, p, df, |y, p, df| {
        let normal = tweedie::se_from_p(y, p)?;
        df.map_or(Ok(normal), |df| tweedie::se_from_log10_p_with_df(y, -p.log10(), df))
    })
}

#[pyfunction]
pub fn se_from_interval<'py>(
    lower: Given<'py>,
    upper: Given<'py>,
    level: f64,
    df: Option<Given<'py>>,
) -> PyResult<Vector<'py>> {
    let per_width = tweedie::se_from_interval(0.0, 1.0, level).map_err(to_python)?;
    each_entry(lower, upper, df, |lower, upper, df| match df {
        Some(df) => tweedie::se_from_interval_with_df(lower, upper, level, df),
        None => Ok((upper - lower) * per_width),
    })
}

/// Each row's mean, standard error and degrees of freedom, from its repeated measurements.
#[pyfunction]
pub fn replicates<'py>(cells: PyReadonlyArray2<'py, f64>, first_row: u64) -> PyResult<[Vector<'py>; 3]> {
    let Replicates { mean, se, df, .. } = Replicates::of(cells.as_array()).map_err(|mut error| {
        if let Error::Row { row, .. } = &mut error {
            *row += first_row;
        }
        to_python(error)
    })?;
    Ok([mean, se, df].map(|column| column.into_pyarray(cells.py())))
}

fn each_entry<'py>(
    first: Given<'py>,
    second: Given<'py>,
    df: Option<Given<'py>>,
    se: impl Fn(f64, f64, Option<f64>) -> tweedie::Result<f64>,
) -> PyResult<Vector<'py>> {
    let (a, b, df) = (first.as_array(), second.as_array(), df.as_ref().map(|df| df.as_array()));
    let entry = |at| {
        se(a[at], b[at], df.map(|df| df[at]))
            .map_err(|error| PyValueError::new_err(format!("entry {at}: {error}")))
    };
    Ok((0..a.len()).map(entry).collect::<PyResult<Vec<_>>>()?.into_pyarray(first.py()))
}
