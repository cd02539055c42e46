//! The results of one row group, which arrive by rows and leave by columns. A group that is copied has the
//! input's size, which has no limit, so what does not fit in memory waits in a temporary file.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::{Context, Result};

/// The most numbers in memory: 16 MiB.
const HELD_NUMBERS: usize = 1 << 21;

pub struct Spill {
    pub rows: usize,
    /// The latest rows.
    held: Vec<Vec<f64>>,
    /// The earlier ones, in runs of these lengths; a run has its columns end to end.
    file: Option<File>,
    runs: Vec<usize>,
}

impl Spill {
    pub fn new(width: usize) -> Self {
        Self { rows: 0, held: vec![Vec::new(); width], file: None, runs: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.held.len()
    }

    /// Adds these `rows` of `columns`, which lie end to end.
    pub fn push(&mut self, columns: &[f64], rows: Range<usize>) -> Result<()> {
        let length = columns.len() / self.width();
        for (held, column) in self.held.iter_mut().zip(columns.chunks(length)) {
            held.extend_from_slice(&column[rows.clone()]);
        }
        self.rows += rows.len();
        if self.held[0].len() * self.width() >= HELD_NUMBERS {
            let place = || {
                format!(
                    "cannot keep results in {} (TMPDIR names another folder)",
                    std::env::temp_dir().display()
                )
            };
            self.spill().with_context(place)?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut out = BufWriter::with_capacity(1 << 16, self.file.insert(file));
        self.runs.push(self.held[0].len());
        for number in self.held.iter_mut().flat_map(|column| column.drain(..)) {
            out.write_all(&number.to_ne_bytes())?;
        }
        Ok(out.flush()?)
    }

    /// Shows `visit` one column, a run at a time.
    pub fn read(&self, column: usize, mut visit: impl FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let (mut start, mut bytes) = (0, Vec::new());
        for (mut file, &rows) in self.file.iter().cycle().zip(&self.runs) {
            bytes.resize(rows * size_of::<f64>(), 0);
            file.seek(SeekFrom::Start(start + (column * bytes.len()) as u64))?;
            file.read_exact(&mut bytes)?;
            visit(&Vec::from_iter(bytes.as_chunks().0.iter().map(|&number| f64::from_ne_bytes(number))))?;
            start += (self.width() * bytes.len()) as u64;
        }
        visit(&self.held[column])
    }

    pub fn clear(&mut self) {
        (self.rows, self.file) = (0, None);
        self.runs.clear();
        self.held.iter_mut().for_each(Vec::clear);
    }
}
