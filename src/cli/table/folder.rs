//! The files that make up an input: those named, and those in folders as Spark, Dask and Hive write them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use super::layout::MAX_FILES;
use crate::cli::messages::usage::usage;

/// How Hive names the folder of the rows whose key is null.
const NULL_KEY: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Entry {
    pub path: PathBuf,
    /// From the `key=value` folders above it.
    pub keys: Vec<(String, Option<String>)>,
}

/// At least one file, and none twice.
pub fn files(paths: &[PathBuf]) -> Result<Vec<Entry>> {
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (index, path) in paths.iter().enumerate() {
        if index > 0 && path.as_os_str() != "-" && !path.exists() {
            return Err(usage(format!("there is no input {}; an output is named with -o", path.display())));
        }
        let before = entries.len();
        walk(path, &[], &mut seen, &mut entries)?;
        ensure!(entries.len() > before, "{}: the folder holds no table", path.display());
    }
    Ok(entries)
}

fn walk(
    path: &Path,
    keys: &[(String, Option<String>)],
    seen: &mut HashSet<PathBuf>,
    entries: &mut Vec<Entry>,
) -> Result<()> {
    // This also ends a circle of links.
    if !seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.into())) {
        return Err(usage(format!("{} would be read twice", path.display())));
    }
    if path.as_os_str() == "-" || !path.is_dir() {
        ensure!(entries.len() < MAX_FILES, "there are more files than the limit of {MAX_FILES}");
        entries.push(Entry { path: path.into(), keys: keys.into() });
        return Ok(());
    }
    let list =
        || fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>();
    let mut names = list().with_context(|| path.display().to_string())?;
    names.sort_by_cached_key(|name| (natural_order(name.as_encoded_bytes()), name.clone()));
    for name in names {
        let (child, name) = (path.join(&name), name.to_string_lossy());
        match name.split_once('=').filter(|_| child.is_dir() && !name.starts_with('.')) {
            Some((key, value)) => {
                let key = (unescaped(key), (value != NULL_KEY).then(|| unescaped(value)));
                walk(&child, &[keys, &[key]].concat(), seen, entries)?;
            }
            None if name == "_delta_log" || name == ".hoodie" => {
                bail!(
                    "{}: a Delta or Hudi table also holds deleted rows; export it as Parquet",
                    path.display()
                )
            }
            None if name == "_temporary"
                && fs::read_dir(&child).is_ok_and(|mut rest| rest.next().is_some()) =>
            {
                bail!("{}: the job that writes this table has not finished", child.display())
            }
            // Such as _SUCCESS, _metadata and checksums.
            None if name.starts_with(['_', '.']) => {}
            None => walk(&child, keys, seen, entries)?,
        }
    }
    Ok(())
}

/// Puts `part.2` before `part.10`: of two runs of digits, the shorter comes first.
fn natural_order(name: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}

/// Undoes the percent-encoding of a folder's name.
fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
