//! Users' text inside ours, at a bounded length.

use tweedie::wording::shortened;

/// How many names a message lists, and the most characters of each.
const LISTED: usize = 40;
const SHOWN: usize = 60;
/// The longest list that the summary gives in full.
pub const ABRIDGED: usize = 8;

/// For a message: quoted, short, and unable to drive the terminal.
pub fn shown(text: &str) -> String {
    format!("{:?}", shortened(text, SHOWN))
}

pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    let list = names.iter().take(LISTED).map(|name| shown(name)).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(LISTED) {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// A list that fits on a line: a long one has its ends and its length.
pub fn abridged(names: &[String]) -> String {
    match names {
        [first, second, .., last] if names.len() > ABRIDGED => {
            format!("{}, {}, … {} ({} columns)", shown(first), shown(second), shown(last), names.len())
        }
        _ => listed(names.iter().map(String::as_str)),
    }
}
