//! Simulated rows, as `simulate` and `bench` describe and draw them.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tweedie::ndarray::Array2;
use tweedie::{MAX_DIMENSIONS, Noise, Prior};

use super::named_priors::{self, Named};
use crate::cli::args::numbers::positive;
use crate::cli::input::prior;
use crate::cli::messages::usage::usage;

/// The flags that say what to simulate.
#[derive(clap::Args)]
pub struct Design {
    #[arg(long, value_name = "P", default_value = "bimodal", help = named_priors::HELP, long_help = named_priors::long_help())]
    pub prior: String,

    /// Rows to simulate
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub rows: usize,

    /// Values in each row [default: the prior's own]
    #[arg(short, long, value_name = "D")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_DIMENSIONS as u64))]
    dimensions: Option<usize>,

    /// Noise sd for all rows: one, or one for each dimension
    #[arg(long, value_name = "S", value_delimiter = ',', default_value = "1", value_parser = positive)]
    sigma: Vec<f64>,

    /// Give each value its own standard error, drawn log-uniformly from this range
    #[arg(long, value_name = "LO,HI", conflicts_with = "sigma", value_parser = se_range)]
    se_range: Option<(f64, f64)>,

    /// Seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

fn se_range(text: &str) -> Result<(f64, f64), String> {
    let (low, high) = text.split_once(',').ok_or("give two numbers, such as 0.5,2")?;
    let (low, high) = (positive(low)?, positive(high)?);
    match low <= high {
        true if (high / low).is_finite() => Ok((low, high)),
        true => Err("the range is too wide".into()),
        false => Err("give the smaller number first".into()),
    }
}

/// The noise of some simulated rows.
pub enum Sds {
    Shared(Vec<f64>),
    ByRow(Array2<f64>),
}

impl Sds {
    pub fn noise(&self) -> Noise<'_> {
        match self {
            Self::Shared(sds) => Noise::sigmas(sds),
            Self::ByRow(se) => Noise::se(se.view()),
        }
    }
}

/// Simulated rows.
pub struct Draw {
    pub truth: Array2<f64>,
    pub observed: Array2<f64>,
    pub sds: Sds,
}

/// An endless, seeded source of rows.
pub struct Simulator {
    pub prior: Prior,
    sigmas: Vec<f64>,
    se_range: Option<(f64, f64)>,
    rng: Xoshiro256PlusPlus,
}

impl Simulator {
    pub fn new(design: &Design) -> Result<Self> {
        let asked = design.dimensions.or(Some(design.sigma.len()).filter(|&count| count > 1));
        let prior = match Named::from_str(&design.prior, true) {
            Ok(named) => named.prior(asked.unwrap_or(named.default_dimensions()))?,
            Err(_) if design.prior.contains([':', '.', '/']) || PathBuf::from(&design.prior).exists() => {
                prior::read(&design.prior, asked.unwrap_or(1))?
            }
            Err(_) => return Err(usage(named_priors::unknown(&design.prior))),
        };
        let d = prior.dimensions();
        if let Some(asked) = design.dimensions.filter(|&asked| asked != d) {
            return Err(usage(format!("--dimensions is {asked}, but the prior has {d}")));
        }
        let sigmas = match &design.sigma[..] {
            &[sd] => vec![sd; d],
            sds if sds.len() == d => sds.to_vec(),
            sds => return Err(usage(format!("--sigma has {} numbers, but the dimension is {d}", sds.len()))),
        };
        Ok(Self {
            prior,
            sigmas,
            se_range: design.se_range,
            rng: Xoshiro256PlusPlus::seed_from_u64(design.seed),
        })
    }

    pub fn draw(&mut self, rows: usize) -> Result<Draw> {
        let sds = match self.se_range {
            None => Sds::Shared(self.sigmas.clone()),
            Some((low, high)) => Sds::ByRow(Array2::from_shape_simple_fn((rows, self.sigmas.len()), || {
                low * (high / low).powf(self.rng.random())
            })),
        };
        let simulated = tweedie::simulate(&self.prior, rows, &sds.noise(), self.rng.random())?;
        Ok(Draw { truth: simulated.truth, observed: simulated.observed, sds })
    }

    pub fn has_noise_by_row(&self) -> bool {
        self.se_range.is_some()
    }

    /// The noise, in words.
    pub fn noise_text(&self) -> String {
        match self.se_range {
            Some((low, high)) => format!("standard errors from {low} to {high}"),
            None => format!("noise {}", Noise::sigmas(&self.sigmas)),
        }
    }
}
