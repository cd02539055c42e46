//! The notes that other programs keep in a Parquet file's footer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use serde_json::Value;

use super::read::ParquetFile;
use crate::cli::messages::quoting::shown;

/// Lists of the columns, which their readers would trust, and so miss the new ones.
const COLUMN_LISTS: [&str; 4] =
    ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema", "iceberg.schema"];

#[derive(Clone)]
pub struct Footer {
    /// The types that Arrow's readers restore, such as categories and time zones.
    pub arrow_schema: Option<Schema>,
    notes: BTreeMap<String, String>,
}

impl Footer {
    pub fn of(stored: &ParquetMetaData) -> Self {
        let pairs = stored.file_metadata().key_value_metadata().into_iter().flatten();
        let mut notes: BTreeMap<_, _> =
            pairs.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default())).collect();
        let columns = stored.file_metadata().schema_descr().root_schema().get_fields().len();
        let arrow_schema = (notes.remove(ARROW_SCHEMA_META_KEY))
            .and_then(|text| BASE64_STANDARD.decode(text).ok())
            .and_then(|bytes| arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok())
            .filter(|schema| schema.fields().len() == columns);
        // Some writers put their notes only there.
        for (key, note) in arrow_schema.iter().flat_map(|schema| &schema.metadata) {
            notes.entry(key.clone()).or_insert_with(|| note.clone());
        }
        notes.retain(|key, _| !COLUMN_LISTS.contains(&key.as_str()));
        Self { arrow_schema, notes }
    }

    fn json(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.notes.get(key)?).ok()
    }

    /// The name, start and step of pandas' index, if that has a name and is a range of so many rows.
    pub fn range_index(&self, rows: u64) -> Option<(String, i64, i64)> {
        let index = &self.json("pandas")?["index_columns"][0];
        let (start, stop, step) =
            (index["start"].as_i64()?, index["stop"].as_i64()?, index["step"].as_i64()?);
        let length = stop.abs_diff(start).div_ceil(step.unsigned_abs().max(1));
        Some((index["name"].as_str()?.into(), start, step)).filter(|_| length == rows)
    }

    /// Without what is true only of one part's rows: the range of an index, and the box around geometries.
    fn of_any_part(&self) -> Self {
        let mut footer = self.clone();
        if let Some(mut pandas) = self.json("pandas") {
            if let Some(indexes) = pandas.get_mut("index_columns").and_then(Value::as_array_mut) {
                indexes.retain(Value::is_string);
            }
            footer.notes.insert("pandas".into(), pandas.to_string());
        }
        if let Some(mut geo) = self.json("geo") {
            let columns = geo.get_mut("columns").and_then(Value::as_object_mut).into_iter().flatten();
            for column in columns.filter_map(|(_, column)| column.as_object_mut()) {
                column.remove("bbox");
                column.insert("geometry_types".into(), Value::Array(Vec::new()));
            }
            footer.notes.insert("geo".into(), geo.to_string());
        }
        footer
    }

    /// What is true of all these parts' rows together.
    pub fn shared(parts: &[&Self], warnings: &mut Vec<String>) -> Self {
        let (mut footer, mut lost) = (parts[0].of_any_part(), BTreeSet::new());
        for other in parts[1..].iter().map(|part| part.of_any_part()) {
            let keys = footer.notes.keys().chain(other.notes.keys());
            // pandas' note also counts each part's categories, which its readers do not rely on.
            lost.extend(
                keys.filter(|&key| key != "pandas" && footer.notes.get(key) != other.notes.get(key)).cloned(),
            );
        }
        for key in lost {
            footer.notes.remove(&key);
            warnings.push(format!(
                "the Parquet footer's {} differs between the files, and was left out",
                shown(&key)
            ));
        }
        footer
    }

    /// The footer of the `first` file, once some columns have the `common` types of all.
    pub fn with_types(mut self, common: &[Option<Field>], first: &ParquetFile) -> Self {
        for (column, field) in common.iter().enumerate() {
            let Some(field) = field else { continue };
            let is_retyped = field.data_type() != first.field(column).data_type();
            if let Some(schema) = &mut self.arrow_schema {
                let mut fields = schema.fields.to_vec();
                let named = if is_retyped { field } else { &fields[column] };
                fields[column] = named.clone().with_nullable(true).into();
                schema.fields = fields.into();
            }
            if let Some(mut pandas) = self.json("pandas").filter(|_| is_retyped) {
                let columns = pandas.get_mut("columns").and_then(Value::as_array_mut).into_iter().flatten();
                for note in columns.filter(|note| note["field_name"] == **field.name()) {
                    (note["pandas_type"], note["numpy_type"]) = ("object".into(), "object".into());
                }
                self.notes.insert("pandas".into(), pandas.to_string());
            }
        }
        self
    }

    /// The footer of a file that has the `added` columns too.
    pub fn with_columns(mut self, added: &[Field]) -> Vec<KeyValue> {
        // pandas would turn every name back into a number, a date or a tuple, if the input's names were such.
        if let Some(mut pandas) = self.json("pandas") {
            let is_text = |level: &Value| level["pandas_type"] == "unicode";
            if let Some(levels) = pandas.get_mut("column_indexes").and_then(Value::as_array_mut)
                && (levels.len() > 1 || !levels.iter().all(is_text))
            {
                levels.clear();
                self.notes.insert("pandas".into(), pandas.to_string());
            }
        }
        // Astropy looks every column up in this list.
        if let Some(yaml) = self.notes.get_mut("table_meta_yaml")
            && let Some(list) = yaml.strip_prefix("datatype:\n")
        {
            let entry = |field: &Field| {
                let kind = if *field.data_type() == DataType::Utf8 {
                    "string".into()
                } else {
                    field.data_type().to_string()
                };
                format!(
                    "- {{name: {}, datatype: {}}}\n",
                    Value::from(field.name().as_str()),
                    kind.to_lowercase()
                )
            };
            *yaml = format!("datatype:\n{}{list}", String::from_iter(added.iter().map(entry)));
        }
        let schema = self.arrow_schema.map(|schema| {
            let fields = schema.fields().iter().cloned().chain(added.iter().cloned().map(Arc::new));
            let schema = Schema::new_with_metadata(Vec::from_iter(fields), self.notes.clone());
            (ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&schema))
        });
        self.notes.into_iter().chain(schema).map(|(key, note)| KeyValue::new(key, note)).collect()
    }
}
