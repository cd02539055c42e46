//! Random problems of several kinds, judged by their worst cases: is the stated uncertainty true?

mod columns;
mod covariates;
mod hierarchy;
mod laws;
mod problem;
mod real_noise;
mod sampling;
mod verdict;

use std::fmt::{self, Display};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rayon::prelude::*;
use serde::Serialize;
use tweedie::wording::percent;
use tweedie::{Estimator, Method};

pub use self::problem::Kind;
use self::problem::Problem;
use self::verdict::Verdict;
use crate::cli::simulation::draw::column_names;
use crate::cli::table::NumberWriter;

/// Problems of each kind, by default.
pub const PROBLEMS: u32 = 100;
/// The problems that went badly, of each kind, that the table lists. The JSON has all.
const MOST_LISTED: usize = 8;

#[derive(Serialize)]
pub struct Survey {
    method: Method,
    level: f64,
    seed: u64,
    kinds: Vec<Findings>,
}

#[derive(Serialize)]
struct Findings {
    kind: Kind,
    problems: Vec<Verdict>,
}

/// No `kinds` means all.
pub fn run(kinds: &[Kind], method: Method, problems: u32, level: f64, seed: u64) -> Result<Survey> {
    let estimator = Estimator::new(method);
    let findings = |&kind: &Kind| {
        let judge = |number| {
            Verdict::of(&Problem::draw(kind, seed, number), number, &estimator, level)
                .with_context(|| format!("problem {number} of the kind {}", name(kind)))
        };
        Ok(Findings { kind, problems: (0..problems).into_par_iter().map(judge).collect::<Result<_>>()? })
    };
    let kinds = if kinds.is_empty() { Kind::value_variants() } else { kinds };
    Ok(Survey { method, level, seed, kinds: kinds.iter().map(findings).collect::<Result<_>>()? })
}

/// Prints one problem's table.
pub fn export(kind: Kind, seed: u64, number: u32) -> Result<()> {
    let problem = Problem::draw(kind, seed, number);
    let (mut blocks, others) = (problem.draw.table(), problem.other_columns());
    blocks.extend(others.iter().map(|(stem, block)| (*stem, block)));
    let mut writer = NumberWriter::create(None, &column_names(&blocks))?;
    writer.write(&Vec::from_iter(blocks.iter().flat_map(|(_, block)| block.columns())))?;
    writer.finish()
}

fn name(kind: Kind) -> String {
    kind.to_possible_value().expect("no kind is hidden").get_name().to_owned()
}

impl Findings {
    fn cells(&self, level: f64) -> [String; 11] {
        let all = |figure: fn(&Verdict) -> f64| self.problems.iter().map(figure);
        let count = |test: &dyn Fn(&Verdict) -> bool| self.problems.iter().filter(|one| test(one)).count();
        let problems = self.problems.len() as f64;
        [
            format!("{:.3}", all(|one| one.coverage).sum::<f64>() / problems),
            format!("{:.2}", all(|one| one.coverage).fold(1.0, f64::min)),
            count(&|one| one.is_short(level)).to_string(),
            format!("{:.0}", all(|one| one.false_signs as f64).sum::<f64>()),
            format!("{:.0}", all(|one| one.promised_false_signs).sum::<f64>()),
            count(&Verdict::is_flood).to_string(),
            format!("{:.3}", all(|one| one.relative_error).sum::<f64>() / problems),
            format!("{:.2}", all(|one| one.relative_error).fold(0.0, f64::max)),
            count(&Verdict::is_harmful).to_string(),
            count(&Verdict::misleads_a_group).to_string(),
            percent(count(&|one| !one.warnings.is_empty()) as f64 / problems),
        ]
    }
}

impl Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self { method, level, seed, .. }, problems) = (self, self.kinds[0].problems.len());
        writeln!(
            f,
            "Method {method}, seed {seed}, intervals of level {level}. Problems of each kind: {problems}.\n"
        )?;
        let header = [
            "coverage", "least", "short", "false", "promised", "floods", "error", "most", "harmed", "misled",
            "warned",
        ];
        let lines = self.kinds.iter().map(|findings| (name(findings.kind), findings.cells(*level)));
        for (kind, cells) in [("kind".into(), header.map(String::from))].into_iter().chain(lines) {
            writeln!(f, "{kind:<13}{}", cells.map(|cell| format!("{cell:>9}")).concat())?;
        }
        writeln!(f, "\n{LEGEND}")?;
        for Findings { kind, problems } in &self.kinds {
            let went_badly = |one: &&Verdict| {
                one.is_short(*level) || one.is_flood() || one.is_harmful() || one.misleads_a_group()
            };
            for one in problems.iter().filter(went_badly).take(MOST_LISTED) {
                let Verdict { number, description, coverage, calls, false_signs, relative_error, .. } = one;
                let warned = if one.warnings.is_empty() { "" } else { "; warned" };
                let misled = if one.misleads_a_group() { "; a group is misled" } else { "" };
                writeln!(f, "\n{} {number}: {description}", name(*kind))?;
                writeln!(
                    f,
                    "  covers {coverage:.2}; {false_signs} of {calls} calls false; error {relative_error:.2}{misled}{warned}"
                )?;
            }
        }
        Ok(())
    }
}

const LEGEND: &str = "\
coverage  share of true values inside their interval: the mean over the problems, and the least
short     problems whose intervals miss over 3 times as often as they should
false     calls (lfsr < 0.05) whose true value is 0 or has the other sign; promised is the sum of the calls' lfsr
floods    problems with far more false calls than promised
error     squared error over that of the raw values: the mean over the problems, and the most
harmed    problems where that is over 1.1
misled    problems whose worst group has a flood, or a mean error of over 4 posterior sds";
