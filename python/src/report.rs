//! The library's report, for rows in memory.

use pyo3::prelude::*;
use tweedie::Report;

use crate::error::to_python;
use crate::model::Model;
use crate::rows::Rows;
use crate::threads;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Description {
    title: String,
    columns: Vec<String>,
    noise: Option<String>,
    by: String,
    level: f64,
    are_rows_fresh: bool,
    /// From a row's place to its name.
    row_name: Py<PyAny>,
}

#[pyfunction]
pub fn report(
    py: Python<'_>,
    model: &Model,
    rows: Rows<'_>,
    description: Description,
    threads: Option<usize>,
) -> PyResult<String> {
    let mut report = Report::new(&description.title, &description.columns)
        .group_name(&description.by)
        .level(description.level)
        .fresh_rows(description.are_rows_fresh);
    if let Some(words) = &description.noise {
        report = report.noise_in_words(words);
    }
    let rows = rows.view(Some(&model.0))?;
    let name = |row: usize| description.row_name.bind(py).call1((row,)).map(|name| name.to_string());
    report.add(&rows, &|row| name(row).unwrap_or_else(|_| format!("row {row}"))).map_err(to_python)?;
    threads::run(py, threads, |progress| report.of_whole_table(&model.0, &rows.watched(progress)))
}
