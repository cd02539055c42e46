//! The prior of each row: one mixture for all, or in 1-D a mixture that a trend places for each.

use crate::density::merging::ScalarKernel;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::trend::Trend;
use crate::error::{Result, require};

#[derive(Clone, Debug, PartialEq)]
pub struct RowPrior {
    pub mixture: Mixture,
    pub trend: Option<Trend>,
}

impl From<Mixture> for RowPrior {
    fn from(mixture: Mixture) -> Self {
        Self { mixture, trend: None }
    }
}

impl RowPrior {
    /// The prior of the rows that have this standard error.
    pub fn at_noise(&self, se: f64) -> Mixture {
        let mut mixture = self.mixture.clone();
        mixture.kernels.iter_mut().for_each(|kernel| *kernel = kernel.at_noise(se));
        if let Some(trend) = &self.trend {
            let placed = trend.at_noise(se).prior(&Vec::from_iter(self.mixture.bulk().map(ScalarKernel::of)));
            for (kernel, placed) in mixture.kernels.iter_mut().filter(|kernel| !kernel.outlier).zip(placed) {
                *kernel = Kernel { null: kernel.null.clone(), ..placed.kernel() };
            }
        }
        mixture
    }

    /// The prior averaged over the fitted rows, without far outliers. A trend of format 1 does not tell it.
    pub fn population(&self) -> Option<Mixture> {
        let Some(trend) = &self.trend else { return Some(self.mixture.without_outliers()) };
        let kernels: Vec<Kernel> = trend.population.iter().map(|kernel| kernel.kernel()).collect();
        (!kernels.is_empty()).then(|| Mixture::new(kernels).normalised())
    }

    /// How far the kernels that move lie from the pivot of the trend, if they lie clearly to one side of it. A stretch
    /// then moves their centre too.
    pub fn stretched_mean(&self) -> f64 {
        let moved = self.mixture.bulk().filter(|kernel| kernel.mean[0] != 0.0).map(ScalarKernel::of);
        let offsets = self.trend.as_ref().zip(moved.reduce(ScalarKernel::merged));
        let offset = offsets.map(|(trend, slab)| ((slab.mean - trend.pivot).abs(), slab.variance.sqrt()));
        offset.filter(|(offset, sd)| offset > sd).map_or(0.0, |(offset, _)| offset)
    }

    pub fn validate(&self, dimensions: usize) -> Result<()> {
        self.mixture.validate(dimensions)?;
        let has_atom = || self.mixture.bulk().any(|kernel| ScalarKernel::of(kernel).is_zero());
        let is_sound = |trend: &Trend| {
            dimensions == 1
                && trend.is_sound()
                && self.mixture.scaling().is_none()
                && (trend.slight_noise.is_none() || has_atom())
        };
        require(self.trend.as_ref().is_none_or(is_sound), "the noise trend is out of range")
    }
}
