//! Every column at a glance, where there are more than the other sections draw.

use ndarray::Array1;

use super::quantiles::normal_score;
use crate::report::evidence::{Evidence, Sorted};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLACK, BLUE, Plot, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{count, percent, with_unit};

/// Columns that are listed by name.
const LISTED: usize = 10;

/// One column's figures, over the sampled rows in which it is a noisy measurement.
struct Figures {
    index: usize,
    rows: usize,
    removed: f64,
    z_mean: f64,
    z_sd: f64,
}

impl Figures {
    fn new(evidence: &Evidence, index: usize) -> Option<Self> {
        let sample = evidence.measurements(index);
        let z = Array1::from_iter(sample.iter().map(|m| normal_score(m.predictive_quantile)));
        let left = Sorted::new(sample.iter().map(|m| (m.sd / m.se).powi(2))).quantile(0.5);
        let z_mean = z.mean().filter(|mean| mean.is_finite())?;
        Some(Self { index, rows: sample.len(), removed: 1.0 - left, z_mean, z_sd: z.std(0.0) })
    }

    /// How far the z-scores are from standard normal: twice the log likelihood ratio of their own normal law.
    fn misfit(&self) -> f64 {
        let variance = self.z_sd.powi(2);
        self.rows as f64 * (self.z_mean.powi(2) + variance - 1.0 - variance.ln())
    }
}

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("All the columns");
    let d = evidence.model.dimensions();
    if d <= evidence.kept.drawn_columns() {
        return section;
    }
    let mut columns: Vec<_> = (0..d).filter_map(|index| Figures::new(evidence, index)).collect();
    if columns.is_empty() {
        return section;
    }
    section.say(
        "Each dot is a column. The first plot shows how much of the median row's squared error is estimated to be \
         removed. The second shows the sd of the column's z-scores, which is near 1 if the model fits it. The table \
         lists the columns whose z-scores are furthest from standard normal.",
    );
    section.show(&plot("Error removed", "% removed", &columns, |column| 100.0 * column.removed, 0.0));
    section.show(&plot("Fit", "sd of z", &columns, |column| column.z_sd, 1.0));

    columns.sort_by(|a, b| b.misfit().total_cmp(&a.misfit()));
    let cells = |column: &Figures| {
        let [mean, sd] = [column.z_mean, column.z_sd].map(|figure| with_unit(figure, 0.01));
        vec![evidence.column_name(column.index), count(column.rows as u64), mean, sd, percent(column.removed)]
    };
    let headers = ["Column", "Rows sampled", "Mean z (expect 0)", "Sd of z (expect 1)", "Error removed"];
    let rows = columns.iter().take(LISTED).map(cells).collect();
    section.tables.push(SectionTable { headers: headers.map(String::from).into(), text_columns: 1, rows });
    section
}

/// One figure for each column, with a dashed line at `reference`.
fn plot(title: &str, label: &str, columns: &[Figures], figure: fn(&Figures) -> f64, reference: f64) -> Plot {
    let dots: Vec<_> = columns.iter().map(|column| (column.index as f64 + 1.0, figure(column))).collect();
    let heights = Sorted::new(dots.iter().map(|dot| dot.1).chain([reference]));
    let x = Axis::around("column, counted from 1", (1.0, dots[dots.len() - 1].0));
    let y = Axis::around(label, (heights.quantile(0.0), heights.quantile(1.0)));
    let mut plot = Plot::new("columns", title, x.clone(), y).sized((500.0, 320.0));
    plot.draw(Shape::Dashes, BLACK, "", [(x.low, reference), (x.high, reference)]);
    plot.draw(Shape::Cloud, BLUE, "", dots);
    plot
}
