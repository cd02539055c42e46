//! The names and order of the results' columns.

use crate::{Error, Quantity, Result};

/// A column of a table of results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultColumn {
    /// Such as `y_post_mean`.
    pub name: String,
    /// The place of its quantity among those to compute.
    pub array: usize,
    /// Its column in that quantity's array.
    pub column: usize,
}

/// The quantities to compute for the results named in `emit`, and the table's columns for these value columns.
///
/// A result is a quantity, or `interval`, whose two ends stand side by side. One that is named twice comes once.
pub fn expand_emit(
    emit: &[impl AsRef<str>],
    values: &[String],
) -> Result<(Vec<Quantity>, Vec<ResultColumn>)> {
    let (mut quantities, mut columns) = (Vec::new(), Vec::new());
    for result in emit {
        let mut parts = match result.as_ref() {
            "interval" => vec![Quantity::Lower, Quantity::Upper],
            "draw" => return Err(Error::Invalid("draws are not columns of the frame: call draw()".into())),
            name => vec![name.replace('-', "_").parse()?],
        };
        parts.retain(|part| !quantities.contains(part));
        let start = columns.len();
        for (array, part) in (quantities.len()..).zip(&parts) {
            let names = part.column_names(values).into_iter().enumerate();
            columns.extend(names.map(|(column, name)| ResultColumn { name, array, column }));
        }
        columns[start..].sort_by_key(|result| result.column);
        quantities.extend(parts);
    }
    Ok((quantities, columns))
}

/// What stands for a value column's name in the results of a contrast: `a_minus_b` for a difference.
pub fn contrast_name(weights: &[f64], values: &[String]) -> String {
    let terms = Vec::from_iter(weights.iter().copied().zip(values).filter(|(weight, _)| *weight != 0.0));
    match terms[..] {
        [(1.0, a), (-1.0, b)] | [(-1.0, b), (1.0, a)] => format!("{a}_minus_{b}"),
        _ => "contrast".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intervals_ends_stand_side_by_side_and_nothing_comes_twice() {
        let emit = ["interval", "log-density", "lower", "log_density"];
        let (quantities, columns) = expand_emit(&emit, &["a".into(), "b".into()]).unwrap();
        assert_eq!(quantities, [Quantity::Lower, Quantity::Upper, Quantity::LogDensity]);
        assert_eq!(
            Vec::from_iter(columns.iter().map(|result| (&result.name[..], result.array, result.column))),
            [
                ("a_lower", 0, 0),
                ("a_upper", 1, 0),
                ("b_lower", 0, 1),
                ("b_upper", 1, 1),
                ("log_density", 2, 0)
            ]
        );
    }

    #[test]
    fn only_a_difference_is_named_after_its_columns() {
        let values = ["a", "b", "c"].map(String::from);
        assert_eq!(contrast_name(&[-1.0, 0.0, 1.0], &values), "c_minus_a");
        assert_eq!(contrast_name(&[1.0, -1.0, 0.5], &values), "contrast");
    }
}
