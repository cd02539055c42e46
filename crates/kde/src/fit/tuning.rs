//! The constants of the 1-D fit, with their units and reasons.

use crate::data::cells::Pooling;

/// What one parameter costs in log-likelihood: 1, as in AIC. Past a million rows it rises, so that the
/// fit does not spend kernels on detail that no result would show.
pub fn parameter_cost(rows: f64) -> f64 {
    (rows / 1e6).max(1.0)
}

// The data

/// The cells of the search. Sheppard's correction holds to about this width, in noise sds, and more
/// rows can tell finer bands of noise apart.
pub fn coarse(rows: f64) -> Pooling {
    Pooling { width: 0.42, bands_per_octave: (rows.powf(0.25) / 3.0).clamp(2.0, 8.0), most: 4096 }
}
/// The cells that the best fits are polished and averaged on.
pub const FINE: Pooling = Pooling { width: 0.1, bands_per_octave: 16.0, most: 1 << 14 };
/// Past this many noise sds from 0, a row owes less than 10⁻¹³ of its density to an atom there.
pub const ATOM_REACH: f64 = 8.0;

// Valleys

/// A valley is this many noise sds wide, and holds at most this share of the rows on either side. Points six
/// sds apart just meet that, and a cut between them misplaces one row in 700.
pub const VALLEY_WIDTH: f64 = 2.0;
pub const VALLEY_SHARE: f64 = 0.06;
/// The rows on each side of a valley; among so many, chance leaves none.
pub const LEVEL_ROWS: f64 = 50.0;
/// With fewer levels one fit is quick, and can also find a trend.
pub const FEWEST_LEVELS: usize = 12;

// Newton's method

pub const MOST_STEPS: usize = 200;
/// No parameter moves farther in one step, in its natural unit.
pub const LONGEST_STEP: f64 = 2.0;
/// A kernel that holds fewer rows is dropped.
pub const FEWEST_KERNEL_ROWS: f64 = 0.05;
/// The gains in log-likelihood that count as none. The search only ranks fits, so it stops early.
pub const SEARCH_TOLERANCE: f64 = 0.03;
pub const POLISH_TOLERANCE: f64 = 0.003;

// The search

/// A narrow kernel in widely spread data, or far from them, could have sat in many places, and some would fit by chance.
/// It pays the logarithm of their number, where a place is this many of its sds wide.
pub const PLACE_WIDTH: f64 = 10.0;
/// Steps without a better AIC before a family stops growing.
pub const PATIENCE: usize = 2;
/// A kernel that adds less log-likelihood leaves nothing for the next to build on.
pub const FUTILE_GAIN: f64 = 0.3;
pub const MOST_KERNELS: usize = 256;
/// The multiplications that a family may spend: some seconds.
pub const MOST_WORK: f64 = 1e11;
/// Places that are tried for a new kernel of one width.
pub const MOST_PLACES: usize = 48;
/// Each trial width is this many times the last.
pub const WIDTH_RATIO: f64 = 3.0;
/// New kernels that each gain this much log-likelihood are added together, if they lie apart.
pub const CERTAIN_GAIN: f64 = 10.0;
/// The offset and the sd of each half of a split kernel, in its own sds. They about keep its variance.
pub const SPLIT: [f64; 2] = [0.75, 0.6];

// The average

/// The fits that may be averaged, and how far behind the best they may be, in parameters.
pub const MOST_FITS: usize = 8;
pub const AIC_MARGIN: f64 = 7.0;
/// The steps of greedy stacking. Weights are multiples of 1/this, so none is so tiny that its kernels would only cost time.
pub const STACKING_ROUNDS: u32 = 12;
/// The prior of a kernel's variance C is (1 + C/scale) to minus this power. One that is flat in the sd
/// gives intervals that are too short for weak effects.
pub const VARIANCE_PRIOR_TAIL: f64 = 1.5;
/// That scale in noise variances, for a kernel within one sd of 0 and for any other. Near 0 the atom
/// already stands for rows that do not vary; elsewhere the prior itself must lean towards narrow kernels.
pub const VARIANCE_PRIOR_SCALES: [f64; 2] = [1.5, 0.4];
/// The prior chance that none of a kernel's rows is 0, for a kernel within one sd of 0 and for any other. Otherwise
/// their share is uniform. With less, weak effects are covered too seldom; with more, small sparse tables list false rows.
pub const NO_ATOM_PRIORS: [f64; 2] = [0.4, 0.7];
/// A kernel that was fitted as an atom keeps at least this share at 0. The rest may be effects that are too small to see.
pub const LEAST_SPIKE_SHARE: f64 = 0.45;
/// The intervals of that share in the quadrature. Near 1 any weak effect would be taken for 0 (Lindley's
/// paradox), and no interval would cover it.
pub const ATOM_SHARES: [f64; 8] = [0.0, 0.1, 0.25, 0.45, 0.62, 0.76, 0.86, 0.93];
/// The exponents α of X = se^α·Z, with their prior chances. Where effects are weak, the data hardly tell them apart.
pub const EXPONENTS: [(f64, f64); 3] = [(0.0, 0.6), (0.5, 0.15), (1.0, 0.25)];
/// A kernel that is farther from 0, in sds of its observations, has no rows to give to an atom there.
pub const ZERO_DISTANCE: f64 = 3.0;
/// The quadrature over C: the longest step in ln(C + σ²), the most nodes each way, and the fall in
/// ln of the posterior at which it ends.
pub const LONGEST_LOG_STEP: f64 = 0.7;
pub const MOST_NODES: usize = 24;
pub const NEGLIGIBLE_LOG_MASS: f64 = 5.0;
/// Steps towards the best centre at one node end at this gain in log-likelihood, or after this many.
pub const CENTRE_GAIN: f64 = 0.1;
pub const CENTRE_STEPS: usize = 12;
/// The kernels that stand for one kernel's posterior, beside the atom.
pub const SLABS: usize = 3;
/// Kernels merge if that loses less log-likelihood than this, summed over the rows. Those are counted
/// within these bounds, and given this share of the finest noise variance, for the sake of preciser new rows.
pub const MERGING_LOSS: f64 = 0.05;
pub const MERGING_ROWS: [f64; 2] = [1e3, 1e5];
pub const MERGING_NOISE: f64 = 0.1;
