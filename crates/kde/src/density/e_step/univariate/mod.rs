//! The E-step of a 1-D fit, which also needs second derivatives and one kernel's conditional likelihood.

pub mod conditional;
pub mod derivatives;

use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// Cells of rows, in the fit's units.
#[derive(Clone)]
pub struct Bins {
    pub counts: Columns,
    /// Each cell's value and noise variance, as seen by a free kernel and by one that is centred at 0.
    /// The two differ by more than a constant under a trend, which shifts only the free kernels.
    pub views: [Columns; 2],
}

impl Bins {
    pub fn len(&self) -> usize {
        self.counts.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A cell's value and noise variance.
    pub fn get(&self, cell: usize, centred: bool) -> [f64; 2] {
        [0, 1].map(|column| self.views[usize::from(centred)].get(cell, column))
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, cell: usize, centred: bool) -> [Lanes<S>; 2] {
        let view = &self.views[usize::from(centred)];
        [view.load(simd, cell, 0), view.load(simd, cell, 1)]
    }
}

/// Which of a kernel's parameters are held, because zero is special in effect sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    Free,
    /// Its centre is at 0.
    Centred,
    /// It is an atom at 0.
    Spike,
}

/// One kernel, in the fit's units.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    /// ln of the rows that it holds. These need not sum to the total; the objective sees to that.
    pub log_rows: f64,
    pub centre: f64,
    pub variance: f64,
    pub constraint: Constraint,
}

impl Component {
    pub fn new(rows: f64, centre: f64, sd: f64, constraint: Constraint) -> Self {
        let centre = if constraint == Constraint::Free { centre } else { 0.0 };
        Self { log_rows: rows.ln(), centre, variance: sd * sd, constraint }
    }

    pub fn spike(rows: f64) -> Self {
        Self::new(rows, 0.0, 0.0, Constraint::Spike)
    }

    pub fn rows(&self) -> f64 {
        self.log_rows.exp()
    }

    #[inline(always)]
    pub fn is_centred(&self) -> bool {
        self.constraint != Constraint::Free
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn wavy_bins() -> Bins {
        let mut views = [Columns::new(2), Columns::new(2)];
        for i in (0..601).map(f64::from) {
            views[0].push(&[4.0 * i.sin(), 1.5 + (7.0 * i).cos()]);
            views[1].push(&[4.0 * i.sin() + (3.0 * i).cos(), 1.4 + (7.0 * i).cos()]);
        }
        Bins { counts: Columns::from_values((0..601).map(|i| f64::from(1 + i % 3))), views }
    }

    /// Σ n ln Σₖ rowsₖ·√(2π)·N(y; mₖ, Cₖ + σ²), one number at a time.
    pub fn direct_sum(bins: &Bins, components: &[Component]) -> f64 {
        let height = |cell, component: &Component| {
            let [y, noise] = bins.get(cell, component.is_centred());
            let total = noise + component.variance;
            component.rows() * (-(y - component.centre).powi(2) / total / 2.0).exp() / total.sqrt()
        };
        let density = |cell| components.iter().map(|component| height(cell, component)).sum::<f64>();
        (0..bins.len()).map(|cell| bins.counts.get(cell, 0) * density(cell).ln()).sum()
    }
}
