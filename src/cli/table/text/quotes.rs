//! What quotes mean, and the text of a quoted cell.
//!
//! A quote within quotes is doubled in CSV (RFC 4180). R's `write.table` puts a backslash before it instead.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Quotes {
    /// It does, unless it would swallow rows, which is refused
    Auto,
    /// It does, with "" or R's \" for a quote within
    On,
    /// It does, exactly as in RFC 4180: a backslash is plain text
    Strict,
    /// A quote is plain text
    Off,
}

/// The first quote from `at` on that has no backslash before it.
pub fn unescaped_quote(bytes: &[u8], at: usize) -> Option<usize> {
    memchr_iter(b'"', &bytes[at..]).map(|found| at + found).find(|&quote| bytes[quote - 1] != b'\\')
}

/// The first quote from `at` on that is not one of a pair.
pub fn undoubled_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        if *bytes.get(at)? != b'"' {
            at += memchr(b'"', &bytes[at..])?;
        }
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

pub fn has_escaped_quote(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\\\"").is_some()
}

/// What lies between a cell's quotes, if it is quoted from end to end as in CSV.
pub fn inside_quotes(cell: &[u8]) -> Option<&[u8]> {
    let cell = cell.trim_ascii();
    (cell.first() == Some(&b'"') && undoubled_quote(cell, 1) == Some(cell.len() - 1))
        .then(|| &cell[1..cell.len() - 1])
}

/// Likewise, in R's way.
pub fn inside_escaped_quotes(cell: &[u8]) -> Option<&[u8]> {
    let cell = cell.trim_ascii();
    (cell.first() == Some(&b'"') && unescaped_quote(cell, 1) == Some(cell.len() - 1))
        .then(|| &cell[1..cell.len() - 1])
}

/// A cell's text, without its quoting. No cell with a quote within is quoted in both ways.
pub fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    match inside_quotes(cell) {
        Some(inside) if !inside.contains(&b'"') => inside.into(),
        Some(inside) => {
            let mut keep = false;
            let undoubled = inside.iter().copied().filter(|&byte| {
                keep ^= byte == b'"';
                byte != b'"' || keep
            });
            undoubled.collect()
        }
        None => inside_escaped_quotes(cell).map_or(cell.into(), |inside| {
            let kept = (0..inside.len()).filter(|&at| !inside[at..].starts_with(b"\\\""));
            kept.map(|at| inside[at]).collect()
        }),
    }
}

/// A cell without its quotes and the spaces around it: enough for a number, or to tell that it is empty.
#[inline]
pub fn bare(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] => inside.trim_ascii(),
        cell => cell,
    }
}
