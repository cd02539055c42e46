//! Observations with their noise, ready for the vector loops. Fitting and denoising both use them.

use serde::{Deserialize, Serialize};

use crate::data::family::CountFamily;
use crate::data::row_kinds::{RowCounts, RowKind};
use crate::numeric::columns::Columns;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::Matrix;
use crate::numeric::random::scramble;
use crate::numeric::simd::{WIDEST, triangle};

/// So few are sorted faster than they are divided.
const FEW_PAIRS: usize = 64;

/// How the noise is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NoiseForm {
    /// One covariance for all rows.
    Shared(Covariance),
    /// Each row has a variance for each coordinate.
    Diagonal,
    /// Each row has the lower triangle of a covariance.
    Full,
    /// In 1-D, each row has an estimated variance, and then its degrees of freedom.
    Estimated,
    /// In 1-D, a row's value is its count over its size. It has roughly the variance of that, then the count,
    /// then the size.
    Counts(CountFamily),
}

impl NoiseForm {
    /// How many numbers describe the noise of one row.
    pub fn width(&self, dimensions: usize) -> usize {
        match self {
            Self::Shared(_) => 0,
            Self::Diagonal => dimensions,
            Self::Full => triangle::size(dimensions),
            Self::Estimated => 2,
            Self::Counts(_) => 3,
        }
    }

    /// Where a row's own noise holds entry (a, b), if it does.
    #[inline(always)]
    pub fn position(&self, a: usize, b: usize) -> Option<usize> {
        match self {
            Self::Shared(_) => None,
            Self::Diagonal | Self::Estimated | Self::Counts(_) => (a == b).then_some(a),
            Self::Full => Some(triangle::at(a, b)),
        }
    }

    /// Entry (a, b) of the noise covariance of a row whose own numbers `own` looks up.
    #[inline(always)]
    pub fn entry(&self, a: usize, b: usize, own: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Shared(covariance) => covariance[(a, b)],
            _ => self.position(a, b).map_or(0.0, own),
        }
    }

    /// Whether a row is a sample of one. Its variance of 0 only stands in for one that the other rows must supply.
    #[inline(always)]
    pub fn is_single(&self, own: impl Fn(usize) -> f64) -> bool {
        matches!(self, Self::Estimated) && own(1) == 0.0
    }

    /// Whether the noise of each coordinate is independent of the others'.
    pub fn is_diagonal(&self) -> bool {
        self.shared().map_or(*self == Self::Diagonal, Covariance::is_diagonal)
    }

    /// This form, which is diagonal, once all rows' noise has this correlation matrix.
    pub fn correlated(&self, correlation: &Matrix) -> Self {
        let Self::Shared(noise) = self else { return Self::Full };
        let sds: Vec<f64> = noise.variances().into_iter().map(f64::sqrt).collect();
        Self::Shared(Covariance::from(correlation.clone()).stretched(&sds))
    }

    pub fn shared(&self) -> Option<&Covariance> {
        match self {
            Self::Shared(covariance) => Some(covariance),
            _ => None,
        }
    }
}

/// A missing coordinate has the value NaN. A variance may be 0 or infinite.
#[derive(Clone, Debug)]
pub struct Points {
    pub form: NoiseForm,
    pub values: Columns,
    pub noise: Columns,
    /// How many rows each point stands for.
    pub weights: Columns,
    /// What a trend depends on, beside the noise; usually no columns.
    pub covariates: Columns,
}

impl Points {
    pub fn new(dimensions: usize, form: NoiseForm) -> Self {
        let noise = Columns::new(form.width(dimensions));
        Self {
            form,
            values: Columns::new(dimensions),
            noise,
            weights: Columns::new(1),
            covariates: Columns::new(0),
        }
    }

    /// One coordinate; `se` is empty if the noise is shared.
    pub fn of_slices(form: NoiseForm, values: &[f64], se: &[f64]) -> Self {
        let mut points = Self::new(1, form);
        points.values.load_slice(values, None, |value| value);
        points.noise.load_slice(se, None, |se| se * se);
        points.weights.load_slice(values, Some(0.0), |_| 1.0);
        points
    }

    /// Of weight 1, with zeros for values and noise.
    pub fn blank(dimensions: usize, form: NoiseForm, rows: usize) -> Self {
        let mut points = Self::new(dimensions, form);
        points.values.resize(rows);
        points.noise.resize(rows);
        points.weights.load_slice(&vec![1.0; rows], Some(0.0), |one| one);
        points
    }

    pub fn with_capacity(dimensions: usize, form: NoiseForm, rows: usize) -> Self {
        let mut points = Self::new(dimensions, form);
        for columns in [&mut points.values, &mut points.noise, &mut points.weights] {
            columns.reserve(rows);
        }
        points
    }

    #[inline(always)]
    pub fn dimensions(&self) -> usize {
        self.values.width()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.values.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn push(&mut self, values: &[f64], noise: &[f64], weight: f64) {
        self.values.push(values);
        self.noise.push(noise);
        self.weights.push_padded(&[weight], Some(0.0));
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row, 0)
    }

    pub fn total_weight(&self) -> f64 {
        (0..self.len()).map(|row| self.weight(row)).sum()
    }

    #[inline(always)]
    pub fn noise_entry(&self, row: usize, a: usize, b: usize) -> f64 {
        self.form.entry(a, b, |position| self.noise.get(row, position))
    }

    /// `ceilings` holds the noise variance past which each coordinate says nothing.
    #[inline]
    pub fn kind(&self, row: usize, ceilings: &[f64]) -> RowKind {
        let coordinate = |(a, &ceiling)| (self.values.get(row, a), self.noise_entry(row, a, a), ceiling);
        match RowKind::of(ceilings.iter().enumerate().map(coordinate)) {
            RowKind::Exact if self.form.is_single(|at| self.noise.get(row, at)) => RowKind::Uninformative,
            kind => kind,
        }
    }

    pub fn count_kinds(&self, ceilings: &[f64], counts: &mut RowCounts) {
        let lowest = ceilings.iter().copied().fold(f64::MAX, f64::min);
        let usual = |variance: f64| variance > 0.0 && variance <= lowest;
        let noise_is_usual = match &self.form {
            NoiseForm::Shared(noise) => usual(noise[(0, 0)]),
            NoiseForm::Estimated | NoiseForm::Counts(_) => self.noise.only(0).all(usual),
            _ => self.noise.all(usual),
        };
        match noise_is_usual && !self.has_gaps() {
            true => counts.add(RowKind::Usable, self.len() as u64),
            false => (0..self.len()).for_each(|row| counts.add(self.kind(row, ceilings), 1)),
        }
    }

    pub fn has_gaps(&self) -> bool {
        !self.values.all(|value| !value.is_nan())
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = Vec::from_iter(rows);
        let [values, noise, covariates] =
            [&self.values, &self.noise, &self.covariates].map(|all| all.select(&rows));
        let weights = Columns::from_values(rows.iter().map(|&row| self.weight(row)));
        Self { form: self.form.clone(), values, noise, weights, covariates }
    }

    /// These points, whose noise is diagonal, with this correlation matrix.
    pub fn correlated(self, correlation: &Matrix) -> Self {
        let (d, form) = (self.dimensions(), self.form.correlated(correlation));
        if form.shared().is_some() {
            return Self { form, ..self };
        }
        let (mut noise, mut triangle) = (Columns::new(form.width(d)), vec![0.0; form.width(d)]);
        noise.reserve(self.len());
        for row in 0..self.len() {
            (0..d).for_each(|a| triangle[triangle::at(a, a)] = self.noise.get(row, a));
            correlate(correlation, &self.values.row(row), &mut triangle);
            noise.push(&triangle);
        }
        Self { form, noise, ..self }
    }

    /// Coordinate a alone.
    pub fn coordinate(&self, a: usize) -> Self {
        let own = |noise: &Covariance| NoiseForm::Shared(Covariance::diagonal(vec![noise[(a, a)]]));
        let mut points = Self::new(1, self.form.shared().map_or(NoiseForm::Diagonal, own));
        (points.values, points.weights) = (self.values.only(a), self.weights.clone());
        match self.form.position(a, a) {
            Some(position) => points.noise = self.noise.only(position),
            None => points.noise.resize(self.len()),
        }
        points
    }

    /// The first points, which are a random sample where the order is random.
    pub fn first(&self, count: usize) -> Self {
        if count >= self.len() {
            return self.clone();
        } else if !count.is_multiple_of(WIDEST) || self.covariates.width() > 0 {
            return self.select(0..count);
        }
        let [values, noise, weights] =
            [&self.values, &self.noise, &self.weights].map(|columns| columns.first_groups(count));
        Self { values, noise, weights, ..self.select([]) }
    }

    pub fn shuffled(&self, seed: u64) -> Self {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_cached_key(|&row| scramble(row as u64 ^ scramble(seed)));
        self.select(order)
    }

    /// The weighted mean of each coordinate, or NaN where it is never observed.
    pub fn mean(&self) -> Vec<f64> {
        let coordinate = |a| {
            let mut running = (f64::NAN, 0.0);
            for (value, weight) in self.observed(a).map(|row| (self.values.get(row, a), self.weight(row))) {
                let (mean, total) = (if running.1 == 0.0 { value } else { running.0 }, running.1 + weight);
                running = (mean + (value - mean) * weight / total, total);
            }
            running.0
        };
        (0..self.dimensions()).map(coordinate).collect()
    }

    /// The rows in which coordinate a is present.
    pub fn observed(&self, a: usize) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&row| !self.values.get(row, a).is_nan())
    }
}

/// Fills in a row's `noise`, a triangle that holds its variances. A cell that is no noisy measurement has no correlations.
pub fn correlate(correlation: &Matrix, values: &[f64], noise: &mut [f64]) {
    let sd = |(a, value): (usize, &f64)| match noise[triangle::at(a, a)] {
        variance if variance.is_finite() && !value.is_nan() => variance.sqrt(),
        _ => 0.0,
    };
    let sds: Vec<f64> = values.iter().enumerate().map(sd).collect();
    for a in 0..sds.len() {
        (0..a).for_each(|b| noise[triangle::at(a, b)] = correlation[(a, b)] * (sds[a] * sds[b]));
    }
}

/// The value below which `share` of the weight lies. Reorders `pairs` of (value, weight).
pub fn weighted_quantile(pairs: &mut [(f64, f64)], share: f64) -> f64 {
    let weight = |pairs: &[(f64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>();
    let (mut left, mut pairs) = (share * weight(pairs), pairs);
    while pairs.len() > FEW_PAIRS {
        let middle = pairs.len() / 2;
        pairs.select_nth_unstable_by(middle, |x, y| x.0.total_cmp(&y.0));
        let (below, above) = pairs.split_at_mut(middle);
        (left, pairs) = if weight(below) >= left { (left, below) } else { (left - weight(below), above) };
    }
    pairs.sort_unstable_by(|x, y| x.0.total_cmp(&y.0));
    let reached = pairs.iter().find(|pair| {
        left -= pair.1;
        left <= 0.0
    });
    reached.or(pairs.last()).map_or(f64::NAN, |pair| pair.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weighted_quantile_is_that_of_the_repeated_values() {
        for length in [1, 64, 65, 1000] {
            let pair = |row| ((scramble(row) % 300) as f64, (1 + scramble(!row) % 5) as f64);
            let mut pairs = Vec::from_iter((0..length).map(pair));
            let mut repeated =
                Vec::from_iter(pairs.iter().flat_map(|&(value, weight)| vec![value; weight as usize]));
            repeated.sort_by(f64::total_cmp);
            for share in (0..=16).map(|step| f64::from(step) / 16.0) {
                let rank = (share * repeated.len() as f64).ceil().max(1.0) as usize;
                assert_eq!(weighted_quantile(&mut pairs, share), repeated[rank - 1]);
            }
        }
    }
}
