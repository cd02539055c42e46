//! A change to the value and noise of each row of one column, which a model makes whenever it reads rows.

use crate::data::cells::Cell;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::{Observations, Sampling};
use crate::numeric::covariance::Covariance;

#[derive(Clone, Copy)]
pub struct Correction {
    /// In stated noise sds.
    pub(super) bias: f64,
    pub(super) scale: f64,
    pub(super) added_variance: f64,
}

impl Correction {
    pub(super) fn adding(added_variance: f64) -> Self {
        Self { bias: 0.0, scale: 1.0, added_variance }
    }

    /// A row's value and noise variance. One that is exact, or says nothing, stays so.
    #[inline]
    pub fn correct(&self, value: f64, variance: f64) -> (f64, f64) {
        let bias = if variance.is_finite() { self.bias * variance.sqrt() } else { 0.0 };
        let added = if variance > 0.0 { self.added_variance } else { 0.0 };
        (value - bias, variance * self.scale * self.scale + added)
    }

    pub fn correct_form(&self, form: &NoiseForm) -> NoiseForm {
        let scaled = |noise: &Covariance| Covariance::diagonal(vec![self.correct(0.0, noise[(0, 0)]).1]);
        form.shared().map_or_else(|| form.clone(), |noise| NoiseForm::Shared(scaled(noise)))
    }

    pub(super) fn apply(&self, observations: Observations) -> Observations {
        let of_cell = |cell: &Cell| {
            let (value, noise) = self.correct(cell.value, cell.noise);
            Cell { value, noise, ..*cell }
        };
        let of_points = |points: &mut Points| {
            let stated = std::mem::replace(points, points.select([]));
            points.form = self.correct_form(&stated.form);
            for row in 0..stated.len() {
                let (cell, mut noise) = (of_cell(&stated.cell(row, 0)), stated.noise.row(row));
                noise.iter_mut().take(1).for_each(|variance| *variance = cell.noise);
                points.push(&[cell.value], &noise, cell.count);
            }
            points.covariates = stated.covariates;
        };
        let mut all = observations.rewritten(|cells| cells.iter().map(of_cell).collect(), of_points);
        all.form = self.correct_form(&all.form);
        all.typical_noise
            .iter_mut()
            .chain(&mut all.informative_noise)
            .for_each(|sd| *sd = self.correct(0.0, *sd * *sd).1.sqrt());
        if let Sampling::Estimated(bands) = &mut all.sampling {
            // Their values are logarithms of precisions.
            let precisions = bands.iter_mut().flat_map(|band| &mut band.precisions.cells);
            precisions.for_each(|cell| cell.value -= 2.0 * self.scale.ln());
        }
        all
    }
}
