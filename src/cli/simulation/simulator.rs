//! Simulated rows, as `simulate` and `bench` describe and draw them.

use std::f64::consts::PI;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tweedie::ndarray::{Array2, Axis};
use tweedie::wording::counted;
use tweedie::{CountFamily, CountPrior, Model, Noise, Prior, Quantity, Request, Rows};

use super::draw::{Covariates, Draw, Stated};
use super::named_priors::{self, Named};
use crate::cli::args::numbers::positive;
use crate::cli::input::prior;
use crate::cli::messages::usage::usage;

/// The limit of a known prior, whose covariances are dense.
const MOST_DIMENSIONS: u64 = 128;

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
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_DIMENSIONS))]
    dimensions: Option<usize>,

    /// Noise sd for all rows: one, or one for each dimension
    #[arg(long, value_name = "S", value_delimiter = ',', default_value = "1", value_parser = positive)]
    sigma: Vec<f64>,

    /// Give each value its own standard error, drawn log-uniformly from this range
    #[arg(long, value_name = "LO,HI", conflicts_with = "sigma", value_parser = range)]
    se_range: Option<(f64, f64)>,

    /// State each standard error as an estimate on this many degrees of freedom
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    df: Option<u32>,

    /// Make Poisson counts, with exposures drawn log-uniformly from this range; the prior is that of ln rate
    #[arg(long, value_name = "LO,HI", conflicts_with_all = ["sigma", "se_range", "df"], value_parser = range)]
    exposure: Option<(f64, f64)>,

    /// Make successes, out of trials drawn likewise; the prior is that of the logit
    #[arg(long, value_name = "LO,HI", conflicts_with_all = ["sigma", "se_range", "df", "exposure"], value_parser = trials)]
    trials: Option<(f64, f64)>,

    /// Add this many covariates: the first shifts the true values along a line, the second along a wave
    #[arg(long, value_name = "N", conflicts_with_all = ["exposure", "trials"])]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    covariates: Option<usize>,

    /// Seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

fn range(text: &str) -> Result<(f64, f64), String> {
    let (low, high) = text.split_once(',').ok_or("give two numbers, such as 0.5,2")?;
    let (low, high) = (positive(low)?, positive(high)?);
    match low <= high {
        true if (high / low).is_finite() => Ok((low, high)),
        true => Err("the range is too wide".into()),
        false => Err("give the smaller number first".into()),
    }
}

fn trials(text: &str) -> Result<(f64, f64), String> {
    let within = |&(low, high): &(f64, f64)| low >= 1.0 && high <= 1e15;
    Some(range(text)?).filter(within).ok_or("trials lie from 1 to 1e15".into())
}

/// An endless, seeded source of rows.
pub struct Simulator {
    pub prior: Prior,
    sigmas: Vec<f64>,
    se_range: Option<(f64, f64)>,
    df: Option<u32>,
    covariates: Option<usize>,
    /// With the range of their sizes.
    counts: Option<(CountPrior, (f64, f64))>,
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
        if d > 1
            && (design.df.is_some()
                || design.covariates.is_some()
                || design.exposure.or(design.trials).is_some())
        {
            return Err(usage(format!(
                "--df, --exposure, --trials and --covariates are for one dimension, but the prior has {d}"
            )));
        }
        let counts = match (design.exposure, design.trials) {
            (Some(range), _) => Some((count_prior(&prior, CountFamily::Poisson)?, range)),
            (_, Some(range)) => Some((count_prior(&prior, CountFamily::Binomial)?, range)),
            _ => None,
        };
        Ok(Self {
            counts,
            df: design.df,
            covariates: design.covariates,
            prior,
            sigmas,
            se_range: design.se_range,
            rng: Xoshiro256PlusPlus::seed_from_u64(design.seed),
        })
    }

    /// The model that gives the exact posterior.
    pub fn exact_model(&self) -> Model {
        match &self.counts {
            Some((prior, _)) => Model::from_count_prior(prior),
            None => Model::from_prior(&self.prior),
        }
    }

    pub fn draw(&mut self, rows: usize) -> Result<Draw> {
        let shape = (rows, self.sigmas.len());
        let mut log_uniform = |(low, high): (f64, f64)| {
            Array2::from_shape_simple_fn(shape, || low * (high / low).powf(self.rng.random()))
        };
        if let Some((prior, range)) = &self.counts {
            let (family, sizes) = (prior.family(), log_uniform(*range));
            let sizes = if family == CountFamily::Poisson { sizes } else { sizes.round() };
            // 0 out of 0 has the prior as its posterior.
            let nothing = Array2::zeros(shape);
            let unobserved = Stated::Counts { family, sizes: nothing.clone() };
            let request = Request::new(&[Quantity::Draw]).seed(self.rng.random());
            let mut drawn =
                self.exact_model().compute(&Rows::new(nothing.view(), unobserved.noise()), &request)?;
            let truth = drawn.take(Quantity::Draw).expect("it was requested");
            return Ok(Draw::of_counts(&mut self.rng, family, truth, sizes));
        }
        let known = match (self.se_range, self.df) {
            (Some(range), _) => Stated::Se(log_uniform(range)),
            (None, Some(_)) => Stated::Se(Array2::from_elem(shape, self.sigmas[0])),
            (None, None) => Stated::Sigmas(self.sigmas.clone()),
        };
        let simulated = tweedie::simulate(&self.prior, rows, &known.noise(), self.rng.random())?;
        let stated = match (known, self.df) {
            (Stated::Se(sds), Some(df)) => {
                Stated::estimated(&mut self.rng, sds, Array2::from_elem(shape, df.into()))
            }
            (known, _) => known,
        };
        let mut draw = Draw::new(simulated.truth, simulated.observed, stated);
        if let Some(count) = self.covariates {
            let numbers = Array2::from_shape_simple_fn((rows, count), || self.rng.random_range(-1.0..1.0));
            let size = 2.0 * self.prior.covariance()[[0, 0]].sqrt().max(self.sigmas[0]);
            let shift =
                numbers.map_axis(Axis(1), |c| size * (c[0] + c.get(1).map_or(0.0, |c| (PI * c).sin())));
            let covariates = draw.covariates.insert(Covariates::new(numbers, shift));
            draw.truth += &covariates.shift;
            draw.observed += &covariates.shift;
        }
        Ok(draw)
    }

    /// The noise, in words.
    pub fn noise_text(&self) -> String {
        let noise = match (&self.counts, self.se_range) {
            (Some((prior, (low, high))), _) if prior.family() == CountFamily::Poisson => {
                format!("exposures from {low} to {high}")
            }
            (Some((_, (low, high))), _) => format!("{low} to {high} trials"),
            (_, Some((low, high))) => format!("standard errors from {low} to {high}"),
            _ => format!("noise {}", Noise::sigmas(&self.sigmas)),
        };
        noise
            + &self.df.map(|df| format!(", estimated on {df} degrees of freedom")).unwrap_or_default()
            + &self
                .covariates
                .map(|count| format!(", {}", counted(count as u64, "covariate")))
                .unwrap_or_default()
    }
}

/// Each kernel becomes the gamma or beta law whose mean has its centre as logarithm or logit, and whose own
/// logarithm or logit has about its variance.
fn count_prior(prior: &Prior, family: CountFamily) -> Result<CountPrior> {
    /// A point becomes a law of this variance.
    const POINT: f64 = 1e-12;
    let (odds, variances) =
        (prior.means().column(0).exp(), prior.covariances().flatten().mapv(|v| v.max(POINT)));
    let alphas = if family == CountFamily::Poisson { variances.recip() } else { (1.0 + &odds) / variances };
    Ok(CountPrior::new(family, &prior.weights().to_vec(), &alphas.to_vec(), &(&alphas / odds).to_vec())?)
}
