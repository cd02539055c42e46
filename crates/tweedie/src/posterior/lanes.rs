//! The posteriors under a Gaussian mixture prior, with rows in SIMD lanes, whatever the noise.
//!
//! Only the E-step and the moments are compiled for each small dimension. For all other results, the
//! components are copied to a tile, and handed on.

use tweedie_kde::data::points::Points;
use tweedie_kde::density::e_step::moments::MixtureMoments;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::trend::Trend;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::triangle::{self, at, size};
use tweedie_kde::numeric::simd::{Lanes, Simd, Vectorised, WIDEST};

use crate::conjugate::Conjugates;
use crate::output::writer::{Joint, Writer};
use crate::posterior::joint_mixture::JointMixture;
use crate::posterior::normal_mixture::NormalMixture;
use crate::posterior::population::kernel_along;
use crate::posterior::{Posteriors, mode};

/// A tile holds about this many numbers, so that it stays in the first-level cache.
const TILE_NUMBERS: usize = 3072;
/// A kernel that release 1 flagged counts as 0 while its mean square is below the first of these multiples of
/// the row's noise variance. That fades out by the second, where the row can tell the kernel from 0.
const FLAG_FADES: [f64; 2] = [1.0, 4.0];

pub struct InLanes<'a> {
    pub mixture: &'a Mixture,
    pub trend: Option<&'a Trend>,
    pub points: &'a Points,
}

impl Posteriors for InLanes<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let (d, kernels) = (self.points.dimensions(), self.mixture.kernels.len());
        let tile_rows = (TILE_NUMBERS / (kernels * (1 + d + size(d))) / WIDEST).max(1) * WIDEST;
        let Joint { mode, draws, .. } = &writer.joint;
        let wants_components =
            writer.wants_marginals() || writer.contrast().is_some() || mode.is_some() || draws.is_some();
        let tile = wants_components.then(|| JointMixture::zeros(d, kernels, tile_rows));
        writer.level.run(d, Describing { posteriors: self, writer, tile, tile_rows });
    }
}

impl InLanes<'_> {
    #[inline(never)]
    fn hand_on(&self, tile: &mut JointMixture, first_row: usize, rows: usize, writer: &mut Writer<'_>) {
        tile.resize(rows);
        if writer.wants_marginals() {
            for a in 0..tile.dimensions {
                let as_zero = self.flagged_shares(&[a], first_row, rows);
                writer.marginal(first_row, a, &tile.coordinate(a).counting_as_zero(as_zero.as_ref()));
            }
        }
        if let Some(contrast) = writer.contrast() {
            let involved: Vec<usize> = (0..contrast.len()).filter(|&a| contrast[a] != 0.0).collect();
            let (mut means, mut variances) = tile.along(contrast);
            let is_noisy =
                |row: &usize| involved.iter().all(|&a| self.points.noise_entry(first_row + row, a, a) != 0.0);
            // Where the prior is an atom, so is the posterior, which rounding would blur. An outlier's kernel may
            // have been replaced.
            for (k, kernel) in self.mixture.kernels.iter().enumerate().filter(|(_, kernel)| !kernel.outlier) {
                if let (atom, 0.0) = kernel_along(kernel, contrast) {
                    for row in (0..rows).filter(is_noisy) {
                        means.set(row, k, atom);
                        variances.set(row, k, 0.0);
                    }
                }
            }
            let as_zero = self.flagged_shares(&involved, first_row, rows);
            let law =
                NormalMixture::new(&tile.weights, &means, &variances).counting_as_zero(as_zero.as_ref());
            writer.contrast_marginal(first_row, &law);
        }
        let is_known = self.mixture.typical_noise.is_none();
        tile.write_mode(first_row, if is_known { 0.0 } else { mode::MAJORITY }, writer);
        tile.write_draws(first_row, writer);
    }

    /// For a model of release 1: the share of each kernel that counts as 0 in all of these coordinates.
    fn flagged_shares(&self, coordinates: &[usize], first_row: usize, rows: usize) -> Option<Columns> {
        let (kernels, [whole, none]) = (&self.mixture.kernels, FLAG_FADES);
        let is_flagged = |kernel: &Kernel| coordinates.iter().all(|a| kernel.null.contains(a));
        let mut shares = kernels.iter().any(is_flagged).then(|| Columns::zeros(kernels.len(), rows))?;
        for (k, kernel) in kernels.iter().enumerate().filter(|(_, kernel)| is_flagged(kernel)) {
            for row in 0..rows {
                let ratio = |&a: &usize| match self.points.values.get(first_row + row, a).is_nan() {
                    true => 0.0,
                    false => {
                        let square = kernel.mean[a].powi(2) + kernel.covariance[(a, a)];
                        square / self.points.noise_entry(first_row + row, a, a)
                    }
                };
                let largest = coordinates.iter().map(ratio).fold(0.0, f64::max);
                shares.set(row, k, ((none - largest) / (none - whole)).clamp(0.0, 1.0));
            }
        }
        Some(shares)
    }
}

struct Describing<'a, 'w> {
    posteriors: &'a InLanes<'a>,
    writer: &'a mut Writer<'w>,
    tile: Option<JointMixture>,
    tile_rows: usize,
}

impl Vectorised for Describing<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { posteriors, writer, mut tile, tile_rows } = self;
        let (points, joint) = (posteriors.points, &writer.joint);
        let mut responsibilities =
            Responsibilities::<S, D>::new(simd, posteriors.mixture).placed_by(posteriors.trend);
        let (d, mut conjugates) = (responsibilities.dimensions(), Conjugates::new(&responsibilities));
        let wants_posterior = tile.is_some() || joint.wants_moments() || joint.noise.is_some();
        let mut derivatives = None;
        if joint.score.is_some() || joint.hessian.is_some() || joint.noise.is_some() {
            derivatives = Some(MixtureMoments::new(&responsibilities));
        }
        let mut first_row = 0;
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let joint = &mut writer.joint;
            responsibilities.load(points, row);
            write_density(&responsibilities, row, joint);
            if wants_posterior {
                conjugates.update(&responsibilities);
                write_moments(d, &conjugates.moments, row, joint);
            }
            if let Some(derivatives) = &mut derivatives {
                derivatives.differentiate(&responsibilities);
                write_derivatives(&responsibilities, derivatives, &conjugates.moments.mean, row, joint);
            }
            if let Some(tile) = &mut tile {
                store(&responsibilities.of_kernels, row - first_row, &mut tile.weights);
                store(&conjugates.moments.vectors, row - first_row, &mut tile.means);
                store(&conjugates.moments.matrices, row - first_row, &mut tile.covariances);
                let end = points.len().min(row + Lanes::<S>::COUNT);
                if end == points.len() || end - first_row == tile_rows {
                    posteriors.hand_on(tile, first_row, end - first_row, writer);
                    first_row = end;
                }
            }
        }
    }
}

#[inline(always)]
pub fn store<S: Simd>(entries: &[Lanes<S>], row: usize, into: &mut Columns) {
    for (column, &entry) in entries.iter().enumerate() {
        into.store(row, column, entry);
    }
}

#[inline(always)]
fn write_moments<S: Simd, const D: usize>(
    d: usize,
    moments: &MixtureMoments<S, D>,
    row: usize,
    joint: &mut Joint,
) {
    if let Some(mean) = &mut joint.mean {
        store(&moments.mean[..d], row, mean);
    }
    if let Some(variance) = &mut joint.variance {
        for a in 0..d {
            variance.store(row, a, moments.matrix[at(a, a)]);
        }
    }
    if let Some(covariance) = &mut joint.covariance {
        store(&moments.matrix, row, covariance);
    }
}

/// ln p, and P(Yₐ ≤ yₐ) under p.
#[inline(always)]
pub fn write_density<S: Simd, const D: usize>(rows: &Responsibilities<S, D>, row: usize, joint: &mut Joint) {
    let coordinates = &rows.coordinates[..rows.dimensions()];
    if let Some(log_density) = &mut joint.log_density {
        let mut unobserved = coordinates[0].absent;
        for coordinate in &coordinates[1..] {
            unobserved = unobserved & coordinate.absent;
        }
        log_density.store(row, 0, unobserved.select(f64::NAN, rows.log_density()));
    }
    let Some(quantiles) = &mut joint.predictive_quantile else { return };
    for (a, coordinate) in rows.coordinates.iter().enumerate() {
        let mut sum = Lanes::splat(rows.simd, 0.0);
        for k in 0..rows.of_kernels.len() {
            let sd = (rows.spread(k, a, a) + rows.noise[at(a, a)]).sqrt();
            let (below, _, _) = ((rows.values[a] - rows.centre(k, a)) / sd).normal_law();
            sum = below.mul_add(rows.weight(k), sum);
        }
        quantiles.store(row, a, coordinate.absent.select(f64::NAN, sum.min(1.0)));
    }
}

/// p does not depend on a coordinate that is absent.
#[inline(always)]
pub fn write_derivatives<S: Simd, const D: usize>(
    rows: &Responsibilities<S, D>,
    derivatives: &MixtureMoments<S, D>,
    posterior_mean: &[Lanes<S>],
    row: usize,
    joint: &mut Joint,
) {
    for (a, coordinate) in rows.coordinates.iter().enumerate() {
        if let Some(score) = &mut joint.score {
            score.store(row, a, coordinate.absent.select(0.0, derivatives.mean[a]));
        }
        if let Some(hessian) = &mut joint.hessian {
            for b in 0..=a {
                let absent = coordinate.absent | rows.coordinates[b].absent;
                hessian.store(row, at(a, b), absent.select(0.0, derivatives.matrix[at(a, b)]));
            }
        }
        if let Some(noise) = &mut joint.noise {
            // −Σ s keeps its digits where the noise is tiny beside y, which y − mean does not.
            let predicted = -triangle::row_times(rows.dimensions(), &rows.noise, a, &derivatives.mean);
            let residual = coordinate.given - posterior_mean[a];
            noise.store(row, a, (coordinate.vague | coordinate.exact).select(residual, predicted));
        }
    }
}
