//! From format 1 to the engine's types. This file follows the engine; the meaning of a key never changes.

use tweedie_formula::output::assessment::Assessment;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::kde::Kde;
use tweedie_kde::density::mixture::{Kernel, Mixture};
use tweedie_kde::density::row_prior::RowPrior;
use tweedie_kde::density::trend::Trend;
use tweedie_kde::density::trend::predictor::{Effect, Input, Predictor, Term};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::settings::Method;
use tweedie_kde::warning::Warning;

use crate::format::v1::types as saved;
use crate::model::Model;
use crate::model::fit::Fit;
use crate::model::info::{FitInfo, NoiseTrend};

impl saved::SavedModel {
    pub fn open(self) -> Result<Model> {
        let method = match self.method {
            saved::Method::Deconv => Method::Deconv,
            saved::Method::Kde => Method::Kde,
            saved::Method::Npmle => Method::Npmle,
            saved::Method::Gaussian => Method::Gaussian,
            saved::Method::Known => Method::Known,
        };
        let group = |(label, saved)| Ok((label, fit(saved)?));
        let groups = self.groups.map(|groups| groups.into_iter().map(group).collect()).transpose()?;
        let noise = self.noise.map(matrix).transpose()?.map(Into::into);
        let model = Model::new(method, self.dimensions, noise, fit(self.fit)?, groups);
        Ok(Model { metadata: self.metadata, ..model })
    }
}

fn fit(saved: saved::Fit) -> Result<Fit> {
    let runs_away = has_runaway_trend(&saved);
    let estimate = match saved.estimate {
        saved::Estimate::Mixture(mut saved) => {
            let trend = saved.trend.take().map(trend);
            Estimate::Normal(RowPrior { mixture: mixture(saved)?, trend })
        }
        saved::Estimate::Kde(saved) => Estimate::Kde(kde(*saved)?.into()),
    };
    let warnings =
        saved.warnings.into_iter().map(warning).chain(runs_away.then_some(Ok(Warning::RunawayTrend)));
    Ok(Fit::new(estimate, info(saved.info), warnings.collect::<Result<_>>()?))
}

/// A spread that changes faster than se², or a shift of a prior that is nearly a point, near 0.
fn has_runaway_trend(fit: &saved::Fit) -> bool {
    let saved::Estimate::Mixture(saved::Mixture { trend: Some(trend), .. }) = &fit.estimate else {
        return false;
    };
    let is_nearly_null = fit.info.assessment.as_ref().is_some_and(|errors| {
        errors.posterior_variance.max(trend.pivot * trend.pivot) < 0.1 * errors.error_before
    });
    trend.stretch.abs() > 2.0 || (trend.shift != 0.0 && is_nearly_null)
}

fn matrix(rows: saved::Matrix) -> Result<Matrix> {
    Matrix::try_from(rows).map_err(|problem| Error::Model(problem.into()))
}

fn mixture(saved: saved::Mixture) -> Result<Mixture> {
    let mut mixture = Mixture::new(saved.kernels.into_iter().map(kernel).collect::<Result<_>>()?);
    // Format 1 has no such key; this was its rule.
    mixture.informative_noise =
        saved.typical_noise.as_ref().map(|sds| sds.iter().map(|sd| 1e6 * sd).collect());
    mixture.typical_noise = saved.typical_noise;
    Ok(mixture)
}

fn kernel(saved: saved::Kernel) -> Result<Kernel> {
    let kernel = Kernel::new(saved.weight, saved.mean, matrix(saved.covariance)?);
    Ok(Kernel { outlier: saved.outlier, null: saved.zero_in, ..kernel })
}

/// Both predictors were lines in ln se.
fn trend(saved: saved::Trend) -> Trend {
    let line = |slope: f64| {
        let effect = |knot: f64| Effect { value: slope * (knot - saved.log_se_centre), variance: 0.0 };
        let (knots, effects) = (saved.log_se_range.into(), saved.log_se_range.map(effect).into());
        let term = Term { input: Input::LogSe, knots, effects, unknown: Effect::NONE, variance: 0.0 };
        Predictor { constant: Effect::NONE, terms: vec![term.into()] }
    };
    Trend { pivot: saved.pivot, shift: line(saved.shift), stretch: line(saved.stretch), ..Trend::default() }
}

fn kde(saved: saved::Kde) -> Result<Kde> {
    let mut kde =
        Kde::of_parts(matrix(saved.noise)?, matrix(saved.covariance)?, saved.centres, saved.weights);
    (kde.outlier_share, kde.outliers) = (saved.outlier_share, saved.outliers.map(mixture).transpose()?);
    Ok(kde)
}

fn info(saved: saved::Info) -> FitInfo {
    let mut info = FitInfo::unfitted(saved.kernels);
    (info.rows, info.rows_used, info.rows_missing) = (saved.rows, saved.rows_used, saved.rows_missing);
    (info.rows_exact, info.rows_uninformative) = (saved.rows_exact, saved.rows_uninformative);
    (info.converged, info.bandwidth) = (saved.converged, saved.bandwidth);
    info.optimality_gap = saved.optimality_gap;
    info.noise_trend =
        saved.noise_trend.map(|trend| NoiseTrend { shift: trend.shift, stretch: trend.stretch });
    info.assessment = saved.assessment.map(|saved| {
        let errors = [saved.error_before, saved.posterior_variance, saved.stein_estimate];
        Assessment::new(saved.log_likelihood, errors)
    });
    info
}

/// Through the public serde form of a `Warning`, which keeps all that release 1 wrote.
fn warning(saved: saved::Warning) -> Result<Warning> {
    serde_json::to_value(saved)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::Model(error.to_string()))
}
