//! S-values (Stephens 2017): the mean false sign rate of the rows that are at least as sure as a given one.

use std::hint::select_unpredictable;

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tweedie_kde::error::{Error, Result};

/// Up to this many rates are kept as they are, over all columns: 8 MiB.
const MOST_LISTED: usize = 1 << 20;
/// Past that, one column's bins are 2^−22 wide, and take 36 MiB. More columns share that memory, down to bins
/// of 2^−12, which is half of the promised 5·10⁻⁴.
const FINEST_BITS: u32 = 22;
const COARSEST_BITS: u32 = 12;
/// Rows that one thread counts, or converts, at a time.
const BLOCK: usize = 1 << 14;

/// The local false sign rates of any number of rows, in bounded memory, from which their s-values follow.
///
/// It serves rows that come in chunks: [`add`](Self::add) each chunk's [`Lfsr`](tweedie_formula::Quantity::Lfsr), or
/// [`merge`](Self::merge), and then convert each chunk with the [`svalues`](Self::svalues). The order and the
/// division of the rows change no bit.
///
/// Up to 2²⁰ rates in all, the results are exact. Past that, rates that are nearly equal count as ties: within
/// 2.4·10⁻⁷ times the number of columns, rounded up to a power of 2, and always within 2.5·10⁻⁴.
#[derive(Clone, Debug)]
pub struct SignRates {
    bins: Bins,
    most_listed: usize,
    columns: Vec<Rates>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Rates {
    Listed(Vec<f64>),
    Counted(Vec<u64>),
}

/// Bins of one width, which narrow in proportion near 0 and 1, as floating-point numbers do.
#[derive(Clone, Copy, Debug)]
struct Bins {
    /// Bins in a unit, away from the ends.
    density: f64,
    /// The distance from an end at which bins have narrowed to that of the floating-point numbers that lack
    /// their last `shift` bits.
    edge: f64,
    shift: u32,
}

impl Bins {
    fn new(bits: u32) -> Self {
        let (density, mantissa_bits) = (f64::from(1 << bits), bits.saturating_sub(15));
        Self { density, edge: f64::from(1 << mantissa_bits) / density, shift: 52 - mantissa_bits }
    }

    fn narrow(self) -> usize {
        (self.edge.to_bits() >> self.shift) as usize
    }

    fn len(self) -> usize {
        2 * (self.up_to_half(0.5) + 1)
    }

    fn up_to_half(self, rate: f64) -> usize {
        let wide = self.narrow() + ((rate - self.edge) * self.density) as u32 as usize;
        select_unpredictable(rate < self.edge, (rate.abs().to_bits() >> self.shift) as usize, wide)
    }

    fn of(self, rate: f64) -> usize {
        let from_end = self.up_to_half(rate.min(1.0 - rate));
        select_unpredictable(rate <= 0.5, from_end, self.len() - 1 - from_end)
    }

    fn middle(self, bin: usize) -> f64 {
        match bin.checked_sub(self.narrow()) {
            _ if bin >= self.len() / 2 => 1.0 - self.middle(self.len() - 1 - bin),
            Some(wide) => (self.edge + (wide as f64 + 0.5) / self.density).min(0.5),
            None => f64::from_bits((2 * bin as u64 + 1) << (self.shift - 1)),
        }
    }
}

impl Rates {
    fn add(&mut self, rates: impl Iterator<Item = f64>, bins: Bins, most_listed: usize) {
        let mut rates = rates.filter(|rate| !rate.is_nan()).peekable();
        if let Self::Listed(list) = self {
            list.extend(rates.by_ref().take(most_listed.saturating_sub(list.len())));
        }
        // The bins are found first, so that the waits for their counts in memory overlap.
        while rates.peek().is_some() {
            let found: Vec<usize> = rates.by_ref().take(BLOCK).map(|rate| bins.of(rate)).collect();
            let counts = self.counts(bins);
            found.into_iter().for_each(|bin| counts[bin] += 1);
        }
    }

    fn counts(&mut self, bins: Bins) -> &mut [u64] {
        if let Self::Listed(list) = self {
            let mut counts = vec![0; bins.len()];
            list.iter().for_each(|&rate| counts[bins.of(rate)] += 1);
            *self = Self::Counted(counts);
        }
        let Self::Counted(counts) = self else { unreachable!("it has just been counted") };
        counts
    }

    /// In rising order: each distinct rate or bin, the rows up to and with it, and their mean rate. It goes on while
    /// `visit` says so.
    fn running_means(&self, bins: Bins, mut visit: impl FnMut(f64, u64, f64) -> bool) {
        let (mut rows, mut sum) = (0, 0.0);
        let mut next = |rate: f64, count: u64| {
            (rows, sum) = (rows + count, sum + rate * count as f64);
            visit(rate, rows, if rows == 0 { rate } else { sum / rows as f64 })
        };
        match self {
            Self::Listed(list) => {
                let mut sorted = list.clone();
                sorted.sort_unstable_by(f64::total_cmp);
                sorted.chunk_by(|x, y| x == y).all(|ties| next(ties[0], ties.len() as u64));
            }
            Self::Counted(counts) => {
                counts.iter().enumerate().all(|(bin, &count)| next(bins.middle(bin), count));
            }
        }
    }
}

fn check(rates: ArrayView2<'_, f64>, columns: usize) -> Result<()> {
    if rates.ncols() != columns {
        return Err(Error::Invalid(format!(
            "the false sign rates have {} columns, not {columns}",
            rates.ncols()
        )));
    }
    match rates.iter().find(|&&rate| !rate.is_nan() && !(0.0..=1.0).contains(&rate)) {
        Some(rate) => Err(Error::Invalid(format!("{rate} is not a false sign rate, from 0 to 1"))),
        None => Ok(()),
    }
}

impl SignRates {
    /// Each column is a list of its own.
    pub fn new(columns: usize) -> Self {
        let bits = FINEST_BITS.saturating_sub(columns.next_power_of_two().ilog2()).max(COARSEST_BITS);
        let most_listed = MOST_LISTED / columns.max(1);
        Self { bins: Bins::new(bits), most_listed, columns: vec![Rates::Listed(Vec::new()); columns] }
    }

    /// Adds rates of shape (n, columns). NaN, which a missing row has, is left out.
    pub fn add(&mut self, rates: ArrayView2<'_, f64>) -> Result<()> {
        check(rates, self.columns.len())?;
        for (column, rates) in self.columns.iter_mut().zip(rates.columns()) {
            column.add(rates.iter().copied(), self.bins, self.most_listed);
        }
        Ok(())
    }

    /// Adds the rates of other rows, which have as many columns.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.columns.len() != other.columns.len() {
            return Err(Error::Invalid(
                "false sign rates of different numbers of columns cannot be merged".into(),
            ));
        }
        for (column, more) in self.columns.iter_mut().zip(&other.columns) {
            match more {
                Rates::Listed(list) => column.add(list.iter().copied(), self.bins, self.most_listed),
                Rates::Counted(more) => {
                    column.counts(self.bins).iter_mut().zip(more).for_each(|(count, more)| *count += more);
                }
            }
        }
        Ok(())
    }

    /// For another process that runs the same version.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.columns).expect("the rates are plain data")
    }

    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = postcard::from_bytes(bytes).map(|columns: Vec<Rates>| {
            let empty = Self::new(columns.len());
            Self { columns, ..empty }
        });
        let is_intact = |all: &Self| {
            all.columns.iter().all(|column| match column {
                Rates::Listed(list) => list.iter().all(|rate| (0.0..=1.0).contains(rate)),
                Rates::Counted(counts) => counts.len() == all.bins.len(),
            })
        };
        read.ok().filter(is_intact).ok_or_else(|| Error::Model("the false sign rates are damaged".into()))
    }

    /// For each column, the rows whose s-value is at most `rate`: the longest list in which no more than that
    /// share of the signs is expected to be wrong.
    pub fn discoveries(&self, rate: f64) -> Vec<u64> {
        let count = |column: &Rates| {
            let mut found = 0;
            column.running_means(self.bins, |_, rows, mean| {
                found = if mean <= rate { rows } else { found };
                mean <= rate
            });
            found
        };
        self.columns.iter().map(count).collect()
    }

    /// What converts these rows' rates to their s-values.
    pub fn svalues(&self) -> Svalues {
        let table = |column: &Rates| {
            let (mut rates, mut means) = (matches!(column, Rates::Listed(_)).then(Vec::new), Vec::new());
            column.running_means(self.bins, |rate, _, mean| {
                rates.iter_mut().for_each(|rates| rates.push(rate));
                means.push(mean);
                true
            });
            RunningMeans { rates, means }
        };
        Svalues { bins: self.bins, tables: self.columns.iter().map(table).collect() }
    }
}

/// The s-value that goes with each local false sign rate; see [`SignRates`].
#[derive(Clone, Debug)]
pub struct Svalues {
    bins: Bins,
    tables: Vec<RunningMeans>,
}

#[derive(Clone, Debug)]
struct RunningMeans {
    /// Without them, there is a mean for each bin.
    rates: Option<Vec<f64>>,
    means: Vec<f64>,
}

impl Svalues {
    /// Replaces each rate, in an array of shape (n, columns), by its s-value. NaN stays NaN.
    pub fn convert(&self, mut rates: ArrayViewMut2<'_, f64>) -> Result<()> {
        check(rates.view(), self.tables.len())?;
        let blocks: Vec<_> = rates.axis_chunks_iter_mut(Axis(0), BLOCK).collect();
        blocks.into_par_iter().for_each(|mut block| {
            for (table, mut column) in self.tables.iter().zip(block.columns_mut()) {
                for rate in column.iter_mut().filter(|rate| !rate.is_nan()) {
                    let place = match &table.rates {
                        Some(rates) => rates.partition_point(|known| *known <= *rate).checked_sub(1),
                        None => Some(self.bins.of(*rate)),
                    };
                    *rate = place.map_or(*rate, |place| table.means[place].min(*rate));
                }
            }
        });
        Ok(())
    }
}
