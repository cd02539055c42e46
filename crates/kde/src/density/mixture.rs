//! A prior that is a weighted sum of Gaussian kernels. Adding a row's noise to each gives that row's p.

use crate::data::MAX_DENSE_DIMENSIONS;
use crate::density::scaling::Scaling;
use crate::error::{Result, require};
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::{Matrix, difference, moved};

/// No variance of a mixture exceeds this, so that the stand-in for infinite noise dwarfs them all.
const LARGEST_VARIANCE: f64 = 1e140;

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub weight: f64,
    pub mean: Vec<f64>,
    pub covariance: Covariance,
    /// It serves far outliers, and is no part of the prior's bulk.
    pub outlier: bool,
    /// Only for models that release 1 fitted: the coordinates in which `lfsr` may count it as a point at 0.
    pub null: Vec<usize>,
    /// In one dimension, how it grows with a row's standard error.
    pub scaling: Option<Scaling>,
}

impl Kernel {
    pub fn new(weight: f64, mean: Vec<f64>, covariance: impl Into<Covariance>) -> Self {
        Self { weight, mean, covariance: covariance.into(), outlier: false, null: Vec::new(), scaling: None }
    }

    pub fn scalar(weight: f64, mean: f64, variance: f64) -> Self {
        Self::new(weight, vec![mean], Matrix::diagonal(1, |_| variance))
    }

    pub fn atom(weight: f64, place: Vec<f64>) -> Self {
        let covariance = Covariance::zero(place.len());
        Self::new(weight, place, covariance)
    }

    /// A 1-D kernel for rows whose factor on it has this mean and mean square.
    fn scaled(&self, [mean, square]: [f64; 2]) -> Self {
        let variance =
            square * self.covariance[(0, 0)] + (square - mean * mean).max(0.0) * self.mean[0].powi(2);
        Self::scalar(self.weight, mean * self.mean[0], variance)
    }

    /// For rows with this standard error.
    pub fn at_noise(&self, se: f64) -> Self {
        let factor = self.scaling.map(|scaling| scaling.factor(se));
        factor.map_or_else(|| self.clone(), |factor| self.scaled([factor, factor * factor]))
    }

    /// Averaged over the standard errors of the fitted rows.
    pub fn over_all_rows(&self) -> Self {
        self.scaling.map_or_else(|| self.clone(), |scaling| self.scaled(scaling.moments))
    }

    pub fn for_outliers(self) -> Self {
        Self { outlier: true, ..self }
    }

    /// One kernel with the weight, mean and variances of several, which must not be none.
    pub fn merged_diagonal<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> Self {
        let origin = &kernels.clone().next().expect("a mixture has a kernel").mean;
        let weight: f64 = kernels.clone().map(|kernel| kernel.weight).sum();
        let mean = (kernels.clone()).fold(origin.clone(), |mean, kernel| {
            moved(&mean, kernel.weight / weight, &difference(&kernel.mean, origin))
        });
        let variance = |a: usize| {
            let square = |kernel: &Kernel| kernel.covariance[(a, a)] + (kernel.mean[a] - mean[a]).powi(2);
            kernels.clone().map(|kernel| kernel.weight / weight * square(kernel)).sum()
        };
        let covariance = Covariance::diagonal((0..mean.len()).map(variance).collect());
        Self::new(weight, mean, covariance)
    }

    /// Likewise, with their whole covariance.
    pub fn merged<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> Self {
        let Self { weight, mean, .. } = Self::merged_diagonal(kernels.clone());
        let mut covariance = Matrix::zeros(mean.len());
        for kernel in kernels {
            covariance = covariance.plus(kernel.weight / weight, kernel.covariance.dense());
            covariance.add_outer(kernel.weight / weight, &difference(&kernel.mean, &mean));
        }
        Self::new(weight, mean, covariance)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    /// Their weights sum to 1.
    pub kernels: Vec<Kernel>,
    /// The median noise sd of each coordinate in the fitted rows; `None` for a known prior.
    pub typical_noise: Option<Vec<f64>>,
    /// For each coordinate, the noise sd past which a cell says nothing; `None` for a known prior.
    pub informative_noise: Option<Vec<f64>>,
}

impl Mixture {
    pub fn new(kernels: Vec<Kernel>) -> Self {
        Self { kernels, typical_noise: None, informative_noise: None }
    }

    pub fn normalised(mut self) -> Self {
        let total: f64 = self.kernels.iter().map(|kernel| kernel.weight).sum();
        self.kernels.iter_mut().for_each(|kernel| kernel.weight /= total);
        self
    }

    #[inline(always)]
    pub fn dimensions(&self) -> usize {
        self.kernels[0].mean.len()
    }

    pub fn bulk(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.kernels.iter().filter(|kernel| !kernel.outlier)
    }

    /// The weight, mean and variance of each kernel of coordinate a's own law.
    pub fn marginal(&self, a: usize) -> impl Iterator<Item = [f64; 3]> {
        self.kernels.iter().map(move |kernel| [kernel.weight, kernel.mean[a], kernel.covariance[(a, a)]])
    }

    /// The noise variance past which coordinate a says nothing.
    pub fn noise_ceiling(&self, a: usize) -> f64 {
        self.informative_noise.as_ref().map_or(f64::MAX, |sds| sds[a] * sds[a])
    }

    /// That of its first kernel that has one. The others differ only in their exponents.
    pub fn scaling(&self) -> Option<Scaling> {
        self.kernels.iter().find_map(|kernel| kernel.scaling)
    }

    /// The bulk as a law of its own, over all the fitted rows.
    pub fn without_outliers(&self) -> Self {
        Self::new(self.bulk().map(Kernel::over_all_rows).collect()).normalised()
    }

    /// Checks all that evaluating a mixture relies on.
    pub fn validate(&self, dimensions: usize) -> Result<()> {
        for kernel in &self.kernels {
            let sized = kernel.mean.len() == dimensions && kernel.covariance.size() == dimensions;
            require(
                sized && kernel.null.iter().all(|&a| a < dimensions),
                "a kernel has the wrong dimension",
            )?;
            require(kernel.weight > 0.0, "a weight is not positive")?;
            require(
                kernel.mean.iter().all(|mean| mean * mean <= LARGEST_VARIANCE),
                "a mean is out of range",
            )?;
            let variances = kernel.covariance.variances();
            require(
                variances.iter().all(|variance| variance.abs() <= LARGEST_VARIANCE),
                "a covariance is out of range",
            )?;
            require(
                kernel.covariance.is_covariance(),
                "a covariance is not symmetric and positive semidefinite",
            )?;
        }
        let is_sound = |scaling: Scaling| self.scaling().is_some_and(|first| scaling.is_sound_beside(&first));
        require(
            self.kernels
                .iter()
                .filter_map(|kernel| kernel.scaling)
                .all(|scaling| dimensions == 1 && is_sound(scaling)),
            "a kernel's growth with the standard error is out of range",
        )?;
        let is_thin = |kernel: &Kernel| kernel.covariance.as_low_rank().is_some() && kernel.null.is_empty();
        require(
            dimensions <= MAX_DENSE_DIMENSIONS || self.kernels.iter().all(is_thin),
            "a kernel of so many columns is dense",
        )?;
        let total: f64 = self.kernels.iter().map(|kernel| kernel.weight).sum();
        require((total - 1.0).abs() < 1e-9, "the weights do not sum to 1")?;
        if let Some(sds) = &self.typical_noise {
            let in_range = sds.iter().all(|sd| (1e-61..=1e61).contains(sd));
            require(sds.len() == dimensions && in_range, "the typical noise is out of range")?;
        }
        let usable =
            |sds: &Vec<f64>| sds.len() == dimensions && sds.iter().all(|sd| (1e-61..=1e150).contains(sd));
        require(self.informative_noise.as_ref().is_none_or(usable), "the informative noise is out of range")
    }
}
