//! Finding a column by the name or the pattern that the user typed.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::layout::Layout;
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;

/// The least Jaro–Winkler similarity at which a name is suggested.
const ALIKE: f64 = 0.75;

/// A name without its case, spaces, underscores and the `#` that may mark a header line.
pub fn folded(name: &str) -> String {
    let name = name.trim_start().trim_start_matches('#');
    name.chars().filter(|&c| !c.is_whitespace() && c != '_').flat_map(char::to_lowercase).collect()
}

pub struct Finder<'a> {
    layout: &'a Layout,
    exact: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let mut exact: HashMap<_, Vec<_>> = HashMap::new();
        for (index, column) in layout.columns.iter().enumerate() {
            exact.entry(column.name.as_str()).or_default().push(index);
        }
        Self { layout, exact }
    }

    fn names(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.layout.columns.iter().map(|column| column.name.as_str())
    }

    fn refusal(&self, problem: String) -> anyhow::Error {
        let sheet = self.layout.sheet.as_ref().map(|sheet| format!(", in sheet {sheet}"));
        usage(problem + &sheet.unwrap_or_default()).context(self.layout.name.clone())
    }

    pub fn find_all<'n>(&self, wanted: impl IntoIterator<Item = &'n String>) -> Result<Vec<usize>> {
        wanted.into_iter().map(|name| self.find(name)).collect()
    }

    /// An exact match wins, so that `Z` and `z` can be two columns.
    fn candidates(&self, wanted: &str) -> Vec<usize> {
        self.exact.get(wanted).cloned().unwrap_or_else(|| {
            let key = folded(wanted);
            (0..).zip(self.names()).filter(|(_, name)| folded(name) == key).map(|(index, _)| index).collect()
        })
    }

    fn find(&self, wanted: &str) -> Result<usize> {
        let (columns, key) = (&self.layout.columns, folded(wanted));
        match self.candidates(wanted)[..] {
            [index] => Ok(index),
            [first, second, ..] => Err(self.refusal(format!(
                "{} could be column {} ({}) or column {} ({}); rename one of them",
                shown(wanted),
                first + 1,
                shown(&columns[first].name),
                second + 1,
                shown(&columns[second].name)
            ))),
            [] => {
                let is_cut =
                    |name: &&str| name.contains(',') && name.split(',').any(|part| folded(part) == key);
                let suggestion = match self.names().find(is_cut) {
                    Some(name) => {
                        Some(format!(" For {}, write its comma as \\, and quote the list.", shown(name)))
                    }
                    None => nearest(self.names(), &key).map(|name| format!(" Did you mean {}?", shown(name))),
                };
                Err(self.refusal(format!(
                    "there is no column {}.{} The columns are {}",
                    shown(wanted),
                    suggestion.unwrap_or_default(),
                    listed(self.names())
                )))
            }
        }
    }

    /// The list, with each pattern replaced by the names that it matches, but for the `taken` columns.
    pub fn expand(&self, list: &[String], taken: &[usize]) -> Result<Vec<String>> {
        let (mut names, taken): (_, HashSet<_>) = (Vec::new(), taken.iter().collect());
        for pattern in list {
            if !pattern.contains('*') || !self.candidates(pattern).is_empty() {
                names.push(pattern.clone());
                continue;
            }
            let is_free = |&(index, name): &(usize, &str)| {
                !name.is_empty() && !taken.contains(&index) && self.layout.columns[index].mask_of().is_none()
            };
            let free = (0..).zip(self.names()).filter(is_free);
            let before = names.len();
            names.extend(free.filter(|(_, name)| matches(pattern, name)).map(|(_, name)| name.to_owned()));
            if names.len() == before {
                let (pattern, all) = (shown(pattern), listed(self.names()));
                return Err(self.refusal(format!("{pattern} matches no free column. The columns are {all}")));
            }
        }
        Ok(names)
    }
}

/// Whether `name` is `pattern`, with any text for each `*`.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((middle, mut rest)) = between_ends(pattern, name) else { return pattern == name };
    middle.split('*').all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some())
}

/// What is left of both, without the text before the pattern's first `*` and after its last.
fn between_ends<'a>(pattern: &'a str, name: &'a str) -> Option<(&'a str, &'a str)> {
    let (first, last) = (pattern.find('*')?, pattern.rfind('*')?);
    Some((&pattern[first..last], name.strip_prefix(&pattern[..first])?.strip_suffix(&pattern[last + 1..])?))
}

/// Gives `beta_liver` its `se_liver`, wherever that stands. Each list comes with the pattern that it matched.
pub fn pair_up(leaders: (&str, &[String]), followers: (&str, &mut Vec<String>)) -> Result<()> {
    let stem = |pattern, name| between_ends(pattern, name).map(|(_, stem)| stem);
    let by_stem: HashMap<_, _> =
        followers.1.iter().filter_map(|name| Some((stem(followers.0, name)?, name))).collect();
    let partners: Vec<_> =
        leaders.1.iter().map(|name| by_stem.get(stem(leaders.0, name)?).copied()).collect();
    match partners.iter().position(Option::is_none) {
        None => *followers.1 = partners.into_iter().flatten().cloned().collect(),
        Some(alone) if partners.iter().any(Option::is_some) => {
            let (name, pattern) = (shown(&leaders.1[alone]), shown(followers.0));
            return Err(usage(format!(
                "{name} has no partner among {pattern}, though other value columns have"
            )));
        }
        // The names say nothing, so the order holds.
        Some(_) => {}
    }
    Ok(())
}

fn nearest<'a>(names: impl Iterator<Item = &'a str>, key: &str) -> Option<&'a str> {
    let scored = names.map(|name| (strsim::jaro_winkler(&folded(name), key), name));
    scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
