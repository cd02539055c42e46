//! A part of the page. Everything in it but the plots is plain text, which the template escapes.

use super::plot::Plot;
use crate::wording::count;

#[derive(Default)]
pub struct Section {
    pub heading: &'static str,
    pub paragraphs: Vec<String>,
    pub plots: Vec<String>,
    pub tables: Vec<SectionTable>,
    /// Small print, under the plots and tables.
    pub notes: Vec<String>,
}

pub struct SectionTable {
    pub headers: Vec<String>,
    /// The first of these columns hold words, and the rest numbers.
    pub text_columns: usize,
    pub rows: Vec<Vec<String>>,
}

impl Section {
    pub fn new(heading: &'static str) -> Self {
        Self { heading, ..Self::default() }
    }

    pub fn say(&mut self, paragraph: impl Into<String>) {
        self.paragraphs.push(paragraph.into());
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Counts the rows that a plot's range leaves out.
    pub fn note_outside(&mut self, name: &str, rows: usize) {
        match rows {
            0 => {}
            1 => self.note(format!("One far row is outside the plot of {name}.")),
            _ => self.note(format!("{} far rows are outside the plot of {name}.", count(rows as u64))),
        }
    }

    pub fn show(&mut self, plot: &Plot) {
        self.plots.push(plot.svg());
    }

    pub fn is_empty(&self) -> bool {
        self.plots.is_empty() && self.tables.is_empty()
    }
}
