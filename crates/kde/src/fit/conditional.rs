//! The likelihood of some rows of a 1-D fit, with the other kernels held.
//!
//! Their kernels, of weight w, are replaced by w·(a·δ₀ + (1 − a)·slab): an atom at 0, and one kernel.

use super::expansion::Expansion;
use crate::likelihood::terms::{ALL_COLUMNS, VALUE_COLUMNS};
use crate::likelihood::{Binned, Component};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd, Vectorised, WIDEST};

/// Cells farther from the kernels than this many sds of their rows are left out.
const REACH: f64 = 12.0;
/// The least share of a cell's density that the other kernels are taken to hold: that of rounding.
const LEAST_REST: f64 = 1e-15;
/// Bounds ln of a ratio of densities, to keep sums finite.
pub const LARGEST_LOG_RATIO: f64 = 200.0;

pub struct Conditional<'a> {
    data: &'a Binned,
    log_rows: f64,
    groups: Vec<usize>,
    /// For each cell of fitted density p: its rows, ln p, the other kernels' share of p, and w·f(y; δ₀)/p.
    cells: Columns,
    table: Columns,
    listing: Option<Box<Self>>,
}

/// The gain in log-likelihood over the fit, with derivatives in the slab's parameters.
#[derive(Clone, Copy)]
pub struct Profile {
    pub gain: f64,
    pub centre_score: f64,
    /// Fisher's information, as Σ n r² P and Σ n r² P²/2, where r is the slab's responsibility and P its precision.
    pub centre_information: f64,
    pub variance_information: f64,
}

/// The rows that the kernels hold.
#[derive(Clone, Copy)]
pub struct Held {
    /// Where 0 lies for them, on average.
    pub zero: f64,
    /// The harmonic mean of their noise variances.
    pub noise: f64,
}

impl<'a> Conditional<'a> {
    /// `components` belong to the fit that has this expansion.
    pub fn of(data: &'a Binned, fit: &Expansion, components: &[Component]) -> Self {
        let is_near = |cell: usize| {
            components.iter().any(|one| {
                let rough = data.rough_under(one.exponent, cell);
                let centre = if one.is_centred() { rough.zero } else { one.centre };
                (rough.value - centre).powi(2) <= REACH * REACH * (one.variance + rough.noise)
            })
        };
        let has_near = |&group: &usize| (group..data.len().min(group + WIDEST)).any(is_near);
        let groups = data.groups.iter().copied().filter(has_near).collect();
        let listing = data.listing.as_ref().map(|listing| {
            Box::new(Self::of_groups(listing, listing.groups.clone(), &fit.log_listed, components))
        });
        Self { listing, ..Self::of_groups(data, groups, &fit.log_densities, components) }
    }

    fn of_groups(
        data: &'a Binned,
        groups: Vec<usize>,
        log_densities: &Columns,
        components: &[Component],
    ) -> Self {
        let (rows, length) = (components.iter().map(Component::rows).sum::<f64>(), groups.len() * WIDEST);
        let atom = data.zeros_of(&Component { log_rows: rows.ln(), ..components[0] });
        let mut cells = Columns::zeros(4, length);
        let sharing = Sharing { data, groups: &groups, log_densities, components, atom, cells: &mut cells };
        data.level.run_as::<1, _>(sharing);
        Self {
            data,
            log_rows: rows.ln(),
            groups,
            cells,
            table: Columns::zeros(ALL_COLUMNS, length),
            listing: None,
        }
    }

    /// As kernels with this exponent see them.
    pub fn held(&self, exponent: f64) -> Held {
        let (mut rows, mut zero, mut precision) = (f64::MIN_POSITIVE, 0.0, f64::MIN_POSITIVE);
        let cells = self.groups.iter().flat_map(|&group| group..group + WIDEST);
        for (at, cell) in cells.enumerate().take_while(|&(_, cell)| cell < self.data.len()) {
            let rough = self.data.rough_under(exponent, cell);
            let held = rough.rows * (1.0 - self.cells.get(at, 2));
            (rows, zero, precision) = (rows + held, zero + held * rough.zero, precision + held / rough.noise);
        }
        Held { zero: zero / rows, noise: rows / precision }
    }

    /// The slab's own weight is ignored.
    pub fn at(&mut self, atom_share: f64, slab: &Component) -> Profile {
        let weighted = Component { log_rows: self.log_rows + (-atom_share).ln_1p(), ..*slab };
        self.data.tabulate(&weighted, &self.groups, &mut self.table);
        let own =
            self.data.level.run_as::<1, _>(Evaluation { cells: &self.cells, table: &self.table, atom_share });
        let Some(listed) = self.listing.as_mut().map(|listing| listing.at(atom_share, slab)) else {
            return own;
        };
        Profile {
            gain: own.gain - listed.gain,
            centre_score: own.centre_score - listed.centre_score,
            centre_information: own.centre_information - listed.centre_information,
            ..own
        }
    }
}

/// A tabulated density over the fitted one, whose logarithm is given.
#[inline(always)]
pub fn density_ratio<S: Simd>(simd: S, table: &Columns, at: usize, log_density: Lanes<S>) -> Lanes<S> {
    (table.load(simd, at, 0) - log_density).max(-LARGEST_LOG_RATIO).min(LARGEST_LOG_RATIO).exp()
        * table.load(simd, at, 1)
}

/// Fills the cells of a [`Conditional`].
struct Sharing<'a> {
    data: &'a Binned,
    groups: &'a [usize],
    log_densities: &'a Columns,
    components: &'a [Component],
    atom: Option<Component>,
    cells: &'a mut Columns,
}

impl Vectorised for Sharing<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { data, groups, log_densities, components, atom, cells } = self;
        let mut table = Columns::zeros(VALUE_COLUMNS, cells.rows());
        for at in (0..cells.rows()).step_by(Lanes::<S>::COUNT) {
            let cell = groups[at / WIDEST] + at % WIDEST;
            cells.store(at, 0, data.weights.load(simd, cell, 0));
            cells.store(at, 1, log_densities.load(simd, cell, 0));
            cells.store(at, 2, Lanes::splat(simd, 1.0));
        }
        for (k, component) in components.iter().chain(&atom).enumerate() {
            data.tabulate(component, groups, &mut table);
            for at in (0..cells.rows()).step_by(Lanes::<S>::COUNT) {
                let share = density_ratio(simd, &table, at, cells.load(simd, at, 1));
                match k < components.len() {
                    true => cells.store(at, 2, (cells.load(simd, at, 2) - share).max(LEAST_REST)),
                    false => cells.store(at, 3, share),
                }
            }
        }
    }
}

struct Evaluation<'a> {
    cells: &'a Columns,
    table: &'a Columns,
    atom_share: f64,
}

impl Vectorised for Evaluation<'_> {
    type Output = Profile;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Profile {
        let (Self { cells, table, atom_share }, mut sums) = (self, [Lanes::splat(simd, 0.0); 4]);
        for at in (0..cells.rows()).step_by(Lanes::<S>::COUNT) {
            let slab = density_ratio(simd, table, at, cells.load(simd, at, 1));
            let ratio = cells.load(simd, at, 3).mul_add(atom_share, cells.load(simd, at, 2) + slab);
            let (count, responsibility) = (cells.load(simd, at, 0), slab / ratio);
            let (score, is_negligible) = (table.load(simd, at, 2), responsibility.below(1e-30));
            let precision =
                is_negligible.select(0.0, score * score - table.load(simd, at, 4)) * responsibility;
            sums[0] = count.mul_add(ratio.ln(), sums[0]);
            sums[1] = (count * responsibility).mul_add(is_negligible.select(0.0, score), sums[1]);
            sums[2] = (count * responsibility).mul_add(precision, sums[2]);
            sums[3] = (count * precision).mul_add(precision, sums[3]);
        }
        Profile {
            gain: sums[0].sum(),
            centre_score: sums[1].sum(),
            centre_information: sums[2].sum(),
            variance_information: sums[3].sum() / 2.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::likelihood::Constraint::Free;
    use crate::likelihood::tests::examples;

    #[test]
    fn it_agrees_with_direct_sums_for_every_likelihood_at_every_level() {
        for example in examples() {
            let (name, other) = (&example.name, Component::new(50.0, 1.0, 1.0, Free));
            let fit = [Component::new(70.0, -1.0, 1.2, Free), other];
            let mut conditional =
                Conditional::of(&example.data, &Expansion::of(&example.data, &fit), &fit[..1]);
            let zeros = example.data.zeros_of(&Component { log_rows: 21f64.ln(), ..fit[0] });
            let share = if zeros.is_some() { 0.3 } else { 0.0 };
            let slab = |centre| Component::new(70.0 * (1.0 - share), centre, 0.8, Free);
            let gain = |centre| {
                let replaced = Vec::from_iter([slab(centre), other].into_iter().chain(zeros));
                example.log_likelihood(&replaced) - example.log_likelihood(&fit)
            };
            let profile = conditional.at(share, &slab(-1.4));
            assert!((profile.gain - gain(-1.4)).abs() < 1e-7, "{name}");
            assert!((profile.centre_score - (gain(-1.3999) - gain(-1.4001)) / 2e-4).abs() < 1e-4, "{name}");
        }
    }
}
