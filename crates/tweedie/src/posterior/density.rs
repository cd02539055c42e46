//! The posteriors from a density that implies no prior. Beyond its moments, each is taken as one normal law.

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis};
use tweedie_kde::data::points::Points;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::numeric::linalg::eigen::Axes;
use tweedie_kde::numeric::simd::WIDEST;
use tweedie_kde::numeric::simd::triangle::size;
use tweedie_kde::{Density, Derivatives};

use crate::formulas::{self, independent};
use crate::output::writer::Writer;
use crate::posterior::Posteriors;
use crate::posterior::joint_mixture::JointMixture;
use crate::posterior::normal_mixture::{NormalMixture, Strided};

/// A variance of 0 can come out this far below it, as a share of the noise variance.
const ROUNDING: f64 = 1e-12;
/// Whole Hessians are asked for in tiles of about this many numbers, to bound memory in many dimensions.
const HESSIAN_NUMBERS: usize = 1 << 21;

/// The rows share one noise, and each is complete or wholly missing.
pub struct FromDensity<'a> {
    density: &'a dyn Density,
    points: &'a Points,
    noise: &'a Covariance,
    noise_is_diagonal: bool,
}

/// ln p and its derivatives at some of the rows.
struct Evaluated {
    rows: Vec<usize>,
    values: Array2<f64>,
    log_density: Array1<f64>,
    score: Array2<f64>,
}

impl<'a> FromDensity<'a> {
    pub fn new(density: &'a dyn Density, points: &'a Points) -> Self {
        let noise = points.form.shared().expect("a density has one noise");
        Self { density, points, noise, noise_is_diagonal: noise.is_diagonal() }
    }

    /// Room for those of the rows that are not missing.
    fn blank(&self, rows: std::ops::Range<usize>) -> Evaluated {
        let rows: Vec<usize> = rows.filter(|&row| !self.points.values.get(row, 0).is_nan()).collect();
        let shape = (rows.len(), self.points.dimensions());
        let values = Array2::from_shape_fn(shape, |(i, a)| self.points.values.get(rows[i], a));
        Evaluated { values, log_density: Array1::zeros(shape.0), score: Array2::zeros(shape), rows }
    }

    /// Writes all that needs only the first derivative, and returns the means.
    fn first_order(&self, at: &Evaluated, i: usize, writer: &mut Writer<'_>) -> Vec<f64> {
        let (row, y, score) = (at.rows[i], at.values.row(i).to_vec(), at.score.row(i).to_vec());
        if at.log_density[i].is_nan() || !score.iter().all(|entry| entry.is_finite()) {
            writer.fail(row);
        }
        let (coordinates, variance) = (0..y.len(), |a| self.noise[(a, a)]);
        let mean: Vec<f64> = match self.noise_is_diagonal {
            true => coordinates
                .clone()
                .map(|a| independent::posterior_mean(y[a], variance(a), score[a]))
                .collect(),
            false => formulas::posterior_mean(&y, self.noise.dense(), &score),
        };
        let joint = &mut writer.joint;
        if joint.noise.is_some() {
            let predicted: Vec<f64> = match self.noise_is_diagonal {
                true => coordinates.map(|a| independent::predicted_noise(variance(a), score[a])).collect(),
                false => formulas::predicted_noise(self.noise.dense(), &score),
            };
            set_row(joint.noise.as_mut(), row, predicted);
        }
        set_row(joint.log_density.as_mut(), row, [at.log_density[i]]);
        set_row(joint.score.as_mut(), row, score);
        set_row(joint.mean.as_mut(), row, mean.iter().copied());
        set_row(joint.mode.as_mut(), row, mean.iter().copied());
        mean
    }

    fn describe_from_score(&self, writer: &mut Writer<'_>) {
        let mut at = self.blank(0..self.points.len());
        self.density.evaluate_score(at.values.view(), at.log_density.view_mut(), at.score.view_mut());
        for i in 0..at.rows.len() {
            self.first_order(&at, i, writer);
        }
    }

    /// Returns false if the density has no quicker way to the Hessian's diagonal.
    fn describe_from_diagonal(&self, writer: &mut Writer<'_>) -> bool {
        let (d, count) = (self.points.dimensions(), self.points.len());
        let mut at = self.blank(0..count);
        let mut diagonal = Array2::zeros(at.score.dim());
        let (log_density, score) = (at.log_density.view_mut(), at.score.view_mut());
        if !self.density.evaluate_diagonal(at.values.view(), log_density, score, diagonal.view_mut()) {
            return false;
        }
        let (mut means, mut variances) = (Columns::zeros(d, count), Columns::zeros(d, count));
        for (i, &row) in at.rows.iter().enumerate() {
            set_row(Some(&mut means), row, self.first_order(&at, i, writer));
            let own = self.variances(row, diagonal.row(i), writer);
            set_row(writer.joint.variance.as_mut(), row, own.iter().copied());
            set_row(Some(&mut variances), row, own);
        }
        let weights = Columns::from_values(std::iter::repeat_n(1.0, count));
        for a in 0..d {
            let [means, variances] =
                [&means, &variances].map(|columns| Strided { columns, first: a, step: d });
            writer.marginal(0, a, &NormalMixture::strided(&weights, means, variances));
        }
        true
    }

    /// Under a diagonal noise. A negative variance is raised to 0.
    fn variances(&self, row: usize, hessian: ArrayView1<'_, f64>, writer: &mut Writer<'_>) -> Vec<f64> {
        let mut added = 0.0;
        let variance = |(a, &entry): (usize, &f64)| {
            let variance = independent::posterior_variance(self.noise[(a, a)], entry);
            added -= if variance < -ROUNDING * self.noise[(a, a)] { variance } else { 0.0 };
            variance.max(0.0)
        };
        let variances = hessian.iter().enumerate().map(variance).collect();
        if !hessian.iter().all(|entry| entry.is_finite()) {
            writer.fail(row);
        } else if added > 0.0 {
            writer.project(row, added);
        }
        variances
    }

    /// An estimated Hessian can make Σ + ΣHΣ indefinite. Its negative eigenvalues, in units of the noise, are
    /// then raised to 0, which gives the nearest covariance.
    fn covariance(&self, row: usize, hessian: &Matrix, writer: &mut Writer<'_>) -> Vec<f64> {
        if hessian.size() == 1 {
            return self.variances(row, hessian.entries().into(), writer);
        }
        if !hessian.entries().iter().all(|entry| entry.is_finite()) {
            writer.fail(row);
            return Vec::new();
        }
        let covariance = formulas::posterior_covariance(self.noise.dense(), hessian);
        if covariance.clone().cholesky().is_some() {
            return covariance.to_triangle();
        }
        let Ok(axes) = Axes::of(&covariance, self.noise.dense()) else {
            writer.fail(row);
            return Vec::new();
        };
        let nearest = axes.rebuild(|variance| variance.max(0.0));
        if axes.variances[0] < -ROUNDING {
            writer.project(row, formulas::mmse(&nearest) - formulas::mmse(&covariance));
        }
        nearest.to_triangle()
    }

    fn describe_from_hessian(&self, rows: std::ops::Range<usize>, writer: &mut Writer<'_>) {
        let (d, first_row) = (self.points.dimensions(), rows.start);
        let (mut tile, mut at) = (JointMixture::zeros(d, 1, rows.len()), self.blank(rows));
        let mut hessians = Array3::zeros((at.rows.len(), d, d));
        let into = Derivatives::new(at.log_density.view_mut(), at.score.view_mut(), hessians.view_mut());
        self.density.evaluate(at.values.view(), into);
        tile.weights.fill(1.0);
        for (i, (&row, hessian)) in at.rows.iter().zip(hessians.axis_iter(Axis(0))).enumerate() {
            set_row(Some(&mut tile.means), row - first_row, self.first_order(&at, i, writer));
            let hessian = Matrix::from_fn(d, |a, b| hessian[(a, b)]);
            let covariance = self.covariance(row, &hessian, writer);
            let joint = &mut writer.joint;
            if joint.hessian.is_some() {
                set_row(joint.hessian.as_mut(), row, hessian.to_triangle());
            }
            set_row(
                joint.variance.as_mut(),
                row,
                (1..=d).map_while(|a| covariance.get(size(a) - 1).copied()),
            );
            set_row(joint.covariance.as_mut(), row, covariance.iter().copied());
            set_row(Some(&mut tile.covariances), row - first_row, covariance);
        }
        (0..d).for_each(|a| writer.marginal(first_row, a, &tile.coordinate(a)));
        if let Some(contrast) = writer.contrast() {
            let (means, variances) = tile.along(contrast);
            writer.contrast_marginal(first_row, &NormalMixture::new(&tile.weights, &means, &variances));
        }
        tile.write_draws(first_row, writer);
    }
}

impl Posteriors for FromDensity<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let (joint, d, count) = (&writer.joint, self.points.dimensions(), self.points.len());
        let needs_whole = [&joint.covariance, &joint.hessian, &joint.draws].into_iter().any(Option::is_some)
            || writer.contrast().is_some();
        if !needs_whole && joint.variance.is_none() && !writer.wants_marginals() {
            self.describe_from_score(writer);
        } else if needs_whole || !self.noise_is_diagonal || !self.describe_from_diagonal(writer) {
            let tile_rows = (HESSIAN_NUMBERS / (d * d) / WIDEST).max(1) * WIDEST;
            for first_row in (0..count).step_by(tile_rows) {
                self.describe_from_hessian(first_row..count.min(first_row + tile_rows), writer);
            }
        }
        if let Some(quantiles) = &mut writer.joint.predictive_quantile {
            let Evaluated { rows, values, score: mut below, .. } = self.blank(0..count);
            self.density.distribution(values.view(), below.view_mut());
            for (&row, below) in rows.iter().zip(below.rows()) {
                set_row(Some(quantiles), row, below.iter().copied());
            }
        }
    }
}

fn set_row(table: Option<&mut Columns>, row: usize, entries: impl IntoIterator<Item = f64>) {
    let Some(table) = table else { return };
    entries.into_iter().enumerate().for_each(|(column, entry)| table.set(row, column, entry));
}
