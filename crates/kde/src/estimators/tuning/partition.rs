//! The constants of the cut at very wide gaps.

/// A gap is at least this many noise sds wide: no row's noise reaches across.
pub const GAP_IN_SDS: f64 = 15.0;
/// It is also at least this many interquartile ranges of its heavier side.
pub const GAP_IN_RANGES: f64 = 3.0;
/// A row noisier than usual is placed nearer the median, by this many of its extra sds.
pub const BENEFIT_OF_DOUBT: f64 = 6.0;
/// A piece with fewer rows is not fitted; its rows are strays.
pub const FEWEST_ROWS: f64 = 5.0;
/// Each costs a fit of its own.
pub const MOST_PIECES: usize = 16;
/// A piece with a smaller share of the rows is no part of the prior's bulk.
pub const BULK_SHARE: f64 = 0.01;
/// Points of a shuffled sample that settle a median.
pub const POINTS_FOR_MEDIAN: usize = 1 << 13;
/// The same in all columns together.
pub const CELLS_FOR_MEDIANS: usize = 1 << 17;
