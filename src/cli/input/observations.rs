//! A chunk of the table as the library's rows, and the library's complaints as places in the file.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, anyhow};
use tweedie::ndarray::{Array1, Array2, ArrayView2, Axis, CowArray, Ix1, Ix2, s};
use tweedie::{
    CountFamily, Error, Field, Noise, Replicates, Rows, se_from_interval, se_from_interval_with_df,
    se_from_log10_p, se_from_log10_p_with_df, se_from_z,
};

use super::amount::Amount;
use super::noise_source::NoiseSource;
use super::selection::Selection;
use crate::cli::table::Chunk;

pub struct Observations<'a> {
    pub first_row: u64,
    pub values: CowArray<'a, f64, Ix2>,
    /// There is either this, or `se`, or `sizes`.
    pub shared_noise: Option<Noise<'static>>,
    pub se: Option<CowArray<'a, f64, Ix2>>,
    pub correlations: Option<ArrayView2<'a, f64>>,
    df: Option<CowArray<'a, f64, Ix1>>,
    sizes: Option<(CountFamily, CowArray<'a, f64, Ix1>)>,
    /// The labels and codes of the groups, if several columns make them.
    combinations: Option<(Vec<String>, Vec<u32>)>,
    chunk: &'a Chunk<'a>,
    selection: &'a Selection,
}

impl<'a> Observations<'a> {
    pub fn new(chunk: &'a Chunk, selection: &'a Selection) -> Result<Self> {
        if selection.noise.replicates().is_some() {
            return Self::of_replicates(chunk, selection);
        }
        let dimensions = selection.value.len();
        let stated = chunk.numbers().split_at(Axis(1), selection.covariate_slot()).0;
        let (values, noise) = stated.split_at(Axis(1), dimensions);
        let values =
            if selection.log { logarithms(chunk, 0..dimensions, |x| x > 0.0)?.into() } else { values.into() };
        let correlations = match selection.noise {
            NoiseSource::Se { .. } | NoiseSource::Variance { .. }
                if dimensions > 1 && noise.ncols() > dimensions =>
            {
                Some(noise.split_at(Axis(1), dimensions).1)
            }
            _ => None,
        };
        let by_row = |amount: &Amount| match amount.number() {
            Some(number) => Array1::from_elem(chunk.rows(), number).into(),
            None => CowArray::from(chunk.numbers().index_axis_move(Axis(1), selection.amount_slot())),
        };
        let df = selection.df.as_ref().map(by_row);
        let sizes = match &selection.noise {
            NoiseSource::Exposure(exposure) => Some((CountFamily::Poisson, by_row(exposure))),
            NoiseSource::Trials(trials) => Some((CountFamily::Binomial, by_row(trials))),
            _ => None,
        };
        let se = standard_errors(chunk, selection, &values, df.as_ref())?;
        let (first_row, shared_noise) = (chunk.first_row, selection.noise.shared());
        let combinations =
            (selection.group_columns > 1).then(|| combinations(chunk, selection.group_columns));
        Ok(Self {
            first_row,
            values,
            shared_noise,
            se,
            correlations,
            df,
            sizes,
            combinations,
            chunk,
            selection,
        })
    }

    fn of_replicates(chunk: &'a Chunk, selection: &'a Selection) -> Result<Self> {
        let slots = 1..selection.covariate_slot();
        let cells: CowArray<f64, Ix2> = match selection.log {
            true => logarithms(chunk, slots, |x| x > 0.0)?.into(),
            false => chunk.numbers().slice_move(s![.., slots]).into(),
        };
        let Replicates { mean, se, df, .. } = Replicates::of(cells.view()).map_err(|error| match error {
            Error::Row { row, column, value, problem, .. } => {
                anyhow!("{}: the value {value:?} {problem}", chunk.place(row as usize, 1 + column))
            }
            other => other.into(),
        })?;
        Ok(Self {
            first_row: chunk.first_row,
            values: mean.insert_axis(Axis(1)).into(),
            shared_noise: None,
            se: Some(se.insert_axis(Axis(1)).into()),
            correlations: None,
            df: Some(df.into()),
            sizes: None,
            combinations: (selection.group_columns > 1).then(|| combinations(chunk, selection.group_columns)),
            chunk,
            selection,
        })
    }

    pub fn rows(&self) -> Rows<'_> {
        let noise = match (&self.se, &self.correlations, &self.df, &self.sizes) {
            (.., Some((CountFamily::Poisson, exposure))) => Noise::exposure(exposure.view()),
            (.., Some((_, trials))) => Noise::trials(trials.view()),
            (Some(se), _, Some(df), _) => Noise::se_with_df(se.view(), df.view()),
            (Some(se), Some(correlations), ..) => Noise::se_with_correlations(se.view(), correlations.view()),
            (Some(se), ..) => Noise::se(se.view()),
            (None, ..) => self.shared_noise.clone().expect("the noise is by row or shared"),
        };
        let noise = self.selection.correlation.given_to(noise, self.values.ncols());
        let Self { chunk, selection, .. } = self;
        let mut rows = Rows::new(self.values.view(), noise).starting_at(self.first_row);
        if selection.by.is_some() {
            let (labels, codes) =
                self.combinations.as_ref().map_or_else(|| chunk.labels(0), |own| (&own.0, &own.1));
            rows = rows.grouped(labels, codes);
        }
        for (name, slot) in selection.covariates.numbers.iter().zip(selection.covariate_slot()..) {
            rows = rows.covariate(name, chunk.numbers().index_axis_move(Axis(1), slot));
        }
        for (name, slot) in selection.covariates.labels.iter().zip(selection.group_columns..) {
            let (labels, codes) = chunk.labels(slot);
            rows = rows.labelled_covariate(name, labels, codes);
        }
        if selection.weight.is_some() {
            rows = rows.weighted(chunk.numbers().index_axis_move(Axis(1), selection.weight_slot()));
        }
        rows
    }
}

/// A group for each combination of the chunk's first labels. Its name joins them by commas, and escapes their own.
fn combinations(chunk: &Chunk, columns: usize) -> (Vec<String>, Vec<u32>) {
    let (mut names, mut known, mut key) = (Vec::new(), HashMap::<Vec<u32>, u32>::new(), Vec::new());
    let code = |row: usize| {
        key.clear();
        key.extend((0..columns).map(|slot| chunk.labels(slot).1[row]));
        known.get(&key).copied().unwrap_or_else(|| {
            let cell = |slot: usize| {
                chunk.labels(slot).0[key[slot] as usize].replace('\\', "\\\\").replace(',', "\\,")
            };
            names.push(Vec::from_iter((0..columns).map(cell)).join(", "));
            *known.entry(key.clone()).or_insert(names.len() as u32 - 1)
        })
    };
    let codes = (0..chunk.rows()).map(code).collect();
    (names, codes)
}

/// `None` if all rows share their noise, or are counts.
fn standard_errors<'a>(
    chunk: &'a Chunk,
    selection: &Selection,
    values: &CowArray<f64, Ix2>,
    df: Option<&CowArray<f64, Ix1>>,
) -> Result<Option<CowArray<'a, f64, Ix2>>> {
    let dimensions = values.ncols();
    let stated = dimensions..2 * dimensions;
    // The library refuses too few degrees of freedom later, with their place.
    let df = |row: usize| df.map(|df| df[row].clamp(1.0, f64::INFINITY));
    let from_p = |row: usize, minus_log10_p: f64| match df(row) {
        Some(df) => se_from_log10_p_with_df(values[[row, 0]], minus_log10_p, df),
        None => se_from_log10_p(values[[row, 0]], minus_log10_p),
    };
    let se = match selection.noise {
        NoiseSource::Exposure(_) | NoiseSource::Trials(_) | NoiseSource::Replicates(_) => return Ok(None),
        NoiseSource::Sigma(_) | NoiseSource::UnknownSigma(_) | NoiseSource::NoiseCov(_) => return Ok(None),
        NoiseSource::Se { .. } => return Ok(Some(chunk.numbers().slice_move(s![.., stated]).into())),
        NoiseSource::Variance { .. } => converted(chunk, stated, |_, variance| {
            if variance < 0.0 {
                Err(format!("the variance {variance:?} is negative"))
            } else {
                Ok(variance.sqrt())
            }
        })?,
        NoiseSource::Z(_) => converted(chunk, stated, |row, z| Ok(se_from_z(values[[row, 0]], z)))?,
        // The table has read the p-value's logarithm.
        NoiseSource::P(_) => converted(chunk, stated, |row, log10_p| {
            from_p(row, -log10_p).map_err(|_| {
                format!("the p-value {} is above 1; for −log₁₀ p, use --log10p", 10_f64.powf(log10_p) as f32)
            })
        })?,
        NoiseSource::Log10P(_) => converted(chunk, stated, |row, minus_log10_p| {
            from_p(row, minus_log10_p).map_err(|error| error.to_string())
        })?,
        NoiseSource::Ci { level, .. } => {
            // A ratio's interval may reach down to 0, and then the row says nothing.
            let ends: CowArray<f64, Ix2> = match selection.log {
                true => logarithms(chunk, 1..3, |end| end >= 0.0)?.into(),
                false => chunk.numbers().slice_move(s![.., 1..3]).into(),
            };
            let mut se_of = se_from_width(level)?;
            converted(chunk, stated, |row, _| se_of(ends[[row, 1]] - ends[[row, 0]], df(row)))?
        }
        NoiseSource::Margin { level, .. } => {
            let mut se_of = se_from_width(level)?;
            converted(chunk, stated, |row, margin| match margin < 0.0 {
                true => {
                    Err(format!("the margin {margin:?} is negative; if it is a code, name it with --missing"))
                }
                false => se_of(2.0 * margin, df(row)),
            })?
        }
    };
    Ok(Some(se.into()))
}

/// Gives a standard error from the width of an interval of this `level`, and any degrees of freedom.
fn se_from_width(level: f64) -> Result<impl FnMut(f64, Option<f64>) -> Result<f64, String>> {
    // Neighbouring rows mostly share their degrees of freedom, and so their quantile.
    let mut latest = (None, se_from_interval(0.0, 1.0, level)?);
    Ok(move |width: f64, df: Option<f64>| {
        if let Some(df) = df.filter(|&df| Some(df) != latest.0) {
            let per_width = se_from_interval_with_df(0.0, 1.0, level, df);
            latest = (Some(df), per_width.map_err(|error| error.to_string())?);
        }
        Ok(width * latest.1)
    })
}

fn logarithms(chunk: &Chunk, slots: Range<usize>, is_ratio: impl Fn(f64) -> bool) -> Result<Array2<f64>> {
    converted(chunk, slots, |_, ratio| match ratio {
        _ if is_ratio(ratio) || ratio.is_nan() => Ok(ratio.ln()),
        0.0 => {
            Err("with --log the values are ratios, and 0 has no logarithm; --missing 0 leaves such rows out"
                .into())
        }
        _ => Err(format!(
            "with --log the values are ratios, but {ratio:?} is negative; is it a logarithm already?"
        )),
    })
}

/// These columns of the chunk's numbers, through `convert`, which is given each cell's row too.
fn converted(
    chunk: &Chunk,
    slots: Range<usize>,
    mut convert: impl FnMut(usize, f64) -> Result<f64, String>,
) -> Result<Array2<f64>> {
    let mut cells = chunk.numbers().slice(s![.., slots.clone()]).as_standard_layout().into_owned();
    for ((row, column), cell) in cells.indexed_iter_mut() {
        *cell = convert(row, *cell)
            .map_err(|problem| anyhow!("{}: {problem}", chunk.place(row, slots.start + column)))?;
    }
    Ok(cells)
}

/// Names the file, line and column of a refused row.
pub fn locate(error: Error, chunk: &Chunk, selection: &Selection) -> anyhow::Error {
    let Error::Row { row, field, column, value, problem, .. } = error else { return error.into() };
    let (dimensions, row) = (selection.value.len(), (row - chunk.first_row) as usize);
    let (slot, complaint) = match (field, &selection.noise) {
        (Field::Value, _) => (column, format!("the value {value:?} {problem}")),
        (Field::Covariate, _) => {
            (selection.covariate_slot() + column, format!("the covariate {value:?} {problem}"))
        }
        (Field::Weight, _) => (selection.weight_slot(), format!("the weight {value:?} {problem}")),
        (Field::Df | Field::Exposure | Field::Trials, _) => {
            (selection.amount_slot(), format!("the {field} {value:?} {problem}"))
        }
        (Field::Se, NoiseSource::Se { .. }) => {
            (dimensions + column, format!("the standard error {value:?} {problem}"))
        }
        (Field::Se, NoiseSource::Ci { .. }) if value < 0.0 => {
            let (lower, upper) = (chunk.numbers()[[row, 1]], chunk.numbers()[[row, 2]]);
            (dimensions, format!("the interval's lower end {lower:?} is above its upper end {upper:?}"))
        }
        (Field::Se, _) => {
            (dimensions + column, format!("the standard error derived from this, {value:?}, {problem}"))
        }
        _ => (2 * dimensions + column, format!("the correlation {value:?} {problem}")),
    };
    anyhow!("{}: {complaint}", chunk.place(row, slot))
}
