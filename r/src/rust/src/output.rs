//! The engine's facts and errors, as R has them.

use savvy::{NotAvailableValue, NullSexp, OwnedListSexp, OwnedRealSexp, Result, Sexp, savvy_err};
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

/// A vector whose every number the engine is about to write. Touching its pages first, one by one and on one
/// thread, would take longer than denoising does.
#[expect(unsafe_code)]
pub fn unfilled(length: usize) -> Result<OwnedRealSexp> {
    // SAFETY: R owns the memory, any bits are a number, and the vector is dropped unless it has been filled.
    let mut vector = unsafe { OwnedRealSexp::new_without_init(length)? };
    ask_for_huge_pages(vector.as_mut_slice());
    Ok(vector)
}

/// As NumPy does for its own arrays. It is only advice, so a refusal does not matter.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn ask_for_huge_pages(numbers: &mut [f64]) {
    const HUGE_PAGE: usize = (2 << 20) / size_of::<f64>();
    let start = numbers.as_ptr().align_offset(HUGE_PAGE * size_of::<f64>()).min(numbers.len());
    let length = (numbers.len() - start) / HUGE_PAGE * HUGE_PAGE;
    let pages = &mut numbers[start..][..length];
    // SAFETY: the range lies within the slice, and this advice changes none of its contents.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [f64]) {}

/// The engine's missing result is any NaN, and R's is one of them.
pub fn mark_missing(numbers: &mut [f64]) {
    let na = f64::na();
    numbers.iter_mut().for_each(|number| *number = if number.is_nan() { na } else { *number });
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
        Field::Weight => "weights",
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
