//! `--emit`: which results to compute, and the names and order of their columns.

use std::collections::HashSet;

use anyhow::Result;
use tweedie::Quantity;
use tweedie::ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, s};

use crate::cli::args::results::Emit;
use crate::cli::messages::quoting::shown;
use crate::cli::messages::usage::usage;
use crate::cli::table::Layout;

/// How a quantity's columns are named.
enum Naming {
    Suffix(&'static str),
    Pairs(&'static str),
    Alone(&'static str),
}

impl Emit {
    fn parts(self) -> &'static [(Quantity, Naming)] {
        use Naming::{Alone, Pairs, Suffix};
        match self {
            Self::Mean => &[(Quantity::Mean, Suffix("post_mean"))],
            Self::Sd => &[(Quantity::Sd, Suffix("post_sd"))],
            Self::Interval => &[(Quantity::Lower, Suffix("lower")), (Quantity::Upper, Suffix("upper"))],
            Self::Lfsr => &[(Quantity::Lfsr, Suffix("lfsr"))],
            Self::Median => &[(Quantity::Median, Suffix("post_median"))],
            Self::Mode => &[(Quantity::Mode, Suffix("post_mode"))],
            Self::Cov => &[(Quantity::Cov, Pairs("post_cov"))],
            Self::Mmse => &[(Quantity::Mmse, Alone("mmse"))],
            Self::Noise => &[(Quantity::Noise, Suffix("noise"))],
            Self::LogDensity => &[(Quantity::LogDensity, Alone("log_density"))],
            Self::Score => &[(Quantity::Score, Suffix("score"))],
            Self::Hessian => &[(Quantity::Hessian, Pairs("hessian"))],
        }
    }
}

impl Naming {
    fn names(&self, values: &[String]) -> Vec<String> {
        match self {
            Self::Suffix(suffix) => values.iter().map(|a| format!("{a}_{suffix}")).collect(),
            Self::Pairs(stem) => (values.iter().enumerate())
                .flat_map(|(first, a)| values[first..].iter().map(move |b| format!("{stem}_{a}_{b}")))
                .collect(),
            Self::Alone(name) => vec![name.to_string()],
        }
    }
}

/// The results of a run. In memory, each quantity has its own array, and the arrays lie end to end.
#[derive(Default)]
pub struct ResultColumns {
    pub names: Vec<String>,
    pub quantities: Vec<Quantity>,
    widths: Vec<usize>,
    /// For each name: its quantity's position, and its column in that quantity's array.
    sources: Vec<(usize, usize)>,
}

impl ResultColumns {
    pub fn new(emits: &[Emit], values: &[String], prefix: &str) -> Self {
        let (mut columns, mut seen) = (Self::default(), HashSet::new());
        for emit in emits.iter().filter(|&emit| seen.insert(emit)) {
            let names: Vec<Vec<String>> =
                emit.parts().iter().map(|(_, naming)| naming.names(values)).collect();
            // An interval's ends stand side by side.
            for column in 0..names[0].len() {
                for (part, names) in names.iter().enumerate() {
                    columns.names.push(format!("{prefix}{}", names[column]));
                    columns.sources.push((columns.quantities.len() + part, column));
                }
            }
            columns.quantities.extend(emit.parts().iter().map(|(quantity, _)| quantity));
            columns.widths.extend(names.iter().map(Vec::len));
        }
        columns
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
