//! The automatic KDE: kernels on well-spread rows of the signal's subspace, sharpened by EM.
//!
//! The number of kernels, the bandwidth and the number of steps are those whose score is nearest to
//! that of a quick `deconv` pilot. No kernel is narrower than the noise, so no variance is negative.

mod search;
mod seeding;
mod sharpening;
mod subspace;

use search::BandwidthSearch;
use sharpening::Weighted;
use subspace::Subspace;

use crate::data::cells::Pooling;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::Observations;
use crate::density::kde::Kde;
use crate::density::kde::evaluate::derivatives;
use crate::density::mixture::Mixture;
use crate::error::Result;
use crate::estimators::deconv;
use crate::estimators::deconv::multivariate::{Effort, grid};
use crate::estimators::partition::Partition;
use crate::estimators::tuning::kde::{CELL_WIDTH, JUDGED_POINTS, POLISHED_NUMBERS, SEARCHED_POINTS};
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::Level;
use crate::progress::Progress;
use crate::settings::Settings;

pub fn automatic(
    observations: &Observations,
    partition: &Partition,
    noise: &Matrix,
    settings: &Settings,
    progress: &Progress,
) -> Result<Kde> {
    let pilot = deconv::fit(observations, partition, settings, Effort::Quick, progress)?.prior.mixture;
    let bulk = bulk(observations, partition, noise);
    let subspace = Subspace::of(&bulk, noise)?;
    let mut kernels = Weighted { places: Vec::new(), weights: vec![1.0] };
    let mut variances = Vec::new();
    if !subspace.variances.is_empty() {
        let judged = bulk.select((0..bulk.len()).step_by(bulk.len().div_ceil(JUDGED_POINTS)));
        let pilot_scores = subspace.scores(&derivatives(Level::best(), &pilot, &judged));
        let judged = subspace.project(&judged);
        let search = BandwidthSearch { variances: &subspace.variances, judged, pilot_scores, progress };

        let cells = observations.cells.is_empty().then(|| grid::binned(&bulk, CELL_WIDTH)).flatten();
        let cells = cells.filter(|cells| cells.len() <= SEARCHED_POINTS);
        let is_sample = cells.is_none() && bulk.len() > SEARCHED_POINTS;
        let searched = cells.unwrap_or_else(|| bulk.first(SEARCHED_POINTS));
        let within_cells = 1.0 - searched.noise_entry(0, 0, 0) / noise[(0, 0)];
        let mut best = search.run(&subspace.project(&searched), within_cells, settings.seed)?;
        if is_sample {
            best = search.polish(best, &subspace.project(&bulk))?;
        }
        (kernels, variances) = (best.kernels, best.variances);
    }
    let (centres, covariance) = (subspace.lift(&kernels), subspace.covariance(&variances));
    covariance.ridged_cholesky()?;
    let mut kde = Kde::new(noise, covariance, centres, kernels.weights);
    let outliers = Mixture::new(pilot.kernels.into_iter().filter(|kernel| kernel.outlier).collect());
    kde.outlier_share = outliers.kernels.iter().map(|kernel| kernel.weight).sum();
    kde.outliers = Some(outliers.normalised());
    Ok(kde)
}

/// The rows that are not far outliers: in 1-D two points for each cell, and otherwise a bounded sample.
fn bulk(observations: &Observations, partition: &Partition, noise: &Matrix) -> Points {
    let mut members: Vec<usize> = partition.bulk().iter().flat_map(|piece| &piece.members).copied().collect();
    members.sort_unstable();
    if observations.cells.is_empty() {
        members.truncate(POLISHED_NUMBERS / noise.size());
        return observations.points.select(members);
    }
    let cells: Vec<_> = members.into_iter().map(|cell| observations.cells[cell]).collect();
    let mut points = Points::new(1, NoiseForm::Shared(noise.clone().into()));
    for cell in
        (Pooling { width: CELL_WIDTH, bands_per_octave: 1.0, most: SEARCHED_POINTS / 2 }).apply(&cells)
    {
        cell.pair().into_iter().for_each(|value| points.push(&[value], &[], cell.count / 2.0));
    }
    points
}
