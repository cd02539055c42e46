//! A fitted model, and the results that it computes.

use numpy::{PyArray2, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use tweedie::front_end::{COMMAND_KEY, column_names, with_column_names};

use crate::count_prior::CountPrior;
use crate::error::{in_words, to_python};
use crate::prior::Prior;
use crate::request::Request;
use crate::rows::{Assumptions, Rows};
use crate::threads;

#[pyclass(module = "tweedie_eb._native", frozen)]
pub struct Model(pub tweedie::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_prior(py: Python<'_>, prior: &Prior) -> PyResult<Self> {
        threads::run(py, None, |_| Ok(tweedie::Model::from_prior(&prior.0))).map(Self)
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        threads::run(py, None, |_| tweedie::Model::from_json(text)).map(Self)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.0.to_json()).map_err(to_python)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn method(&self) -> String {
        self.0.method().to_string()
    }

    fn dimensions(&self) -> usize {
        self.0.dimensions()
    }

    fn columns(&self) -> Option<Vec<String>> {
        column_names(&self.0)
    }

    /// With a record of what later rows need: the names of several columns, and a stated correlation.
    fn remembering(&self, names: Vec<String>, assumptions: Assumptions<'_>) -> Self {
        let model = assumptions.correlation().saved_in(self.0.clone());
        Self(if names.len() > 1 && names.len() == self.0.dimensions() {
            with_column_names(model, &names)
        } else {
            model
        })
    }

    /// Each one's name, and whether it is labels.
    fn covariates(&self) -> Vec<(&str, bool)> {
        self.0.info().covariates.iter().map(|one| (one.name.as_str(), one.is_label)).collect()
    }

    /// The facts of the fit, as JSON.
    fn info(&self) -> String {
        json!(self.0.info()).to_string()
    }

    fn warnings(&self) -> Vec<String> {
        in_words(&self.0.warnings())
    }

    fn prior(&self, se: Option<f64>) -> PyResult<Prior> {
        self.0.prior(se).map(Prior).map_err(to_python)
    }

    fn population(&self, py: Python<'_>) -> PyResult<Prior> {
        threads::run(py, None, |_| self.0.population()).map(Prior)
    }

    fn count_prior(&self) -> PyResult<CountPrior> {
        self.0.count_prior().map(CountPrior).map_err(to_python)
    }

    fn groups(&self) -> Vec<(&str, Self)> {
        let records = self.0.metadata().iter().filter(|(key, _)| *key != COMMAND_KEY);
        let inheriting = |group: &tweedie::Model| {
            let group =
                self.columns().iter().fold(group.clone(), |group, names| with_column_names(group, names));
            records.clone().fold(group, |group, (key, record)| group.with_metadata(key, record))
        };
        self.0.groups().map(|(label, group)| (label, Self(inheriting(group)))).collect()
    }

    /// An (n, width) array for each quantity, and the tally of the rows.
    #[expect(clippy::type_complexity)]
    fn compute<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'py>,
        request: Request,
        threads: Option<usize>,
    ) -> PyResult<(Vec<Bound<'py, PyArray2<f64>>>, Vec<u8>)> {
        if rows.is_grouped() && !self.0.is_grouped() {
            return Err(PyValueError::new_err("by needs a model that was fitted with by"));
        }
        let request = request.to_engine()?;

        // NumPy's own `empty` asks for huge pages, and raises MemoryError where Rust would abort.
        let empty = py.import("numpy")?.getattr("empty")?;
        let arrays = request
            .quantities()
            .iter()
            .map(|quantity| {
                Ok(empty
                    .call1(((rows.len(), request.width(*quantity, self.0.dimensions())),))?
                    .cast_into()?)
            })
            .collect::<PyResult<Vec<Bound<'py, PyArray2<f64>>>>>()?;
        let mut borrowed: Vec<_> = arrays.iter().map(|array| array.readwrite()).collect();
        let mut outputs: Vec<_> = borrowed.iter_mut().map(|array| array.as_array_mut()).collect();

        let rows = rows.view(Some(&self.0))?;
        let tally = threads::run(py, threads, |progress| {
            self.0.compute_into(&rows.watched(progress), &request, &mut outputs)
        })?;
        Ok((arrays, tally.to_bytes()))
    }
}
