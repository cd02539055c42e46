//! Reading text in blocks of whole records, which can then be parsed side by side.

use std::io::{self, Read};

use anyhow::Result;
use memchr::{memchr_iter, memchr2};

use super::split::{Syntax, after_line_end, whole_records};
use crate::cli::table::limits::MAX_LINE_BYTES;
use crate::cli::table::source::{Bytes, read_failure};

/// A block's size follows the rows' length, within these bounds. The upper one keeps it in a core's cache.
const LEAST_BYTES: usize = 1 << 10;
const MOST_BYTES: usize = 1 << 18;

pub fn too_long() -> String {
    format!(
        "the line is longer than the limit of {} MiB, or a quote on it is not closed",
        MAX_LINE_BYTES >> 20
    )
}

/// Reads until `buffer` is full or the bytes end, and returns how many there were.
fn fill(bytes: &mut Bytes, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match bytes.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

pub struct BlockReader {
    bytes: Bytes,
    syntax: Syntax,
    has_one_column: bool,
    rows: usize,
    step: usize,
    /// Read, but not yet given out.
    carried: Vec<u8>,
    is_finished: bool,
}

impl BlockReader {
    /// Aims at `rows` rows a block.
    pub fn new(bytes: Bytes, syntax: Syntax, width: usize, rows: usize) -> Self {
        let has_one_column = width == 1;
        Self {
            bytes,
            syntax,
            has_one_column,
            rows,
            step: LEAST_BYTES,
            carried: Vec::new(),
            is_finished: false,
        }
    }

    /// Replaces `block`, and returns about how many rows it holds; `None` at the end. A record past the limit is
    /// given out unfinished, for the parser to refuse, since only the parser knows line numbers.
    pub fn read(&mut self, block: &mut Vec<u8>) -> Result<Option<usize>> {
        // What the block held before is overwritten, which spares filling it with zeros.
        let mut filled = self.carried.len();
        block.resize(block.len().max(filled), 0);
        block[..filled].copy_from_slice(&self.carried);
        self.carried.clear();
        let mut step = self.step;
        while !self.is_finished {
            block.resize(filled + step, 0);
            let count = fill(&mut self.bytes, &mut block[filled..]).map_err(read_failure)?;
            filled += count;
            if count < step {
                self.is_finished = true;
                break;
            }
            let is_full = block.len() > MAX_LINE_BYTES;
            let whole = whole_records(block, self.syntax, is_full);
            let length = if is_full { whole } else { self.without_blank_end(&block[..whole]) };
            if length > 0 {
                self.carried.extend_from_slice(&block[length..]);
                filled = length;
                break;
            }
            self.is_finished = is_full;
            step = block.len();
        }
        block.truncate(filled);
        if block.is_empty() {
            return Ok(None);
        }
        let rows = match memchr_iter(b'\n', block).count() {
            0 => memchr_iter(b'\r', block).count().max(1),
            count => count,
        };
        self.step = (block.len() * self.rows / rows).clamp(LEAST_BYTES, MOST_BYTES);
        Ok(Some(rows))
    }

    /// In a table of one column a blank line is a missing value, but only if a row follows it in its block.
    fn without_blank_end(&self, bytes: &[u8]) -> usize {
        if !self.has_one_column {
            return bytes.len();
        }
        match bytes.trim_ascii_end().len() {
            0 => 0,
            end => {
                memchr2(b'\n', b'\r', &bytes[end..]).map_or(bytes.len(), |at| after_line_end(bytes, end + at))
            }
        }
    }
}
