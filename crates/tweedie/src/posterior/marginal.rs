//! The posterior of one coordinate, or of one contrast, for a tile of rows.

use statrs::function::erf::erfc_inv;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::random::Generator;
use tweedie_kde::numeric::simd::Level;

use crate::posterior::population::Population;

/// A univariate law for each of several rows.
pub trait Marginal {
    fn rows(&self) -> usize;

    /// Writes one number for each row.
    fn evaluate(&self, level: Level, statistic: Statistic<'_>, into: Place<'_>);

    /// The same for several statistics, each with its column, which may share work.
    fn evaluate_all(
        &self,
        level: Level,
        statistics: &[(Statistic<'_>, usize)],
        columns: &mut Columns,
        first_row: usize,
    ) {
        for &(statistic, column) in statistics {
            self.evaluate(level, statistic, Place { columns, first_row, column });
        }
    }

    fn draw(&self, row: usize, generator: &mut Generator) -> f64;
}

#[derive(Clone, Copy)]
pub enum Statistic<'a> {
    Mean,
    Variance,
    /// The least x for which P(X ≤ x) reaches the tail's probability.
    LowerQuantile(Tail),
    /// The greatest x for which P(X ≥ x) reaches it.
    UpperQuantile(Tail),
    /// The heaviest atom if atoms hold half of the law, and otherwise the highest point of its density.
    Mode,
    /// min(P(X ≤ 0), P(X ≥ 0))
    FalseSignRate,
    /// P(X = 0)
    ChanceOfZero,
    /// P(X > t)
    Exceedance(f64),
    /// E max(t − X, 0)
    Loss(f64),
    /// 100·(P(X′ < X) + P(X′ = X)/2), for an independent X′ from the population.
    Percentile(&'a Population),
}

/// Part of a column, from a row that is a multiple of [`WIDEST`](tweedie_kde::numeric::simd::WIDEST).
pub struct Place<'a> {
    pub columns: &'a mut Columns,
    pub first_row: usize,
    pub column: usize,
}

/// A probability of at most 1/2, and how many sds below its mean a normal law leaves that much.
#[derive(Clone, Copy)]
pub struct Tail {
    pub probability: f64,
    pub sds: f64,
}

impl Tail {
    pub const HALF: Self = Self { probability: 0.5, sds: 0.0 };

    pub fn new(probability: f64) -> Self {
        Self { probability, sds: std::f64::consts::SQRT_2 * erfc_inv(2.0 * probability) }
    }

    /// By Cantelli's inequality, a lower quantile is at most this many sds below the mean, and this many
    /// above it. The margin keeps an atom off the ends.
    pub fn bracket(self) -> (f64, f64) {
        let odds = ((1.0 - self.probability) / self.probability).sqrt();
        (1.01 * odds, 1.01 / odds)
    }
}

impl Statistic<'_> {
    /// The quantile of a probability strictly between 0 and 1, found from its nearer tail.
    pub fn quantile(probability: f64) -> Self {
        match probability <= 0.5 {
            true => Self::LowerQuantile(Tail::new(probability)),
            false => Self::UpperQuantile(Tail::new(1.0 - probability)),
        }
    }
}

/// The statistic of a marginal's first row.
pub fn of_first_row(marginal: &dyn Marginal, statistic: Statistic<'_>) -> f64 {
    let mut columns = Columns::zeros(1, marginal.rows());
    marginal.evaluate(Level::best(), statistic, Place { columns: &mut columns, first_row: 0, column: 0 });
    columns.get(0, 0)
}

/// The index on which a uniform variate falls. Rounding cannot make it one of weight 0.
pub fn choose(weights: impl Iterator<Item = f64>, uniform: f64) -> usize {
    let (mut left, mut chosen) = (uniform, 0);
    for (index, weight) in weights.enumerate().filter(|(_, weight)| *weight > 0.0) {
        (left, chosen) = (left - weight, index);
        if left < 0.0 {
            break;
        }
    }
    chosen
}
