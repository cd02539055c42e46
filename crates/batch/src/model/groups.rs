//! The fits of the groups: each one's own, averaged with what it borrows from the others.

use std::collections::BTreeMap;

use rayon::prelude::*;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::summary::{Observations, Sampling, Sketch};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::estimators::tuning::groups::{
    FEWEST_OWN_ROWS, FEWEST_WARNING_ROWS, MOST_SCREENED_ROWS, screening_level,
};
use tweedie_kde::estimators::{self, Outcome, groups};
use tweedie_kde::noise::InferredNoise;
use tweedie_kde::progress::Progress;
use tweedie_kde::settings::{Method, Settings};
use tweedie_kde::warning::{self, Warning};

use crate::model::fit::{Fit, assess};
use crate::model::smooth_test;

/// Groups borrow only while a copy of the common prior for each comes to fewer numbers, which a saved model can hold.
const MOST_BORROWED_NUMBERS: usize = 1 << 24;

pub struct GroupFitter<'a> {
    pub settings: &'a Settings,
    pub covariates: &'a [Covariate],
    pub noise: &'a InferredNoise,
    pub progress: &'a Progress,
}

impl GroupFitter<'_> {
    /// `of_all` was fitted to `pooled`, the rows of all groups. A group that cannot be fitted is left out.
    pub fn fit(
        &self,
        sketches: &BTreeMap<String, Sketch>,
        pooled: &Observations,
        of_all: &Estimate,
    ) -> Result<BTreeMap<String, Fit>> {
        let numbers =
            sketches.len().saturating_mul(of_all.kernels() * (pooled.points.dimensions() + 1).pow(2));
        let borrows = self.settings.method == Method::Deconv && numbers <= MOST_BORROWED_NUMBERS;
        let wanted =
            sketches.par_iter().filter(|(_, sketch)| borrows || sketch.weight >= FEWEST_OWN_ROWS as f64);
        let unpack = |(label, sketch)| {
            let rows =
                Observations::with_covariates(sketch, self.covariates).map(|rows| self.noise.corrected(rows));
            unless_unusable(rows.map(|rows| (label, rows)))
        };
        let groups: Vec<(&String, Observations)> = wanted.filter_map(unpack).collect::<Result<_>>()?;
        let fitted_rows: Vec<_> = groups.iter().map(|group| self.noise.for_fitting(&group.1)).collect();
        let rows: Vec<&Observations> = fitted_rows.iter().map(|rows| &**rows).collect();
        let mut borrowed = if borrows { self.borrowed(&rows, pooled, of_all)? } else { Vec::new() };
        borrowed.resize(groups.len(), None);
        let level = screening_level(groups.len());
        let fit = |((label, rows), borrowed): ((&String, Observations), _)| {
            let fit = self.outcome(&self.noise.for_fitting(&rows), borrowed, level).and_then(|outcome| {
                Fit::concluding(outcome, &rows, self.settings.method, self.covariates, self.progress)
            });
            unless_unusable(fit.map(|mut fit| {
                fit.warnings.retain(|_| !borrows || rows.weight >= FEWEST_WARNING_ROWS as f64);
                (label.clone(), fit)
            }))
        };
        groups.into_par_iter().zip(borrowed).filter_map(fit).collect()
    }

    /// For each group, the common prior moved to suit it, unless the prior of all rows suits them better as it is.
    fn borrowed(
        &self,
        groups: &[&Observations],
        pooled: &Observations,
        of_all: &Estimate,
    ) -> Result<Vec<Option<Estimate>>> {
        if let Some(moved) = groups::borrow(pooled, groups, self.settings, self.progress)? {
            let lead =
                |(&rows, moved)| Ok(self.log_likelihood(moved, rows)? - self.log_likelihood(of_all, rows)?);
            let leads: Vec<f64> = groups.par_iter().zip(&moved.estimates).map(lead).collect::<Result<_>>()?;
            if leads.iter().filter(|lead| lead.is_finite()).sum::<f64>() > moved.optimism {
                return Ok(moved.estimates.into_iter().map(Some).collect());
            }
        }
        Ok(vec![Some(of_all.clone()); groups.len()])
    }

    fn outcome(&self, rows: &Observations, borrowed: Option<Estimate>, level: f64) -> Result<Outcome> {
        let own = || estimators::fit(rows, self.settings, self.progress);
        let Some(mut borrowed) = borrowed else { return own() };
        if rows.weight < FEWEST_OWN_ROWS as f64 {
            return Ok(Outcome::new(borrowed));
        }
        // Both are judged on the same rows: those that say something within the group.
        if let Some(mixture) = borrowed.mixture_mut() {
            mixture.typical_noise = Some(rows.typical_noise.clone());
            let sds = mixture.informative_noise.iter_mut().flatten();
            sds.zip(&rows.informative_noise).for_each(|(sd, own)| *sd = sd.max(*own));
        }
        let is_screened = level < 1.0
            && rows.weight < MOST_SCREENED_ROWS as f64
            && (rows.points.dimensions(), self.covariates.len()) == (1, 0)
            && !matches!(rows.sampling, Sampling::Counts(_));
        if is_screened && smooth_test::p_value(&borrowed, &rows.representatives(usize::MAX))? > level {
            return Ok(Outcome { warnings: warning::about(rows), ..Outcome::new(borrowed) });
        }
        let mut own = own()?;
        let lead = self.log_likelihood(&own.estimate, rows)?
            - own.optimism
            - self.log_likelihood(&borrowed, rows)?;
        let weight = if lead.is_nan() { 1.0 } else { groups::own_weight(lead, rows.weight as u64) };
        if weight < 0.5 {
            own.converged = true;
            own.warnings
                .retain(|warning| !matches!(warning, Warning::FewRows { .. } | Warning::NotConverged));
        }
        Ok(Outcome { estimate: groups::average(own.estimate, borrowed, weight), ..own })
    }

    /// NaN if no row says anything.
    fn log_likelihood(&self, estimate: &Estimate, rows: &Observations) -> Result<f64> {
        let assessment = assess(estimate, rows, self.progress)?.assessment();
        Ok(assessment.map_or(f64::NAN, |assessment| assessment.log_likelihood * rows.weight))
    }
}

fn unless_unusable<T>(outcome: Result<T>) -> Option<Result<T>> {
    (!matches!(outcome, Err(Error::Data(_)))).then_some(outcome)
}
