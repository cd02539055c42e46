//! Signs that a file does not mean what the flags say. The library warns about the statistics.

use super::noise_source::NoiseSource;
use super::selection::Selection;
use crate::cli::messages::quoting::shown;
use crate::cli::table::Chunk;

/// How far a value may lie from its interval's middle, as a share of the width. Rounding stays below this.
const OFF_CENTRE: f64 = 0.05;
/// The share of rows that must be off centre before it is taken for a pattern.
const MANY_ROWS: f64 = 0.25;
const TOTAL_NAMES: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "overall"];

#[derive(Default)]
pub struct Cautions {
    intervals: u64,
    off_centre: u64,
    /// The place and the name of the latest row.
    last_row: (String, String),
}

impl Cautions {
    pub fn watch(&mut self, chunk: &Chunk, selection: &Selection) {
        if let NoiseSource::Ci { .. } = selection.noise {
            for row in chunk.numbers().rows() {
                let (value, lower, upper) = (row[0], row[1], row[2]);
                self.intervals += u64::from((value + lower + upper).is_finite());
                self.off_centre +=
                    u64::from((value - lower.midpoint(upper)).abs() > OFF_CENTRE * (upper - lower));
            }
        }
        if let Some(&line) = chunk.lines.last() {
            self.last_row = (chunk.layout.line(line), chunk.last_name.clone());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.off_centre as f64 > MANY_ROWS * self.intervals as f64 {
            warnings.push(format!(
                "{} of {} values are not in the middle of their interval, so their noise is not Gaussian on this \
                 scale; for odds or hazard ratios, take the logarithm of all three columns first",
                self.off_centre, self.intervals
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
