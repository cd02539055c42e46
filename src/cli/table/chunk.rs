//! A table in memory, a part at a time: blocks as they were read, and the numbers parsed from them.

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use tweedie::ndarray::ArrayView2;

use super::labels::Labels;
use super::layout::Layout;
use super::parsed::{Fault, Parsed};
use super::skipped::Skipped;
use super::text::parse::TextBlock;
use super::typed::batch::Batch;

/// What one thread parses, and later formats. Blocks are reused, since fresh pages cost more than parsing.
#[derive(Default)]
pub struct Block {
    /// Unused if there is a `batch`.
    pub text: TextBlock,
    pub batch: Option<Batch>,
    /// The position of its first line, if that does not follow from the block before.
    pub starts_file_at: Option<u64>,
    pub parsed: Parsed,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.parsed.lines.len()
    }

    fn parse(&mut self, layout: &Layout, labels: &[Labels]) -> Result<(), Fault> {
        self.parsed.numbers.clear();
        self.parsed.lines.clear();
        self.parsed.skipped = Skipped::default();
        self.parsed.labels.resize_with(labels.len(), Default::default);
        self.parsed.labels.iter_mut().for_each(|column| column.codes.clear());
        match (&self.batch, layout.dialect()) {
            (Some(batch), _) => batch.parse(layout, labels, &mut self.parsed),
            (None, Some(dialect)) => {
                self.text.parse(dialect, layout, self.starts_file_at.is_some(), labels, &mut self.parsed)
            }
            (None, None) => unreachable!("a block is a batch or text"),
        }
    }

    fn name_of(&self, layout: &Layout, row: usize) -> Option<String> {
        let column = layout.id_column?;
        let name = match &self.batch {
            Some(batch) => batch.cell(row, column)?,
            None => {
                let mut scratch = Vec::new();
                let text = self.text.texts(row, layout.dialect()?, &mut scratch).nth(column)?;
                String::from_utf8_lossy(&text).trim().to_owned()
            }
        };
        Some(name).filter(|name| !name.is_empty())
    }
}

/// The picked columns of consecutive rows.
pub struct Chunk<'a> {
    pub layout: &'a Layout,
    /// How many rows came before.
    pub first_row: u64,
    numbers: Vec<f64>,
    /// Each row's position, which the layout can name.
    pub lines: Vec<u64>,
    /// The last row's id, if it has one.
    pub last_name: String,
    /// In all chunks so far.
    pub skipped: Skipped,
    /// One of each for each of `Picks::labels`.
    codes: Vec<Vec<u32>>,
    labels: Vec<Labels>,
    next_line: u64,
}

impl<'a> Chunk<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let (numbers, lines, last_name, skipped) = Default::default();
        let (codes, labels) = layout.picks.labels.iter().map(|_| (Vec::new(), Labels::default())).unzip();
        Self { layout, first_row: 0, numbers, lines, last_name, skipped, codes, labels, next_line: 0 }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// One column for each of `Picks::numbers`.
    pub fn numbers(&self) -> ArrayView2<'_, f64> {
        let shape = (self.rows(), self.layout.picks.numbers.len());
        ArrayView2::from_shape(shape, &self.numbers).expect("each row has each number")
    }

    /// One of `Picks::labels`: the names met so far, and each row's index among them.
    pub fn labels(&self, slot: usize) -> (&[String], &[u32]) {
        (&self.labels[slot].names, &self.codes[slot])
    }

    /// The file, line and column of one of `numbers`, for a message.
    pub fn place(&self, row: usize, slot: usize) -> String {
        self.layout.place(self.lines[row], self.layout.picks.numbers.get(slot).copied())
    }

    /// Parses the blocks side by side, and appends their rows. The earliest fault is the one reported.
    pub fn extend(&mut self, blocks: &mut [Block]) -> Result<()> {
        let outcomes: Vec<_> = blocks
            .par_iter_mut()
            .with_max_len(1)
            .map(|block| block.parse(self.layout, &self.labels))
            .collect();
        for (Block { parsed, starts_file_at, .. }, outcome) in blocks.iter_mut().zip(outcomes) {
            self.next_line = starts_file_at.unwrap_or(self.next_line);
            outcome.map_err(|Fault { line, column, problem }| {
                anyhow!("{}: {problem}", self.layout.place(self.next_line + line, column))
            })?;
            for (slot, found) in parsed.labels.iter_mut().enumerate() {
                let column = Some(self.layout.picks.labels[slot]);
                for (row, label) in found.new_labels.drain(..) {
                    let place = || self.layout.place(self.next_line + parsed.lines[row], column);
                    found.codes[row] =
                        self.labels[slot].add(label).map_err(|error| error.context(place()))?;
                }
                self.codes[slot].extend_from_slice(&found.codes);
            }
            self.numbers.extend_from_slice(&parsed.numbers);
            self.lines.extend(parsed.lines.iter().map(|line| self.next_line + line));
            self.skipped.add(&parsed.skipped, self.next_line);
            self.next_line += parsed.line_count;
        }
        if let Some(last) = blocks.iter().rfind(|block| block.rows() > 0) {
            self.last_name = last.name_of(self.layout, last.rows() - 1).unwrap_or_default();
        }
        Ok(())
    }

    /// Drops these rows, to make room for the next.
    pub fn advance(&mut self) {
        self.first_row += self.rows() as u64;
        self.numbers.clear();
        self.lines.clear();
        self.codes.iter_mut().for_each(Vec::clear);
    }

    /// A row's id or, failing that, its line. `blocks` are those that the chunk was parsed from.
    pub fn name_of(&self, blocks: &[Block], row: usize) -> String {
        let mut within = row;
        for block in blocks {
            if within < block.rows() {
                return block
                    .name_of(self.layout, within)
                    .unwrap_or_else(|| self.layout.line(self.lines[row]));
            }
            within -= block.rows();
        }
        self.layout.line(self.lines[row])
    }
}
