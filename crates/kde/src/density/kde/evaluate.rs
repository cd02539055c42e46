//! A KDE's ln p and derivatives: the tree's sum in the data's units, joined with the outliers' kernels.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::Kde;
use super::sum::Summer;
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::moments::MixtureMoments;
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::interface::{Density, Derivatives};
use crate::density::mixture::Mixture;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::dot;
use crate::numeric::simd::triangle::{at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

impl Density for Kde {
    fn dimensions(&self) -> usize {
        self.noise.size()
    }

    fn evaluate(&self, points: ArrayView2<f64>, into: Derivatives) {
        self.evaluate_at_level(Level::best(), points, into);
    }

    fn distribution(&self, points: ArrayView2<f64>, mut into: ArrayViewMut2<f64>) {
        for a in 0..self.dimensions() {
            // Each kernel's weight, centre and precision^½ in this coordinate.
            let mut kernels = Columns::new(3);
            let bulk = self.weights.iter().zip(self.centres[a..].iter().step_by(self.dimensions()));
            let bulk = bulk.map(|(weight, &centre)| {
                (weight * (1.0 - self.outlier_share), centre, self.covariance[(a, a)])
            });
            let outliers = self.outliers.iter().flat_map(|outliers| &outliers.kernels).map(|kernel| {
                (
                    kernel.weight * self.outlier_share,
                    kernel.mean[a],
                    kernel.covariance[(a, a)] + self.noise[(a, a)],
                )
            });
            for (weight, centre, variance) in bulk.chain(outliers) {
                kernels.push_padded(&[weight, centre, variance.sqrt().recip()], Some(0.0));
            }
            for (&value, below) in points.column(a).iter().zip(into.column_mut(a)) {
                *below = Level::best().run_as::<1, _>(Below { kernels: &kernels, value });
            }
        }
    }
}

impl Kde {
    pub fn evaluate_at_level(&self, level: Level, points: ArrayView2<f64>, mut into: Derivatives) {
        level.run(self.dimensions(), Summing { kde: self, points, into: &mut into });
        if let Some(outliers) = &self.outliers {
            let mut rows = Points::new(self.dimensions(), NoiseForm::Shared(self.noise.clone().into()));
            points
                .as_standard_layout()
                .rows()
                .into_iter()
                .filter_map(|row| row.to_slice())
                .for_each(|row| rows.push(row, &[], 1.0));
            join(&mut into, &derivatives(level, outliers, &rows), self.outlier_share.ln());
        }
    }
}

struct Summing<'a, 'b, 'c> {
    kde: &'a Kde,
    points: ArrayView2<'c, f64>,
    into: &'a mut Derivatives<'b>,
}

impl Vectorised for Summing<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (d, whitened) = (self.points.ncols(), self.kde.whitened());
        let (whitener, transposed) = (&whitened.whitener, whitened.whitener.transposed());
        let mut summer = Summer::<S, D>::new(simd, &whitened.tree);
        let (mut score, mut half, mut hessian) = (vec![0.0; d], vec![0.0; d], vec![0.0; d * d]);
        let mut places = Vec::with_capacity(self.points.len());
        for y in self.points.rows() {
            places.extend((0..d).map(|a| whitener.row(a).iter().zip(y).map(|(w, y)| w * y).sum::<f64>()));
        }
        let found = whitened.tree.neighbourhoods::<S, D>(simd, &places);
        // Points with near anchors share kernels, which then stay in cache.
        let mut found: Vec<_> = found.into_iter().enumerate().collect();
        found.sort_unstable_by_key(|(_, near)| near.anchor);
        for (row, mut near) in found {
            let log_sum = summer.evaluate(&places[row * d..][..d], &mut near, &mut score, &mut hessian);
            self.into.log_density[row] = log_sum + whitened.log_height;
            // Back from whitened coordinates: Wᵀs and WᵀHW.
            for a in 0..d {
                self.into.score[(row, a)] = dot(transposed.row(a), &score);
                half.iter_mut()
                    .zip(hessian.chunks(d))
                    .for_each(|(half, line)| *half = dot(transposed.row(a), line));
                for b in 0..=a {
                    let entry = dot(&half, transposed.row(b));
                    (self.into.hessian[(row, a, b)], self.into.hessian[(row, b, a)]) = (entry, entry);
                }
            }
        }
    }
}

/// For each point: the score, the triangle of the Hessian, and ln p.
pub fn derivatives(level: Level, mixture: &Mixture, points: &Points) -> Columns {
    level.run(points.dimensions(), Differentiating { mixture, points })
}

struct Differentiating<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
}

impl Vectorised for Differentiating<'_> {
    type Output = Columns;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Columns {
        let mut responsibilities = Responsibilities::<S, D>::new(simd, self.mixture);
        let (mut blend, d) = (MixtureMoments::new(&responsibilities), responsibilities.dimensions());
        let mut table = Columns::zeros(d + size(d) + 1, self.points.len());
        for row in (0..self.points.len()).step_by(Lanes::<S>::COUNT) {
            responsibilities.load(self.points, row);
            blend.differentiate(&responsibilities);
            for (column, &lanes) in blend.mean.iter().chain(&blend.matrix).enumerate() {
                table.store(row, column, lanes);
            }
            table.store(row, d + size(d), responsibilities.log_density());
        }
        table
    }
}

/// Makes `into` the derivatives of its own density plus exp(`log_weight`) times the `other`.
fn join(into: &mut Derivatives, other: &Columns, log_weight: f64) {
    let d = into.score.ncols();
    for row in 0..other.rows() {
        let logs = [into.log_density[row], other.get(row, d + size(d)) + log_weight];
        let highest = logs[0].max(logs[1]);
        let heights = logs.map(|log| (log - highest).exp());
        let [own, theirs] = heights.map(|height| height / (heights[0] + heights[1]));
        into.log_density[row] = highest + (heights[0] + heights[1]).ln();
        for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
            let [gap_a, gap_b] =
                [a, b].map(|c| (own * theirs).sqrt() * (into.score[(row, c)] - other.get(row, c)));
            let entry = &mut into.hessian[(row, a, b)];
            *entry = own * *entry + theirs * other.get(row, d + at(a, b)) + gap_a * gap_b;
        }
        (0..d).for_each(|a| into.score[(row, a)] = own * into.score[(row, a)] + theirs * other.get(row, a));
    }
}

struct Below<'a> {
    kernels: &'a Columns,
    value: f64,
}

impl Vectorised for Below<'_> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> f64 {
        let mut sum = Lanes::splat(simd, 0.0);
        for k in (0..self.kernels.rows()).step_by(Lanes::<S>::COUNT) {
            let (_, above, _) =
                ((self.kernels.load(simd, k, 1) - self.value) * self.kernels.load(simd, k, 2)).normal_law();
            sum = above.mul_add(self.kernels.load(simd, k, 0), sum);
        }
        sum.sum().min(1.0)
    }
}
