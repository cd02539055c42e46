//! The one writer: it derives every result from what a back end says of the posteriors.

use tweedie_kde::data::points::Points;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::random::{self, Generator};
use tweedie_kde::numeric::simd::triangle::{at, size};
use tweedie_kde::numeric::simd::{Lanes, Level, Mask, Simd, Vectorised};

use crate::output::request::{Quantity, Request, fresh_seed};
use crate::output::result_block::ResultBlock;
use crate::posterior::Posteriors;
use crate::posterior::marginal::{Marginal, Place, Statistic, Tail};

/// The results of a block. `number` gives a point's place in the whole input.
pub fn write(
    level: Level,
    posteriors: &dyn Posteriors,
    points: &Points,
    request: &Request,
    number: &dyn Fn(usize) -> u64,
) -> ResultBlock {
    let (joint, block) = (Joint::for_request(request, points), ResultBlock::new(points, request));
    let seed = request.seed.unwrap_or_else(fresh_seed);
    let mut writer = Writer { level, joint, request, seed, tail: request.tail(), number, block };
    posteriors.describe(&mut writer);
    let Writer { joint, mut block, .. } = writer;
    level.run_as::<0, _>(Finishing { joint: &joint, points, request, block: &mut block });
    block
}

/// What does not follow from the marginals, or is quicker without them. A back end fills the tables that are
/// there, which start as NaN. Each has d columns, unless stated otherwise.
#[derive(Default)]
pub struct Joint {
    pub mean: Option<Columns>,
    pub variance: Option<Columns>,
    /// A lower triangle.
    pub covariance: Option<Columns>,
    /// One column.
    pub log_density: Option<Columns>,
    pub score: Option<Columns>,
    /// A lower triangle.
    pub hessian: Option<Columns>,
    pub noise: Option<Columns>,
    pub mode: Option<Columns>,
    pub predictive_quantile: Option<Columns>,
    /// d columns for each draw in turn.
    pub draws: Option<Columns>,
}

impl Joint {
    fn for_request(request: &Request, points: &Points) -> Self {
        let table = |quantities: &[Quantity], width: usize| {
            request.wants(quantities).then(|| {
                let mut columns = Columns::zeros(width, points.len());
                columns.fill(f64::NAN);
                columns
            })
        };
        let moment =
            |quantities, width| request.contrast.is_none().then(|| table(quantities, width)).flatten();
        let d = points.dimensions();
        Self {
            mean: moment(&[Quantity::Mean], d),
            variance: moment(&[Quantity::Sd, Quantity::Mmse], d),
            covariance: moment(&[Quantity::Cov], size(d)),
            mode: moment(&[Quantity::Mode], d),
            log_density: table(&[Quantity::LogDensity], 1),
            score: table(&[Quantity::Score], d),
            hessian: table(&[Quantity::Hessian], size(d)),
            noise: table(&[Quantity::Noise], d),
            predictive_quantile: table(&[Quantity::PredictiveQuantile], d),
            draws: table(&[Quantity::Draw], request.draws * d),
        }
    }

    /// Tables for what one coordinate adds to the results on p.
    pub fn for_one_coordinate(&self, rows: usize) -> Self {
        let like = |table: &Option<Columns>| table.as_ref().map(|_| Columns::zeros(1, rows));
        Self {
            log_density: like(&self.log_density),
            score: like(&self.score),
            hessian: like(&self.hessian),
            noise: like(&self.noise),
            predictive_quantile: like(&self.predictive_quantile),
            ..Self::default()
        }
    }

    /// Whether any result needs a d × d matrix for each kernel.
    pub fn wants_matrices(&self) -> bool {
        [&self.covariance, &self.hessian, &self.mode, &self.draws].iter().any(|table| table.is_some())
    }

    pub fn wants_moments(&self) -> bool {
        self.mean.is_some() || self.variance.is_some() || self.covariance.is_some()
    }
}

/// A tile's `first_row` is always a multiple of [`WIDEST`](tweedie_kde::numeric::simd::WIDEST), and so is
/// the length of every tile but the last.
pub struct Writer<'a> {
    pub level: Level,
    pub joint: Joint,
    request: &'a Request,
    seed: u64,
    tail: Tail,
    number: &'a dyn Fn(usize) -> u64,
    block: ResultBlock,
}

impl<'a> Writer<'a> {
    /// Whether any result needs the law of each coordinate.
    pub fn wants_marginals(&self) -> bool {
        use Quantity::{Exceedance, Lfdr, Lfsr, Loss, Lower, Median, Percentile, Svalue, Upper};
        self.contrast().is_none()
            && self.request.wants(&[Lower, Upper, Median, Lfsr, Lfdr, Svalue, Exceedance, Loss, Percentile])
    }

    /// The weights w, if the results are those of wᵀX.
    pub fn contrast(&self) -> Option<&'a [f64]> {
        self.request.contrast.as_deref()
    }

    pub fn draw_count(&self) -> usize {
        self.request.draws
    }

    /// The random numbers of one row, which depend on the seed and the row's number alone.
    pub fn stream(&self, row: usize) -> Generator {
        random::stream(self.seed, (self.number)(row))
    }

    /// Notes that the density has no finite derivatives at a row.
    pub fn fail(&mut self, row: usize) {
        self.block.failed.push(row);
    }

    /// Notes that a row's covariance was made positive semidefinite, which added this to its trace.
    pub fn project(&mut self, row: usize, added: f64) {
        self.block.projected.push((row, added));
    }

    /// Takes the law of coordinate a.
    pub fn marginal(&mut self, first_row: usize, a: usize, marginal: &dyn Marginal) {
        if self.contrast().is_none() {
            self.write_statistics(first_row, a, marginal);
        }
    }

    /// Takes the law of the contrast.
    pub fn contrast_marginal(&mut self, first_row: usize, marginal: &dyn Marginal) {
        self.write_statistics(first_row, 0, marginal);
    }

    /// Takes the law of a coordinate that is independent of the others, which gives its moments, mode and
    /// draws too.
    pub fn independent_marginal(&mut self, first_row: usize, a: usize, marginal: &dyn Marginal) {
        self.marginal(first_row, a, marginal);
        let (joint, rows) = (&mut self.joint, 0..marginal.rows());
        if let Some(covariance) = &mut joint.covariance {
            rows.for_each(|row| (0..a).for_each(|b| covariance.set(first_row + row, at(a, b), 0.0)));
        }
        for (table, statistic, column) in [
            (&mut joint.mean, Statistic::Mean, a),
            (&mut joint.variance, Statistic::Variance, a),
            (&mut joint.covariance, Statistic::Variance, at(a, a)),
        ] {
            if let Some(columns) = table {
                marginal.evaluate(self.level, statistic, Place { columns, first_row, column });
            }
        }
        self.independent_mode_and_draws(first_row, a, marginal);
    }

    /// For a back end that has the moments of such a coordinate already.
    pub fn independent_mode_and_draws(&mut self, first_row: usize, a: usize, marginal: &dyn Marginal) {
        let (joint, rows) = (&mut self.joint, 0..marginal.rows());
        if let Some(columns) = &mut joint.mode {
            marginal.evaluate(self.level, Statistic::Mode, Place { columns, first_row, column: a });
        }
        let Some(draws) = &mut joint.draws else { return };
        let (d, seed) = (draws.width() / self.request.draws, random::scramble(self.seed) ^ a as u64);
        for row in rows {
            let mut generator = random::stream(seed, (self.number)(first_row + row));
            for column in (a..draws.width()).step_by(d) {
                draws.set(first_row + row, column, marginal.draw(row, &mut generator));
            }
        }
    }

    fn write_statistics(&mut self, first_row: usize, a: usize, marginal: &dyn Marginal) {
        let (is_contrast, mut statistics) = (self.contrast().is_some(), Vec::new());
        for &(quantity, start) in &self.block.layout {
            let statistic = match quantity {
                Quantity::Lower => Statistic::LowerQuantile(self.tail),
                Quantity::Upper => Statistic::UpperQuantile(self.tail),
                Quantity::Median => Statistic::LowerQuantile(Tail::HALF),
                // An s-value depends on every row, so the batch makes it from the false sign rates.
                Quantity::Lfsr | Quantity::Svalue => Statistic::FalseSignRate,
                Quantity::Lfdr => Statistic::ChanceOfZero,
                Quantity::Exceedance => Statistic::Exceedance(self.request.threshold_of(a)),
                Quantity::Loss => Statistic::Loss(self.request.threshold_of(a)),
                Quantity::Percentile => Statistic::Percentile(&self.request.populations[a]),
                Quantity::Mean if is_contrast => Statistic::Mean,
                Quantity::Sd | Quantity::Cov | Quantity::Mmse if is_contrast => Statistic::Variance,
                Quantity::Mode if is_contrast => Statistic::Mode,
                _ => continue,
            };
            statistics.push((statistic, start + a));
        }
        marginal.evaluate_all(self.level, &statistics, &mut self.block.columns, first_row);
    }
}

/// Moves the joint tables to the block's columns, and blanks the rows that are missing.
struct Finishing<'a> {
    joint: &'a Joint,
    points: &'a Points,
    request: &'a Request,
    block: &'a mut ResultBlock,
}

impl Vectorised for Finishing<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { joint, points, request, block } = self;
        let (d, contrast, results) = (points.dimensions(), request.contrast.as_deref(), &mut block.columns);
        let rows = (0..points.len()).step_by(Lanes::<S>::COUNT);
        for &(quantity, start) in &block.layout {
            let table = match quantity {
                Quantity::Mean => &joint.mean,
                Quantity::Sd | Quantity::Mmse => &joint.variance,
                Quantity::Cov => &joint.covariance,
                Quantity::Noise => &joint.noise,
                Quantity::LogDensity => &joint.log_density,
                Quantity::Score => &joint.score,
                Quantity::Hessian => &joint.hessian,
                Quantity::Mode => &joint.mode,
                Quantity::Draw => &joint.draws,
                Quantity::PredictiveQuantile => &joint.predictive_quantile,
                _ => &None,
            };
            for row in rows.clone() {
                match (quantity, table, contrast) {
                    (Quantity::Sd, None, _) => {
                        results.store(row, start, results.load(simd, row, start).sqrt())
                    }
                    (_, None, _) => break,
                    (Quantity::Sd, Some(table), _) => {
                        for a in 0..d {
                            results.store(row, start + a, not_negative(table.load(simd, row, a)).sqrt());
                        }
                    }
                    (Quantity::Mmse, Some(table), _) => {
                        let mut trace = Lanes::splat(simd, 0.0);
                        for a in 0..d {
                            trace += not_negative(table.load(simd, row, a));
                        }
                        results.store(row, start, trace);
                    }
                    (Quantity::Cov | Quantity::Hessian, Some(table), _) => {
                        for (offset, (a, b)) in (0..d).flat_map(|a| (a..d).map(move |b| (a, b))).enumerate() {
                            let entry = table.load(simd, row, at(a, b));
                            let is_variance = a == b && quantity == Quantity::Cov;
                            results.store(
                                row,
                                start + offset,
                                if is_variance { not_negative(entry) } else { entry },
                            );
                        }
                    }
                    (Quantity::Noise | Quantity::Draw, Some(table), Some(contrast)) => {
                        for vector in 0..table.width() / d {
                            let mut sum = Lanes::splat(simd, 0.0);
                            for (a, &weight) in contrast.iter().enumerate().filter(|term| *term.1 != 0.0) {
                                sum += table.load(simd, row, vector * d + a) * weight;
                            }
                            results.store(row, start + vector, sum);
                        }
                    }
                    (_, Some(table), _) => {
                        for column in 0..table.width() {
                            results.store(row, start + column, table.load(simd, row, column));
                        }
                    }
                }
            }
        }
        for row in rows {
            let mut missing: Mask<S> = points.values.load(simd, row, 0).is_nan();
            if missing.any() {
                for a in 1..d {
                    missing = missing & points.values.load(simd, row, a).is_nan();
                }
                for &(quantity, start) in &block.layout {
                    if !request.fills() || describes_observation(quantity) {
                        for column in start..start + request.width(quantity, d) {
                            results.store(
                                row,
                                column,
                                missing.select(f64::NAN, results.load(simd, row, column)),
                            );
                        }
                    }
                }
            }
        }
    }
}

fn describes_observation(quantity: Quantity) -> bool {
    use Quantity::{Hessian, LogDensity, Noise, PredictiveQuantile, Score};
    matches!(quantity, Noise | LogDensity | Score | Hessian | PredictiveQuantile)
}

/// Rounding can leave a variance of 0 a little below it. NaN stays NaN.
#[inline(always)]
fn not_negative<S: Simd>(variance: Lanes<S>) -> Lanes<S> {
    variance.below(0.0).select(0.0, variance)
}
