//! Standard errors for tables that report a p-value instead.

use std::f64::consts::{FRAC_PI_2, LN_10, SQRT_2};

use statrs::function::erf::erfc_inv;
use tweedie_kde::error::{Error, Result};

use super::noise::se_from_z;

/// −log₁₀ of the smallest positive `f64`, 2⁻¹⁰⁷⁴. A p-value that has underflowed to 0 is taken to be that.
pub(crate) const UNDERFLOW: f64 = 1074.0 * std::f64::consts::LOG10_2;
/// Past this −log₁₀ p, z is over 36, and four terms of the tail's asymptotic series give it to rounding.
const FAR_TAIL: f64 = 290.0;

/// The standard error of a value with this two-sided p-value: |value| / Φ⁻¹(1 − p/2).
///
/// It is NaN, which means missing, if p is 1 or the value is 0. A p of 0 is taken as the smallest
/// positive number, so that the row is precise but not exact. A p outside 0 to 1 is an error.
///
/// ```
/// assert!((tweedie_batch::se_from_p(-3.92, 0.05)? - 2.0).abs() < 1e-4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn se_from_p(value: f64, p: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&p) && !p.is_nan() {
        return Err(Error::Invalid(format!("the p-value {p:?} is not between 0 and 1")));
    }
    se_from_log10_p(value, -p.log10())
}

/// [`se_from_p`] for −log₁₀ p, which can state a p-value too small for an `f64`. It must not be negative.
pub fn se_from_log10_p(value: f64, minus_log10_p: f64) -> Result<f64> {
    if minus_log10_p < 0.0 {
        return Err(Error::Invalid(format!("−log₁₀ p is {minus_log10_p:?}, but cannot be negative")));
    }
    if value == 0.0 || minus_log10_p.is_nan() {
        return Ok(f64::NAN);
    }
    let minus_log10_p = if minus_log10_p.is_infinite() { UNDERFLOW } else { minus_log10_p };
    Ok(se_from_z(value, z_statistic(minus_log10_p)))
}

/// The z ≥ 0 at which P(|Z| > z) = p.
fn z_statistic(minus_log10_p: f64) -> f64 {
    let minus_ln_p = LN_10 * minus_log10_p;
    if minus_log10_p < FAR_TAIL {
        return SQRT_2 * erfc_inv((-minus_ln_p).exp());
    }
    // p = 2φ(z)/z · (1 − z⁻² + 3z⁻⁴ − 15z⁻⁶ + …), solved for z². Each step gains three digits.
    let step = |square: f64| {
        let series = 1.0 - (1.0 - (3.0 - 15.0 / square) / square) / square;
        2.0 * (minus_ln_p + series.ln()) - (FRAC_PI_2 * square).ln()
    };
    (0..5).fold(2.0 * minus_ln_p, |square, _| step(square)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn z_is_that_of_tables_of_the_normal_law() {
        // From SciPy's `ndtri_exp`.
        for (minus_log10_p, z) in [
            (0.001, 2.882546517995e-03),
            (1.0, 1.644853626951e+00),
            (7.3, 5.450888726943e+00),
            (100.0, 2.130594006935e+01),
            (289.0, 3.637654799320e+01),
            (291.0, 3.650283089848e+01),
            (400.0, 4.282640649117e+01),
            (100000.0, 6.786041017682e+02),
        ] {
            assert!((z_statistic(minus_log10_p) / z - 1.0).abs() < 1e-10, "at {minus_log10_p}");
        }
    }

    #[test]
    fn the_ends_of_the_range() {
        for (value, p) in [(1.0, 1.0), (0.0, 0.5), (1.0, f64::NAN), (f64::NAN, 0.5)] {
            assert!(se_from_p(value, p).unwrap().is_nan());
        }
        assert!((se_from_p(1.0, 0.0).unwrap() / se_from_p(1.0, 5e-324).unwrap() - 1.0).abs() < 1e-12);
        assert!(se_from_p(1.0, -0.1).is_err() && se_from_p(1.0, 1.1).is_err());
        assert!(se_from_log10_p(1.0, -2.0).is_err());
    }
}
