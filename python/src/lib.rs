//! `tweedie_eb._native`: the engine, for arrays that the Python package has already converted.

mod count_prior;
mod error;
mod fingerprint;
mod fit;
mod model;
mod prior;
mod report;
mod request;
mod rows;
mod score;
mod standard_errors;
mod svalues;
mod tally;
mod threads;

// The lock on the idle thread pools relies on the GIL.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        count_prior::CountPrior,
        error::{RowError, SharedNoiseError},
        fingerprint::fingerprint,
        fit::{fit, fit_summary, merge_summaries, summarise},
        model::Model,
        prior::Prior,
        report::report,
        request::{contrast_name, expand_emit},
        rows::{check_arguments, is_reordered},
        score::from_score,
        standard_errors::{replicates, se_from_interval, se_from_p, se_from_z},
        svalues::{merge_sign_rates, sign_rates, svalues},
        tally::{merge_tallies, read_tally},
    };

    #[pymodule_export]
    const MAX_MODEL_BYTES: usize = tweedie::MAX_MODEL_BYTES;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
