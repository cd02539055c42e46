//! Raw and denoised rows side by side, two columns at a time.

use crate::report::evidence::{Column, Evidence};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLUE, DOTS, GREY, Plot, Shape};
use crate::report::section::Section;

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("Columns in pairs");
    section.say(
        "The same rows on the same axes, before and after. Denoised values lie closer together than the true \
         values do, since each is an average over what its row might be: do not measure spread on them.",
    );
    let axis = |column: &Column| Axis::around(&column.name, column.sorted(|m| m.value).bulk(1.0));
    for (i, across) in evidence.columns.iter().enumerate() {
        for up in &evidence.columns[i + 1..] {
            let (a, b) = (across.index, up.index);
            let rows = evidence.kept.sample.iter().zip(evidence.means.rows());
            let complete = rows.filter(|(row, _)| row.values[a].is_finite() && row.values[b].is_finite());
            let (raw, denoised): (Vec<_>, Vec<_>) = complete
                .take(DOTS)
                .map(|(row, means)| ((row.values[a], row.values[b]), (means[a], means[b])))
                .unzip();
            for (title, colour, points) in [("Raw", GREY, raw), ("Denoised", BLUE, denoised)] {
                let mut plot = Plot::new("pair", title, axis(across), axis(up)).sized((500.0, 440.0));
                plot.draw(Shape::Cloud, colour, "", points);
                section.show(&plot);
            }
        }
    }
    section
}
