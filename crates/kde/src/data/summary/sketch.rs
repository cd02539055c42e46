//! The summary as it is gathered, row by row.

use serde::{Deserialize, Serialize};

use super::count_histogram::CountHistogram;
use super::df_histogram::DfHistogram;
use super::histogram::{self, Grid, Histogram};
use super::level_sample::LevelSample;
use super::moments::Moments;
use super::sample::Sample;
use crate::data::MAX_DIMENSIONS;
use crate::data::points::NoiseForm;
use crate::data::row_kinds::{RowCounts, RowKind};
use crate::error::{Error, Result};
use crate::settings::{Method, Settings};

/// The counts that are enough to show how their rates follow their size.
const MOST_SIZED_ROWS: usize = 1 << 15;
/// The bound on a 1-D summary.
pub(super) const MOST_CELLS: usize = 1 << 17;
/// A 1-D KDE of a named bandwidth is never coarsened, and is refused past this many cells.
const MOST_KDE_CELLS: usize = 1 << 21;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Body {
    Line(Histogram),
    Space(Sample),
    Estimated(DfHistogram),
    Counts(Box<CountHistogram>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sketch {
    pub settings: Settings,
    pub dimensions: usize,
    pub form: NoiseForm,
    pub counts: RowCounts,
    /// The sum of the usable rows' weights.
    pub weight: f64,
    /// Cells whose value and standard error are both 0.
    pub(super) zero_rows: u64,
    pub(super) body: Body,
    /// Of the complete rows, where `gaussian` can use more than the sample.
    pub(super) moments: Option<Moments>,
    /// Rows with their noise and then their covariates, if they have any.
    pub(super) covariate_sample: Option<Sample>,
    /// More of those rows, if some covariates are labels.
    pub(super) level_sample: Option<Box<LevelSample>>,
}

impl Sketch {
    pub fn new(settings: &Settings, dimensions: usize, form: NoiseForm) -> Self {
        let body = match (dimensions, &form) {
            (_, NoiseForm::Estimated) => Body::Estimated(DfHistogram::default()),
            (_, &NoiseForm::Counts(family)) => Body::Counts(Box::new(CountHistogram::new(family))),
            (1, _) => Body::Line(Histogram::new(grid(settings, form.shared().map(|noise| noise[(0, 0)])))),
            _ => Body::Space(Sample::new(dimensions, form.width(dimensions), settings.seed)),
        };
        let wants_moments = settings.method == Method::Gaussian && dimensions > 1 && form.shared().is_some();
        let moments = wants_moments.then(|| Moments::new(dimensions));
        Self {
            settings: settings.clone(),
            dimensions,
            form,
            counts: RowCounts::default(),
            weight: 0.0,
            zero_rows: 0,
            body,
            moments,
            covariate_sample: None,
            level_sample: None,
        }
    }

    /// For rows that have this many covariates, which they may only in 1-D. The size of a count is always one.
    pub fn with_covariates(self, count: usize) -> Self {
        let has_size = matches!(self.form, NoiseForm::Counts(_)) && self.settings.noise_trend;
        let mut sample = Sample::with_covariates(self.form.width(1) + count, self.settings.seed);
        sample.capacity = if count == 0 { MOST_SIZED_ROWS } else { sample.capacity };
        Self { covariate_sample: (count > 0 || has_size).then_some(sample), ..self }
    }

    /// Whether it keeps a [sample](Self::sample) of rows with their covariates.
    pub fn has_sample(&self) -> bool {
        self.covariate_sample.is_some()
    }

    /// With the rows of the small levels of those covariates that are labels.
    pub fn with_levels(self, are_labels: &[bool]) -> Self {
        let first = self.form.width(1);
        let labels = (first..).zip(are_labels).filter(|pair| *pair.1).map(|pair| pair.0);
        let sample = || Box::new(LevelSample::new(first + are_labels.len(), labels));
        Self { level_sample: are_labels.contains(&true).then(sample), ..self }
    }

    /// An empty sketch that is meant to be merged into this one.
    pub fn blank(&self) -> Self {
        let mut blank = Self::new(&self.settings, self.dimensions, self.form.clone());
        if let Body::Space(sample) = &self.body {
            blank.body = Body::Space(sample.blank());
        }
        blank.covariate_sample = self.covariate_sample.as_ref().map(Sample::blank);
        blank.level_sample = self.level_sample.as_ref().map(|sample| Box::new(sample.blank()));
        blank
    }

    /// Whether its parts agree, which they may not in one that was read from bytes.
    pub fn is_intact(&self, covariates: usize) -> bool {
        let d = self.dimensions;
        let body_fits = match &self.body {
            Body::Estimated(histogram) => {
                d == 1 && self.form == NoiseForm::Estimated && histogram.is_intact()
            }
            Body::Counts(histogram) => {
                d == 1 && self.form == NoiseForm::Counts(histogram.family) && histogram.is_intact()
            }
            _ if matches!(self.form, NoiseForm::Estimated | NoiseForm::Counts(_)) => false,
            Body::Line(histogram) => {
                d == 1
                    && histogram.grid == grid(&self.settings, self.form.shared().map(|noise| noise[(0, 0)]))
            }
            Body::Space(sample) => {
                (2..=MAX_DIMENSIONS).contains(&d) && sample.is_intact(d, self.form.width(d))
            }
        };
        let sample_fits = |sample: &Sample| d == 1 && sample.is_intact(1, self.form.width(1) + covariates);
        body_fits
            && self.covariate_sample.as_ref().map_or(covariates == 0, sample_fits)
            && self
                .level_sample
                .as_ref()
                .is_none_or(|sample| sample.is_intact(self.form.width(1) + covariates))
            && self.form.shared().is_none_or(|noise| noise.size() == d && noise.is_covariance())
    }

    /// Adds the row with this number, which stands for `weight` rows. Its numbers are as
    /// [`Points`](crate::data::points::Points) holds them. Says whether it is usable.
    #[inline(always)]
    pub fn add(&mut self, row: u64, values: &[f64], noise: &[f64], weight: f64) -> bool {
        let variance = |a| self.form.entry(a, a, |position| noise[position]);
        let kind = RowKind::of(values.iter().enumerate().map(|(a, &value)| (value, variance(a), f64::MAX)));
        let kind = match kind {
            RowKind::Usable if weight == 0.0 => RowKind::Uninformative,
            RowKind::Exact if self.form.is_single(|at| noise[at]) => RowKind::Uninformative,
            kind => kind,
        };
        self.counts.add(kind, 1);
        if matches!(self.form, NoiseForm::Diagonal | NoiseForm::Full) {
            self.zero_rows +=
                (0..values.len()).filter(|&a| values[a] == 0.0 && variance(a) == 0.0).count() as u64;
        }
        if kind == RowKind::Usable {
            self.weight += weight;
            match &mut self.body {
                Body::Line(histogram) => histogram.add(values[0], variance(0), weight),
                Body::Space(sample) => sample.add(row, values, noise, weight),
                Body::Estimated(histogram) => histogram.add(values[0], noise[0], noise[1], weight),
                Body::Counts(histogram) => histogram.add(noise[1], noise[2], weight),
            }
            if let Some(moments) =
                self.moments.as_mut().filter(|_| !values.iter().any(|value| value.is_nan()))
            {
                moments.add(values, weight);
            }
        }
        kind == RowKind::Usable
    }

    /// Whether a usable row is to be [sampled](Self::sample) too.
    #[inline(always)]
    pub fn wants(&self, row: u64, values: &[f64], weight: f64) -> bool {
        let wants = |sample: &Sample| self.level_sample.is_some() || sample.wants(row, values, weight);
        self.covariate_sample.as_ref().is_some_and(wants)
    }

    /// `rest` holds the 1-D row's noise, and then its covariates.
    pub fn sample(&mut self, row: u64, value: f64, rest: &[f64], weight: f64) {
        let Some(sample) = &mut self.covariate_sample else { return };
        sample.add(row, &[value], rest, weight);
        if let Some(levels) = &mut self.level_sample {
            levels.add(sample.priority(row, weight), weight, value, rest);
        }
    }

    /// Adds 1-D rows that are all usable; `se` is empty if the noise is shared.
    pub fn add_slices(&mut self, values: &[f64], se: &[f64]) {
        let Body::Line(histogram) = &mut self.body else { unreachable!("only 1-D rows come as slices") };
        histogram.add_slices(values, se);
        self.counts.add(RowKind::Usable, values.len() as u64);
        self.weight += values.len() as f64;
    }

    /// `other` has the same settings, dimensions and form of noise.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.counts.merge(&other.counts);
        self.weight += other.weight;
        self.zero_rows += other.zero_rows;
        if let (Some(moments), Some(more)) = (&mut self.moments, &other.moments) {
            moments.merge(more);
        }
        if let (Some(sample), Some(more)) = (&mut self.covariate_sample, other.covariate_sample) {
            sample.merge(more);
        }
        if let (Some(sample), Some(more)) = (&mut self.level_sample, other.level_sample) {
            sample.merge(*more);
        }
        match (&mut self.body, other.body) {
            (Body::Line(histogram), Body::Line(more)) => histogram.merge(more),
            (Body::Space(sample), Body::Space(more)) => sample.merge(more),
            (Body::Estimated(histogram), Body::Estimated(more)) => histogram.merge(more),
            (Body::Counts(histogram), Body::Counts(more)) => histogram.merge(*more),
            _ => unreachable!("equal dimensions give one kind of body"),
        }
        self.check_size()
    }

    /// Restores the bound on size after rows have been added.
    pub fn keep_bounded(&mut self) -> Result<()> {
        self.covariate_sample.iter_mut().for_each(Sample::keep_bounded);
        match &mut self.body {
            Body::Line(histogram) => histogram.keep_bounded(),
            Body::Space(sample) => sample.keep_bounded(),
            Body::Estimated(histogram) => histogram.keep_bounded(),
            Body::Counts(histogram) => histogram.keep_bounded(),
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        let limit = match &self.body {
            _ if self.settings.bandwidth.is_none() => return Ok(()),
            Body::Line(histogram) if histogram.fine_cells() > MOST_KDE_CELLS => {
                format!("{MOST_KDE_CELLS} places that are 1/64 of the bandwidth apart")
            }
            Body::Space(sample) if self.counts.used > sample.capacity as u64 => {
                format!("{} rows", sample.capacity)
            }
            _ => return Ok(()),
        };
        Err(Error::Data(format!(
            "a KDE with a named bandwidth keeps at most {limit}; leave the bandwidth automatic"
        )))
    }
}

fn grid(settings: &Settings, shared_noise: Option<f64>) -> Grid {
    let usual =
        Grid { shared_noise, cells_per_sd: 8.0, band_bits: histogram::BAND_BITS, most_cells: MOST_CELLS };
    match (settings.method, settings.bandwidth.zip(shared_noise)) {
        // Two points a cell then match the direct sum to 10⁻³, even ten bandwidths out.
        (_, Some((bandwidth, noise))) => {
            Grid { cells_per_sd: 64.0 * noise.sqrt() / bandwidth, most_cells: usize::MAX, ..usual }
        }
        // The optimality gap should hold for the rows themselves, not just for their cells.
        (Method::Npmle, _) => Grid { cells_per_sd: 32.0, band_bits: 5, ..usual },
        _ => usual,
    }
}
