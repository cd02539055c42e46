//! The package's `Request`, as the engine's.

use pyo3::prelude::*;
use tweedie::Quantity;

use crate::error::to_python;

#[derive(FromPyObject)]
pub struct Request {
    quantities: Vec<String>,
    level: f64,
    threshold: f64,
    threshold_probability: Option<f64>,
    seed: u64,
    size: Option<usize>,
    contrast: Option<Vec<f64>>,
    assess: bool,
}

impl Request {
    pub fn to_engine(&self) -> PyResult<tweedie::Request> {
        let quantities = self.quantities.iter().map(|name| quantity(name)).collect::<PyResult<Vec<_>>>()?;
        let request = tweedie::Request::new(&quantities)
            .level(self.level)
            .threshold(self.threshold)
            .seed(self.seed)
            .draws(self.size.unwrap_or(1))
            .assess(self.assess);
        let request =
            self.threshold_probability.into_iter().fold(request, tweedie::Request::population_threshold);
        Ok(self.contrast.iter().fold(request, |request, weights| request.contrast(weights)))
    }
}

fn quantity(name: &str) -> PyResult<Quantity> {
    name.parse().map_err(to_python)
}

#[pyfunction]
pub fn column_names(name: &str, values: Vec<String>) -> PyResult<Vec<String>> {
    Ok(quantity(name)?.column_names(&values))
}
