//! `--noise-cov` and `--noise-corr`: a small square matrix, as text, JSON or `.npy`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Estimator, Noise, Rows};

use crate::cli::messages::quoting::shown;
use crate::cli::table::names::folded;
use crate::cli::table::{Passes, Picks, Table, TextHints, is_npy, parse_either};

/// Many times the largest matrix as text.
const MAX_BYTES: u64 = 16 << 20;

/// The matrix, in the order of `values` if the file names its columns so. It must make a sound noise.
pub fn read(
    path: &Path,
    values: &[String],
    as_noise: fn(ArrayView2<f64>) -> Noise<'static>,
) -> Result<Vec<Vec<f64>>> {
    let (matrix, size) = (read_rows(path, values)?, values.len());
    ensure!(matrix.len() == size && matrix.iter().all(|row| row.len() == size), wrong_size(size));
    // The library checks noise when it is used, and by then the file's name would be lost.
    let (no_rows, square) =
        (Array2::zeros((0, size)), Array2::from_shape_vec((size, size), matrix.concat())?);
    let outcome = Estimator::default().summary().add(&Rows::new(no_rows.view(), as_noise(square.view())));
    outcome.map(|()| matrix).map_err(|error| anyhow!("{error}"))
}

fn wrong_size(size: usize) -> String {
    format!("the matrix for these value columns must have {size} rows of {size} numbers")
}

fn read_rows(path: &Path, values: &[String]) -> Result<Vec<Vec<f64>>> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, "the file is too large to be such a matrix");
    if is_npy(path) {
        return read_array(path);
    }
    let mut text = String::new();
    DecodeReaderBytesBuilder::new().build(file.take(MAX_BYTES)).read_to_string(&mut text)?;
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(&text).context("the JSON must be a list of rows");
    }

    let size = values.len();
    let mut lines: Vec<(usize, Vec<&str>)> = (1..).zip(text.lines().map(cells)).collect();
    lines.retain(|(_, cells)| cells.first().is_some_and(|cell| !cell.starts_with('#')));
    let is_header = lines.len() == size + 1 && lines[0].1.len() <= size + 1;
    let header = is_header.then(|| lines.remove(0).1);
    // Only a matrix with a header may have a name before each row.
    let widths = size..=size + usize::from(is_header);
    let is_square = lines.len() == size && lines.iter().all(|(_, cells)| widths.contains(&cells.len()));
    let is_larger = header.as_ref().is_some_and(|names| {
        names.len() > size && names.iter().all(|name| parse_either(name.as_bytes()).is_some())
    });
    ensure!(is_square && !is_larger, wrong_size(size));

    let row = |(line, cells): &(usize, Vec<&str>)| -> Result<Vec<f64>> {
        let number = |cell: &&str| {
            let number = parse_either(cell.as_bytes()).filter(|number| number.is_finite());
            number.with_context(|| format!("line {line}: {} is not a number", shown(cell)))
        };
        cells[cells.len() - size..].iter().map(number).collect()
    };
    let matrix: Vec<Vec<f64>> = lines.iter().map(row).collect::<Result<_>>()?;
    let order = header.and_then(|names| {
        let names = &names[names.len().checked_sub(size)?..];
        values.iter().map(|value| names.iter().position(|name| folded(name) == folded(value))).collect()
    });
    let order: Vec<usize> = order.unwrap_or_else(|| (0..size).collect());
    Ok(order.iter().map(|&i| order.iter().map(|&j| matrix[i][j]).collect()).collect())
}

fn read_array(path: &Path) -> Result<Vec<Vec<f64>>> {
    let mut table =
        Table::open(&[path.into()], &[], &TextHints::default(), Passes::One, ProgressBar::hidden())?;
    table.pick(Picks { numbers: (0..table.layout.columns.len()).collect(), ..Picks::default() })?;
    let mut matrix = Vec::new();
    table.scan_numbers(|chunk| {
        matrix.extend(chunk.numbers().rows().into_iter().map(|row| row.to_vec()));
        Ok(())
    })?;
    Ok(matrix)
}

fn cells(line: &str) -> Vec<&str> {
    let separator = [';', '\t', ','].into_iter().find(|&separator| line.contains(separator)).unwrap_or(' ');
    line.split(separator).map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty()).collect()
}
