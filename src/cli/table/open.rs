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
use super::source::{Kind, Passes, Source};
use super::text::dialect::TextHints;
use super::text::file::{Head, TextFile};
use crate::cli::files::destination::file_path;
use crate::cli::messages::quoting::shown;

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
        hints: TextHints,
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
        let (first, columns, mut form, head) = open(&entries[0]).with_context(|| files[0].clone())?;
        let mut parts = vec![first];
        for (entry, file) in entries.iter().zip(&files).skip(1) {
            let (part, own_columns, own_form, _) = open(entry).with_context(|| file.clone())?;
            let unlike = || format!("{file} is unlike {}, so they cannot be one table", files[0]);
            join(&mut form, own_form)
                .and_then(|()| ensure_same(&columns, &own_columns))
                .with_context(unlike)?;
            parts.push(part);
        }
        let name = match paths {
            [only] => name_of(only),
            _ => format!("{} and {} more", name_of(&paths[0]), paths.len() - 1),
        };
        let layout = Layout { name, files, form, columns, picks: Picks::default(), id_column: None };
        Ok(Self {
            layout,
            progress,
            warnings: Vec::new(),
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
        self.layout.id_column = picks.mask(self.layout.columns.len()).iter().position(|is_picked| !is_picked);
        self.layout.picks = picks;
        Ok(())
    }
}

impl Part {
    fn open(
        mut source: Source,
        keys: &[(String, Option<String>)],
        wanted: &[String],
        hints: TextHints,
    ) -> Result<(Self, Vec<Column>, Form, Option<Head>)> {
        ensure!(
            keys.is_empty() || source.kind == Kind::Parquet,
            "only Parquet is read from key=value folders"
        );
        let (columns, form, head, format) = match source.kind {
            Kind::Parquet => {
                let file = Arc::new(ParquetFile::open(source.handle()?.clone(), keys)?);
                (file.columns(), Form::Parquet(vec![file.clone()]), None, Format::Parquet(file))
            }
            Kind::Npy => {
                let file = NpyFile::open(&source.handle()?.open()?)?;
                let columns = (0..file.width).map(|index| Column::new(&index.to_string(), true));
                (columns.collect(), Form::Array(file.data_type()), None, Format::Npy(file))
            }
            Kind::Text | Kind::Gzip | Kind::Bgzip | Kind::Zstd => {
                let (file, head) = TextFile::open(&mut source, wanted, hints)?;
                (head.columns(), Form::Text(head.dialect), Some(head), Format::Text(file))
            }
        };
        Ok((Self { source, format }, columns, form, head))
    }
}

fn join(form: &mut Form, next: Form) -> Result<()> {
    match (form, next) {
        (Form::Parquet(files), Form::Parquet(more)) => files.extend(more),
        (Form::Text(ours), Form::Text(theirs)) => {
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
