//! The NPMLE.

/// The cost of a round grows with the cube of the atoms. Rows left without one share a broad kernel.
pub const MOST_ATOMS: usize = 400;
/// The optimality gap aimed for, in log-likelihood: far less than one parameter gains by chance.
/// Past 10⁵ rows it rises in proportion.
pub const TARGET_GAP: f64 = 0.2;
/// On few rows it aims for this much for each, since the means are uncertain by about the root of that, in noise sds.
pub const GAP_PER_ROW: f64 = 1e-4;
/// Peaks nearer than this are the same one, in noise sds.
pub const SAME_PEAK: f64 = 0.1;
/// Points on which atoms are first found.
pub const FIRST_SAMPLE: usize = 8192;
/// The points × dimensions × rounds that one sample may take.
pub const WORK: usize = 1_800_000;
/// The bounds on a sample's rounds.
pub const ROUNDS: [usize; 2] = [2, 100];
/// The points × dimensions² that are fitted past three dimensions, which bounds the cost of a round.
pub const SAMPLE_WORK: usize = 1 << 20;
