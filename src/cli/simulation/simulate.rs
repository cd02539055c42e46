//! `tweedie simulate`: noisy data with its truth, from a known prior.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::simulator::{Design, Draw, Sds, Simulator};
use crate::cli::files::destination::Destination;
use crate::cli::files::overwrite::Paths;
use crate::cli::table::NumberWriter;

/// Numbers in each column of a chunk, summed over the dimensions. Changing it changes what a seed gives.
const CHUNK_NUMBERS: usize = 1 << 17;

const EXAMPLES: &str = "\
Examples:
  tweedie simulate --prior sparse --rows 1000000 --se-range 0.5,2 -o sparse.csv
  tweedie simulate --prior normal:100,15 --sigma 5 -o iq.csv
  tweedie simulate --prior ring -o ring.parquet --save-prior ring.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    design: Design,

    /// Where to write the table; its extension picks the format [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also write the prior as JSON, with which `denoise --prior` gives the exact posterior
    #[arg(long, value_name = "FILE")]
    save_prior: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let table = Paths::default().writes(args.output.as_deref().unwrap_or("-".as_ref()));
    args.save_prior.iter().fold(table, |paths, path| paths.writes(path)).ensure_apart()?;
    let mut simulator = Simulator::new(&args.design)?;
    let d = simulator.prior.dimensions();
    let stems: &[&str] = if simulator.has_noise_by_row() { &["y", "se", "truth"] } else { &["y", "truth"] };
    let name = |stem: &str, j: usize| if d == 1 { stem.into() } else { format!("{stem}{j}") };
    let names: Vec<_> = stems.iter().flat_map(|stem| (1..=d).map(|j| name(stem, j))).collect();

    let mut writer = NumberWriter::create(args.output.as_deref(), &names)?;
    let prior_file = args.save_prior.as_deref().map(|path| Destination::create(Some(path))).transpose()?;
    let chunk_rows = CHUNK_NUMBERS / d;
    for start in (0..args.design.rows).step_by(chunk_rows) {
        let Draw { truth, observed, sds } = simulator.draw(chunk_rows.min(args.design.rows - start))?;
        let se = if let Sds::ByRow(se) = &sds { Some(se) } else { None };
        let parts = [Some(&observed), se, Some(&truth)].into_iter().flatten();
        writer.write(&Vec::from_iter(parts.flat_map(|part| part.columns())))?;
    }
    writer.finish()?;
    if let Some(mut file) = prior_file {
        writeln!(file, "{}", serde_json::to_string(&simulator.prior)?)?;
        file.commit()?;
    }
    Ok(())
}
