//! Output that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use tempfile::TempPath;

/// Temporary files that a signal must remove, since it runs no destructor.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The shell's convention: 128 + SIGINT.
const INTERRUPTED: i32 = 130;

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn clean_up_on_interrupt() {
    // This fails where a signal is being ignored, as under `nohup`, and there it should stay ignored.
    let _ = ctrlc::try_set_handler(|| {
        let paths = unfinished();
        for path in paths.iter() {
            let _ = fs::remove_file(path);
        }
        std::process::exit(INTERRUPTED);
    });
}

/// `None` for standard input or output, which is spelled `-`.
pub fn file_path(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

/// An unbuffered writer. A regular file is replaced only by `commit`; anything else is written in place.
pub struct Destination {
    name: String,
    /// `None` is standard output.
    file: Option<File>,
    rename: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        match file_path(path) {
            Some(path) => Self::open(path).with_context(|| format!("cannot write {}", path.display())),
            None => Ok(Self { name: "standard output".into(), file: None, rename: None }),
        }
    }

    fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let existing = fs::metadata(path).ok();
        // These are links to what the shell opened, which may be a file that it is appending to.
        let is_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix));
        if is_descriptor || existing.as_ref().is_some_and(|found| !found.is_file()) {
            let file = OpenOptions::new().write(true).append(is_descriptor).open(path)?;
            return Ok(Self { name, file: Some(file), rename: None });
        }
        if existing.as_ref().is_some_and(|found| found.permissions().readonly()) {
            bail!("the file is read-only");
        }
        // Replace the file that a link points to, and keep the link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().filter(|folder| folder.is_dir()).context("there is no such folder")?;

        let mut paths = unfinished();
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".tweedie-")
            .suffix(".part")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        paths.push(temporary.to_path_buf());
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { name, file: Some(file), rename: Some((temporary, target)) })
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        let Self { name, file: Some(file), rename: Some((temporary, target)) } = self else { return Ok(()) };
        let finish = || {
            // Some file systems report a full disk only now, and the old file must outlive that.
            if target.exists() {
                file.sync_data()?;
            }
            drop(file);
            temporary.persist(&target).map_err(io::Error::from)
        };
        finish().with_context(|| format!("cannot write {name}"))
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => io::stdout().write(bytes),
        }
        .map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.file {
            Some(_) => Ok(()),
            None => io::stdout().flush().map_err(|error| self.named(error)),
        }
    }
}

impl Seek for Destination {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match &mut self.file {
            Some(file) => file.seek(position),
            None => Err(io::ErrorKind::NotSeekable.into()),
        }
        .map_err(|error| self.named(error))
    }
}
