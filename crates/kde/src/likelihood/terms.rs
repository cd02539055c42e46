//! Tabulates a likelihood's terms, so that the loops of a fit are compiled once for every kind of data.

use super::component::Component;
use super::interface::{Geometry, Likelihood, Term};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised, WIDEST};

/// The columns of a table of terms: the exponent, the factor, and the derivatives if it is that wide.
pub const VALUE_COLUMNS: usize = 2;
pub const ALL_COLUMNS: usize = 7;

/// The terms of one kernel, with its weight and placements, for some groups of [`WIDEST`] cells.
pub struct Tabulation<'a> {
    pub component: &'a Component,
    /// The first cell of each group.
    pub groups: &'a [usize],
    /// Those of each [`Placement`](super::placement::Placement), or none.
    pub placements: &'a Columns,
    /// Each cell's noise sd to the powers ½ and 1, if the kernel has an exponent.
    pub noise_powers: &'a Columns,
    pub table: &'a mut Columns,
}

/// A [`Likelihood`] of any type.
pub trait Tabulate: Send + Sync {
    fn tabulate(&self, level: Level, job: Tabulation);
    fn geometry(&self, centre: f64) -> Geometry;
}

impl<L: Likelihood> Tabulate for L {
    fn tabulate(&self, level: Level, job: Tabulation) {
        match job.table.width() {
            ALL_COLUMNS => level.run_as::<1, _>(Filling::<L, true>(self, job)),
            _ => level.run_as::<1, _>(Filling::<L, false>(self, job)),
        }
    }

    fn geometry(&self, centre: f64) -> Geometry {
        Likelihood::geometry(self, centre)
    }
}

struct Filling<'a, L, const WITH_DERIVATIVES: bool>(&'a L, Tabulation<'a>);

impl<L: Likelihood, const WITH_DERIVATIVES: bool> Vectorised for Filling<'_, L, WITH_DERIVATIVES> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self(likelihood, Tabulation { component, groups, placements, noise_powers, table }) = self;
        let own = [Lanes::splat(simd, component.centre), Lanes::splat(simd, component.variance)];
        let (one, is_placed) = (own[0].constant(1.0), placements.width() > 0 || component.exponent != 0.0);
        let mut kernel = likelihood.kernel(own[0], own[1]);
        for (index, &group) in groups.iter().enumerate() {
            let lines = table.group_mut(index * WIDEST);
            for lane in (0..WIDEST).step_by(Lanes::<S>::COUNT) {
                let cell = group + lane;
                let (mut log_weight, mut scale, mut factor) = (one * component.log_rows, one, one);
                if is_placed {
                    let [mut shift, mut added] = [one.constant(0.0); 2];
                    if placements.width() > 0 {
                        (scale, factor) = (placements.load(simd, cell, 1), placements.load(simd, cell, 2));
                        log_weight += placements.load(simd, cell, 4 + usize::from(component.is_centred()));
                        if !component.is_centred() {
                            (shift, added) = (placements.load(simd, cell, 0), placements.load(simd, cell, 3));
                        }
                    }
                    if component.exponent != 0.0 {
                        let power = noise_powers.load(simd, cell, usize::from(component.exponent == 1.0));
                        (scale, factor) = (scale * power, factor * power * power);
                    }
                    kernel = likelihood.kernel(scale.mul_add(own[0], shift), factor.mul_add(own[1], added));
                }
                let Term { exponent, factor: height, mut derivatives } = likelihood.term(simd, &kernel, cell);
                (exponent + log_weight).store(&mut lines[0].0[lane..]);
                height.store(&mut lines[1].0[lane..]);
                if WITH_DERIVATIVES {
                    if is_placed {
                        let chain = [scale, factor, scale * scale, scale * factor, factor * factor];
                        for j in 0..5 {
                            derivatives[j] = derivatives[j] * chain[j];
                        }
                    }
                    for j in 0..5 {
                        derivatives[j].store(&mut lines[2 + j].0[lane..]);
                    }
                }
            }
        }
    }
}
