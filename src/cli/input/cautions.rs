//! Signs that a file does not mean what the flags say. The library warns about the statistics.

use tweedie::Warning;

use super::noise_source::NoiseSource;
use super::selection::Selection;
use crate::cli::messages::quoting::shown;
use crate::cli::table::Chunk;
use crate::cli::table::names::folded;

/// How far a value may lie from its interval's middle, as a share of the width. Rounding stays below this.
const OFF_CENTRE: f64 = 0.05;
/// The share of rows that must be off centre before it is taken for a pattern.
const MANY_ROWS: f64 = 0.25;
const TOTAL_NAMES: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "overall"];
/// Columns, folded, that are published with the standard error of their logarithm.
const RATIO_NAMES: [&str; 9] =
    ["or", "hr", "rr", "oddsratio", "hazardratio", "riskratio", "relativerisk", "foldchange", "exp(coef)"];

#[derive(Default)]
pub struct Cautions {
    intervals: u64,
    off_centre: u64,
    zero_p_values: u64,
    has_negative_value: bool,
    /// The place and the name of the latest row.
    last_row: (String, String),
}

impl Cautions {
    pub fn watch(&mut self, chunk: &Chunk, selection: &Selection) {
        let numbers = chunk.numbers();
        match selection.noise {
            NoiseSource::Ci { .. } => {
                for row in numbers.rows() {
                    let [value, lower, upper] =
                        [0, 1, 2].map(|at| if selection.log { row[at].ln() } else { row[at] });
                    self.intervals += u64::from((value + lower + upper).is_finite());
                    self.off_centre +=
                        u64::from((value - lower.midpoint(upper)).abs() > OFF_CENTRE * (upper - lower));
                }
            }
            NoiseSource::P(_) | NoiseSource::Log10P(_) => {
                self.zero_p_values += numbers.column(1).iter().filter(|log| log.is_infinite()).count() as u64;
            }
            _ => {}
        }
        if is_named_as_ratio(selection) {
            self.has_negative_value |= numbers.column(0).iter().any(|&value| value < 0.0);
        }
        if let Some(&line) = chunk.lines.last() {
            self.last_row = (chunk.layout.line(line), chunk.last_name.clone());
        }
    }

    /// Those that add to the model's `known` warnings.
    pub fn warnings(&self, selection: &Selection, known: &[Warning]) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.off_centre as f64 > MANY_ROWS * self.intervals as f64 {
            let advice = if selection.log {
                "are they ratios?"
            } else {
                "for odds or hazard ratios, give --log to work on their logarithms"
            };
            warnings.push(format!(
                "{} of {} values are not in the middle of their interval, so their noise is not Gaussian on this \
                 scale; {advice}",
                self.off_centre, self.intervals
            ));
        } else if is_named_as_ratio(selection)
            && !self.has_negative_value
            && !known.iter().any(|warning| matches!(warning, Warning::LooksLikeRatios))
        {
            warnings.push(format!(
                "{} is named like a ratio, and is never negative; if the noise is that of its logarithm, give --log",
                shown(&selection.value[0])
            ));
        }
        if self.zero_p_values > 0 {
            warnings.push(format!(
                "the p-value is 0 in {} of the rows, and was taken as 5e-324; if it was rounded to 0, those rows \
                 seem far more precise than they are, so give --se or --z",
                self.zero_p_values
            ));
        }
        let (place, name) = &self.last_row;
        if TOTAL_NAMES.iter().any(|total| name.trim_end_matches(':').eq_ignore_ascii_case(total)) {
            warnings.push(format!(
                "the last row ({place}) is named {} and was treated as a measurement; if it sums up the others, remove it",
                shown(name)
            ));
        }
        warnings
    }
}

/// One sd for all rows is the user's own figure, so "HR" is then more likely a heart rate.
fn is_named_as_ratio(selection: &Selection) -> bool {
    !selection.log
        && selection.noise.has_standard_errors()
        && RATIO_NAMES.contains(&folded(&selection.value[0]).as_str())
}
