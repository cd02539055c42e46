//! The posteriors under a product of 1-D priors and a correlated noise.
//!
//! They start as those of independent columns, and [`Propagation`] then revises the cells that share noise.

use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::density::propagation::{Normal, Propagation, normals};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::triangle::at;

use crate::output::writer::{Joint, Writer};
use crate::posterior::Posteriors;
use crate::posterior::independent::{Independent, Laws, MOST_COMPONENTS, convolved};
use crate::posterior::marginal::choose;

pub struct Propagated<'a>(pub Independent<'a>);

impl Posteriors for Propagated<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let Independent { priors, points } = self.0;
        if points.is_empty() {
            return;
        }
        writer.joint.hessian.iter_mut().for_each(|hessian| hessian.fill(0.0));
        let mut laws: Vec<Laws> = (0..priors.len()).map(|a| self.0.column(a, writer)).collect();
        let ceilings: Vec<f64> = priors.iter().map(|prior| prior.noise_ceiling(0)).collect();
        let priors: Vec<Vec<Normal>> = priors.iter().map(normals).collect();
        let (mut contrasts, mut states) = (Vec::new(), Vec::new());
        for row in 0..points.len() {
            let state = Propagation::of(&priors, &ceilings, points, row);
            if let Some(state) = &state {
                for (i, &a) in state.columns.iter().enumerate() {
                    let law = state.marginal(i, 0);
                    if let Some(noise) = &mut writer.joint.noise {
                        noise.set(
                            row,
                            a,
                            law.iter().map(|law| law[0] * (points.values.get(row, a) - law[1])).sum(),
                        );
                    }
                    laws[a].set(row, &law);
                }
                revise_density(state, row, &mut writer.joint);
            }
            contrasts.extend(writer.contrast().map(|weights| contrast(state.as_ref(), &laws, row, weights)));
            if writer.joint.covariance.is_some() || writer.joint.draws.is_some() {
                states.extend(state.map(|state| (row, state)));
            }
        }
        for (a, law) in laws.iter().enumerate() {
            writer.independent_marginal(0, a, &law.mixture());
        }
        if !contrasts.is_empty() {
            writer.contrast_marginal(0, &Laws::of_rows(&contrasts).mixture());
        }
        for (row, state) in &states {
            writer
                .joint
                .covariance
                .iter_mut()
                .for_each(|covariance| revise_covariance(state, *row, covariance));
            revise_draws(state, *row, writer);
        }
    }
}

/// Each pair of places (i, j) with j ≤ i, and where a triangle holds their columns.
fn pairs<'a>(state: &'a Propagation) -> impl Iterator<Item = (usize, usize, usize)> + 'a {
    let columns = &state.columns;
    (0..columns.len()).flat_map(move |i| (0..=i).map(move |j| (i, j, at(columns[i], columns[j]))))
}

fn revise_density(state: &Propagation, row: usize, joint: &mut Joint) {
    if let Some(log_density) = &mut joint.log_density {
        log_density.set(row, 0, log_density.get(row, 0) + state.log_dependence());
    }
    if let Some(score) = &mut joint.score {
        state.columns.iter().enumerate().for_each(|(i, &a)| score.set(row, a, state.score(i)));
    }
    if let Some(hessian) = &mut joint.hessian {
        pairs(state).for_each(|(i, j, entry)| hessian.set(row, entry, state.hessian(i, j)));
    }
}

fn revise_covariance(state: &Propagation, row: usize, covariance: &mut Columns) {
    let sds: Vec<f64> = state.columns.iter().map(|&a| covariance.get(row, at(a, a)).sqrt()).collect();
    for (i, j, entry) in pairs(state).filter(|(i, j, _)| i != j) {
        covariance.set(row, entry, state.correlation(i, j) * sds[i] * sds[j]);
    }
}

/// Draws each column given those before it.
fn revise_draws(state: &Propagation, row: usize, writer: &mut Writer<'_>) {
    let (mut generator, count) = (writer.stream(row), writer.draw_count());
    let Some(draws) = &mut writer.joint.draws else { return };
    for first in (0..draws.width()).step_by(draws.width() / count) {
        let mut given = state.clone();
        for (i, &a) in state.columns.iter().enumerate() {
            let law = given.marginal(i, i);
            let [_, mean, variance] = law[choose(law.iter().map(|normal| normal[0]), generator.random())];
            let truth = mean + variance.sqrt() * generator.sample::<f64, _>(StandardNormal);
            draws.set(row, first + a, truth);
            given.fix(i, truth);
        }
    }
}

fn contrast(state: Option<&Propagation>, laws: &[Laws], row: usize, weights: &[f64]) -> Vec<Normal> {
    let shares_noise = |a: &usize| state.is_some_and(|state| state.columns.contains(a));
    let (together, apart): (Vec<usize>, Vec<usize>) =
        (0..weights.len()).filter(|&a| weights[a] != 0.0).partition(shares_noise);
    let sum = match state.filter(|_| !together.is_empty()) {
        Some(state) => {
            state.combination(&Vec::from_iter(state.columns.iter().map(|&a| weights[a])), MOST_COMPONENTS)
        }
        None => vec![[1.0, 0.0, 0.0]],
    };
    apart.into_iter().fold(sum, |sum, a| convolved(&sum, weights[a], laws[a].row(row)))
}
