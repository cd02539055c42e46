//! The constants of `deconv` in two or more dimensions.

// The subspace.

/// The most principal components in which kernels differ. A kernel's eigendecomposition costs their cube.
pub const MOST_COMPONENTS: usize = 256;
/// A component must pass the edge of pure noise by this, on the scale of the Tracy–Widom law; 1% of null tables do.
pub const EDGE_MARGIN: f64 = 2.0;
/// Up to this many columns, the whole covariance is decomposed, in about half a second.
pub const WIDEST_DIRECT_PCA: usize = 1024;
/// Past that, subspace iteration takes this many steps with this many spare vectors.
pub const POWER_STEPS: usize = 4;
pub const OVERSAMPLING: usize = 16;
/// The multiply-adds that finding the subspace may take: a few seconds.
pub const PCA_WORK: f64 = 1e11;
/// The share of rows that may be left out of a fit for having gaps, which adds as much to its variance.
pub const IGNORED_GAPS: f64 = 0.02;

// EM.

/// The cost of a parameter in log-likelihood: a + b·dimensions, up to c. AIC's 1 suits a parameter that was named
/// beforehand; the more places and directions the search can choose from, the more it gains by chance.
pub const CHOICE_COST: [f64; 3] = [0.84, 0.08, 1.4];
/// AIC already pays for placing a kernel that is up to e^this times narrower than the data in each dimension.
pub const FREE_LOG_WIDTH: f64 = 1.4;
/// A kernel that holds fewer rows is dropped.
pub const FEWEST_ROWS: f64 = 2.0;
/// A kernel that holds fewer rows has no statistics worth the name.
pub const NEGLIGIBLE_ROWS: f64 = 1e-3;
/// In rows. Smaller responsibilities are sampled, which adds under this share to the variance of a kernel's moments.
pub const LEAST_MEMBERSHIP: f64 = 0.02;
/// With noise by row, that repays gathering each kernel's rows from this many kernels on.
pub const FEWEST_KERNELS_FOR_MEMBERS: usize = 6;
/// Each successful step is this much longer than the last; past the longest, they begin again.
pub const STEP_GROWTH: f64 = 1.4;
pub const LONGEST_STEP: f64 = 8.0;
/// A gain in log-likelihood that counts as none: a + b·rows + c·parameters. Chance alone is worth half for each
/// parameter, so the error that is left is small beside that of the estimate.
pub const SEARCH_TOLERANCE: [f64; 3] = [0.3, 1e-5, 0.1];
pub const POLISH_TOLERANCE: [f64; 3] = [0.1, 2e-6, 0.06];
/// EM ends after this many such gains in a row, since one may be a plateau.
pub const SMALL_STEPS: usize = 2;
/// A fit whose last step gained more log-likelihood than this, for each value, has not converged.
pub const UNSETTLED_GAIN: f64 = 3e-3;
/// The covariance of the kernels for odd rows, over that of all rows.
pub const BACKGROUND_WIDENINGS: [f64; 2] = [9.0, 1.5];
/// With fewer dimensions, the first of them is near enough.
pub const DIMENSIONS_FOR_NEAR_BACKGROUND: usize = 12;
/// A kernel's variance must rest on as much information as this many of its most precise row would give, or this
/// share of its rows if that is less.
pub const INFORMING_ROWS: [f64; 2] = [6.0, 0.25];

// The search.

/// The first sample has at least this many points, and this many for each dimension.
pub const FIRST_SAMPLE: [usize; 2] = [2048, 32];
/// The factor between one sample and the next.
pub const SAMPLE_GROWTH: usize = 4;
/// The full search runs only on samples of at most this many points. A table of twice as many is refined.
pub const MOST_POINTS_TO_SEARCH: usize = 65_536;
/// The width of a grid's cells, in noise sds.
pub const CELL_WIDTH: f64 = 0.6;
/// The multiply-adds that growing on one sample, or polishing, may take: a few tenths of a second of one core.
pub const STAGE_WORK: f64 = 3e9;
/// While each round of growth gains this much log-likelihood for each row, it may take this much instead.
pub const LARGE_GAIN: f64 = 0.15;
pub const LARGE_GAIN_WORK: f64 = 6e10;
/// On a table too large to search, kernels are doubled while that gains this much log-likelihood for each row, and until
/// a point takes this many multiply-adds for each point of the table. So the prior grows finer with the rows.
pub const LEAST_REFINING_GAIN: f64 = 0.02;
pub const REFINED_POINT_WORK: f64 = 0.125;
/// Without matrix products a step costs much more, so the search is allowed this many times as much.
pub const BY_ROW_ALLOWANCE: f64 = 8.0;
/// The shares of that for refitting the fits of a smaller sample, for pruning, and for fresh starts.
pub const REFITTING_SHARE: f64 = 0.5;
pub const PRUNING_SHARE: f64 = 0.25;
pub const VARYING_SHARE: f64 = 0.5;
/// One run of EM may take this share of the budget, inverted, and between these numbers of steps.
pub const RUNS_IN_BUDGET: f64 = 12.0;
pub const STEPS: [usize; 2] = [4, 30];
pub const MOST_POLISH_STEPS: usize = 300;
/// The factor between one number of kernels and the next: up to this many dimensions, and in more, where each
/// kernel has so many parameters that the exact number matters less.
pub const GROWTH: [f64; 2] = [1.5, 2.0];
pub const FEW_DIMENSIONS: usize = 16;
pub const MOST_KERNELS: usize = 128;
pub const ROWS_FOR_EACH_KERNEL: f64 = 4.0;
/// Up to this many kernels, a round is cheap enough to try everything, and to try again after a miss.
pub const FEW_KERNELS: usize = 4;
/// k-means++ chooses among at least this many rows, and this many for each centre.
pub const SEEDING_ROWS: [usize; 2] = [256, 16];
/// A kernel is tried for removal if that loses less than this many times a kernel's penalty before any refit.
pub const PRUNING_LOSS: f64 = 4.0;
pub const MOST_PRUNINGS: usize = 8;
/// The fewest fits that the budget may leave in the average, and the most.
pub const FITS: [usize; 2] = [2, 4];
/// Fits of at least this many kernels, in at most this many dimensions, are also tried halved, for this many steps.
pub const FEWEST_KERNELS_TO_HALVE: usize = 6;
pub const MOST_DIMENSIONS_TO_HALVE: usize = 8;
pub const HALVED_STEPS: usize = 4;
/// Points on which fits are compared row by row.
pub const JUDGES: usize = 4096;

// Atoms at 0.

/// The share of a kernel that becomes 0: a + b·log₁₀ rows, up to c. With less, false signs outrun their stated rate;
/// with more, intervals on few rows miss weak effects.
pub const ATOM_SHARE: [f64; 3] = [0.3, 0.1, 0.7];
/// That share fades to nothing between these z scores against 0.
pub const ZERO_Z: [f64; 2] = [1.5, 4.0];
/// A smaller atom is not worth a kernel.
pub const LEAST_ATOM_SHARE: f64 = 0.05;
/// A pair of equal columns gets this many times an atom's share, since the broad kernels beside it take some of its rows.
pub const TIE_OVER_ATOM: f64 = 1.25;
/// Two columns get ties only if they may be equal in this share of the kernels' weight.
pub const OFTEN_EQUAL: f64 = 0.4;
/// A difference between columns is slight, on any number of rows, while this share of them may still be equal.
pub const LEAST_SLIGHT_SHARE: f64 = 0.15;
/// A free kernel of more columns gets no part in which some are equal, since that would double the cost of images.
pub const MOST_TIED_COLUMNS: usize = 32;
/// Single columns may depart from this many of the heaviest kernels with equal columns, by these variances in units
/// of their noise. Their weights take this many Newton steps.
pub const DEPARTING_KERNELS: usize = 4;
pub const DEPARTURE_SIZES: [f64; 3] = [3.0, 12.0, 48.0];
pub const DEPARTURE_STEPS: usize = 4;
/// The fewest and the most patterns of zeros beside a slight shift; between them, two for each column that has one.
pub const SHIFT_PATTERNS: [usize; 2] = [48, 128];

// Effects across conditions.

/// They are tried if the squared Mahalanobis distance from 0 to the rows' mean is less than this, beyond chance.
pub const FARTHEST_EFFECT_MEAN: f64 = 0.5;
/// The values in the sample on which shapes are sought, and in that on which they are polished.
pub const EFFECT_CELLS: [usize; 2] = [1 << 17, 1 << 19];
/// The least total variance of a kernel, in units of the noise; the null's own width covers smaller ones.
pub const SMALLEST_SIZE: f64 = 0.5;
/// Sizes double, as in ash, unless that would take more than this many.
pub const MOST_SIZES: usize = 12;
/// The numbers of learned shapes to try, two at a time.
pub const LEARNED_SHAPES: [[usize; 2]; 3] = [[1, 2], [3, 5], [8, 12]];
/// More shapes are not tried if the free mixture leads by this much more log-likelihood than the last ones gained.
pub const HOPELESS_LEAD: f64 = 50.0;
/// Rounds of weights and shapes in the search, and in polishing; and EM steps for the weights in each.
pub const EFFECT_ROUNDS: [usize; 2] = [8, 6];
pub const WEIGHT_STEPS: usize = 20;
/// The gain of a round that counts as none: a + b·parameters.
pub const EFFECT_TOLERANCE: [f64; 2] = [0.1, 0.02];
/// Rows that the null holds before any are seen, so that it wins a tie with the smallest sizes.
pub const NULL_ROWS: f64 = 5.0;
/// A kernel that holds fewer rows is dropped.
pub const LEAST_EFFECT_ROWS: f64 = 0.05;
/// A family of priors with less weight in the average is not worth its kernels.
pub const LEAST_FAMILY_WEIGHT: f64 = 0.1;

// Independent columns.

/// With fewer values than the first number, a 1-D prior is too uncertain to beat a joint one. With more than the
/// second, a column gains little by sharing the prior of the others.
pub const VALUES_FOR_OWN_PRIOR: [usize; 2] = [30, 1000];
/// They are tried if the joint prior finds less mutual information than this for each value, which is about what
/// the shapes of the columns could gain.
pub const IGNORED_DEPENDENCE: f64 = 0.1;
/// The values from which that is estimated, and the fewest rows.
pub const SCREENED_CELLS: usize = 1 << 13;
pub const SCREENED_ROWS: usize = 64;
/// Of many columns, this many are fitted first, to see whether the rest are worth their time.
pub const PILOT_COLUMNS: usize = 8;
/// The most values to which the columns are fitted, and on which the product is compared with the joint prior.
pub const PRODUCT_CELLS: usize = 1 << 24;
pub const JUDGED_CELLS: usize = 1 << 19;
/// A difference in log-likelihood that counts as a tie.
pub const PRODUCT_MARGIN: f64 = 3.0;
