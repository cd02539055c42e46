//! What is computed for each chunk: the results of the value columns, and then those of each contrast.

use anyhow::Result;
use serde::Serialize;
use tweedie::front_end::contrast_name;
use tweedie::ndarray::{Array2, ArrayViewMut2};
use tweedie::wording::{DISCOVERY_RATE, MOST_COUNTED_COLUMNS};
use tweedie::{Model, Quantity, Request, Rows, SignRates, Svalues, Tally};

use super::console::Console;
use super::result_columns::ResultColumns;
use crate::cli::args::results::{Emit, Outcome, Results, Threshold, USUAL_LEVEL};
use crate::cli::input::selection::Selection;
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;
use crate::cli::table::names::folded;

/// Unless lfsr is emitted, or a summary or report is written, discoveries are counted for at most this many cells.
const MOST_CELLS_COUNTED_UNASKED: u64 = 250_000;

/// The rows of one column that are discoveries at a 5% false sign rate.
#[derive(Clone, Serialize)]
pub struct Discoveries {
    pub column: String,
    pub rows: u64,
}

/// Who is told the number of discoveries.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Nobody,
    Terminal,
    /// A summary or a report.
    Files,
}

impl Audience {
    pub fn of(outcome: &Outcome, console: Console) -> Self {
        match (outcome.is_wanted(), console.is_quiet) {
            (true, _) => Self::Files,
            (false, false) => Self::Terminal,
            (false, true) => Self::Nobody,
        }
    }
}

pub struct Computation {
    pub columns: ResultColumns,
    subjects: Vec<Subject>,
    /// How many more rows may come before the count of discoveries is given up.
    rows_to_count: u64,
}

/// The value columns together, or one contrast.
struct Subject {
    names: Vec<String>,
    contrast: Option<Vec<f64>>,
    quantities: Vec<Quantity>,
    level: f64,
    fill: bool,
    threshold: Option<Threshold>,
    /// Those of the rows so far, while discoveries are being counted.
    rates: Option<SignRates>,
    svalues: Option<Svalues>,
}

impl Computation {
    pub fn new(flags: &Results, selection: &Selection, audience: Audience) -> Result<Self> {
        let emits = |any_of: &[Emit]| flags.emit.iter().any(|emit| any_of.contains(emit));
        if flags.threshold.is_some() && !emits(&[Emit::Exceedance, Emit::Loss]) {
            return Err(usage("--threshold is for --emit exceedance or loss"));
        }
        if flags.fill && selection.value.len() > 1 {
            return Err(usage("--fill is for one value column only"));
        }
        let of_whole_rows = [Emit::Cov, Emit::Mmse, Emit::LogDensity, Emit::Score, Emit::Hessian];
        let of_contrasts: Vec<Emit> =
            flags.emit.iter().copied().filter(|emit| !of_whole_rows.contains(emit)).collect();
        if !flags.contrast.is_empty() && of_contrasts.is_empty() {
            return Err(usage("--contrast has none of the results of --emit; add one such as mean"));
        }

        let (values, has_rates) = (selection.quantities(), emits(&[Emit::Lfsr, Emit::Svalue]));
        let rows_to_count = match values.len() {
            _ if audience == Audience::Nobody && !emits(&[Emit::Svalue]) => 0,
            _ if has_rates => u64::MAX,
            // A rate has no sign.
            d if d > MOST_COUNTED_COLUMNS || selection.noise.size().is_some() => 0,
            _ if audience == Audience::Files => u64::MAX,
            d => MOST_CELLS_COUNTED_UNASKED / d as u64,
        };
        let mut computation = Self { columns: ResultColumns::default(), subjects: Vec::new(), rows_to_count };
        computation.add(flags, &flags.emit, values.clone(), None)?;
        for pair in &flags.contrast {
            let [a, b] = contrast_columns(pair, &selection.value)?;
            let weights = Vec::from_iter((0..values.len()).map(|c| f64::from(c == a) - f64::from(c == b)));
            computation.add(flags, &of_contrasts, vec![contrast_name(&weights, &values)], Some(weights))?;
        }
        Ok(computation)
    }

    /// For a pass that writes no table.
    pub fn without_results(selection: &Selection, audience: Audience) -> Result<Self> {
        let (emit, prefix, contrast) = Default::default();
        let flags = Results {
            output: None,
            emit,
            prefix,
            level: USUAL_LEVEL,
            threshold: None,
            fill: false,
            contrast,
        };
        Self::new(&flags, selection, audience)
    }

    fn add(
        &mut self,
        flags: &Results,
        emits: &[Emit],
        names: Vec<String>,
        contrast: Option<Vec<f64>>,
    ) -> Result<()> {
        let quantities = self.columns.add(emits, &names, &flags.prefix)?;
        let (rates, level, threshold) = (Some(SignRates::new(names.len())), flags.level, flags.threshold);
        self.subjects.push(Subject {
            names,
            contrast,
            quantities,
            level,
            fill: flags.fill,
            threshold,
            rates,
            svalues: None,
        });
        Ok(())
    }

    /// Whether every row must be shown to [`rank`](Self::rank) before any is computed.
    pub fn needs_ranks(&self) -> bool {
        self.subjects[0].quantities.contains(&Quantity::Svalue)
    }

    pub fn rank(&mut self, model: &Model, rows: &Rows<'_>) -> tweedie::Result<()> {
        for subject in &mut self.subjects {
            let results = model.compute(rows, &subject.request(&[Quantity::Lfsr]))?;
            let (rates, all) =
                results.get(Quantity::Lfsr).zip(subject.rates.as_mut()).expect("both were asked for");
            all.add(rates)?;
        }
        Ok(())
    }

    /// Fills the arrays of [`ResultColumns::arrays`], which are for `count` rows.
    pub fn compute(
        &mut self,
        model: &Model,
        (rows, count): (&Rows<'_>, usize),
        assess: bool,
        mut arrays: &mut [ArrayViewMut2<'_, f64>],
    ) -> tweedie::Result<Tally> {
        let is_too_many = count as u64 > self.rows_to_count;
        self.rows_to_count = self.rows_to_count.saturating_sub(count as u64);
        let mut tallies = Vec::new();
        for subject in &mut self.subjects {
            subject.rates.take_if(|_| is_too_many);
            let own = arrays.split_off_mut(..subject.quantities.len()).expect("each quantity has an array");
            tallies.push(subject.compute(model, (rows, count), assess && tallies.is_empty(), own)?);
        }
        Ok(tallies.swap_remove(0))
    }

    /// Once every row has been computed; `None` if they were not counted.
    pub fn discoveries(&self) -> Option<Vec<Discoveries>> {
        let mut all = Vec::new();
        for subject in &self.subjects {
            let counts = subject.rates.as_ref()?.discoveries(DISCOVERY_RATE);
            all.extend(
                subject
                    .names
                    .iter()
                    .zip(counts)
                    .map(|(name, rows)| Discoveries { column: name.clone(), rows }),
            );
        }
        Some(all)
    }
}

impl Subject {
    fn request(&self, quantities: &[Quantity]) -> Request {
        let request = Request::new(quantities).level(self.level).fill(self.fill);
        let request = match self.threshold {
            Some(Threshold::Value(value)) => request.threshold(value),
            Some(Threshold::Quantile(probability)) => request.population_threshold(probability),
            None => request,
        };
        self.contrast.iter().fold(request, |request, weights| request.contrast(weights))
    }

    fn compute(
        &mut self,
        model: &Model,
        (rows, count): (&Rows<'_>, usize),
        assess: bool,
        arrays: &mut [ArrayViewMut2<'_, f64>],
    ) -> tweedie::Result<Tally> {
        let place = |wanted| self.quantities.iter().position(|&quantity| quantity == wanted);
        let (svalue, lfsr) = (place(Quantity::Svalue), place(Quantity::Lfsr));
        let as_rate =
            |&quantity: &Quantity| if quantity == Quantity::Svalue { Quantity::Lfsr } else { quantity };
        let mut quantities: Vec<Quantity> = self.quantities.iter().map(as_rate).collect();
        let mut unwritten = (self.rates.is_some() && svalue.or(lfsr).is_none()).then(|| {
            quantities.push(Quantity::Lfsr);
            Array2::zeros((count, self.names.len()))
        });
        let mut outputs: Vec<_> = arrays.iter_mut().map(|array| array.view_mut()).collect();
        outputs.extend(unwritten.as_mut().map(|array| array.view_mut()));
        let tally = model.compute_into(rows, &self.request(&quantities).assess(assess), &mut outputs)?;
        match (&mut self.rates, svalue) {
            (Some(rates), Some(place)) => {
                self.svalues.get_or_insert_with(|| rates.svalues()).convert(outputs[place].view_mut())?;
            }
            (Some(rates), None) => rates.add(outputs[lfsr.unwrap_or(outputs.len() - 1)].view())?,
            (None, _) => {}
        }
        Ok(tally)
    }
}

/// The places of A and B among the value columns. A name may itself hold a comma.
fn contrast_columns(pair: &str, values: &[String]) -> Result<[usize; 2]> {
    let find = |name: &str| {
        let exact = values.iter().position(|value| value == name);
        exact.or_else(|| values.iter().position(|value| folded(value) == folded(name)))
    };
    let mut splits = pair.match_indices(',').map(|(comma, _)| (&pair[..comma], &pair[comma + 1..]));
    splits.find_map(|(a, b)| Some([find(a)?, find(b)?])).filter(|[a, b]| a != b).ok_or_else(|| {
        let (pair, values) = (shown(pair), listed(values.iter().map(String::as_str)));
        usage(format!("--contrast {pair} must name two different value columns, as A,B; they are {values}"))
    })
}
