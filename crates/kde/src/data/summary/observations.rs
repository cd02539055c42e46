//! A sketch, unpacked for fitting: the typical noise is known, and rows that say nothing are gone.

use rayon::prelude::*;

use super::count_histogram::CountCells;
use super::df_histogram::DfBand;
use super::informative::informative_noise;
use super::moments::Moments;
use super::sample::Sample;
use super::sketch::{Body, MOST_CELLS, Sketch};
use crate::data::cells::{self, Cell, Pooling};
use crate::data::covariates::{Covariate, CovariateRows};
use crate::data::points::{NoiseForm, Points};
use crate::data::row_kinds::{RowCounts, RowKind};
use crate::error::{Error, Result};
use crate::listing::Listing;
use crate::numeric::columns::Columns;
use crate::numeric::simd::WIDEST;

/// In a fit, an exact coordinate has this share of the typical noise sd, so that ties cannot make
/// the likelihood infinite.
const EXACT_SD: f64 = 1e-3;
/// Rows of the sample from which the scales of the noise are taken, and their cells in all columns.
const ROWS_FOR_MEDIAN: usize = 1 << 14;
const CELLS_FOR_MEDIANS: usize = 1 << 17;
/// One row, less the rounding of weights that were scaled to add up to that.
const FEWEST_WEIGHTED_ROWS: f64 = 0.999;
/// A shared noise is its own median, and a few rows give the spread.
pub(super) const ROWS_FOR_SPREAD: usize = 64;
/// Fewer rows are not worth a thread.
const TASK_ROWS: usize = 1 << 12;
/// As fine as the histogram of a single column.
const MARGINAL_CELLS: Pooling = Pooling { width: 0.125, bands_per_octave: 16.0, most: MOST_CELLS };

#[derive(Clone)]
pub struct Observations {
    pub counts: RowCounts,
    /// How many independent rows the usable ones are worth: their number, unless they are weighted or dependent.
    pub weight: f64,
    pub zero_rows: u64,
    /// The median noise sd of each coordinate.
    pub typical_noise: Vec<f64>,
    /// The noise sd past which a cell of each coordinate says nothing.
    pub informative_noise: Vec<f64>,
    /// In 1-D, one for each cell. Otherwise in random order, with NaN wherever a row says nothing.
    pub points: Points,
    /// Empty unless in 1-D.
    pub cells: Vec<Cell>,
    /// The form in which the rows gave their noise.
    pub form: NoiseForm,
    /// Those of all rows, if they are complete and more than `points` holds.
    pub moments: Option<Moments>,
    pub sampling: Sampling,
    /// A sample of the rows, if they have covariates or are counts.
    pub covariate_rows: Option<CovariateRows>,
    /// The rule by which the rows were selected, if they were.
    pub listing: Option<Listing>,
    /// Whether the standard errors were computed from the values, so that the prior must not follow them.
    pub noise_is_from_value: bool,
}

/// What the rows say beyond a value and a known Gaussian noise.
#[derive(Clone)]
pub enum Sampling {
    Known,
    /// The observations' own cells have the stated noise.
    Estimated(Vec<DfBand>),
    /// The observations' own cells are on the scale of the link.
    Counts(CountCells),
}

impl Observations {
    pub fn of(sketch: &Sketch) -> Result<Self> {
        let mut counts = sketch.counts;
        if counts.used == 0 {
            return Err(Error::Data(match counts.total() {
                0 => "there are no rows to fit".into(),
                rows if matches!(sketch.form, NoiseForm::Counts(_)) => format!(
                    "none of the {rows} rows can be fitted: {} are missing, and {} are 0 out of 0 or have a weight of 0",
                    counts.missing, counts.uninformative
                ),
                rows => format!(
                    "none of the {rows} rows can be fitted: {} are missing, {} have a standard error of 0, \
                     and {} have an infinite one or a weight of 0",
                    counts.missing, counts.exact, counts.uninformative
                ),
            }));
        } else if sketch.weight < FEWEST_WEIGHTED_ROWS {
            return Err(Error::Data(format!(
                "the weights add up to {:.3}, less than one row; a weight is the number of rows that a row stands for",
                sketch.weight
            )));
        }
        let of_cells = |mut cells: Vec<Cell>| {
            let (all, scales) = (cells::total(&cells), keep_informative(&mut cells));
            let useless = 1.0 - cells::total(&cells) / all;
            (vec![scales], cells::to_points(&cells), cells, useless)
        };
        let mut sampling = Sampling::Known;
        let (scales, points, cells, useless_share) = match &sketch.body {
            Body::Line(histogram) => of_cells(histogram.cells()),
            Body::Estimated(histogram) => {
                let bands = histogram.bands();
                let cells = bands.iter().flat_map(|band| band.cells.iter().copied()).collect();
                sampling = Sampling::Estimated(bands);
                of_cells(cells)
            }
            Body::Counts(histogram) => {
                let cells = histogram.cells();
                sampling = Sampling::Counts(cells.clone());
                (Vec::new(), cells::to_points(&cells.cells), cells.cells, 0.0)
            }
            Body::Space(sample) => {
                let (scales, points, useless_share) = unpack(sketch, sample)?;
                (scales, points, Vec::new(), useless_share)
            }
        };
        if points.is_empty() {
            return Err(Error::Data(
                "no row says anything: each has a standard error far above the usual".into(),
            ));
        }
        let useless = ((useless_share * counts.used as f64).round() as u64).min(counts.used - 1);
        let weight = sketch.weight * ((counts.used - useless) as f64 / counts.used as f64);
        counts.used -= useless;
        counts.add(RowKind::Uninformative, useless);
        let covers_more = |moments: &Moments| {
            (moments.weight / weight - 1.0).abs() < 1e-12 && counts.used > points.len() as u64
        };
        let moments = sketch.moments.clone().filter(covers_more);
        Ok(Self {
            counts,
            weight,
            zero_rows: sketch.zero_rows,
            typical_noise: scales.iter().map(|scales| scales.typical).collect(),
            informative_noise: scales.iter().map(|scales| scales.informative).collect(),
            points,
            cells,
            form: sketch.form.clone(),
            moments,
            sampling,
            covariate_rows: None,
            listing: None,
            noise_is_from_value: false,
        })
    }

    /// Likewise, for a sketch of rows that may have these covariates.
    pub fn with_covariates(sketch: &Sketch, covariates: &[Covariate]) -> Result<Self> {
        let observations = Self::of(sketch)?;
        let Some(sample) = &sketch.covariate_sample else { return Ok(observations) };
        let mut points =
            Points { covariates: Columns::new(covariates.len()), ..Points::new(1, sketch.form.clone()) };
        let add = |points: &mut Points, value: &[f64], rest: &[f64], weight: f64| {
            let (noise, own) = rest.split_at(sketch.form.width(1));
            if observations.is_informative(sketch.form.entry(0, 0, |at| noise[at])) {
                points.push(value, noise, weight);
                points.covariates.push(own);
            }
        };
        sample
            .rows(sketch.counts.used)
            .for_each(|(value, rest, weight)| add(&mut points, value, rest, weight));
        let sampled = points.len();
        if let Some(levels) = &sketch.level_sample
            && let Some((highest, extremes)) = sample.chosen_priorities(sketch.counts.used)
        {
            levels.beyond(highest, &extremes, |value, rest, weight| add(&mut points, value, rest, weight));
        }
        Ok(Self { covariate_rows: Some(CovariateRows::decoded(points, sampled, covariates)), ..observations })
    }

    /// Counts have a sample of rows even without any.
    pub fn has_covariates(&self) -> bool {
        self.covariate_rows.as_ref().is_some_and(|rows| !rows.levels.is_empty())
    }

    /// Whether a 1-D row with this noise variance says anything.
    pub fn is_informative(&self, variance: f64) -> bool {
        self.informative_noise.first().is_none_or(|sd| variance <= sd * sd)
    }

    /// Other points in several dimensions, with the same scales of noise.
    pub fn with_points(&self, points: Points) -> Self {
        let weight = points.total_weight();
        let counts = RowCounts { used: weight.round() as u64, ..RowCounts::default() };
        Self { counts, weight, form: points.form.clone(), points, ..self.with_cells(Vec::new()) }
    }

    /// The same rows as other 1-D cells, whose noise is known.
    pub fn with_cells(&self, cells: Vec<Cell>) -> Self {
        let (points, typical_noise) = (cells::to_points(&cells), self.typical_noise.clone());
        let (form, sampling) = (NoiseForm::Diagonal, Sampling::Known);
        let informative_noise = self.informative_noise.clone();
        Self {
            typical_noise,
            informative_noise,
            points,
            cells,
            form,
            moments: None,
            sampling,
            covariate_rows: None,
            ..*self
        }
    }

    /// One coordinate of up to `most` rows, as a 1-D fit takes it.
    pub fn marginal(&self, a: usize, most: usize) -> Self {
        let cells = MARGINAL_CELLS.apply(&self.column(a, most));
        let (typical_noise, informative_noise) =
            (vec![self.typical_noise[a]], vec![self.informative_noise[a]]);
        Self { typical_noise, informative_noise, ..self.with_cells(cells) }
    }

    /// The values of all coordinates, each in units of its typical noise, as a 1-D fit takes them.
    pub fn stacked(&self) -> Self {
        let in_units = |(a, &sd): (usize, &f64)| {
            let scaled =
                move |cell: Cell| Cell { value: cell.value / sd, noise: cell.noise / (sd * sd), ..cell };
            self.column(a, usize::MAX).into_iter().map(scaled)
        };
        let cells: Vec<Cell> = self.typical_noise.iter().enumerate().flat_map(in_units).collect();
        let limits = self.informative_noise.iter().zip(&self.typical_noise).map(|(limit, sd)| limit / sd);
        let (typical_noise, informative_noise) = (vec![1.0], vec![limits.fold(1.0, f64::max)]);
        let weight = cells::total(&cells);
        Self { weight, typical_noise, informative_noise, ..self.with_cells(MARGINAL_CELLS.apply(&cells)) }
    }

    /// The cells of one coordinate; in several dimensions, of up to `most` rows.
    pub fn column(&self, a: usize, most: usize) -> Vec<Cell> {
        let points = &self.points;
        if points.dimensions() == 1 {
            return self.cells.clone();
        }
        points.observed(a).take(most).map(|row| points.cell(row, a)).collect()
    }

    /// Points with the rows' own noise, over which to average a model's results: in 1-D one or two for
    /// each cell, and otherwise, or with covariates, up to `most`.
    pub fn representatives(&self, most: usize) -> Points {
        if let Some(rows) = self.covariate_rows.as_ref().filter(|_| self.has_covariates()) {
            return rows.representatives(most);
        } else if self.cells.is_empty() {
            return self.points.first(most);
        }
        let mut points = Points::new(1, self.form.clone());
        let mut add = |cell: &Cell, noise: &[f64]| match cell.spread {
            0.0 => points.push(&[cell.value], noise, cell.count),
            _ => cell.pair().into_iter().for_each(|value| points.push(&[value], noise, cell.count / 2.0)),
        };
        match &self.sampling {
            Sampling::Known => {
                self.cells.iter().for_each(|cell| add(cell, &[cell.noise][..self.form.width(1)]))
            }
            Sampling::Estimated(bands) => {
                bands
                    .iter()
                    .for_each(|band| band.cells.iter().for_each(|cell| add(cell, &[cell.noise, band.df])));
            }
            Sampling::Counts(cells) => {
                for cell in &cells.cells {
                    let (count, size) = cells.count_and_size(cell);
                    let (value, noise) = cells.family.raw_estimate(count, size);
                    points.push(&[value], &noise, cell.count);
                }
            }
        }
        points
    }
}

/// The noise sds of one coordinate.
struct NoiseScales {
    typical: f64,
    informative: f64,
}

impl NoiseScales {
    fn ignore(&self, value: f64, variance: f64) -> bool {
        value.is_nan() || variance > self.informative.powi(2)
    }
}

fn keep_informative(cells: &mut Vec<Cell>) -> NoiseScales {
    let informative = informative_noise(cells);
    cells.retain(|cell| cell.noise <= informative * informative);
    NoiseScales { typical: cells::quantile(cells, 0.5, |cell| cell.noise).sqrt(), informative }
}

/// The scales of the noise, the points, and the share of rows that turned out to say nothing.
fn unpack(sketch: &Sketch, sample: &Sample) -> Result<(Vec<NoiseScales>, Points, f64)> {
    let (d, form) = (sketch.dimensions, &sketch.form);
    let mut rows: Vec<_> = sample.rows(sketch.counts.used).collect();
    let scales: Vec<_> = (0..d).into_par_iter().map(|a| noise_scales(&rows, form, a)).collect();
    let scales = scales.into_iter().collect::<Result<Vec<_>>>()?;
    let sampled = rows.len();
    if form.shared().is_none() {
        let says_something = |(values, noise, _): &(&[f64], &[f64], f64)| {
            (0..d).any(|a| !scales[a].ignore(values[a], form.entry(a, a, |at| noise[at])))
        };
        let kept: Vec<bool> = rows.par_iter().with_min_len(TASK_ROWS).map(says_something).collect();
        let mut kept = kept.into_iter();
        rows.retain(|_| kept.next() == Some(true));
    }
    let mut points = Points::new(d, form.clone());
    if !rows.is_empty() {
        points.values = Columns::from_rows(rows.len(), |row| rows[row].0);
        points.noise = Columns::from_rows(rows.len(), |row| rows[row].1);
        points.weights = Columns::from_values(rows.iter().map(|row| row.2));
        replace_extreme_noise(&mut points, &scales);
    }
    Ok((scales, points, (sampled - rows.len()) as f64 / sampled as f64))
}

/// A cell that says nothing becomes a gap, and an exact one gets a little noise.
fn replace_extreme_noise(points: &mut Points, scales: &[NoiseScales]) {
    for row in (0..points.len()).step_by(WIDEST) {
        for (a, (values, scales)) in points.values.group_mut(row).iter_mut().zip(scales).enumerate() {
            let Some(position) = points.form.position(a, a) else { return };
            for (value, noise) in values.0.iter_mut().zip(&mut points.noise.group_mut(row)[position].0) {
                if scales.ignore(*value, *noise) {
                    (*value, *noise) = (f64::NAN, scales.typical.powi(2));
                } else if *noise == 0.0 {
                    *noise = (EXACT_SD * scales.typical).powi(2);
                }
            }
        }
    }
}

fn noise_scales(rows: &[(&[f64], &[f64], f64)], form: &NoiseForm, a: usize) -> Result<NoiseScales> {
    let present =
        rows.iter().map(|&(values, noise, weight)| (values[a], form.entry(a, a, |at| noise[at]), weight));
    let present = present.filter(|(value, variance, _)| !value.is_nan() && variance.is_finite());
    let most = if form.shared().is_some() {
        ROWS_FOR_SPREAD
    } else {
        ROWS_FOR_MEDIAN.min(CELLS_FOR_MEDIANS / rows[0].0.len())
    };
    let noisy = present.clone().filter(|row| row.1 > 0.0).take(most);
    let mut cells: Vec<Cell> =
        noisy.map(|(value, noise, count)| Cell { count, value, spread: 0.0, noise }).collect();
    if !cells.is_empty() {
        return Ok(keep_informative(&mut cells));
    }
    // A column that is exact throughout has no noise to set its scale, so its own spread does.
    let mut moments = Moments::new(1);
    present.take(ROWS_FOR_MEDIAN).for_each(|row| moments.add(&[row.0], row.2));
    if moments.weight == 0.0 {
        return Err(Error::Data(format!(
            "value column {} of {} has no usable value",
            a + 1,
            rows[0].0.len()
        )));
    }
    let scale = [moments.covariance()[(0, 0)].sqrt(), moments.mean[0].abs(), 1.0]
        .into_iter()
        .find(|&scale| scale > 0.0);
    let typical = (scale.unwrap_or(1.0) / 10.0).max(1e-57);
    Ok(NoiseScales { typical, informative: 1e3 * typical })
}
