//! The input's bytes: a file or a pipe, perhaps compressed.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Cursor, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::compression::GzipMembers;
use super::feather;
use super::workbook::{self, Sheet};
use crate::cli::files::destination::file_path;

/// Compressed bytes that are read at a time.
const BUFFER_BYTES: usize = 1 << 16;

/// How often the input will be read. A pipe that is read twice is first copied to disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    One,
    Two,
}

pub type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Gzip,
    Bgzip,
    Zstd,
    Parquet,
    Npy,
    Feather,
    Xlsx,
    Xls,
}

impl Kind {
    /// Judged by content, since pipes have no name and names can be wrong.
    fn of(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, _, 4, _, _, _, _, _, _, _, _, b'B', b'C', ..] => Self::Bgzip,
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            // A text header may start with these letters too.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Self::Parquet,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            // The second starts a stream.
            _ if start.starts_with(feather::FILE_MARK) || start.starts_with(&[0xff; 4]) => Self::Feather,
            [b'P', b'K', 3, 4, ..] => Self::Xlsx,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Xls,
            _ => Self::Text,
        }
    }
}

/// A file that can be read again.
#[derive(Clone)]
pub enum Handle {
    Open(Arc<File>),
    /// A table may have more files than a process may hold open.
    Closed(PathBuf),
}

impl Handle {
    /// The file, from its start. Those of one `Open` handle share their position.
    pub fn open(&self) -> io::Result<File> {
        let mut file = match self {
            Self::Open(file) => file.try_clone()?,
            Self::Closed(path) => File::open(path)?,
        };
        file.rewind().map(|()| file)
    }

    fn stamp(&self) -> io::Result<Stamp> {
        let found: Metadata = match self {
            Self::Open(file) => file.metadata()?,
            Self::Closed(path) => fs::metadata(path)?,
        };
        Ok((found.len(), found.modified().ok()))
    }
}

/// Size and time of the last change.
type Stamp = (u64, Option<SystemTime>);

enum Content {
    File(Handle, Stamp),
    Pipe(Option<Bytes>),
}

pub struct Source {
    pub kind: Kind,
    /// Of a workbook, once that is converted.
    pub sheet: Option<Sheet>,
    content: Content,
    /// Counts the bytes that are read.
    progress: ProgressBar,
}

impl Source {
    pub fn open(path: &Path, passes: Passes, keep_open: bool, progress: &ProgressBar) -> Result<Self> {
        let pipe: Bytes = match file_path(Some(path)) {
            Some(path) => {
                let file = File::open(path)?;
                if file.metadata()?.is_file() {
                    let handle =
                        if keep_open { Handle::Open(file.into()) } else { Handle::Closed(path.into()) };
                    return Self::from_file(handle, progress);
                }
                Box::new(file)
            }
            None if io::stdin().is_terminal() => bail!("this is a terminal; pipe a table in, or name a file"),
            None => Box::new(io::stdin()),
        };
        let (start, pipe) = peek(pipe)?;
        let kind = Kind::of(&start);
        if passes == Passes::One && matches!(kind, Kind::Text | Kind::Gzip | Kind::Bgzip | Kind::Zstd) {
            return Ok(Self {
                kind,
                sheet: None,
                content: Content::Pipe(Some(pipe)),
                progress: progress.clone(),
            });
        }
        let spool = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut progress.wrap_read(pipe), &mut file).map(|_| file)
        };
        let file = spool().with_context(no_room)?;
        Self::from_file(Handle::Open(file.into()), progress)
    }

    fn from_file(handle: Handle, progress: &ProgressBar) -> Result<Self> {
        let (kind, stamp) = (Kind::of(&peek(Box::new(handle.open()?))?.0), handle.stamp()?);
        Ok(Self { kind, sheet: None, content: Content::File(handle, stamp), progress: progress.clone() })
    }

    /// From now on, the bytes of a workbook are the text of its `sheet`, and those of a Feather file are Parquet.
    pub fn convert(&mut self, sheet: Option<&str>) -> Result<()> {
        if !matches!(self.kind, Kind::Feather | Kind::Xlsx | Kind::Xls) {
            return Ok(());
        }
        let (file, mut copy) = (self.handle()?.open()?, tempfile::tempfile().with_context(no_room)?);
        match self.kind {
            Kind::Xlsx => self.sheet = Some(workbook::xlsx_to_text(file, sheet, &mut copy)?),
            Kind::Xls => self.sheet = Some(workbook::xls_to_text(file, sheet, &mut copy)?),
            _ => feather::to_parquet(file, &mut copy)?,
        }
        self.ensure_unchanged()?;
        let handle = Handle::Open(copy.into());
        self.content = Content::File(handle.clone(), handle.stamp()?);
        Ok(())
    }

    pub fn handle(&self) -> Result<&Handle> {
        let Content::File(handle, _) = &self.content else { bail!("a pipe cannot be read twice") };
        Ok(handle)
    }

    /// In bytes; `None` for a pipe.
    pub fn length(&self) -> Option<u64> {
        let Content::File(_, (length, _)) = self.content else { return None };
        Some(length)
    }

    /// The decompressed bytes, from their start.
    pub fn bytes(&mut self) -> Result<Bytes> {
        let raw = self.progress.wrap_read(match &mut self.content {
            Content::Pipe(pipe) => pipe.take().context("a pipe cannot be read twice")?,
            Content::File(handle, _) => Box::new(handle.open()?),
        });
        Ok(match self.kind {
            Kind::Gzip | Kind::Bgzip => Box::new(GzipMembers::new(
                BufReader::with_capacity(BUFFER_BYTES, raw),
                self.kind == Kind::Bgzip,
            )),
            Kind::Zstd => Box::new(zstd::Decoder::new(raw)?),
            _ => Box::new(raw),
        })
    }

    pub fn ensure_unchanged(&self) -> Result<()> {
        if let Content::File(handle, before) = &self.content {
            ensure!(handle.stamp()? == *before, "the file changed while it was being read");
        }
        Ok(())
    }
}

fn no_room() -> String {
    format!("cannot keep a copy in {} (TMPDIR names another folder)", std::env::temp_dir().display())
}

/// The first few bytes, and a reader that still yields them.
pub fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

pub fn read_failure(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            anyhow::Error::new(error).context("the file is cut off or damaged")
        }
        _ => error.into(),
    }
}
