//! The constants of the fit to counts.

/// The search runs on cells this wide, in sds of the link, and on at most this many of large counts.
/// Wider cells would hide over 1.5% of the noise variance.
pub const SEARCH_CELLS: (f64, usize) = (0.42, 768);
/// The same for the last steps, where a cell's width changes no result.
pub const POLISH_CELLS: (f64, usize) = (0.1, 4096);
