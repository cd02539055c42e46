//! What was seen in a pass over rows, as bytes that can be merged on any machine.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::json;
use tweedie::Tally;

use crate::error::{in_words, to_python};

#[pyfunction]
pub fn merge_tallies(parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let mut merged = Tally::default();
    for part in &parts {
        merged.merge(&Tally::from_bytes(part).map_err(to_python)?);
    }
    Ok(merged.to_bytes())
}

/// The warnings, and the facts as JSON.
#[pyfunction]
pub fn read_tally(bytes: &[u8]) -> PyResult<(Vec<String>, String)> {
    let tally = Tally::from_bytes(bytes).map_err(to_python)?;
    let facts = json!({
        "rows": tally.rows(),
        "rows_missing": tally.missing(),
        "rows_exact": tally.exact(),
        "rows_uninformative": tally.uninformative(),
        "rows_projected": tally.projected(),
        "rows_pooled": tally.pooled(),
        "assessment": tally.assessment(),
    });
    Ok((in_words(&tally.warnings()), facts.to_string()))
}
