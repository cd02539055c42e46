//! `gaussian`: the one normal prior of greatest likelihood, which gives James–Stein shrinkage.

use crate::data::summary::{Moments, Observations};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::multivariate::component::Subspace;
use crate::estimators::deconv::multivariate::em::{Em, Stop};
use crate::estimators::deconv::multivariate::sample::Sample;
use crate::numeric::linalg::eigen::Axes;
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
    let (sample, subspace) = (
        Sample::new(points, &observations.typical_noise, None, progress),
        Subspace::whole(points.dimensions()),
    );
    let em = Em { sample: &sample, subspace: &subspace, whole: None, cost: 0.0 };
    let fitted =
        em.single(&points.mean(), Stop { tolerance: [1e-6 + 1e-11 * sample.rows, 0.0], most_steps: 2000 })?;
    Ok((em.mixture(&em.kernels(&fitted.components)), fitted.converged))
}
