//! The automatic KDE: compressed to a bounded number of kernels, pulled in to keep the sample's
//! variance, and with the bandwidth whose score is nearest to that of a `deconv` pilot.

use ndarray::{Array1, Array2, Array3, Axis};
use rayon::prelude::*;

use crate::data::points::{NoiseForm, Points};
use crate::data::summary::cells::Pooling;
use crate::data::summary::{Moments, Observations};
use crate::density::interface::{Density, Derivatives};
use crate::density::kde::Kde;
use crate::density::kde::evaluate::derivatives;
use crate::density::mixture::Mixture;
use crate::error::Result;
use crate::estimators::deconv;
use crate::estimators::deconv::multivariate::{Effort, grid};
use crate::estimators::populations::Partition;
use crate::estimators::settings::Settings;
use crate::numeric::linalg::{Axes, Matrix, difference, dot, moved};
use crate::numeric::simd::Level;
use crate::progress::Progress;

/// The most kernels, which bounds the cost of a row.
const MOST_KERNELS: usize = 8192;
/// The width of a grid's cells, in noise sds.
const CELL_WIDTH: f64 = 0.4;
/// Points at which the scores are compared.
const JUDGES: usize = 1024;
/// In noise sds. Below this, even a billion rows give a score that is mostly chance.
const NARROWEST: f64 = 0.12;

/// The estimate, and its bandwidth in noise sds.
pub fn automatic(
    observations: &Observations,
    partition: &Partition,
    noise: &Matrix,
    settings: &Settings,
    progress: &Progress,
) -> Result<(Kde, f64)> {
    let (pilot, _) = deconv::fit(observations, partition, settings, Effort::Quick, progress)?;
    let mut members: Vec<usize> =
        partition.bulk().iter().flat_map(|population| &population.members).copied().collect();
    members.sort_unstable();
    let (centres, judges) = if observations.cells.is_empty() {
        let bulk = observations.points.select(members);
        let gridded = grid::binned(&bulk, CELL_WIDTH).filter(|cells| cells.len() <= 2 * MOST_KERNELS);
        (gridded.unwrap_or_else(|| bulk.first(MOST_KERNELS)), thinned(&bulk))
    } else {
        let cells: Vec<_> = members.into_iter().map(|cell| observations.cells[cell]).collect();
        let mut points = Points::new(1, NoiseForm::Shared(noise.clone().into()));
        for cell in (Pooling { width: 0.0, bands_per_octave: 1.0, most: MOST_KERNELS / 2 }).apply(&cells) {
            cell.pair().into_iter().for_each(|value| points.push(&[value], &[], cell.count / 2.0));
        }
        let judges = thinned(&points);
        (points, judges)
    };
    let family = Family::new(centres, noise)?;
    let judge = Judge::new(judges, &pilot, noise);
    let loss = |bandwidth: f64| progress.check().map(|()| (judge.loss(&family.member(bandwidth)), bandwidth));
    let best_of = |bandwidths: Vec<f64>| -> Result<f64> {
        let losses = bandwidths.into_par_iter().map(loss).collect::<Result<Vec<_>>>()?;
        Ok(losses.into_iter().min_by(|x, y| x.0.total_cmp(&y.0)).map_or(family.widest(), |best| best.1))
    };
    let ratio = (family.widest() / NARROWEST).powf(1.0 / 7.0);
    let rough = best_of((0..8).map(|step| family.widest() / ratio.powi(step)).collect())?;
    let nearby = (-2..=2).map(|step| rough * ratio.powf(f64::from(step) / 3.0));
    let bandwidth = best_of(nearby.filter(|&bandwidth| bandwidth <= family.widest()).collect())?;

    let outliers = Mixture::new(pilot.kernels.into_iter().filter(|kernel| kernel.outlier).collect());
    let outlier_share = outliers.kernels.iter().map(|kernel| kernel.weight).sum();
    Ok((Kde { outlier_share, outliers: Some(outliers.normalised()), ..family.member(bandwidth) }, bandwidth))
}

fn thinned(points: &Points) -> Points {
    points.select((0..points.len()).step_by(points.len().div_ceil(JUDGES)))
}

/// The KDEs of every bandwidth. Each has the sample's mean and covariance, so the widest is the Gaussian fit.
struct Family<'a> {
    centres: Points,
    noise: &'a Matrix,
    precision: Matrix,
    mean: Vec<f64>,
    /// Of the centres.
    axes: Axes,
    /// The variance, in units of the noise, that binning took from the centres.
    lost: f64,
}

impl<'a> Family<'a> {
    fn new(centres: Points, noise: &'a Matrix) -> Result<Self> {
        let moments = Moments::of(&centres);
        let lost = 1.0 - centres.noise_entry(0, 0, 0) / noise[(0, 0)];
        let (axes, precision) = (Axes::of(&moments.covariance(), noise)?, noise.inverse()?);
        Ok(Self { axes, mean: moments.mean, centres, noise, precision, lost })
    }

    /// The variance of p along an axis; p is never narrower than the noise.
    fn target(&self, variance: f64) -> f64 {
        (variance + self.lost).max(1.0)
    }

    fn widest(&self) -> f64 {
        self.target(self.axes.variances[self.mean.len() - 1]).sqrt()
    }

    fn member(&self, bandwidth: f64) -> Kde {
        let kernel = |variance: f64| {
            (bandwidth * bandwidth).max(self.target(variance) - variance).min(self.target(variance))
        };
        let kept = |variance: f64| {
            ((self.target(variance) - kernel(variance)) / variance.max(f64::MIN_POSITIVE)).sqrt()
        };
        let pull = self.axes.rebuild(|variance| kept(variance) - 1.0).times_transposed(&self.precision);
        let mut kde = Kde::new(self.noise, self.axes.rebuild(kernel), &self.centres);
        if self.axes.variances.iter().all(|&variance| kept(variance) < 1e-6) {
            (kde.centres, kde.weights) = (self.mean.clone(), vec![1.0]);
        }
        for centre in kde.centres.chunks_mut(self.mean.len()) {
            let pulled = moved(centre, 1.0, &pull.apply(&difference(centre, &self.mean)));
            centre.copy_from_slice(&pulled);
        }
        kde
    }
}

struct Judge<'a> {
    places: Array2<f64>,
    weights: Vec<f64>,
    scores: Array2<f64>,
    noise: &'a Matrix,
}

impl<'a> Judge<'a> {
    fn new(points: Points, pilot: &Mixture, noise: &'a Matrix) -> Self {
        let (shape, table) =
            ((points.len(), points.dimensions()), derivatives(Level::best(), pilot, &points));
        Self {
            places: Array2::from_shape_fn(shape, |(row, a)| points.values.get(row, a)),
            weights: (0..points.len()).map(|row| points.weight(row)).collect(),
            scores: Array2::from_shape_fn(shape, |(row, a)| table.get(row, a)),
            noise,
        }
    }

    /// The squared distance between the two posterior means, in noise sds.
    fn loss(&self, kde: &Kde) -> f64 {
        let (n, d) = self.places.dim();
        let (mut logs, mut scores, mut hessians) =
            (Array1::zeros(n), Array2::zeros((n, d)), Array3::zeros((n, d, d)));
        kde.evaluate(
            self.places.view(),
            Derivatives::new(logs.view_mut(), scores.view_mut(), hessians.view_mut()),
        );
        let distances = (scores - &self.scores)
            .map_axis(Axis(1), |gap| dot(&gap.to_vec(), &self.noise.apply(&gap.to_vec())));
        distances.iter().zip(&self.weights).map(|(distance, weight)| distance * weight).sum()
    }
}
