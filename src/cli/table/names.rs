//! Finding a column by the name that the user typed.

use anyhow::Result;

use super::Column;
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;

/// The least Jaro–Winkler similarity at which a name is suggested.
const ALIKE: f64 = 0.75;

/// A name without its case, spaces, underscores and the `#` that may mark a header line.
pub fn folded(name: &str) -> String {
    let name = name.trim_start().trim_start_matches('#');
    name.chars().filter(|&c| !c.is_whitespace() && c != '_').flat_map(char::to_lowercase).collect()
}

/// An exact match wins, so that `Z` and `z` can be two columns.
pub fn find(columns: &[Column], wanted: &str) -> Result<usize> {
    let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&index| is_match(&columns[index].name)).collect()
    };
    let key = folded(wanted);
    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        found = matching(&|name| folded(name) == key);
    }
    match found[..] {
        [index] => Ok(index),
        [first, second, ..] => Err(usage(format!(
            "{} could be column {} ({}) or column {} ({}); rename one of them",
            shown(wanted),
            first + 1,
            shown(&columns[first].name),
            second + 1,
            shown(&columns[second].name)
        ))),
        [] => {
            let names = columns.iter().map(|column| column.name.as_str());
            let is_cut = |name: &&str| name.contains(',') && name.split(',').any(|part| folded(part) == key);
            let suggestion = match names.clone().find(is_cut) {
                Some(name) => {
                    Some(format!(" For {}, write its comma as \\, and quote the list.", shown(name)))
                }
                None => nearest(names.clone(), &key).map(|name| format!(" Did you mean {}?", shown(name))),
            };
            Err(usage(format!(
                "there is no column {}.{} The columns are {}",
                shown(wanted),
                suggestion.unwrap_or_default(),
                listed(names)
            )))
        }
    }
}

fn nearest<'a>(names: impl Iterator<Item = &'a str>, key: &str) -> Option<&'a str> {
    let scored = names.map(|name| (strsim::jaro_winkler(&folded(name), key), name));
    scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
