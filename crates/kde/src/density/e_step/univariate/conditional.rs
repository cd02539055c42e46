//! The likelihood of one kernel of a 1-D fit, with the other kernels held.
//!
//! The kernel, of weight w, is replaced by w·(a·δ₀ + (1 − a)·N(m, C)): an atom at 0 and a slab.

use super::{Bins, Component};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// Cells farther from the kernel than this many sds of its rows are left out.
const REACH: f64 = 12.0;
/// The least share of a cell's density that the other kernels are taken to hold: that of rounding.
const LEAST_REST: f64 = 1e-15;
/// Bounds ln of a ratio of densities, to keep sums finite.
const LARGEST_LOG_RATIO: f64 = 200.0;

pub struct Conditional {
    counts: Columns,
    /// For each cell of fitted density p: y, σ², ln(w/p), the other kernels' share of p, and w·N(y; 0, σ²)/p.
    cells: Columns,
    /// Where 0 lies for the kernel's rows, on average.
    pub zero: f64,
    /// The harmonic mean of their noise variances.
    pub noise: f64,
}

/// The gain in log-likelihood over the fit, with derivatives in the slab's parameters.
#[derive(Clone, Copy)]
pub struct Profile {
    pub gain: f64,
    pub centre_score: f64,
    /// Fisher's information, as Σ n r² P and Σ n r² P²/2, where r is the slab's responsibility.
    pub centre_information: f64,
    pub variance_information: f64,
}

impl Conditional {
    /// `log_densities` are those of the fit that `component` belongs to.
    pub fn of(bins: &Bins, log_densities: &Columns, component: &Component) -> Self {
        let (mut counts, mut cells) = (Vec::new(), Columns::new(5));
        let (mut rows, mut zero, mut precision) = (f64::MIN_POSITIVE, 0.0, f64::MIN_POSITIVE);
        for cell in 0..bins.len() {
            let [y, noise] = bins.get(cell, component.is_centred());
            let (square, total) = ((y - component.centre).powi(2), component.variance + noise);
            if square > REACH * REACH * total {
                continue;
            }
            let log_scale = component.log_rows - log_densities.get(cell, 0);
            let ratio = |square: f64, total: f64| {
                (log_scale - square / total / 2.0).min(LARGEST_LOG_RATIO).exp() / total.sqrt()
            };
            let ([offset, offset_noise], responsibility) = (bins.get(cell, true), ratio(square, total));
            let rest = (1.0 - responsibility).max(LEAST_REST);
            cells.push(&[y, noise, log_scale, rest, ratio(offset * offset, offset_noise)]);
            counts.push(bins.counts.get(cell, 0));
            let held = bins.counts.get(cell, 0) * responsibility;
            (rows, zero, precision) = (rows + held, zero + held * (y - offset), precision + held / noise);
        }
        Self { counts: Columns::from_values(counts), cells, zero: zero / rows, noise: rows / precision }
    }

    pub fn at(&self, atom_share: f64, centre: f64, variance: f64) -> Profile {
        Level::best().run_as::<1, _>(Evaluation { of: self, atom_share, centre, variance })
    }
}

#[derive(Clone, Copy)]
struct Evaluation<'a> {
    of: &'a Conditional,
    atom_share: f64,
    centre: f64,
    variance: f64,
}

impl Vectorised for Evaluation<'_> {
    type Output = Profile;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Profile {
        let (cells, mut sums) = (&self.of.cells, [Lanes::splat(simd, 0.0); 4]);
        for cell in (0..cells.rows()).step_by(Lanes::<S>::COUNT) {
            let root_precision = (cells.load(simd, cell, 1) + self.variance).recip_sqrt();
            let whitened = (cells.load(simd, cell, 0) - self.centre) * root_precision;
            let exponent = (whitened * -0.5).mul_add(whitened, cells.load(simd, cell, 2));
            let slab = exponent.max(-LARGEST_LOG_RATIO).min(LARGEST_LOG_RATIO).exp()
                * (root_precision * (1.0 - self.atom_share));
            let ratio = cells.load(simd, cell, 4).mul_add(self.atom_share, cells.load(simd, cell, 3) + slab);
            let (count, scaled) = (self.of.counts.load(simd, cell, 0), slab / ratio * root_precision);
            let information = count * scaled * scaled;
            sums[0] = count.mul_add(ratio.ln(), sums[0]);
            sums[1] = (count * scaled).mul_add(whitened, sums[1]);
            sums[2] += information;
            sums[3] = (information * root_precision).mul_add(root_precision, sums[3]);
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
    use super::super::Constraint::Free;
    use super::super::derivatives::Likelihood;
    use super::super::tests::{direct_sum, wavy_bins};
    use super::*;

    #[test]
    fn it_agrees_with_direct_sums_at_every_level() {
        let (bins, other) = (wavy_bins(), Component::new(500.0, 2.0, 1.0, Free));
        let fit = [Component::new(700.0, -1.0, 1.5, Free), other];
        let conditional = Conditional::of(&bins, &Likelihood::of(&bins, &fit).log_densities, &fit[0]);
        let gain = |centre| {
            let replaced = [Component::spike(210.0), Component::new(490.0, centre, 2.0, Free), other];
            direct_sum(&bins, &replaced) - direct_sum(&bins, &fit)
        };
        for level in Level::available() {
            let evaluation = Evaluation { of: &conditional, atom_share: 0.3, centre: -1.4, variance: 4.0 };
            let profile = level.run_as::<1, _>(evaluation);
            assert!((profile.gain - gain(-1.4)).abs() < 1e-8, "{level:?}");
            assert!((profile.centre_score - (gain(-1.3999) - gain(-1.4001)) / 2e-4).abs() < 1e-5);
        }
    }
}
