//! What the fit inferred about the noise.

use crate::report::evidence::Evidence;
use crate::report::section::{Section, SectionTable};
use crate::wording::rounded;

/// Of the correlations that were learned, this many of the strongest are shown.
const LISTED_PAIRS: usize = 10;

pub fn section(evidence: &Evidence) -> Section {
    let found = &evidence.model.info().inferred_noise;
    let mut rows = Vec::new();
    let mut add = |finding: &str, response: &str, size: f64| {
        rows.push(vec![finding.to_owned(), response.to_owned(), rounded(size)]);
    };
    if let Some(effect) = found.design_effect {
        add("Neighbouring rows that are worth one independent row", "The prior is less certain.", effect);
    }
    for (column, &ratio) in found.overstated.iter().flatten().enumerate().filter(|(_, ratio)| **ratio < 1.0) {
        let finding =
            format!("Sd of the central values of {}, in stated noise sds", evidence.column_name(column));
        add(&finding, "The prior allows for less noise. Each row keeps its own.", ratio);
    }
    if let Some(rule) = found.selection {
        let finding = format!("Chance that a row is in the table unless {rule}");
        add(&finding, "The prior is that of all rows, before selection.", rule.others);
    }
    if let Some(step) = found.rounding {
        add("Step to which the values were rounded", "The rounding counts as more noise.", step);
    }
    if let Some(null) = found.empirical_null {
        add("Bias of the empirical null, in standard errors", "It is taken off each value.", null.bias);
        add("Scale of the empirical null", "It multiplies each standard error.", null.scale);
    }
    if let Some(sd) = found.sd {
        add("Noise sd of every cell, from the table's eigenvalues", "Every row is denoised with it.", sd);
    }
    let matrix = found.correlation.iter().flatten().enumerate();
    let mut pairs = Vec::from_iter(matrix.flat_map(|(b, row)| (0..b).map(move |a| (a, b, row[a]))));
    pairs.sort_by(|x, y| y.2.abs().total_cmp(&x.2.abs()));
    for &(a, b, correlation) in pairs.iter().filter(|pair| pair.2 != 0.0).take(LISTED_PAIRS) {
        let finding = format!(
            "Correlation of the noise of {} and {}",
            evidence.column_name(a),
            evidence.column_name(b)
        );
        add(&finding, "It is part of every row's noise.", correlation);
    }
    let mut section = Section::new("The noise");
    section.say("The fitted rows showed this about their noise, beyond what was stated.");
    let headers = ["Finding", "How it is allowed for", "Size"].map(String::from).into();
    section.tables.extend((!rows.is_empty()).then_some(SectionTable { headers, text_columns: 2, rows }));
    section
}
