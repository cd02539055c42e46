//! Where three or more columns are mostly equal, one of them may depart while the others stay so.
//!
//! A free mixture puts all such rows in a broad kernel, which then signs the contrasts of the columns that did not
//! depart. So each column's own departure is offered as further kernels, and the rows choose their weights.

use super::{Fitting, ties};
use crate::density::e_step::EStep;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::deconv::Deconvolved;
use crate::estimators::tuning::multivariate as tuning;
use crate::fit::weights;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::dot;

/// The fit with those kernels, if they gain more than chance would.
pub fn offer(problem: &Fitting, fit: Deconvolved, noise: &Covariance) -> Result<Deconvolved> {
    let (kernels, d) = (&fit.kernels, problem.points.dimensions());
    let mut tied: Vec<(&Kernel, Vec<usize>)> = kernels
        .iter()
        .filter(|_| d <= tuning::MOST_TIED_COLUMNS)
        .map(|kernel| (kernel, ties::equal_columns(kernel)))
        .collect();
    tied.retain(|(_, set)| set.len() > 2);
    tied.sort_by(|x, y| y.0.weight.total_cmp(&x.0.weight));
    tied.truncate(tuning::DEPARTING_KERNELS);
    let Some((_, set)) = tied.first() else { return Ok(fit) };

    // The rows cannot tell equal columns from nearly equal ones, so the kernels of each kind keep their proportions.
    let kind = |kernel: &Kernel| match kernel.outlier {
        true => 2,
        false => usize::from(set.iter().any(|&a| ties::mean_square(kernel, set[0], a) > noise[(a, a)])),
    };
    let totals = |weighted: &[Kernel]| {
        let of_kind = |wanted| kernels.iter().zip(weighted).filter(move |pair| kind(pair.0) == wanted);
        [0, 1, 2].map(|wanted| of_kind(wanted).map(|pair| pair.1.weight).sum::<f64>())
    };
    let before = totals(kernels);
    if before[1] * problem.points.total_weight() < tuning::FEWEST_ROWS {
        return Ok(fit);
    }
    let mut offered = kernels.clone();
    for ((kernel, set), size) in tied.iter().flat_map(|tied| tuning::DEPARTURE_SIZES.map(|size| (tied, size)))
    {
        let weight = before[1] / (tied.len() * tuning::DEPARTURE_SIZES.len() * set.len()) as f64;
        let departing =
            |&a: &usize| kernel.covariance.plus_diagonal(|b| f64::from(a == b) * size * noise[(a, a)]);
        offered.extend(set.iter().map(|a| Kernel::new(weight, kernel.mean.clone(), departing(a))));
    }
    let points = problem.points.first(tuning::EFFECT_CELLS[0] / d);
    for _ in 0..tuning::DEPARTURE_STEPS {
        weights::improve(&mut offered, &points, 0.0, problem.progress)?;
    }
    let mut offered = Mixture::new(offered).normalised().kernels;
    let after = totals(&offered);
    // On a handful of rows, the kernels for outliers may take them all.
    if after[2] > 0.5 {
        return Ok(fit);
    }
    for (new, old) in offered.iter_mut().zip(kernels) {
        new.weight = old.weight * if old.outlier { 1.0 } else { after[kind(old)] / before[kind(old)] };
    }
    let added = offered[kernels.len()..].iter().filter(|kernel| kernel.weight > 0.0).count() as f64;
    let log_likelihood = |kernels: &[Kernel]| {
        let logs = EStep::new(&weights::mixture(kernels), &points).log_densities(problem.progress);
        logs.map(|logs| dot(&logs, &points.weights.column(0)))
    };
    // Chance alone gains a half for each weight. A tie goes to the kernels that sign fewer contrasts.
    Ok(match log_likelihood(&offered)? - log_likelihood(kernels)? > added / 2.0 - tuning::PRODUCT_MARGIN {
        true => {
            Deconvolved { kernels: weights::mixture(&offered).kernels, optimism: fit.optimism + added, ..fit }
        }
        false => fit,
    })
}
