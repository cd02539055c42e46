//! Values with Gaussian noise of known variance: f = N(y; m, C + σ²).

use super::binned::{Binned, Rough, Zero};
use super::interface::{Likelihood, Term};
use super::units::Units;
use crate::data::cells::{Cell, Pooling};
use crate::listing::Listing;
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// Each cell's value and noise variance, in the fit's units.
pub struct Normal(Columns);

impl Normal {
    pub fn new(cells: impl Iterator<Item = Cell>, units: &Units) -> Self {
        Self(Columns::of_rows(
            cells.map(|cell| [units.value(cell.value), units.noise(cell.effective_noise())]),
        ))
    }
}

impl Likelihood for Normal {
    type Kernel<S: Simd> = [Lanes<S>; 2];

    #[inline(always)]
    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> [Lanes<S>; 2] {
        [centre, variance]
    }

    /// With P = 1/(C + σ²) and z = P(y − m), the j-th derivative in m is f times a Hermite factor
    /// hⱼ₊₁ = z·hⱼ − j·P·hⱼ₋₁. By the heat equation, one in C is half of two in m.
    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, &[centre, variance]: &[Lanes<S>; 2], cell: usize) -> Term<S> {
        let root_precision = (self.0.load(simd, cell, 1) + variance).recip_sqrt();
        let whitened = (self.0.load(simd, cell, 0) - centre) * root_precision;
        let (z, precision) = (whitened * root_precision, root_precision * root_precision);
        let second = z * z - precision;
        let third = (z * second).sub_product(precision * 2.0, z);
        let fourth = (z * third).sub_product(precision * 3.0, second);
        Term {
            exponent: whitened * whitened * -0.5,
            factor: root_precision,
            derivatives: [z, second * 0.5, second, third * 0.5, fourth * 0.25],
        }
    }
}

impl Binned {
    /// Pools the cells, and sorts them so that a kernel's cells lie together. Without `units`, they set their own.
    pub fn pooled_normal(cells: &[Cell], pooling: Pooling, units: Option<Units>) -> Self {
        Self::selected_normal(cells, None, pooling, units)
    }

    /// Likewise, for rows that may have been selected.
    pub fn selected_normal(
        cells: &[Cell],
        listing: Option<&Listing>,
        pooling: Pooling,
        units: Option<Units>,
    ) -> Self {
        let mut pooled = pooling.apply(cells);
        pooled.sort_by(|x, y| x.value.total_cmp(&y.value));
        Self::normal(&pooled, units.unwrap_or_else(|| Units::of(&pooled))).selected(listing, &pooled, None)
    }

    /// The cells as they are.
    pub fn normal(cells: &[Cell], units: Units) -> Self {
        Self::on_a_line(Normal::new(cells.iter().copied(), &units), cells, units)
    }

    /// For any likelihood of values that are about as noisy as `cells` say.
    pub(super) fn on_a_line(likelihood: impl Likelihood, cells: &[Cell], units: Units) -> Self {
        let rough = |cell: &Cell| {
            let noise = units.noise(cell.effective_noise());
            Rough {
                rows: cell.count,
                value: units.value(cell.value),
                noise,
                peak: noise.sqrt().recip(),
                zero: 0.0,
            }
        };
        let has_side = |sign: f64| cells.iter().any(|cell| sign * cell.value >= 0.0);
        let zero = match (units.origin == 0.0, has_side(1.0) && has_side(-1.0)) {
            (false, _) => Zero::Ordinary,
            (true, false) => Zero::Possible,
            (true, true) => Zero::Spanned,
        };
        Self::new(likelihood, cells.iter().map(rough).collect(), units, zero)
    }
}
