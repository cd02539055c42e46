//! The free mixture: search on growing samples, polish the best fits on all rows, and average.

use std::borrow::Cow;

use super::component::{SpectralKernel, Subspace, covariance};
use super::em::{Em, EmFit, Stop, background_weight};
use super::projection::{Projection, leverages};
use super::sample::Sample;
use super::search::Search;
use super::uncertainty::Uncertainty;
use super::{Effort, Fitting, grid};
use crate::data::points::Points;
use crate::density::e_step::products::FEWEST_DIMENSIONS;
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::estimators::deconv::Deconvolved;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::orthonormalise;
use crate::numeric::simd::WIDEST;
use crate::numeric::whitening::Root;
use crate::progress::Activity;

/// The fit, and the one kernel of all rows.
pub fn fit(problem: &Fitting, effort: Effort) -> Result<(Deconvolved, SpectralKernel)> {
    let (points, d) = (problem.points, problem.points.dimensions());
    match points.form.shared().filter(|_| d >= FEWEST_DIMENSIONS && !points.has_gaps()) {
        Some(noise) => {
            problem.progress.report(Activity::FindingSubspace);
            by_projection(problem, &Projection::of(points, noise, problem.seed, problem.progress)?, effort)
        }
        None => in_place(problem, effort),
    }
}

fn by_projection(
    problem: &Fitting,
    projection: &Projection,
    effort: Effort,
) -> Result<(Deconvolved, SpectralKernel)> {
    let (points, subspace) = (projection.apply(problem.points, problem.progress)?, projection.subspace());
    let (whole, unit) = (projection.whole(&points), vec![1.0; points.dimensions()]);
    let samples = samples(&points, effort, false);
    let sample = |points| Sample::new(points, &unit, Some(subspace.outside), problem.progress);
    let fits = search(problem, &samples, &sample, &subspace, &whole)?;

    let leverages = projection.leverages();
    let average = |components: &[SpectralKernel]| {
        let uncertainty = Uncertainty::new(&subspace, &leverages, &whole, projection.rows, components);
        let average = |component: &SpectralKernel| {
            let share = |(j, own): (usize, &f64)| {
                component
                    .axis(j)
                    .iter()
                    .zip(&projection.variances)
                    .map(|(entry, all)| entry * entry * own / all)
                    .sum()
            };
            let shares: Vec<f64> = component.variances.iter().enumerate().map(share).collect();
            uncertainty.average(&projection.lift(component), &shares)
        };
        components.iter().flat_map(average).collect()
    };
    let whole = projection.lift(&whole);
    Ok((conclude(&fits, &average, &subspace, &whole), whole))
}

/// Rows that have gaps or their own noise cannot be projected, so each kernel is confined to the subspace.
fn in_place(problem: &Fitting, effort: Effort) -> Result<(Deconvolved, SpectralKernel)> {
    let (d, samples) = (problem.points.dimensions(), samples(problem.points, effort, true));
    let sample = |points| Sample::new(points, problem.scales.noise, None, problem.progress);
    let all = sample(
        samples.iter().rfind(|sample| sample.len() <= tuning::MOST_POINTS_TO_SEARCH).unwrap_or(&samples[0]),
    );
    let em = Em { sample: &all, subspace: &Subspace::whole(d), whole: None, cost: problem.cost(all.rows) };
    let stop = Stop { tolerance: [tuning::SEARCH_TOLERANCE[0], 0.0], most_steps: tuning::STEPS[1] };
    let whole = em.reweighted(em.single(problem.scales.median, stop)?)?.components.remove(0);
    let (subspace, leverages) = match whole.form.rank {
        rank if d < FEWEST_DIMENSIONS || rank == d || whole.form.has_floor => {
            (Subspace::whole(d), vec![1.0; d])
        }
        rank => (
            Subspace {
                inside: rank,
                outside: d - rank,
                span: Some((whole.mean.clone(), whole.axes.clone())),
            },
            leverages(&orthonormalise(Root::of(&whole.noise)?.whiten(whole.axes.clone()))),
        ),
    };
    let fits = search(problem, &samples, &sample, &subspace, &whole)?;

    let average = |components: &[SpectralKernel]| {
        let uncertainty = Uncertainty::new(&subspace, &leverages, &whole, all.rows, components);
        let rows: f64 = components.iter().map(|component| component.rows).sum();
        let average = |component: &SpectralKernel| {
            uncertainty.average(component, &vec![component.rows / rows; component.variances.len()])
        };
        components.iter().flat_map(average).collect()
    };
    Ok((conclude(&fits, &average, &subspace, &whole), whole))
}

/// Ever larger samples, ending with all the points. One that a grid makes cheap replaces those before it.
fn samples(points: &Points, effort: Effort, may_bin: bool) -> Vec<Cow<'_, Points>> {
    let fewest = tuning::FIRST_SAMPLE[0].max(tuning::FIRST_SAMPLE[1] * points.dimensions());
    let smaller = |size: &usize| {
        Some((size / tuning::SAMPLE_GROWTH).next_multiple_of(WIDEST)).filter(|&size| size >= fewest)
    };
    let mut sizes: Vec<usize> = std::iter::successors(Some(points.len()), smaller).collect();
    if effort == Effort::Quick {
        sizes.drain(..sizes.len() - 1);
    }
    let mut samples: Vec<Cow<'_, Points>> = Vec::new();
    for size in sizes {
        let sample =
            if size == points.len() { Cow::Borrowed(points) } else { Cow::Owned(points.first(size)) };
        let sample =
            may_bin.then(|| grid::binned(&sample, tuning::CELL_WIDTH)).flatten().map_or(sample, Cow::Owned);
        if samples.last().is_none_or(|larger| larger.len() > 2 * sample.len()) {
            samples.push(sample);
        }
        if samples.last().is_some_and(|smallest| smallest.len() < tuning::SAMPLE_GROWTH * fewest) {
            break;
        }
    }
    samples.reverse();
    samples
}

fn search<'a>(
    problem: &Fitting,
    samples: &'a [Cow<'_, Points>],
    sample: &dyn Fn(&'a Points) -> Sample<'a>,
    subspace: &Subspace,
    whole: &SpectralKernel,
) -> Result<Vec<(EmFit, f64)>> {
    let single = EmFit {
        components: vec![whole.clone()],
        penalty: 0.0,
        log_likelihood: f64::NEG_INFINITY,
        criterion: f64::INFINITY,
        converged: true,
    };
    let (mut fits, mut is_truncated) = (vec![(single, 1.0)], false);
    for (stage, points) in samples.iter().enumerate() {
        let (may_grow, is_last) = (points.len() <= tuning::MOST_POINTS_TO_SEARCH, stage + 1 == samples.len());
        let refines =
            stage + 2 == samples.len() && samples[stage + 1].len() > 2 * tuning::MOST_POINTS_TO_SEARCH;
        if stage > 0 && !may_grow && !is_last && !refines {
            continue;
        }
        let sample = sample(points);
        let em = Em { sample: &sample, subspace, whole: Some(whole), cost: problem.cost(sample.rows) };
        let search = Search::new(&em, whole, samples[samples.len() - 1].len(), problem.seed);
        if stage == 0 || (may_grow && search.can_grow(&fits)) {
            problem.progress.report(Activity::Searching);
            (fits, is_truncated) = search.improve(fits)?;
        }
        if refines {
            is_truncated |= search.refine(&mut fits)?;
        }
        if is_last {
            problem.progress.report(Activity::Polishing);
            let reweighted = |(fit, weight)| Ok((em.reweighted(fit)?, weight));
            fits = search.polish(fits)?.into_iter().map(reweighted).collect::<Result<_>>()?;
        }
    }
    fits.iter_mut().for_each(|(fit, _)| fit.converged &= !is_truncated);
    Ok(fits)
}

fn conclude(
    fits: &[(EmFit, f64)],
    average: &dyn Fn(&[SpectralKernel]) -> Vec<Kernel>,
    subspace: &Subspace,
    whole: &SpectralKernel,
) -> Deconvolved {
    let mut kernels = Vec::new();
    for (fit, weight) in fits {
        let scale = weight / fit.components.iter().map(|component| component.weight).sum::<f64>();
        kernels.extend(
            average(&fit.components)
                .into_iter()
                .map(|kernel| Kernel { weight: scale * kernel.weight, ..kernel }),
        );
    }
    let rows = fits[0].0.components.iter().map(|component| component.rows).sum();
    kernels.extend(backgrounds(whole, rows));
    // The subspace was fitted too.
    let optimism = fits.iter().map(|(fit, weight)| weight * fit.penalty).sum::<f64>()
        + ((subspace.inside + 1) * subspace.outside) as f64;
    Deconvolved { kernels, optimism, converged: fits.iter().all(|(fit, _)| fit.converged) }
}

/// Broad kernels for rows that are unlike all others. In many dimensions a much wider kernel is so much lower
/// that it takes only the wildest rows, so there is a nearer one too.
pub fn backgrounds(whole: &SpectralKernel, rows: f64) -> impl Iterator<Item = Kernel> {
    let count = if whole.mean.len() >= tuning::DIMENSIONS_FOR_NEAR_BACKGROUND { 2 } else { 1 };
    tuning::BACKGROUND_WIDENINGS.into_iter().take(count).map(move |widening| {
        let loadings = whole.loadings(|j| widening * (whole.variances[j] - whole.floor));
        let covariance = covariance(&whole.noise, widening * whole.floor - 1.0, loadings);
        Kernel::new(background_weight(rows), whole.mean.clone(), covariance).for_outliers()
    })
}
