//! The posteriors of complete rows that share a noise, by matrix products. With t a row's scores under a kernel, the
//! Gaussian case reads mean = gain∘y + (1 − gain)∘m + B t; [`prepared`] finds the gains and B.

pub mod prepared;

use prepared::{Conjugate, Prepared};
use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::data::MAX_DENSE_DIMENSIONS;
use tweedie_kde::data::points::Points;
use tweedie_kde::density::e_step::products::{BATCH, Products};
use tweedie_kde::density::e_step::table::ResponsibilityTable;
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::linalg::{Matrix, dot};
use tweedie_kde::numeric::simd::tile;
use tweedie_kde::numeric::simd::{Lanes, Simd, Vectorised, WIDEST};

use crate::output::writer::{Joint, Writer};
use crate::posterior::Posteriors;
use crate::posterior::lanes::InLanes;
use crate::posterior::marginal::choose;
use crate::posterior::normal_mixture::NormalMixture;
use crate::posterior::population::kernel_along;

/// A kernel with less responsibility for a row adds nothing to its moments. Tails count every kernel.
pub const NEGLIGIBLE: f64 = 1e-13;

pub struct ByProducts<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    noise: &'a [f64],
    noise_precision: Option<&'a Matrix>,
    products: &'a Products,
    conjugates: &'a [Conjugate],
}

impl<'a> ByProducts<'a> {
    pub fn new(
        mixture: &'a Mixture,
        Prepared { variances, precision, products, conjugates, .. }: &'a Prepared,
        points: &'a Points,
    ) -> Self {
        Self { mixture, points, noise: variances, noise_precision: precision.as_ref(), products, conjugates }
    }

    /// The rows with gaps, whose results mean nothing.
    pub fn unserved(&self) -> Vec<usize> {
        let gaps = |row: usize| self.points.values.values_of(row).filter(|value| value.is_nan()).count();
        let rows = 0..if self.points.has_gaps() { self.points.len() } else { 0 };
        rows.filter(|&row| (1..self.noise.len()).contains(&gaps(row))).collect()
    }

    /// The results that need d × d matrices come from the lanes, as do the draws, which then do not depend on
    /// what else is asked for. Returns whether draws are left to do.
    fn hand_to_lanes(&self, writer: &mut Writer<'_>) -> bool {
        if self.noise.len() > MAX_DENSE_DIMENSIONS {
            return writer.joint.draws.is_some();
        }
        if writer.joint.wants_matrices() || self.is_dense_contrast(writer) {
            InLanes { trend: None, mixture: self.mixture, points: self.points }.describe(writer);
        }
        false
    }

    fn is_dense_contrast(&self, writer: &Writer<'_>) -> bool {
        self.products.is_dense && writer.contrast().is_some()
    }

    /// The law of Σ weight·Xₐ over `terms`, for the group of rows that starts at `at` in the table.
    fn law(
        &self,
        table: &ResponsibilityTable,
        at: usize,
        terms: &[(usize, f64)],
        held: &[usize],
        into: &mut [Columns; 2],
    ) {
        let values = self.points.values.group(table.rows.start + at);
        let mut combined = Vec::new();
        for (column, &k) in held.iter().enumerate() {
            let (kernel, conjugate) = (&self.products.kernels[k], &self.conjugates[k]);
            let (mut mean, mut variance, rank) = ([0.0; WIDEST], 0.0, kernel.scores.len());
            combined.clear();
            combined.resize(rank, 0.0);
            for &(a, weight) in terms {
                let [gain, rest] = conjugate.gains[a];
                mean.iter_mut()
                    .zip(values[a].0)
                    .for_each(|(mean, y)| *mean += weight * (gain * y + rest * kernel.mean[a]));
                variance += weight * weight * gain * self.noise[a];
                combined
                    .iter_mut()
                    .zip(&conjugate.loadings[a * rank..])
                    .for_each(|(sum, loading)| *sum += weight * loading);
            }
            for (j, loading) in kernel.scores.clone().zip(&combined) {
                mean.iter_mut()
                    .zip(&table.padded_scores(j)[at..][..WIDEST])
                    .for_each(|(mean, score)| *mean += loading * score);
                variance += loading * loading;
            }
            if let [(a, weight)] = *terms {
                variance = weight * weight * conjugate.variances[a];
            }
            (into[0].group_mut(0)[column].0, into[1].group_mut(0)[column].0) = (mean, [variance; WIDEST]);
        }
    }

    fn write_laws(&self, table: &ResponsibilityTable, writer: &mut Writer<'_>) {
        for at in (0..table.rows.len()).step_by(WIDEST) {
            let (first_row, rows) = (table.rows.start + at, WIDEST.min(table.rows.len() - at));
            let group = |k: usize| &table.padded_responsibilities(k)[at..][..WIDEST];
            let held: Vec<usize> =
                (0..self.conjugates.len()).filter(|&k| group(k).iter().any(|&r| r > 0.0)).collect();
            if held.is_empty() {
                continue;
            }
            let [mut weights, means, variances] = [(); 3].map(|()| Columns::zeros(held.len(), rows));
            weights
                .group_mut(0)
                .iter_mut()
                .zip(&held)
                .for_each(|(line, &k)| line.0.copy_from_slice(group(k)));
            let mut law = [means, variances];
            if let Some(contrast) = writer.contrast() {
                let terms: Vec<(usize, f64)> =
                    contrast.iter().copied().enumerate().filter(|term| term.1 != 0.0).collect();
                self.law(table, at, &terms, &held, &mut law);
                // Where the prior is an atom, so is the posterior, which rounding would blur.
                for (column, &k) in held.iter().enumerate() {
                    if let (atom, 0.0) = kernel_along(&self.mixture.kernels[k], contrast) {
                        (law[0].group_mut(0)[column].0, law[1].group_mut(0)[column].0) =
                            ([atom; WIDEST], [0.0; WIDEST]);
                    }
                }
                writer.contrast_marginal(first_row, &NormalMixture::new(&weights, &law[0], &law[1]));
                continue;
            }
            for a in 0..self.noise.len() {
                self.law(table, at, &[(a, 1.0)], &held, &mut law);
                writer.marginal(first_row, a, &NormalMixture::new(&weights, &law[0], &law[1]));
            }
        }
    }

    /// First a kernel, then its factors, then each coordinate's own part.
    fn write_draws(&self, table: &ResponsibilityTable, writer: &mut Writer<'_>) {
        let d = self.noise.len();
        for (at, row) in table.rows.clone().enumerate() {
            let (mut generator, count) = (writer.stream(row), writer.draw_count());
            let Some(draws) = &mut writer.joint.draws else { return };
            for draw in 0..count {
                let k = choose(
                    (0..self.conjugates.len()).map(|k| table.responsibilities(k)[at]),
                    generator.random(),
                );
                let (kernel, conjugate) = (&self.products.kernels[k], &self.conjugates[k]);
                let mut normal = || generator.sample::<f64, _>(StandardNormal);
                let factors: Vec<f64> =
                    kernel.scores.clone().map(|j| table.padded_scores(j)[at] + normal()).collect();
                for (a, y) in self.points.values.values_of(row).enumerate() {
                    let [gain, rest] = conjugate.gains[a];
                    let own = gain * y + rest * kernel.mean[a] + (gain * self.noise[a]).sqrt() * normal();
                    draws.set(
                        row,
                        draw * d + a,
                        own + dot(&factors, &conjugate.loadings[a * factors.len()..]),
                    );
                }
            }
        }
    }
}

impl Posteriors for ByProducts<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let (wants_draws, level, n) = (self.hand_to_lanes(writer), writer.level, self.points.len());
        let mut table = ResponsibilityTable::new(0..BATCH, self.conjugates.len(), self.products.scores());
        for first in (0..n).step_by(BATCH) {
            table.rows = first..n.min(first + BATCH);
            self.products.fill(level, self.points, &mut table);
            let Joint { mean, variance, log_density, score, noise, .. } = &mut writer.joint;
            if let Some(log_density) = log_density {
                table
                    .rows
                    .clone()
                    .zip(table.log_densities())
                    .for_each(|(row, &log)| log_density.set(row, 0, log));
            }
            for (of_noise, outputs) in [(false, [mean, variance]), (true, [noise, score])] {
                if outputs.iter().any(|output| output.is_some()) {
                    level.run_as::<0, _>(Averaging { posteriors: self, table: &table, of_noise, outputs });
                }
            }
            if (writer.wants_marginals() || writer.contrast().is_some()) && !self.is_dense_contrast(writer) {
                self.write_laws(&table, writer);
            }
            if wants_draws {
                self.write_draws(&table, writer);
            }
        }
        write_predictive_quantiles(self.mixture, self.points, writer);
    }
}

/// The mean and variance of X over the kernels, by West's update, which does not cancel. Or the mean of the noise,
/// (1 − gain)∘(y − m) − B t, which keeps its digits where y − mean would not, and with it the score.
struct Averaging<'a> {
    posteriors: &'a ByProducts<'a>,
    table: &'a ResponsibilityTable,
    of_noise: bool,
    outputs: [&'a mut Option<Columns>; 2],
}

impl Vectorised for Averaging<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { posteriors, table, of_noise, outputs: [first, second] } = self;
        let (d, zero, count) = (posteriors.noise.len(), [Lanes::splat(simd, 0.0); 2], Lanes::<S>::COUNT);
        let (tiles, wants_variance) = (table.rows.len().div_ceil(2 * count), !of_noise && second.is_some());
        let (mut values, mut means) = (vec![zero; tiles * d], vec![zero; tiles * d]);
        let mut variances = vec![zero; tiles * d];
        let (mut totals, mut scores, mut common) = (vec![zero; tiles], Vec::new(), vec![zero; d]);
        for (t, values) in values.chunks_exact_mut(d).enumerate() {
            posteriors.points.values.load_tile(simd, table.rows.start + 2 * count * t, values);
        }
        let sign = if of_noise { -1.0 } else { 1.0 };
        for (k, (kernel, conjugate)) in
            posteriors.products.kernels.iter().zip(posteriors.conjugates).enumerate()
        {
            for (t, total) in totals.iter_mut().enumerate() {
                let (mut weight, mut step) =
                    (tile::load(simd, &table.padded_responsibilities(k)[2 * count * t..]), zero);
                let counts = [weight[0].above(NEGLIGIBLE), weight[1].above(NEGLIGIBLE)];
                if !(counts[0] | counts[1]).any() {
                    continue;
                }
                for u in 0..2 {
                    weight[u] = counts[u].select(weight[u], 0.0);
                    total[u] += weight[u];
                    step[u] = counts[u].select(weight[u] / total[u], 0.0);
                }
                scores.clear();
                for j in kernel.scores.clone() {
                    let score = tile::load(simd, &table.padded_scores(j)[2 * count * t..]);
                    scores.push([score[0] * sign, score[1] * sign]);
                }
                tile::multiply(simd, &conjugate.loadings, &scores, &mut common);
                let (values, means) = (&values[t * d..][..d], &mut means[t * d..][..d]);
                let (centres, gains, common) = (&kernel.mean[..d], &conjugate.gains[..d], &common[..d]);
                let (own_variances, variances) = (&conjugate.variances[..d], &mut variances[t * d..][..d]);
                for a in 0..d {
                    let [gain, rest] = gains[a];
                    for u in 0..2 {
                        let own = match of_noise {
                            true => (values[a][u] - centres[a]).mul_add(rest, common[a][u]),
                            false => values[a][u].mul_add(gain, common[a][u] + rest * centres[a]),
                        };
                        let surprise = own - means[a][u];
                        means[a][u] = step[u].mul_add(surprise, means[a][u]);
                        if wants_variance {
                            let square = (surprise * surprise).mul_add(-step[u] + 1.0, own_variances[a]);
                            variances[a][u] = weight[u].mul_add(square, variances[a][u]);
                        }
                    }
                }
            }
        }
        if of_noise && second.is_some() {
            // Σ⁻¹ times the noise takes the place of the values.
            for (noise, into) in means.chunks_exact(d).zip(values.chunks_exact_mut(d)) {
                match posteriors.noise_precision {
                    Some(precision) => tile::multiply(simd, precision.entries(), noise, into),
                    None => {
                        for ((into, noise), &variance) in into.iter_mut().zip(noise).zip(posteriors.noise) {
                            *into = [noise[0] / variance, noise[1] / variance];
                        }
                    }
                }
            }
        }
        for at in (0..table.rows.len()).step_by(count) {
            let (row, t, u) = (table.rows.start + at, at / (2 * count), at / count % 2);
            for a in 0..d {
                if let Some(first) = first {
                    first.store(row, a, means[t * d + a][u]);
                }
                match second {
                    Some(score) if of_noise => score.store(row, a, -values[t * d + a][u]),
                    Some(variance) => variance.store(row, a, variances[t * d + a][u]),
                    None => {}
                }
            }
        }
    }
}

/// P(Yₐ ≤ yₐ) under p.
pub fn write_predictive_quantiles(mixture: &Mixture, points: &Points, writer: &mut Writer<'_>) {
    if let Some(into) = &mut writer.joint.predictive_quantile {
        writer.level.run_as::<0, _>(Predicting { mixture, points, into });
    }
}

struct Predicting<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    into: &'a mut Columns,
}

impl Vectorised for Predicting<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { mixture, points, into } = self;
        for a in 0..points.dimensions() {
            let law = |kernel: &Kernel| [kernel.weight, kernel.mean[a], kernel.covariance[(a, a)]];
            let laws: Vec<[f64; 3]> = mixture.kernels.iter().map(law).collect();
            for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
                let noise = match points.form.shared() {
                    Some(noise) => Lanes::splat(simd, noise[(a, a)]),
                    None => points.noise.load(simd, row, a),
                };
                let (value, mut sum) = (points.values.load(simd, row, a), Lanes::splat(simd, 0.0));
                for &[weight, mean, variance] in &laws {
                    sum = ((value - mean) / (noise + variance).sqrt()).normal_law().0.mul_add(weight, sum);
                }
                let absent = value.is_nan() | !noise.below(f64::INFINITY);
                into.store(row, a, absent.select(f64::NAN, sum.min(1.0)));
            }
        }
    }
}
