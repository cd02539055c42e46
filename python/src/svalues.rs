//! S-values in steps that can run on different machines.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tweedie::SignRates;

use crate::threads;

/// Dask already runs a task on each core.
const THREADS: Option<usize> = Some(1);

#[pyfunction]
pub fn sign_rates(py: Python<'_>, rates: PyReadonlyArray2<'_, f64>) -> PyResult<Vec<u8>> {
    let rates = rates.as_array();
    let mut summary = SignRates::new(rates.ncols());
    threads::run(py, THREADS, |_| summary.add(rates).map(|()| summary.to_bytes()))
}

#[pyfunction]
pub fn merge_sign_rates(py: Python<'_>, first: &[u8], others: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    threads::run(py, THREADS, |_| {
        let mut merged = SignRates::from_bytes(first)?;
        others.iter().try_for_each(|other| merged.merge(&SignRates::from_bytes(other)?))?;
        Ok(merged.to_bytes())
    })
}

#[pyfunction]
pub fn svalues<'py>(
    py: Python<'py>,
    sign_rates: &[u8],
    rates: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let mut rates = rates.as_array().to_owned();
    threads::run(py, THREADS, |_| SignRates::from_bytes(sign_rates)?.svalues().convert(rates.view_mut()))?;
    Ok(rates.into_pyarray(py))
}
