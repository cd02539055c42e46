//! The way in: a block of rows and an estimate of p give a block of results.

use tweedie_kde::Density;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::counts::CountMixture;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::density::noise_law::NoiseLaw;
use tweedie_kde::density::product::Product;
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::density::trend::Trend;
use tweedie_kde::numeric::simd::Level;

use crate::output::request::Request;
use crate::output::result_block::ResultBlock;
use crate::output::writer::write;
use crate::posterior::Posteriors;
use crate::posterior::counts::OfCounts;
use crate::posterior::density::FromDensity;
use crate::posterior::estimated_errors::OverNoiseLevels;
use crate::posterior::independent::Independent;
use crate::posterior::lanes::InLanes;
use crate::posterior::products::ByProducts;
use crate::posterior::products::prepared::Prepared;
use crate::posterior::propagated::Propagated;
use crate::posterior::woodbury::ByWoodbury;

/// An estimate of p.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Mixture(&'a Mixture),
    Trended(&'a Mixture, &'a Trend),
    EstimatedErrors(&'a RowPrior, &'a NoiseLaw),
    Product(&'a Product),
    /// For rows that have the noise for which it was prepared.
    Prepared(&'a Mixture, &'a Prepared),
    /// It needs one noise for all rows, each of which is complete or wholly missing.
    Density(&'a dyn Density),
    Counts(&'a CountMixture),
}

impl<'a> From<&'a RowPrior> for Source<'a> {
    fn from(RowPrior { mixture, trend }: &'a RowPrior) -> Self {
        trend.as_ref().map_or(Self::Mixture(mixture), |trend| Self::Trended(mixture, trend))
    }
}

impl<'a> From<&'a Estimate> for Source<'a> {
    fn from(estimate: &'a Estimate) -> Self {
        match estimate {
            Estimate::Normal(prior) => prior.into(),
            Estimate::EstimatedErrors(prior, law) => Self::EstimatedErrors(prior, law),
            Estimate::Product(product) => Self::Product(product),
            Estimate::Kde(kde) => Self::Density(kde.as_ref()),
            Estimate::Counts(mixture) => Self::Counts(mixture),
        }
    }
}

impl<'a> Source<'a> {
    /// What would otherwise be worked out for each block of rows with this noise.
    pub fn prepare(self, form: &NoiseForm) -> Option<Prepared> {
        match self {
            Self::Mixture(mixture) => Prepared::new(mixture, form),
            _ => None,
        }
    }

    /// With what [`prepare`](Self::prepare) gave.
    pub fn with(self, prepared: Option<&'a Prepared>) -> Self {
        match (self, prepared) {
            (Self::Mixture(mixture), Some(prepared)) => Self::Prepared(mixture, prepared),
            _ => self,
        }
    }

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
            Self::Trended(mixture, trend) => write(&InLanes { mixture, trend: Some(trend), points }),
            Self::EstimatedErrors(prior, law) if points.form == NoiseForm::Estimated => {
                write(&OverNoiseLevels { prior, law, points })
            }
            Self::EstimatedErrors(prior, _) => {
                Self::from(prior).evaluate_at_level(level, points, request, number)
            }
            Self::Product(product) if points.form.is_diagonal() => {
                write(&Independent { priors: &product.columns, points })
            }
            Self::Product(product) if product.propagates => {
                write(&Propagated(Independent { priors: &product.columns, points }))
            }
            Self::Product(product) => {
                Self::Mixture(&product.joint).evaluate_at_level(level, points, request, number)
            }
            Self::Mixture(mixture) => match Prepared::new(mixture, &points.form) {
                Some(prepared) => {
                    Source::Prepared(mixture, &prepared).evaluate_at_level(level, points, request, number)
                }
                None => Evaluation { level, mixture, request }.by_woodbury(points, number),
            },
            Self::Prepared(mixture, prepared) => {
                let (posteriors, evaluation) =
                    (ByProducts::new(mixture, prepared, points), Evaluation { level, mixture, request });
                evaluation.passing_on(
                    &posteriors,
                    &posteriors.unserved(),
                    Evaluation::by_woodbury,
                    points,
                    number,
                )
            }
            Self::Density(density) => write(&FromDensity::new(density, points)),
        }
    }
}

/// A mixture's results. Each back end passes on only the rows that it cannot serve, so that such a row neither
/// slows its neighbours nor changes their bits.
struct Evaluation<'a> {
    level: Level,
    mixture: &'a Mixture,
    request: &'a Request,
}

type Numbering<'a> = &'a dyn Fn(usize) -> u64;

impl Evaluation<'_> {
    fn by_woodbury(&self, points: &Points, number: Numbering<'_>) -> ResultBlock {
        match ByWoodbury::new(self.mixture, points) {
            Some(posteriors) => {
                self.passing_on(&posteriors, &posteriors.unserved(), Self::in_lanes, points, number)
            }
            None => self.in_lanes(points, number),
        }
    }

    fn in_lanes(&self, points: &Points, number: Numbering<'_>) -> ResultBlock {
        write(
            self.level,
            &InLanes { mixture: self.mixture, trend: None, points },
            points,
            self.request,
            number,
        )
    }

    fn passing_on(
        &self,
        posteriors: &dyn Posteriors,
        rows: &[usize],
        next: fn(&Self, &Points, Numbering<'_>) -> ResultBlock,
        points: &Points,
        number: Numbering<'_>,
    ) -> ResultBlock {
        if !rows.is_empty() && rows.len() == points.len() {
            return next(self, points, number);
        }
        let mut block = write(self.level, posteriors, points, self.request, number);
        if !rows.is_empty() {
            let redone =
                next(self, &points.select(rows.iter().copied()), &|point| number(rows[point])).columns;
            for (point, &row) in rows.iter().enumerate() {
                redone
                    .values_of(point)
                    .enumerate()
                    .for_each(|(column, result)| block.columns.set(row, column, result));
            }
        }
        block
    }
}
