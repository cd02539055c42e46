//! Typed columns, as Parquet and `.npy` give them: to numbers, to text, and from text.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use tweedie::ndarray::ArrayView1;

use super::labels::Labels;
use super::parsed::{Fault, Parsed};
use super::text::{Decimal, Dialect, TextBlock, TextStyle};
use super::{Column, Layout};
use crate::cli::messages::quoting::shown;

const FORMAT: FormatOptions = FormatOptions::new().with_display_error(false);

pub fn columns(schema: &Schema) -> Vec<Column> {
    let column = |field: &Arc<Field>| Column {
        name: field.name().clone(),
        typed: field.name().clone().into_bytes(),
        // pandas stores a frame's index under such a name.
        is_numeric: plain_type(field.data_type()).is_numeric() && !field.name().starts_with("__index_level_"),
    };
    schema.fields().iter().map(column).collect()
}

fn plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub fn parse(batch: &RecordBatch, layout: &Layout, labels: &[Labels], out: &mut Parsed) -> Result<(), Fault> {
    let (rows, width) = (batch.num_rows(), layout.picks.numbers.len());
    // A batch has every column, or only the picked ones, in the file's order.
    let sorted = layout.picks.sorted();
    let array = |column: usize| match batch.num_columns() == layout.columns.len() {
        true => batch.column(column),
        false => batch.column(sorted.partition_point(|&picked| picked < column)),
    };
    out.numbers.resize(rows * width, f64::NAN);
    for (slot, &column) in layout.picks.numbers.iter().enumerate() {
        let cells = out.numbers.iter_mut().skip(slot).step_by(width);
        copy_numbers(array(column), layout.picks.logarithm == Some(slot), cells)
            .map_err(|(row, problem)| Fault { line: row as u64, column: Some(column), problem })?;
    }
    for ((&column, labels), codes) in layout.picks.labels.iter().zip(labels).zip(&mut out.labels) {
        let mut push_labels = || {
            let array = printable(array(column))?;
            let (formatter, mut text) = (ArrayFormatter::try_new(&array, &FORMAT)?, String::new());
            (0..rows).try_for_each(|row| {
                text.clear();
                formatter.value(row).write(&mut text).map(|()| codes.push(labels, text.as_bytes()))
            })
        };
        push_labels().map_err(|error| Fault { line: 0, column: Some(column), problem: error.to_string() })?;
    }
    out.lines.extend(0..rows as u64);
    out.line_count = rows as u64;
    Ok(())
}

/// Leaves the cells of nulls as they are. An error holds the row.
fn copy_numbers<'a>(
    array: &ArrayRef,
    is_logarithm: bool,
    cells: impl Iterator<Item = &'a mut f64>,
) -> Result<(), (usize, String)> {
    let converted = |to| cast(array, &to).map_err(|error| (0, error.to_string()));
    let scaled = |row: usize, number: f64, text: &str| match is_logarithm {
        true => Decimal::Point.log10(number, text.as_bytes()).map_err(|problem| (row, problem)),
        false => Ok(number),
    };
    match plain_type(array.data_type()) {
        DataType::Null => {}
        numeric if numeric.is_numeric() => {
            let numbers = converted(DataType::Float64)?;
            for (row, (cell, number)) in cells.zip(numbers.as_primitive::<Float64Type>()).enumerate() {
                *cell = scaled(row, number.unwrap_or(f64::NAN), "")?;
            }
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let texts = converted(DataType::Utf8View)?;
            for (row, (cell, text)) in cells.zip(texts.as_string_view()).enumerate() {
                let text = text.unwrap_or_default();
                let complaint = || (row, format!("{} is not a number", shown(text)));
                *cell = scaled(row, Decimal::Point.parse(text.as_bytes()).ok_or_else(complaint)?, text)?;
            }
        }
        other => return Err((0, format!("the column holds {other}, not numbers"))),
    }
    Ok(())
}

/// Shows instants in UTC, which needs no database of time zones.
fn printable(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.data_type() {
        DataType::Timestamp(unit, Some(_)) => cast(array, &DataType::Timestamp(*unit, Some("+00:00".into()))),
        _ => Ok(array.clone()),
    }
}

pub fn cell(batch: &RecordBatch, row: usize, column: usize) -> Option<String> {
    let array = printable(&batch.columns().get(column)?.slice(row, 1)).ok()?;
    ArrayFormatter::try_new(&array, &FORMAT).ok()?.value(0).try_to_string().ok()
}

pub fn to_text(
    batch: &RecordBatch,
    style: TextStyle,
    results: &[ArrayView1<f64>],
    out: &mut Vec<u8>,
) -> Result<()> {
    let failure = |column: usize| {
        format!("column {} cannot be written as text", shown(batch.schema().field(column).name()))
    };
    let arrays = batch.columns().iter().map(printable).collect::<Result<Vec<_>, _>>()?;
    let mut columns = Vec::new();
    for (column, array) in arrays.iter().enumerate() {
        let formatter = ArrayFormatter::try_new(array, &FORMAT).with_context(|| failure(column))?;
        columns.push((array.as_primitive_opt::<Float64Type>(), formatter));
    }
    let mut text = String::new();
    for row in 0..batch.num_rows() {
        for (column, (numbers, formatter)) in columns.iter().enumerate() {
            match numbers {
                Some(numbers) if numbers.is_valid(row) => style.decimal.format(numbers.value(row), out),
                _ => {
                    text.clear();
                    formatter.value(row).write(&mut text).with_context(|| failure(column))?;
                    style.push_text(text.as_bytes(), out);
                }
            }
            out.push(style.separator.byte());
        }
        style.finish_row(results, row, out);
    }
    Ok(())
}

/// The columns that were read as numbers stay numbers. The rest are strings, so that an id such as 007 survives.
pub fn schema_of_text(layout: &Layout) -> Schema {
    let field = |(column, slot): (&Column, Option<usize>)| {
        Field::new(&column.name, if slot.is_some() { DataType::Float64 } else { DataType::Utf8 }, true)
    };
    Schema::new(Vec::from_iter(
        layout.columns.iter().zip(layout.picks.slots(layout.columns.len())).map(field),
    ))
}

/// `lines` has each row's line in the file.
pub fn from_text(
    block: &TextBlock,
    parsed: &Parsed,
    lines: &[u64],
    layout: &Layout,
    dialect: &Dialect,
) -> Result<Vec<ArrayRef>> {
    let slots = layout.picks.slots(layout.columns.len());
    let mut strings: Vec<_> = slots.iter().map(|_| StringBuilder::with_capacity(lines.len(), 0)).collect();
    let mut scratch = Vec::new();
    for (row, &line) in lines.iter().enumerate() {
        let cells = block.texts(row, dialect, &mut scratch).enumerate();
        for (column, text) in cells.filter(|(column, _)| slots[*column].is_none()) {
            let text = str::from_utf8(&text).map_err(|_| {
                let place = layout.place(line, Some(column));
                anyhow!("{place}: Parquet needs text in UTF-8; save the input as that, or write text")
            })?;
            strings[column].append_option(Some(text).filter(|text| !text.is_empty()));
        }
    }
    let array = |(slot, mut strings): (&Option<usize>, StringBuilder)| match *slot {
        Some(slot) => number_array(parsed.numbers.iter().skip(slot).step_by(layout.picks.numbers.len())),
        None => Arc::new(strings.finish()),
    };
    Ok(slots.iter().zip(strings).map(array).collect())
}

/// NaN becomes null.
pub fn number_array<'a>(numbers: impl Iterator<Item = &'a f64>) -> ArrayRef {
    let numbers: Vec<f64> = numbers.copied().collect();
    let nulls = numbers.iter().any(|x| x.is_nan()).then(|| numbers.iter().map(|x| !x.is_nan()).collect());
    Arc::new(Float64Array::new(numbers.into(), nulls))
}
