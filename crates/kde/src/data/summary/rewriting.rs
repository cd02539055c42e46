//! Changes to all the forms in which observations hold their rows.

use super::informative::informative_noise;
use super::observations::ROWS_FOR_SPREAD;
use super::observations::{Observations, Sampling};
use crate::data::cells::{self, Cell};
use crate::data::points::{NoiseForm, Points};
use crate::numeric::columns::Columns;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::Matrix;

/// Rows that each get a whole covariance are kept up to this many numbers: 256 MiB.
const MOST_COVARIANCE_ENTRIES: usize = 1 << 25;

impl Observations {
    /// With each list of cells replaced, and each sample of rows changed.
    pub fn rewritten(
        mut self,
        of_cells: impl Fn(&[Cell]) -> Vec<Cell>,
        of_sample: impl Fn(&mut Points),
    ) -> Self {
        if self.cells.is_empty() {
            of_sample(&mut self.points);
        } else {
            self.cells = of_cells(&self.cells);
            self.points = cells::to_points(&self.cells);
        }
        match &mut self.sampling {
            Sampling::Known => {}
            Sampling::Estimated(bands) => {
                bands.iter_mut().for_each(|band| band.cells = of_cells(&band.cells))
            }
            Sampling::Counts(counts) => counts.cells = self.cells.clone(),
        }
        self.covariate_rows.iter_mut().for_each(|rows| of_sample(&mut rows.points));
        Self { moments: None, ..self }
    }

    /// With this sd in all cells of several columns, in place of a shared noise that only stood in for it.
    pub fn with_noise_sd(mut self, sd: f64) -> Self {
        let d = self.points.dimensions();
        self.form = NoiseForm::Shared(Covariance::diagonal(vec![sd * sd; d]));
        (self.points.form, self.typical_noise) = (self.form.clone(), vec![sd; d]);
        self.informative_noise =
            (0..d).map(|a| informative_noise(&self.column(a, ROWS_FOR_SPREAD))).collect();
        self
    }

    /// With this correlation matrix in every row's noise, which was diagonal.
    pub fn correlated(mut self, correlation: &Matrix) -> Self {
        let form = self.form.correlated(correlation);
        let most = MOST_COVARIANCE_ENTRIES / form.width(correlation.size()).max(1);
        if self.points.len() > most {
            self.points = self.points.first(most);
        }
        Self { form, points: self.points.correlated(correlation), ..self }
    }

    /// With weights divided by a design effect, but worth at least one row in all.
    pub fn discounted(self, design_effect: f64) -> Self {
        let weight = (self.weight / design_effect).max(self.weight.min(1.0));
        let share = weight / self.weight;
        let of_cells =
            |cells: &[Cell]| cells.iter().map(|cell| Cell { count: cell.count * share, ..*cell }).collect();
        // A sample of a long table has few neighbours in it, and is discounted only to the table's own worth.
        let of_sample = |points: &mut Points| {
            let share = (weight / points.total_weight()).min(1.0);
            points.weights =
                Columns::from_values(points.weights.column(0).into_iter().map(|own| own * share));
        };
        let mut all = Self { weight, ..self.rewritten(of_cells, of_sample) };
        if let Sampling::Estimated(bands) = &mut all.sampling {
            bands.iter_mut().for_each(|band| band.precisions.cells = of_cells(&band.precisions.cells));
        }
        all
    }
}
