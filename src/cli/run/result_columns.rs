//! `--emit`: the results' columns, and the arrays that hold them.

use std::collections::HashSet;

use anyhow::Result;
use clap::ValueEnum;
use tweedie::Quantity;
use tweedie::front_end::expand_emit;
use tweedie::ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, s};

use crate::cli::args::results::Emit;
use crate::cli::messages::quoting::shown;
use crate::cli::messages::usage::usage;
use crate::cli::table::Layout;

/// The results of a run. In memory, each quantity has its own array, and the arrays lie end to end.
#[derive(Default)]
pub struct ResultColumns {
    pub names: Vec<String>,
    widths: Vec<usize>,
    /// For each name: its quantity's position, and its column in that quantity's array.
    sources: Vec<(usize, usize)>,
}

impl ResultColumns {
    /// Adds the results of these values, and returns the quantity of each new array.
    pub fn add(&mut self, emits: &[Emit], values: &[String], prefix: &str) -> Result<Vec<Quantity>> {
        let emits = emits.iter().filter_map(Emit::to_possible_value).map(|emit| emit.get_name().to_owned());
        let (quantities, columns) = expand_emit(&Vec::from_iter(emits), values)?;
        for result in columns {
            self.names.push(format!("{prefix}{}", result.name));
            self.sources.push((self.widths.len() + result.array, result.column));
        }
        self.widths.extend(quantities.iter().map(|quantity| quantity.width(values.len())));
        Ok(quantities)
    }

    pub fn ensure_new(&self, input: &Layout) -> Result<()> {
        let taken: HashSet<&str> = input.columns.iter().map(|column| column.name.as_str()).collect();
        let mut seen = HashSet::new();
        for name in &self.names {
            if taken.contains(name.as_str()) {
                let (file, name) = (&input.name, shown(name));
                return Err(usage(format!(
                    "{file} already has a column {name}; name the results apart with --prefix"
                )));
            }
            if !seen.insert(name) {
                return Err(usage(format!(
                    "two results would be named {}; rename a value column",
                    shown(name)
                )));
            }
        }
        Ok(())
    }

    /// One array for each quantity, in `storage`.
    pub fn arrays<'a>(&self, storage: &'a mut Vec<f64>, rows: usize) -> Vec<ArrayViewMut2<'a, f64>> {
        storage.resize(rows * self.names.len(), 0.0);
        let mut rest = &mut storage[..];
        let array = |&width: &usize| {
            let cells = rest.split_off_mut(..rows * width).expect("the widths add up to the columns");
            ArrayViewMut2::from_shape((rows, width), cells).expect("the shape has these cells")
        };
        self.widths.iter().map(array).collect()
    }

    /// One view for each name.
    pub fn columns<'a>(&self, arrays: &'a [ArrayViewMut2<f64>]) -> Vec<ArrayView1<'a, f64>> {
        let column =
            |&(array, column): &(usize, usize)| ArrayView2::from(&arrays[array]).slice_move(s![.., column]);
        self.sources.iter().map(column).collect()
    }
}
