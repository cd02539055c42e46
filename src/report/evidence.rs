//! What every section draws on: the kept rows, and the model's answers for them.

use std::collections::BTreeMap;

use ndarray::Array2;
use tweedie_batch::{CovariateEffect, Model, Row, Tally, with_rows};
use tweedie_formula::{Quantity, Request};
use tweedie_kde::Method;
use tweedie_kde::error::Result;

use super::collect::{Kept, is_noisy};
use crate::wording::shortened;

/// Users' names are cut to this many characters, which keeps the page's size bounded.
pub const NAME_LENGTH: usize = 80;

/// What the caller says of the rows.
pub struct Description {
    pub title: String,
    pub columns: Vec<String>,
    pub noise: Option<String>,
    pub by: String,
    pub level: f64,
    pub are_rows_fresh: bool,
    pub warnings: Vec<String>,
    /// Each column or contrast, with its count.
    pub discoveries: Vec<(String, u64)>,
}

/// A row, seen through one of its columns.
#[derive(Clone, Copy)]
pub struct Measurement<'a> {
    pub row: &'a Row,
    pub value: f64,
    pub se: f64,
    /// The posterior mean and sd.
    pub mean: f64,
    pub sd: f64,
    pub predictive_quantile: f64,
}

/// The posterior of one value, with its interval. Intervals are slow, so only a few rows get one.
#[derive(Clone, Copy)]
pub struct Answer {
    pub mean: f64,
    pub sd: f64,
    pub lower: f64,
    pub upper: f64,
}

/// A drawn column, with the sampled rows in which it is a noisy measurement, in random order.
pub struct Column<'a> {
    pub index: usize,
    pub name: String,
    pub sample: Vec<Measurement<'a>>,
}

pub struct Evidence<'a> {
    pub description: &'a Description,
    pub model: &'a Model,
    pub tally: &'a Tally,
    pub kept: &'a Kept,
    /// The sample's results, by row and column.
    pub means: Array2<f64>,
    sds: Array2<f64>,
    predictive_quantiles: Array2<f64>,
    pub columns: Vec<Column<'a>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        description: &'a Description,
        model: &'a Model,
        tally: &'a Tally,
        kept: &'a Kept,
    ) -> Result<Self> {
        let [means, sds] =
            compute(model, kept, &kept.sample, &Request::new(&[Quantity::Mean, Quantity::Sd]))?;
        let [predictive_quantiles] = match model.count_family() {
            Some(_) => [means.mapv(|_| f64::NAN)],
            None => compute(model, kept, &kept.sample, &Request::new(&[Quantity::PredictiveQuantile]))?,
        };
        let mut evidence =
            Self { description, model, tally, kept, means, sds, predictive_quantiles, columns: Vec::new() };
        let column =
            |index| Column { index, name: evidence.column_name(index), sample: evidence.measurements(index) };
        let drawn = (0..kept.drawn_columns()).map(column);
        evidence.columns = drawn.filter(|column| !column.sample.is_empty()).collect();
        Ok(evidence)
    }

    /// The sampled rows in which column `j` is a noisy measurement.
    pub fn measurements(&self, j: usize) -> Vec<Measurement<'a>> {
        let measurement = |(i, row): (usize, &'a Row)| Measurement {
            row,
            value: row.values[j],
            se: row.se[j],
            mean: self.means[[i, j]],
            sd: self.sds[[i, j]],
            predictive_quantile: self.predictive_quantiles[[i, j]],
        };
        let all = self.kept.sample.iter().enumerate().map(measurement);
        all.filter(|m| is_noisy(m.value, m.se) && m.mean.is_finite()).collect()
    }

    /// The model's answers for these rows, by row and drawn column.
    pub fn ask(&self, rows: &[Row]) -> Result<Array2<Answer>> {
        use Quantity::{Lower, Mean, Sd, Upper};
        let [mean, sd, lower, upper] = self.compute(rows, [Mean, Sd, Lower, Upper])?;
        let answer = |at| Answer { mean: mean[at], sd: sd[at], lower: lower[at], upper: upper[at] };
        Ok(Array2::from_shape_fn((rows.len(), self.kept.drawn_columns()), answer))
    }

    /// These quantities for these rows, each with its own noise and in its own group.
    pub fn compute<const N: usize>(
        &self,
        rows: &[Row],
        quantities: [Quantity; N],
    ) -> Result<[Array2<f64>; N]> {
        compute(self.model, self.kept, rows, &Request::new(&quantities).level(self.description.level).seed(0))
    }

    /// Whether the model was fitted to these very rows.
    pub fn are_own_rows(&self) -> bool {
        !self.description.are_rows_fresh && self.model.method() != Method::Known
    }

    /// Whether the prior depends on a covariate.
    pub fn has_covariates(&self) -> bool {
        self.model.info().covariates.iter().any(CovariateEffect::matters)
    }

    /// What the groups' labels are called, if the model has groups.
    pub fn by(&self) -> Option<&'a str> {
        self.model.is_grouped().then_some(&self.description.by)
    }

    pub fn column_name(&self, j: usize) -> String {
        shortened(&self.description.columns[j], NAME_LENGTH)
    }

    /// The fit that serves this row: its group's own, or else the pooled one.
    pub fn fit_of(&self, row: &Row) -> &Model {
        row.group.as_deref().and_then(|label| self.model.group(label)).unwrap_or(self.model)
    }

    /// A plot's width and height: the page's width for a single column, a third of it for each of several.
    pub fn plot_size(&self) -> (f64, f64) {
        if self.model.dimensions() == 1 { (760.0, 420.0) } else { (330.0, 350.0) }
    }

    /// "95% interval", at the level in force.
    pub fn interval(&self) -> String {
        format!("{}% interval", (self.description.level * 1e8).round() / 1e6)
    }
}

/// `request` is for `N` quantities.
fn compute<const N: usize>(
    model: &Model,
    kept: &Kept,
    rows: &[Row],
    request: &Request,
) -> Result<[Array2<f64>; N]> {
    let width = |at: usize| request.quantities()[at].width(model.dimensions());
    let mut outputs = std::array::from_fn(|at| Array2::zeros((rows.len(), width(at))));
    if !rows.is_empty() {
        let mut views = outputs.each_mut().map(|output| output.view_mut());
        with_rows(rows, kept.shared_noise.as_ref(), |rows| model.compute_into(rows, request, &mut views))?;
    }
    Ok(outputs)
}

impl<'a> Column<'a> {
    /// One number from each sampled row, in order of size.
    pub fn sorted(&self, number: impl Fn(&Measurement) -> f64) -> Sorted {
        Sorted::new(self.sample.iter().map(number))
    }

    /// Whether the noise differs enough between rows to be worth a plot.
    pub fn noise_varies(&self) -> bool {
        let se = self.sorted(|m| m.se);
        se.quantile(0.99) > 1.1 * se.quantile(0.01)
    }

    /// The groups with the most sampled rows, largest first, each with those rows.
    pub fn largest_groups(&self, limit: usize) -> Vec<(&'a str, Vec<Measurement<'a>>)> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for measurement in &self.sample {
            if let Some(label) = measurement.row.group.as_deref() {
                groups.entry(label).or_default().push(*measurement);
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        groups.truncate(limit);
        groups
    }
}

/// The mean and sd of column `j`'s prior at this standard error; NaN for a model without a prior.
pub fn prior_moments(model: &Model, j: usize, se: Option<f64>) -> (f64, f64) {
    if let Ok(prior) = model.count_prior() {
        return (prior.mean(), prior.sd());
    }
    let Ok(prior) = model.prior(se).map(|prior| prior.marginal(j)) else { return (f64::NAN, f64::NAN) };
    (prior.mean()[0], prior.covariance()[[0, 0]].sqrt())
}

/// Copies of `row` with each of `values` in column `j`, to trace a curve.
pub fn sweep<'a>(row: &'a Row, j: usize, values: &'a [f64]) -> impl Iterator<Item = Row> + 'a {
    values.iter().map(move |&value| {
        let mut probe = row.clone();
        probe.values[j] = value;
        probe
    })
}

/// Numbers in rising order, without NaNs.
pub struct Sorted(pub Vec<f64>);

impl Sorted {
    pub fn new(numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut numbers: Vec<_> = numbers.into_iter().filter(|number| !number.is_nan()).collect();
        numbers.sort_by(f64::total_cmp);
        Self(numbers)
    }

    /// The number that has this share of the others below it; NaN if there are none.
    pub fn quantile(&self, share: f64) -> f64 {
        let rank = (share * self.0.len().saturating_sub(1) as f64).round();
        self.0.get(rank as usize).copied().unwrap_or(f64::NAN)
    }

    /// The least and the greatest, leaving out those that lie more than `reach` times the width of the
    /// central 90% beyond it, so that an outlier cannot squeeze the rest into a corner of a plot.
    pub fn bulk(&self, reach: f64) -> (f64, f64) {
        let (low, high) = (self.quantile(0.05), self.quantile(0.95));
        let slack = if high > low { reach * (high - low) } else { f64::INFINITY };
        let mut near = self.0.iter().copied().filter(|&x| x >= low - slack && x <= high + slack);
        let least = near.next().unwrap_or(low);
        (least, near.next_back().unwrap_or(least))
    }
}
