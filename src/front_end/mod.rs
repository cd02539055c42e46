//! What the command, Python and R have in common, so that they cannot drift apart. It is not public API.

mod arguments;
mod correlation;
mod names;
mod results;

pub use arguments::{Argument, Offered, check_arguments};
pub use correlation::Correlation;
pub use names::{COMMAND_KEY, column_names, is_reordered, with_column_names};
pub use results::{ResultColumn, contrast_name, expand_emit};
