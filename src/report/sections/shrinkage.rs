//! Denoised against raw values, with the interval and the diagonal.

use tweedie_batch::Row;
use tweedie_kde::error::Result;

use crate::report::evidence::{Answer, Column, Evidence, Measurement, Sorted, sweep};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLUE, DOTS, GREEN, GREY, ORANGE, PALETTE, Plot, SCATTER_REACH, Shape};
use crate::report::section::Section;
use crate::wording::{rounded, shortened};

/// Segments of a curve.
const STEPS: usize = 160;

/// In several dimensions, the intervals of about this many rows are drawn.
const WHISKERS: usize = 30;

/// Rows have about the same noise if their ranks by it differ by less than this share of the rows.
const NEIGHBOURS: f64 = 0.2;

/// What the model makes of each raw value, for rows like this one.
struct Curve<'a> {
    like: &'a Row,
    colour: &'static str,
    legend: String,
    /// The raw values that it spans.
    span: (f64, f64),
    with_band: bool,
}

pub fn section(evidence: &Evidence) -> Result<Section> {
    let mut section = Section::new("Denoised against raw");
    section.say(
        "A row on the dashed diagonal keeps its raw value. The further from it, the more of the raw value is \
         put down to noise.",
    );
    for column in &evidence.columns {
        let values = column.sorted(|m| m.value);
        let x = Axis::around(format!("raw {}", column.name), values.bulk(SCATTER_REACH));
        let mut y = x.clone();
        y.title = format!("denoised {}", column.name);
        let mut plot = Plot::new("shrinkage", &column.name, x.clone(), y).sized(evidence.plot_size());
        plot.diagonal("no change");
        let dot = |m: &Measurement| (m.value, m.mean);
        if evidence.model.dimensions() > 1 {
            plot.draw(Shape::Cloud, GREY, "rows", column.sample.iter().take(DOTS).map(dot));
            plot.draw(Shape::Strokes, BLUE, evidence.interval(), whiskers(evidence, column, &x)?);
        } else {
            let curves = curves(evidence, column, &x, &mut section);
            super::groups::draw_rows(column, &mut plot, dot);
            for curve in &curves {
                trace(evidence, curve, &mut plot)?;
            }
        }
        section.note_outside(&column.name, values.0.iter().filter(|&&value| !x.contains(value)).count());
        section.show(&plot);
    }
    if evidence.model.dimensions() > 1 {
        section.say(
            "Each value also borrows from the other columns of its row, so the rows lie on no one curve.",
        );
    }
    Ok(section)
}

/// Chooses the curves of a 1-D plot, and tells the reader what they are.
fn curves<'a>(evidence: &Evidence, column: &Column<'a>, x: &Axis, section: &mut Section) -> Vec<Curve<'a>> {
    let interval = evidence.interval();
    let by_noise = |rows: &[Measurement<'a>], share: f64| {
        let se = Sorted::new(rows.iter().map(|m| m.se)).quantile(share);
        rows.iter().find(|m| m.se == se).unwrap_or(&rows[0]).row
    };
    let span = |rows: &mut dyn Iterator<Item = &Measurement>| {
        let values = Sorted::new(rows.map(|m| m.value));
        (values.quantile(0.0).max(x.low), values.quantile(1.0).min(x.high))
    };
    if evidence.has_covariates() {
        section
            .say("Each row is pulled towards what its covariates predict, so the rows lie on no one curve.");
        return Vec::new();
    }
    if evidence.model.is_grouped() {
        section.say(format!(
            "Each curve is for one of the largest groups, at that group's median noise. The band is the {interval} \
             for the true value in the first."
        ));
        let groups = column.largest_groups(PALETTE.len()).into_iter().zip(PALETTE);
        let curves = groups.map(|((label, rows), colour)| Curve {
            like: by_noise(&rows, 0.5),
            colour,
            legend: super::groups::legend(evidence, label),
            span: span(&mut rows.iter()),
            with_band: colour == PALETTE[0],
        });
        return curves.collect();
    }
    let typical = by_noise(&column.sample, 0.5);
    let mut curves = vec![Curve {
        like: typical,
        colour: BLUE,
        legend: "denoised".into(),
        span: (x.low, x.high),
        with_band: true,
    }];
    if !column.noise_varies() {
        section.say(format!("The band is the {interval} for the true value."));
        return curves;
    }
    section.say(format!(
        "Noisier rows move further. The curves are for a precise, a median and a noisy row (the 10th, 50th and \
         90th percentiles of the standard error); the band is the median row's {interval} for the true value."
    ));
    let legend = |kind: &str, row: &Row| shortened(&format!("{kind} (se {})", rounded(row.se[0])), 40);
    curves[0].legend = legend("median", typical);
    // A curve stops where rows with about its noise do; beyond them, it would show what happens to no row.
    let se = column.sorted(|m| m.se);
    let span_near = |share: f64| {
        let alike = se.quantile((share - NEIGHBOURS).max(0.0))..=se.quantile((share + NEIGHBOURS).min(1.0));
        span(&mut column.sample.iter().filter(|m| alike.contains(&m.se)))
    };
    curves[0].span = span_near(0.5);
    for (share, kind, colour) in [(0.1, "precise", GREEN), (0.9, "noisy", ORANGE)] {
        let like = by_noise(&column.sample, share);
        curves.push(Curve {
            like,
            colour,
            legend: legend(kind, like),
            span: span_near(share),
            with_band: false,
        });
    }
    curves
}

fn trace(evidence: &Evidence, curve: &Curve, plot: &mut Plot) -> Result<()> {
    let raw = Axis::exact("", curve.span).grid(STEPS);
    let answers = evidence.ask(&Vec::from_iter(sweep(curve.like, 0, &raw)))?;
    let along = |part: fn(&Answer) -> f64| Vec::from_iter(answers.iter().map(part));
    plot.draw(Shape::Line, curve.colour, &curve.legend, raw.iter().copied().zip(along(|a| a.mean)));
    if curve.with_band {
        plot.band(curve.colour, evidence.interval(), &raw, &along(|a| a.lower), &along(|a| a.upper));
    }
    Ok(())
}

/// The ends of the intervals of a few rows, spread along the axis.
fn whiskers(evidence: &Evidence, column: &Column, x: &Axis) -> Result<Vec<(f64, f64)>> {
    let edges = x.grid(WHISKERS);
    let drawn = &column.sample[..column.sample.len().min(DOTS)];
    let chosen =
        edges.windows(2).filter_map(|cell| drawn.iter().find(|m| (cell[0]..cell[1]).contains(&m.value)));
    let (rows, j) = (Vec::from_iter(chosen.map(|m| m.row.clone())), column.index);
    let answers = evidence.ask(&rows)?;
    let ends = |(row, answer): (&Row, &Answer)| [answer.lower, answer.upper].map(|end| (row.values[j], end));
    Ok(rows.iter().zip(answers.column(j)).flat_map(ends).collect())
}
