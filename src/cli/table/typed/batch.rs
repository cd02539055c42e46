//! Some rows of typed columns, as numbers and as text.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use tweedie::ndarray::ArrayView1;

use super::print::{Meaning, Printer, printer};
use crate::cli::messages::quoting::shown;
use crate::cli::table::columns::{Column, Picks, is_masked};
use crate::cli::table::labels::Labels;
use crate::cli::table::layout::Layout;
use crate::cli::table::parsed::{Fault, Parsed};
use crate::cli::table::text::number::Decimal;
use crate::cli::table::text::write::TextStyle;

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub struct Batch {
    pub rows: usize,
    /// `None` for a column that was not needed.
    pub columns: Vec<Option<ArrayRef>>,
    /// Of each column's leaves; those that are left out are plain.
    pub meanings: Arc<Vec<Vec<Meaning>>>,
}

impl Batch {
    pub fn of(rows: usize, columns: Vec<ArrayRef>) -> Self {
        Self { rows, columns: columns.into_iter().map(Some).collect(), meanings: Arc::default() }
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().flatten().map(Array::get_array_memory_size).sum()
    }

    fn printer(&self, column: usize) -> Result<Printer<'_>> {
        let array = self.columns[column].as_ref().context("the column was not read")?;
        printer(array, &mut self.meanings.get(column).map_or(&[][..], Vec::as_slice).iter())
    }

    pub fn parse(&self, layout: &Layout, labels: &[Labels], out: &mut Parsed) -> Result<(), Fault> {
        let (picks, width) = (&layout.picks, layout.picks.numbers.len());
        let fault = |column, (row, problem): (usize, String)| Fault {
            line: row as u64,
            column: Some(column),
            problem,
        };
        let masked_rows = |column: usize| match layout.masks.iter().find(|pair| pair.0 == column) {
            Some(&(_, mask)) => self.masked_rows(mask).map_err(|found| fault(mask, found)),
            None => Ok(Vec::new()),
        };
        out.numbers.resize(self.rows * width, f64::NAN);
        for (slot, &column) in picks.numbers.iter().enumerate() {
            let cells = out.numbers.chunks_exact_mut(width).map(|row| &mut row[slot]);
            self.copy_numbers(picks, slot, &masked_rows(column)?, cells)
                .map_err(|found| fault(column, found))?;
        }
        let mut text = Vec::new();
        for ((&column, labels), codes) in picks.labels.iter().zip(labels).zip(&mut out.labels) {
            let print = self.printer(column).map_err(|error| fault(column, (0, error.to_string())))?;
            let masked = masked_rows(column)?;
            // pandas turns the integers of a part that has a gap into floats.
            let is_float = self.columns[column].as_ref().is_some_and(|array| array.data_type().is_floating());
            let is_widened = is_float && layout.columns[column].is_integer;
            for row in 0..self.rows {
                text.clear();
                if masked.get(row) != Some(&true) {
                    print(row, &mut text);
                }
                codes.push(labels, text.strip_suffix(b".0").filter(|_| is_widened).unwrap_or(&text));
            }
        }
        out.lines.extend(0..self.rows as u64);
        out.line_count = self.rows as u64;
        Ok(())
    }

    /// An error holds the row.
    fn masked_rows(&self, mask: usize) -> Result<Vec<bool>, (usize, String)> {
        let (print, mut text) = (self.printer(mask).map_err(|error| (0, error.to_string()))?, Vec::new());
        let is_masked = |row: usize| {
            text.clear();
            print(row, &mut text);
            is_masked(&text).map_err(|problem| (row, problem))
        };
        (0..self.rows).map(is_masked).collect()
    }

    /// Leaves the cells of nulls and of `masked` rows as they are. An error holds the row.
    fn copy_numbers<'a>(
        &self,
        picks: &Picks,
        slot: usize,
        masked: &[bool],
        cells: impl Iterator<Item = &'a mut f64>,
    ) -> Result<(), (usize, String)> {
        let column = picks.numbers[slot];
        let array = self.columns[column].as_ref().expect("a picked column is read");
        let (cells, is_kept) = (cells.enumerate(), |row: usize| masked.get(row) != Some(&true));
        let is_as_given = masked.is_empty() && array.null_count() == 0 && !picks.converts(slot);
        macro_rules! copy {
            ($type:ty, $widen:expr) => {
                if is_as_given {
                    let numbers = array.as_primitive::<$type>().values().iter().copied().map($widen);
                    cells.zip(numbers).for_each(|((_, cell), number)| *cell = number);
                    Ok(())
                } else {
                    cells.zip(array.as_primitive::<$type>()).try_for_each(|((row, cell), number)| {
                        let number = number.filter(|_| is_kept(row)).map_or(f64::NAN, $widen);
                        *cell = picks
                            .convert(slot, number, Decimal::Point, b"")
                            .map_err(|problem| (row, problem))?;
                        Ok(())
                    })
                }
            };
        }
        let is_plain = self.meanings.get(column).is_none_or(|leaves| leaves[..] == [Meaning::Plain]);
        match array.data_type() {
            DataType::Float64 => copy!(Float64Type, |number| number),
            DataType::Float32 => copy!(Float32Type, f64::from),
            DataType::Int32 => copy!(Int32Type, f64::from),
            DataType::Int64 if is_plain => copy!(Int64Type, |number| number as f64),
            // The rarer types go through their text, which rounds a decimal correctly.
            other if (other.is_numeric() && is_plain) || matches!(other, DataType::Utf8 | DataType::Null) => {
                let (print, mut text) =
                    (self.printer(column).map_err(|error| (0, error.to_string()))?, Vec::new());
                cells.filter(|(row, _)| is_kept(*row)).try_for_each(|(row, cell)| {
                    text.clear();
                    print(row, &mut text);
                    *cell = picks.parse(slot, Decimal::Point, &text).map_err(|problem| (row, problem))?;
                    Ok(())
                })
            }
            _ if !is_plain => Err((0, "the column holds times, ids or nested values, not numbers".into())),
            other => Err((0, format!("the column holds {other}, not numbers"))),
        }
    }

    pub fn cell(&self, row: usize, column: usize) -> Option<String> {
        let mut text = Vec::new();
        self.printer(column).ok()?(row, &mut text);
        Some(String::from_utf8_lossy(&text).into())
    }

    pub fn to_text(
        &self,
        columns: &[Column],
        style: TextStyle,
        results: &[ArrayView1<f64>],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let printer = |(index, column): (usize, &Column)| {
            let is_number = self.columns[index].as_ref().is_some_and(|array| array.data_type().is_numeric());
            let failure = || format!("column {} cannot be written as text", shown(&column.name));
            Ok((self.printer(index).with_context(failure)?, is_number))
        };
        let printers = columns.iter().enumerate().map(printer).collect::<Result<Vec<_>>>()?;
        let mut text = Vec::new();
        style.with_results(results, out, |row, out| {
            for (print, is_number) in &printers {
                // A number needs no quotes.
                if *is_number {
                    print(row, out);
                } else {
                    text.clear();
                    print(row, &mut text);
                    style.push_text(&text, out);
                }
                out.push(style.separator.byte());
            }
        });
        Ok(())
    }
}
