//! The priors that a user can name. Each is a Gaussian mixture, so its exact posterior is known.

use std::f64::consts::TAU;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tweedie::Prior;
use tweedie::ndarray::{Array1, Array2, Array3};

use crate::cli::messages::usage::usage;

/// Sizes suit a noise sd of 1.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Named {
    /// N(0, 3²)
    Normal,
    /// 90% exactly 0, and 10% N(0, 3²)
    Sparse,
    /// 60% N(-2, 0.5²), and 40% N(3, 1)
    Bimodal,
    /// -1.5 or 1.5
    TwoPoints,
    /// Ten modes of sd 0.5, at 0, 5, ..., 45
    Comb,
    /// Close to Student's t with 3 degrees of freedom
    HeavyTailed,
    /// Close to the exponential law with mean 2
    Skewed,
    /// Close to the uniform law on -5 to 10
    Flat,
    /// A circle of radius 6 in the first two dimensions (2 by default)
    Ring,
    /// Twelve scattered clusters of sd 0.5 (3 dimensions by default)
    Clusters,
    /// A closed curve that winds through every dimension (16 by default)
    Curve,
}

pub const HELP: &str =
    "The law of the true values: a name such as sparse or ring, normal:MEAN,SD, or a JSON file";

pub fn long_help() -> String {
    let line = |name: PossibleValue| {
        format!("\n  {:14}{}", name.get_name(), name.get_help().cloned().unwrap_or_default())
    };
    format!("{HELP}\n{}", names().map(line).collect::<String>())
}

/// The refusal of a word that names no prior.
pub fn unknown(word: &str) -> String {
    let names: Vec<_> = names().map(|name| name.get_name().to_owned()).collect();
    format!(
        "no prior or file is named `{word}`; give normal:MEAN,SD, a JSON file, or one of: {}",
        names.join(", ")
    )
}

fn names() -> impl Iterator<Item = PossibleValue> {
    Named::value_variants().iter().filter_map(Named::to_possible_value)
}

/// A part of a mixture, with the same sd in every direction.
struct Kernel {
    weight: f64,
    centre: Vec<f64>,
    sd: f64,
}

/// Points along a ring or a curve: enough that unit noise hides the gaps between them.
const BEADS: usize = 240;

impl Named {
    pub fn default_dimensions(self) -> usize {
        match self {
            Self::Ring => 2,
            Self::Clusters => 3,
            Self::Curve => 16,
            _ => 1,
        }
    }

    /// A one-dimensional law has its centres on the diagonal, so that every column follows that law.
    pub fn prior(self, d: usize) -> Result<Prior> {
        let on_diagonal = |(weight, mean, sd): (f64, f64, f64)| Kernel { weight, centre: vec![mean; d], sd };
        let steps = |count: u32, step: f64| (0..count).map(move |k| (f64::from(k) + 0.5) * step);
        // A name means the same prior whatever the seed of the data.
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let kernels: Vec<Kernel> = match self {
            Self::Normal => [(1.0, 0.0, 3.0)].map(on_diagonal).into(),
            Self::Sparse => [(0.9, 0.0, 0.0), (0.1, 0.0, 3.0)].map(on_diagonal).into(),
            Self::Bimodal => [(0.6, -2.0, 0.5), (0.4, 3.0, 1.0)].map(on_diagonal).into(),
            Self::TwoPoints => [(0.5, -1.5, 0.0), (0.5, 1.5, 0.0)].map(on_diagonal).into(),
            Self::Comb => steps(10, 5.0).map(|x| (1.0, x - 2.5, 0.5)).map(on_diagonal).collect(),
            // t₃ is normal with variance 3/q, for q ~ χ²₃; the grid is even in ln q.
            Self::HeavyTailed => steps(24, 0.5)
                .map(|x| (3.25 - x).exp())
                .map(|q| (q.powf(1.5) * (-q / 2.0).exp(), 0.0, (3.0 / q).sqrt()))
                .map(on_diagonal)
                .collect(),
            Self::Skewed => steps(96, 0.25).map(|x| ((-x / 2.0).exp(), x, 0.125)).map(on_diagonal).collect(),
            Self::Flat => steps(60, 0.25).map(|x| (1.0, x - 5.0, 0.125)).map(on_diagonal).collect(),
            Self::Ring if d < 2 => return Err(usage("a ring needs at least 2 dimensions")),
            Self::Ring => beads(d, |angle, j| [6.0 * angle.cos(), 6.0 * angle.sin(), 0.0][j.min(2)]),
            Self::Clusters => (0..12)
                .map(|_| (0..d).map(|_| rng.random_range(-4.0..4.0)).collect())
                .map(|centre| Kernel { weight: 1.0, centre, sd: 0.5 })
                .collect(),
            Self::Curve => {
                let phases: Vec<f64> = (0..d).map(|_| rng.random_range(0.0..TAU)).collect();
                beads(d, |angle, j| 2.0 * ((j % 3 + 1) as f64 * angle + phases[j]).cos())
            }
        };
        let weights = Array1::from_iter(kernels.iter().map(|kernel| kernel.weight));
        let means = Array2::from_shape_fn((kernels.len(), d), |(k, j)| kernels[k].centre[j]);
        let covariances = Array3::from_shape_fn((kernels.len(), d, d), |(k, i, j)| {
            f64::from(i == j) * kernels[k].sd.powi(2)
        });
        Ok(Prior::mixture(weights.view(), means.view(), covariances.view())?)
    }
}

/// Equal atoms round a closed curve, which gives coordinate j at an angle.
fn beads(d: usize, coordinate: impl Fn(f64, usize) -> f64) -> Vec<Kernel> {
    let centre = |angle: f64| (0..d).map(|j| coordinate(angle, j)).collect();
    (0..BEADS)
        .map(|k| Kernel { weight: 1.0, centre: centre(TAU * k as f64 / BEADS as f64), sd: 0.0 })
        .collect()
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, Exp, StudentsT, Uniform};
    use tweedie::ndarray::arr2;

    use super::*;

    #[test]
    fn mixtures_are_close_to_the_laws_that_they_stand_for() {
        let agree = |named: Named, law: &dyn Continuous<f64, f64>, points: &[f64]| {
            for &x in points {
                let density = named.prior(1).unwrap().density(arr2(&[[x]]).view()).unwrap()[0];
                assert!((density / law.pdf(x) - 1.0).abs() < 0.02, "{named:?} at {x}: {density}");
            }
        };
        agree(
            Named::HeavyTailed,
            &StudentsT::new(0.0, 1.0, 3.0).unwrap(),
            &[0.0, 0.7, -2.0, 5.0, 20.0, -50.0],
        );
        agree(Named::Skewed, &Exp::new(0.5).unwrap(), &[0.5, 1.0, 3.1, 10.0, 20.0]);
        agree(Named::Flat, &Uniform::new(-5.0, 10.0).unwrap(), &[-4.5, 0.0, 0.1, 3.3, 9.5]);
    }
}
