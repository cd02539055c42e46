//! Writing a table of simulated numbers.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::Int64Array;
use arrow_schema::DataType;
use rayon::prelude::*;
use tweedie::ndarray::{ArrayView1, s};

use super::chunk::Block;
use super::columns::Column;
use super::layout::{Form, Layout};
use super::limits::BLOCK_ROWS;
use super::typed::batch::Batch;
use super::write::{Encoded, Encoder, Sink, create};

/// Writes a table that has no input: a column `id` that counts from 1, and then numbers.
pub struct NumberWriter {
    layout: Layout,
    encoder: Encoder,
    sink: Sink,
    encoded: Vec<Encoded>,
    rows: usize,
}

impl NumberWriter {
    pub fn create(path: Option<&Path>, names: &[String]) -> Result<Self> {
        let (name, files, mut warnings) = (String::new(), Vec::new(), Vec::new());
        let (form, columns) = (Form::Array(DataType::Int64), vec![Column::new("id", true)]);
        let layout = Layout::new(name, files, form, columns);
        let (encoder, sink) = create(path, &layout, names, &mut warnings)?;
        for warning in warnings {
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
        Ok(Self { layout, encoder, sink, encoded: Vec::new(), rows: 0 })
    }

    pub fn write(&mut self, columns: &[ArrayView1<f64>]) -> Result<()> {
        let rows = columns.first().map_or(0, ArrayView1::len);
        self.encoded.resize_with(rows.div_ceil(BLOCK_ROWS), Encoded::default);
        self.encoded.par_iter_mut().enumerate().try_for_each(|(index, out)| {
            let part = index * BLOCK_ROWS..rows.min((index + 1) * BLOCK_ROWS);
            let ids = Int64Array::from_iter_values(part.clone().map(|row| (self.rows + row + 1) as i64));
            let ids = Batch::of(part.len(), vec![Arc::new(ids)]);
            let results: Vec<_> = columns.iter().map(|column| column.slice(s![part.clone()])).collect();
            let block = Block { batch: Some(ids), ..Block::default() };
            self.encoder.encode_block(&self.layout, &block, &[], &results, out)
        })?;
        self.rows += rows;
        self.sink.write(&mut self.encoded)
    }

    pub fn finish(self) -> Result<()> {
        self.sink.finish()?.commit()
    }
}
