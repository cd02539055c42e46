//! Random problems whose noise is not quite as stated, or whose rows were selected.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use tweedie::ndarray::{Array1, Axis};

use super::laws::{self, log_uniform, normal, one_of};
use crate::cli::simulation::draw::{Draw, Stated};

/// Neighbours share their noise. A third of the problems have no effects.
pub fn dependent(rng: &mut Generator, rows: usize) -> (Draw, String) {
    let rows = rows.max(300);
    let ((truth, law), se) = (effects_or_none(rng, rows), errors(rng, rows));
    let (reach, is_in_blocks, flips) =
        (log_uniform(rng, 2.0, 30.0), rng.random_bool(0.5), rng.random_bool(0.5));
    let mut z = normal(rng);
    let noise = Array1::from_shape_simple_fn(rows, || {
        let kept: f64 =
            if is_in_blocks { f64::from(rng.random::<f64>() > 1.0 / reach) } else { 1.0 - 1.0 / reach };
        z = kept * z + (1.0 - kept * kept).sqrt() * normal(rng);
        // As when linked variants count different alleles.
        if flips && is_in_blocks && rng.random_bool(0.3) { -z } else { z }
    });
    let how = if is_in_blocks { "equal in blocks of" } else { "autoregressive over" };
    (draw(&truth, &truth + noise * &se, se), format!("{law}; noise {how} about {reach:.0} rows"))
}

/// The noise has a slight bias, or is overstated, or both.
pub fn biased(rng: &mut Generator, rows: usize) -> (Draw, String) {
    let ((truth, law), se) = (effects_or_none(rng, rows), errors(rng, rows));
    let (bias, scale) = (rng.random_range(-0.3..0.3), one_of(rng, &[1.0, 1.0, 0.85, 0.6]));
    let noise = Array1::from_shape_simple_fn(rows, || bias + scale * normal(rng));
    (draw(&truth, &truth + noise * &se, se), format!("{law}; noise of mean {bias:.2} and sd {scale}, in se"))
}

/// Only the significant rows are listed, with perhaps a tenth of the others.
pub fn selected(rng: &mut Generator, rows: usize) -> (Draw, String) {
    // Enough that even a tail of the noise alone leaves some hundreds.
    let candidates = 10_000 + 10 * rows;
    let ((truth, law), se) = (laws::effects(rng, candidates), errors(rng, candidates));
    let z = Array1::from_shape_simple_fn(candidates, || normal(rng)) + &truth / &se;
    let (cut, others) = one_of(rng, &[(1.96, 0.0), (2.576, 0.0), (1.96, 0.1)]);
    let listed = (0..candidates).filter(|&row| z[row].abs() > cut || rng.random_bool(others));
    let listed: Vec<usize> = listed.take(rows.max(200)).collect();
    let [truth, z, se] = [truth, z, se].map(|column| column.select(Axis(0), &listed));
    (draw(&truth, z * &se, se), format!("{law}; rows with |z| > {cut}, and a share {others} of the others"))
}

fn effects_or_none(rng: &mut Generator, rows: usize) -> (Array1<f64>, String) {
    if rng.random_bool(1.0 / 3.0) { (Array1::zeros(rows), "all 0".into()) } else { laws::effects(rng, rows) }
}

fn errors(rng: &mut Generator, rows: usize) -> Array1<f64> {
    let spread = one_of(rng, &[0.0, 0.2, 0.7]);
    Array1::from_shape_simple_fn(rows, || (spread * normal(rng)).exp())
}

fn draw(truth: &Array1<f64>, observed: Array1<f64>, se: Array1<f64>) -> Draw {
    let [truth, observed, se] = [truth.clone(), observed, se].map(|column| column.insert_axis(Axis(1)));
    Draw::new(truth, observed, Stated::Se(se))
}
