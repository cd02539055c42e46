//! The law of the true values.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayView3};
use serde::{Deserialize, Serialize};
use statrs::consts::LN_SQRT_2PI;
use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::linalg::{Matrix, difference, dot};

use crate::input::noise::LARGEST;

/// A mixture of Gaussian kernels, any of which may be a point.
///
/// If a fit found the columns independent, this is the best joint mixture, which is coarser than the product that
/// the model uses; only [`cdf`](Self::cdf) and [`quantile`](Self::quantile) are then those of the product.
///
/// With serde it is `{"weights": [K], "means": [K][d], "covariances": [K][d][d]}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Lists", into = "Lists")]
pub struct Prior(pub(crate) Mixtures);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mixtures {
    pub joint: Mixture,
    /// The prior of each column, if they are independent.
    pub columns: Vec<Mixture>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    weights: Vec<f64>,
    means: Vec<Vec<f64>>,
    covariances: Vec<Matrix>,
}

impl Prior {
    /// A normal law in one dimension. Its sd may be 0.
    pub fn normal(mean: f64, sd: f64) -> Result<Self> {
        if !(0.0..=LARGEST).contains(&sd) {
            return Err(Error::Invalid(format!("the prior's sd {sd:?} is not a number from 0 to 1e60")));
        }
        Lists {
            weights: vec![1.0],
            means: vec![vec![mean]],
            covariances: vec![Matrix::diagonal(1, |_| sd * sd)],
        }
        .try_into()
    }

    /// From arrays of shapes (K), (K, d) and (K, d, d). The weights are scaled to sum to 1, and
    /// kernels of weight 0 are dropped.
    pub fn mixture(
        weights: ArrayView1<'_, f64>,
        means: ArrayView2<'_, f64>,
        covariances: ArrayView3<'_, f64>,
    ) -> Result<Self> {
        let (_, size, columns) = covariances.dim();
        if size != columns {
            return Err(Error::Invalid(format!(
                "the prior's covariances are {size} x {columns}, which is not square"
            )));
        }
        Self::try_from(Lists {
            weights: weights.to_vec(),
            means: means.outer_iter().map(|mean| mean.to_vec()).collect(),
            covariances: covariances
                .outer_iter()
                .map(|given| Matrix::from_fn(size, |a, b| given[[a, b]]))
                .collect(),
        })
    }

    pub(crate) fn bulk_of(mixture: &Mixture, columns: &[Mixture]) -> Self {
        let plain =
            |kernel: &Kernel| Kernel::new(kernel.weight, kernel.mean.clone(), kernel.covariance.clone());
        let bulk = |mixture: &Mixture| Mixture::new(mixture.bulk().map(plain).collect()).normalised();
        Self(Mixtures { joint: bulk(mixture), columns: columns.iter().map(bulk).collect() })
    }

    /// The number of coordinates, d.
    pub fn dimensions(&self) -> usize {
        self.0.joint.dimensions()
    }

    /// The law of one coordinate, at a cost that does not grow with the others.
    #[doc(hidden)]
    pub fn marginal(&self, a: usize) -> Self {
        let kernel = |[weight, mean, variance]: [f64; 3]| Kernel::scalar(weight, mean, variance);
        Self(Mixtures { joint: Mixture::new(self.normals(a).map(kernel).collect()), columns: Vec::new() })
    }

    /// The weight, mean and variance of each kernel of coordinate a's own law.
    pub(crate) fn normals(&self, a: usize) -> impl Iterator<Item = [f64; 3]> {
        let (mixture, a) = self.0.columns.get(a).map_or((&self.0.joint, a), |column| (column, 0));
        mixture.marginal(a)
    }

    /// The kernels' weights, of shape (K).
    pub fn weights(&self) -> Array1<f64> {
        self.0.joint.kernels.iter().map(|kernel| kernel.weight).collect()
    }

    /// The kernels' means, of shape (K, d).
    pub fn means(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.0.joint.kernels.len(), self.dimensions()), |(k, a)| {
            self.0.joint.kernels[k].mean[a]
        })
    }

    /// The kernels' covariances, of shape (K, d, d).
    pub fn covariances(&self) -> Array3<f64> {
        let (kernels, d) = (&self.0.joint.kernels, self.dimensions());
        Array3::from_shape_fn((kernels.len(), d, d), |(k, a, b)| kernels[k].covariance[(a, b)])
    }

    /// The mean of the whole, of shape (d).
    pub fn mean(&self) -> Array1<f64> {
        Kernel::merged_diagonal(self.0.joint.kernels.iter()).mean.into()
    }

    /// The covariance of the whole, of shape (d, d).
    pub fn covariance(&self) -> Array2<f64> {
        let (whole, d) = (Kernel::merged(self.0.joint.kernels.iter()), self.dimensions());
        Array2::from_shape_fn((d, d), |pair| whole.covariance[pair])
    }

    /// The density at each row of `points`, of shape (n, d). Points and other singular kernels
    /// have no density, and add nothing to it.
    pub fn density(&self, points: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let (d, given) = (self.dimensions(), points.ncols());
        if given != d {
            return Err(Error::Invalid(format!("the prior has {d} dimensions, but the points have {given}")));
        }
        let mut densities = Array1::zeros(points.nrows());
        for kernel in &self.0.joint.kernels {
            let Some(factor) = kernel.covariance.dense().clone().cholesky() else { continue };
            let log_height = kernel.weight.ln() - factor.log_volume() - d as f64 * LN_SQRT_2PI;
            for (density, point) in densities.iter_mut().zip(points.rows()) {
                let offset = difference(&point.to_vec(), &kernel.mean);
                *density += (log_height - dot(&offset, &factor.solve(&offset)) / 2.0).exp();
            }
        }
        Ok(densities)
    }
}

impl TryFrom<Lists> for Prior {
    type Error = Error;

    fn try_from(Lists { weights, means, covariances }: Lists) -> Result<Self> {
        let invalid =
            |problem: &dyn std::fmt::Display| Error::Invalid(format!("the prior is unusable: {problem}"));
        if means.len() != weights.len() || covariances.len() != weights.len() {
            return Err(invalid(&"it needs as many means and covariances as weights"));
        }
        if !weights.iter().all(|weight| (0.0..=LARGEST).contains(weight))
            || !weights.iter().any(|&weight| weight > 0.0)
        {
            return Err(invalid(&"its weights must be finite, none negative and one at least positive"));
        }
        let dimensions = means[0].len();
        if !(1..=MAX_DENSE_DIMENSIONS).contains(&dimensions) {
            return Err(invalid(&format!(
                "it has {dimensions} dimensions; the range is 1 to {MAX_DENSE_DIMENSIONS}"
            )));
        }
        let kernels =
            weights.into_iter().zip(means).zip(covariances).filter(|((weight, _), _)| *weight > 0.0);
        let kernels = kernels.map(|((weight, mean), covariance)| Kernel::new(weight, mean, covariance));
        let mixture = Mixture::new(kernels.collect()).normalised();
        mixture.validate(dimensions).map_err(|error| invalid(&error))?;
        Ok(Self(Mixtures { joint: mixture, columns: Vec::new() }))
    }
}

impl From<Prior> for Lists {
    fn from(prior: Prior) -> Self {
        let kernels = prior
            .0
            .joint
            .kernels
            .into_iter()
            .map(|kernel| (kernel.weight, kernel.mean, Matrix::from(kernel.covariance)));
        let (weights, means, covariances) = kernels.collect();
        Self { weights, means, covariances }
    }
}
