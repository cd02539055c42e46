//! One self-contained HTML page that shows whether to trust a result.
//!
//! `collect` keeps a bounded part of the rows as they stream past. Each of `sections` then asks the model for what
//! it draws, so the page's size and cost do not grow with the input.

mod collect;
mod evidence;
mod opening;
mod plot;
mod section;
mod sections;

use askama::Template;
use ndarray::Dimension;
use tweedie_batch::{Model, RowCopier, Rows, SignRates, Tally};
use tweedie_formula::output::request::{Quantity, Request};
use tweedie_kde::error::{Error, Result};

use self::collect::Collector;
use self::evidence::{Description, Evidence};
use self::plot::DOTS;
use self::section::Section;
use crate::wording::{DISCOVERY_RATE, MOST_COUNTED_COLUMNS, count, printable, shortened};

/// Warnings that are shown, and the characters of each. Thousands of groups can each have their own.
const WARNINGS: usize = 20;
const WARNING_LENGTH: usize = 1_000;

/// One HTML page that shows whether to trust a model's results for some rows. It needs the feature `report`.
///
/// It keeps a bounded sample of the rows, so they may come in any number of chunks.
///
/// ```
/// use tweedie::{Estimator, Noise, Prior, Report, Request, Rows};
///
/// let data = tweedie::simulate(&Prior::normal(0.0, 1.0)?, 1_000, &Noise::sigma(1.0), 7)?;
/// let rows = Rows::new(data.observed.view(), Noise::sigma(1.0));
/// let model = Estimator::default().fit(&rows)?;
/// let results = model.compute(&rows, &Request::new(&[]).assess(true))?;
///
/// let mut report = Report::new("lifts", &["lift".into()]);
/// report.add(&rows, &|i| format!("test {i}"))?;
/// assert!(report.into_html(&model, results.tally())?.contains("Does the model fit?"));
/// # Ok::<(), tweedie::Error>(())
/// ```
pub struct Report {
    description: Description,
    collector: Collector,
}

impl Report {
    /// A report on rows whose value columns have these names.
    pub fn new(title: &str, columns: &[String]) -> Self {
        let description = Description {
            title: title.into(),
            columns: columns.into(),
            noise: None,
            by: "group".into(),
            level: 0.95,
            are_rows_fresh: false,
            warnings: Vec::new(),
            discoveries: Vec::new(),
        };
        Self { description, collector: Collector::new() }
    }

    /// Where the noise comes from, such as "standard errors in se". By default, the noise describes itself.
    #[must_use]
    #[doc(hidden)]
    pub fn noise_in_words(mut self, words: &str) -> Self {
        self.description.noise = Some(words.into());
        self
    }

    /// What the groups' labels are called; "group" by default.
    #[must_use]
    pub fn group_name(mut self, name: &str) -> Self {
        self.description.by = name.into();
        self
    }

    /// The level of the intervals: above 0 and below 1, and 0.95 by default.
    #[must_use]
    pub fn level(mut self, level: f64) -> Self {
        self.description.level = level;
        self
    }

    /// Whether the model was fitted to other rows than these. By default it was fitted to these.
    #[must_use]
    pub fn fresh_rows(mut self, are_fresh: bool) -> Self {
        self.description.are_rows_fresh = are_fresh;
        self
    }

    /// Adds a warning of the caller's to those of the model and the rows.
    #[doc(hidden)]
    pub fn warn(&mut self, warning: &str) {
        self.description.warnings.push(warning.into());
    }

    /// Says how many rows of a column or contrast have an s-value of at most 0.05, as
    /// [`SignRates::discoveries`](crate::SignRates::discoveries) counts them.
    #[doc(hidden)]
    pub fn add_discoveries(&mut self, column: &str, rows: u64) {
        self.description.discoveries.push((column.into(), rows));
    }

    /// Takes the next chunk of rows. `name` is asked for the names of a few, by their place in the chunk.
    pub fn add<D: Dimension>(&mut self, rows: &Rows<'_, D>, name: &dyn Fn(usize) -> String) -> Result<()> {
        let chunk = RowCopier::new(self.collector.rows_seen(), rows)?;
        self.require_columns("rows have", chunk.values.ncols())?;
        self.description.noise.get_or_insert_with(|| chunk.noise_in_words());
        self.collector.add(&chunk, name);
        Ok(())
    }

    /// The page. `tally` is from computing any results for all the rows; for the estimates of error, the request
    /// should [assess](crate::Request::assess) them.
    pub fn into_html(self, model: &Model, tally: &Tally) -> Result<String> {
        self.require_columns("model has", model.dimensions())?;
        let kept = self.collector.finish();
        let evidence = Evidence::new(&self.description, model, tally, &kept)?;
        let page = Page {
            title: shortened(&self.description.title, evidence::NAME_LENGTH),
            opening: opening::paragraphs(&evidence),
            warnings: warnings(&evidence),
            sections: sections::all(&evidence)?,
            footer: footer(&evidence),
        };
        Ok(page.to_string().lines().map(|line| printable(line) + "\n").collect())
    }

    /// For the bindings: the page of rows that were added in one chunk, with their tally and their discoveries.
    #[doc(hidden)]
    pub fn of_whole_table(mut self, model: &Model, rows: &Rows<'_>) -> Result<String> {
        let is_counted = model.count_family().is_none() && model.dimensions() <= MOST_COUNTED_COLUMNS;
        let request = Request::new(if is_counted { &[Quantity::Lfsr] } else { &[] }).assess(true);
        let results = model.compute(rows, &request)?;
        if let Some(rates) = results.get(Quantity::Lfsr) {
            let mut all = SignRates::new(rates.ncols());
            all.add(rates)?;
            let columns = self.description.columns.iter().cloned();
            self.description.discoveries = columns.zip(all.discoveries(DISCOVERY_RATE)).collect();
        }
        self.into_html(model, results.tally())
    }

    fn require_columns(&self, subject: &str, columns: usize) -> Result<()> {
        match self.description.columns.len() {
            named if named == columns => Ok(()),
            named => {
                Err(Error::Invalid(format!("the report names {named} columns, but the {subject} {columns}")))
            }
        }
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    title: String,
    opening: Vec<String>,
    warnings: Vec<String>,
    sections: Vec<Section>,
    footer: String,
}

fn warnings(evidence: &Evidence) -> Vec<String> {
    let found = evidence.model.warnings().into_iter().chain(evidence.tally.warnings());
    let all: Vec<_> =
        found.map(|warning| warning.to_string()).chain(evidence.description.warnings.clone()).collect();
    let more = (all.len() > WARNINGS).then(|| format!("{} more are not shown.", all.len() - WARNINGS));
    all.iter().take(WARNINGS).map(|warning| shortened(warning, WARNING_LENGTH)).chain(more).collect()
}

/// What the plots leave out.
fn footer(evidence: &Evidence) -> String {
    let (sampled, all) = (evidence.kept.sample.len(), evidence.kept.noisy_rows);
    let mut sentences = Vec::new();
    if all == 0 {
        sentences.push("No row is a noisy measurement, so there is nothing to draw.".into());
    }
    if (sampled as u64) < all {
        let sampled = count(sampled as u64);
        sentences
            .push(format!("Plots use a random sample of {sampled} rows; the extreme rows are those of all."));
    }
    if sampled > DOTS {
        sentences.push(format!("Scatter plots show {} rows, drawn at random.", count(DOTS as u64)));
    }
    let (drawn, columns) = (evidence.kept.drawn_columns(), evidence.model.dimensions());
    if drawn < columns {
        sentences.push(format!("Only the first {drawn} of the {columns} columns have plots of their own."));
    }
    sentences.push(format!("Made by Tweedie {}.", env!("CARGO_PKG_VERSION")));
    sentences.join(" ")
}
