//! A block of a text file or an array, held until its row group is written.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::{Array, ArrayRef};

use crate::cli::table::chunk::Block;
use crate::cli::table::layout::{Form, Layout};

/// Text is held by rows, since a block of a wide table has too few of them to fill an array for each column.
#[derive(Default)]
pub struct Cells {
    rows: usize,
    /// As `Parsed::numbers`.
    numbers: Vec<f64>,
    /// Every cell, unquoted, and where each starts and ends. One that is among `numbers` is empty.
    text: String,
    bounds: Vec<u32>,
    arrays: Vec<ArrayRef>,
}

impl Cells {
    /// `slots` are those of the layout's picks, and `lines` the rows' positions.
    pub fn of(block: &Block, lines: &[u64], layout: &Layout, slots: &[Option<usize>]) -> Result<Self> {
        let dialect = match (&layout.form, &block.batch) {
            (Form::Text(dialect), _) => dialect,
            (Form::Array(_), Some(batch)) => {
                return Ok(Self {
                    arrays: batch.columns.iter().flatten().cloned().collect(),
                    ..Self::default()
                });
            }
            // Parquet is copied from its file.
            _ => return Ok(Self::default()),
        };
        let (mut text, mut scratch) = (String::new(), Vec::new());
        let mut bounds = Vec::with_capacity(1 + lines.len() * slots.len());
        bounds.push(0);
        for (row, &line) in lines.iter().enumerate() {
            for (column, cell) in block.text.texts(row, dialect, &mut scratch).enumerate() {
                if slots[column].is_none() {
                    text.push_str(str::from_utf8(&cell).map_err(|_| {
                        let place = layout.place(line, Some(column));
                        anyhow!("{place}: Parquet needs text in UTF-8; save the input as that, or write text")
                    })?);
                }
                bounds.push(text.len().try_into()?);
            }
        }
        text.shrink_to_fit();
        Ok(Self {
            rows: lines.len(),
            numbers: block.parsed.numbers.clone(),
            text,
            bounds,
            arrays: Vec::new(),
        })
    }

    pub fn bytes(&self) -> usize {
        let arrays: usize = self.arrays.iter().map(Array::get_array_memory_size).sum();
        size_of_val(&self.numbers[..]) + self.text.len() + size_of_val(&self.bounds[..]) + arrays
    }

    /// One column of all the `blocks`, in which NaN and empty text are null.
    pub fn column(blocks: &[Self], column: usize, slots: &[Option<usize>]) -> Vec<ArrayRef> {
        let rows = blocks.iter().map(|block| block.rows).sum();
        if rows == 0 {
            return blocks.iter().map(|block| block.arrays[column].clone()).collect();
        }
        if let Some(slot) = slots[column] {
            let mut numbers = Float64Builder::with_capacity(rows);
            for block in blocks {
                for &number in block.numbers[slot..].iter().step_by(block.numbers.len() / block.rows) {
                    numbers.append_option(Some(number).filter(|number| !number.is_nan()));
                }
            }
            return vec![Arc::new(numbers.finish())];
        }
        let mut texts = StringBuilder::with_capacity(rows, 0);
        for block in blocks {
            for ends in block.bounds[column..].windows(2).step_by(slots.len()) {
                texts.append_option(
                    Some(&block.text[ends[0] as usize..ends[1] as usize]).filter(|text| !text.is_empty()),
                );
            }
        }
        vec![Arc::new(texts.finish())]
    }
}
