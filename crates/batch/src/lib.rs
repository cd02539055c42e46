//! The loops over a batch of rows: one summarises them for a fit, and one denoises them with a model.
//!
//! Both run on the caller's rayon pool, in blocks of a fixed size that merge in a fixed order, so
//! the number of threads changes no bit of a result. Use this crate through `tweedie`.

mod format;
mod input;
mod model;
mod passes;
mod simulate;

pub use format::MAX_MODEL_BYTES;
#[doc(hidden)]
pub use input::copied::{Row, RowCopier, with_rows};
pub use input::noise::{Noise, se_from_interval, se_from_z};
pub use input::p_values::{se_from_log10_p, se_from_p};
pub use input::replicates::Replicates;
pub use input::rows::Rows;
pub use input::student::{se_from_interval_with_df, se_from_log10_p_with_df};
pub use model::Model;
pub use model::count_prior::CountPrior;
pub use model::estimator::Estimator;
pub use model::info::{CovariateEffect, FitInfo, NoiseTrend};
pub use model::prior::Prior;
pub use passes::denoise::compute_with_density;
pub use passes::group_sketches::MAX_GROUPS;
pub use passes::results::{Posterior, Results};
pub use passes::summarise::Summary;
pub use passes::svalues::{SignRates, Svalues};
pub use passes::tally::Tally;
pub use simulate::{Simulated, simulate};
