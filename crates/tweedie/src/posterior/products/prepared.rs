//! What each kernel's posterior has in common for all rows that share a noise Σ.

use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::density::e_step::products::{Factorised, Products, safe_whitener};
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::{Matrix, dot};

pub(super) struct Conjugate {
    /// For each coordinate, the gain and 1 − gain, each with all its digits.
    pub gains: Vec<[f64; 2]>,
    /// The rows of B, one after another.
    pub loadings: Vec<f64>,
    pub variances: Vec<f64>,
}

/// A mixture, prepared for one noise. That costs as much as denoising a few rows for each factor of a kernel.
pub struct Prepared {
    pub noise: Covariance,
    pub(super) variances: Vec<f64>,
    /// Σ⁻¹, unless it is diagonal.
    pub(super) precision: Option<Matrix>,
    pub(super) products: Products,
    pub(super) conjugates: Vec<Conjugate>,
}

impl Prepared {
    /// `None` if this back end does not suit.
    pub fn new(mixture: &Mixture, form: &NoiseForm) -> Option<Self> {
        let (d, noise) = (mixture.dimensions(), form.shared()?);
        let is_special = mixture.kernels.iter().any(|kernel| !kernel.null.is_empty())
            || (0..d).any(|a| noise[(a, a)] > mixture.noise_ceiling(a));
        if is_special && d <= MAX_DENSE_DIMENSIONS {
            return None;
        }
        let (products, variances, mut precision) = (Products::new(mixture, form)?, noise.variances(), None);
        if !noise.is_diagonal() {
            let root = safe_whitener(noise.dense())?.transposed();
            precision = Some(root.times_transposed(&root));
        }
        let conjugate = |(kernel, factorised)| match products.is_dense {
            true => Some(Conjugate::dense(kernel, factorised, noise.dense())),
            false => Conjugate::of_low_rank(kernel, factorised, &variances),
        };
        let conjugates =
            mixture.kernels.iter().zip(&products.kernels).map(conjugate).collect::<Option<_>>()?;
        Some(Self { noise: noise.clone(), variances, precision, products, conjugates })
    }
}

impl Conjugate {
    /// No d × d matrix is made. With D the noise plus the kernel's floor Ψ,
    ///
    /// ```text
    /// gain = ΨD⁻¹        B = ΣD⁻¹H        covariance = ΨD⁻¹Σ + B Bᵀ
    /// ```
    fn of_low_rank(kernel: &Kernel, factorised: &Factorised, noise: &[f64]) -> Option<Self> {
        let (d, floor, rank) =
            (noise.len(), kernel.covariance.as_low_rank()?.floor(), factorised.scores.len());
        let gains: Vec<[f64; 2]> =
            (0..d).map(|a| [floor[a], noise[a]].map(|part| part / (floor[a] + noise[a]))).collect();
        let mut loadings = Vec::with_capacity(d * rank);
        (0..d).for_each(|a| loadings.extend((0..rank).map(|j| gains[a][1] * factorised.factors[j * d + a])));
        let common = |a: usize| dot(&loadings[a * rank..][..rank], &loadings[a * rank..]);
        let variances = (0..d).map(|a| gains[a][0] * noise[a] + common(a)).collect();
        Some(Self { gains, loadings, variances })
    }

    /// With C + Σ = L Lᵀ, each coordinate of the mean starts from the end that is nearer:
    ///
    /// ```text
    /// mean = y − ΣL⁻ᵀt = m + CL⁻ᵀt        covariance = CL⁻ᵀ(ΣL⁻ᵀ)ᵀ
    /// ```
    fn dense(kernel: &Kernel, factorised: &Factorised, noise: &Matrix) -> Self {
        let (d, prior) = (noise.size(), kernel.covariance.dense());
        let whitener = Matrix::from_fn(d, |j, a| factorised.factors[j * d + a]);
        let (from_centre, from_value) =
            (prior.times_transposed(&whitener), noise.times_transposed(&whitener));
        let (mut gains, mut loadings) = (Vec::new(), Vec::with_capacity(d * d));
        for a in 0..d {
            if prior[(a, a)] > noise[(a, a)] {
                gains.push([1.0, 0.0]);
                loadings.extend(from_value.row(a).iter().map(|entry| -entry));
            } else {
                gains.push([0.0, 1.0]);
                loadings.extend(from_centre.row(a));
            }
        }
        let variances = (0..d).map(|a| dot(from_centre.row(a), from_value.row(a)).max(0.0)).collect();
        Self { gains, loadings, variances }
    }
}
