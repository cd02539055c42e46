//! `gaussian`: the one normal prior of greatest likelihood, which gives James–Stein shrinkage.

use crate::data::summary::{Moments, Observations};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::multivariate::Scales;
use crate::estimators::deconv::multivariate::em::{Em, Stop};
use crate::numeric::linalg::Axes;
use crate::progress::Progress;

/// The prior, and whether its fit converged.
pub fn fit(observations: &Observations, progress: &Progress) -> Result<(Mixture, bool)> {
    let points = &observations.points;
    if let Some(noise) = observations.form.shared().filter(|_| !points.has_gaps()) {
        // The sample's covariance less the noise, wherever that is positive.
        let moments = observations
            .moments
            .clone()
            .unwrap_or_else(|| Moments::of(&observations.representatives(usize::MAX)));
        let covariance =
            Axes::of(&moments.covariance(), noise.dense())?.rebuild(|variance| (variance - 1.0).max(0.0));
        return Ok((Mixture::new(vec![Kernel::new(1.0, moments.mean, covariance)]), true));
    }
    let scales = Scales { noise: &observations.typical_noise, median: &points.mean() };
    let em = Em {
        points,
        rows: points.total_weight(),
        scales,
        background: None,
        subspace: None,
        cost: 0.0,
        progress,
    };
    let fitted = em.single(Stop { tolerance: 1e-6 + 1e-11 * em.rows, most_steps: 2000 })?;
    Ok((em.mixture(&fitted.kernels), fitted.converged))
}
