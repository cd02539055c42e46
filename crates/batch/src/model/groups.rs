//! The fits of the groups: each one's own, averaged with what it borrows from the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::summary::{Observations, Sampling, Sketch};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::estimators::groups::label::{GroupRows, Hierarchy};
use tweedie_kde::estimators::tuning::groups::{
    FEWEST_OWN_ROWS, FEWEST_WARNING_ROWS, MOST_SCREENED_ROWS, screening_level,
};
use tweedie_kde::estimators::{self, Outcome, groups};
use tweedie_kde::noise::InferredNoise;
use tweedie_kde::progress::Progress;
use tweedie_kde::settings::{Method, Settings};
use tweedie_kde::warning::Warning;

use crate::model::fit::{Fit, assess};
use crate::model::info::FitInfo;
use crate::model::smooth_test;

/// Groups that are unpacked together, which bounds the memory.
const GROUPS_AT_ONCE: usize = 1024;
/// In several dimensions, groups borrow only while a copy of the common prior for each comes to fewer numbers, which a saved model can hold.
const MOST_BORROWED_NUMBERS: usize = 1 << 24;

pub struct GroupFitter<'a> {
    pub settings: &'a Settings,
    pub covariates: &'a [Covariate],
    pub noise: &'a InferredNoise,
    pub progress: &'a Progress,
}

/// What the groups borrow.
enum Lender {
    Hierarchy(Box<Hierarchy>),
    /// For each group, unless it has no usable row.
    Priors(Vec<Option<Estimate>>),
    Nothing,
}

impl GroupFitter<'_> {
    /// `of_all` was fitted to `pooled`, the rows of all groups. A group that cannot be fitted is left out.
    pub fn fit(
        &self,
        sketches: Vec<(&String, &Sketch)>,
        pooled: &Observations,
        of_all: &Outcome,
    ) -> Result<BTreeMap<String, Fit>> {
        let (labels, sketches): (Vec<&String>, Vec<&Sketch>) = sketches.into_iter().unzip();
        let lender = self.lender(&sketches, pooled, of_all)?;
        let borrows = !matches!(lender, Lender::Nothing);
        let hierarchy = if let Lender::Hierarchy(hierarchy) = &lender { Some(hierarchy) } else { None };
        let shared =
            hierarchy.map(|all| Arc::new(Fit::new(all.estimate.clone(), FitInfo::unfitted(0), Vec::new())));
        let fit = |(level, sketch): (usize, &&Sketch)| {
            let rows = self.noise.selected_within(self.unpack(sketch)?, self.settings);
            let fitted_rows = self.noise.for_fitting(&rows);
            let mut borrowed = match &lender {
                _ if rows.listing.is_some() => None,
                Lender::Hierarchy(hierarchy) => Some(hierarchy.at_level(level, &rows)),
                Lender::Priors(priors) => priors[level].clone(),
                Lender::Nothing => None,
            };
            let is_unchanged = borrowed.as_mut().is_some_and(|borrowed| !adopt_noise(borrowed, &rows));
            let leak = hierarchy.and_then(|hierarchy| hierarchy.warning.clone());
            let (outcome, is_lent) = match borrowed {
                Some(borrowed) if leak.is_some() || !may_differ(&borrowed, &fitted_rows, labels.len())? => {
                    let is_warned = rows.weight >= FEWEST_WARNING_ROWS as f64;
                    let own = is_warned.then(|| estimators::warnings(&fitted_rows)).into_iter().flatten();
                    let outcome =
                        Outcome { warnings: leak.into_iter().chain(own).collect(), ..Outcome::new(borrowed) };
                    (outcome, is_unchanged && (rows.counts.used as f64) < MOST_SCREENED_ROWS)
                }
                borrowed => (self.with_own_fit(&fitted_rows, borrowed)?, false),
            };
            let mut fit =
                Fit::concluding(outcome, &rows, self.settings.method, self.covariates, self.progress)?;
            if let Some(shared) = shared.as_ref().filter(|_| is_lent) {
                fit = fit.on_loan(shared, level);
            }
            let is_chance = |warning: &Warning| {
                borrows
                    && rows.weight < FEWEST_WARNING_ROWS as f64
                    && !matches!(warning, Warning::ComputedFromValue { .. })
            };
            fit.warnings.retain(|warning| !is_chance(warning));
            fit.info.inferred_noise.selection = rows.listing;
            fit.warnings
                .extend(rows.listing.filter(|_| pooled.listing.is_none()).map(Warning::selection_found));
            Ok((labels[level].clone(), fit))
        };
        let wanted = sketches
            .par_iter()
            .enumerate()
            .filter(|(_, sketch)| borrows || sketch.weight >= FEWEST_OWN_ROWS as f64);
        wanted.filter_map(|group| unless_unusable(fit(group))).collect()
    }

    /// The rows that say something within the group.
    fn unpack(&self, sketch: &Sketch) -> Result<Observations> {
        Observations::with_covariates(sketch, self.covariates).map(|rows| self.noise.corrected(rows))
    }

    fn lender(&self, sketches: &[&Sketch], pooled: &Observations, of_all: &Outcome) -> Result<Lender> {
        let (d, usable) =
            (pooled.points.dimensions(), |sketch| unless_unusable(self.unpack(sketch)).transpose());
        // Selection would fake or hide the differences between groups.
        if self.settings.method != Method::Deconv || pooled.listing.is_some() {
            return Ok(Lender::Nothing);
        } else if d == 1 {
            let mut all = GroupRows::new(pooled, sketches.len());
            for (first, some) in (0..).step_by(GROUPS_AT_ONCE).zip(sketches.chunks(GROUPS_AT_ONCE)) {
                let sample =
                    |sketch| Ok(usable(sketch)?.map(|rows| all.sample(&self.noise.for_fitting(&rows))));
                let samples: Vec<_> = some.par_iter().copied().map(sample).collect::<Result<_>>()?;
                (first..)
                    .zip(samples)
                    .for_each(|(level, sample)| sample.iter().for_each(|rows| all.add(level, rows)));
            }
            return Ok(Lender::Hierarchy(Box::new(all.fit(of_all, pooled, self.settings, self.progress)?)));
        } else if sketches.len().saturating_mul(of_all.estimate.kernels() * (d + 1).pow(2))
            > MOST_BORROWED_NUMBERS
        {
            return Ok(Lender::Nothing);
        }
        let groups: Vec<Option<Observations>> =
            sketches.par_iter().copied().map(usable).collect::<Result<_>>()?;
        let fitted_rows: Vec<_> = groups.iter().flatten().map(|rows| self.noise.for_fitting(rows)).collect();
        let rows: Vec<&Observations> = fitted_rows.iter().map(|rows| &**rows).collect();
        let mut priors = self.borrowed(&rows, pooled, &of_all.estimate)?.into_iter();
        Ok(Lender::Priors(groups.iter().map(|rows| rows.as_ref().and_then(|_| priors.next()?)).collect()))
    }

    /// For each group, the common prior moved to suit it, unless the prior of all rows suits them better as it is.
    fn borrowed(
        &self,
        groups: &[&Observations],
        pooled: &Observations,
        of_all: &Estimate,
    ) -> Result<Vec<Option<Estimate>>> {
        let mut priors = vec![of_all.clone(); groups.len()];
        if let Some(moved) = groups::borrow(pooled, groups, self.settings, self.progress)? {
            let lead =
                |(&rows, moved)| Ok(self.log_likelihood(moved, rows)? - self.log_likelihood(of_all, rows)?);
            let leads: Vec<f64> = groups.par_iter().zip(&moved.estimates).map(lead).collect::<Result<_>>()?;
            if leads.iter().filter(|lead| lead.is_finite()).sum::<f64>() > moved.optimism {
                priors = moved.estimates;
            }
        }
        if groups.len() > 1 && pooled.points.dimensions() > 1 {
            groups::null_groups::protect(&mut priors, groups, self.progress)?;
        }
        Ok(priors.into_iter().map(Some).collect())
    }

    fn with_own_fit(&self, rows: &Observations, borrowed: Option<Estimate>) -> Result<Outcome> {
        let mut own = estimators::fit(rows, self.settings, self.progress)?;
        let Some(borrowed) = borrowed else { return Ok(own) };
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

/// Gives a borrowed prior the group's scale of noise, so that it serves every row that says something within the group.
/// Says whether that may change a result.
fn adopt_noise(borrowed: &mut Estimate, rows: &Observations) -> bool {
    let Some(mixture) = borrowed.mixture_mut() else { return false };
    mixture.typical_noise = Some(rows.typical_noise.clone());
    let is_noisier =
        rows.cells.is_empty() || rows.cells.iter().any(|cell| cell.noise > mixture.noise_ceiling(0));
    let sds = mixture.informative_noise.iter_mut().flatten().filter(|_| is_noisier);
    sds.zip(&rows.informative_noise).for_each(|(sd, own)| *sd = sd.max(*own));
    is_noisier
}

/// Whether a group's shape may differ from that of the prior that it borrows, so that a fit of its own is worth its time.
fn may_differ(borrowed: &Estimate, rows: &Observations, groups: usize) -> Result<bool> {
    Ok(match rows.sampling {
        _ if rows.weight < FEWEST_OWN_ROWS as f64 => false,
        _ if rows.weight >= MOST_SCREENED_ROWS || rows.points.dimensions() > 1 => true,
        // Counts have no predictive quantiles to test.
        Sampling::Counts(_) => rows.weight * screening_level(groups) >= 0.2 * FEWEST_OWN_ROWS as f64,
        _ => smooth_test::p_value(borrowed, &rows.representatives(usize::MAX))? <= screening_level(groups),
    })
}

impl Fit {
    /// Makes the fit of all groups together count the rows that each group uses. Whether a row is too noisy is judged
    /// within its group, whose units may be its own.
    pub fn take_in(&mut self, groups: &BTreeMap<String, Self>) {
        let used = groups.values().map(|group| group.info.rows_used).sum::<u64>().max(self.info.rows_used);
        self.info.rows_uninformative -= used - self.info.rows_used;
        self.info.rows_used = used;
        for (a, own) in groups.values().flat_map(|group| group.ranges.iter().enumerate()) {
            let (all, widened) = (&mut self.ranges[a], |all: [f64; 2], own: [f64; 2]| {
                [all[0].min(own[0]), all[1].max(own[1])]
            });
            (all.values, all.noise) = (widened(all.values, own.values), widened(all.noise, own.noise));
        }
    }
}

fn unless_unusable<T>(outcome: Result<T>) -> Option<Result<T>> {
    (!matches!(outcome, Err(Error::Data(_)))).then_some(outcome)
}
