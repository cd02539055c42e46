//! Standard errors for tables whose p-values and intervals come from Student's t.

use std::f64::consts::LN_10;

use tweedie_formula::posterior::conjugate_laws::Beta;
use tweedie_formula::posterior::law_mixture::Law;
use tweedie_kde::error::{Error, Result};

use crate::input::noise::se_from_interval;
use crate::input::p_values::{UNDERFLOW, se_from_log10_p};
use crate::input::sampling::degrees_of_freedom;

/// A larger ln t is cut to this, so that the standard error stays within its limits.
const LARGEST_LOG_T: f64 = 60.0;
/// Newton's method needs under ten steps.
const MOST_STEPS: usize = 50;

/// [`se_from_log10_p`], where the p-value is that of Student's t with at least 1 degree of freedom.
pub fn se_from_log10_p_with_df(value: f64, minus_log10_p: f64, df: f64) -> Result<f64> {
    let normal = se_from_log10_p(value, minus_log10_p)?;
    let minus_log10_p = if minus_log10_p.is_infinite() { UNDERFLOW } else { minus_log10_p };
    Ok(value.abs() / t_statistic(-LN_10 * minus_log10_p, value.abs() / normal, checked(df)?))
}

/// [`se_from_interval`], where the interval is that of Student's t with at least 1 degree of freedom.
pub fn se_from_interval_with_df(lower: f64, upper: f64, level: f64, df: f64) -> Result<f64> {
    let z = se_from_interval(-1.0, 1.0, level)?.recip();
    Ok((upper - lower) / (2.0 * t_statistic((-level).ln_1p(), z, checked(df)?)))
}

fn checked(df: f64) -> Result<f64> {
    let refusal = |(field, df, problem)| Error::Invalid(format!("the {field} {df:?} {problem}"));
    degrees_of_freedom(df).map_err(refusal)
}

/// The t at which ln P(|T| > t) is `log_p`, by Newton's method from the normal law's z. That is concave in ln t.
fn t_statistic(log_p: f64, z: f64, df: f64) -> f64 {
    if z.is_nan() || df.is_nan() {
        return f64::NAN;
    }
    let mut log_t = z.ln();
    for _ in 0..MOST_STEPS {
        let (log_tail, slope) = two_sided_tail(log_t.exp(), df);
        let before = log_t;
        log_t = (log_t + (log_tail - log_p) / slope).min(LARGEST_LOG_T);
        if (log_t - before).abs() < 1e-7 {
            break;
        }
    }
    log_t.exp()
}

/// ln P(|T| > t), and minus its slope in ln t. ν/(ν + T²) has the law Beta(ν/2, 1/2).
fn two_sided_tail(t: f64, df: f64) -> (f64, f64) {
    let (half, x, rest) = (df / 2.0, df / (df + t * t), t * t / (df + t * t));
    let (law, mirrored) = (Beta { alpha: half, beta: 0.5 }, Beta { alpha: 0.5, beta: half });
    let (tail, log_density) = match x < rest {
        true => (law.tails(x).0, law.ln_density(x)),
        false => (mirrored.tails(rest).1, mirrored.ln_density(rest)),
    };
    let log_height = log_density + (x * rest).ln();
    // Where the tail underflows, its hypergeometric series is nearly geometric.
    let log_tail = if tail > 1e-290 { tail.ln() } else { log_height - (half * (rest + x / (df + 2.0))).ln() };
    (log_tail, 2.0 * (log_height - log_tail).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn t_is_that_of_closed_forms_and_tables() {
        let t = |minus_log10_p: f64, df| se_from_log10_p_with_df(-1.0, minus_log10_p, df).unwrap().recip();
        for p in [0.999, 0.5, 0.05, 1e-9, 1e-24] {
            let cauchy = 1.0 / (std::f64::consts::FRAC_PI_2 * p).tan();
            let two = (1.0 - p) * (2.0 / (p * (2.0 - p))).sqrt();
            assert!((t(-p.log10(), 1.0) / cauchy - 1.0).abs() < 1e-7, "{p}");
            assert!((t(-p.log10(), 2.0) / two - 1.0).abs() < 1e-7, "{p}");
        }
        assert!((1.0 / se_from_interval_with_df(-1.0, 1.0, 0.95, 8.0).unwrap() - 2.306_004_135).abs() < 1e-7);
        for minus_log10_p in [0.01, 7.3, 289.0, 400.0] {
            let normal = se_from_log10_p(1.0, minus_log10_p).unwrap();
            assert!((t(minus_log10_p, f64::INFINITY) * normal - 1.0).abs() < 1e-5, "{minus_log10_p}");
        }
        assert!(t(0.0, 4.0).is_nan() && t(1.0, f64::NAN).is_nan() && t(400.0, 1.0).is_finite());
        assert!(se_from_log10_p_with_df(1.0, 1.0, 0.5).is_err());
    }
}
