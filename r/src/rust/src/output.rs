//! The engine's facts and errors, as R has them.

use savvy::{NotAvailableValue, NullSexp, OwnedListSexp, Result, Sexp, savvy_err};
use serde_json::Value;
use tweedie::{Error, Field};

/// Objects become named lists, and arrays plain ones.
pub fn from_json(value: &Value) -> Result<Sexp> {
    let entries: Vec<(&str, &Value)> = match value {
        Value::Null => return Ok(NullSexp.into()),
        Value::Bool(flag) => return (*flag).try_into(),
        Value::Number(number) => return number.as_f64().unwrap_or(f64::NAN).try_into(),
        Value::String(text) => return text.as_str().try_into(),
        Value::Array(items) => items.iter().map(|item| ("", item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.as_str(), field)).collect(),
    };
    let mut list = OwnedListSexp::new(entries.len(), value.is_object())?;
    for (at, (name, entry)) in entries.into_iter().enumerate() {
        list.set_value(at, from_json(entry)?)?;
        list.set_name(at, name)?;
    }
    list.into()
}

/// The engine's missing result is any NaN, and R's is one of them.
pub fn mark_missing(numbers: &mut [f64]) {
    numbers.iter_mut().filter(|number| number.is_nan()).for_each(|number| *number = f64::na());
}

pub fn vector(mut numbers: Vec<f64>) -> Result<Sexp> {
    mark_missing(&mut numbers);
    numbers.try_into()
}

/// Names a refused number as R would index it.
pub fn in_r_terms(error: Error) -> savvy::Error {
    let Error::Row { row, field, column, value, problem, .. } = error else { return savvy_err!("{error}") };
    let argument = match field {
        Field::Value => "y",
        Field::Se => "se",
        Field::Df => "df",
        Field::Exposure => "exposure",
        Field::Trials => "trials",
        Field::Covariate => {
            return savvy_err!("`covariates`, row {}, column {}: {value:?} {problem}", row + 1, column + 1);
        }
        Field::Covariance => return savvy_err!("`cov`, row {}: {value:?} {problem}", row + 1),
        _ => &field.to_string(),
    };
    let column = if column > 0 { format!(", column {}", column + 1) } else { String::new() };
    savvy_err!("`{argument}`, row {}{column}: {value:?} {problem}", row + 1)
}
