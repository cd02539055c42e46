//! The names of value columns: keeping them with a model, and noticing when they come in another order.

use serde_json::Value;

use crate::Model;

/// Where a model keeps the names, as a JSON list, if Python or R fitted it.
const COLUMNS_KEY: &str = "tweedie.columns";
/// Where the command keeps its flags, as a JSON object whose `value` holds the names.
pub const COMMAND_KEY: &str = "tweedie.command";

/// The model, with a record of its value columns' names.
pub fn with_column_names(model: Model, names: &[String]) -> Model {
    model.with_metadata(COLUMNS_KEY, &Value::from(names).to_string())
}

/// The names of the value columns that any front end fitted the model to, if they had names.
pub fn column_names(model: &Model) -> Option<Vec<String>> {
    let record = |key: &str| serde_json::from_str::<Value>(model.metadata().get(key)?).ok();
    let names = record(COLUMNS_KEY).or_else(|| record(COMMAND_KEY)?.get("value").cloned())?;
    serde_json::from_value(names).ok().filter(|names: &Vec<String>| names.len() == model.dimensions())
}

/// Whether the two lists name the same things in different orders, as `beta_a, beta_b` and `se_b, se_a` do.
pub fn is_reordered(first: &[String], second: &[String]) -> bool {
    let (mut first, mut second) = (stems(first), stems(second));
    let is_different = first != second;
    first.sort_unstable();
    second.sort_unstable();
    is_different && first == second
}

/// Each name without the start and the end that all of them share.
fn stems(names: &[String]) -> Vec<Vec<char>> {
    let mut stems = Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.chars())));
    for _end in 0..2 {
        while let Some(&last) = stems.first().and_then(|stem| stem.last())
            && stems.iter().all(|stem| stem.last() == Some(&last))
        {
            stems.iter_mut().for_each(|stem| stem.truncate(stem.len() - 1));
        }
        stems.iter_mut().for_each(|stem| stem.reverse());
    }
    stems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_things_in_another_order_count() {
        let list = |names: &str| Vec::from_iter(names.split_whitespace().map(String::from));
        for (first, second, expected) in [
            ("a b", "b a", true),
            ("pmra pmdec", "pmdec_error pmra_error", true),
            ("beta_1 beta_2 beta_10", "se1 se10 se2", true),
            ("a b", "a b", false),
            ("beta_a beta_b", "se_a se_b", false),
            ("week1 week2", "week2 week3", false),
            ("a", "b", false),
            ("a b", "", false),
        ] {
            assert_eq!(is_reordered(&list(first), &list(second)), expected, "{first}; {second}");
        }
    }
}
