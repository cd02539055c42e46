//! The principal axes, in units of the noise, along which the rows vary more than noise alone would.

use super::sharpening::Weighted;
use crate::data::points::Points;
use crate::data::summary::Moments;
use crate::error::Result;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::eigen::Axes;
use crate::numeric::linalg::{Matrix, difference, dot, moved};

pub struct Subspace {
    mean: Vec<f64>,
    noise: Matrix,
    /// Each axis u, scaled so that uᵀΣ⁻¹u = 1, and Σ⁻¹u, which gives a row's coordinate along it.
    axes: Vec<[Vec<f64>; 2]>,
    /// The rows' variance along each axis.
    pub variances: Vec<f64>,
    /// The kernels' variance in every other direction.
    rest: f64,
}

impl Subspace {
    pub fn of(points: &Points, noise: &Matrix) -> Result<Self> {
        let (d, moments, precision) = (points.dimensions(), Moments::of(points), noise.inverse()?);
        let (rows, directions) = (moments.weight, Axes::of(&moments.covariance(), noise)?.directions);
        let axes = (0..d).map(|j| [directions.row(j).to_vec(), precision.apply(directions.row(j))]).collect();
        let mut subspace =
            Self { mean: moments.mean, noise: noise.clone(), axes, variances: Vec::new(), rest: 1.0 };

        // The eigenvalues are not used, since beside a huge one they are only rounding.
        let (mut variances, mut farthest) = (vec![0.0; d], vec![0.0_f64; d]);
        for row in 0..points.len() {
            for (j, z) in subspace.coordinates(points, row).enumerate() {
                variances[j] += points.weight(row) * z * z / rows;
                farthest[j] = farthest[j].max(z.abs());
            }
        }
        // A spread-out signal passes the Marchenko–Pastur edge; a rare one passes the universal threshold.
        let edge = (1.0 + (d as f64 / rows).sqrt()).powi(2);
        let threshold = (2.0 * (rows * d as f64).max(1.0).ln()).sqrt() + 1.0;
        let (signal, rest): (Vec<usize>, Vec<usize>) =
            (0..d).partition(|&j| variances[j] > edge || farthest[j] > threshold);
        subspace.axes = signal.iter().map(|&j| subspace.axes[j].clone()).collect();
        subspace.variances = signal.iter().map(|&j| variances[j]).collect();
        if !rest.is_empty() {
            // A signal of one standard error of the pooled variance could have gone unseen.
            let pooled = rest.iter().map(|&j| variances[j]).sum::<f64>() / rest.len() as f64;
            subspace.rest = pooled.max(1.0) + (2.0 / (rows * rest.len() as f64)).sqrt();
        }
        Ok(subspace)
    }

    fn coordinates(&self, points: &Points, row: usize) -> impl Iterator<Item = f64> {
        let offset = difference(&points.values.row(row), &self.mean);
        self.axes.iter().map(move |[_, dual]| dot(dual, &offset))
    }

    pub fn project(&self, points: &Points) -> Weighted {
        let places = (0..points.len()).flat_map(|row| self.coordinates(points, row)).collect();
        Weighted { places, weights: points.weights.column(0) }
    }

    /// The scores along the axes, from a table that starts with those in the data's coordinates.
    pub fn scores(&self, table: &Columns) -> Vec<f64> {
        let along_axes = |row: usize| {
            let score: Vec<f64> = (0..self.mean.len()).map(|a| table.get(row, a)).collect();
            self.axes.iter().map(move |[axis, _]| dot(axis, &score))
        };
        (0..table.rows()).flat_map(along_axes).collect()
    }

    /// The kernels' centres in the data's coordinates.
    pub fn lift(&self, kernels: &Weighted) -> Vec<f64> {
        let lifted = |k: usize| {
            let steps = self.axes.iter().zip(kernels.place(k));
            steps.fold(self.mean.clone(), |centre, ([axis, _], &z)| moved(&centre, z, axis))
        };
        (0..kernels.weights.len()).flat_map(lifted).collect()
    }

    /// The covariance of a kernel that has these variances along the axes.
    pub fn covariance(&self, variances: &[f64]) -> Matrix {
        let mut covariance = self.noise.clone().scaled(self.rest);
        for ([axis, _], variance) in self.axes.iter().zip(variances) {
            covariance.add_outer(variance - self.rest, axis);
        }
        covariance
    }
}
