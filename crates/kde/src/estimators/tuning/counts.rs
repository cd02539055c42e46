//! The constants of the fit to counts. Scores and gains are in units of log-likelihood.

/// The search runs on cells this wide, in sds of the link, and on at most this many of large counts.
/// Wider cells would hide over 1.5% of the noise variance.
pub const SEARCH_CELLS: (f64, usize) = (0.42, 768);
/// The same for the last steps, where a cell's width changes no result.
pub const POLISH_CELLS: (f64, usize) = (0.1, 4096);

/// The search only ranks fits, so it stops climbing at this gain; the last steps go on to the second.
pub const SEARCH_TOLERANCE: f64 = 0.03;
pub const POLISH_TOLERANCE: f64 = 0.003;
/// Newton steps in one climb. Few need a tenth of them.
pub const MOST_STEPS: usize = 200;
/// Newton steps that tell a promising start from a poor one, and how many starts then go on.
pub const SCREENING_STEPS: usize = 4;
pub const SCREENED_STARTS: usize = 2;
/// No parameter moves farther in one step, in its natural unit: the quadratic model does not reach.
pub const LONGEST_STEP: f64 = 2.0;
/// A kernel that holds fewer rows is dropped.
pub const FEWEST_ROWS: f64 = 0.05;

/// The bound on the work of a fit.
pub const MOST_KERNELS: usize = 40;
/// Kernels added without a better score before the search stops.
pub const PATIENCE: usize = 2;
/// Kernels that are tried in halves at each step, the heaviest and widest first.
pub const SPLITS: usize = 3;
/// New kernels are tried at this many quantiles of the rows, and at this many of the worst-fitted cells.
pub const QUANTILE_STARTS: usize = 12;
pub const MISFIT_STARTS: usize = 3;

/// The fits that may be averaged, and how far behind the best they may score, in parameters.
pub const MOST_FITS: usize = 4;
pub const MARGIN: f64 = 7.0;

/// The grid of ln variance ends where the log posterior has fallen by this much, or after this many points each way.
pub const GRID_DEPTH: f64 = 6.0;
pub const GRID_POINTS: usize = 40;
/// A cell of which a kernel holds less has no say in it.
pub const NEGLIGIBLE: f64 = 1e-6;
/// A kernel of less than a row is still taken to lie within about 3 of the rows that it came from.
pub const LEAST_CURVATURE: f64 = 0.1;
/// Kernels merge within this squared distance, in their own sds: no quantile moves by a hundredth of an sd.
pub const ALIKE: f64 = 0.04;

/// Rows with covariates cannot be pooled, so the mixture is searched on this many, and polished on the second.
pub const REGRESSION_ROWS: [usize; 2] = [1 << 12, 1 << 15];
