//! One type for each column of several Parquet files, which different programs may have written.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, new_null_array};
use arrow_schema::{DataType, Field};

use super::read::ParquetFile;
use crate::cli::messages::quoting::shown;
use crate::cli::table::typed::print::{Meaning, printer};

/// For each stored column: `None` if the `files` store it alike, so that it can be copied, and otherwise the field
/// that holds the values of all.
pub fn common_fields(files: &[(&Arc<ParquetFile>, &String)]) -> Result<Vec<Option<Field>>> {
    let ((first, first_name), width) = (files[0], files[0].0.meanings.len());
    let common = |column: usize| {
        if files.iter().all(|(file, _)| is_stored_alike(first, file, column)) {
            return Ok(None);
        }
        let (name, mut data_type) = (first.field(column).name(), DataType::Null);
        for (file, file_name) in files {
            let is_plain = file.meanings[column] == [Meaning::Plain];
            let Some(wider) = wider(&data_type, file.field(column).data_type()).filter(|_| is_plain) else {
                bail!(
                    "{file_name} and the other files store column {} in different types, so they cannot be joined as \
                     Parquet; write text, or give them one type",
                    shown(name)
                )
            };
            data_type = wider;
        }
        Ok(Some(Field::new(name, data_type, true)))
    };
    if let Some((_, name)) = files.iter().find(|(file, _)| file.meanings.len() != width) {
        bail!(
            "{name} and {first_name} do not store the same columns, so they cannot be joined as Parquet; write text"
        );
    }
    (0..width).map(common).collect()
}

/// Whether the bytes of one mean the same under the type of the other, however each type is spelled.
fn is_stored_alike(a: &ParquetFile, b: &ParquetFile, column: usize) -> bool {
    let storage = |file: &ParquetFile| {
        let leaves = file.leaves(column).map(|leaf| file.stored.file_metadata().schema_descr().column(leaf));
        Vec::from_iter(leaves.map(|leaf| {
            let length = (leaf.physical_type() == parquet::basic::Type::FIXED_LEN_BYTE_ARRAY)
                .then(|| leaf.type_length());
            (leaf.physical_type(), length, leaf.max_def_level(), leaf.max_rep_level())
        }))
    };
    let (ours, theirs) = (a.field(column).data_type(), b.field(column).data_type());
    let is_same_type = match (ours, theirs) {
        // The name of a list's items is the writer's own.
        (DataType::List(ours), DataType::List(theirs)) => ours.data_type() == theirs.data_type(),
        _ => ours == theirs,
    };
    is_same_type && a.meanings[column] == b.meanings[column] && storage(a) == storage(b)
}

/// A flat type that holds the values of both.
fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    let is_number = |one: &DataType| one.is_integer() || one.is_floating();
    Some(match (a, b) {
        _ if b.is_nested() => return None,
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        _ if a == b => a.clone(),
        _ if a.is_integer() && b.is_integer() => DataType::Int64,
        _ if is_number(a) && is_number(b) => DataType::Float64,
        _ => return None,
    })
}

/// `array` in the type of its common `field`. No value is rounded.
pub fn widened(array: ArrayRef, field: &Field) -> Result<ArrayRef> {
    let (from, to) = (array.data_type(), field.data_type());
    match from {
        _ if from == to => return Ok(array),
        DataType::Null => return Ok(new_null_array(to, array.len())),
        DataType::Float32 => {
            return Ok(Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from)));
        }
        _ => {}
    }
    let print = printer(&array, &mut [].iter())?;
    let texts = (0..array.len()).map(|row| {
        let mut text = Vec::new();
        print(row, &mut text);
        array.is_valid(row).then(|| String::from_utf8_lossy(&text).into_owned())
    });
    let too_large = |text: &str| {
        format!("column {} holds {text}, which its type in the other files cannot", shown(field.name()))
    };
    let integer = |text: String| text.parse::<i64>().with_context(|| too_large(&text));
    let float = |text: String| {
        let number: f64 = text.parse()?;
        ensure!(from.is_floating() || text.parse() == Ok(number as i128), too_large(&text));
        Ok(number)
    };
    Ok(match to {
        DataType::Int64 => {
            Arc::new(texts.map(|text| text.map(integer).transpose()).collect::<Result<Int64Array>>()?)
        }
        _ => Arc::new(texts.map(|text| text.map(float).transpose()).collect::<Result<Float64Array>>()?),
    })
}
