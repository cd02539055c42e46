//! A KDE's ln p and derivatives: those of its own kernels, joined with those of the outliers' mixture.

use ndarray::{ArrayView2, ArrayViewMut, ArrayViewMut1, ArrayViewMut2, Dimension};

use super::Kde;
use super::whitened::LogDerivatives;
use crate::data::points::{NoiseForm, Points};
use crate::density::e_step::kernel_sum::Order;
use crate::density::e_step::moments::MixtureMoments;
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::interface::{Density, Derivatives};
use crate::density::mixture::Mixture;
use crate::numeric::columns::Columns;
use crate::numeric::simd::triangle::{at, size};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

impl Density for Kde {
    fn dimensions(&self) -> usize {
        self.noise.size()
    }

    fn evaluate(&self, points: ArrayView2<f64>, into: Derivatives) {
        let found = self.differentiate(Level::best(), points, Order::Full);
        fill(into.log_density, &found.log_densities);
        fill(into.score, &found.scores);
        fill(into.hessian, &found.hessians);
    }

    fn evaluate_score(
        &self,
        points: ArrayView2<f64>,
        log_density: ArrayViewMut1<f64>,
        score: ArrayViewMut2<f64>,
    ) {
        let found = self.differentiate(Level::best(), points, Order::First);
        fill(log_density, &found.log_densities);
        fill(score, &found.scores);
    }

    /// Σ + ΣHΣ is always a covariance if the kernels are at least as wide as the noise.
    fn evaluate_diagonal(
        &self,
        points: ArrayView2<f64>,
        log_density: ArrayViewMut1<f64>,
        score: ArrayViewMut2<f64>,
        hessian_diagonal: ArrayViewMut2<f64>,
    ) -> bool {
        if !self.whitened().covers_noise {
            return false;
        }
        let found = self.differentiate(Level::best(), points, Order::Diagonal);
        fill(log_density, &found.log_densities);
        fill(score, &found.scores);
        fill(hessian_diagonal, &found.hessians);
        true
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

fn fill<D: Dimension>(mut array: ArrayViewMut<f64, D>, numbers: &[f64]) {
    array.iter_mut().zip(numbers).for_each(|(place, &number)| *place = number);
}

impl Kde {
    pub fn differentiate(&self, level: Level, points: ArrayView2<f64>, order: Order) -> LogDerivatives {
        let points: Vec<f64> = points.iter().copied().collect();
        let mut bulk = self.whitened().differentiate(level, &points, order);
        if let Some(outliers) = &self.outliers {
            let mut rows = Points::new(self.dimensions(), NoiseForm::Shared(self.noise.clone().into()));
            points.chunks_exact(self.dimensions()).for_each(|row| rows.push(row, &[], 1.0));
            join(&mut bulk, order, &derivatives(level, outliers, &rows), self.outlier_share.ln());
        }
        bulk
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
fn join(into: &mut LogDerivatives, order: Order, other: &Columns, log_weight: f64) {
    let rows = into.log_densities.len().max(1);
    let (d, entries) = (into.scores.len() / rows, into.hessians.len() / rows);
    for (row, log_density) in into.log_densities.iter_mut().enumerate() {
        let logs = [*log_density, other.get(row, d + size(d)) + log_weight];
        let highest = logs[0].max(logs[1]);
        let heights = logs.map(|log| (log - highest).exp());
        let [own, theirs] = heights.map(|height| height / (heights[0] + heights[1]));
        *log_density = highest + (heights[0] + heights[1]).ln();
        let (score, root) = (&mut into.scores[row * d..][..d], (own * theirs).sqrt());
        for (place, entry) in into.hessians[row * entries..][..entries].iter_mut().enumerate() {
            let (a, b) = if order == Order::Full { (place / d, place % d) } else { (place, place) };
            let [gap_a, gap_b] = [a, b].map(|c| root * (score[c] - other.get(row, c)));
            *entry = own * *entry + theirs * other.get(row, d + at(a, b)) + gap_a * gap_b;
        }
        (0..d).for_each(|a| score[a] = own * score[a] + theirs * other.get(row, a));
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
