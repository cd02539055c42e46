//! IPAC tables, as NASA's archives publish them. Their cells may hold spaces, and only the bars in the header
//! mark the columns. They are read as the same lines with tabs.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::cli::table::limits::MAX_LINE_BYTES;
use crate::cli::table::source::{Bytes, peek};

/// The names, and then perhaps the types, the units, and the spellings of null.
const HEADER_LINES: usize = 4;

/// The text, with tabs if it is an IPAC table; and whether it is.
pub fn with_tabs(bytes: Bytes) -> io::Result<(Bytes, bool)> {
    let (start, bytes) = peek(bytes)?;
    if !matches!(start.trim_ascii_start(), [b'\\' | b'|', ..]) {
        return Ok((bytes, false));
    }
    let (mut rest, mut head) = (BufReader::new(bytes), Vec::new());
    let (mut bars, mut nulls, mut header_lines) = (Vec::new(), Vec::new(), 0);
    let is_ipac = loop {
        let start = head.len();
        if rest.by_ref().take((MAX_LINE_BYTES - start) as u64).read_until(b'\n', &mut head)? == 0 {
            break false;
        }
        match head[start..].trim_ascii_end() {
            [] | [b'\\', ..] => {}
            line @ [b'|', inside @ .., b'|'] if header_lines < HEADER_LINES => {
                header_lines += 1;
                if header_lines == 1 {
                    bars = (0..)
                        .zip(characters(line))
                        .filter(|(_, at)| line[*at] == b'|')
                        .map(|(index, _)| index)
                        .collect();
                } else if header_lines == HEADER_LINES {
                    nulls =
                        inside.split(|&byte| byte == b'|').map(|null| null.trim_ascii().to_vec()).collect();
                }
            }
            // Markdown's rows have bars too.
            line => break header_lines > 0 && !line.starts_with(b"|"),
        }
    };
    let whole = Cursor::new(head).chain(rest);
    if !is_ipac {
        return Ok((Box::new(whole), false));
    }
    let (line, out) = Default::default();
    Ok((Box::new(Ipac { lines: whole, bars, nulls, line, number: 0, has_names: false, out }), true))
}

/// The offset of each character; in text that is not UTF-8, of each byte.
fn characters(line: &[u8]) -> Vec<usize> {
    let is_utf8 = str::from_utf8(line).is_ok();
    (0..line.len()).filter(|&at| !is_utf8 || line[at] & 0xc0 != 0x80).collect()
}

struct Ipac<R> {
    lines: R,
    /// Counted in characters.
    bars: Vec<usize>,
    nulls: Vec<Vec<u8>>,
    line: Vec<u8>,
    number: u64,
    has_names: bool,
    out: Cursor<Vec<u8>>,
}

impl<R: BufRead> Ipac<R> {
    /// A line that is neither the names nor a row becomes a comment, so that lines keep their numbers.
    fn convert(&mut self) -> io::Result<()> {
        let (line, out) = (self.line.trim_ascii_end(), self.out.get_mut());
        let is_names = line.starts_with(b"|") && !self.has_names;
        if !is_names && matches!(line, [] | [b'\\' | b'|', ..]) {
            out.extend_from_slice(b"#\n");
            return Ok(());
        }
        self.has_names = true;
        let offsets = characters(line);
        let offset = |index: usize| offsets.get(index).copied().unwrap_or(line.len());
        let is_clear = |&bar: &usize| line.get(offset(bar)).is_none_or(|&byte| byte == b' ');
        let fits = self.bars.iter().all(is_clear) && offsets.len() <= self.bars[self.bars.len() - 1];
        if !is_names && (!fits || line.contains(&b'\t')) {
            let line = self.number;
            return Err(io::Error::other(format!(
                "line {line}: the cells of an IPAC table must lie between its header's bars"
            )));
        }
        for (column, bars) in self.bars.windows(2).enumerate() {
            let mut cell = line[offset(bars[0] + 1)..offset(bars[1])].trim_ascii();
            // Names may be padded with dashes.
            while let (true, [b'-', rest @ ..] | [rest @ .., b'-']) = (is_names, cell) {
                cell = rest;
            }
            let is_null = !is_names && self.nulls.get(column).is_some_and(|null| null == cell);
            out.extend_from_slice(if is_null { b"null" } else { cell });
            out.push(if column + 2 < self.bars.len() { b'\t' } else { b'\n' });
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Ipac<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.out.fill_buf()?.is_empty() {
            self.out.set_position(0);
            self.out.get_mut().clear();
            self.line.clear();
            if self.lines.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line)? > 0 {
                self.number += 1;
                self.convert()?;
            }
        }
        self.out.read(buffer)
    }
}
