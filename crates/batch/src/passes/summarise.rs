//! The first pass over the rows.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::Dimension;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::summary::runs::{Runs, Score};
use tweedie_kde::data::summary::{Observations, Sketch};
use tweedie_kde::error::{Error, Result};
use tweedie_kde::noise::{InferredNoise, Unstated, dependence, steep_trend};
use tweedie_kde::progress::Progress;
use tweedie_kde::settings::{Method, Settings};

use crate::input::covariates::{Encoder, Given};
use crate::input::reader::Reader;
use crate::input::rows::Rows;
use crate::model::fit::Fit;
use crate::model::groups::GroupFitter;
use crate::model::{Model, estimator};
use crate::passes::blocks;
use crate::passes::group_sketches::GroupSketches;

/// Rows that one thread summarises at a time: enough to repay the merge.
const BLOCK: usize = 1 << 16;
const BLOCK_VALUES: usize = 1 << 20;
/// Blocks summarised before their sum joins the whole, which bounds the memory in flight.
const WAVE: usize = 32;
/// Bytes mean the same only to the version that wrote them. Release 1 wrote no layout; raise it whenever the
/// layout changes and the version does not.
const STAMP: &str = concat!("tweedie-summary ", env!("CARGO_PKG_VERSION"), " layout 5\n");

/// All that a fit needs to know of any number of rows, in bounded memory for each group.
///
/// Add chunks one after another, or summarise them apart and [`merge`](Self::merge) the summaries.
/// After an error it may hold only some of the rows, and should be dropped.
#[derive(Clone, Debug)]
pub struct Summary {
    settings: Settings,
    sketches: Option<Sketches>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sketches {
    pooled: Sketch,
    groups: Option<GroupSketches>,
    covariates: Vec<Covariate>,
    runs: Runs,
    unstated: Unstated,
}

impl Summary {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, sketches: None }
    }

    /// Adds a chunk. All chunks have the same columns and the same kind of noise.
    pub fn add<D: Dimension>(&mut self, rows: &Rows<'_, D>) -> Result<()> {
        let rows_before = self.sketches.as_ref().map_or(0, |sketches| sketches.pooled.counts.total());
        self.add_from(Reader::after(rows_before, rows)?)
    }

    fn add_from(&mut self, mut reader: Reader<'_>) -> Result<()> {
        estimator::check(&self.settings)?;
        estimator::check_rows(self.settings.method, &reader)?;
        estimator::check_empirical_null(&self.settings, &reader)?;
        estimator::check_selection(&self.settings, &reader)?;
        if self.settings.method == Method::Kde {
            reader = reader.for_density("the kde method")?;
        } else if self.settings.method != Method::Deconv {
            reader.require_few_columns(&format!("the {} method", self.settings.method))?;
        }
        let pooled = Sketch::new(&self.settings, reader.dimensions(), reader.form.clone())
            .with_covariates(reader.covariates.len());
        let covariates: Vec<Covariate> = reader.covariates.iter().map(Given::unseen).collect();
        // Groups have samples of their own.
        let are_labels = covariates.iter().map(|one| one.levels().is_some() && reader.groups.is_none());
        let pooled = pooled.with_levels(&Vec::from_iter(are_labels));
        let empty = Sketches {
            pooled,
            groups: reader.groups.map(|_| GroupSketches::default()),
            covariates,
            runs: Runs::default(),
            unstated: reader.unstated,
        };
        let whole = self.sketches.get_or_insert_with(|| empty.clone());
        whole.require_like(&empty)?;
        whole.merge_covariates(reader.covariates.par_iter().map(Given::seen).collect())?;
        let encoder = Encoder::for_summary(reader.covariates);
        // A sample turns most rows away, but only those of the waves after its first.
        let block = BLOCK.min(BLOCK_VALUES / reader.dimensions());
        let wave = block * if whole.pooled.has_sample() { 4 } else { WAVE };
        for start in (0..reader.len()).step_by(wave) {
            let rows = start..reader.len().min(start + wave);
            let summarise = |rows, ()| summarise(&reader, &encoder, rows, whole.pooled.blank());
            let wave = blocks::reduce(rows.clone(), block, (), &summarise, &Sketch::merge)?;
            whole.pooled.merge(wave)?;
            if let (Some(sketches), Some(groups)) = (&mut whole.groups, reader.groups) {
                sketches.add((groups, rows), &empty.pooled, |sketch, rows| {
                    add_rows(&reader, &encoder, rows.iter().copied(), sketch)
                })?;
            }
        }
        whole.runs.offer(reader.number(0), reader.len(), |rows, run| scores(&reader, rows, run))
    }

    /// Adds the rows of a summary that was made with the same settings.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        if self.settings != other.settings {
            return Err(Error::Invalid("summaries made with different settings cannot be merged".into()));
        }
        match (&mut self.sketches, other.sketches) {
            (Some(whole), Some(part)) => whole.require_like(&part).and_then(|()| whole.merge(part))?,
            (None, part) => self.sketches = part,
            (_, None) => {}
        }
        Ok(())
    }

    /// Fits a model to the rows so far.
    ///
    /// With the `deconv` method, groups borrow strength from one another. With another, a group of fewer than 10
    /// usable rows gets no fit of its own, but that of all groups together.
    pub fn fit(&self) -> Result<Model> {
        self.fit_watched(&Progress::new())
    }

    /// [`fit`](Self::fit), which another thread can cancel.
    pub fn fit_watched(&self, progress: &Progress) -> Result<Model> {
        estimator::check(&self.settings)?;
        let Sketches { pooled, groups, covariates, runs, unstated } =
            self.sketches.as_ref().ok_or_else(|| Error::Data("there are no rows to fit".into()))?;
        let (settings, stated) = (&self.settings, Observations::with_covariates(pooled, covariates)?);
        let (inferred, observations) = InferredNoise::of(stated, *unstated, runs, settings, progress)?;
        let fitted_rows = inferred.for_fitting(&observations);
        let fit_with = |settings| tweedie_kde::estimators::fit(&fitted_rows, settings, progress);
        let (mut outcome, mut settings) = (fit_with(settings)?, settings);
        let without_trend = Settings { noise_trend: false, ..settings.clone() };
        if let Some(warning) = steep_trend::warning(&outcome.estimate, &fitted_rows) {
            (outcome, settings) = (fit_with(&without_trend)?, &without_trend);
            outcome.warnings.push(warning);
        }
        let fitter = GroupFitter { settings, covariates, noise: &inferred, progress };
        let mut groups =
            groups.as_ref().map(|groups| fitter.fit(groups.sorted(), &fitted_rows, &outcome)).transpose()?;
        let mut fit = Fit::concluding(outcome, &observations, settings.method, covariates, progress)?;
        groups.iter().for_each(|groups| fit.take_in(groups));
        fit.info.inferred_noise.selection = inferred.selection;
        for fit in groups.iter_mut().flat_map(BTreeMap::values_mut).chain([&mut fit]) {
            let mut own = inferred.clone();
            own.selection = fit.info.inferred_noise.selection;
            fit.warnings.retain(|warning| !own.explains(warning));
            fit.info.inferred_noise = own;
        }
        fit.warnings.extend(inferred.warnings(settings, &pooled.form));
        let noise = inferred.shared(&pooled.form);
        Ok(Model::with_covariates(settings.method, pooled.dimensions, noise, covariates.clone(), fit, groups))
    }

    /// Bytes for sending to another process that runs the same version. To keep a fit, save its model.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(&(&self.settings, &self.sketches), STAMP.into())
            .expect("a summary holds only plain data")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let body = bytes.strip_prefix(STAMP.as_bytes());
        let body =
            body.ok_or_else(|| Error::Model("this is not a summary from this version of tweedie".into()))?;
        let summary = postcard::from_bytes(body).ok().map(|(settings, sketches)| Self { settings, sketches });
        let is_intact =
            |summary: &Self| summary.sketches.as_ref().is_none_or(|all| all.is_intact(&summary.settings));
        summary.filter(is_intact).ok_or_else(|| Error::Model("the summary is damaged".into()))
    }
}

fn summarise(
    reader: &Reader<'_>,
    encoder: &Encoder<'_>,
    rows: Range<usize>,
    mut sketch: Sketch,
) -> Result<Sketch> {
    reader.check_weights(rows.clone())?;
    let is_plain = reader.weights.is_none() && !sketch.has_sample();
    match is_plain.then(|| reader.ordinary_slices(rows.clone())).flatten() {
        Some([values, se]) => sketch.add_slices(&values, &se),
        None => add_rows(reader, encoder, rows.clone(), &mut sketch)?,
    }
    reader.check_covariates(rows.clone())?;
    reader.advance(rows.len())?;
    Ok(sketch)
}

/// Each run looks at one of the columns, in turn.
fn scores(reader: &Reader<'_>, rows: Range<usize>, run: u64) -> Result<Vec<Score>> {
    let (a, mut scores) = ((run % reader.dimensions() as u64) as usize, Vec::with_capacity(rows.len()));
    reader.read(rows, |row, values, noise| {
        let value = if reader.weight(row) > 0.0 { values[a] } else { f64::NAN };
        scores.push(dependence::score(&reader.form, a, value, noise));
    })?;
    Ok(scores)
}

fn add_rows(
    reader: &Reader<'_>,
    encoder: &Encoder<'_>,
    rows: impl Iterator<Item = usize>,
    sketch: &mut Sketch,
) -> Result<()> {
    let mut scratch = Vec::new();
    reader.read(
        rows,
        #[inline(always)]
        |row, values, noise| {
            let (number, weight) = (reader.number(row), reader.weight(row));
            if sketch.add(number, values, noise, weight) && sketch.wants(number, values, weight) {
                scratch.clear();
                scratch.extend_from_slice(noise);
                encoder.append(row, &mut scratch);
                sketch.sample(number, values[0], &scratch, weight);
            }
        },
    )
}

impl Sketches {
    fn merge(&mut self, other: Self) -> Result<()> {
        self.pooled.merge(other.pooled)?;
        self.runs.merge(other.runs);
        self.merge_covariates(other.covariates)?;
        self.groups.iter_mut().zip(other.groups).try_for_each(|(groups, more)| groups.merge(more))
    }

    fn merge_covariates(&mut self, more: Vec<Covariate>) -> Result<()> {
        self.covariates.iter_mut().zip(more).try_for_each(|(covariate, more)| covariate.merge(more))
    }

    fn require_like(&self, other: &Self) -> Result<()> {
        let difference = if self.pooled.dimensions != other.pooled.dimensions {
            "their number of columns"
        } else if self.pooled.form != other.pooled.form
            || (self.unstated == Unstated::Sd) != (other.unstated == Unstated::Sd)
        {
            "their shared noise, or in how they give their noise"
        } else if self.groups.is_some() != other.groups.is_some() {
            "whether they are grouped"
        } else if self.covariates.len() != other.covariates.len()
            || !self.covariates.iter().zip(&other.covariates).all(|(own, other)| own.is_like(other))
        {
            "the names, order or kinds of their covariates"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("the chunks of one fit differ in {difference}")))
    }

    fn is_intact(&self, settings: &Settings) -> bool {
        let pooled = &self.pooled;
        let is_intact = |sketch: &Sketch| {
            (&sketch.settings, sketch.dimensions, &sketch.form) == (settings, pooled.dimensions, &pooled.form)
                && sketch.is_intact(self.covariates.len())
        };
        is_intact(pooled) && self.groups.iter().all(|groups| groups.is_intact(is_intact))
    }
}
