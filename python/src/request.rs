//! The package's `Request`, as the engine's.

use pyo3::prelude::*;
use tweedie::{Quantity, front_end};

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
    fill: bool,
}

impl Request {
    pub fn to_engine(&self) -> PyResult<tweedie::Request> {
        let quantities = self.quantities.iter().map(|name| quantity(name)).collect::<PyResult<Vec<_>>>()?;
        let request = tweedie::Request::new(&quantities)
            .level(self.level)
            .threshold(self.threshold)
            .seed(self.seed)
            .draws(self.size.unwrap_or(1))
            .fill(self.fill)
            .assess(self.assess);
        let request =
            self.threshold_probability.into_iter().fold(request, tweedie::Request::population_threshold);
        Ok(self.contrast.iter().fold(request, |request, weights| request.contrast(weights)))
    }
}

fn quantity(name: &str) -> PyResult<Quantity> {
    name.parse().map_err(to_python)
}

/// The quantities to compute; and each column's name, its quantity's place, and its column in that array.
#[pyfunction]
#[expect(clippy::type_complexity)]
pub fn expand_emit(
    emit: Vec<String>,
    values: Vec<String>,
) -> PyResult<(Vec<String>, Vec<(String, usize, usize)>)> {
    let (quantities, columns) = front_end::expand_emit(&emit, &values).map_err(to_python)?;
    let columns = columns.into_iter().map(|result| (result.name, result.array, result.column));
    Ok((quantities.iter().map(Quantity::to_string).collect(), columns.collect()))
}

#[pyfunction]
pub fn contrast_name(weights: Vec<f64>, values: Vec<String>) -> String {
    front_end::contrast_name(&weights, &values)
}
