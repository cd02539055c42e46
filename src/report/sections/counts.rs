//! Counts: how many rows have each count, against how many the model expects; and denoised against raw rates.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Poisson};
use tweedie_batch::Row;
use tweedie_formula::Quantity;
use tweedie_kde::CountFamily;
use tweedie_kde::error::Result;

use crate::report::evidence::{Column, Evidence, Measurement, Sorted};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLACK, BLUE, Plot, SCATTER_REACH, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{count, with_unit};

/// The expected numbers come from at least this many simulated rows, and at least this many for each real one.
const SIMULATED_ROWS: usize = 200_000;
const REPLICATES: usize = 4;
/// The most ranges of counts. Small counts have one each.
const BINS: usize = 16;

pub fn sections(evidence: &Evidence) -> Result<Vec<Section>> {
    let Some(column) = evidence.columns.first() else { return Ok(Vec::new()) };
    Ok(vec![frequencies(evidence, column)?, shrinkage(evidence, column)])
}

fn count_and_size(row: &Row) -> (f64, f64) {
    row.count.map(|(_, count, size)| (count, size)).expect("a model of counts has served these rows")
}

fn frequencies(evidence: &Evidence, column: &Column) -> Result<Section> {
    let mut section = Section::new("Observed against expected counts");
    section.say(
        "The dots are how many rows have each count. The strokes are what the model expects of rows of the same \
         sizes, give or take two standard deviations. If it fits, nearly every dot lies on its stroke. The axis is \
         that of the square root, on which chance moves every dot about as far.",
    );
    let (observed, simulated) =
        (column.sorted(|m| count_and_size(m.row).0.round()), simulated(evidence, column)?);
    let starts = bin_starts(&observed);
    let rows_in = |counts: &Sorted, bin: usize| {
        let below = |edge: Option<&f64>| {
            edge.map_or(counts.0.len(), |edge| counts.0.partition_point(|count| count < edge))
        };
        (below(starts.get(bin + 1)) - below(starts.get(bin))) as f64 * observed.0.len() as f64
            / counts.0.len() as f64
    };
    let label = |bin: usize| match (count(starts[bin] as u64), starts.get(bin + 1)) {
        (start, None) => format!("{start} or more"),
        (start, Some(&next)) if next == starts[bin] + 1.0 => start,
        (start, Some(&next)) => format!("{start} to {}", count(next as u64 - 1)),
    };
    let bins: Vec<_> =
        (0..starts.len()).map(|bin| (rows_in(&observed, bin), rows_in(&simulated, bin))).collect();
    let tallest = bins.iter().map(|bin| bin.0.max(bin.1)).fold(0.0, f64::max);
    let (x, y) =
        (Axis::exact("√ rows", (0.0, 1.03 * tallest.sqrt() + 1.0)), Axis::list((0..bins.len()).map(label)));
    let mut plot = Plot::new("counts", &column.name, x, y).sized((760.0, 110.0 + 19.0 * bins.len() as f64));
    let lines = || {
        bins.iter().enumerate().map(|(bin, &(seen, expected))| (-(bin as f64), seen.sqrt(), expected.sqrt()))
    };
    let strokes = lines().flat_map(|(y, _, expected)| [((expected - 1.0).max(0.0), y), (expected + 1.0, y)]);
    plot.draw(Shape::Strokes, BLUE, "expected", strokes);
    plot.draw(Shape::Dots, BLACK, "observed", lines().map(|(y, seen, _)| (seen, y)));
    section.show(&plot);
    let cells = |(bin, &(seen, expected)): (usize, &(f64, f64))| {
        vec![label(bin), count(seen.round() as u64), with_unit(expected, 0.1)]
    };
    section.tables.push(SectionTable {
        headers: [&column.name, "Rows observed", "Rows expected"].map(String::from).into(),
        text_columns: 1,
        rows: bins.iter().enumerate().map(cells).collect(),
    });
    if column.sample.iter().any(|m| count_and_size(m.row).0.fract() != 0.0) {
        section.note("Fractional counts are rounded here.");
    }
    Ok(section)
}

/// New counts for the sampled rows, each with its own size and a true value from its own prior.
fn simulated(evidence: &Evidence, column: &Column) -> Result<Sorted> {
    // 0 out of 0 has the prior as its posterior.
    let unobserved =
        |m: &Measurement| Row { count: m.row.count.map(|(family, ..)| (family, 0.0, 0.0)), ..m.row.clone() };
    let rows = || {
        column
            .sample
            .iter()
            .cycle()
            .take(SIMULATED_ROWS.div_ceil(column.sample.len()).max(REPLICATES) * column.sample.len())
    };
    let [truths] = evidence.compute(&rows().map(unobserved).collect::<Vec<_>>(), [Quantity::Draw])?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let draw =
        |(m, &truth): (&Measurement, &f64)| match (evidence.model.count_family(), count_and_size(m.row).1) {
            // The law is refused only where its mean is 0, or too large for chance to matter.
            (Some(CountFamily::Poisson), size) => {
                Poisson::new(truth * size).map_or(truth * size, |law| rng.sample(law))
            }
            (_, size) => Binomial::new(size as u64, truth).map_or(f64::NAN, |law| rng.sample(law) as f64),
        };
    Ok(Sorted::new(rows().zip(&truths).map(draw)))
}

/// Whole numbers from 0, evenly spaced in ln(count + 3) over the counts that were seen.
fn bin_starts(counts: &Sorted) -> Vec<f64> {
    let [low, high] = [counts.quantile(0.01), counts.quantile(0.999) + 1.0].map(|count| count + 3.0);
    let start = |bin: usize| (low * (high / low).powf(bin as f64 / (BINS - 1) as f64) - 3.0).round();
    let mut starts: Vec<f64> = [0.0].into_iter().chain((1..BINS).map(start)).collect();
    starts.dedup();
    starts
}

fn shrinkage(evidence: &Evidence, column: &Column) -> Section {
    let mut section = Section::new("Denoised against raw");
    section.say(
        "A raw value is a count over its exposure or trials. A row on the dashed diagonal keeps it. Smaller rows \
         say less, and move further.",
    );
    let values = column.sorted(|m| m.value);
    let x = Axis::around(format!("raw {}", column.name), values.bulk(SCATTER_REACH));
    let y = Axis::around(
        format!("denoised {}", column.name),
        (x.low.max(0.0), x.high.max(column.sorted(|m| m.mean).quantile(0.5))),
    );
    section.note_outside(&column.name, values.0.iter().filter(|&&value| !x.contains(value)).count());
    let mut plot = Plot::new("shrinkage", &column.name, x, y).sized(evidence.plot_size());
    plot.diagonal("no change");
    super::groups::draw_rows(column, &mut plot, |m| (m.value, m.mean));
    section.show(&plot);
    section
}
