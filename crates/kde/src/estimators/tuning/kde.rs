//! The automatic KDE.

/// The width of the cells that rows are binned in, in noise sds. Binning keeps the variance, so its
/// error is of the fourth order.
pub const CELL_WIDTH: f64 = 0.25;
/// The rows or cells on which the search runs, which bounds its cost.
pub const SEARCHED_POINTS: usize = 1 << 14;
/// The rows times columns on which its result is sharpened further.
pub const POLISHED_NUMBERS: usize = 1 << 22;
/// Points at which the scores are compared. They give the loss to about [`LEAST_GAIN`].
pub const JUDGED_POINTS: usize = 4096;
/// The share of the loss that more kernels, more steps or another bandwidth must remove.
pub const LEAST_GAIN: f64 = 0.03;

/// The fewest kernels after one, and the most.
pub const KERNELS: [usize; 2] = [4, 4096];
/// With fewer kernels the tails may have none, so a lack of gain does not end the search.
pub const SURELY_TRIED_KERNELS: usize = 32;
/// The most kernels times axes, which bounds the cost of a row.
pub const MOST_CENTRE_NUMBERS: usize = 1 << 14;
/// A cluster of rows with more variance than this, in noise variances, may hide several true ones.
pub const RESOLVED_VARIANCE: f64 = 1.5;
/// The least excess of a squared bandwidth over the noise variance, as a share of it. Sharpening
/// makes up for finer differences.
pub const FIRST_EXCESS: f64 = 0.2;
/// In rows. A kernel that explains less is dropped.
pub const LIGHTEST_KERNEL: f64 = 1e-3;

/// EM nears a spike slowly, but no loss was seen to fall much after this many steps.
pub const MOST_STEPS: usize = 256;
/// The rows × kernels × operations of one candidate's steps: about a second of one core.
pub const SHARPENING_WORK: usize = 1 << 32;
