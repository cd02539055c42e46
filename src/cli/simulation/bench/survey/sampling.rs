//! Random problems with estimated standard errors, and with counts.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use tweedie::CountFamily;
use tweedie::ndarray::{Array2, Axis};

use super::covariates::Design;
use super::laws::{self, log_uniform, normal, one_of};
use crate::cli::simulation::draw::{Draw, Stated};

/// None of the laws of the true sd is limma's.
pub fn estimated_errors(rng: &mut Generator, rows: usize) -> (Stated, String) {
    let (usual_df, is_by_row) = (one_of(rng, &[2.0, 3.0, 4.0, 4.0, 8.0, 20.0]), rng.random_bool(0.25));
    let (name, sd): (_, fn(&mut Generator) -> f64) = match rng.random_range(0..4) {
        0 => ("equal", |_| 1.0),
        1 => ("log-normal", |rng| (0.4 * normal(rng)).exp()),
        2 => ("from 0.2 to 5", |rng| log_uniform(rng, 0.2, 5.0)),
        _ => ("4 times as large in 5%", |rng| if rng.random_bool(0.05) { 4.0 } else { 1.0 }),
    };
    let df = Array2::from_shape_simple_fn((rows, 1), || {
        if is_by_row { log_uniform(rng, 1.0, 60.0).floor() } else { usual_df }
    });
    let sds = df.mapv(|df| sd(rng) * if is_by_row { 3.0 / (df + 1.0).sqrt() } else { 1.0 });
    let samples = if is_by_row { "means of 2 to 60".into() } else { format!("{usual_df} df") };
    (Stated::estimated(rng, sds, df), format!("{samples}, true sds {name}"))
}

/// From rare events to large counts, with true values that hardly differ or span decades.
pub fn counts(
    rng: &mut Generator,
    family: CountFamily,
    rows: usize,
    design: Option<&Design>,
) -> (Draw, String) {
    let ((standard, law), spread) = (laws::standard(rng, rows), log_uniform(rng, 0.05, 1.5));
    let (size_sd, slope) = (one_of(rng, &[0.0, 0.5, 1.5]), one_of(rng, &[0.0, 0.0, 0.3]) * normal(rng));
    let log_sizes = Array2::from_shape_simple_fn((rows, 1), || size_sd * normal(rng));
    let links = match design {
        Some(design) => 0.5 * &design.centre + spread * standard * &design.spread,
        None => spread * standard,
    };
    let links = links.insert_axis(Axis(1)).clamp(-12.0, 12.0) + slope * &log_sizes;
    let (truth, sizes, scale) = if family == CountFamily::Poisson {
        let events = log_uniform(rng, 0.1, 300.0);
        (links.exp(), events * log_sizes.exp(), format!("about {events:.1} events"))
    } else {
        let (logit, trials) = (rng.random_range(-5.0..2.0), log_uniform(rng, 3.0, 1_000.0));
        let sizes = (trials * log_sizes.exp()).ceil();
        (
            (1.0 + (-logit - links).exp()).recip(),
            sizes,
            format!("about {trials:.0} trials at logit {logit:.1}"),
        )
    };
    let description =
        format!("{law} of spread {spread:.2}; {scale}; ln size has sd {size_sd} and effect {slope:.2}");
    (Draw::of_counts(rng, family, truth, sizes), description)
}
