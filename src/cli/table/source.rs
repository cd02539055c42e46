//! The input's bytes: a file or a pipe, perhaps compressed.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::Passes;
use crate::cli::files::destination::file_path;

pub type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Gzip,
    Bgzip,
    Parquet,
    Npy,
}

impl Kind {
    /// Judged by content, since pipes have no name and names can be wrong.
    fn of(start: &[u8]) -> Result<Self> {
        Ok(match start {
            [0x1f, 0x8b, _, 4, _, _, _, _, _, _, _, _, b'B', b'C', ..] => Self::Bgzip,
            [0x1f, 0x8b, ..] => Self::Gzip,
            // A text header may start with these letters too.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Self::Parquet,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!("this is a workbook or a zip archive; save the sheet as CSV, or unpack the archive")
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', ..] => {
                bail!(
                    "of compressed text, only gzip is read; decompress this into a pipe, and give - as input"
                )
            }
            _ => Self::Text,
        })
    }
}

enum Content {
    File { file: File, stamp: Stamp },
    Pipe(Option<Bytes>),
}

/// Size and time of the last change.
type Stamp = (u64, Option<SystemTime>);

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|found| (found.len(), found.modified().ok()))
}

pub struct Source {
    pub kind: Kind,
    content: Content,
}

impl Source {
    pub fn open(path: &Path, passes: Passes, progress: &ProgressBar) -> Result<Self> {
        let pipe: Bytes = match file_path(Some(path)) {
            Some(path) => {
                let file = File::open(path)?;
                if file.metadata()?.is_file() {
                    return Self::from_file(file);
                }
                Box::new(file)
            }
            None if io::stdin().is_terminal() => bail!("this is a terminal; pipe a table in, or name a file"),
            None => Box::new(io::stdin()),
        };
        let (start, pipe) = peek(pipe)?;
        let kind = Kind::of(&start)?;
        if passes == Passes::One && !matches!(kind, Kind::Parquet | Kind::Npy) {
            return Ok(Self { kind, content: Content::Pipe(Some(pipe)) });
        }
        let spool = || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut progress.wrap_read(pipe), &mut file).map(|_| file)
        };
        Self::from_file(spool().with_context(|| {
            format!("cannot keep a copy in {} (TMPDIR names another folder)", std::env::temp_dir().display())
        })?)
    }

    fn from_file(mut file: File) -> Result<Self> {
        file.rewind()?;
        let kind = Kind::of(&peek(Box::new(file.try_clone()?))?.0)?;
        Ok(Self { kind, content: Content::File { stamp: stamp(&file)?, file } })
    }

    /// The file, from its start.
    pub fn file(&self) -> Result<File> {
        let Content::File { file, .. } = &self.content else { bail!("a pipe cannot be read twice") };
        let mut file = file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    /// The decompressed bytes, from their start.
    pub fn bytes(&mut self, progress: &ProgressBar) -> Result<Bytes> {
        let raw = match &mut self.content {
            Content::Pipe(pipe) => pipe.take().context("a pipe cannot be read twice")?,
            Content::File { stamp: (length, _), .. } => {
                progress.set_length(*length);
                Box::new(self.file()?)
            }
        };
        progress.reset();
        let raw = progress.wrap_read(raw);
        Ok(match self.kind {
            Kind::Gzip => Box::new(MultiGzDecoder::new(raw)),
            Kind::Bgzip => Box::new(MultiGzDecoder::new(BgzipEnd { raw, tail: Vec::new() })),
            _ => Box::new(raw),
        })
    }

    pub fn ensure_unchanged(&self) -> Result<()> {
        if let Content::File { file, stamp: before } = &self.content {
            ensure!(stamp(file)? == *before, "the file changed while it was being read");
        }
        Ok(())
    }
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

/// A bgzip file that is cut between two blocks is still valid gzip. Only its lack of an empty last block tells.
struct BgzipEnd<R> {
    raw: R,
    tail: Vec<u8>,
}

impl<R: Read> Read for BgzipEnd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A gzip member ends with its checksum and its size, both 0 if it is empty.
        const EMPTY_BLOCK_END: [u8; 8] = [0; 8];
        let count = self.raw.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.tail != EMPTY_BLOCK_END {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "bgzip's end marker is missing"));
        }
        self.tail.extend_from_slice(&buffer[count.saturating_sub(EMPTY_BLOCK_END.len())..count]);
        self.tail.drain(..self.tail.len().saturating_sub(EMPTY_BLOCK_END.len()));
        Ok(count)
    }
}
