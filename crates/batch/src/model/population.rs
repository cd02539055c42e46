//! The population of true values: the prior, averaged over the fitted rows.

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2};
use tweedie_formula::posterior::independent;
use tweedie_formula::posterior::population::{Population, kernel_along};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};

use crate::model::Model;
use crate::model::count_prior::NOT_GAUSSIAN;
use crate::model::prior::Prior;

impl Model {
    /// The law of the true values over all the fitted rows, without the broad kernels that serve far outliers.
    /// It differs from [`prior`](Self::prior) only under a noise trend or covariates. A KDE has none.
    pub fn population(&self) -> Result<Prior> {
        match &self.fit.estimate {
            Estimate::Product(product) => Ok(Prior::bulk_of(&product.joint, &product.columns)),
            Estimate::Normal(prior) | Estimate::EstimatedErrors(prior, _) => {
                prior.population().map(|mixture| Prior::bulk_of(&mixture, &[])).ok_or_else(|| {
                    Error::Invalid(
                        "this model's noise trend does not record its population; fit it again".into(),
                    )
                })
            }
            Estimate::Counts(_) => Err(Error::Invalid(NOT_GAUSSIAN.into())),
            Estimate::Kde(_) => Err(Error::Invalid(NO_POPULATION.into())),
        }
    }

    /// What results rank a row in: the population of each coordinate, or that of the contrast.
    pub(crate) fn populations(&self, contrast: Option<&[f64]>) -> Result<Arc<[Population]>> {
        if let Ok(prior) = self.count_prior() {
            return Ok([prior.population()].into());
        }
        let population = self.population()?;
        let Some(contrast) = contrast else {
            return Ok((0..self.dimensions).map(|a| population.coordinate(a)).collect());
        };
        if !population.0.columns.is_empty() {
            let terms = contrast.iter().enumerate().filter(|term| *term.1 != 0.0);
            let sum = terms.fold(vec![[1.0, 0.0, 0.0]], |sum, (a, &weight)| {
                independent::convolved(&sum, weight, population.normals(a).collect())
            });
            return Ok([Population::of_normals(sum)].into());
        }
        let normals = population.0.joint.kernels.iter().map(|kernel| {
            let (mean, variance) = kernel_along(kernel, contrast);
            [kernel.weight, mean, variance]
        });
        Ok([Population::of_normals(normals.collect())].into())
    }
}

pub(crate) const NO_POPULATION: &str = "a KDE or other density implies no population of true values, which a \
    percentile or a threshold in % needs; the deconv method does";

impl Prior {
    fn coordinate(&self, a: usize) -> Population {
        Population::of_normals(self.normals(a).collect())
    }

    /// P(Xₐ ≤ xₐ) for each coordinate on its own, at each row of `points`. Both have the shape (n, d).
    pub fn cdf(&self, points: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let (d, given) = (self.dimensions(), points.ncols());
        if given != d {
            return Err(Error::Invalid(format!("the prior has {d} dimensions, but the points have {given}")));
        }
        let coordinates: Vec<Population> = (0..d).map(|a| self.coordinate(a)).collect();
        Ok(Array2::from_shape_fn(points.dim(), |(row, a)| coordinates[a].cdf(points[(row, a)])))
    }

    /// Each coordinate's quantiles, of shape (n, d), at n probabilities strictly between 0 and 1.
    pub fn quantile(&self, probabilities: ArrayView1<'_, f64>) -> Result<Array2<f64>> {
        if let Some(wrong) = probabilities.iter().find(|&&p| !(p > 0.0 && p < 1.0)) {
            return Err(Error::Invalid(format!("the probability {wrong} is not strictly between 0 and 1")));
        }
        let coordinates: Vec<Population> = (0..self.dimensions()).map(|a| self.coordinate(a)).collect();
        let shape = (probabilities.len(), coordinates.len());
        Ok(Array2::from_shape_fn(shape, |(row, a)| coordinates[a].quantile(probabilities[row])))
    }
}
