//! Writing Parquet, a column at a time, so that a wide table needs no encoder for each.
//!
//! Columns from Parquet are copied as the bytes that they are, in the same row groups, so no type is changed.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::data_type::DoubleType;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use rayon::prelude::*;

use super::cells::Cells;
use super::footer::Footer;
use super::joined::{common_fields, widened};
use super::read::{Implied, ParquetFile};
use super::spill::Spill;
use crate::cli::files::destination::Destination;
use crate::cli::messages::quoting::shown;
use crate::cli::table::layout::{Form, Layout};

/// A row group of ours is held in memory until it has so many bytes or rows.
pub const GROUP_BYTES: usize = 32 << 20;
const GROUP_ROWS: usize = 1 << 20;
/// Each group adds about a tenth of this to the footer for each column, so a very wide one is larger.
const GROUP_BYTES_A_COLUMN: usize = 2 << 10;
/// Columns that are encoded side by side.
const WAVE_COLUMNS: usize = 64;
/// Rows that are handed to an encoder at a time.
const RUN_ROWS: usize = 1 << 16;

/// A row group of the input.
struct Group {
    file: Arc<ParquetFile>,
    name: String,
    index: usize,
    first_row: u64,
    rows: usize,
}

pub struct ParquetWriter {
    file: SerializedFileWriter<Destination>,
    schema: SchemaDescriptor,
    /// For each column that Parquet input stores: its type, if the files differ so that it cannot be copied.
    common: Vec<Option<Field>>,
    /// The columns between those that are copied and the results.
    encoded: Vec<Field>,
    /// The groups that are still to be copied, if the input is Parquet.
    groups: Option<VecDeque<Group>>,
    slots: Vec<Option<usize>>,
    blocks: Vec<Cells>,
    bytes: usize,
    results: Spill,
}

impl ParquetWriter {
    pub fn create(
        destination: Destination,
        input: &Layout,
        results: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let slots = input.picks.slots(input.columns.len());
        let (encoded, files) = match &input.form {
            // One file's footer still describes its index.
            Form::Parquet(files) => {
                let mut files = Vec::from_iter(files.iter().zip(&input.files));
                // The types of a file with no rows say nothing.
                if files.iter().any(|(file, _)| file.rows() > 0) {
                    files.retain(|(file, _)| file.rows() > 0);
                }
                let is_needed = |column: &Implied| input.files.len() > 1 || matches!(column, Implied::Key(_));
                let implied = files[0].0.implied.iter().filter(|(_, column)| is_needed(column));
                (implied.map(|(name, column)| column.field(name)).collect(), files)
            }
            _ => (fields(input, &slots, results, warnings), Vec::new()),
        };
        let results_fields = results.iter().map(|name| Field::new(name, DataType::Float64, true));
        let added: Vec<Field> = encoded.iter().cloned().chain(results_fields).collect();
        let (mut common, mut types, mut footer) = (Vec::new(), Vec::new(), None);
        if let Form::Parquet(all) = &input.form {
            common = common_fields(&files)?;
            types = stored_types(files[0].0, &common)?;
            let footers = Vec::from_iter(files.iter().map(|(file, _)| &file.footer));
            let shared =
                if all.len() > 1 { Footer::shared(&footers, warnings) } else { all[0].footer.clone() };
            footer = Some(shared.with_types(&common, files[0].0).with_columns(&added));
        }
        types.extend_from_slice(root_type(&added)?.get_fields());
        let root = Arc::new(Type::group_type_builder("schema").with_fields(types).build()?);
        let properties = properties(false).set_key_value_metadata(footer).build();
        Ok(Self {
            groups: (!files.is_empty()).then(|| groups(&files)),
            file: SerializedFileWriter::new(destination, root.clone(), properties.into())?,
            schema: SchemaDescriptor::new(root),
            common,
            encoded,
            slots,
            blocks: Vec::new(),
            bytes: 0,
            results: Spill::new(results.len()),
        })
    }

    pub fn is_copying(&self) -> bool {
        self.groups.is_some()
    }

    /// Adds a block, whose `results` have their columns end to end.
    pub fn write(&mut self, cells: Cells, results: &[f64]) -> Result<()> {
        let (mut done, rows) = (0, results.len() / self.results.width());
        while let Some(groups) = &self.groups {
            if done == rows {
                return Ok(());
            }
            let lacking = groups.front().context("the Parquet input has more rows than it states")?.rows
                - self.results.rows;
            let end = rows.min(done + lacking);
            self.results.push(results, done..end)?;
            if end - done == lacking {
                self.write_group()?;
            }
            done = end;
        }
        self.bytes += cells.bytes() + size_of_val(results);
        self.blocks.push(cells);
        self.results.push(results, 0..rows)?;
        let most_bytes = GROUP_BYTES.max(GROUP_BYTES_A_COLUMN * (self.encoded.len() + self.results.width()));
        if self.bytes >= most_bytes || self.results.rows >= GROUP_ROWS {
            self.write_group()?;
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut out = self.file.next_row_group()?;
        if let Some(Group { file, name, index, first_row, rows }) =
            self.groups.as_mut().and_then(VecDeque::pop_front)
        {
            let mut column = 0;
            for run in self.common.chunk_by(|a, b| a.is_none() && b.is_none()) {
                let mut add = || match &run[0] {
                    None => file.copy((index, column..column + run.len()), &self.schema, &mut out),
                    Some(field) => {
                        let arrays =
                            file.decode(index, column)?.into_iter().map(|array| widened(array, field));
                        Ok(encode(field, arrays.collect::<Result<Vec<_>>>()?)?
                            .append_to_row_group(&mut out)?)
                    }
                };
                add().with_context(|| format!("cannot copy the columns of {name}"))?;
                column += run.len();
            }
            for (field, (_, column)) in self.encoded.iter().zip(&file.implied) {
                let end = first_row + rows as u64;
                let runs = (first_row..end)
                    .step_by(RUN_ROWS)
                    .map(|row| column.array(row..end.min(row + RUN_ROWS as u64)));
                encode(field, runs)?.append_to_row_group(&mut out)?;
            }
        } else {
            for (wave, fields) in self.encoded.chunks(WAVE_COLUMNS).enumerate() {
                let chunks = fields.par_iter().enumerate().map(|(index, field)| {
                    encode(field, Cells::column(&self.blocks, wave * WAVE_COLUMNS + index, &self.slots))
                });
                for chunk in chunks.collect::<Result<Vec<_>>>()? {
                    chunk.append_to_row_group(&mut out)?;
                }
            }
        }
        (0..self.results.width()).try_for_each(|column| write_results(&self.results, column, &mut out))?;
        out.close()?;
        self.bytes = 0;
        self.blocks.clear();
        self.results.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Destination> {
        ensure!(
            self.groups.as_ref().is_none_or(VecDeque::is_empty),
            "the Parquet input has fewer rows than it states"
        );
        if self.results.rows > 0 {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?)
    }
}

/// The columns that were read as numbers stay numbers. Other text stays text, so that an id such as 007 survives.
fn fields(
    input: &Layout,
    slots: &[Option<usize>],
    results: &[String],
    warnings: &mut Vec<String>,
) -> Vec<Field> {
    let mut taken: HashSet<String> =
        input.columns.iter().map(|column| &column.name).chain(results).cloned().collect();
    let (mut seen, mut renamed) = (HashSet::new(), Vec::new());
    let mut fields = Vec::new();
    for (index, (column, slot)) in input.columns.iter().zip(slots).enumerate() {
        let mut name = column.name.clone();
        if !seen.insert(&column.name) {
            name = format!("{}_{}", if name.is_empty() { "column" } else { &name }, index + 1);
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            renamed.push((index + 1, name.clone()));
        }
        fields.push(match (&input.form, slot) {
            (Form::Array(data_type), _) => Field::new(name, data_type.clone(), false),
            (_, Some(_)) => Field::new(name, DataType::Float64, true),
            (_, None) => Field::new(name, DataType::Utf8, true),
        });
    }
    warnings.extend(renamed.first().map(|(position, name)| {
        let (count, name) = (renamed.len(), shown(name));
        format!("Parquet needs distinct names, so {count} of the columns got new ones: column {position} is now {name}")
    }));
    fields
}

/// Those of `file`, but for the columns that have a `common` type.
fn stored_types(file: &ParquetFile, common: &[Option<Field>]) -> Result<Vec<TypePtr>> {
    let own = file.stored.file_metadata().schema_descr().root_schema().get_fields();
    let stored = |(own, common): (&TypePtr, &Option<Field>)| match common {
        Some(field) => Ok(root_type(std::slice::from_ref(field))?.get_fields()[0].clone()),
        None => Ok(own.clone()),
    };
    own.iter().zip(common).map(stored).collect()
}

fn groups(files: &[(&Arc<ParquetFile>, &String)]) -> VecDeque<Group> {
    let mut groups = VecDeque::new();
    for &(file, name) in files {
        let mut first_row = 0;
        for (index, group) in
            file.stored.row_groups().iter().enumerate().filter(|(_, group)| group.num_rows() > 0)
        {
            let rows = group.num_rows() as usize;
            groups.push_back(Group { file: file.clone(), name: name.clone(), index, first_row, rows });
            first_row = first_row.saturating_add(rows as u64);
        }
    }
    groups
}

fn root_type(fields: &[Field]) -> Result<TypePtr> {
    Ok(ArrowSchemaConverter::new().convert(&Schema::new(fields.to_vec()))?.root_schema_ptr())
}

/// Copied columns have no index of their pages, and a file has one for all columns or for none.
pub fn properties(with_dictionary: bool) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(with_dictionary)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
}

fn encode(field: &Field, arrays: impl IntoIterator<Item = ArrayRef>) -> Result<ArrowColumnChunk> {
    // Measurements rarely repeat, so a dictionary of them only costs time.
    let properties = properties(!field.data_type().is_floating()).build();
    let alone =
        SerializedFileWriter::new(io::sink(), root_type(std::slice::from_ref(field))?, properties.into())?;
    let factory = ArrowRowGroupWriterFactory::try_new(&alone, Schema::new(vec![field.clone()]).into())?;
    let mut writer = factory.create_column_writers(0)?.pop().expect("a flat column has a writer");
    for array in arrays {
        compute_leaves(field, &array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
    }
    Ok(writer.close()?)
}

/// NaN becomes null.
fn write_results(
    results: &Spill,
    column: usize,
    out: &mut SerializedRowGroupWriter<Destination>,
) -> Result<()> {
    let mut writer = out.next_column()?.expect("the schema has a column for each result");
    results.read(column, |numbers| {
        for numbers in numbers.chunks(RUN_ROWS) {
            let is_present: Vec<i16> = numbers.iter().map(|number| i16::from(!number.is_nan())).collect();
            let present: Vec<f64> = numbers.iter().copied().filter(|number| !number.is_nan()).collect();
            writer.typed::<DoubleType>().write_batch(&present, Some(&is_present), None)?;
        }
        Ok(())
    })?;
    Ok(writer.close()?)
}
