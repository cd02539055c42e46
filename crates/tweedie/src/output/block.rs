//! The way in: a block of rows and an estimate of p give a block of results.

use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::counts::CountMixture;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::interface::Density;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::numeric::simd::Level;

use crate::output::request::Request;
use crate::output::result_block::ResultBlock;
use crate::output::writer::write;
use crate::posterior::Posteriors;
use crate::posterior::counts::OfCounts;
use crate::posterior::density::FromDensity;
use crate::posterior::estimated_errors::OverNoiseLevels;
use crate::posterior::lanes::InLanes;

/// An estimate of p.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Mixture(&'a Mixture),
    /// It needs one noise for all rows, each of which is complete or wholly missing.
    Density(&'a dyn Density),
    Counts(&'a CountMixture),
}

impl<'a> From<&'a Estimate> for Source<'a> {
    fn from(estimate: &'a Estimate) -> Self {
        match estimate {
            Estimate::Mixture(mixture) => Self::Mixture(mixture),
            Estimate::Kde(kde) => Self::Density(kde.as_ref()),
            Estimate::Counts(mixture) => Self::Counts(mixture),
        }
    }
}

impl Source<'_> {
    /// `number` gives a point's place in the whole input.
    pub fn evaluate(self, points: &Points, request: &Request, number: &dyn Fn(usize) -> u64) -> ResultBlock {
        self.evaluate_at_level(Level::best(), points, request, number)
    }

    pub fn evaluate_at_level(
        self,
        level: Level,
        points: &Points,
        request: &Request,
        number: &dyn Fn(usize) -> u64,
    ) -> ResultBlock {
        let write = |posteriors: &dyn Posteriors| write(level, posteriors, points, request, number);
        match self {
            Self::Counts(mixture) => write(&OfCounts { mixture, points }),
            Self::Mixture(mixture @ Mixture { noise_law: Some(law), .. })
                if points.form == NoiseForm::Estimated =>
            {
                write(&OverNoiseLevels { mixture, law, points })
            }
            Self::Mixture(mixture) => write(&InLanes { mixture, points }),
            Self::Density(density) => write(&FromDensity::new(density, points)),
        }
    }
}
