//! The values of a column of labels, numbered in the order met.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use compact_str::CompactString;
use foldhash::HashMap;
use tweedie::MAX_GROUPS;

#[derive(Default)]
pub struct Labels {
    pub names: Vec<String>,
    /// Short keys lie in the table itself, which spares each row a cache miss.
    codes: HashMap<CompactString, u32>,
}

impl Labels {
    pub fn code(&self, label: &str) -> Option<u32> {
        self.codes.get(label).copied()
    }

    pub fn add(&mut self, label: String) -> Result<u32> {
        if let Some(code) = self.code(&label) {
            return Ok(code);
        }
        ensure!(
            self.names.len() < MAX_GROUPS,
            "there are more groups or levels than the limit of {MAX_GROUPS}"
        );
        let code = self.names.len() as u32;
        self.codes.insert(label.as_str().into(), code);
        self.names.push(label);
        Ok(code)
    }
}

/// Bytes in another encoding are escaped, since replacing them would merge "Zoé" with "Zoè".
pub fn label(cell: &[u8]) -> Cow<'_, str> {
    let cell = cell.trim_ascii();
    str::from_utf8(cell).map_or_else(|_| cell.escape_ascii().to_string().into(), Cow::from)
}
