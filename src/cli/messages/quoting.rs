//! Users' text inside ours, at a bounded length.

/// How many names a message lists, and the most characters of each.
const LISTED: usize = 40;
const SHOWN: usize = 60;

/// `text`, cut to at most `limit` characters.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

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
