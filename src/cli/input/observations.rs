//! A chunk of the table as the library's rows, and the library's complaints as places in the file.

use anyhow::anyhow;
use tweedie::ndarray::{ArrayView2, Axis, CowArray, Ix2, Zip, s};
use tweedie::{Error, Field, Noise, Rows, se_from_interval, se_from_z};

use super::noise_source::NoiseSource;
use super::selection::Selection;
use crate::cli::table::Chunk;

pub struct Observations<'a> {
    pub first_row: u64,
    pub values: ArrayView2<'a, f64>,
    /// There is either this, or `se`.
    pub shared_noise: Option<Noise<'static>>,
    pub se: Option<CowArray<'a, f64, Ix2>>,
    pub correlations: Option<ArrayView2<'a, f64>>,
    pub groups: Option<(&'a [String], &'a [u32])>,
}

impl<'a> Observations<'a> {
    pub fn new(chunk: &'a Chunk, selection: &Selection) -> Self {
        let dimensions = selection.value.len();
        let (values, noise) = chunk.numbers().split_at(Axis(1), dimensions);
        let (mut se, mut correlations) = (None, None);
        match selection.noise {
            NoiseSource::Se { .. } => {
                let (errors, rest) = noise.split_at(Axis(1), dimensions);
                (se, correlations) = (Some(errors.into()), (rest.ncols() > 0).then_some(rest));
            }
            NoiseSource::Z(_) => {
                se = Some(Zip::from(values).and(noise).map_collect(|&y, &z| se_from_z(y, z)).into())
            }
            NoiseSource::Ci { level, .. } => {
                let ends = Zip::from(noise.slice(s![.., ..1])).and(noise.slice(s![.., 1..]));
                let per_width = se_from_interval(0.0, 1.0, level).expect("the level has been checked");
                se = Some(ends.map_collect(|&lower, &upper| (upper - lower) * per_width).into());
            }
            NoiseSource::Sigma(_) | NoiseSource::NoiseCov(_) => {}
        }
        let (first_row, shared_noise, groups) = (chunk.first_row, selection.noise.shared(), chunk.groups());
        Self { first_row, values, shared_noise, se, correlations, groups }
    }

    pub fn rows(&self) -> Rows<'_> {
        let noise = match (&self.se, &self.correlations) {
            (Some(se), Some(correlations)) => Noise::se_with_correlations(se.view(), correlations.view()),
            (Some(se), None) => Noise::se(se.view()),
            (None, _) => self.shared_noise.clone().expect("the noise is by row or shared"),
        };
        let rows = Rows::new(self.values.view(), noise).starting_at(self.first_row);
        match self.groups {
            Some((labels, codes)) => rows.grouped(labels, codes),
            None => rows,
        }
    }
}

/// Names the file, line and column of a refused row.
pub fn locate(error: Error, chunk: &Chunk, selection: &Selection) -> anyhow::Error {
    let Error::Row { row, field, column, value, problem, .. } = error else { return error.into() };
    let (dimensions, row) = (selection.value.len(), (row - chunk.first_row) as usize);
    let (slot, complaint) = match (field, &selection.noise) {
        (Field::Value, _) => (column, format!("the value {value:?} {problem}")),
        (Field::Se, NoiseSource::Se { .. }) => {
            (dimensions + column, format!("the standard error {value:?} {problem}"))
        }
        (Field::Se, NoiseSource::Ci { .. }) if value < 0.0 => {
            let (lower, upper) = (chunk.numbers()[[row, 1]], chunk.numbers()[[row, 2]]);
            (dimensions, format!("the interval's lower end {lower:?} is above its upper end {upper:?}"))
        }
        (Field::Se, _) => (dimensions, format!("the standard error derived from this, {value:?}, {problem}")),
        _ => (2 * dimensions + column, format!("the correlation {value:?} {problem}")),
    };
    anyhow!(
        "{}: {complaint}",
        chunk.layout.place(chunk.lines[row], chunk.layout.picks.numbers.get(slot).copied())
    )
}
