//! The design of Johnstone and Silverman (2004, "Needles and straw in haystacks"): a fixed vector of
//! means, most of them 0, under unit noise. Papers report its total squared error, so this table does too.

use std::fmt::{self, Display};

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use tweedie::ndarray::{Array1, Array2, Array3, arr1, arr2};
use tweedie::{Model, Noise, Prior};

use super::Args;
use super::score::{Contest, Outcome, Score};
use crate::cli::simulation::draw::{Draw, Stated};

const ROWS: usize = 1_000;
const NONZERO: [usize; 3] = [5, 50, 500];
const VALUES: [f64; 4] = [3.0, 4.0, 5.0, 7.0];
const REPEATS: u32 = 100;

#[derive(Serialize)]
pub struct TotalErrors {
    rows: usize,
    repeats: u32,
    level: f64,
    seed: u64,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    nonzero: usize,
    value: f64,
    results: Vec<Score>,
}

pub fn compare(args: &Args) -> Result<TotalErrors> {
    let (repeats, seed) = (args.repeats.unwrap_or(REPEATS), args.design.seed);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut cases = Vec::new();
    for (nonzero, value) in NONZERO.into_iter().flat_map(|nonzero| VALUES.map(|value| (nonzero, value))) {
        let truth = Array2::from_shape_fn((ROWS, 1), |(i, _)| if i < nonzero { value } else { 0.0 });
        // With fixed means, the best rule that treats all rows alike takes their histogram as its prior.
        let histogram = atoms(arr1(&[(ROWS - nonzero) as f64, nonzero as f64]), arr2(&[[0.0], [value]]))?;
        let mut contest = Contest::new(Model::from_prior(&histogram), &args.methods(), args.level);
        for _ in 0..repeats {
            let zero = atoms(arr1(&[1.0]), arr2(&[[0.0]]))?;
            let observed =
                tweedie::simulate(&zero, ROWS, &Noise::sigma(1.0), rng.random())?.observed + &truth;
            contest.play(&Draw::new(truth.clone(), observed, Stated::Sigmas(vec![1.0])))?;
        }
        cases.push(Case { nonzero, value, results: contest.scores() });
    }
    Ok(TotalErrors { rows: ROWS, repeats, level: args.level, seed, cases })
}

fn atoms(weights: Array1<f64>, places: Array2<f64>) -> tweedie::Result<Prior> {
    Prior::mixture(weights.view(), places.view(), Array3::zeros((weights.len(), 1, 1)).view())
}

impl Display for TotalErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "Total squared error on {ROWS} means with noise sd 1. Data sets in each case: {}.\n",
            self.repeats
        )?;
        let mut line = |label: &str, cell: &dyn Fn(&Case) -> String| {
            write!(f, "{label:<10}")?;
            for block in self.cases.chunks(VALUES.len()) {
                write!(f, "  {}", block.iter().map(|case| format!("{:>6}", cell(case))).collect::<String>())?;
            }
            writeln!(f)
        };
        line("nonzero", &|case| case.nonzero.to_string())?;
        line("value", &|case| case.value.to_string())?;
        for (i, score) in self.cases[0].results.iter().enumerate() {
            line(&score.method, &|case| match &case.results[i].outcome {
                Outcome::Measured(measures) => format!("{:.0}", measures.error * ROWS as f64),
                Outcome::Refused { .. } => "–".into(),
            })?;
        }
        Ok(())
    }
}
