//! Chooses among the forms that the hierarchy can take, and keeps out inputs that were computed from the value.

use rayon::prelude::*;

use super::design::Design;
use super::response::Response;
use super::solution::{Form, Shape, Solution};
use super::steps::Regression;
use crate::data::cells::quantile;
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Input;
use crate::error::Result;
use crate::estimators::tuning::regression::{
    AVERAGING_MARGIN, DROPPING_MARGIN, FEWEST_TREND_ROWS, NEARLY_NULL, NULL_LEVEL_CREDIT, ROWS_TO_SEARCH,
    TOO_GOOD,
};
use crate::numeric::random::{evenly, is_among};
use crate::progress::Progress;

/// What the inputs may do to the prior.
#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    /// Move it, by an amount that is taken as known.
    Shift,
    Full,
}

pub struct Regressed {
    /// The prior of an average row; for counts, on the scale of the link.
    pub kernels: Vec<ScalarKernel>,
    /// Its population is left empty.
    pub trend: Trend,
    pub converged: bool,
    /// The optimism of its log-likelihood on its own rows.
    pub optimism: f64,
}

/// A prior that depends on the inputs of `design`, if one beats the best mixture without them. That is `plain`, if it
/// is known already.
///
/// An input that predicts the values better than their noise allows was computed from them, and is left out. This also
/// gives the places of such covariates.
pub fn fit(
    response: Response,
    mut design: Design,
    mut plain: Option<Shape>,
    freedom: Freedom,
    progress: &Progress,
) -> Result<(Option<Regressed>, Vec<usize>)> {
    let mut computed = Vec::new();
    while !design.variables.is_empty() && design.counts.iter().filter(|&&count| count > 0.0).count() > 1 {
        let (whole, slight_noise) = regression(response, &design, freedom, progress);
        let without = whole.plain(plain.take())?;
        let margin = if design.covariates() > 0 { AVERAGING_MARGIN } else { 0.0 };
        let Some(best) = best_form(&whole, &without)?.filter(|best| best.loss < without.loss + margin) else {
            break;
        };
        let is_too_good = |misfit: f64| {
            let ratio = misfit / without.misfit.min(1.0);
            ratio < TOO_GOOD.0 && design.rows() / 2.0 * (ratio - 1.0 - ratio.ln()) > TOO_GOOD.1
        };
        if freedom == Freedom::Shift
            || !is_too_good(best.misfit)
            || !is_too_good(whole.settled_misfit(&best)?)
        {
            return Ok((Some(whole.conclude(best, slight_noise)?), computed));
        }
        if let Input::Covariate(index) = design.variables.remove(best.strongest_variable()).input {
            computed.push(index);
        }
        plain = Some(without.shape);
    }
    Ok((None, computed))
}

/// One prior for all the rows, which have these weights.
pub fn fit_without_inputs(response: Response, counts: Vec<f64>, progress: &Progress) -> Result<Regressed> {
    let design = Design { counts, variables: Vec::new() };
    let whole = regression(response, &design, Freedom::Full, progress).0;
    whole.conclude(whole.start(Form::Stretched)?.expect("only zeros can fail to start"), None)
}

/// Also gives the noise sd beside which a shift is slight. Unless nearly all rows could be 0, those that are noisier
/// than usual take their shift from the others, and it is no slighter for them.
fn regression<'a>(
    response: Response<'a>,
    design: &'a Design,
    freedom: Freedom,
    progress: &'a Progress,
) -> (Regression<'a>, Option<f64>) {
    let regression = Regression {
        response,
        design,
        freedom,
        origin: 0.0,
        is_nearly_null: false,
        is_settled: false,
        progress,
    };
    if response.is_count() {
        return (regression, None);
    }
    let cells = response.cells(evenly(response.points.len(), ROWS_TO_SEARCH * 2)).0;
    // Real rows are a little dependent, which among null rows can look like a shift with the noise.
    let is_nearly_null =
        quantile(&cells, 1.0 - NEARLY_NULL.0, |cell| cell.value.powi(2) / cell.noise) < NEARLY_NULL.1.powi(2);
    let slight_noise = quantile(&cells, if is_nearly_null { 1.0 } else { 0.5 }, |cell| cell.noise).sqrt();
    (
        Regression { origin: quantile(&cells, 0.5, |cell| cell.value), is_nearly_null, ..regression },
        Some(slight_noise),
    )
}

/// The best solution that has terms, from each start that is worth trying.
fn best_form(whole: &Regression, plain: &Solution) -> Result<Option<Solution>> {
    let (design, has_covariates) = (whole.design, whole.design.covariates() > 0);
    // A score test at the plain fit spares most data the search.
    if !has_covariates && !whole.shows_trend(plain)? {
        return Ok(None);
    }
    let forms: &[Form] = match has_covariates {
        _ if whole.response.is_count() || design.rows() < FEWEST_TREND_ROWS => &[Form::Shifted],
        true => &[Form::Shifted, Form::ShiftedBesideZeros, Form::Stretched],
        false if whole.is_nearly_null => &[Form::Stretched],
        false => &[Form::Shifted, Form::Stretched],
    };
    let sample = (has_covariates && design.len() > 2 * ROWS_TO_SEARCH).then(|| rows_to_search(design));
    let sample = sample.map(|rows| (whole.response.points.select(rows.clone()), design.select(&rows)));
    let part = sample.as_ref().map_or(*whole, |(points, design)| Regression {
        response: Response { points, ..whole.response },
        design,
        ..*whole
    });
    let ascend = |&form: &Form| part.start(form)?.map(|start| part.ascend(start)).transpose();
    let mut rivals =
        forms.par_iter().filter_map(|form| ascend(form).transpose()).collect::<Result<Vec<_>>>()?;
    let to_beat = rivals[0].loss + DROPPING_MARGIN;
    rivals.retain(|rival| match rival.form {
        Form::Shifted => true,
        Form::ShiftedBesideZeros => rival.rows_by_kind()[1] > 0.0,
        Form::Stretched => rival.loss <= to_beat,
    });
    let mut rivals = rivals.into_par_iter().map(|rival| part.refine(rival)).collect::<Result<Vec<_>>>()?;
    // A rare level may show only among all the rows.
    rivals.retain(|rival| rival.has_terms() || (sample.is_some() && rival.form != Form::Stretched));
    let loss = |rival: &Solution| match rival.form {
        Form::Stretched if has_covariates => rival.loss + AVERAGING_MARGIN,
        _ => rival.loss - NULL_LEVEL_CREDIT * rival.null_levels(design),
    };
    match rivals.into_iter().min_by(|x, y| loss(x).total_cmp(&loss(y))) {
        Some(best) if sample.is_some() => Ok(Some(whole.extend(best)?).filter(Solution::has_terms)),
        best => Ok(best),
    }
}

/// Many small levels are taken whole, or a sample would hold nothing of how rows vary within them.
fn rows_to_search(design: &Design) -> Vec<usize> {
    let label = design.variables.iter().filter(|label| label.unknown > ROWS_TO_SEARCH / 16);
    let whole_levels = label.max_by_key(|label| label.unknown).map(|label| {
        let is_chosen = |&row: &usize| is_among(label.places[row].0 as usize, ROWS_TO_SEARCH, design.len());
        Vec::from_iter((0..design.len()).filter(is_chosen))
    });
    let is_fair = |rows: &Vec<usize>| (ROWS_TO_SEARCH / 2..2 * ROWS_TO_SEARCH).contains(&rows.len());
    whole_levels.filter(is_fair).unwrap_or_else(|| evenly(design.len(), ROWS_TO_SEARCH).collect())
}
