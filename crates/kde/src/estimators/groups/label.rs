//! In one dimension, the group is one more label of the [hierarchy](crate::estimators::regression).

use super::some_rows;
use crate::data::cells::Cell;
use crate::data::covariates::CovariateRows;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::Observations;
use crate::density::estimate::Estimate;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Input;
use crate::error::Result;
use crate::estimators::Outcome;
use crate::estimators::regression::{self, population};
use crate::estimators::tuning::groups::{rows_in_hierarchy, rows_in_population};
use crate::numeric::columns::Columns;
use crate::progress::Progress;
use crate::settings::Settings;
use crate::warning::Warning;

/// The rows of the groups, gathered a group at a time. The group is their last covariate.
pub struct GroupRows {
    rows: CovariateRows,
    groups: usize,
}

/// The prior of every group.
pub struct Hierarchy {
    /// The group's terms come first, so that a sum has the same bits once one has joined the constant.
    pub estimate: Estimate,
    input: Input,
    groups: usize,
    /// If the groups were made from the values, and so may not differ.
    pub warning: Option<Warning>,
}

impl GroupRows {
    pub fn new(pooled: &Observations, groups: usize) -> Self {
        let (mut levels, mut names) = pooled
            .covariate_rows
            .as_ref()
            .map(|rows| (rows.levels.clone(), rows.names.clone()))
            .unwrap_or_default();
        levels.push(Some(groups));
        names.push(None);
        let mut points =
            Points { covariates: Columns::new(levels.len()), ..Points::new(1, pooled.form.clone()) };
        let rows = (pooled.counts.total() as usize).min(groups * rows_in_hierarchy(groups));
        for columns in [&mut points.values, &mut points.noise, &mut points.weights, &mut points.covariates] {
            columns.reserve(rows);
        }
        Self { rows: CovariateRows { points, levels, names, sampled: usize::MAX }, groups }
    }

    /// Those of a group's rows that stand for it.
    pub fn sample(&self, group: &Observations) -> Points {
        let most = rows_in_hierarchy(self.groups);
        match (&group.covariate_rows, &group.form) {
            (Some(rows), _) => rows.representatives(most),
            (None, NoiseForm::Diagonal) => {
                let noises = regression::trend_noises(&group.cells);
                let levelled = group.cells.iter().zip(noises).map(|(cell, noise)| Cell { noise, ..*cell });
                some_rows(&group.with_cells(levelled.collect()), most)
            }
            _ => some_rows(group, most),
        }
    }

    pub fn add(&mut self, level: usize, sample: &Points) {
        let (points, mut numbers) = (&mut self.rows.points, Vec::new());
        for row in 0..sample.len() {
            numbers.clear();
            numbers.extend(sample.noise.values_of(row));
            points.push(&[sample.values.get(row, 0)], &numbers, sample.weight(row));
            numbers.clear();
            numbers.extend(sample.covariates.values_of(row).chain([level as f64]));
            points.covariates.push(&numbers);
        }
    }

    /// `of_all` was fitted to `pooled`, the rows of all groups. It stays their prior if they are alike.
    pub fn fit(
        self,
        of_all: &Outcome,
        pooled: &Observations,
        settings: &Settings,
        progress: &Progress,
    ) -> Result<Hierarchy> {
        let (input, base) =
            (Input::Covariate(self.rows.levels.len() - 1), Outcome::new(of_all.estimate.clone()));
        let base = Outcome { optimism: of_all.optimism, ..base };
        let Outcome { estimate, warnings, .. } =
            regression::improve(base, pooled, Some(&self.rows), settings, progress)?;
        let differ =
            estimate.predictors().into_iter().flatten().any(|predictor| predictor.term(input).is_some());
        let mut estimate = if differ { estimate } else { of_all.estimate.clone() };
        for trend in estimate.trends_mut() {
            trend.population = Vec::new();
            trend
                .predictors_mut()
                .into_iter()
                .for_each(|one| one.terms.sort_by_key(|term| term.input != input));
        }
        let warning =
            warnings.into_iter().find(|warning| *warning == Warning::ComputedFromValue { covariate: None });
        Ok(Hierarchy { estimate, input, groups: self.groups, warning })
    }
}

impl Hierarchy {
    /// The prior of the group with this place and these rows.
    pub fn at_level(&self, level: usize, group: &Observations) -> Estimate {
        let mut estimate = self.estimate.clone();
        estimate
            .trends_mut()
            .flat_map(Trend::predictors_mut)
            .for_each(|one| one.hold(self.input, level as f64));
        if let Some(trend) = estimate.trend() {
            let rows = if trend.has_terms() { rows_in_population(self.groups) } else { 1 };
            population::record(&mut estimate, &some_rows(group, rows));
        }
        estimate
    }
}
