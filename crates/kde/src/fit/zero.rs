//! A slight shift signs no row.
//!
//! Beside a slab that keeps the mean m, a share a of exact zeros adds a·m²/(1 − a) to the variance. No real noise
//! variance is known exactly, so where that is a small part of it, no number of rows can rule those zeros out.

use statrs::function::erf::erfc;

use crate::density::trend::placement::NOISE_ALLOWANCE;

/// The share of true values that may be 0, or on the other side of it, where their mean is z noise sds.
pub fn least_unsigned_share(z: f64) -> f64 {
    (NOISE_ALLOWANCE / (NOISE_ALLOWANCE + z * z)).min(0.5)
}

/// The share of a normal kernel that is 0, or lacks this sign.
pub fn unsigned_share(sign: f64, mean: f64, variance: f64) -> f64 {
    match variance > 0.0 {
        true => erfc(sign * mean / (2.0 * variance).sqrt()) / 2.0,
        false => f64::from(sign * mean <= 0.0),
    }
}

/// The share of a prior that must become an atom at 0, given its mean in noise sds and the share that already lacks
/// the mean's sign. The rest keeps the mean if its centres are divided by one minus this.
pub fn share_to_zero(z: f64, unsigned: f64) -> f64 {
    ((least_unsigned_share(z) - unsigned) / (1.0 - unsigned)).max(0.0)
}
