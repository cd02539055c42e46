//! The flags of `denoise`, `fit` and `apply`, with their help: one file for each concern.

pub mod columns;
pub mod fitting;
pub mod input;
pub mod numbers;
pub mod results;

use std::path::PathBuf;

use clap::Args;

use self::fitting::Fitting;
use self::input::Input;
use self::results::{Outcome, Results};

#[derive(Args)]
pub struct Denoise {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub fitting: Fitting,
    #[command(flatten)]
    pub results: Results,
    #[command(flatten)]
    pub outcome: Outcome,
}

#[derive(Args)]
pub struct Fit {
    /// Where to save the model, as JSON; - is standard output
    #[arg(long, short, value_name = "MODEL")]
    pub output: PathBuf,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub fitting: Fitting,
    #[command(flatten)]
    pub outcome: Outcome,
}

#[derive(Args)]
pub struct Apply {
    /// A model saved by `tweedie fit`
    pub model: PathBuf,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub results: Results,
    #[command(flatten)]
    pub outcome: Outcome,
}
