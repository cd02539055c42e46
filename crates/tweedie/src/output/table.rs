//! In 1-D with one noise, a result depends on y alone, so a row costs one look-up in a table of cubics.
//!
//! Each cubic is checked against the exact result where its error is greatest. Rows outside the
//! table, or in an interval that failed that check, are evaluated exactly.

use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::simd::{CACHE_LINE, Level, ROUNDER, Simd, Vectorised, prefetch};

use crate::output::block::Source;
use crate::output::request::{Quantity, Request};
use crate::output::result_block::ResultBlock;

const QUANTITIES: [Quantity; 3] = [Quantity::Mean, Quantity::Sd, Quantity::LogDensity];
/// Intervals in one sd of the narrowest kernel of p. A cubic's error falls with the fourth power.
const INTERVALS_PER_SD: f64 = 64.0;
/// With this many, the means and sds take 1 MiB.
const MOST_INTERVALS: usize = 1 << 14;
/// The table gives up its far tails before its intervals grow past this many times their best width.
const MOST_COARSENING: f64 = 4.0;
/// The error allowed, in the lesser of the noise sd and the greatest posterior sd.
const TOLERANCE: f64 = 2e-7;
/// Rows that are located, looked up and stored together, so that the first and the last of those steps are vector code.
const RUN: usize = 64;

/// Coefficients, constant first, over an interval that runs from 0 to 1.
#[derive(Clone, Copy)]
struct Cubic([f64; 4]);

impl Cubic {
    /// Through the values at 0, 1/4, 3/4 and 1.
    fn through([first, second, _, fourth, fifth]: [f64; 5]) -> Self {
        let (b, c, e) = (second - first, fourth - first, fifth - first);
        Self([
            first,
            8.0 * b - 8.0 / 3.0 * c + e,
            (-56.0 * b + 40.0 * c - 16.0 * e) / 3.0,
            (32.0 * (b - c) + 16.0 * e) / 3.0,
        ])
    }

    #[inline(always)]
    fn at(&self, t: f64, fused: bool) -> f64 {
        let step = |sum: f64, term: f64| if fused { sum.mul_add(t, term) } else { sum * t + term };
        let [constant, linear, square, cube] = self.0;
        step(step(step(cube, square), linear), constant)
    }
}

/// The cubics of the mean and the sd in one cache line, and side by side so that both are summed at
/// once. NaN marks an interval that failed.
#[repr(align(64))]
struct Interval([[f64; 2]; 4]);

impl Interval {
    const FAILED: Self = Self([[f64::NAN; 2]; 4]);

    #[inline(always)]
    fn at(&self, t: f64, fused: bool) -> [f64; 2] {
        let [constant, linear, square, cube] = &self.0;
        let cubic = |which: usize| Cubic([constant[which], linear[which], square[which], cube[which]]);
        [cubic(0).at(t, fused), cubic(1).at(t, fused)]
    }
}

pub struct Table {
    /// The noise variance that it serves.
    pub noise: f64,
    start: f64,
    /// Intervals in one unit of y.
    density: f64,
    /// The last is a failed one, which stands for all that is outside, and for NaN.
    moments: Vec<Interval>,
    log_densities: Vec<Cubic>,
}

impl Table {
    pub fn new(estimate: &Estimate, noise: f64) -> Self {
        let best_width = match estimate {
            Estimate::Kde(kde) => kde.covariance[(0, 0)].sqrt(),
            _ => noise.sqrt(),
        } / INTERVALS_PER_SD;
        let longest = best_width * MOST_COARSENING * MOST_INTERVALS as f64;
        let span = |tail| estimate.span(noise.sqrt(), tail);
        // Any coarser, and a narrow kernel could hide between the nodes.
        let fitting =
            [1e-6, 1e-4, 1e-3, 1e-2].into_iter().map(span).find(|[start, end]| end - start <= longest);
        let [start, end] = fitting.unwrap_or_else(|| {
            let [low, high] = span(0.5);
            [-0.5, 0.5].map(|side| low.midpoint(high) + side * longest)
        });
        let count = (((end - start) / best_width) as usize).clamp(1, MOST_INTERVALS);

        let mut nodes = Points::new(1, NoiseForm::Shared(Covariance::diagonal(vec![noise])));
        let quarter = (end - start) / (4 * count) as f64;
        (0..=4 * count).for_each(|node| nodes.push(&[start + node as f64 * quarter], &[], 1.0));
        let exact = Source::from(estimate).evaluate(&nodes, &Request::new(&QUANTITIES), &|_| 0);
        let unit =
            (0..nodes.len()).map(|node| exact.columns.get(node, 1)).fold(0.0, f64::max).min(noise.sqrt());

        let density = count as f64 / (end - start);
        let mut table = Self { noise, start, density, moments: Vec::new(), log_densities: Vec::new() };
        for first in (0..count).map(|interval| 4 * interval) {
            let mut holds = true;
            let [mean, sd, log_density] = [(0, unit), (1, unit), (2, 1.0)].map(|(column, unit)| {
                let values: [f64; 5] = std::array::from_fn(|node| exact.columns.get(first + node, column));
                let cubic = Cubic::through(values);
                holds &= (cubic.at(0.5, false) - values[2]).abs() <= TOLERANCE * unit;
                holds &= column != 1 || values.iter().all(|&sd| sd > TOLERANCE * unit || unit == 0.0);
                cubic
            });
            let pairs = std::array::from_fn(|power| [mean.0[power], sd.0[power]]);
            table.moments.push(if holds { Interval(pairs) } else { Interval::FAILED });
            table.log_densities.push(log_density);
        }
        table.moments.push(Interval::FAILED);
        table
    }

    /// The interval that holds y, and the place in it.
    #[inline(always)]
    fn locate(&self, y: f64) -> (usize, f64) {
        let (place, outside) = ((y - self.start) * self.density, (self.moments.len() - 1) as f64 + 0.5);
        let place = if (place >= 0.0) & (place < outside) { place } else { outside };
        let rounded = place - 0.5 + ROUNDER;
        (rounded.to_bits() as u32 as usize, place - (rounded - ROUNDER))
    }

    /// Fills `means` and `sds`, and returns the rows that it could not.
    pub fn look_up(&self, values: &[f64], means: &mut [f64], sds: &mut [f64]) -> Vec<usize> {
        Level::best().run_as::<1, _>(LookUp { table: self, values, means, sds })
    }

    /// Like [`Source::evaluate`]. Whatever else is requested, a tabulated result comes from the table.
    pub fn evaluate(
        &self,
        source: Source,
        points: &Points,
        request: &Request,
        number: &dyn Fn(usize) -> u64,
    ) -> ResultBlock {
        let suffices = request.quantities.iter().all(|quantity| QUANTITIES.contains(quantity));
        let mut block = if suffices {
            ResultBlock::new(points, request)
        } else {
            source.evaluate(points, request, number)
        };
        let values = points.values.column(0);
        let (mut means, mut sds) = (values.clone(), values.clone());
        let missed = self.look_up(&values, &mut means, &mut sds);
        for row in (0..points.len()).filter(|&row| !means[row].is_nan()) {
            for &(quantity, column) in &block.layout {
                match quantity {
                    Quantity::Mean => block.columns.set(row, column, means[row]),
                    Quantity::Sd => block.columns.set(row, column, sds[row]),
                    Quantity::LogDensity => {
                        let (interval, t) = self.locate(values[row]);
                        block.columns.set(row, column, self.log_densities[interval].at(t, false))
                    }
                    _ => {}
                }
            }
        }
        if suffices && !missed.is_empty() {
            let exact = source.evaluate(&points.select(missed.iter().copied()), request, &|_| 0);
            for (from, &row) in missed.iter().enumerate() {
                (0..block.layout.len())
                    .for_each(|column| block.columns.set(row, column, exact.columns.get(from, column)));
            }
            block.projected = exact.projected.iter().map(|&(from, added)| (missed[from], added)).collect();
            block.failed = exact.failed.iter().map(|&from| missed[from]).collect();
        }
        block
    }
}

struct LookUp<'a> {
    table: &'a Table,
    values: &'a [f64],
    means: &'a mut [f64],
    sds: &'a mut [f64],
}

impl Vectorised for LookUp<'_> {
    type Output = Vec<usize>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, _: S) -> Vec<usize> {
        // Every instruction set with vectors has a fused multiply-add.
        let (table, fused) = (self.table, S::F64_LANES > 1);
        let (mut intervals, mut places, mut pairs) = ([0; RUN], [0.0; RUN], [[0.0; 2]; RUN]);
        let mut missed = Vec::new();
        let (runs, _) = self.values.as_chunks::<RUN>();
        let outputs = self.means.as_chunks_mut::<RUN>().0.iter_mut().zip(self.sds.as_chunks_mut::<RUN>().0);
        for (run, (values, (means, sds))) in runs.iter().zip(outputs).enumerate() {
            for i in 0..RUN {
                (intervals[i], places[i]) = table.locate(values[i]);
            }
            for line in 0..RUN / CACHE_LINE {
                // Spread out, since a burst of them fills the processor's queue and stalls it.
                for stream in [values.as_ptr(), means.as_ptr(), sds.as_ptr()] {
                    prefetch(stream.wrapping_add(2 * RUN + line * CACHE_LINE));
                }
                for i in line * CACHE_LINE..(line + 1) * CACHE_LINE {
                    pairs[i] = table.moments[intervals[i]].at(places[i], fused);
                }
            }
            let mut any_missed = false;
            for i in 0..RUN {
                [means[i], sds[i]] = pairs[i];
                any_missed |= pairs[i][0].is_nan();
            }
            if any_missed {
                missed.extend((0..RUN).filter(|&i| means[i].is_nan()).map(|i| run * RUN + i));
            }
        }
        for row in runs.len() * RUN..self.values.len() {
            let (interval, t) = table.locate(self.values[row]);
            [self.means[row], self.sds[row]] = table.moments[interval].at(t, fused);
            missed.extend(self.means[row].is_nan().then_some(row));
        }
        missed
    }
}
