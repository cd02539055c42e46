//! Output that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use tempfile::TempPath;

use super::interrupt::unfinished;
use super::syncer::Syncer;

/// Each open destination holds a clone, which counts them.
static OPEN: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// `None` for standard input or output, which is spelled `-`.
pub fn file_path(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

/// The file that writing to `path` reaches, through any links, even if it is not there yet.
pub fn final_path(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(fs::canonicalize(&path).unwrap_or_else(|_| folder.join(name))),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// An unbuffered writer. A regular file is replaced only by `commit`; anything else is written in place.
pub struct Destination {
    name: String,
    /// `None` is standard output.
    file: Option<File>,
    rename: Option<(TempPath, PathBuf)>,
    /// If a file is being replaced.
    syncer: Option<Syncer>,
    open: Arc<()>,
}

impl Destination {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        match file_path(path) {
            Some(path) => Self::open(path).with_context(|| format!("cannot write {}", path.display())),
            None => Ok(Self {
                name: "standard output".into(),
                file: None,
                rename: None,
                syncer: None,
                open: OPEN.clone(),
            }),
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
            return Ok(Self { name, file: Some(file), rename: None, syncer: None, open: OPEN.clone() });
        }
        if existing.as_ref().is_some_and(|found| found.permissions().readonly()) {
            bail!("the file is read-only");
        }
        // Replace the file that a link points to, and keep the link.
        let target = final_path(path)?;
        let folder = target.parent().filter(|folder| folder.is_dir()).context("there is no such folder")?;

        let mut paths = unfinished();
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".tweedie-")
            .suffix(".part")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        paths.push(temporary.to_path_buf());
        let syncer = existing.is_some().then(Syncer::default);
        if let Some(existing) = existing {
            // Only root may give a file away, but others may still keep its group.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let group = Some(existing.gid());
                let _ = fchown(&file, Some(existing.uid()), group).or_else(|_| fchown(&file, None, group));
            }
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { name, file: Some(file), rename: Some((temporary, target)), syncer, open: OPEN.clone() })
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        let Self { name, file: Some(file), rename: Some((temporary, target)), syncer, .. } = self else {
            return Ok(());
        };
        let finish = || {
            // Some file systems report a full disk only now, and the old file must outlive that.
            if let Some(syncer) = syncer {
                syncer.finish(&file)?;
            }
            drop(file);
            temporary.persist(&target).map_err(io::Error::from)
        };
        finish().with_context(|| format!("cannot write {name}"))
    }

    /// A closed pipe ends the run, unless another output is still to be written; then this one's bytes are dropped.
    fn unless_dropped<T>(&self, outcome: io::Result<T>, dropped: T) -> io::Result<T> {
        // One count is `OPEN` itself, and one is this destination.
        let has_company = Arc::strong_count(&self.open) > 2;
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && has_company => Ok(dropped),
            outcome => outcome.map_err(|error| self.named(error)),
        }
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = match &mut self.file {
            Some(file) => file.write(bytes).and_then(|count| {
                self.syncer.as_mut().map_or(Ok(()), |syncer| syncer.add(file, count)).map(|()| count)
            }),
            None => io::stdout().write(bytes),
        };
        self.unless_dropped(outcome, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.file {
            Some(_) => Ok(()),
            None => self.unless_dropped(io::stdout().flush(), ()),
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
