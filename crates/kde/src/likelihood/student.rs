//! Values whose standard error was estimated: the Gaussian likelihood, averaged over the levels that the true noise may have.

use super::binned::Binned;
use super::interface::{Likelihood, Term};
use super::normal::Normal;
use super::units::Units;
use crate::data::cells::Cell;
use crate::density::noise_law::{LEVELS, NoiseLevels};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// A likelihood for each level of the noise, the widest last, and each cell's chance of that level.
pub struct OverLevels<L> {
    levels: Vec<L>,
    chances: Columns,
}

impl<L> OverLevels<L> {
    /// `at_level` is given each cell's noise variance at one level.
    pub fn new(levels: &NoiseLevels, at_level: impl Fn(Vec<f64>) -> L) -> Self {
        let mut chances = Columns::new(LEVELS);
        for cell in 0..levels.log_weights.rows() {
            // The widest level explains a far cell, so it must keep some chance.
            let chance = |j| levels.log_weights.get(cell, j).exp().max(1e-30);
            chances.push(&std::array::from_fn::<_, LEVELS, _>(chance));
        }
        Self {
            levels: levels.points.iter().map(|points| at_level(points.noise.column(0))).collect(),
            chances,
        }
    }
}

impl<L: Likelihood> Likelihood for OverLevels<L> {
    type Kernel<S: Simd> = L::Kernel<S>;

    #[inline(always)]
    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> L::Kernel<S> {
        self.levels[0].kernel(centre, variance)
    }

    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, kernel: &L::Kernel<S>, cell: usize) -> Term<S> {
        // No exponent is higher than the widest level's.
        let exponent = self.levels[LEVELS - 1].term(simd, kernel, cell).exponent;
        let (mut factor, mut derivatives) = (exponent.constant(0.0), [exponent.constant(0.0); 5]);
        for (j, level) in self.levels.iter().enumerate() {
            let own = level.term(simd, kernel, cell);
            let height =
                (own.exponent - exponent).min(100.0).exp() * own.factor * self.chances.load(simd, cell, j);
            factor += height;
            for (sum, own) in derivatives.iter_mut().zip(own.derivatives) {
                *sum = own.mul_add(height, *sum);
            }
        }
        let inverse = factor.recip();
        for sum in &mut derivatives {
            *sum = *sum * inverse;
        }
        Term { exponent, factor, derivatives }
    }
}

impl Binned {
    /// `levels` has a row for each cell. Without `units`, the cells set their own, at their moderated noise.
    pub fn student(cells: &[Cell], levels: &NoiseLevels, units: Option<Units>) -> Self {
        let with_noise =
            |noises: Vec<f64>| cells.iter().zip(noises).map(|(cell, noise)| Cell { noise, ..*cell });
        let moderated: Vec<Cell> =
            with_noise((0..cells.len()).map(|cell| levels.moderated(cell)).collect()).collect();
        let units = units.unwrap_or_else(|| Units::of(&moderated));
        Self::on_a_line(
            OverLevels::new(levels, |noises| Normal::new(with_noise(noises), &units)),
            &moderated,
            units,
        )
    }
}
