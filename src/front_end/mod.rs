//! What the command, Python and R have in common, so that they cannot drift apart. It is not public API.

mod arguments;
mod results;

pub use arguments::{Argument, Offered, check_arguments};
pub use results::{ResultColumn, contrast_name, expand_emit};
