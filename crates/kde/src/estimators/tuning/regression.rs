//! The constants of the regression on the standard error, covariates and groups.

// The design

/// Fewer rows can show only lines and levels in the centre. Standard errors whose logarithms span less show no trend.
pub const FEWEST_TREND_ROWS: f64 = 30.0;
pub const NARROWEST_NOISE_SPAN: f64 = 0.05;
/// A curve is linear between this many knots, which is within 10⁻³ of a parabola's height.
pub const KNOTS: usize = 48;
/// Positive numbers may act through their logarithm if they span this factor. Over less, that is nearly a line.
pub const LOG_SCALE_RATIO: f64 = 4.0;

/// The waves in a curve: well above the degrees of freedom that a smoothing spline would use.
pub fn waves(rows: f64) -> usize {
    if rows < FEWEST_TREND_ROWS { 0 } else { 1 + rows.powf(0.3).clamp(6.0, 24.0) as usize }
}

// The prior of each part of a term

/// ln of the odds against it. A lone covariate has even odds of moving the centre; among many, some would by chance.
pub fn covariate_cost(covariates: usize, is_centre: bool) -> f64 {
    (covariates as f64).ln() / 2.0 + if is_centre { 0.0 } else { 1.0 }
}
/// What is taken off that on a few rows. There a part that is in doubt widens the prior by which it is judged, and so
/// understates its own evidence.
pub fn favour(rows: f64) -> f64 {
    (FEWEST_TREND_ROWS / rows).clamp(1.0, 4.0).ln()
}
/// A noise trend is tried by default, so it pays more, and it is kept only if it is likelier than not.
pub const NOISE_COST: f64 = 3.0;
/// A covariate's part that is less likely changes no result, and would cost time for every row.
pub const LEAST_INCLUSION: f64 = 0.3;
/// The prior median of an effect's sd on the centre, in sds of one row. Covariates of a short table are named for
/// effects that it could show.
pub fn shift_sd(rows: f64) -> f64 {
    (3.0 / rows.sqrt()).max(0.5)
}
/// That median and its bound, on ln spread and on the logit of the chance of 0. Where the spread or the chance is near
/// 0 the likelihood is flat, and without a bound chance would support effects of any size.
pub const STRETCH_SD: [f64; 2] = [0.5, 2.0];
pub const ODDS_SD: [f64; 2] = [1.5, 6.0];
/// A level may be odd, with an effect whose sd is one of these multiples of the median.
pub const ODD_SDS: [f64; 2] = [4.0, 40.0];
/// The variance that an odd level's rows may have of their own, as a share of what a row leaves open of its centre.
pub const ODD_SCATTERS: [f64; 6] = [1.0 / 16.0, 0.25, 1.0, 4.0, 16.0, 64.0];
/// The prior chance of that, for a level whose centre is odd. A smaller posterior chance is taken for none.
pub const SCATTER_BESIDE_ODD_CENTRE: f64 = 0.5;
pub const LEAST_SCATTER_CHANCE: f64 = 0.05;
/// A residual counts up to this many of its sds, so that one outlier does not make its level odd.
pub const FARTHEST_SCATTERED_ROW: f64 = 3.5;
/// Where levels have this many rows, their estimates are normal enough for a learned prior to need no trial.
pub const LARGE_LEVEL_ROWS: f64 = 1000.0;
/// Levels whose Jarque–Bera statistic passes this 5% point are offered a learned prior.
pub const NON_NORMAL: f64 = 6.0;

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
/// The gain in log-likelihood that counts as none. Past 2,000 rows it is a fixed gain for each.
pub fn scoring_tolerance(rows: f64) -> f64 {
    (1e-4 * rows).max(0.2)
}
/// With more rows, the gains of the steps fall steadily enough to be extrapolated.
pub const LONG_TABLE_ROWS: f64 = 1e5;
/// No row's logarithm or logit moves farther in one step, since the likelihood is not quadratic in it.
pub const LONGEST_LOG_STEP: f64 = 2.0;
/// A row between two kernels has negative information; it is given this share of that of its kernels.
pub const LEAST_OBSERVED_INFORMATION: f64 = 0.1;
/// Scores that vary less than this share of their information are taken for chance, or overstated noise.
pub const LEAST_DISPERSION: f64 = 0.3;
/// The rows on which a large sample is searched, and those on which its mixture is then fitted.
pub const ROWS_TO_SEARCH: usize = 1 << 14;
pub const ROWS_FOR_MIXTURE: usize = 1 << 17;
/// Counts and estimated errors cannot be pooled under a trend, so the mixture is searched on this many rows, and
/// polished on the second. Normal rows are, while ln of their odds of zero are this close.
pub const UNPOOLED_ROWS: [usize; 2] = [1 << 12, 1 << 15];
pub const POOLED_LOG_ODDS: f64 = 1.0;
/// A prior of more kernels has many separate levels, which no noise trend explains and whose search is slow.
pub const MOST_TREND_KERNELS: usize = 48;

// Choosing among forms

/// In log-likelihood: what covariates may lose to no covariates and still be used, since their parts are averages
/// already; and what a prior that only stretches about 0 must gain, since it moves the centre and the spread together.
pub const AVERAGING_MARGIN: f64 = 3.0;
/// A form that trails the plain shift by this much before its mixture is searched is dropped, as is a smaller share of zeros.
pub const DROPPING_MARGIN: f64 = 30.0;
pub const LEAST_ZERO_SHARE: f64 = 0.01;
/// Levels that are exactly 0 and levels whose centres are all near 0 give nearly the same data, but only the first keep
/// their rows unsigned. Normal effects on the odds fit them less sharply, so each such level earns this log-likelihood.
pub const NULL_LEVEL_CREDIT: f64 = 1.0;
/// An input was computed from the value if the residuals' variance is under this share of the least that the noise
/// allows, and chance is this much less likely in log-likelihood.
pub const TOO_GOOD: (f64, f64) = (0.8, 6.0);

// The population

/// Its strata of rows, by centre and then by scale, and the divergence that a merger of kernels may lose.
pub const POPULATION_STRATA: [usize; 2] = [32, 8];
pub const POPULATION_LOSS: f64 = 1e-6;
/// Rows that are enough to average over.
pub const POPULATION_ROWS: usize = 1 << 14;
