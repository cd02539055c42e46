//! Tweedie's formulas, as they are printed.
//!
//! An unknown X is observed as Y = X + ε, where ε ~ N(0, Σ). The density of Y is p, its score is
//! s = ∇ ln p, and its Hessian is H = ∇² ln p. The prior of X never appears.
//!
//! A KDE and a user's density go through these functions. Under a mixture prior they would lose digits, so there they
//! are applied kernel by kernel, where each is [the Gaussian case](gaussian_posterior). That has three arrangements:
//!
//! | Back end | Inverts T + Σ by | In |
//! |---|---|---|
//! | `InLanes`, `Independent`, `OverNoiseLevels` | Cholesky's factors, for each row | `conjugate.rs` |
//! | `ByProducts` | Factors that all rows share | `posterior/products/prepared.rs` |
//! | `ByWoodbury` | Woodbury's identity, for each row | `posterior/woodbury.rs` |
//!
//! `tests/engine/back_ends.rs` holds each of them, by name, to the functions here.

use tweedie_kde::error::Result;
use tweedie_kde::numeric::linalg::{Matrix, difference, moved};

/// E[ε | y] = −Σ s
pub fn predicted_noise(noise: &Matrix, score: &[f64]) -> Vec<f64> {
    noise.apply(score).iter().map(|entry| -entry).collect()
}

/// E[X | y] = y + Σ s
pub fn posterior_mean(y: &[f64], noise: &Matrix, score: &[f64]) -> Vec<f64> {
    difference(y, &predicted_noise(noise, score))
}

/// Cov[X | y] = Σ + Σ H Σ
pub fn posterior_covariance(noise: &Matrix, hessian: &Matrix) -> Matrix {
    noise.sandwich(hessian).plus(1.0, noise)
}

/// The least expected squared error at y: tr Cov[X | y]
pub fn mmse(covariance: &Matrix) -> f64 {
    (0..covariance.size()).map(|a| covariance[(a, a)]).sum()
}

/// The Gaussian case, X ~ N(μ, T). Then s = −(T + Σ)⁻¹(y − μ) and H = −(T + Σ)⁻¹, so the posterior is normal:
///
/// E[X | y] = μ + T (T + Σ)⁻¹ (y − μ), and Cov[X | y] = T − T (T + Σ)⁻¹ T.
///
/// With μ and T estimated from the data, this is James–Stein shrinkage.
pub fn gaussian_posterior(
    y: &[f64],
    noise: &Matrix,
    mean: &[f64],
    prior: &Matrix,
) -> Result<(Vec<f64>, Matrix)> {
    let precision = prior.clone().plus(1.0, noise).inverse()?;
    let shift = prior.apply(&precision.apply(&difference(y, mean)));
    Ok((moved(mean, 1.0, &shift), prior.clone().plus(-1.0, &prior.sandwich(&precision))))
}

/// The same for one coordinate whose noise, of variance σ², is independent of the others'.
pub mod independent {
    /// E[εₐ | y] = −σ² sₐ
    pub fn predicted_noise(noise: f64, score: f64) -> f64 {
        -noise * score
    }

    /// E[Xₐ | y] = yₐ + σ² sₐ
    pub fn posterior_mean(y: f64, noise: f64, score: f64) -> f64 {
        y + noise * score
    }

    /// Var[Xₐ | y] = σ² + σ⁴ Hₐₐ
    pub fn posterior_variance(noise: f64, hessian: f64) -> f64 {
        noise + noise * (noise * hessian)
    }
}
