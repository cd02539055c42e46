//! The numbers and labels that are parsed from one block.

use super::labels::{Labels, label};
use super::skipped::Skipped;

#[derive(Default)]
pub struct Parsed {
    /// Row by row.
    pub numbers: Vec<f64>,
    /// Each row's line, counted from the block's first.
    pub lines: Vec<u64>,
    pub line_count: u64,
    pub skipped: Skipped,
    /// One for each of `Picks::labels`.
    pub labels: Vec<Codes>,
}

#[derive(Default)]
pub struct Codes {
    pub codes: Vec<u32>,
    /// The rows whose label has no code yet.
    pub new_labels: Vec<(usize, String)>,
}

impl Codes {
    pub fn push(&mut self, labels: &Labels, cell: &[u8]) {
        let label = label(cell);
        let code = labels.code(&label).unwrap_or_else(|| {
            self.new_labels.push((self.codes.len(), label.into_owned()));
            0
        });
        self.codes.push(code);
    }
}

/// What is wrong with a line, which is counted from its block's first.
pub struct Fault {
    pub line: u64,
    pub column: Option<usize>,
    pub problem: String,
}
