//! The constants of the fit to rows whose standard errors were estimated.

use crate::data::cells::Pooling;

/// The cells whose noise levels are worked out. A band of s is narrow beside what s leaves open of σ.
pub const STATED_CELLS: Pooling = Pooling { width: 0.2, bands_per_octave: 8.0, most: 1 << 14 };

/// Past 250 degrees of freedom a row hardly needs the law of the noise, so its ln s² is given this variance, as
/// though its cell were wide. The law then spends no kernels on detail.
pub const LEAST_SPREAD: f64 = 0.002;
/// More rows count as this many. They would only add kernels to the law, each of which costs time for every row.
pub const MOST_LAW_ROWS: f64 = 30_000.0;
/// In a regression, more degrees of freedom count as this many, for the same reason.
pub const MOST_REGRESSION_DF: f64 = 500.0;

/// Standard errors were moderated if their lowest tenth has under this share of its rows, and lacks this many sds of them.
pub const MISSING_TAIL: (f64, f64) = (0.5, 3.5);
/// Fewer rows of like degrees of freedom do not fix their median.
pub const FEWEST_TAIL_ROWS: f64 = 50.0;
/// Their law then has this variance, which adds half a degree of freedom.
pub const VAGUE_VARIANCE: f64 = 4.0;

/// For rows that were listed by their t.
pub mod listed {
    /// The law of the noise is fitted to at most this many points, on at most about this many levels and sizes of effect.
    pub const POINTS: f64 = 1000.0;
    pub const MOST_LEVELS: f64 = 48.0;
    pub const MOST_SIZES: f64 = 12.0;
    /// EM takes this many steps, from this share of zeros among the listed rows.
    pub const STEPS: usize = 200;
    pub const FIRST_NULL_SHARE: f64 = 0.9;
    /// A list with a far cut is refused if zeros may make up more than this share of it.
    pub const NULL_SHARE_IN_DOUBT: f64 = 0.3;
}
