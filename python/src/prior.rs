//! A Gaussian-mixture prior, and data simulated from it.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    ToPyArray,
};
use pyo3::prelude::*;

use crate::error::to_python;
use crate::rows::Rows;
use crate::threads;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(module = "tweedie_eb._native", frozen)]
pub struct Prior(pub tweedie::Prior);

#[pymethods]
impl Prior {
    #[new]
    fn new(
        weights: PyReadonlyArray1<'_, f64>,
        means: PyReadonlyArray2<'_, f64>,
        covariances: PyReadonlyArray3<'_, f64>,
    ) -> PyResult<Self> {
        tweedie::Prior::mixture(weights.as_array(), means.as_array(), covariances.as_array())
            .map(Self)
            .map_err(to_python)
    }

    #[staticmethod]
    fn normal(mean: f64, sd: f64) -> PyResult<Self> {
        tweedie::Prior::normal(mean, sd).map(Self).map_err(to_python)
    }

    fn dimensions(&self) -> usize {
        self.0.dimensions()
    }

    fn weights<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.weights().to_pyarray(py)
    }

    fn means<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.means().to_pyarray(py)
    }

    fn covariances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f64>> {
        self.0.covariances().to_pyarray(py)
    }

    fn mean<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.mean().into_pyarray(py)
    }

    fn covariance<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.covariance().into_pyarray(py)
    }

    fn density<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py>> {
        let points = points.as_array();
        Ok(threads::run(py, None, |_| self.0.density(points))?.into_pyarray(py))
    }

    fn cdf<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<'py, f64>) -> PyResult<Matrix<'py>> {
        let points = points.as_array();
        Ok(threads::run(py, None, |_| self.0.cdf(points))?.into_pyarray(py))
    }

    fn quantile<'py>(&self, py: Python<'py>, levels: PyReadonlyArray1<'py, f64>) -> PyResult<Matrix<'py>> {
        let levels = levels.as_array();
        Ok(threads::run(py, None, |_| self.0.quantile(levels))?.into_pyarray(py))
    }

    /// The true values and the observed ones, for rows with the number and noise of `like`.
    fn simulate<'py>(
        &self,
        py: Python<'py>,
        like: Rows<'py>,
        seed: u64,
    ) -> PyResult<(Matrix<'py>, Matrix<'py>)> {
        let (rows, noise) = (like.len(), like.noise(None)?);
        let simulated = threads::run(py, None, |_| tweedie::simulate(&self.0, rows, &noise, seed))?;
        Ok((simulated.truth.into_pyarray(py), simulated.observed.into_pyarray(py)))
    }
}
