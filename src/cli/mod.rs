//! The command line: flags in, files out. The statistics are the library's.

mod args;
mod commands;
mod files;
mod input;
mod messages;
mod run;
mod simulation;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::commands::{Cli, Command};
use self::files::interrupt;
use self::messages::usage::WrongCall;
use self::run::console::{self, Console};
use self::run::job;
use self::simulation::{bench, simulate};

pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    let is_closed_pipe = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    if error.chain().filter_map(|cause| cause.downcast_ref()).any(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    console::say(format_args!("error: {error:#}"));
    let is_wrong_call =
        error.is::<WrongCall>() || matches!(error.downcast_ref(), Some(tweedie::Error::Invalid(_)));
    ExitCode::from(if is_wrong_call { 2 } else { 1 })
}

fn run(cli: Cli) -> Result<()> {
    interrupt::clean_up_on_interrupt()?;
    rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).build_global()?;
    let console = Console { is_quiet: cli.quiet };
    match cli.command {
        Command::Denoise(args) => job::denoise(&args, console),
        Command::Fit(args) => job::fit(&args, console),
        Command::Apply(args) => job::apply(&args, console),
        Command::Simulate(args) => simulate::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Completions { shell } => {
            // The generator panics on a failed write, so it gets a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tweedie", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
