//! The constants of groups that borrow strength.

/// A group with fewer usable rows has no fit of its own.
pub const FEWEST_OWN_ROWS: u64 = 10;
/// Among thousands of smaller groups some would draw a warning by chance. The fit of all rows warns for them.
pub const FEWEST_WARNING_ROWS: u64 = 100;
/// What a fit of its own must gain beyond AIC, in log-likelihood. Among hundreds of like groups some gain by chance.
pub const OWN_FIT_COST: f64 = 2.0;
/// A prior with less weight is left out of an average, since every kernel costs time for every row.
pub const NEGLIGIBLE_WEIGHT: f64 = 0.02;

/// A group of fewer rows has no fit of its own if it passes a test of the common prior. More rows can show shapes that the test cannot.
pub const MOST_SCREENED_ROWS: u64 = 1000;

/// The level of that test. Own fits are most of the work, and about 500 groups get one by chance: among fewer, all do.
/// A group that passes at 5% would have given its own fit little weight.
pub fn screening_level(groups: usize) -> f64 {
    (500.0 / groups as f64).clamp(0.05, 1.0)
}

/// The rows of each group in the common fit. A larger group has little to borrow, and should not outvote the rest.
pub fn rows_in_common_fit(groups: usize) -> usize {
    ((1 << 17) / groups).clamp(32, 4096)
}

/// Steps of the random effects in several dimensions, and the sds past which a residual counts for less.
pub const SHIFT_STEPS: usize = 4;
pub const HUBER_SDS: f64 = 3.0;
