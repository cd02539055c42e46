//! `tweedie simulate`: noisy data with its truth, from a known prior.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::draw::column_names;
use super::simulator::{Design, Simulator};
use crate::cli::files::destination::Destination;
use crate::cli::files::overwrite::Paths;
use crate::cli::table::NumberWriter;

/// Numbers in each column of a chunk, summed over the dimensions. Changing it changes what a seed gives.
const CHUNK_NUMBERS: usize = 1 << 17;

const EXAMPLES: &str = "\
Examples:
  tweedie simulate --prior sparse --rows 1000000 --se-range 0.5,2 -o sparse.csv
  tweedie simulate --prior normal:100,15 --sigma 5 -o iq.csv
  tweedie simulate --prior normal:-1,0.5 --exposure 1,50 -o counts.csv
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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["df", "exposure", "trials", "covariates"])]
    save_prior: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let table = Paths::default().writes(args.output.as_deref().unwrap_or("-".as_ref()));
    args.save_prior.iter().fold(table, |paths, path| paths.writes(path)).ensure_apart()?;
    let mut simulator = Simulator::new(&args.design)?;
    let d = simulator.prior.dimensions();
    let chunk_rows = CHUNK_NUMBERS / d;
    let mut draw = simulator.draw(chunk_rows.min(args.design.rows))?;

    let mut writer = NumberWriter::create(args.output.as_deref(), &column_names(&draw.table()))?;
    let prior_file = args.save_prior.as_deref().map(|path| Destination::create(Some(path))).transpose()?;
    for start in (0..args.design.rows).step_by(chunk_rows) {
        if start > 0 {
            draw = simulator.draw(chunk_rows.min(args.design.rows - start))?;
        }
        writer.write(&Vec::from_iter(draw.table().into_iter().flat_map(|(_, block)| block.columns())))?;
    }
    writer.finish()?;
    if let Some(mut file) = prior_file {
        writeln!(file, "{}", serde_json::to_string(&simulator.prior)?)?;
        file.commit()?;
    }
    Ok(())
}
