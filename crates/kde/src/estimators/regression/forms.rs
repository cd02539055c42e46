//! Chooses among the forms that the hierarchy can take, and keeps out inputs that were computed from the value.

use rayon::prelude::*;

use super::design::Design;
use super::response::Response;
use super::solution::{Form, Shape, Solution};
use super::steps::Regression;
use crate::data::points::weighted_quantile;
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::density::trend::predictor::Input;
use crate::error::Result;
use crate::estimators::tuning::regression::{AVERAGING_MARGIN, NEARLY_NULL, ROWS_TO_SEARCH, TOO_GOOD};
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

/// A prior that depends on the inputs of `design`, if one beats the best mixture without them. That is `plain`, with
/// its optimism, if it is known already.
///
/// An input that predicts the values better than their noise allows was computed from them, and is left out. This also
/// gives the places of such covariates.
pub fn fit(
    response: Response,
    mut design: Design,
    plain: Option<(Vec<ScalarKernel>, f64)>,
    freedom: Freedom,
    progress: &Progress,
) -> Result<(Option<Regressed>, Vec<usize>)> {
    let mut plain = plain.map(|(kernels, optimism)| Shape::of(&kernels, optimism, response.is_count()));
    let mut computed = Vec::new();
    while !design.variables.is_empty() && design.len() > 1 {
        let (whole, slight_noise) = regression(response, &design, freedom, progress);
        let without = whole.plain(plain.take())?;
        let margin = if design.covariates() > 0 { AVERAGING_MARGIN } else { 0.0 };
        let Some(best) = best_form(&whole, &without)?.filter(|best| best.loss < without.loss + margin) else {
            break;
        };
        let ratio = best.misfit / without.misfit.min(1.0);
        let is_too_good = ratio < TOO_GOOD.0 && design.rows() / 2.0 * (ratio - 1.0 - ratio.ln()) > TOO_GOOD.1;
        if !is_too_good || freedom == Freedom::Shift {
            return Ok((Some(whole.conclude(best, slight_noise)?), computed));
        }
        if let Input::Covariate(index) = design.variables.remove(best.strongest_variable()).input {
            computed.push(index);
        }
        plain = Some(without.shape);
    }
    Ok((None, computed))
}

/// One prior for all the rows.
pub fn fit_without_inputs(response: Response, progress: &Progress) -> Result<Regressed> {
    let design = Design::of(response.points, &[]);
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
    let regression = Regression { response, design, freedom, origin: 0.0, is_nearly_null: false, progress };
    if response.is_count() {
        return (regression, None);
    }
    let points = response.points;
    let quantile = |share: f64, of: &dyn Fn(usize) -> f64| {
        let rows = evenly(points.len(), ROWS_TO_SEARCH * 8).map(|row| (of(row), points.weight(row)));
        weighted_quantile(&mut Vec::from_iter(rows), share)
    };
    let (value, noise) = (|row| points.values.get(row, 0), |row| points.noise_entry(row, 0, 0));
    // Real rows are a little dependent, which among null rows can look like a shift with the noise.
    let is_nearly_null =
        quantile(1.0 - NEARLY_NULL.0, &|row| value(row).powi(2) / noise(row)) < NEARLY_NULL.1.powi(2);
    let slight_noise = quantile(if is_nearly_null { 1.0 } else { 0.5 }, &noise).sqrt();
    (Regression { origin: quantile(0.5, &value), is_nearly_null, ..regression }, Some(slight_noise))
}

/// The best solution that has terms, from each start that is worth trying.
fn best_form(whole: &Regression, plain: &Solution) -> Result<Option<Solution>> {
    let (design, has_covariates) = (whole.design, whole.design.covariates() > 0);
    let mut forms = match whole.response.is_count() {
        true => vec![Form::Shifted],
        false if has_covariates => vec![Form::Shifted, Form::ShiftedBesideZeros, Form::Stretched],
        false if whole.is_nearly_null => vec![Form::Stretched],
        false => vec![Form::Shifted, Form::Stretched],
    };
    // A score test at the plain fit spares most data the search.
    if !has_covariates && !whole.shows_trend(plain, &forms)? {
        forms.clear();
    }
    let sample = (has_covariates && design.len() > 2 * ROWS_TO_SEARCH).then(|| rows_to_search(design));
    let sample = sample.map(|rows| (whole.response.points.select(rows.clone()), design.select(&rows)));
    let part = sample.as_ref().map_or(*whole, |(points, design)| Regression {
        response: Response { points, ..whole.response },
        design,
        ..*whole
    });
    let mut starts =
        forms.into_iter().filter_map(|form| part.start(form).transpose()).collect::<Result<Vec<_>>>()?;
    starts.extend(part.proportional_start()?);
    let mut rivals = starts.into_par_iter().map(|start| part.solve(start)).collect::<Result<Vec<_>>>()?;
    // A rare level may show only among all the rows.
    rivals.retain(|rival| rival.has_terms() || (sample.is_some() && rival.form != Form::Stretched));
    let loss = |rival: &Solution| {
        rival.loss + if has_covariates && rival.form == Form::Stretched { AVERAGING_MARGIN } else { 0.0 }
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
