//! Problems in which a few rows, or a few kinds of row, are easily mistaken for the others.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use tweedie::ndarray::{Array1, Axis};

use super::laws::{self, log_uniform, normal, one_of};
use crate::cli::simulation::draw::Covariates;

/// True values, each row's group, and their description. Many groups have no effect; the others share one, or each
/// has its own.
pub fn null_groups(rng: &mut Generator, rows: usize) -> (Array1<f64>, Vec<u32>, String) {
    let groups = log_uniform(rng, 2.0, (rows as f64 / 10.0).min(200.0)) as usize;
    let null = ((groups as f64 * rng.random_range(0.3..0.9)) as usize).max(1);
    let (size, between) = (log_uniform(rng, 1.0, 5.0), one_of(rng, &[0.0, 1.0]));
    let centres = Vec::from_iter((0..groups).map(|_| size * (1.0 + between * normal(rng))));
    let (codes, (shape, law)) =
        (Vec::from_iter((0..rows).map(|row| (row % groups) as u32)), laws::standard(rng, rows));
    let effect =
        |row: usize| if row % groups < null { 0.0 } else { centres[row % groups] + size / 5.0 * shape[row] };
    let name = format!(
        "{null} of {groups} groups are 0; the others are {law} about {size:.2}, with a relative sd of centres {between}"
    );
    (Array1::from_shape_fn(rows, effect), codes, name)
}

/// Likewise, where the first group is small, and far from the others.
pub fn odd_level(rng: &mut Generator, rows: usize) -> (Array1<f64>, Vec<u32>, String) {
    let (groups, odd) =
        (log_uniform(rng, 5.0, rows as f64 / 5.0) as u32, log_uniform(rng, 5.0, 20.0) as usize);
    let (distance, between, within) =
        (log_uniform(rng, 2.0, 8.0), one_of(rng, &[0.0, 0.1, 0.4]), log_uniform(rng, 0.1, 1.0));
    let centres =
        Vec::from_iter((0..=groups).map(|code| if code == 0 { distance } else { between * normal(rng) }));
    let codes = Vec::from_iter((0..rows).map(|row| if row < odd { 0 } else { rng.random_range(1..=groups) }));
    let (shape, law) = laws::standard(rng, rows);
    let truth = Array1::from_shape_fn(rows, |row| centres[codes[row] as usize] + within * shape[row]);
    let name = format!(
        "{odd} rows lie {distance:.2} from {groups} groups of sd {between}; {law} of size {within:.2} within"
    );
    (truth, codes, name)
}

/// True values that follow a skewed covariate on another scale, that covariate, and their description.
pub fn skewed(rng: &mut Generator, rows: usize) -> (Array1<f64>, Covariates, String) {
    let (scores, (shape, law)) =
        (Array1::from_shape_simple_fn(rows, || normal(rng)), laws::standard(rng, rows));
    type Scale = (&'static str, fn(f64) -> f64);
    let scales: [Scale; 3] = [
        ("exp", |x| (2.5 * x).exp()),
        ("sinh", |x| (2.0 * x).sinh()),
        ("exp of exp", |x| (0.7 * x).exp().exp()),
    ];
    let ((scale, convert), slope, within) =
        (one_of(rng, &scales), log_uniform(rng, 0.5, 4.0), log_uniform(rng, 0.1, 1.0));
    let name = format!(
        "slope {slope:.2} in a score, of which the covariate is the {scale}; {law} of size {within:.2} about that"
    );
    (
        slope * &scores + within * shape,
        Covariates::new(scores.mapv(convert).insert_axis(Axis(1)), slope * scores),
        name,
    )
}
