//! Fitting: in one call, or in steps that can run on different machines.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tweedie::{Estimator, Summary};

use crate::error::to_python;
use crate::model::Model;
use crate::rows::Rows;
use crate::threads;

#[derive(FromPyObject)]
pub struct Settings {
    method: String,
    bandwidth: Option<f64>,
    noise_trend: bool,
    selected: String,
    empirical_null: bool,
    seed: u64,
}

impl Settings {
    fn estimator(&self) -> PyResult<Estimator> {
        let method = self.method.parse().map_err(to_python)?;
        let estimator = Estimator::new(method)
            .noise_trend(self.noise_trend)
            .selected(self.selected.parse().map_err(to_python)?)
            .empirical_null(self.empirical_null)
            .seed(self.seed);
        Ok(match self.bandwidth {
            Some(bandwidth) => estimator.bandwidth(bandwidth),
            None => estimator,
        })
    }
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    settings: Settings,
    rows: Rows<'_>,
    threads: Option<usize>,
    watcher: Option<Py<PyAny>>,
) -> PyResult<Model> {
    let (estimator, rows) = (settings.estimator()?, rows.view(None)?);
    threads::run_watched(py, threads, watcher, |progress| estimator.fit(&rows.watched(progress))).map(Model)
}

#[pyfunction]
pub fn summarise(
    py: Python<'_>,
    settings: Settings,
    rows: Rows<'_>,
    threads: Option<usize>,
) -> PyResult<Vec<u8>> {
    let (mut summary, rows) = (settings.estimator()?.summary(), rows.view(None)?);
    threads::run(py, threads, |progress| {
        summary.add(&rows.watched(progress))?;
        Ok(summary.to_bytes())
    })
}

#[pyfunction]
pub fn merge_summaries(
    py: Python<'_>,
    first: &[u8],
    others: Vec<PyBackedBytes>,
    threads: Option<usize>,
) -> PyResult<Vec<u8>> {
    threads::run(py, threads, |_| {
        let mut merged = Summary::from_bytes(first)?;
        for other in &others {
            merged.merge(Summary::from_bytes(other)?)?;
        }
        Ok(merged.to_bytes())
    })
}

#[pyfunction]
pub fn fit_summary(
    py: Python<'_>,
    summary: &[u8],
    threads: Option<usize>,
    watcher: Option<Py<PyAny>>,
) -> PyResult<Model> {
    threads::run_watched(py, threads, watcher, |progress| Summary::from_bytes(summary)?.fit_watched(progress))
        .map(Model)
}
