//! `tweedie bench`: each method's accuracy and speed on simulated data, against the exact answer.

mod score;
mod sparse_means;
mod survey;

use std::fmt::{self, Display};
use std::io::Write;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use tweedie::Method;
use tweedie::wording::{count, counted, with_unit};

use self::score::{Contest, Score};
use crate::cli::args::numbers::level;
use crate::cli::args::results::USUAL_LEVEL;
use crate::cli::files::destination::Destination;
use crate::cli::messages::usage::usage;
use crate::cli::simulation::simulator::{Design, Simulator};

/// A run holds about eight arrays of rows × dimensions numbers, so this many take some 3 GB.
const MAX_NUMBERS: usize = 50_000_000;

const METHODS: [&str; 4] = ["gaussian", "kde", "npmle", "deconv"];

const DESIGN_FLAGS: [&str; 9] =
    ["prior", "rows", "dimensions", "sigma", "se_range", "df", "exposure", "trials", "covariates"];

const EXAMPLES: &str = "\
Examples:
  tweedie bench --prior sparse --rows 1000000
  tweedie bench --prior ring --se-range 0.5,2 --repeats 5 --json
  tweedie bench --sparse-means
  tweedie bench --survey --level 0.9
  tweedie bench --survey trend --export 17 > problem.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    design: Design,

    /// Run Johnstone and Silverman's design instead: 1,000 means, of which 5, 50 or 500 equal 3, 4, 5 or 7
    #[arg(long, conflicts_with_all = DESIGN_FLAGS)]
    sparse_means: bool,

    /// Judge the stated uncertainty on random problems instead: of these kinds, or of all
    #[arg(long, value_name = "KINDS", value_delimiter = ',', num_args = 0..=1)]
    #[arg(conflicts_with_all = DESIGN_FLAGS, conflicts_with = "sparse_means")]
    survey: Option<Vec<survey::Kind>>,

    /// Print the table of the survey's problem with this number
    #[arg(long, value_name = "N", requires = "survey", conflicts_with_all = ["json", "repeats", "method"])]
    export: Option<u32>,

    /// The methods to compare [default: all, or deconv with --survey]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(METHODS).try_map(|name| name.parse::<Method>()))]
    method: Vec<Method>,

    /// Data sets to average over [default: 1, or 100 with --sparse-means or --survey]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: Option<u32>,

    /// Level of the intervals whose coverage is measured
    #[arg(long, value_name = "L", default_value_t = USUAL_LEVEL, value_parser = level)]
    level: f64,

    /// Print JSON, not a table
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let (seed, problems) = (args.design.seed, args.repeats.unwrap_or(survey::PROBLEMS));
    match (args.survey.as_deref(), args.export) {
        (Some(&[kind]), Some(number)) => survey::export(kind, seed, number),
        (_, Some(_)) => Err(usage("--export needs one kind of problem, as in --survey trend")),
        (Some(_), _) if args.method.len() > 1 => Err(usage("--survey judges one --method at a time")),
        (Some(kinds), _) => {
            let method = args.method.first().copied().unwrap_or_default();
            print(&survey::run(kinds, method, problems, args.level, seed)?, args.json)
        }
        _ if args.sparse_means => print(&sparse_means::compare(args)?, args.json),
        _ => print(&compare(args)?, args.json),
    }
}

impl Args {
    fn methods(&self) -> Vec<Method> {
        match self.method.is_empty() {
            true => METHODS.iter().map(|name| name.parse().expect("it names a method")).collect(),
            false => self.method.clone(),
        }
    }
}

fn print(outcome: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(outcome)? + "\n" } else { outcome.to_string() };
    let mut output = Destination::create(None)?;
    output.write_all(text.as_bytes())?;
    output.commit()
}

#[derive(Serialize)]
struct Comparison {
    prior: String,
    rows: usize,
    dimensions: usize,
    noise: String,
    repeats: u32,
    level: f64,
    seed: u64,
    threads: usize,
    results: Vec<Score>,
}

fn compare(args: &Args) -> Result<Comparison> {
    let mut simulator = Simulator::new(&args.design)?;
    let (rows, dimensions) = (args.design.rows, simulator.prior.dimensions());
    if rows.saturating_mul(dimensions) > MAX_NUMBERS {
        let limit = count(MAX_NUMBERS as u64);
        return Err(usage(format!(
            "bench works in memory, and takes at most {limit} values (rows × dimensions)"
        )));
    }
    let repeats = args.repeats.unwrap_or(1);
    let mut contest = Contest::new(simulator.exact_model(), &args.methods(), args.level);
    for _ in 0..repeats {
        contest.play(&simulator.draw(rows)?)?;
    }
    Ok(Comparison {
        prior: args.design.prior.clone(),
        rows,
        dimensions,
        noise: simulator.noise_text(),
        repeats,
        level: args.level,
        seed: args.design.seed,
        threads: rayon::current_num_threads(),
        results: contest.scores(),
    })
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { prior, dimensions, noise, repeats, threads, .. } = self;
        writeln!(f, "Prior {prior}, {}, d = {dimensions}, {noise}", counted(self.rows as u64, "row"))?;
        writeln!(f, "Data sets: {repeats}. Threads: {threads}.\n")?;
        writeln!(
            f,
            "{:<10}{:>12}{:>12}{:>11}{:>11}{:>16}",
            "method", "error", "regret", "coverage", "width", "rows/s"
        )?;
        for Score { method, outcome } in &self.results {
            match outcome {
                score::Outcome::Refused { refused } => writeln!(f, "{method:<10}  not run: {refused}")?,
                score::Outcome::Measured(m) => writeln!(
                    f,
                    "{method:<10}{:>12}{:>12}{:>10.1}%{:>11}{:>16}",
                    with_unit(m.error, m.error / 1e3),
                    m.regret_percent.map_or("–".into(), |regret| format!("{regret:.2}%")),
                    100.0 * m.coverage,
                    with_unit(m.interval_width, m.interval_width / 1e2),
                    m.rows_per_second.map_or("–".into(), |speed| count(speed as u64)),
                )?,
            }
        }
        writeln!(f, "\nerror     mean squared distance of a row's estimate from its truth")?;
        writeln!(f, "regret    the same from the exact posterior mean, in % of the Bayes risk")?;
        writeln!(
            f,
            "coverage  share of true values inside their interval, of level {} and this mean width",
            self.level
        )?;
        writeln!(f, "rows/s    fit, posterior mean and sd together (exact has no fit)")
    }
}
