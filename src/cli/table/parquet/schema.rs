//! The types in which a Parquet file's columns are read.
//!
//! Arrow's own choices lose data: INT96 wraps outside the years 1677 to 2262, an interval drops its months, and
//! a dictionary's keys overflow where row groups differ. So columns are read in their plainest types, with a
//! note of what each stands for.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::cli::table::typed::print::Meaning;

/// The size of an INT96 and of an interval, which are both stored as such bytes are.
const TRIPLE_BYTES: i32 = 12;

pub fn plain(stored: &ParquetMetaData) -> Result<ArrowReaderMetadata> {
    let file = stored.file_metadata();
    let schema = SchemaDescriptor::new(plain_type(&file.schema_descr().root_schema_ptr())?);
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, schema.into(), None);
    let metadata = ParquetMetaData::new(file, stored.row_groups().to_vec());
    Ok(ArrowReaderMetadata::try_new(metadata.into(), ArrowReaderOptions::new())?)
}

fn plain_type(stored: &TypePtr) -> Result<TypePtr> {
    let builder = match &**stored {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(plain_type).collect::<Result<_>>()?;
            return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
        }
        _ if matches!(meaning(stored), Meaning::Int96 | Meaning::Interval) => {
            Type::primitive_type_builder(stored.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length(TRIPLE_BYTES)
        }
        _ if stored.get_basic_info().converted_type() == ConvertedType::ENUM => {
            Type::primitive_type_builder(stored.name(), Physical::BYTE_ARRAY)
                .with_converted_type(ConvertedType::UTF8)
        }
        _ => return Ok(stored.clone()),
    };
    Ok(Arc::new(builder.with_repetition(stored.get_basic_info().repetition()).build()?))
}

fn meaning(leaf: &Type) -> Meaning {
    let info = leaf.get_basic_info();
    match (leaf.get_physical_type(), info.converted_type(), info.logical_type_ref()) {
        (Physical::INT96, ..) => Meaning::Int96,
        (_, ConvertedType::INTERVAL, _) => Meaning::Interval,
        (.., Some(LogicalType::Uuid)) => Meaning::Uuid,
        _ => Meaning::Plain,
    }
}

/// For each column, those of its leaves. Arrow stores a few types as bare integers, and names them in `arrow`.
pub fn meanings(stored: &ParquetMetaData, arrow: Option<&Schema>) -> Vec<Vec<Meaning>> {
    let schema = stored.file_metadata().schema_descr();
    let mut named = Vec::new();
    if let Some(arrow) = arrow {
        arrow.fields().filter_leaves(|_, field| {
            named.push(match field.data_type() {
                DataType::Duration(unit) => Meaning::Duration(*unit),
                DataType::Timestamp(unit, zone) => Meaning::Timestamp(*unit, zone.is_some()),
                DataType::Date64 => Meaning::Timestamp(TimeUnit::Millisecond, false),
                _ => Meaning::Plain,
            });
            false
        });
    }
    let mut meanings = vec![Vec::new(); schema.root_schema().get_fields().len()];
    for (index, leaf) in schema.columns().iter().enumerate() {
        let is_bare = leaf.physical_type() == Physical::INT64 && leaf.logical_type_ref().is_none();
        let is_named = is_bare && named.len() == schema.num_columns();
        meanings[schema.get_column_root_idx(index)].push(if is_named {
            named[index]
        } else {
            meaning(leaf.self_type())
        });
    }
    meanings
}
