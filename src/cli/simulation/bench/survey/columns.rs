//! Problems of several columns whose noise is correlated, unknown to the fit, or whose differences are judged.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use tweedie::ndarray::Array2;

use super::laws::{self, log_uniform, normal, one_of};

/// Noise of variance 1 in each column, and the name of its correlation.
pub fn correlated_noise(rng: &mut Generator, rows: usize, d: usize) -> (Array2<f64>, String) {
    let correlation: f64 = rng.random_range(0.1..0.8);
    let pattern = one_of(rng, &["all columns", "pairs of columns", "neighbouring columns"]);
    let mut noise = Array2::zeros((rows, d));
    for mut row in noise.rows_mut() {
        let mut shared = normal(rng);
        for a in 0..d {
            if pattern == "pairs of columns" && a % 2 == 0 {
                shared = normal(rng);
            }
            row[a] = match pattern {
                "neighbouring columns" if a > 0 => {
                    correlation * row[a - 1] + (1.0 - correlation * correlation).sqrt() * normal(rng)
                }
                _ => correlation.sqrt() * shared + (1.0 - correlation).sqrt() * normal(rng),
            };
        }
    }
    (noise, format!("correlated by {correlation:.2} in {pattern}"))
}

/// Effects that are mostly 0, which is where the noise's correlation can be learned.
pub fn sparse_effects(rng: &mut Generator, rows: usize, d: usize) -> (Array2<f64>, String) {
    let (size, nonzero) = (log_uniform(rng, 1.0, 6.0), log_uniform(rng, 0.01, 0.3));
    let (in_all_columns, in_one_cell) = one_of(rng, &[(1.0, 0.0), (0.0, 1.0), (0.5, 0.5)]);
    let (common, name) = laws::standard(rng, rows);
    let own = laws::standard(rng, rows * d).0;
    let is_active: Vec<bool> = (0..rows).map(|_| rng.random_bool(nonzero * in_all_columns)).collect();
    let value = |(i, a): (usize, usize)| {
        let shared = if is_active[i] { common[i] * (1.0 + 0.3 * normal(rng)) } else { 0.0 };
        size * (shared + if rng.random_bool(nonzero * in_one_cell) { own[i * d + a] } else { 0.0 })
    };
    let shares = format!(
        "{:.0}% of rows and {:.0}% of cells",
        100.0 * nonzero * in_all_columns,
        100.0 * nonzero * in_one_cell
    );
    (Array2::from_shape_fn((rows, d), value), format!("{name} of size {size:.2} in {shares}"))
}

/// The arms of tests: each is equal to its row's baseline, or in a share of them differs from it.
pub fn arms(rng: &mut Generator, rows: usize, d: usize) -> (Array2<f64>, String) {
    let (baseline, centre) = (laws::effects(rng, rows).0, one_of(rng, &[0.0, 10.0]));
    let (gaps, name) = laws::standard(rng, rows * d);
    let (size, unequal) = (log_uniform(rng, 0.5, 6.0), one_of(rng, &[0.0, 0.03, 0.1, 0.3, 1.0]));
    let value = |(i, a): (usize, usize)| {
        centre + baseline[i] + if a > 0 && rng.random_bool(unequal) { size * gaps[i * d + a] } else { 0.0 }
    };
    let law = format!("{:.0}% of arms differ from the first, by {name} of size {size:.2}", 100.0 * unequal);
    (Array2::from_shape_fn((rows, d), value), law)
}
