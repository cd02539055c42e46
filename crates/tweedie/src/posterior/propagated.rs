//! The posteriors under a product of 1-D priors and a correlated noise.
//!
//! They start as those of independent columns, and [`Propagation`] then revises the cells that share noise.

use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::density::propagation::{Normal, Propagation, moments, normals};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::linalg::{Matrix, dot};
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
            let weights = Vec::from_iter(state.columns.iter().map(|&a| weights[a]));
            let used = Vec::from_iter((0..weights.len()).filter(|&i| weights[i] != 0.0));
            let own = |&i: &usize| moments(&laws[state.columns[i]].row(row));
            let (means, sds): (Vec<f64>, Vec<f64>) =
                used.iter().map(|i| (weights[*i] * own(i)[1], weights[*i] * own(i)[2].sqrt())).unzip();
            let correlation =
                |i: usize, j: usize| if i == j { 1.0 } else { state.correlation(used[i], used[j]) };
            let variance = dot(&sds, &Matrix::from_fn(used.len(), correlation).apply(&sds));
            with_moments(state.combination(&weights, MOST_COMPONENTS), means.iter().sum(), variance)
        }
        None => vec![[1.0, 0.0, 0.0]],
    };
    apart.into_iter().fold(sum, |sum, a| convolved(&sum, weights[a], laws[a].row(row)))
}

/// Moves and stretches all but the atoms of a contrast's law, so that it has the mean and variance that its columns' own
/// results imply. The two approximations would otherwise differ slightly.
fn with_moments(law: Vec<Normal>, mean: f64, variance: f64) -> Vec<Normal> {
    let (atoms, rest): (Vec<Normal>, Vec<Normal>) = law.iter().partition(|normal| normal[2] == 0.0);
    let [share, centre, spread] = moments(&rest);
    let of_atoms =
        |power: i32| atoms.iter().map(|[weight, place, _]| weight * (place - mean).powi(power)).sum::<f64>();
    let offset = -of_atoms(1) / share;
    let stretch = (((variance - of_atoms(2)) / share - offset * offset) / spread).sqrt();
    // Where the atoms hold all but rounding, or the moments leave the rest no room, the law stays.
    if !(share > 1e-9 && stretch.is_normal()) {
        return law;
    }
    let moved = |[weight, own, variance]: Normal| {
        [weight, mean + offset + stretch * (own - centre), variance * stretch * stretch]
    };
    atoms.into_iter().chain(rest.into_iter().map(moved)).collect()
}
