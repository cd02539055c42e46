//! The groups: their table, and their colours and names in plots.

use tweedie_batch::Model;

use crate::report::evidence::{Column, Evidence, Measurement, NAME_LENGTH, prior_moments};
use crate::report::plot::{DOTS, GREY, PALETTE, Plot, Point, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{count, percent, rounded, shortened, with_unit};

/// Groups past the largest this many are only counted.
const LISTED: usize = 200;

/// A group's name in a legend, where a bare "1" would say nothing.
pub fn legend(evidence: &Evidence, label: &str) -> String {
    format!("{} = {}", shortened(&evidence.description.by, 16), shortened(label, 24))
}

/// Draws the rows as dots. Those of the largest groups get the colours of the palette, in order of size.
pub fn draw_rows(column: &Column, plot: &mut Plot, dot: impl Fn(&Measurement) -> Point) {
    let largest = column.largest_groups(PALETTE.len());
    let colour_of = |m: &Measurement| {
        let rank = largest.iter().position(|(label, _)| Some(*label) == m.row.group.as_deref());
        rank.map_or(GREY, |rank| PALETTE[rank])
    };
    let others = if largest.is_empty() { "rows" } else { "other groups" };
    for colour in [GREY].into_iter().chain(PALETTE) {
        let rows = column.sample.iter().take(DOTS).filter(|m| colour_of(m) == colour);
        plot.draw(Shape::Cloud, colour, if colour == GREY { others } else { "" }, rows.map(&dot));
    }
}

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("The groups");
    let Some(by) = evidence.by() else { return section };
    let mut groups: Vec<_> = evidence.model.groups().collect();
    let own_rows: u64 = groups.iter().map(|(_, fit)| fit.info().rows_used).sum();
    section.say(format!(
        "Groups with a prior of their own: {}. The smaller a group, the more it borrows from the others.",
        count(groups.len() as u64)
    ));
    if groups.len() > LISTED {
        section.say(format!("These are the {LISTED} largest."));
    }
    let pooled_rows = evidence.model.info().rows_used.saturating_sub(own_rows);
    if pooled_rows > 0 {
        let rows = count(pooled_rows);
        section.say(format!("Rows in other groups, which use the fit of all rows together: {rows}."));
    }
    if evidence.model.dimensions() > 1 {
        section.note(format!("The prior is that of {}.", evidence.column_name(0)));
    }
    groups.sort_by_key(|(_, fit)| std::cmp::Reverse(fit.info().rows_used));
    groups.truncate(LISTED);
    groups.push(("All rows together", evidence.model));
    let headers =
        ["Rows used", "Kernels", "Prior mean", "Prior sd", "Noise trend", "Error removed", "Warnings"];
    section.tables.push(SectionTable {
        headers: [shortened(by, NAME_LENGTH)].into_iter().chain(headers.map(String::from)).collect(),
        text_columns: 1,
        rows: groups.into_iter().map(|(label, fit)| cells(label, fit)).collect(),
    });
    section
}

fn cells(label: &str, fit: &Model) -> Vec<String> {
    let info = fit.info();
    let (mean, sd) = prior_moments(fit, 0, None);
    let removed = info.assessment.as_ref().map(|error| 1.0 - error.posterior_variance / error.error_before);
    vec![
        shortened(label, NAME_LENGTH),
        count(info.rows_used),
        count(info.kernels as u64),
        with_unit(mean, sd / 100.0),
        rounded(sd),
        if info.noise_trend.is_some() { "yes" } else { "no" }.into(),
        percent(removed.unwrap_or(f64::NAN)),
        fit.warnings().len().to_string(),
    ]
}
