//! Refusing outputs that would destroy an input, or each other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::destination::{file_path, final_path};
use crate::cli::messages::usage::usage;

/// The files that one run names.
#[derive(Default)]
pub struct Paths<'a> {
    /// The files or folders of the table that is read.
    table: &'a [PathBuf],
    other_inputs: Vec<&'a Path>,
    /// Each with whether it may replace the input.
    outputs: Vec<(&'a Path, bool)>,
}

impl<'a> Paths<'a> {
    pub fn with_table(table: &'a [PathBuf]) -> Self {
        Self { table, ..Self::default() }
    }

    pub fn reads(mut self, path: Option<&'a impl AsRef<Path>>) -> Self {
        self.other_inputs.extend(path.map(AsRef::as_ref));
        self
    }

    pub fn writes(mut self, path: &'a Path) -> Self {
        self.outputs.push((path, false));
        self
    }

    /// An output that contains the input table, and so may replace it.
    pub fn writes_whole_table(mut self, path: &'a Path) -> Self {
        self.outputs.push((path, true));
        self
    }

    pub fn ensure_apart(self) -> Result<()> {
        if self.outputs.iter().filter(|(path, _)| file_path(Some(path)).is_none()).count() > 1 {
            return Err(usage(
                "only one output can go to standard output; name a file for the table with -o",
            ));
        }
        for (position, &(output, may_replace_input)) in self.outputs.iter().enumerate() {
            let Some(target) = replaced_file(output) else { continue };
            let earlier = self.outputs[..position].iter().map(|(path, _)| *path);
            let table = self.table.iter().map(PathBuf::as_path);
            let is_within = |input: &&Path| {
                input.is_dir() && final_path(input).is_ok_and(|input| target.starts_with(input))
            };
            if let Some(folder) = table.clone().find(is_within) {
                return Err(usage(format!(
                    "{} would become a part of the input {}",
                    output.display(),
                    folder.display()
                )));
            }
            let table = table.filter(|_| !may_replace_input || self.table.len() > 1);
            let inputs = self.other_inputs.iter().copied().chain(table);
            if earlier.chain(inputs).any(|other| replaced_file(other).as_ref() == Some(&target)) {
                return Err(usage(format!("{} is named twice, and would be overwritten", output.display())));
            }
        }
        Ok(())
    }
}

/// The regular file that writing to `path` would replace or make; `None` for a stream or a device.
fn replaced_file(path: &Path) -> Option<PathBuf> {
    let path =
        file_path(Some(path)).filter(|path| !fs::metadata(path).is_ok_and(|found| !found.is_file()))?;
    final_path(path).ok()
}
