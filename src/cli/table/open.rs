//! Opening a table, which may be one file or several with the same columns.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::columns::{Column, Picks};
use super::folder::{self, Entry};
use super::layout::{Form, Layout};
use super::npy::NpyFile;
use super::parquet::read::ParquetFile;
use super::skipped::Skipped;
use super::source::{Kind, Passes, Source};
use super::text::dialect::TextHints;
use super::text::file::{Head, TextFile};
use crate::cli::files::destination::file_path;
use crate::cli::messages::quoting::{abridged, shown};
use crate::cli::messages::usage::usage;

pub(super) enum Format {
    Text(TextFile),
    Parquet(Arc<ParquetFile>),
    Npy(NpyFile),
}

/// One of a table's files.
pub(super) struct Part {
    pub source: Source,
    pub format: Format,
}

pub struct Table {
    pub layout: Layout,
    pub progress: ProgressBar,
    /// About what the output could not keep, or is not what its name says.
    pub warnings: Vec<String>,
    /// As counted by the latest pass.
    pub skipped: Skipped,
    pub(super) parts: Vec<Part>,
    /// Of the first file, if it is text, until the columns are picked.
    head: Option<Head>,
    no_header: bool,
    /// As counted by the first pass.
    pub(super) rows: Option<u64>,
}

impl Table {
    /// `paths` are files or folders. `wanted` are the names that a text file's header must hold.
    pub fn open(
        paths: &[PathBuf],
        wanted: &[String],
        hints: &TextHints,
        passes: Passes,
        progress: ProgressBar,
    ) -> Result<Self> {
        let name_of = |path: &PathBuf| {
            file_path(Some(path)).map_or("standard input".into(), |path| path.display().to_string())
        };
        let entries = folder::files(paths)?;
        let files: Vec<String> = entries.iter().map(|entry| name_of(&entry.path)).collect();
        let open = |entry: &Entry| {
            let source = Source::open(&entry.path, passes, entries.len() == 1, &progress)?;
            Part::open(source, &entry.keys, wanted, hints)
        };
        let (first, mut columns, mut form, head) = open(&entries[0]).with_context(|| files[0].clone())?;
        let mut parts = vec![first];
        for (entry, file) in entries.iter().zip(&files).skip(1) {
            let (part, own_columns, own_form, _) = open(entry).with_context(|| file.clone())?;
            let unlike = || format!("{file} is unlike {}, so they cannot be one table", files[0]);
            join(&mut form, own_form)
                .and_then(|()| ensure_same(&columns, &own_columns))
                .with_context(unlike)?;
            columns.iter_mut().zip(own_columns).for_each(|(all, own)| all.is_integer |= own.is_integer);
            parts.push(part);
        }
        let name = match paths {
            [only] => name_of(only),
            _ => format!("{} and {} more", name_of(&paths[0]), paths.len() - 1),
        };
        let layout =
            Layout { sheet: parts[0].source.sheet.clone(), ..Layout::new(name, files, form, columns) };
        Ok(Self {
            layout,
            progress,
            warnings: Vec::new(),
            skipped: Skipped::default(),
            parts,
            head,
            no_header: hints.no_header,
            rows: None,
        })
    }

    /// Whether this is a bare array, whose columns have numbers and no names.
    pub fn is_array(&self) -> bool {
        matches!(self.layout.form, Form::Array(_))
    }

    pub fn is_text(&self) -> bool {
        self.layout.dialect().is_some()
    }

    /// Whether the columns' names are those of a line of text.
    pub fn has_header(&self) -> bool {
        self.is_text() && !self.no_header
    }

    /// Chooses the columns that the passes will read.
    pub fn pick(&mut self, picks: Picks) -> Result<()> {
        if let (Some(head), Form::Text(dialect)) = (self.head.take(), &mut self.layout.form) {
            dialect.decimal = head.decimal(&picks.numbers).with_context(|| self.layout.files[0].clone())?;
        }
        self.layout.pick(picks);
        Ok(())
    }

    /// How the table was read, where that is not plain: labelled lines for the summary.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let layout = &self.layout;
        let masks = Vec::from_iter(layout.masks.iter().map(|&(_, mask)| layout.columns[mask].name.clone()));
        let remarks = [
            ("Sheet", layout.sheet.as_ref().map(ToString::to_string)),
            ("Lines", self.skipped.in_words(layout)),
            (
                "Masks",
                (!masks.is_empty()).then(|| format!("values are missing where True in {}", abridged(&masks))),
            ),
        ];
        remarks.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

impl Part {
    fn open(
        mut source: Source,
        keys: &[(String, Option<String>)],
        wanted: &[String],
        hints: &TextHints,
    ) -> Result<(Self, Vec<Column>, Form, Option<Head>)> {
        ensure!(
            keys.is_empty() || matches!(source.kind, Kind::Parquet | Kind::Feather),
            "only Parquet and Feather are read from key=value folders"
        );
        let is_workbook = matches!(source.kind, Kind::Xlsx | Kind::Xls);
        if hints.sheet.is_some() && !is_workbook {
            return Err(usage("--sheet is for a workbook, which this is not"));
        }
        if is_workbook && (hints.separator.is_some() || hints.quotes.is_some()) {
            return Err(usage("--separator and --quotes are for text, and this is a workbook"));
        }
        source.convert(hints.sheet.as_deref())?;
        let (columns, form, head, format) = match source.kind {
            Kind::Parquet | Kind::Feather => {
                let file = Arc::new(ParquetFile::open(source.handle()?.clone(), keys)?);
                (file.columns(), Form::Parquet(vec![file.clone()]), None, Format::Parquet(file))
            }
            Kind::Npy => {
                let file = NpyFile::open(&source.handle()?.open()?)?;
                let columns = (0..file.width).map(|index| Column::new(&index.to_string(), true));
                (columns.collect(), Form::Array(file.data_type()), None, Format::Npy(file))
            }
            Kind::Text | Kind::Gzip | Kind::Bgzip | Kind::Zstd | Kind::Xlsx | Kind::Xls => {
                let (file, head) =
                    TextFile::open(&mut source, wanted, hints).map_err(|error| match &source.sheet {
                        Some(sheet) => error.context(format!("sheet {sheet}")),
                        None => error,
                    })?;
                (head.columns(), Form::Text(head.dialect), Some(head), Format::Text(file))
            }
        };
        Ok((Self { source, format }, columns, form, head))
    }
}

fn join(form: &mut Form, next: Form) -> Result<()> {
    match (form, next) {
        (Form::Parquet(files), Form::Parquet(more)) => files.extend(more),
        (Form::Text(ours), Form::Text(theirs)) if ours.syntax.is_sheet == theirs.syntax.is_sheet => {
            ensure!(
                ours.syntax.separator == theirs.syntax.separator,
                "it has another separator, or no header"
            );
        }
        (Form::Array(ours), Form::Array(theirs)) => ensure!(*ours == theirs, "it holds {theirs}, not {ours}"),
        _ => bail!("it has another format"),
    }
    Ok(())
}

fn ensure_same(first: &[Column], next: &[Column]) -> Result<()> {
    if let Some(at) = first.iter().zip(next).position(|(ours, theirs)| ours.name != theirs.name) {
        bail!("its column {} is {}, not {}", at + 1, shown(&next[at].name), shown(&first[at].name));
    }
    ensure!(first.len() == next.len(), "it has {} columns, not {}", next.len(), first.len());
    Ok(())
}
