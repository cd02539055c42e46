//! Random laws of true values. None is a Gaussian mixture that the fit was tuned on.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;
use rand_distr::{Exp1, StandardNormal};
use tweedie::ndarray::{Array1, Array2};

pub fn normal(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

pub fn log_uniform(rng: &mut Generator, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.random())
}

pub fn one_of<T: Copy>(rng: &mut Generator, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}

type Shape = (&'static str, fn(&mut Generator) -> f64);

/// Each has a spread of about 1.
const SHAPES: [Shape; 8] = [
    ("normal", normal),
    ("Laplace", |rng| 0.7 * rng.sample::<f64, _>(Exp1) * one_of(rng, &[-1.0, 1.0])),
    ("log-normal", |rng| 0.7 * (0.8 * normal(rng)).exp()),
    ("Pareto", |rng| 0.6 * ((rng.sample::<f64, _>(Exp1) / 2.5).exp() - 1.0) * one_of(rng, &[-1.0, 1.0])),
    ("triangular", |rng| 4.0 * rng.random::<f64>().sqrt() - 2.7),
    ("arcsine", |rng| 1.4 * rng.random_range(0.0..std::f64::consts::PI).cos()),
    ("three points", |rng| one_of(rng, &[-1.2, 0.3, 1.2])),
    ("two-humped", |rng| one_of(rng, &[-1.0, 1.0, 1.0]) + 0.3 * normal(rng)),
];

/// Values with a spread of about 1, of one shape or two, and the name of their law.
pub fn standard(rng: &mut Generator, rows: usize) -> (Array1<f64>, String) {
    let ((name, draw), (other_name, other)) = (one_of(rng, &SHAPES), one_of(rng, &SHAPES));
    if rng.random() {
        return (Array1::from_shape_simple_fn(rows, || draw(rng)), name.into());
    }
    let (share, centre, spread) =
        (log_uniform(rng, 0.02, 0.5), 2.0 * normal(rng), log_uniform(rng, 0.2, 3.0));
    let value = || if rng.random_bool(share) { centre + spread * other(rng) } else { draw(rng) };
    (Array1::from_shape_simple_fn(rows, value), format!("{name} with {:.0}% {other_name}", 100.0 * share))
}

/// Effects in units of the noise: from far weaker to far stronger, and in half of all problems mostly 0.
pub fn effects(rng: &mut Generator, rows: usize) -> (Array1<f64>, String) {
    let (mut values, name) = standard(rng, rows);
    let (size, centre) = (log_uniform(rng, 0.1, 8.0), one_of(rng, &[0.0, 0.0, 1.0]) * normal(rng));
    let nonzero = if rng.random() { 1.0 } else { log_uniform(rng, 0.01, 0.7) };
    values.mapv_inplace(|value| if rng.random_bool(nonzero) { size * (centre + value) } else { 0.0 });
    (values, format!("{name} of size {size:.2}, {:.0}% zeros", 100.0 * (1.0 - nonzero)))
}

/// Rows of several values that depend on one another in one of five ways.
pub fn vectors(rng: &mut Generator, rows: usize, d: usize) -> (Array2<f64>, String) {
    let size = log_uniform(rng, 0.2, 5.0);
    let random = |rng: &mut Generator, shape| Array2::from_shape_simple_fn(shape, || normal(rng));
    let (values, name) = match rng.random_range(0..5) {
        0 => {
            let columns: Vec<_> = (0..d).map(|_| effects(rng, rows).0).collect();
            return (Array2::from_shape_fn((rows, d), |(i, a)| columns[a][i]), "unrelated columns".into());
        }
        1 => {
            let rank = rng.random_range(1..=d.min(3));
            let factors: Vec<_> = (0..rank).map(|_| standard(rng, rows).0).collect();
            let loadings = random(rng, (rank, d)) / (rank as f64).sqrt();
            let value = |(i, a)| (0..rank).map(|r| factors[r][i] * loadings[[r, a]]).sum();
            (Array2::from_shape_fn((rows, d), value), format!("rank {rank}"))
        }
        2 => {
            let (clusters, spread) = (rng.random_range(2..10), one_of(rng, &[0.0, 0.1, 0.4]));
            let (centres, mut values) = (random(rng, (clusters, d)), spread * random(rng, (rows, d)));
            for mut row in values.rows_mut() {
                row += &centres.row((clusters as f64 * rng.random::<f64>().powi(2)) as usize);
            }
            (values, format!("{clusters} clusters of spread {spread}"))
        }
        3 => {
            let (place, waves) = (standard(rng, rows).0, random(rng, (2, d)));
            let value = |(i, a): (usize, usize)| 1.4 * (waves[[0, a]] * place[i] + 3.0 * waves[[1, a]]).sin();
            (Array2::from_shape_fn((rows, d), value), "a curve".into())
        }
        _ => {
            let (nonzero, (common, _)) = (log_uniform(rng, 0.02, 0.5), standard(rng, rows));
            let mut values = Array2::zeros((rows, d));
            for (mut row, common) in values.rows_mut().into_iter().zip(common) {
                match (rng.random_bool(nonzero), rng.random_bool(0.7)) {
                    (false, _) => {}
                    (true, true) => row.map_inplace(|value| *value = common * (1.0 + 0.3 * normal(rng))),
                    (true, false) => row[rng.random_range(0..d)] = common,
                }
            }
            (values, format!("effects in all columns or one, {:.0}% zeros", 100.0 * (1.0 - nonzero)))
        }
    };
    (size * values, format!("{name}, of size {size:.2}"))
}
