//! The constants of the regression on the standard error, covariates and groups.

// The design

/// Fewer rows cannot show a noise trend, nor can standard errors whose logarithms span less.
pub const FEWEST_TREND_ROWS: f64 = 30.0;
pub const NARROWEST_NOISE_SPAN: f64 = 0.05;
/// A curve is linear between this many knots, which is within 10⁻³ of a parabola's height.
pub const KNOTS: usize = 48;
/// Rows that are enough to place the knots.
pub const ROWS_FOR_KNOTS: usize = 1 << 12;
/// This share of rows at each end cannot move the outer knots by more than half of the others' range.
pub const TAIL_SHARE: f64 = 0.005;

/// The cosines in a curve: well above the degrees of freedom that a smoothing spline would use.
pub fn cosines(rows: f64) -> usize {
    rows.powf(0.3).clamp(6.0, 24.0) as usize
}

// What a term must pay, in marginal log-likelihood, for each of its parts

/// A covariate was asked for, so little: a line enters at about |z| = 2.1. Among many, some would by chance.
pub fn covariate_cost(covariates: usize) -> f64 {
    1.0 + (covariates as f64).ln() / 2.0
}

/// A noise trend is tried by default, so it pays more. With the Occam factor, a line pays about 3 more than under BIC.
pub fn noise_cost(rows: f64) -> f64 {
    rows.ln() / 2.0 + 1.0
}

/// The largest prior sd of an effect on ln spread. Where the spread is near 0 the likelihood is flat in its
/// logarithm, and chance would otherwise support effects of any size.
pub const LARGEST_STRETCH_SD: f64 = 2.0;

/// Where less than this share of rows passes this |z|, nearly all could be 0, and the prior may not shift
/// with the noise. Of pure noise, 0.3% pass.
pub const NEARLY_NULL: (f64, f64) = (0.02, 3.0);

/// That rows with a gap vary as all rows do counts as much as this many of them.
pub const GAP_PRIOR_ROWS: f64 = 10.0;

// Fisher scoring

/// Sweeps over the terms in one step.
pub const BACKFITTING_SWEEPS: usize = 3;
/// Steps before the mixture is searched anew, and such rounds.
pub const MOST_SCORING_STEPS: usize = 30;
pub const MOST_ROUNDS: usize = 3;
/// The gain in log-likelihood that counts as none.
pub const SCORING_TOLERANCE: f64 = 0.2;
/// No row's logarithm or logit moves farther in one step, since the likelihood is not quadratic in it.
pub const LONGEST_LOG_STEP: f64 = 1.5;
/// A row between two kernels has negative information; it is given this share of that of its kernels.
pub const LEAST_OBSERVED_INFORMATION: f64 = 0.1;
/// Scores that vary less than this share of their information are taken for chance, or overstated noise.
pub const LEAST_DISPERSION: f64 = 0.3;
/// Bounds a row's influence on its own fit, which is 1 for the only row of a level far from the others.
pub const LARGEST_LEVERAGE: f64 = 0.99;
/// The rows on which a large sample is searched. A form that trails by this much there is dropped.
pub const ROWS_TO_SEARCH: usize = 1 << 14;
pub const DROPPING_MARGIN: f64 = 20.0;

// The population

/// Its strata of rows, by centre and then by scale, and the divergence that a merger of kernels may lose.
pub const POPULATION_STRATA: [usize; 2] = [32, 8];
pub const POPULATION_LOSS: f64 = 1e-6;
/// Rows that are enough to average over.
pub const POPULATION_ROWS: usize = 1 << 14;
