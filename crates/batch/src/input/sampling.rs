//! The checks on counts and on degrees of freedom.

use tweedie_kde::data::counts::{CountFamily, LARGEST_COUNT};
use tweedie_kde::density::noise_law::LARGEST_DF;
use tweedie_kde::error::Field;

use crate::input::noise::{LARGEST, SMALLEST};

/// The number that is wrong, where it is, and what is wrong with it.
pub type Fault = (Field, f64, &'static str);

pub fn size_field(family: CountFamily) -> Field {
    if family == CountFamily::Poisson { Field::Exposure } else { Field::Trials }
}

/// A row's value and noise, in the form [`Counts`](tweedie_kde::data::points::NoiseForm::Counts).
#[inline]
pub fn count_row(family: CountFamily, count: f64, size: f64) -> Result<(f64, [f64; 3]), Fault> {
    let (is_poisson, is_whole) =
        (family == CountFamily::Poisson, |x: f64| x.is_nan() || x == x as u64 as f64);
    let (in_count, in_size) =
        (|problem| (Field::Value, count, problem), |problem| (size_field(family), size, problem));
    Err(if count < 0.0 {
        in_count("is negative, so it is not a count")
    } else if count > LARGEST_COUNT {
        in_count("is larger than the limit for a count, 1e15")
    } else if size < 0.0 {
        in_size("is negative")
    } else if is_poisson && (size > LARGEST || (size > 0.0 && size < SMALLEST)) {
        in_size("is outside the limits, 1e-60 to 1e60, and is not 0")
    } else if is_poisson && size == 0.0 && count > 0.0 {
        in_count("is a count with no exposure")
    } else if !is_poisson && size > LARGEST_COUNT {
        in_size("is larger than the limit, 1e15")
    } else if !is_poisson && !is_whole(size) {
        in_size("is not a whole number")
    } else if !is_poisson && !is_whole(count) {
        in_count("is not a whole number of successes; give the count, not the proportion")
    } else if !is_poisson && count > size {
        in_count("is more successes than there are trials")
    } else if count.is_nan() || size.is_nan() {
        return Ok((f64::NAN, [1.0, 0.0, 0.0]));
    } else {
        return Ok(family.raw_estimate(count, size));
    })
}

/// NaN stays NaN, which means missing.
#[inline]
pub fn degrees_of_freedom(df: f64) -> Result<f64, Fault> {
    match df {
        _ if df < 1.0 => Err((
            Field::Df,
            df,
            "is below 1; a standard error needs at least 2 values, and a single value has 0 and none",
        )),
        _ if df > LARGEST_DF => Ok(LARGEST_DF),
        _ => Ok(df),
    }
}
