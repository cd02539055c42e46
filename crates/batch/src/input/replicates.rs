//! Repeated measurements of one quantity, as a mean with an estimated standard error.

use ndarray::{Array1, ArrayView2, Ix1};
use tweedie_kde::error::{Error, Field, Result};

use crate::input::noise::{LARGEST, Noise};
use crate::input::reader::too_large;
use crate::input::rows::Rows;

/// Each row's mean, with its standard error. A row with one measurement has no standard error (NaN) and 0 degrees of
/// freedom, so it takes its noise from the other rows. A row with none is missing.
///
/// ```
/// use ndarray::arr2;
/// use tweedie_batch::{Estimator, Replicates};
///
/// let cells = arr2(&[[1.0, 2.0, 3.0], [4.0, f64::NAN, 6.0], [f64::NAN, 7.0, f64::NAN]]);
/// let replicates = Replicates::of(cells.view())?;
/// assert_eq!(replicates.df.to_vec(), [2.0, 1.0, 0.0]);
///
/// let posterior = Estimator::default().fit(&replicates.rows())?.denoise(&replicates.rows())?;
/// assert!(posterior.sd[2] > posterior.sd[0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replicates {
    /// The mean of the row's measurements.
    pub mean: Array1<f64>,
    /// Their sd over the root of their number.
    pub se: Array1<f64>,
    /// One less than their number.
    pub df: Array1<f64>,
}

impl Replicates {
    /// From a column for each measurement. NaN is a gap.
    pub fn of(cells: ArrayView2<'_, f64>) -> Result<Self> {
        if let Some(((row, column), &cell)) = cells.indexed_iter().find(|(_, cell)| cell.abs() > LARGEST) {
            return Err(Error::row(row as u64, Field::Value, column, cell, too_large(cell)));
        }
        let [mut mean, mut se, mut df] = [(); 3].map(|()| Array1::from_elem(cells.nrows(), f64::NAN));
        for (row, cells) in cells.rows().into_iter().enumerate() {
            let present = || cells.iter().filter(|cell| !cell.is_nan());
            // From the first, so that equal measurements have a standard error of exactly 0.
            let Some(first) = present().next() else { continue };
            let count = present().count() as f64;
            let offset = present().map(|cell| cell - first).sum::<f64>() / count;
            let squares: f64 = present().map(|cell| (cell - first - offset).powi(2)).sum();
            (mean[row], se[row], df[row]) =
                (first + offset, (squares / (count - 1.0) / count).sqrt(), count - 1.0);
        }
        Ok(Self { mean, se, df })
    }

    /// The means with their noise, to fit or to denoise.
    pub fn rows(&self) -> Rows<'_, Ix1> {
        Rows::new(self.mean.view(), Noise::se_with_df(self.se.view(), self.df.view()))
    }
}
