//! The posteriors of 1-D rows whose standard errors were estimated. A component is a pair of a kernel and a
//! noise level, and within a level all is as with known noise.

use tweedie_kde::data::points::Points;
use tweedie_kde::density::counts::likelihood::softmax;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::density::noise_law::{LEVELS, NoiseLaw, NoiseLevels};
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Lanes, Simd, Vectorised};

use crate::conjugate::Conjugates;
use crate::output::writer::Writer;
use crate::posterior::Posteriors;
use crate::posterior::normal_mixture::NormalMixture;

/// Rows whose components are handed on together. They then stay in the second-level cache.
const TILE_ROWS: usize = 32;

pub struct OverNoiseLevels<'a> {
    pub prior: &'a RowPrior,
    pub law: &'a NoiseLaw,
    pub points: &'a Points,
}

impl Posteriors for OverNoiseLevels<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let levels = self.law.levels(writer.level, self.points);
        let wants_components =
            writer.wants_marginals() || writer.joint.mode.is_some() || writer.joint.draws.is_some();
        let tile = wants_components
            .then(|| [(); 3].map(|()| Columns::zeros(LEVELS * self.prior.mixture.kernels.len(), TILE_ROWS)));
        writer.level.run_as::<1, _>(Describing {
            prior: self.prior,
            points: self.points,
            levels: &levels,
            writer,
            tile,
        });
    }
}

struct Describing<'a, 'w> {
    prior: &'a RowPrior,
    points: &'a Points,
    levels: &'a NoiseLevels,
    writer: &'a mut Writer<'w>,
    /// The components' weights, means and variances.
    tile: Option<[Columns; 3]>,
}

impl Vectorised for Describing<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { prior: RowPrior { mixture, trend }, points, levels, writer, mut tile } = self;
        let (rows, kernels, zero) =
            (levels.log_weights.rows(), mixture.kernels.len(), Lanes::splat(simd, 0.0));
        let mut at_level = Responsibilities::<S, 1>::new(simd, mixture).placed_by(trend.as_ref());
        let mut conjugates = Conjugates::new(&at_level);
        let joint = &writer.joint;
        let wants_law_of_y =
            [&joint.score, &joint.hessian, &joint.predictive_quantile].iter().any(|table| table.is_some());
        for row in (0..rows).step_by(Lanes::<S>::COUNT) {
            let [mut shares, mut means, mut variances, mut scores, mut curvatures] = [[zero; LEVELS]; 5];
            let (mut quantile, in_tile) = (zero, row % TILE_ROWS);
            at_level.place_as(points, row);
            for j in 0..LEVELS {
                at_level.load(&levels.points[j], row);
                conjugates.update(&at_level);
                let (moments, log_weight) = (&conjugates.moments, levels.log_weights.load(simd, row, j));
                shares[j] = at_level.log_density() + log_weight;
                (means[j], variances[j]) = (moments.mean[0], moments.matrix[0]);
                for k in 0..kernels {
                    let share = at_level.of_kernels[k];
                    if let Some(tile) = &mut tile {
                        for (table, entry) in
                            tile.iter_mut().zip([share, moments.vectors[k], moments.matrices[k]])
                        {
                            table.store(in_tile, j * kernels + k, entry);
                        }
                    }
                    if wants_law_of_y {
                        // p′/p, p″/p and P(Y ≤ y) are each a plain average over the components.
                        let precision = (at_level.spread(k, 0, 0) + at_level.noise[0]).recip();
                        let score = (at_level.centre(k, 0) - at_level.values[0]) * precision;
                        scores[j] += share * score;
                        curvatures[j] += share * (score * score - precision);
                        quantile += (-score / precision.sqrt()).normal_law().0
                            * log_weight.exp()
                            * at_level.weight(k);
                    }
                }
            }
            let log_density = softmax(&mut shares);
            let (mean, score) = (average(&shares, &means), average(&shares, &scores));
            for j in 0..LEVELS {
                variances[j] += (means[j] - mean) * (means[j] - mean);
            }
            let (variance, joint, coordinate) =
                (average(&shares, &variances), &mut writer.joint, at_level.coordinates[0]);
            for (table, result) in [
                (&mut joint.mean, mean),
                (&mut joint.variance, variance),
                (&mut joint.covariance, variance),
                (&mut joint.noise, coordinate.given - mean),
                (&mut joint.log_density, coordinate.absent.select(f64::NAN, log_density)),
                (&mut joint.score, coordinate.absent.select(0.0, score)),
                (
                    &mut joint.hessian,
                    coordinate.absent.select(0.0, average(&shares, &curvatures) - score * score),
                ),
                (&mut joint.predictive_quantile, coordinate.absent.select(f64::NAN, quantile.min(1.0))),
            ] {
                if let Some(table) = table {
                    table.store(row, 0, result);
                }
            }
            let Some(tile) = &mut tile else { continue };
            for component in 0..LEVELS * kernels {
                let weight = tile[0].load(simd, in_tile, component) * shares[component / kernels];
                tile[0].store(in_tile, component, weight);
            }
            let (first_row, end) = (row - in_tile, rows.min(row + Lanes::<S>::COUNT));
            if end == rows || end - first_row == TILE_ROWS {
                tile.iter_mut().for_each(|table| table.resize(end - first_row));
                let mixture = NormalMixture::new(&tile[0], &tile[1], &tile[2]);
                writer.marginal(first_row, 0, &mixture);
                writer.independent_mode_and_draws(first_row, 0, &mixture);
            }
        }
    }
}

#[inline(always)]
fn average<S: Simd>(shares: &[Lanes<S>; LEVELS], terms: &[Lanes<S>; LEVELS]) -> Lanes<S> {
    let mut sum = terms[0].constant(0.0);
    for (&share, &term) in shares.iter().zip(terms) {
        sum = share.mul_add(term, sum);
    }
    sum
}
