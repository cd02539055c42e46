//! Tables that hold only some rows. The chance of being listed is a likelihood too, by which a fit divides.

use super::binned::{Binned, Rough, Zero};
use super::counts::Counts;
use super::interface::{Geometry, Likelihood, Term};
use super::student::OverLevels;
use super::units::Units;
use crate::data::cells::Cell;
use crate::data::counts::{CountFamily, CountPoints};
use crate::density::noise_law::NoiseLevels;
use crate::listing::{Listing, Side};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// The prior counts this many rows as listed and otherwise unknown. Without them, a fit could put any number of rows
/// far beyond the cut, where nothing contradicts it.
const LISTED_ROWS: f64 = 0.5;
/// Past a cut for significance, the tail of the zeros looks much like that of small effects, and a fit that left the zeros
/// out would give every row a sign. So the prior favours them by this many rows.
pub const NULL_ROWS: f64 = 2.0;
/// In sds. Beyond it, a normal tail is no longer a number.
const FARTHEST_CUT: f64 = 35.0;

/// The chance that a Gaussian value lies beyond its cuts, or is listed although it does not.
struct BeyondCuts {
    /// Each cell's noise variance, and its upper and lower cut.
    cells: Columns,
    side: Side,
    others: f64,
}

impl BeyondCuts {
    /// Each cell has a cut on its oriented value, and a true noise variance.
    fn new(listing: &Listing, cuts: &[f64], noises: Vec<f64>, units: &Units) -> Self {
        let mut cells = Columns::new(3);
        for (&cut, noise) in cuts.iter().zip(noises) {
            cells.push(&[units.noise(noise), units.value(cut), units.value(-cut)]);
        }
        Self { cells, side: listing.side, others: listing.others }
    }
}

impl Likelihood for BeyondCuts {
    type Kernel<S: Simd> = [Lanes<S>; 2];

    #[inline(always)]
    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> [Lanes<S>; 2] {
        [centre, variance]
    }

    /// The upper tail is Q(u), with u = (cut − m)/τ and τ² = C + σ². Its derivatives in m are φ(u)/τ times the
    /// Hermite polynomials in u, over powers of τ. The lower tail mirrors it.
    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, &[centre, variance]: &[Lanes<S>; 2], cell: usize) -> Term<S> {
        let (root_precision, zero) =
            ((self.cells.load(simd, cell, 0) + variance).recip_sqrt(), centre.constant(0.0));
        let (mut chance, mut slopes) = (zero + self.others, [zero; 4]);
        for (column, sign, unlisted) in [(1, 1.0, Side::Below), (2, -1.0, Side::Above)] {
            if self.side == unlisted {
                continue;
            }
            let step = root_precision * sign;
            let u =
                ((self.cells.load(simd, cell, column) - centre) * step).max(-FARTHEST_CUT).min(FARTHEST_CUT);
            let (_, tail, density) = u.normal_law();
            chance = tail.mul_add(1.0 - self.others, chance);
            let (mut scale, square) = (density * (1.0 - self.others), u * u);
            for (slope, hermite) in slopes.iter_mut().zip([zero + 1.0, u, square - 1.0, u * (square - 3.0)]) {
                scale = scale * step;
                *slope = scale.mul_add(hermite, *slope);
            }
        }
        let ([first, second, third, fourth], inverse) = (slopes, chance.recip());
        let half = inverse * 0.5;
        Term {
            exponent: zero,
            factor: chance,
            derivatives: [
                first * inverse,
                second * half,
                second * inverse,
                third * half,
                fourth * half * 0.5,
            ],
        }
    }
}

/// The chance that a count is above a cut. It holds the cells with each count from 0 to that.
struct AboveCount(Vec<Counts>);

impl Likelihood for AboveCount {
    type Kernel<S: Simd> = <Counts as Likelihood>::Kernel<S>;

    #[inline(always)]
    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> Self::Kernel<S> {
        self.0[0].kernel(centre, variance)
    }

    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, kernel: &Self::Kernel<S>, cell: usize) -> Term<S> {
        let zero = Lanes::splat(simd, 0.0);
        let (mut not_zero, mut chance, mut derivatives) = (zero, zero, [zero; 5]);
        for (count, cells) in self.0.iter().enumerate() {
            let own = cells.term(simd, kernel, cell);
            let log = own.exponent + cells.log_saturated(simd, cell);
            let of_count = log.exp();
            if count == 0 {
                // 1 − eˣ, by its series where that would cancel.
                let series = -log * log.mul_add(1.0 / 6.0, 0.5).mul_add(log, 1.0);
                not_zero = log.above(-1e-4).select(series, -of_count + 1.0).max(1e-100);
            }
            chance = if count == 0 { not_zero } else { chance - of_count };
            for (sum, own) in derivatives.iter_mut().zip(own.derivatives) {
                *sum = sum.sub_product(of_count, own);
            }
        }
        // Anything less is rounding. Such a kernel holds no listed row.
        let chance = chance.max(not_zero * 1e-10);
        for derivative in &mut derivatives {
            *derivative = *derivative / chance;
        }
        Term { exponent: zero, factor: chance, derivatives }
    }

    fn geometry(&self, centre: f64) -> Geometry {
        self.0[0].geometry(centre)
    }
}

impl Binned {
    /// For Gaussian values that were made from `cells`, with their noise levels and degrees of freedom if the errors were estimated.
    pub fn selected(
        mut self,
        listing: Option<&Listing>,
        cells: &[Cell],
        estimated: Option<(&NoiseLevels, &[f64])>,
    ) -> Self {
        let (Some(listing), units) = (listing, self.units) else { return self };
        if listing.z.is_some() && self.zero != Zero::Ordinary {
            self.null_rows = NULL_ROWS;
        }
        let rule = |cell: usize| estimated.map_or(*listing, |(_, dfs)| listing.for_df(dfs[cell]));
        let cuts = Vec::from_iter((0..cells.len()).map(|cell| rule(cell).cut(cells[cell].noise.sqrt())));
        let at_noise = |noises| BeyondCuts::new(listing, &cuts, noises, &units);
        match estimated {
            Some((levels, _)) => self.listed_by(OverLevels::new(levels, at_noise)),
            None => self.listed_by(at_noise(cells.iter().map(|cell| cell.noise).collect())),
        }
    }

    /// For counts that were made from `points`.
    pub fn selected_counts(self, listing: Option<&Listing>, points: &CountPoints) -> Self {
        let Some(cut) = listing.and_then(Listing::greatest_missing_count) else { return self };
        // Pooling may have thinned a cell's trials, but no listed row has fewer than these.
        let least_size = if points.family == CountFamily::Binomial { f64::from(cut + 1) } else { 0.0 };
        let with_count = |count: u32| {
            let mut own = CountPoints::new(points.family);
            (0..points.len()).for_each(|cell| {
                own.push(count.into(), points.size(cell).max(least_size), points.weight(cell))
            });
            Counts::new(&own)
        };
        self.listed_by(AboveCount((0..=cut).map(with_count).collect()))
    }

    fn listed_by(mut self, chance: impl Likelihood) -> Self {
        let share = self.rows / (self.rows + LISTED_ROWS);
        let cells = self.rough.iter().map(|cell| Rough { rows: cell.rows * share, ..*cell }).collect();
        self.listing = Some(Box::new(Self::new(chance, cells, self.units, self.zero)));
        // The values that are missing may well lie around 0.
        if self.zero == Zero::Possible {
            self.zero = Zero::Spanned;
        }
        self
    }
}
