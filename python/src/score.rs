//! Tweedie's formulas on derivatives that the caller's own function has already given.

use std::cmp::Ordering;

use numpy::ndarray::{ArrayView1, ArrayView2, ArrayView3, ArrayViewMut1, ArrayViewMut2, Axis};
use numpy::{PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use rayon::prelude::*;
use tweedie::{Density, Derivatives};

use crate::error::in_words;
use crate::request::Request;
use crate::rows::Rows;
use crate::threads;

/// A density that is known only at the rows themselves, and only up to a constant.
///
/// The engine asks for small blocks, on its own threads. A network wants one large batch, on the caller's thread.
struct Evaluated<'a> {
    points: ArrayView2<'a, f64>,
    /// The rows' numbers, in the lexicographic order of their points.
    order: Vec<usize>,
    score: ArrayView2<'a, f64>,
    hessian: Option<ArrayView3<'a, f64>>,
}

impl Evaluated<'_> {
    fn rows_of(&self, points: ArrayView2<'_, f64>) -> Vec<usize> {
        let place = |point| self.order.binary_search_by(|&row| compare(self.points.row(row), point));
        points
            .outer_iter()
            .map(|point| self.order[place(point).expect("the engine asks only about the rows")])
            .collect()
    }
}

fn compare(a: ArrayView1<f64>, b: ArrayView1<f64>) -> Ordering {
    a.iter().map(|x| x.to_bits()).cmp(b.iter().map(|x| x.to_bits()))
}

impl Density for Evaluated<'_> {
    fn dimensions(&self) -> usize {
        self.points.ncols()
    }

    fn evaluate(&self, points: ArrayView2<'_, f64>, mut into: Derivatives<'_>) {
        self.evaluate_score(points, into.log_density, into.score);
        match &self.hessian {
            Some(hessian) => into.hessian.assign(&hessian.select(Axis(0), &self.rows_of(points))),
            None => into.hessian.fill(f64::NAN),
        }
    }

    fn evaluate_score(
        &self,
        points: ArrayView2<'_, f64>,
        mut log_density: ArrayViewMut1<'_, f64>,
        mut score: ArrayViewMut2<'_, f64>,
    ) {
        log_density.fill(0.0);
        score.assign(&self.score.select(Axis(0), &self.rows_of(points)));
    }
}

/// An (n, width) array for each quantity, and the warnings.
#[pyfunction]
#[expect(clippy::type_complexity)]
pub fn from_score<'py>(
    py: Python<'py>,
    rows: Rows<'py>,
    score: PyReadonlyArray2<'py, f64>,
    hessian: Option<PyReadonlyArray3<'py, f64>>,
    request: Request,
    threads: Option<usize>,
) -> PyResult<(Vec<Bound<'py, PyArray2<f64>>>, Vec<String>)> {
    let (points, score, hessian) = (rows.values(), score.as_array(), hessian.as_ref().map(|h| h.as_array()));
    let (rows, request) = (rows.view(None)?, request.to_engine()?);
    let mut results = threads::run(py, threads, |progress| {
        let mut order = Vec::from_iter(0..points.nrows());
        order.par_sort_by(|&a, &b| compare(points.row(a), points.row(b)));
        let density = Evaluated { points, order, score, hessian };
        tweedie::compute_with_density(&density, &rows.watched(progress), &request)
    })?;
    let warnings = in_words(&results.tally().warnings());
    let arrays = request.quantities().iter().filter_map(|&quantity| results.take(quantity));
    Ok((arrays.map(|array| PyArray2::from_owned_array(py, array)).collect(), warnings))
}
