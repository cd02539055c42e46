//! Whitens rows that share one noise, and projects them onto the principal components that chance cannot explain.
//!
//! A projected point has one more coordinate: the length of what was left out. That is all that a kernel's floor needs.

use std::ops::Range;

use faer::{Mat, MatRef};
use rand::RngExt;
use rayon::prelude::*;

use super::component::{Form, SpectralKernel, Subspace, column};
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::points::{NoiseForm, Points};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::columns::Columns;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::eigen::Eigen;
use crate::numeric::linalg::{Matrix, add_product, moved, orthonormalise, product};
use crate::numeric::random;
use crate::numeric::whitening::Root;
use crate::progress::Progress;

/// Rows in one matrix product.
const BLOCK: usize = 256;
/// Parallel sums of a second moment; each holds a whole matrix.
const TASKS: usize = 8;

pub struct Projection {
    origin: Vec<f64>,
    noise: Covariance,
    root: Root,
    /// Orthonormal columns in the whitened space.
    basis: Mat<f64>,
    /// The rows' variances along them, in falling order.
    pub variances: Vec<f64>,
    /// The rows from which they were found.
    pub rows: f64,
}

impl Projection {
    /// `points` are complete, and in random order.
    pub fn of(points: &Points, noise: &Covariance, seed: u64, progress: &Progress) -> Result<Self> {
        let d = points.dimensions();
        let is_direct = d <= MAX_DENSE_DIMENSIONS.max(tuning::WIDEST_DIRECT_PCA.min(2 * points.len()));
        let width =
            if is_direct { d } else { (tuning::MOST_COMPONENTS + tuning::OVERSAMPLING).min(points.len()) };
        let products = if width == d { 1 } else { 4 * tuning::POWER_STEPS };
        let count = points
            .len()
            .min((tuning::PCA_WORK / (products * d * width) as f64) as usize)
            .max(points.len().min(4 * d));
        let rows: f64 = (0..count).map(|row| points.weight(row)).sum();
        let mut projection = Self {
            origin: points.values.weighted_means(&points.weights),
            noise: noise.clone(),
            root: Root::of(noise)?,
            basis: Mat::new(),
            variances: Vec::new(),
            rows,
        };
        let (mut span, mut moments) = (None, Mat::new());
        if width == d {
            moments = projection.second_moment(points, count, None, progress)?;
        } else {
            // Randomised subspace iteration (Halko, Martinsson and Tropp).
            let mut generator = random::stream(seed, 0);
            let mut image = Mat::from_fn(d, width, |_, _| generator.random::<f64>() - 0.5);
            for _ in 0..tuning::POWER_STEPS {
                let span = span.insert(orthonormalise(image));
                image = projection.second_moment(points, count, Some(span.as_ref()), progress)?;
                moments = product(span.transpose(), image.as_ref());
            }
        }
        let eigen = Eigen::of(&Matrix::from_fn(width, |a, b| moments[(a, b)] / rows))?;
        // The Marchenko–Pastur edge, and the scale of its fluctuations (Johnstone).
        let roots = 1.0 + (d as f64 / rows).sqrt();
        let scale = roots * ((rows.sqrt().recip() + (d as f64).sqrt().recip()).cbrt() / rows.sqrt());
        let edge = roots * roots + tuning::EDGE_MARGIN * scale;
        let signal = eigen.values.iter().rev().take_while(|&&variance| variance > edge);
        projection.variances = signal.take(tuning::MOST_COMPONENTS).copied().collect();
        let axes = Mat::from_fn(width, projection.variances.len(), |a, j| eigen.vectors[(width - 1 - j, a)]);
        projection.basis = span.map_or_else(|| axes.clone(), |span| product(span.as_ref(), axes.as_ref()));
        Ok(projection)
    }

    /// The whitened rows of a block, as columns.
    fn whitened(&self, points: &Points, rows: Range<usize>) -> Mat<f64> {
        let mut block = Mat::zeros(self.origin.len(), rows.len());
        for (i, row) in rows.enumerate() {
            let values = points.values.values_of(row).zip(&self.origin);
            block
                .col_as_slice_mut(i)
                .iter_mut()
                .zip(values)
                .for_each(|(entry, (value, origin))| *entry = value - origin);
        }
        self.root.whiten(block)
    }

    /// Σ w x xᵀ over the first `count` whitened rows, times `span` if there is one.
    fn second_moment(
        &self,
        points: &Points,
        count: usize,
        span: Option<MatRef<'_, f64>>,
        progress: &Progress,
    ) -> Result<Mat<f64>> {
        let (d, length) = (self.origin.len(), count.div_ceil(TASKS).next_multiple_of(BLOCK));
        let task = |task: usize| {
            let mut sum = Mat::zeros(d, span.map_or(d, |span| span.ncols()));
            for first in (task * length..count.min((task + 1) * length)).step_by(BLOCK) {
                progress.check()?;
                let mut block = self.whitened(points, first..count.min(first + BLOCK));
                for i in (0..block.ncols()).filter(|i| points.weight(first + i) != 1.0) {
                    block
                        .col_as_slice_mut(i)
                        .iter_mut()
                        .for_each(|entry| *entry *= points.weight(first + i).sqrt());
                }
                let along = span.map(|span| product(block.transpose(), span));
                add_product(
                    sum.as_mut(),
                    block.as_ref(),
                    along.as_ref().map_or(block.transpose(), Mat::as_ref),
                );
            }
            Ok(sum)
        };
        let sums = (0..count.div_ceil(length)).into_par_iter().map(task).collect::<Result<Vec<_>>>()?;
        Ok(Mat::from_fn(d, sums[0].ncols(), |a, j| sums.iter().map(|sum| sum[(a, j)]).sum()))
    }

    pub fn subspace(&self) -> Subspace {
        Subspace { inside: self.basis.ncols(), outside: self.origin.len() - self.basis.ncols(), span: None }
    }

    /// The projected points, which have unit noise.
    pub fn apply(&self, points: &Points, progress: &Progress) -> Result<Points> {
        let (m, outside) = (self.basis.ncols(), self.subspace().outside);
        let mut projected = Points::new(m + 1, NoiseForm::Shared(Covariance::diagonal(vec![1.0; m + 1])));
        let block = |index: usize| {
            progress.check()?;
            let block = self.whitened(points, index * BLOCK..points.len().min((index + 1) * BLOCK));
            let (along, mut values) = (product(self.basis.transpose(), block.as_ref()), Columns::new(m + 1));
            let mut row = vec![0.0; m + 1];
            for i in 0..block.ncols() {
                row[..m].copy_from_slice(along.col_as_slice(i));
                let left = if outside > 0 {
                    squared_norm(block.col_as_slice(i)) - squared_norm(&row[..m])
                } else {
                    0.0
                };
                row[m] = left.abs().sqrt();
                values.push(&row);
            }
            Ok(values)
        };
        let blocks =
            (0..points.len().div_ceil(BLOCK)).into_par_iter().map(block).collect::<Result<Vec<_>>>()?;
        projected.values.reserve(points.len());
        blocks.into_iter().for_each(|values| projected.values.append(values));
        projected.noise.resize(points.len());
        projected.weights = points.weights.clone();
        Ok(projected)
    }

    /// The one kernel of all the projected points.
    pub fn whole(&self, projected: &Points) -> SpectralKernel {
        let (Subspace { inside: m, outside, .. }, rows) = (self.subspace(), projected.total_weight());
        let squares: f64 = (0..projected.len())
            .map(|row| projected.weight(row) * projected.values.get(row, m).powi(2))
            .sum();
        let rest = squares / rows / outside.max(1) as f64;
        let floor = rest.max(1.0);
        SpectralKernel {
            weight: rows,
            rows,
            mean: vec![0.0; m],
            noise: Covariance::diagonal(vec![1.0; m]),
            axes: Mat::identity(m, m),
            variances: self.variances.iter().map(|variance| variance.max(floor)).collect(),
            floor,
            rest: [1.0, rest],
            form: Form { rank: m, has_floor: floor > 1.0 },
        }
    }

    /// A component of the projected points, in the data's coordinates.
    pub fn lift(&self, component: &SpectralKernel) -> SpectralKernel {
        let lifted = |vectors: &Mat<f64>| self.root.colour(product(self.basis.as_ref(), vectors.as_ref()));
        SpectralKernel {
            mean: moved(&self.origin, 1.0, lifted(&column(&component.mean)).col_as_slice(0)),
            noise: self.noise.clone(),
            axes: lifted(&component.axes),
            variances: component.variances.clone(),
            ..*component
        }
    }

    /// The share of each whitened coordinate that lies in the subspace.
    pub fn leverages(&self) -> Vec<f64> {
        leverages(&self.basis)
    }
}

/// The diagonal of Q Qᵀ.
pub fn leverages(basis: &Mat<f64>) -> Vec<f64> {
    let mut sums = vec![0.0; basis.nrows()];
    for j in 0..basis.ncols() {
        sums.iter_mut().zip(basis.col_as_slice(j)).for_each(|(sum, entry)| *sum += entry * entry);
    }
    sums
}

/// In four sums, which the compiler can keep in vectors.
fn squared_norm(vector: &[f64]) -> f64 {
    let ((fours, rest), mut sums) = (vector.as_chunks::<4>(), [0.0; 4]);
    fours.iter().for_each(|four| (0..4).for_each(|i| sums[i] += four[i] * four[i]));
    sums.iter().sum::<f64>() + rest.iter().map(|entry| entry * entry).sum::<f64>()
}
