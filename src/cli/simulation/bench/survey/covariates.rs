//! Random covariates, with their effects on the centre and the spread of the true values.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use tweedie::ndarray::{Array1, Array2};

use super::laws::{log_uniform, normal, one_of};

type Shape = fn(f64) -> f64;

pub struct Design {
    pub numbers: Array2<f64>,
    /// The codes of one label.
    pub sites: Vec<u32>,
    /// With an sd of about 1, or 0.
    pub centre: Array1<f64>,
    pub spread: Array1<f64>,
    pub description: String,
}

/// 1 to 12 numbers, some collinear, skewed or with gaps, and a label. At most three of the numbers matter.
pub fn design(rng: &mut Generator, rows: usize) -> Design {
    let (count, levels) = (log_uniform(rng, 1.0, 13.0) as usize, log_uniform(rng, 2.0, rows as f64 / 4.0));
    let (correlation, gaps): (f64, f64) = (one_of(rng, &[0.0, 0.0, 0.9]), one_of(rng, &[0.0, 0.0, 0.2]));
    let common = Array1::from_shape_simple_fn(rows, || normal(rng));
    let own = (1.0 - correlation).sqrt();
    let mut numbers =
        Array2::from_shape_fn((rows, count), |(row, _)| correlation.sqrt() * common[row] + own * normal(rng));
    let shapes: [(&str, Shape); 5] = [
        ("idle", |_| 0.0),
        ("line", |x| x),
        ("wave", |x| 1.4 * (2.0 * x).sin()),
        ("bowl", |x| 0.7 * (x * x - 1.0)),
        ("step", f64::signum),
    ];
    let (mut centre, mut names) = (Array1::zeros(rows), Vec::new());
    for column in numbers.columns().into_iter().take(3) {
        let (name, shape) = one_of(rng, &shapes);
        centre.scaled_add(0.6 * normal(rng), &column.mapv(shape));
        names.push(name);
    }
    let (site_sd, spread_slope) = (one_of(rng, &[0.0, 0.3, 1.0]), one_of(rng, &[0.0, 0.5]));
    let effects: Vec<f64> = (0..=levels as usize).map(|_| site_sd * normal(rng)).collect();
    let sites: Vec<u32> = (0..rows).map(|_| (levels * rng.random::<f64>().powi(2)) as u32).collect();
    centre.iter_mut().zip(&sites).for_each(|(centre, &site)| *centre += effects[site as usize]);
    let spread = (spread_slope * &numbers.column(count - 1)).exp();
    for mut column in numbers.columns_mut() {
        let (unit, is_skewed) = (log_uniform(rng, 1e-3, 1e3), rng.random_bool(0.25));
        column.mapv_inplace(|x| {
            if rng.random_bool(gaps) { f64::NAN } else { unit * if is_skewed { x.exp() } else { x } }
        });
    }
    let description = format!(
        "{count} numbers ({}) of correlation {correlation} with gaps {gaps}; {levels:.0} sites of sd {site_sd}; slope of ln spread {spread_slope}",
        names.join(", ")
    );
    Design { numbers, sites, centre, spread, description }
}
