//! The highest and lowest rows, before and after, which is where selection bias shows.

use tweedie_kde::error::Result;

use crate::report::collect::Extreme;
use crate::report::evidence::{Answer, Column, Evidence, NAME_LENGTH, Sorted};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLACK, BLUE, Plot, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{shortened, with_unit};

/// Pixels for each row of a plot, and for its title, legend and axis.
const LINE: f64 = 19.0;
const SURROUND: f64 = 110.0;

/// Characters of a row's name beside a plot; the table has more of it.
const LABEL_LENGTH: usize = 26;

pub fn section(evidence: &Evidence) -> Result<Section> {
    let mut section = Section::new("The most extreme rows");
    section.say(
        "Rows that are picked for their extreme raw values were, on average, also lucky or unlucky. Denoising \
         takes that selection bias out.",
    );
    for column in &evidence.columns {
        let j = column.index;
        let mut listed = Vec::new();
        let mut sentences = Vec::new();
        for end in evidence.kept.ends.iter().filter(|end| end.column == j && !end.rows.is_empty()) {
            let answers =
                evidence.ask(&Vec::from_iter(end.rows.iter().map(|extreme| extreme.row.clone())))?;
            let mut rows: Vec<_> = end.rows.iter().zip(answers.column(j).to_vec()).collect();
            sentences.push(averages(column, &rows, if end.sign > 0.0 { "highest" } else { "lowest" }));
            if end.sign < 0.0 {
                rows.reverse();
            }
            listed.push(rows);
        }
        if !listed.is_empty() {
            section.say(sentences.join(" "));
            for (rows, end) in listed.iter().zip(["Highest", "Lowest"]) {
                section.show(&plot(evidence, column, rows, end));
            }
            section.tables.push(table(evidence, column, &listed.concat()));
        }
    }
    Ok(section)
}

fn averages(column: &Column, rows: &[(&Extreme, Answer)], end: &str) -> String {
    let n = rows.len() as f64;
    let raw = rows.iter().map(|(extreme, _)| extreme.row.values[column.index]).sum::<f64>() / n;
    let denoised = rows.iter().map(|(_, answer)| answer.mean).sum::<f64>() / n;
    let unit = Sorted::new(rows.iter().map(|(_, answer)| answer.sd)).quantile(0.5) / 10.0;
    let (raw, denoised) = (with_unit(raw, unit), with_unit(denoised, unit));
    format!("The {n} {end} in {} average {raw} raw, and {denoised} denoised.", column.name)
}

fn plot(evidence: &Evidence, column: &Column, rows: &[(&Extreme, Answer)], end: &str) -> Plot {
    let raw = |extreme: &Extreme| extreme.row.values[column.index];
    let ends = Sorted::new(rows.iter().flat_map(|(extreme, a)| [raw(extreme), a.mean, a.lower, a.upper]));
    let x = Axis::around(&column.name, (ends.quantile(0.0), ends.quantile(1.0)));
    let y = Axis::list(rows.iter().map(|(extreme, _)| shortened(&extreme.name, LABEL_LENGTH)));
    let size = (500.0, SURROUND + LINE * rows.len() as f64);
    let mut plot = Plot::new("extremes", format!("{end} in {}", column.name), x, y).sized(size);
    let lines = || rows.iter().enumerate().map(|(i, (extreme, answer))| (-(i as f64), raw(extreme), answer));
    plot.draw(Shape::Dots, BLACK, "raw", lines().map(|(y, raw, _)| (raw, y)));
    plot.draw(Shape::Dots, BLUE, "denoised", lines().map(|(y, _, answer)| (answer.mean, y)));
    plot.draw(
        Shape::Strokes,
        BLUE,
        evidence.interval(),
        lines().flat_map(|(y, _, a)| [(a.lower, y), (a.upper, y)]),
    );
    plot
}

fn table(evidence: &Evidence, column: &Column, rows: &[(&Extreme, Answer)]) -> SectionTable {
    let mut headers = vec!["Row".to_string()];
    headers.extend(evidence.by().map(|by| shortened(by, NAME_LENGTH)));
    let text_columns = headers.len();
    headers.extend([
        format!("Raw {}", column.name),
        "Noise sd".into(),
        "Denoised".into(),
        "Posterior sd".into(),
    ]);
    headers.push(evidence.interval());
    // One number of decimals for all, so that the digits line up.
    let unit = Sorted::new(rows.iter().map(|(_, answer)| answer.sd)).quantile(0.25) / 10.0;
    let cells = |(extreme, answer): &(&Extreme, Answer)| {
        let (row, j) = (&extreme.row, column.index);
        let words = [&extreme.name].into_iter().chain(&row.group).map(|text| shortened(text, NAME_LENGTH));
        let numbers =
            [row.values[j], row.se[j], answer.mean, answer.sd].map(|number| with_unit(number, unit));
        let interval = format!("{} to {}", with_unit(answer.lower, unit), with_unit(answer.upper, unit));
        words.chain(numbers).chain([interval]).collect()
    };
    SectionTable { headers, text_columns, rows: rows.iter().map(cells).collect() }
}
