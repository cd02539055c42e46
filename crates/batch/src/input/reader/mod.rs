//! Checks the caller's arrays, and hands out each row in the one form that the engine takes.

mod rows;

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, ArrayView3, ArrayViewD, Axis, Dimension, s};
use tweedie_kde::data::counts::{CountFamily, LARGEST_COUNT};
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::data::{MAX_DENSE_DIMENSIONS, MAX_DIMENSIONS};
use tweedie_kde::error::{Error, Field, Result};
use tweedie_kde::noise::{Correction, Unstated};
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::Matrix;
use tweedie_kde::numeric::simd::triangle::size;
use tweedie_kde::progress::Progress;

use crate::input::covariates::{self, Column};
use crate::input::noise::{Given, LARGEST, SMALLEST, Shared};
use crate::input::rows::{Labelled, Rows};

pub struct Reader<'a> {
    values: ArrayView2<'a, f64>,
    own_noise: OwnNoise<'a>,
    pub form: NoiseForm,
    pub unstated: Unstated,
    /// That of every row, if `own_noise` holds standard errors alone and the form is full.
    correlation: Option<Matrix>,
    pub groups: Option<Labelled<'a>>,
    pub covariates: &'a [covariates::Given<'a>],
    pub weights: Option<ArrayView1<'a, f64>>,
    first_row: u64,
    progress: Option<&'a Progress>,
    /// If so, what to say of a gap.
    needs_complete_rows: Option<&'static str>,
    /// What corrects each row, and the form in which they state their noise.
    correction: Option<(Correction, NoiseForm)>,
}

enum OwnNoise<'a> {
    None,
    Se(ArrayView2<'a, f64>, Option<ArrayView2<'a, f64>>),
    Covariances(ArrayView3<'a, f64>),
    /// Standard errors and their degrees of freedom.
    Estimated([ArrayView2<'a, f64>; 2]),
    Counts(CountFamily, ArrayView2<'a, f64>),
}

pub fn as_matrix<'a>(array: ArrayViewD<'a, f64>, name: &str) -> Result<ArrayView2<'a, f64>> {
    let axes = array.ndim();
    let array = if axes == 1 { array.insert_axis(Axis(1)) } else { array };
    array
        .into_dimensionality()
        .map_err(|_| Error::Invalid(format!("the {name} have {axes} axes, not 1 or 2")))
}

/// One number for each of n rows that have d values, from an array that has that or one number for all.
fn by_row<'a>(
    array: &'a ArrayViewD<'_, f64>,
    name: &str,
    (n, d): (usize, usize),
) -> Result<ArrayView2<'a, f64>> {
    if d > 1 {
        return Err(Error::Invalid(format!("{name} are for one value column, but there are {d}")));
    } else if array.ndim() == 0 {
        return Ok(array.broadcast((n, 1)).expect("one number has any shape"));
    }
    let column = as_matrix(array.view(), name)?;
    require_shape(name, column.shape(), &[n, 1]).map(|()| column)
}

fn standard_errors<'a>(se: &'a ArrayViewD<'_, f64>, (n, d): (usize, usize)) -> Result<ArrayView2<'a, f64>> {
    let se = as_matrix(se.view(), "standard errors")?;
    require_shape("standard errors", se.shape(), &[n, if se.ncols() == 1 { 1 } else { d }]).map(|()| se)
}

fn require_shape(name: &str, shape: &[usize], expected: &[usize]) -> Result<()> {
    if shape == expected {
        return Ok(());
    }
    Err(Error::Invalid(format!("the {name} have the shape {shape:?}, but the values need {expected:?}")))
}

impl<'a> Reader<'a> {
    pub fn new<D: Dimension>(rows: &'a Rows<'_, D>) -> Result<Self> {
        Self::after(0, rows)?.completed(None, None)
    }

    /// Unless the rows have numbers of their own, they follow `rows_before` others.
    pub fn after<D: Dimension>(rows_before: u64, rows: &'a Rows<'_, D>) -> Result<Self> {
        let values = as_matrix(rows.values.view().into_dyn(), "values")?;
        let (n, d) = values.dim();
        if !(1..=MAX_DIMENSIONS).contains(&d) {
            return Err(Error::Invalid(format!(
                "an observation has {d} columns; the range is 1 to {MAX_DIMENSIONS}"
            )));
        }
        let (own_noise, form) = match &rows.noise.0 {
            Given::Shared(shared) => (OwnNoise::None, NoiseForm::Shared(shared.covariance(d)?)),
            Given::Se { se, correlations } => {
                let se = standard_errors(se, (n, d))?;
                if let Some(correlations) = correlations {
                    require_shape("correlations", correlations.shape(), &[n, size(d - 1)])?;
                }
                let correlations = correlations.as_ref().filter(|_| d > 1).map(|given| given.view());
                let form = if correlations.is_some() { NoiseForm::Full } else { NoiseForm::Diagonal };
                (OwnNoise::Se(se, correlations), form)
            }
            Given::CorrelatedSe { se, correlation } => {
                require_shape("noise correlations", &[correlation.size(); 2], &[d, d])?;
                (OwnNoise::Se(standard_errors(se, (n, d))?, None), NoiseForm::Diagonal)
            }
            Given::Estimated { se, df } => {
                let df = by_row(df, "degrees of freedom", (n, d))?;
                (OwnNoise::Estimated([by_row(se, "standard errors", (n, d))?, df]), NoiseForm::Estimated)
            }
            &Given::Counts { family, ref sizes } => {
                let name = if family == CountFamily::Poisson { "exposures" } else { "trials" };
                (OwnNoise::Counts(family, by_row(sizes, name, (n, d))?), NoiseForm::Counts(family))
            }
            Given::Covariances(covariances) => {
                require_shape("noise covariances", covariances.shape(), &[n, d, d])?;
                (
                    OwnNoise::Covariances(covariances.view()),
                    if d > 1 { NoiseForm::Full } else { NoiseForm::Diagonal },
                )
            }
        };
        if d > MAX_DENSE_DIMENSIONS && !form.shared().is_some_and(Covariance::is_diagonal) {
            return Err(Error::Invalid(format!(
                "noise by row and correlated noise are for at most {MAX_DENSE_DIMENSIONS} columns, but there are {d}; \
                 give one sd for each column"
            )));
        }
        rows.groups.iter().try_for_each(|groups| groups.check("group", n))?;
        rows.weights.iter().try_for_each(|weights| require_shape("weights", weights.shape(), &[n]))?;
        covariates::check(&rows.covariates, (n, d))?;
        let (groups, first_row, progress) =
            (rows.groups, rows.first_row.unwrap_or(rows_before), rows.progress);
        let unstated = match &rows.noise.0 {
            Given::Shared(Shared::Unknown) => Unstated::Sd,
            Given::Shared(Shared::Sigma(_) | Shared::Sigmas(_)) | Given::Se { correlations: None, .. }
                if d > 1 =>
            {
                Unstated::Correlation
            }
            _ => Unstated::Nothing,
        };
        let reader = Self {
            values,
            own_noise,
            form,
            unstated,
            correlation: None,
            groups,
            covariates: &rows.covariates,
            weights: rows.weights.as_ref().map(|weights| weights.view()),
            first_row,
            correction: None,
            progress,
            needs_complete_rows: (d > MAX_DENSE_DIMENSIONS)
                .then_some("is missing, but rows of more than 128 columns must be complete"),
        };
        Ok(match &rows.noise.0 {
            Given::CorrelatedSe { correlation, .. } => reader.correlated(Matrix::clone(correlation)),
            _ => reader,
        })
    }

    /// Gives the rows what they leave unsaid, from a model's shared noise and learned correlation.
    pub fn completed(self, noise: Option<&Covariance>, correlation: Option<Matrix>) -> Result<Self> {
        match (self.unstated, noise, correlation) {
            (Unstated::Sd, Some(noise), _) => Ok(Self { form: NoiseForm::Shared(noise.clone()), ..self }),
            (Unstated::Sd, None, _) => Err(Error::Invalid(
                "an unknown noise is only for a fit, or for a model that has a shared noise; state the noise"
                    .into(),
            )),
            (Unstated::Correlation, _, Some(matrix)) if matrix.size() == self.dimensions() => {
                Ok(self.correlated(matrix))
            }
            _ => Ok(self),
        }
    }

    fn correlated(self, correlation: Matrix) -> Self {
        if correlation == Matrix::diagonal(correlation.size(), |_| 1.0) {
            return self;
        }
        let form = self.form.correlated(&correlation);
        Self { correlation: form.shared().is_none().then_some(correlation), form, ..self }
    }

    /// Refuses a covariate of these rows that is no usable number.
    pub fn check_covariates(&self, rows: Range<usize>) -> Result<()> {
        for (index, given) in self.covariates.iter().enumerate() {
            if let Column::Numbers(numbers) = given.column
                && let Some(row) = rows.clone().find(|&row| numbers[row].abs() > LARGEST)
            {
                return Err(Error::row(
                    self.number(row),
                    Field::Covariate,
                    index,
                    numbers[row],
                    too_large(numbers[row]),
                ));
            }
        }
        Ok(())
    }

    /// Refuses a weight of these rows that is no number of rows. A row with no value needs none.
    pub fn check_weights(&self, rows: Range<usize>) -> Result<()> {
        let Some(weights) = self.weights else { return Ok(()) };
        for row in rows {
            let problem = match weights[row] {
                0.0..=LARGEST_COUNT => continue,
                ..0.0 => "is negative",
                f64::INFINITY => "is infinite",
                weight if weight > 0.0 => "is larger than the limit, 1e15",
                _ if self.values.row(row).iter().all(|value| value.is_nan()) => continue,
                _ => "is missing; give 0 to leave the row out of the fit",
            };
            return Err(Error::row(self.number(row), Field::Weight, 0, weights[row], problem));
        }
        Ok(())
    }

    /// How many rows this one stands for in a fit.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Corrects the rows as a fit found they need. Those of another kind are left for the model to refuse.
    pub fn under(self, correction: Option<Correction>) -> Self {
        match correction.filter(|_| self.dimensions() == 1 && !matches!(self.form, NoiseForm::Counts(_))) {
            Some(own) => {
                Self { form: own.correct_form(&self.form), correction: Some((own, self.form)), ..self }
            }
            None => self,
        }
    }

    /// A density at one fixed noise can serve no other rows.
    pub fn for_density(self, name: &str) -> Result<Self> {
        if self.form.shared().is_none() {
            let advice = "the deconv method takes noise by row";
            return Err(Error::Invalid(format!(
                "{name} needs complete rows and one noise for all of them; {advice}"
            )));
        }
        self.require_few_columns(name)?;
        let problem = "is missing, but a KDE needs complete rows; the deconv method allows gaps";
        Ok(Self { needs_complete_rows: Some(problem), ..self })
    }

    /// For what needs a d × d matrix.
    pub fn require_few_columns(&self, name: &str) -> Result<()> {
        match self.dimensions() {
            ..=MAX_DENSE_DIMENSIONS => Ok(()),
            d => Err(Error::Invalid(format!(
                "{name} is for at most {MAX_DENSE_DIMENSIONS} columns, but there are {d}; the deconv method takes {MAX_DIMENSIONS}"
            ))),
        }
    }

    pub fn len(&self) -> usize {
        self.values.nrows()
    }

    pub fn dimensions(&self) -> usize {
        self.values.ncols()
    }

    /// The row's place in the whole input.
    pub fn number(&self, row: usize) -> u64 {
        self.first_row.wrapping_add(row as u64)
    }

    /// Counts finished rows, and fails if the job has been cancelled.
    pub fn advance(&self, rows: usize) -> Result<()> {
        self.progress.map_or(Ok(()), |progress| {
            progress.advance(rows);
            progress.check()
        })
    }

    /// These rows' values, unchecked, if they are 1-D and need no correction.
    pub fn plain_values(&self, rows: Range<usize>) -> Option<Cow<'_, [f64]>> {
        (self.dimensions() == 1 && self.correction.is_none()).then(|| contiguous(self.values, rows))
    }

    /// Those, and their standard errors, if each row is an ordinary measurement with a known noise. With a shared noise
    /// there are no standard errors.
    pub fn ordinary_slices(&self, rows: Range<usize>) -> Option<[Cow<'_, [f64]>; 2]> {
        let within = |numbers: &[f64], low: f64| {
            numbers.iter().fold(true, |all, &x| all & (x >= low) & (x <= LARGEST))
        };
        let se = match self.own_noise {
            OwnNoise::None => None,
            OwnNoise::Se(se, _) => Some(se),
            _ => return None,
        };
        let (values, se) =
            (self.plain_values(rows.clone())?, se.map(|se| contiguous(se, rows)).unwrap_or_default());
        (within(&values, -LARGEST) && within(&se, SMALLEST)).then_some([values, se])
    }

    /// `rows` are in rising order.
    pub fn points(&self, rows: &[usize]) -> Result<Points> {
        if let Some([values, se]) = unbroken(rows).and_then(|rows| self.ordinary_slices(rows)) {
            return Ok(Points::of_slices(self.form.clone(), &values, &se));
        }
        let (mut points, mut next) = (Points::blank(self.dimensions(), self.form.clone(), rows.len()), 0);
        self.read(
            rows.iter().copied(),
            #[inline(always)]
            |_, values, noise| {
                points.values.set_row(next, values);
                points.noise.set_row(next, noise);
                next += 1;
            },
        )?;
        points.values.pad();
        points.noise.pad();
        Ok(points)
    }

    pub fn refusal(&self, row: usize, problem: &'static str) -> Error {
        Error::row(self.number(row), Field::Value, 0, self.values[[row, 0]], problem)
    }
}

/// Some rows of an array's first column, which are copied unless they lie side by side.
fn contiguous(array: ArrayView2<'_, f64>, rows: Range<usize>) -> Cow<'_, [f64]> {
    let column = array.slice_move(s![rows, 0]);
    column.to_slice().map_or_else(|| (0..column.len()).map(|row| column[row]).collect(), Cow::from)
}

pub fn too_large(number: f64) -> &'static str {
    if number.is_infinite() { "is infinite" } else { "is larger than the limit, 1e60" }
}

/// Rising rows as a range, if none is skipped.
pub fn unbroken(rows: &[usize]) -> Option<Range<usize>> {
    Some(*rows.first()?..rows.last()? + 1).filter(|range| range.len() == rows.len())
}
