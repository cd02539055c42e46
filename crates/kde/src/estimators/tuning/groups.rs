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
pub const MOST_SCREENED_ROWS: f64 = 1000.0;

/// The level of that test. Own fits are most of the work, so at most about 200 groups get one by chance.
pub fn screening_level(groups: usize) -> f64 {
    (200.0 / groups as f64).min(0.2)
}

/// The rows of each group in the hierarchy. A larger group has little to borrow, and should not outvote the rest.
pub fn rows_in_hierarchy(groups: usize) -> usize {
    ((1 << 22) / groups).min(4096)
}

/// The same in several dimensions, where a row costs more.
pub fn rows_in_common_fit(groups: usize) -> usize {
    ((1 << 17) / groups).clamp(32, 4096)
}

/// The rows over which each group's population is averaged. Every one can add kernels to a saved model.
pub fn rows_in_population(groups: usize) -> usize {
    ((1 << 14) / groups).max(2)
}

/// Steps of the random effects in several dimensions, and the sds past which a residual counts for less.
pub const SHIFT_STEPS: usize = 4;
pub const HUBER_SDS: f64 = 3.0;
