//! Parsers for the flags that take a number.

pub fn number_where(text: &str, holds: impl Fn(f64) -> bool, otherwise: &str) -> Result<f64, String> {
    text.trim().parse().ok().filter(|&number| holds(number)).ok_or_else(|| otherwise.into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    number_where(text, |x| x > 0.0 && x.is_finite(), "it must be a positive number")
}

pub fn level(text: &str) -> Result<f64, String> {
    number_where(text, |x| x > 0.0 && x < 1.0, "it must lie between 0 and 1, such as 0.95")
}
