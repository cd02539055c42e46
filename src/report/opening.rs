//! The first sentences: what was done, and how much error it is estimated to remove.

use tweedie_kde::Method;

use super::evidence::{Evidence, NAME_LENGTH};
use crate::wording::{counted, discoveries, left_out, percent, rounded, shortened, stein_estimate, zeros};

/// Columns past these are counted and not named.
const NAMED_COLUMNS: usize = 6;

/// A description of the noise names a column for each dimension, so it can be long.
const NOISE_LENGTH: usize = 300;

pub fn paragraphs(evidence: &Evidence) -> Vec<String> {
    let paragraphs = [
        [job(evidence), method(evidence), special_rows(evidence)].join(" "),
        [error(evidence), typical_row(evidence)].join(" "),
        signs(evidence),
    ];
    paragraphs.into_iter().filter(|paragraph| !paragraph.trim().is_empty()).collect()
}

fn signs(evidence: &Evidence) -> String {
    let counts: Vec<_> =
        evidence.description.discoveries.iter().map(|(column, rows)| (column.as_str(), *rows)).collect();
    let sentence = discoveries(&counts, |column| shortened(column, NAME_LENGTH));
    sentence.map(|found| format!("By their s-values, {found}.")).unwrap_or_default()
}

fn job(evidence: &Evidence) -> String {
    let d = evidence.model.dimensions();
    let mut names: Vec<_> = (0..d.min(NAMED_COLUMNS)).map(|j| evidence.column_name(j)).collect();
    if d > names.len() {
        names.push(format!("and {}", counted((d - names.len()) as u64, "more column")));
    }
    let by = evidence.by().map(|by| format!(", separately for each value of {}", shortened(by, NAME_LENGTH)));
    let noise = evidence.description.noise.as_ref();
    let how = if evidence.model.info().inferred_noise.is_empty() { "taken as given" } else { "stated as" };
    let noise = noise.map(|words| format!(" The noise was {how}: {}.", shortened(words, NOISE_LENGTH)));
    format!(
        "Tweedie modelled {} in {}{}.{}",
        names.join(", "),
        counted(evidence.tally.rows(), "row"),
        by.unwrap_or_default(),
        noise.unwrap_or_default(),
    )
}

fn method(evidence: &Evidence) -> String {
    let (model, info) = (evidence.model, evidence.model.info());
    let how = match model.method() {
        Method::Known => return "The prior was given, so nothing was fitted.".into(),
        method if !evidence.are_own_rows() => {
            return format!("The model (method {method}) was fitted earlier.");
        }
        Method::Kde => "The density of the observations was estimated by smoothing them".into(),
        Method::Gaussian => "The true values were taken to be normal, with a fitted mean and spread".into(),
        _ if model.is_grouped() => {
            "The spread of the true values was estimated from each group's rows".into()
        }
        Method::Npmle => {
            let points = counted(info.kernels as u64, "point");
            format!("The spread of the true values was estimated as weights on {points}")
        }
        _ => "The spread of the true values was estimated from the rows themselves".into(),
    };
    let trend = info.noise_trend.is_some() && !model.is_grouped();
    let trend = if trend { ", and found to depend on the standard error" } else { "" };
    let zeros = zeros(&info.share_of_zeros).map(|text| format!(" By that estimate, {text}."));
    format!("{how} (method {}){trend}.{}", model.method(), zeros.unwrap_or_default())
}

fn special_rows(evidence: &Evidence) -> String {
    let (info, tally) = (evidence.model.info(), evidence.tally);
    let rows = match evidence.are_own_rows() {
        true => left_out(info.rows_missing, info.rows_exact, info.rows_uninformative),
        false => left_out(tally.missing(), tally.exact(), tally.uninformative()),
    };
    rows.map(|rows| format!("Rows left out of the fit: {rows}.")).unwrap_or_default()
}

fn error(evidence: &Evidence) -> String {
    // A fit has judged its own rows already, but with groups it has only the figures of one fit to all.
    let of_fit = evidence.model.info().assessment.filter(|_| evidence.are_own_rows());
    let of_fit = of_fit.filter(|_| !evidence.model.is_grouped());
    let Some(error) = of_fit.or(evidence.tally.assessment()) else { return String::new() };
    let removed = 1.0 - error.posterior_variance / error.error_before;
    let headline = match removed > 0.0 {
        true => format!("Denoising is estimated to remove {} of the squared error", percent(removed)),
        false => "Denoising is not estimated to remove any error".into(),
    };
    let optimism =
        if evidence.are_own_rows() { ", and flatter a fit that is judged on its own rows" } else { "" };
    let check = match (evidence.model.count_family(), evidence.model.info().inferred_noise.selection) {
        (Some(_), _) | (_, Some(_)) => "Both figures trust the model".into(),
        (None, None) => format!("{}. Both trust the stated noise", stein_estimate(error.stein_estimate)),
    };
    let (before, after) = (rounded(error.error_before), rounded(error.posterior_variance));
    format!("{headline}: its mean over the rows goes from {before} to {after}. {check}{optimism}.")
}

/// The noisiest rows dominate a mean of squares, so the gain of the median row can be quite another.
fn typical_row(evidence: &Evidence) -> String {
    match &evidence.columns[..] {
        [column] if column.noise_varies() && evidence.model.count_family().is_none() => {
            let left = column.sorted(|m| (m.sd / m.se).powi(2)).quantile(0.5);
            format!(
                "The noisiest rows count most in a mean; the median row has {} removed.",
                percent(1.0 - left)
            )
        }
        _ => String::new(),
    }
}
