//! A mixture of gamma or beta laws.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tweedie::CountFamily;

use crate::threads;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(module = "tweedie_eb._native", frozen)]
pub struct CountPrior(pub tweedie::CountPrior);

#[pymethods]
impl CountPrior {
    fn family(&self) -> &str {
        if self.0.family() == CountFamily::Poisson { "gamma" } else { "beta" }
    }

    /// The weights, alphas and betas.
    fn kernels<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>, Vector<'py>) {
        [self.0.weights(), self.0.alphas(), self.0.betas()].map(|numbers| numbers.into_pyarray(py)).into()
    }

    /// The mean and sd.
    fn moments(&self) -> (f64, f64) {
        (self.0.mean(), self.0.sd())
    }

    fn cdf<'py>(&self, py: Python<'py>, points: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let points = points.as_array();
        Ok(threads::run(py, None, |_| Ok(points.mapv(|x| self.0.cdf(x))))?.into_pyarray(py))
    }

    fn quantile<'py>(&self, py: Python<'py>, levels: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let levels = levels.as_array();
        let quantiles: Vec<f64> =
            threads::run(py, None, |_| levels.iter().map(|&level| self.0.quantile(level)).collect())?;
        Ok(quantiles.into_pyarray(py))
    }
}
